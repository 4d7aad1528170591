//! What the forge reads out of Markdown: quick actions, mentions, references, checkboxes.

use std::sync::LazyLock;

use regex::Regex;

#[expect(clippy::expect_used, reason = "the patterns are literals, and the tests use each")]
fn literal(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

static DRAFT: LazyLock<Regex> = LazyLock::new(|| literal(r"^(?i:(?:draft:|\[draft\]|\(draft\))\s*)+"));
static MENTION: LazyLock<Regex> = LazyLock::new(|| literal(r"(?:^|[^\w@])@([A-Za-z0-9_.][A-Za-z0-9_./-]*)"));
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| literal(r"(?:^|[^\w&\\])([\w.-]+(?:/[\w.-]+)+)?([#!])(\d+)\b"));
static CHECKBOX: LazyLock<Regex> = LazyLock::new(|| literal(r"(?m)^\s*(?:[-*+]|\d+\.) +\[([ xX])\] +(.*)$"));
static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    literal(
        r"(?i)\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?):? +((?:(?:issues? +)?#\d+(?: *,? +and +| *,? *))+)",
    )
});

static CLOSING_ON_GITHUB: LazyLock<Regex> = LazyLock::new(|| {
    literal(
        r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +(?:([\w.-]+/[\w.-]+)?#|GH-|https?://\S*?/([\w.-]+/[\w.-]+)/issues/)(\d+)\b",
    )
});

pub(crate) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.-".contains(c)
}

pub(crate) fn without_draft(title: &str) -> &str {
    &title[DRAFT.find(title).map_or(0, |prefix| prefix.end())..]
}

#[derive(PartialEq)]
enum Block {
    Paragraph,
    Code,
    /// A quote or an HTML block.
    Other,
}

/// Each line with the kind of top-level block that it is in.
fn blocks(text: &str) -> Vec<(&str, Block)> {
    let mut fence: Option<(char, usize)> = None;
    let (mut until_blank, mut in_long_quote) = (false, false);
    let mut lines = Vec::new();
    for line in text.split('\n') {
        let indented = line.starts_with("    ");
        let bare = line.trim();
        let mark = bare.chars().next().filter(|c| "`~".contains(*c) && !indented);
        let run = mark.map_or(0, |mark| bare.chars().take_while(|c| *c == mark).count());
        let block = if let Some((open, length)) = fence {
            if mark == Some(open) && run >= length && run == bare.len() {
                fence = None;
            }
            Block::Code
        } else if run >= 3 && !(mark == Some('`') && bare[run..].contains('`')) {
            fence = mark.map(|mark| (mark, run));
            until_blank = false;
            Block::Code
        } else if bare == ">>>" {
            in_long_quote = !in_long_quote;
            Block::Other
        } else {
            let html = ["<div", "<details", "<summary", "<pre", "<table", "<p>", "<ul", "<blockquote", "<!--"];
            until_blank = !bare.is_empty() && (until_blank || html.iter().any(|tag| bare.starts_with(tag)));
            if until_blank || in_long_quote || bare.starts_with('>') { Block::Other } else { Block::Paragraph }
        };
        lines.push((line, block));
    }
    lines
}

#[derive(Debug, PartialEq)]
pub(crate) struct Command {
    pub name: String,
    pub argument: String,
}

/// Takes the lines that are `known` quick actions out of a text.
pub(crate) fn extract_commands(text: &str, known: &[&str]) -> (String, Vec<Command>) {
    let text = text.replace('\r', "");
    let (mut kept, mut commands) = (Vec::new(), Vec::new());
    for (line, block) in blocks(&text) {
        let command = line.strip_prefix('/').filter(|_| block == Block::Paragraph).map(|rest| {
            let (name, argument) = rest.split_once(' ').unwrap_or((rest, ""));
            Command { name: name.to_lowercase(), argument: argument.trim().into() }
        });
        match command.filter(|command| known.contains(&command.name.as_str())) {
            Some(command) => commands.push(command),
            None => kept.push(line),
        }
    }
    (kept.join("\n").trim_end().into(), commands)
}

/// The text without its code blocks and code spans.
fn prose(text: &str) -> String {
    let lines: Vec<_> =
        blocks(text).into_iter().filter(|(_, block)| *block != Block::Code).map(|(line, _)| line).collect();
    let text = lines.join("\n");
    let (mut prose, mut rest) = (String::new(), text.as_str());
    while let Some(start) = rest.find('`') {
        let after = rest[start..].trim_start_matches('`');
        let ticks = &rest[start..rest.len() - after.len()];
        prose.extend([&rest[..start], " "]);
        rest = after.split_once(ticks).map_or(after, |(_, beyond)| beyond);
    }
    prose + rest
}

