//! From CI files to the jobs of one pipeline. An error is the message of a pipeline that could not start.

use serde_json::{Map, Value};

use super::expression;
pub(crate) use super::expression::Variables;

const GLOBAL_KEYS: &[&str] = &[
    "stages",
    "variables",
    "default",
    "workflow",
    "include",
    "image",
    "services",
    "cache",
    "before_script",
    "after_script",
];

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum When {
    #[default]
    OnSuccess,
    OnFailure,
    Always,
    Manual,
    /// GitHub shows such a job as skipped, where GitLab leaves it out.
    Never,
}

#[derive(Debug, Default)]
pub(crate) struct JobSpec {
    pub name: String,
    pub stage: String,
    pub stage_index: usize,
    /// `before_script`, then `script`.
    pub script: Vec<String>,
    pub variables: Variables,
    pub when: When,
    pub allow_failure: bool,
    pub trigger: Option<Trigger>,
    /// On GitHub, the names of the jobs that come before it, in place of stages.
    pub needs: Option<Vec<String>>,
    /// On GitHub, in place of the script.
    pub steps: Vec<Step>,
}

#[derive(Debug)]
pub(crate) struct Step {
    pub name: String,
    /// What the log calls it.
    pub heading: String,
    pub run: Option<String>,
    pub variables: Variables,
    pub allow_failure: bool,
}

#[derive(Debug)]
pub(crate) struct Trigger {
    pub include: Vec<String>,
    /// Another project, whose default branch gets the pipeline.
    pub project: Option<String>,
    pub depend: bool,
}

/// The jobs that apply, given the pipeline's predefined variables, in the order of their stages.
pub(crate) fn jobs(files: &[Vec<u8>], predefined: &Variables) -> Result<Vec<JobSpec>, String> {
    let mut root = Map::new();
    for file in files {
        match serde_saphyr::from_str(&String::from_utf8_lossy(file)) {
            Ok(Value::Object(entries)) => root.extend(entries),
            Ok(_) => return Err("Invalid configuration format".into()),
            Err(error) => return Err(format!("(<unknown>): {}", error.to_string().lines().next().unwrap_or_default())),
        }
    }
    let is_job = |(name, _): &(&String, &Value)| !name.starts_with('.') && !GLOBAL_KEYS.contains(&name.as_str());
    let definitions: Vec<_> = root.iter().filter(is_job).collect();
    let root = Value::Object(root.clone());
    refuse_unsimulated("config", &root["include"], "include")?;
    if definitions.is_empty() {
        return Err("jobs config should contain at least one visible job".into());
    }

    let variables = with_variables(predefined.clone(), &root["variables"]);
    let mut jobs = Vec::new();
    for (name, definition) in definitions {
        jobs.extend(job(name, definition, &root, &variables)?);
    }
    let workflow = &root["workflow"]["rules"];
    if !workflow.is_null() && first_rule("workflow", workflow, &variables)?.is_none_or(|rule| rule["when"] == "never") {
        jobs.clear();
    }
    jobs.sort_by_key(|job| job.stage_index);
    Ok(jobs)
}

/// Ignoring these would run other jobs than GitLab does, with nothing to show it.
fn refuse_unsimulated(place: &str, value: &Value, key: &str) -> Result<(), String> {
    if value.is_null() { Ok(()) } else { Err(format!("{place}: `{key}` is not supported by the simulator")) }
}

fn job(name: &str, job: &Value, root: &Value, global: &Variables) -> Result<Option<JobSpec>, String> {
    let place = format!("jobs:{name}");
    refuse_unsimulated(&place, &job["extends"], "extends")?;
    refuse_unsimulated(&place, &job["parallel"], "parallel")?;
    let trigger = (!job["trigger"].is_null()).then(|| trigger(&place, &job["trigger"])).transpose()?;
    if trigger.is_none() && job["script"].is_null() {
        return Err(format!("jobs {name} config should implement the script:, run:, or trigger: keyword"));
    }
    let before = [&job["before_script"], &root["default"]["before_script"], &root["before_script"]];
    let script = before.into_iter().find(|lines| !lines.is_null()).into_iter().chain([&job["script"]]).map(strings);
    let script = script.collect::<Option<Vec<_>>>().map(|parts| parts.concat()).ok_or_else(|| {
        format!("{place}:script config should be a string or a nested array of strings up to 10 levels deep")
    })?;

    let listed = strings(&root["stages"]).filter(|stages| !stages.is_empty());
    let listed = listed.unwrap_or_else(|| ["build", "test", "deploy"].map(String::from).into());
    let stages = [vec![".pre".into()], listed, vec![".post".into()]].concat();
    let stage = job["stage"].as_str().unwrap_or("test").to_owned();
    let stage_index = stages.iter().position(|known| *known == stage).ok_or_else(|| {
        format!("{name} job: chosen stage {stage} does not exist; available stages are {}", stages.join(", "))
    })?;

    let variables = with_variables(global.clone(), &job["variables"]);
    let rule = match &job["rules"] {
        Value::Null => is_selected(job, root, &variables).then_some(&Value::Null),
        rules => first_rule(&place, rules, &variables)?,
    };
    let Some(rule) = rule else { return Ok(None) };
    let when = match rule["when"].as_str().or(job["when"].as_str()).unwrap_or("on_success") {
        "never" => return Ok(None),
        "on_success" => When::OnSuccess,
        "on_failure" => When::OnFailure,
        "always" => When::Always,
        "manual" => When::Manual,
        other => return Err(format!("{place}: `when: {other}` is not supported by the simulator")),
    };
    // A manual job is optional, unless it is a rule that made it manual.
    let optional = job["when"] == "manual" && job["rules"].is_null();
    let allow_failure = rule["allow_failure"].as_bool().or(job["allow_failure"].as_bool()).unwrap_or(optional);
    let variables = with_variables(variables, &rule["variables"]);
    Ok(Some(JobSpec {
        name: name.into(),
        stage,
        stage_index,
        script,
        variables,
        when,
        allow_failure,
        trigger,
        ..JobSpec::default()
    }))
}

