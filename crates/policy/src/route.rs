//! Where an issue's work goes: its parcelle, its target branch, and the names of its run.

use pinard_types::{BadName, BranchName, RunId, check_branch, check_name};

/// A workstream, as its `parcelle.yaml` describes it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Parcelle {
    pub name: String,
    /// The vigne whose issues it claims.
    pub project: Option<String>,
    pub archived: bool,
    pub target_branch: Option<String>,
    pub issues: Vec<u64>,
}

/// A run's place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Route {
    pub parcelle: String,
    /// None for the default branch.
    pub target: Option<BranchName>,
}

/// What decides a route. The first two fields are an operator's explicit choice.
#[derive(Debug, Clone, Copy, Default)]
pub struct RouteRequest<'a> {
    pub parcelle: Option<&'a str>,
    pub target: Option<&'a str>,
    pub iid: Option<u64>,
    pub labels: &'a [String],
}

/// The route for work in `vigne`, or what stands in its way.
pub fn route(vigne: &str, request: RouteRequest, parcelles: &[Parcelle]) -> Result<Route, String> {
    let claims = |parcelle: &&Parcelle| {
        !parcelle.archived
            && parcelle.project.as_deref().unwrap_or(&parcelle.name).eq_ignore_ascii_case(vigne)
            && request.iid.is_some_and(|iid| parcelle.issues.contains(&iid))
    };
    let name = match request.parcelle.or(parcelles.iter().find(claims).map(|parcelle| parcelle.name.as_str())) {
        Some(name) => name,
        None => label_value(request.labels, "parcelle:")?.unwrap_or(vigne),
    };
    check_name("parcelle name", name).map_err(|error| error.to_string())?;
    let parcelle = parcelles.iter().find(|parcelle| parcelle.name == name);
    if parcelle.is_some_and(|parcelle| parcelle.archived) {
        return Err(format!("the parcelle {name} is archived: choose another, or set `status: active` in its file"));
    }
    let target = match request.target {
        Some(target) => Some(target),
        None => label_value(request.labels, "target:")?.or(parcelle.and_then(|it| it.target_branch.as_deref())),
    };
    target.map(check_branch).transpose().map_err(|error| error.to_string())?;
    Ok(Route { parcelle: name.to_owned(), target: target.map(Into::into) })
}

/// What follows `prefix` in the one label that has it. A scoped label (`target::x`) counts too.
fn label_value<'a>(labels: &'a [String], prefix: &str) -> Result<Option<&'a str>, String> {
    let values: Vec<_> = labels
        .iter()
        .filter_map(|label| label.strip_prefix(prefix))
        .map(|it| it.trim_start_matches(':').trim())
        .collect();
    match values[..] {
        [] => Ok(None),
        [value] => Ok(Some(value)),
        _ => Err(format!("it has {} `{prefix}` labels: keep one", values.len())),
    }
}

/// Whether a missing target branch is made from the default branch, rather than reported.
pub fn is_cuvee(branch: &str) -> bool {
    branch.starts_with("cuvee/")
}

/// The ids to try for a run, in order. `subject` is the issue's number, or a timestamp.
pub fn run_ids(vigne: &str, process: &str, subject: &str) -> impl Iterator<Item = Result<RunId, BadName>> + use<> {
    let first = format!("{vigne}-{process}-{subject}");
    std::iter::once(first.clone()).chain((2..).map(move |n| format!("{first}-{n}"))).map(RunId::try_from)
}

/// Fills `{name}` places in a template.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut parts = template.split('{');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let filled = |(name, rest)| values.iter().find(|value| value.0 == name).map(|value| [value.1, rest]);
        text.extend(part.split_once('}').and_then(filled).unwrap_or(["{", part]));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routed(iid: u64, labels: &[&str]) -> Result<(String, Option<String>), String> {
        let spring = Parcelle {
            name: "spring".into(),
            project: Some("api".into()),
            target_branch: Some("cuvee/spring".into()),
            issues: vec![12],
            ..Parcelle::default()
        };
        let elsewhere = Parcelle { name: "web".into(), issues: vec![1], ..Parcelle::default() };
        let labels: Vec<_> = labels.iter().map(|&label| label.to_owned()).collect();
        let request = RouteRequest { iid: Some(iid), labels: &labels, ..RouteRequest::default() };
        route("api", request, &[spring, elsewhere]).map(|route| (route.parcelle, route.target.map(Into::into)))
    }

    #[test]
    fn a_claim_beats_a_label_which_beats_the_vigne() {
        assert_eq!(routed(12, &["parcelle:other"]), Ok(("spring".into(), Some("cuvee/spring".into()))));
        assert_eq!(routed(1, &["parcelle:other"]), Ok(("other".into(), None)));
        assert_eq!(routed(1, &[]), Ok(("api".into(), None)));
    }

    #[test]
    fn a_target_label_beats_the_parcelles_branch() {
        assert_eq!(routed(12, &["target:release/2"]), Ok(("spring".into(), Some("release/2".into()))));
    }

    #[test]
    fn a_dangerous_or_ambiguous_label_is_refused() {
        for labels in [&["target:--upload-pack=x"][..], &["parcelle:../x"], &["target:a", "target:b"], &["target:"]] {
            assert!(routed(1, labels).is_err(), "{labels:?}");
        }
    }

    #[test]
    fn a_value_is_not_read_as_a_template() {
        assert_eq!(fill("{title} {x} #{issue}", &[("title", "a {issue}"), ("issue", "7")]), "a {issue} {x} #7");
    }
}