/// The user and group names after an `@`.
pub(crate) fn mentions(text: &str) -> Vec<String> {
    MENTION.captures_iter(&prose(text)).map(|found| found[1].trim_end_matches(['.', '/']).to_lowercase()).collect()
}

/// Each `#1`, `!1` or `group/project#1`, as project path, sigil and number.
pub(crate) fn references(text: &str) -> Vec<(Option<String>, char, u64)> {
    let parse = |found: regex::Captures| {
        Some((found.get(1).map(|path| path.as_str().into()), found[2].chars().next()?, found[3].parse().ok()?))
    };
    REFERENCE.captures_iter(&prose(text)).filter_map(parse).collect()
}

/// The numbers of the issues that a text says it closes.
pub(crate) fn closed_issues(text: &str) -> Vec<u64> {
    let numbers =
        |list: &str| list.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok()).collect::<Vec<_>>();
    CLOSING.captures_iter(text).flat_map(|found| numbers(&found[1])).collect()
}

/// The same on GitHub, where each issue needs a keyword of its own. With a number comes its repository, if named.
pub(crate) fn closed_on_github(text: &str) -> Vec<(Option<String>, u64)> {
    let parse = |found: regex::Captures| {
        Some((found.get(1).or(found.get(2)).map(|path| path.as_str().into()), found[3].parse().ok()?))
    };
    CLOSING_ON_GITHUB.captures_iter(&prose(text)).filter_map(parse).collect()
}

/// The checklist items that an edit ticked (true) or unticked.
pub(crate) fn flipped_checkboxes(old: &str, new: &str) -> Vec<(String, bool)> {
    let items = |text| CHECKBOX.captures_iter(text).map(|found| (found[2].trim().to_owned(), &found[1] != " "));
    items(old).zip(items(new)).filter(|(old, new)| old.0 == new.0 && old.1 != new.1).map(|(_, new)| new).collect()
}

/// `@a`, `@a and @b`, or `@a, @b, and @c`.
pub(crate) fn sentence(users: &[&String]) -> String {
    let names: Vec<_> = users.iter().map(|user| format!("@{user}")).collect();
    match names.as_slice() {
        [first @ .., last] if first.len() > 1 => format!("{}, and {last}", first.join(", ")),
        _ => names.join(" and "),
    }
}

pub(crate) fn escape_html(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quick_action_is_a_known_name_at_the_start_of_a_paragraph_line() {
        let runs = |text| !extract_commands(text, &["close"]).1.is_empty();
        for text in ["/close", "a\n/CLOSE now", "a\n\r/close", "```\nx\n```\n/close", "<details>\n\n/close"] {
            assert!(runs(text), "{text:?}");
        }
        for text in [" /close", "\\/close", "/closed", "> /close", "````\n```\n/close", "<pre>\n/close", "/usr/bin/x"] {
            assert!(!runs(text), "{text:?}");
        }
    }

    #[test]
    fn mentions_end_where_usernames_do_and_skip_code() {
        assert_eq!(mentions("@Bot. @bot.x @bot-2 a@bot `@a` ``@b ` `` \n```\n@c\n```"), ["bot", "bot.x", "bot-2"]);
    }

    #[test]
    fn closing_keywords_take_lists_and_plain_references_close_nothing() {
        assert_eq!(closed_issues("Fixes: #1, #2 and #3. See #4. Implementing #12"), [1, 2, 3, 12]);
        assert_eq!(references("#4 a#5 g/p!6"), [(None, '#', 4), (Some("g/p".into()), '!', 6)]);
    }

    #[test]
    fn on_github_a_closing_keyword_takes_one_issue() {
        let text = "Fixes: #1, #2. Implements #3. Fixing #4. `closes #5`, closed a/b#6, resolve http://h/c/d/issues/7";
        assert_eq!(closed_on_github(text), [(None, 1), (Some("a/b".into()), 6), (Some("c/d".into()), 7)]);
    }

    #[test]
    fn wip_is_no_longer_a_draft() {
        assert_eq!(["[DRAFT] a", "(Draft) Draft: a", "WIP: a"].map(without_draft), ["a", "a", "WIP: a"]);
    }
}
