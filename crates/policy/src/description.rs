//! What a merge request says about itself.

use std::sync::LazyLock;

use pinard_api::gitlab::Project;
use regex::Regex;

use crate::Run;

const TEMPLATES: &str = ".gitlab/merge_request_templates";
const WARNING: &str = "> **This changes the CI configuration or Pinard's own processes:** ";
const LONGEST_TEMPLATE: usize = 8000;

/// Where to look for the template that `mr.template` names, or for the default one.
pub fn template_paths(wanted: Option<&str>) -> Vec<String> {
    let named = |name: &str| format!("{TEMPLATES}/{}.md", name.trim_end_matches(".md"));
    wanted
        .map_or_else(|| ["Default", "default", "DEFAULT"].map(named).into(), |name| vec![named(name), name.to_owned()])
}

/// A template with the branches filled in, and without its quick actions, which the bot never runs.
pub fn template(text: &str, run: &Run) -> String {
    let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('/'));
    let text = lines.collect::<Vec<_>>().join("\n");
    let text = text.replace("%{source_branch}", &run.branch).replace("%{target_branch}", &run.target);
    text[..text.floor_char_boundary(LONGEST_TEMPLATE)].trim().to_owned()
}

/// The description of a run's merge request. It does not close the issue: that waits for the target's pipeline.
///
/// A template that `body` does not follow is added as it is, so that reviewers still get its checklist.
pub fn of_run(run: &Run, body: &str, template: Option<&str>, warning: &str) -> String {
    let issue = run.issue.as_ref().map(|issue| format!("Related to #{}. ", issue.iid)).unwrap_or_default();
    let unused = template.filter(|template| !follows(body, template)).unwrap_or_default();
    paragraphs([warning, body, unused, &format!("{issue}Opened by Pinard, run `{}`.", run.id)])
}

/// The description of a cuvée's merge request, which gathers those numbered `merged`.
pub fn of_cuvee(merged: &[u64], warning: &str) -> String {
    let list: String = merged.iter().map(|iid| format!("- !{iid}+\n")).collect();
    let heading = if merged.is_empty() { "" } else { "This cuvée gathers:" };
    paragraphs([warning, heading, &list, "Opened by Pinard, for a person to merge."])
}

/// A model's words with `Fixes #7` and its kin made harmless: a merge would close that issue, red target or not.
pub fn without_closings(text: &str) -> String {
    const CLOSING: &str =
        r"(?i)(?-u:\b)(?:clos|fix|resolv|implement)(?:e|es|ed|s|ing)?:? +(?:issues? +)?(\S*(?:#|/issues/)[0-9])";
    #[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(CLOSING).unwrap());
    PATTERN.replace_all(text, "re $1").into_owned()
}

/// Whether any of the template's own words are in `body`: a heading, or the text of a checkbox.
fn follows(body: &str, template: &str) -> bool {
    let words =
        template.lines().map(|line| line.trim().trim_start_matches(['-', '*', ' ']).trim_start_matches("[ ]").trim());
    words.filter(|words| words.chars().any(char::is_alphabetic)).any(|words| body.contains(words))
}

/// Names the files that decide what CI or Pinard itself runs; empty if none is changed.
pub fn warning(changed_files: &[String], project: &Project) -> String {
    let is_sensitive = |path: &&String| {
        Some(*path) == project.ci_config_path.as_ref()
            || path.ends_with(".gitlab-ci.yml")
            || [".gitlab/ci", ".gitlab-ci", "pinard/"].iter().any(|it| path.starts_with(it))
    };
    let files: Vec<_> = changed_files.iter().filter(is_sensitive).map(|path| format!("`{path}`")).collect();
    if files.is_empty() {
        return String::new();
    }
    format!("{WARNING}{}", files.join(", "))
}

/// `description` with `warning` at its top, in place of any older one. None if it is there already.
pub fn with_warning(description: &str, warning: &str) -> Option<String> {
    let old = description.lines().next().filter(|line| line.starts_with(WARNING)).unwrap_or_default();
    (old != warning).then(|| format!("{warning}\n\n{}", description[old.len()..].trim_start()))
}

fn paragraphs(parts: [&str; 4]) -> String {
    parts.map(str::trim).into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::run;

    #[test]
    fn a_models_words_close_no_issue() {
        let words = "Closes #1. It fixes: issue g/p#2, resolved https://x/-/issues/3; fix the prefix #4";
        assert_eq!(without_closings(words), "re #1. It re g/p#2, re https://x/-/issues/3; fix the prefix #4");
    }

    #[test]
    fn a_warning_replaces_an_older_one_and_leaves_peoples_words() {
        let files = [".gitlab-ci.yml".to_owned(), "pinard/a.js".to_owned()];
        let names = |files: &[String]| warning(files, &Project::default());
        let (describe, warning) = (|files: &[String]| of_run(&run(), "Words", None, &names(files)), names(&files));
        for (now, expected) in [
            (describe(&["a.rs".into()]), Some(describe(&files))),
            (describe(&files[1..]), Some(describe(&files))),
            (describe(&files), None),
            ("> A quote".into(), Some(format!("{warning}\n\n> A quote"))),
        ] {
            assert_eq!(with_warning(&now, &warning), expected, "{now}");
        }
    }

    #[test]
    fn every_description_reads_well() {
        let (run, changed) = (run(), ["ci/main.yml".into(), "src/a.rs".into()]);
        let project = Project { ci_config_path: Some("ci/main.yml".into()), ..Project::default() };
        let form = template("## Why\r\n\r\n- [ ] Safe for %{target_branch}\r\n/label ~new\r\n", &run);
        let descriptions = [
            of_run(&run, "Adds a flag.", None, &warning(&changed, &project)),
            of_run(&run, "## Why\n\nPeople ask.\n\n- [x] Safe for main", Some(&form), ""),
            of_run(&run, "Adds a flag.", Some(&form), ""),
            of_cuvee(&[3, 4], ""),
        ];
        insta::assert_snapshot!(descriptions.join("\n\n=====\n\n"));
    }
}
