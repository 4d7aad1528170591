//! Which files a CI configuration includes.

use pinard_forge::is_yaml;
use regex::Regex;
use serde_json::Value;

/// Those of the repository's `files` that a CI file includes, or gives to a child pipeline. If it cannot be read, any may be.
pub(super) fn included<'a>(text: &[u8], files: &'a [String]) -> Vec<&'a String> {
    let mut globs = vec![];
    // As in GitLab's parser.
    let options = serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
    match serde_saphyr::from_multiple_with_options::<Value>(&String::from_utf8_lossy(text), options) {
        Ok(documents) => documents.iter().for_each(|document| find_includes(document, false, &mut globs)),
        Err(_) => globs.push("**".into()),
    }
    let patterns: Vec<_> = globs.iter().map(|glob| pattern(glob)).collect();
    let is_included = |file: &&String| patterns.iter().any(|it| it.as_ref().is_none_or(|it| it.is_match(file)));
    files.iter().filter(|file| is_yaml(file)).filter(is_included).collect()
}

fn find_includes(value: &Value, is_an_include: bool, globs: &mut Vec<String>) {
    let follows_the_branch = |field: &str| {
        value[field].as_str().is_some_and(|text| text.contains("$CI_COMMIT") || text.contains("${CI_COMMIT"))
    };
    match value {
        Value::String(path) if is_an_include && !path.contains("://") => globs.push(path.clone()),
        Value::Array(items) => items.iter().for_each(|item| find_includes(item, is_an_include, globs)),
        Value::Object(_) if is_an_include && follows_the_branch("component") => globs.push("templates/**".into()),
        Value::Object(_) if is_an_include => {
            find_includes(&value[if follows_the_branch("ref") { "file" } else { "local" }], true, globs)
        }
        Value::Object(fields) => fields.iter().for_each(|(key, value)| find_includes(value, key == "include", globs)),
        _ => {}
    }
}

/// From a variable on, the path may be anything.
fn pattern(glob: &str) -> Option<Regex> {
    let glob = glob.trim().trim_start_matches("./").trim_start_matches('/');
    let (known, rest) = glob.split_once('$').map_or((glob, ""), |(known, _)| (known, ".*"));
    Regex::new(&format!("^{}{rest}$", regex::escape(known).replace(r"\*\*", ".*").replace(r"\*", "[^/]*"))).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_counts_if_the_configuration_includes_it_and_not_if_a_job_only_uses_it() {
        let files = ["a.yml", "ci/b.yaml", "ci/deep/c.yml", "templates/d.yml", "ci/run.sh"].map(String::from);
        for (text, expected) in [
            ("test: {script: [docker compose -f a.yml up], rules: [{changes: [ci/*]}]}", ""),
            ("include: /a.yml", "a.yml"),
            ("include: ci/b.yaml\ninclude: a.yml", "a.yml"),
            ("\u{feff}include:\r\n  - local: ci/*.yaml\r\n  - remote: https://x.example/a.yml\r\n", "ci/b.yaml"),
            ("include: ['ci/**.yml', {project: other/ci, file: a.yml}]", "ci/deep/c.yml"),
            ("child: {trigger: {include: [{local: 'ci/$NAME.yml'}]}}", "ci/b.yaml ci/deep/c.yml"),
            ("spec: {}\n---\ninclude: a.yml\njob: {script: [!reference [.x, script]]}", "a.yml"),
            ("include: [{component: $CI_SERVER_FQDN/$CI_PROJECT_PATH/d@$CI_COMMIT_SHA}]", "templates/d.yml"),
            ("include: [", "a.yml ci/b.yaml ci/deep/c.yml templates/d.yml"),
        ] {
            assert_eq!(
                included(text.as_bytes(), &files).into_iter().cloned().collect::<Vec<_>>().join(" "),
                expected,
                "{text}"
            );
        }
    }
}
