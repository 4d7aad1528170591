//! From a workflow's file of GitHub Actions to the jobs of one run. An error is why the file is invalid.

use serde_json::Value;

use super::config::{JobSpec, Step, Variables, When, strings, with_variables};
use crate::glob;

pub(crate) const FOLDER: &str = ".github/workflows";

/// What may start a workflow.
pub(crate) struct Occasion {
    pub event: &'static str,
    /// The branch or the tag that is pushed, or the base of a pull request.
    pub filtered_ref: String,
    pub is_tag: bool,
    /// `None` where filters on paths do not apply.
    pub changed_files: Option<Vec<String>>,
    pub variables: Variables,
}

pub(crate) struct Plan {
    pub name: Option<String>,
    pub jobs: Vec<JobSpec>,
}

fn parse(file: &[u8]) -> Result<Value, String> {
    serde_saphyr::from_str(&String::from_utf8_lossy(file)).map_err(|_| "You have an error in your yaml syntax".into())
}

pub(crate) fn name(file: &[u8]) -> Option<String> {
    parse(file).ok()?["name"].as_str().map(Into::into)
}

/// `None` if the workflow is valid, and is not for this occasion.
pub(crate) fn read(file: &[u8], occasion: &Occasion) -> Result<Option<Plan>, String> {
    let root = parse(file)?;
    let definitions = root["jobs"].as_object().filter(|jobs| !jobs.is_empty()).ok_or("No jobs defined in `jobs`")?;
    let variables = with_variables(occasion.variables.clone(), &root["env"]);
    let jobs = definitions.keys().map(|key| job(key, &root["jobs"], &variables)).collect::<Result<_, _>>()?;
    let applies = match &root["on"] {
        Value::Null => return Err("No event triggers defined in `on`".into()),
        Value::Object(events) => events.get(occasion.event).is_some_and(|filters| passes(filters, occasion)),
        events => strings(events).is_some_and(|events| events.iter().any(|event| event == occasion.event)),
    };
    Ok(applies.then(|| Plan { name: root["name"].as_str().map(Into::into), jobs }))
}

/// Whether a name passes the filter `key` or `key-ignore`; `None` with neither. The last pattern that matches decides.
fn admits(filters: &Value, key: &str, name: &str) -> Option<bool> {
    let listed = |key: &str| {
        let patterns = strings(filters.get(key)?)?;
        let last = patterns.iter().rfind(|pattern| glob::matches(pattern.trim_start_matches('!'), name));
        Some(last.is_some_and(|pattern| !pattern.starts_with('!')))
    };
    listed(key).or_else(|| Some(!listed(&format!("{key}-ignore"))?))
}

fn passes(filters: &Value, occasion: &Occasion) -> bool {
    let (own, other) = if occasion.is_tag { ("tags", "branches") } else { ("branches", "tags") };
    // A filter for branches alone shuts out tags, and the other way round.
    let by_ref = admits(filters, own, &occasion.filtered_ref).unwrap_or(admits(filters, other, "").is_none());
    let has_a_path = |files: &Vec<String>| files.iter().any(|file| admits(filters, "paths", file) == Some(true));
    by_ref && (admits(filters, "paths", "").is_none() || occasion.changed_files.as_ref().is_none_or(has_a_path))
}

/// The length of the longest chain of jobs that it needs.
fn depth(key: &str, jobs: &Value, left: usize) -> Result<usize, String> {
    let job = jobs.get(key).ok_or_else(|| format!("A job depends on unknown job '{key}'"))?;
    let left = left.checked_sub(1).ok_or_else(|| format!("Job '{key}' is part of a cycle in the dependency graph"))?;
    let needs = strings(&job["needs"]).ok_or_else(|| format!("jobs.{key}.needs: Unexpected value"))?;
    needs.iter().try_fold(0, |deepest, need| Ok(deepest.max(depth(need, jobs, left)? + 1)))
}

