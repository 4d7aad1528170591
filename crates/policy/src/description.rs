//! What a merge request says about itself.

use pinard_forge::MrText;
use pinard_types::text::without_closings;

use crate::{Run, digest, evidence};

const WARNING: &str = "> **This changes the CI configuration or Pinard's own processes:** ";
const SIGNATURE: &str = "Opened by Pinard, run ";
const REQUESTED: &str = "Requested by ";
const LONGEST_TEMPLATE: usize = 8000;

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
    let requester = run.requester().map(|name| format!("{REQUESTED}{name}. ")).unwrap_or_default();
    let unused = template.filter(|template| !follows(body, template)).unwrap_or_default();
    paragraphs([warning, body, unused, &format!("{issue}{requester}{SIGNATURE}`{}`.", run.id)])
}

/// A text of the bot's without the hidden marker at its end.
pub(crate) fn without_marker(text: &str) -> &str {
    text.rsplit_once("<!-- pinard:").map_or(text, |(words, _)| words).trim_end()
}

/// A description without the lines that Pinard adds to it.
pub fn words_of(description: &str) -> String {
    let is_added = |line: &&str| {
        let is_signature = [SIGNATURE, "Related to #", REQUESTED].iter().any(|start| line.starts_with(start))
            && line.contains(SIGNATURE);
        is_signature || line.starts_with(WARNING) || (line.starts_with("<!-- pinard:") && line.ends_with("-->"))
    };
    evidence::split(description)
        .0
        .lines()
        .filter(|line| !is_added(line))
        .collect::<Vec<_>>()
        .join("\n")
        .trim()
        .to_owned()
}

/// Tells two texts of a merge request apart, unless they differ only in being a draft or in what Pinard adds.
pub fn version(text: &MrText, draft_marks: &[&str]) -> String {
    digest(&format!("{}\0{}", split_draft(&text.title, draft_marks).1, words_of(&text.description)))
}

/// A model's description in place of `current`. Only the lines that are there already may close an issue.
pub fn rewritten(run: &Run, words: &str, current: &str) -> String {
    let may_close = |line: &str| current.lines().any(|it| it.trim() == line.trim()) && without_closings(line) != line;
    let words = words_of(words);
    // A keyword and its number may stand on two lines.
    let words = (words.lines().collect::<Vec<_>>().chunk_by(|a, b| !may_close(a) && !may_close(b)))
        .map(|lines| if may_close(lines[0]) { lines.join("\n") } else { without_closings(&lines.join("\n")) })
        .collect::<Vec<_>>()
        .join("\n");
    of_run(run, &paragraphs([&words, &evidence::split(current).1, "", ""]), None, "")
}

/// `description` under the warning that `current` has, if it has one.
pub fn keeping_warning(description: &str, current: &str) -> String {
    paragraphs([current.lines().find(|line| line.starts_with(WARNING)).unwrap_or_default(), description, "", ""])
}

/// `title`, as a draft if and only if `current` is one: that is for a person to change.
pub fn keeping_draft(title: &str, current: &str, marks: &[&str]) -> String {
    format!("{}{}", split_draft(current, marks).0, split_draft(title.trim(), marks).1)
}

/// What marks a title as a draft's, and the rest. `marks` are the [forge's](pinard_forge::Dialect::draft_marks).
fn split_draft<'a>(title: &'a str, marks: &[&str]) -> (&'a str, &'a str) {
    let after = |text: &'a str, mark: &str| {
        Some(text.split_at_checked(mark.len()).filter(|(start, _)| start.eq_ignore_ascii_case(mark))?.1)
    };
    let mut rest = title;
    while let Some(shorter) = marks.iter().find_map(|mark| after(rest, mark)) {
        rest = shorter.trim_start();
    }
    title.split_at(title.len() - rest.len())
}

/// The title for the work on a confidential issue. Of the `wanted` one it keeps only a type such as `feat: `, which
/// says nothing of the issue, and which a commit-msg hook may insist on.
pub fn neutral_title(iid: u64, wanted: &str) -> String {
    const TYPES: [&str; 11] =
        ["build", "chore", "ci", "docs", "feat", "fix", "perf", "refactor", "revert", "style", "test"];
    let kind = wanted.trim().split_once([':', '(', '!']).map(|(kind, _)| kind).filter(|kind| TYPES.contains(kind));
    kind.map_or(format!("Address confidential issue {iid}"), |kind| format!("{kind}: address confidential issue {iid}"))
}

/// The description of a cuvée's merge request, which gathers those numbered `merged`.
pub fn of_cuvee(merged: &[u64], warning: &str) -> String {
    let list: String = merged.iter().map(|iid| format!("- !{iid}+\n")).collect();
    let heading = if merged.is_empty() { "" } else { "This cuvée gathers:" };
    paragraphs([warning, heading, &list, "Opened by Pinard, for a person to merge."])
}

/// Whether any of the template's own words are in `body`: a heading, or the text of a checkbox.
fn follows(body: &str, template: &str) -> bool {
    let words =
        template.lines().map(|line| line.trim().trim_start_matches(['-', '*', ' ']).trim_start_matches("[ ]").trim());
    words.filter(|words| words.chars().any(char::is_alphabetic)).any(|words| body.contains(words))
}

/// Names the files that decide what CI or Pinard itself runs; empty if none is changed.
pub fn warning(changed_files: &[String], is_ci_file: impl Fn(&str) -> bool) -> String {
    let is_sensitive = |path: &&String| is_ci_file(path) || path.starts_with("pinard/");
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

    const MARKS: &[&str] = &["Draft:", "[draft]"];

    #[test]
    fn a_rewritten_text_keeps_the_draft_the_warning_and_what_a_person_made_it_close() {
        let warning = warning(&[".gitlab-ci.yml".into()], |path| path == ".gitlab-ci.yml");
        let current = of_run(&run(), "Old\n\nCloses #4", None, &warning) + "\n\n<!-- pinard:ab -->";
        let new =
            keeping_warning(&rewritten(&run(), &current.replace("Old", "Fixes #5, and fixes\n#6"), &current), &current);
        assert_eq!(new, of_run(&run(), "re #5, and re\n#6\n\nCloses #4", None, &warning));
        assert_eq!(
            [keeping_draft("New", "[Draft] Old", MARKS), keeping_draft("Draft: New", "Old", MARKS)],
            ["[Draft] New", "New"]
        );
    }

    #[test]
    fn a_neutral_title_keeps_a_type_and_nothing_else() {
        assert_eq!(neutral_title(7, "fix(margaux)!: hide it"), "fix: address confidential issue 7");
        assert_eq!(neutral_title(7, "margaux: hide it"), "Address confidential issue 7");
    }

    #[test]
    fn a_warning_replaces_an_older_one_and_leaves_peoples_words() {
        let files = [".gitlab-ci.yml".to_owned(), "pinard/a.js".to_owned()];
        let names = |files: &[String]| warning(files, |path| path == ".gitlab-ci.yml");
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

        let form = template("## Why\r\n\r\n- [ ] Safe for %{target_branch}\r\n/label ~new\r\n", &run);
        let descriptions = [
            of_run(&run, "Adds a flag.", None, &warning(&changed, |path| path == "ci/main.yml")),
            of_run(&run, "## Why\n\nPeople ask.\n\n- [x] Safe for main", Some(&form), ""),
            of_run(&run, "Adds a flag.", Some(&form), ""),
            of_cuvee(&[3, 4], ""),
        ];
        insta::assert_snapshot!(descriptions.join("\n\n=====\n\n"));
    }
}
