//! The labels that Pinard reads and sets.

/// Set while an issue has a live run.
pub const IN_PROGRESS: &str = "in-progress";
/// Set when an issue's change is merged and the target is green.
pub const DONE: &str = "done";
/// Set while an issue waits at the owner gate.
pub const AWAITING_APPROVAL: &str = "pinard:awaiting-approval";
/// Set while a capsule has no funds.
pub const AWAITING_FUNDING: &str = "capsule:awaiting-funding";
/// Stops a live run, and prevents a new one.
pub const DISCARDED: &str = "pinard:discarded";
/// Prevents a run.
pub const BLOCKED: &str = "blocked";

/// Whether `label` is among `labels`, in any letter case.
pub fn has(labels: &[String], label: &str) -> bool {
    labels.iter().any(|candidate| candidate.eq_ignore_ascii_case(label))
}

/// Whether Pinard sets `label` itself, to show how the work stands.
pub fn is_status(label: &str) -> bool {
    [IN_PROGRESS, DONE, AWAITING_APPROVAL, AWAITING_FUNDING].iter().any(|status| status.eq_ignore_ascii_case(label))
}

/// The label among `labels` that prevents a run, if there is one.
pub fn barring(labels: &[String]) -> Option<&'static str> {
    [DISCARDED, BLOCKED].into_iter().find(|label| has(labels, label))
}

/// The first of these changes that only a person may make: it would restart, release or reroute work.
pub fn reserved<'a>(added: &'a [String], removed: &'a [String]) -> Option<&'a str> {
    // GitLab reads a comma as the start of another label.
    let each = |labels: &'a [String]| labels.iter().flat_map(|label| label.split(',')).map(str::trim);
    let steers = |label: &&str| {
        ["pinard:", "target:", "parcelle:", "capsule:"].iter().any(|it| label.to_lowercase().starts_with(it))
    };
    each(added).chain(each(removed)).find(steers).or(each(removed).find(|label| label.eq_ignore_ascii_case(BLOCKED)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_cannot_restart_release_or_reroute_itself() {
        let list = |label: &str| [label.to_owned()];
        assert_eq!(reserved(&list("bug, Pinard:discarded"), &[]), Some("Pinard:discarded"));
        assert_eq!(reserved(&list("target:main"), &[]), Some("target:main"));
        assert_eq!(reserved(&[], &list(AWAITING_FUNDING)), Some(AWAITING_FUNDING));
        assert_eq!(reserved(&[], &list("blocked")), Some("blocked"));
        assert_eq!(reserved(&list("blocked"), &list("in-progress")), None);
    }
}