fn trigger(place: &str, trigger: &Value) -> Result<Trigger, String> {
    let depend = trigger["strategy"].is_string();
    if let Some(project) = trigger.as_str().or(trigger["project"].as_str()) {
        return Ok(Trigger { include: Vec::new(), project: Some(project.into()), depend });
    }
    let entries = trigger["include"].as_array().map_or(std::slice::from_ref(&trigger["include"]), Vec::as_slice);
    let include = entries.iter().map(|entry| entry.as_str().or(entry["local"].as_str()).map(str::to_owned));
    let include = include.collect::<Option<_>>();
    let include =
        include.ok_or_else(|| format!("{place}: the simulator includes only local files in a child pipeline"))?;
    Ok(Trigger { include, project: None, depend })
}

fn first_rule<'a>(place: &str, rules: &'a Value, variables: &Variables) -> Result<Option<&'a Value>, String> {
    for rule in rules.as_array().ok_or_else(|| format!("{place}:rules config should be an array of hashes"))? {
        refuse_unsimulated(place, &rule["changes"], "rules:changes")?;
        refuse_unsimulated(place, &rule["exists"], "rules:exists")?;
        let holds = rule["if"].as_str().map_or(Some(true), |condition| expression::evaluate(condition, variables));
        if holds.ok_or_else(|| format!("{place}:rules:rule if invalid expression syntax"))? {
            return Ok(Some(rule));
        }
    }
    Ok(None)
}

/// `only` and `except`. Without `only` or `workflow: rules`, a job runs for branches and tags, not merge requests.
fn is_selected(job: &Value, root: &Value, variables: &Variables) -> bool {
    let ref_name = variables.get("CI_COMMIT_REF_NAME").map_or("", String::as_str);
    let for_mr = variables.contains_key("CI_MERGE_REQUEST_IID");
    let applies = |name: &String| match name.as_str() {
        "branches" => variables.contains_key("CI_COMMIT_BRANCH"),
        "tags" => variables.contains_key("CI_COMMIT_TAG"),
        "merge_requests" => for_mr,
        "schedules" => variables.get("CI_PIPELINE_SOURCE").is_some_and(|source| source == "schedule"),
        name => !for_mr && expression::matches(name, ref_name).unwrap_or(name == ref_name),
    };
    let any = |key: &str| {
        let refs = job[key].get("refs").unwrap_or(&job[key]);
        strings(refs).filter(|refs| !refs.is_empty()).map(|refs| refs.iter().any(applies))
    };
    any("only").unwrap_or(!for_mr || !root["workflow"]["rules"].is_null()) && any("except") != Some(true)
}

/// A string, or nested lists of them, flattened.
pub(super) fn strings(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Null => Some(Vec::new()),
        Value::String(text) => Some(vec![text.clone()]),
        Value::Array(items) => Some(items.iter().map(strings).collect::<Option<Vec<_>>>()?.concat()),
        _ => None,
    }
}

pub(super) fn with_variables(mut variables: Variables, more: &Value) -> Variables {
    for (name, value) in more.as_object().into_iter().flatten() {
        let value = value.get("value").unwrap_or(value);
        variables.insert(name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    }
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(yaml: &str, variables: &[(&str, &str)]) -> Result<Vec<String>, String> {
        let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Ok(jobs(&[yaml.into()], &variables)?.into_iter().map(|job| job.name).collect())
    }

    #[test]
    fn each_kind_of_pipeline_gets_its_own_jobs_in_stage_order() {
        let yaml = "
.base: &base {script: x}
ship: {<<: *base, stage: deploy, only: [main, /^v/]}
plain: *base
side: {script: x, except: [main, tags]}
review: {script: x, rules: [{if: $CI_MERGE_REQUEST_IID}]}";
        let branch = |name| [("CI_COMMIT_BRANCH", name), ("CI_COMMIT_REF_NAME", name)];
        assert_eq!(names(yaml, &branch("main")).unwrap(), ["plain", "ship"]);
        assert_eq!(names(yaml, &branch("fix")).unwrap(), ["plain", "side"]);
        assert_eq!(names(yaml, &[("CI_COMMIT_TAG", "v1"), ("CI_COMMIT_REF_NAME", "v1")]).unwrap(), ["plain", "ship"]);
        assert_eq!(names(yaml, &[("CI_MERGE_REQUEST_IID", "1")]).unwrap(), ["review"]);
    }

    #[test]
    fn a_file_that_cannot_be_run_as_gitlab_would_is_an_error() {
        for yaml in [
            "a: [",
            "text",
            "a: {stage: test}",
            "a: {script: x, stage: b}",
            "a: {script: [{b: c}]}",
            "a: {extends: .b}",
        ] {
            assert!(names(yaml, &[]).is_err(), "{yaml}");
        }
    }
}
