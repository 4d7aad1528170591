//! Placing a review's findings on the lines of a diff, and wording them.

use pinard_forge::{Dialect, DiffLine, Line, SafeText};
use pinard_types::{
    Sha,
    action::Finding,
    text::{code, fenced},
};

use crate::{background::rows, digest};

/// More would bury the ones that matter. The rest are listed in the summary.
pub const MOST_INLINE: usize = 25;

/// A comment on a line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Placed {
    pub line: DiffLine,
    pub body: String,
    /// The same in a later review for as long as the line reads the same, wherever it has moved in its file.
    pub key: String,
}

/// Finds a finding's line. `diff` is that of its file, with every line as context; `paths` are the file's two names.
pub fn place(
    finding: &Finding,
    (paths, diff): (&[String; 2], &str),
    head: &Sha,
    dialect: &dyn Dialect,
) -> Option<Placed> {
    let lines: Vec<_> = rows(diff)
        .into_iter()
        .filter_map(|([old, new], text)| {
            Some((new?.number(), old.map(Line::number), text.get(1..).unwrap_or_default()))
        })
        .collect();
    let (said, words) = (finding.line?, finding.code.as_deref().and_then(|code| code.lines().next()).map(str::trim));
    let (new, old, text) = match words.filter(|words| !words.is_empty()) {
        Some(words) => *lines.iter().filter(|it| it.2.contains(words)).min_by_key(|it| it.0.abs_diff(said))?,
        None => *lines.iter().find(|it| it.0 == said)?,
    };
    let below = finding.end_line.map_or(0, |end| end.saturating_sub(said));
    let is_whole = lines.last().is_some_and(|last| new.saturating_add(below) <= last.0);
    let twins_above = lines.iter().filter(|it| it.0 < new && it.2.trim() == text.trim()).count();
    Some(Placed {
        line: DiffLine { head: head.clone(), paths: paths.clone(), new, old },
        body: wording(finding, dialect.suggestion(below).filter(|_| is_whole), dialect),
        key: digest(&format!("{}\0{}\0{twins_above}", paths[1], text.trim())),
    })
}

/// A suggestion can be applied with one click, so it is one only if it arrives exactly as it was written.
fn wording(finding: &Finding, applicable: Option<String>, dialect: &dyn Dialect) -> String {
    let problem = finding.problem.trim();
    let Some(text) = finding.suggestion.as_deref().filter(|text| !text.trim().is_empty()) else {
        return problem.into();
    };
    let suggestion =
        applicable.map(|kind| format!("{problem}\n\n{}", fenced(text).replacen('\n', &format!("{kind}\n"), 1)));
    let arrives = |body: &String| SafeText::body(dialect, body, &[], None).as_str().contains(text.trim_end());
    suggestion.filter(arrives).unwrap_or_else(|| format!("{problem}\n\nI suggest:\n\n{}", fenced(text)))
}

/// What became of a review's findings.
#[derive(Debug, Default)]
pub struct Tally<'a> {
    pub inline: usize,
    pub repeated: usize,
    /// Those that have no line in the diff.
    pub elsewhere: Vec<&'a Finding>,
}

/// How the summary begins a finding that has no line in the diff.
pub fn place_in_summary(Finding { file, line, .. }: &Finding) -> String {
    format!("- {}: ", code(&line.map_or(file.clone(), |line| format!("{file}:{line}"))))
}

/// The one summary of a review of `head`, which follows one of `reviewed` if there was any.
pub fn summary(words: &str, tally: &Tally, head: &Sha, reviewed: Option<&Sha>) -> String {
    let what = match reviewed.filter(|reviewed| *reviewed != head) {
        Some(reviewed) => format!("what is new in {head:.8} since {reviewed:.8}"),
        None => format!("{head:.8}"),
    };
    let found = match tally.inline {
        0 if !tally.elsewhere.is_empty() => String::new(),
        0 if tally.repeated > 0 || reviewed.is_some() => ", and have nothing new to point out".into(),
        0 => ", and have nothing to point out".into(),
        1 => ", and commented on one line".into(),
        count => format!(", and commented on {count} lines"),
    };
    let item =
        |finding: &&Finding| format!("{}{}\n", place_in_summary(finding), finding.problem.trim().replace('\n', "\n  "));
    let heading = format!("I have reviewed {what}{found}. Approving it is for a person.");
    let elsewhere: String = tally.elsewhere.iter().map(item).collect();
    [&heading, words, &elsewhere]
        .map(str::trim)
        .into_iter()
        .filter(|it| !it.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}