fn job(key: &str, jobs: &Value, global: &Variables) -> Result<JobSpec, String> {
    let job = &jobs[key];
    // Ignoring these would run other jobs than GitHub does, with nothing to show it.
    if let Some(name) = ["strategy", "uses"].iter().find(|name| !job[**name].is_null()) {
        return Err(format!("jobs.{key}: `{name}` is not supported by the simulator"));
    }
    if job["runs-on"].is_null() {
        return Err(format!("jobs.{key}: Required property is missing: runs-on"));
    }
    let steps = job["steps"].as_array().ok_or_else(|| format!("jobs.{key}: No steps defined in `steps`"))?;
    let name_of = |key: &str| jobs[key]["name"].as_str().unwrap_or(key).to_owned();
    Ok(JobSpec {
        name: name_of(key),
        stage_index: depth(key, jobs, jobs.as_object().map_or(0, |jobs| jobs.len()))?,
        needs: strings(&job["needs"]).map(|needs| needs.iter().map(|need| name_of(need)).collect()),
        steps: steps.iter().map(step).collect::<Result<_, _>>()?,
        variables: with_variables(global.clone(), &job["env"]),
        when: when(&job["if"], global)?,
        allow_failure: job["continue-on-error"] == true,
        ..JobSpec::default()
    })
}

fn step(step: &Value) -> Result<Step, String> {
    if !step["if"].is_null() {
        return Err("a step's `if` is not supported by the simulator".into());
    }
    // YAML reads `run: true` as a boolean.
    let run = step["run"].as_str().map(str::to_owned).or(step["run"].as_bool().map(|word| word.to_string()));
    let first = run.as_deref().and_then(|run| run.lines().next()).or(step["uses"].as_str());
    let heading = format!("Run {}", first.ok_or("every step must define a `uses` or `run` key")?);
    Ok(Step {
        name: step["name"].as_str().map_or_else(|| heading.clone(), Into::into),
        heading,
        run,
        variables: with_variables(Variables::new(), &step["env"]),
        allow_failure: step["continue-on-error"] == true,
    })
}

/// A status function, or one comparison such as `github.event_name == 'push'`.
fn when(condition: &Value, variables: &Variables) -> Result<When, String> {
    let text = condition.as_str().unwrap_or_default().trim_start_matches("${{").trim_end_matches("}}").trim();
    let unsupported = || format!("`if: {text}` is not supported by the simulator");
    let holds = match text.split_whitespace().collect::<Vec<_>>()[..] {
        [] => condition != false,
        ["success()" | "true"] => true,
        ["false"] => false,
        ["always()" | "!cancelled()"] => return Ok(When::Always),
        ["failure()"] => return Ok(When::OnFailure),
        [name, operator @ ("==" | "!="), literal] => {
            let value = variables.get(&name.replace('.', "_").to_uppercase()).ok_or_else(unsupported)?;
            (value == literal.trim_matches('\'')) == (operator == "==")
        }
        _ => return Err(unsupported()),
    };
    Ok(if holds { When::OnSuccess } else { When::Never })
}

#[cfg(test)]
mod tests {
    use super::*;

    const JOBS: &str = "jobs: {a: {runs-on: x, steps: [{run: x}]}}";

    fn starts(yaml: &str, event: &'static str, name: &str, file: &str) -> Result<bool, String> {
        let (filtered_ref, changed_files) = (name.into(), Some(vec![file.into()]));
        let occasion =
            Occasion { event, filtered_ref, is_tag: name == "v1", changed_files, variables: Variables::new() };
        Ok(read(yaml.as_bytes(), &occasion)?.is_some())
    }

    #[test]
    fn filters_choose_events_refs_and_paths() {
        let on = "on: {push: {branches: [main, 'fix/**', '!fix/old']}, pull_request: {paths-ignore: ['**.md']}}";
        let starts = |event, name, file| starts(&format!("{on}\n{JOBS}"), event, name, file).unwrap();
        assert_eq!(
            ["main", "fix/a/b", "fix/old", "other", "v1"].map(|it| starts("push", it, "a")),
            [true, true, false, false, false]
        );
        assert_eq!(["a.sh", "docs/a.md"].map(|file| starts("pull_request", "main", file)), [true, false]);
        assert!(!starts("merge_group", "main", "a"));
    }

    #[test]
    fn a_file_that_cannot_be_run_as_github_would_is_an_error() {
        assert_eq!(starts(&format!("on: [push]\n{JOBS}"), "push", "main", "a"), Ok(true));
        for job in ["needs: a", "needs: b", "strategy: {matrix: {}}", "if: contains(a, b)"] {
            let yaml = format!("on: push\njobs:\n  a:\n    runs-on: x\n    steps: []\n    {job}");
            assert!(starts(&yaml, "push", "main", "a").is_err(), "{job}");
        }
        for yaml in ["on: [", JOBS, "on: push"] {
            assert!(starts(yaml, "push", "main", "a").is_err(), "{yaml}");
        }
    }
}
