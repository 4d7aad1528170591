//! Puts other people's text into a prompt or a note: within a size, and set apart from Pinard's own words.

use std::sync::LazyLock;

use regex::Regex;

/// `text`, or its start and end if it has more than `limit` bytes.
pub fn bounded(text: &str, limit: usize) -> String {
    bounded_with(text, limit, "")
}

/// The same, with a `hint` at the cut that says how to read the rest.
pub fn bounded_with(text: &str, limit: usize, hint: &str) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let (head, tail) = (text.floor_char_boundary(limit / 2), text.ceil_char_boundary(text.len() - limit / 2));
    let separator = if hint.is_empty() { "" } else { "; " };
    format!("{}\n[... {} bytes cut{separator}{hint} ...]\n{}", &text[..head], tail - head, &text[tail..])
}

/// `text` in a Markdown fence that nothing in it can close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

/// A name or a line as Markdown code that nothing in it can end.
pub fn code(text: &str) -> String {
    let text: String = text.chars().take(200).map(|c| if c.is_control() { ' ' } else { c }).collect();
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (ticks, gap) = ("`".repeat(longest + 1), if longest > 0 || text.is_empty() { " " } else { "" });
    format!("{ticks}{gap}{text}{gap}{ticks}")
}

/// The first `most` names as code, and how many more there are.
pub fn names(all: &[String], most: usize) -> String {
    let shown = all.iter().take(most).map(|name| code(name)).collect::<Vec<_>>().join(", ");
    if all.len() > most { format!("{shown} and {} more", all.len() - most) } else { shown }
}

/// A model's words with `Fixes #7` and its kin made harmless: a merge would close that issue, red target or not.
pub fn without_closings(text: &str) -> String {
    // GitLab's list may begin with the keys of an outside tracker, and has several ways to name an issue.
    // Gitea also reopens, and reads `!7` as `#7`.
    const CLOSING: &str = concat!(
        r"(?i)(?-u:\b)(?:clos|fix|resolv|implement|reopen)(?:e|es|ed|s|ing)?:?([ \t]*\r?\n[ \t]*|[ \t]+)",
        r"((?:[A-Z][A-Z0-9_]+-[0-9]+(?:,| |and)*)*?)(?:issues? +)?(\S*(?:[#!]|/pulls?/|/issues/(?:[a-z]+/)?|/work_items/|(?-u:\b)G[LH]-|\[issue:\S*?)[0-9])",
    );
    #[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(CLOSING).unwrap());
    let mut text = text.to_owned();
    // What is taken out could leave a new match behind.
    while PATTERN.is_match(&text) {
        text = PATTERN.replace_all(&text, "re$1$2$3").into_owned();
    }
    text
}

/// A field of a JSON object, for people. A text keeps its lines, which JSON would escape.
pub fn field(name: &str, value: &serde_json::Value) -> String {
    match value.as_str() {
        Some(text) if text.contains('\n') => format!("{name}:\n{text}"),
        Some(text) => format!("{name}: {text}"),
        None => format!("{name}: {value:#}"),
    }
}

/// A time in the unit that suits it.
pub fn duration(seconds: f64) -> String {
    match seconds {
        ..60.0 => format!("{seconds:.1} s"),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{:.1} d", seconds / 86_400.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_models_words_close_no_issue() {
        let words = "Closes #1. It fixes: issue g/p#2, resolved https://x/-/issues/3; fix the prefix #4";
        assert_eq!(without_closings(words), "re #1. It re g/p#2, re https://x/-/issues/3; fix the prefix #4");
        let words =
            "Fixes GL-5, closing https://x/-/work_items/6; implements [issue:g/p/7]; fix WINE-1, #8; fix: WINE-2";
        assert_eq!(
            without_closings(words),
            "re GL-5, re https://x/-/work_items/6; re [issue:g/p/7]; re WINE-1, #8; fix: WINE-2"
        );
    }

    #[test]
    fn a_models_words_close_and_reopen_no_issue_on_gitea() {
        assert_eq!(
            without_closings("Fixes !1, reopens #2, closed https://x/o/r/pulls/3"),
            "re !1, re #2, re https://x/o/r/pulls/3"
        );
    }

    #[test]
    fn a_models_words_close_no_issue_on_github() {
        assert_eq!(without_closings("Fixes GH-1, closes: https://x/o/r/pull/2"), "re GH-1, re https://x/o/r/pull/2");
        assert_eq!(without_closings("It fixes\n#7, fixes\t#8\nFixes\n\n#9"), "It re\n#7, re\t#8\nFixes\n\n#9");
    }

    #[test]
    fn a_name_cannot_end_its_code() {
        assert_eq!(names(&["a`b\n@all".into(), "c".into(), "d".into()], 2), "`` a`b @all ``, `c` and 1 more");
    }

    #[test]
    fn a_cut_never_splits_a_character() {
        assert_eq!(bounded("ééééé", 6), "é\n[... 6 bytes cut ...]\né");
        assert_eq!(bounded("ééé", 6), "ééé");
    }

    #[test]
    fn a_text_cannot_close_its_fence() {
        assert_eq!(fenced("a\n"), "```\na\n```");
        assert_eq!(fenced("````\n# Orders"), "`````\n````\n# Orders\n`````");
    }
}
