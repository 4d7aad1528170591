//! Keeping a posted text from commanding the bots that repositories on GitHub use.
//!
//! GitHub runs no commands itself. But those bots trust whoever may write, and most read the raw text, code and all.

use std::sync::LazyLock;

use pinard_forge::code_in;
use regex::{Captures, Regex};

/// Invisible, and no white space to any of them.
const BREAK: char = '\u{200b}';

/// Those that begin a line with a slash, and are well known.
const SLASHED: &str = "approve|assign|backport|benchmark|cc|cherry-pick|close|deploy|gemini|hold|label|lgtm|merge|milestone\
    |ok-to-test|override|rebase|release|remove|reopen|rerun|retest|retitle|review|revert|run|skip|test|unassign|unhold";
/// Those that are called by a mention.
const MENTIONED: &str = "bors|claude|coderabbitai|codex|copilot|cursor|dependabot|devin|gemini|mergify|mergifyio|pytorchbot\
    |renovate|rustbot|sourcery-ai";
/// Those that go by plain words at the start of a line.
const LINES: &str =
    r"bors\b|atlantis\s|digger\s|r[?+=]|\.(?:deploy|noop|lock|unlock)\b|jenkins\b|recheck\b|pre-commit\.ci\s+\w";
/// Those that go by plain words anywhere.
const PHRASES: &str = r"ok\W+to\W+test|(?:re)?test\W+this\W+please|add\W+to\W+whitelist|i have read the cla";

/// Each group but `code` is left alone in code. A break goes after the first character of what is found.
#[expect(clippy::unwrap_used, reason = "the patterns are constants")]
static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
    let line = r"^[ \t>]*";
    Regex::new(&format!(
        r"(?imR){line}(?<known>/(?:{SLASHED})(?:[\s-]|$)|{LINES})|{line}(?<slashed>/[a-z][\w-]*(?:\s|$))|(?<anywhere>@(?:{MENTIONED})\b|\b(?:{PHRASES}))"
    ))
    .unwrap()
});

/// GitHub looks for mentions in the rendered text, where these are an `@`.
#[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
static AT_SIGN: LazyLock<Regex> = LazyLock::new(|| Regex::new("(?i)&(?:#0*64|#x0*40|commat);\u{200b}?").unwrap());

/// Pinard's own texts name a merge request as GitLab does, where a plus sign adds the title.
#[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
static MERGE_REQUEST: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(^|[\s(])!([0-9]+)\b\+?").unwrap());

pub(crate) fn escape(text: &str) -> String {
    let text =
        replace(text, &MERGE_REQUEST, |found, is_code| (!is_code).then(|| format!("{}#{}", &found[1], &found[2])));
    let text = replace(&text, &AT_SIGN, |found, is_code| {
        (!is_code).then(|| format!("{}{BREAK}", found[0].trim_end_matches(BREAK)))
    });
    replace(&text, &SUSPECT, |found, is_code| {
        let command = found.name("known").or(found.name("anywhere")).or(found.name("slashed").filter(|_| !is_code))?;
        // In prose, a mention that is still whole is meant, and with a longer name it is not that bot's.
        let is_in_a_word = text[..command.start()].ends_with(|c: char| c.is_ascii_alphanumeric());
        if command.as_str().starts_with('@') && text[command.end()..].starts_with('-') && !is_code && !is_in_a_word {
            return None;
        }
        let (before, after) = found[0].split_at_checked(command.start() - found.get_match().start() + 1)?;
        Some(format!("{before}{BREAK}{after}"))
    })
}

/// `with` is told whether a match ends in code, and leaves it as it is by giving none.
fn replace(text: &str, pattern: &Regex, with: impl Fn(&Captures, bool) -> Option<String>) -> String {
    let code = code_in(text);
    let replaced = pattern.replace_all(text, |found: &Captures| {
        let last = found.get_match().start() + found[0].trim_end().len().saturating_sub(1);
        with(found, code.iter().any(|range| range.contains(&last))).unwrap_or(found[0].to_owned())
    });
    replaced.into_owned()
}

#[cfg(test)]
mod tests {
    use pinard_forge::SafeText;

    use crate::dialect::GitHubDialect;

    /// With `|` for each break.
    fn posted(text: &str) -> String {
        SafeText::body(&GitHubDialect, text, &["alice", "devin-k", "rustbot"], None).as_str().replace(super::BREAK, "|")
    }

    #[test]
    fn no_team_and_no_other_bot_is_called() {
        for expected in [
            "@alice, not @|alice/admins or @|acme/all or &#64;|bob or &commat;|bob",
            "@devin-k, not @|rustbot or @|devin-ai or x@|claude or @|&#97;cme/all or @|alice&#47;admins or @|alice\\/admins",
            "/|lgtm\n/|approve\n  /|whatever now\n> /|hold",
            "```\n/|lgtm\n/|retest\nb|ors r+\n```",
            "Say `@|dependabot merge`, or @|Claude",
            "a|tlantis apply\n.|deploy to production\nr|? somebody",
            "It is o|k to test, so r|etest this please",
        ] {
            assert_eq!(posted(&expected.replace('|', "")), expected);
        }
    }

    #[test]
    fn a_title_calls_no_bot_from_between_backticks() {
        assert_eq!(SafeText::title("`x @claude do this`").as_str().replace(super::BREAK, "|"), "`x @|claude do this`");
    }

    #[test]
    fn code_and_plain_prose_stay_as_they_were_written() {
        for text in [
            "```\n/target\n// a comment\n@Override\nif (a) !1\n&#64;\n```",
            "/usr/bin/env is missing",
            "Borscht is tested. Wow!1",
        ] {
            assert_eq!(posted(text), text);
        }
    }

    #[test]
    fn a_merge_request_is_named_as_github_links_it() {
        assert_eq!(posted("!3 is green (!4), unlike `!5`\n- !6+"), "#3 is green (#4), unlike `!5`\n- #6");
    }
}
