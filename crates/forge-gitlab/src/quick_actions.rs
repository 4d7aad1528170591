//! Keeping GitLab from running a line of posted text, while code stays as it was written.

use std::{ops::Range, sync::LazyLock};

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

/// What older versions pass over, from left to right and with no Markdown parser: a fence, a code span, an element.
#[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
static PASSED_OVER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?ms)^```.+?\n```$|`\n*.+?`|^<[^>]+>\n.+?\n</[^>]+>$").unwrap());

/// GitLab's quick actions, each by the part of its name before any underscore.
const KNOWN: &str = "add approve assign award blocked blocks board cc checkin child clear clone close confidential \
                     convert copy create done draft due duplicate epic estimate health internal invite iteration label \
                     labels link lock merge milestone move page parent promote publish q react ready reassign rebase \
                     relabel relate remove reopen request reviewer run set severity ship shrug spend spent status \
                     submit subscribe summarize tableflip tag timeline title todo type unapprove unassign unlabel \
                     unlink unlock unsubscribe weight wip zoom";

/// Puts a backslash before each line that could run. `text` has no carriage returns.
///
/// Each release of GitLab adds quick actions, so in prose any word counts. In code that GitLab might take for prose,
/// only a known one does.
pub(crate) fn escape(text: &str) -> String {
    let (blocks, mut next) = (code_blocks(text), 0);
    let sure = sure_fences(text, &blocks);
    let lines = text.split('\n').map(|line| {
        let is_in = |ranges: &[Range<usize>]| ranges.iter().any(|range| range.contains(&next));
        let may_run = command(line).is_some_and(|name| !is_in(&blocks) || (is_known(name) && !is_in(&sure)));
        next += line.len() + 1;
        if may_run { format!("\\{line}") } else { line.to_owned() }
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// The word of its own that follows a slash at the line's start.
fn command(line: &str) -> Option<&str> {
    let name = line.strip_prefix('/')?.split(char::is_whitespace).next()?;
    (!name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))).then_some(name)
}

fn is_known(name: &str) -> bool {
    // GitLab's match ignores case by Unicode's rules, by which `ſ` is an `s`.
    let name = name.to_uppercase().to_lowercase();
    name == "target_branch" || KNOWN.split(' ').any(|known| name.split('_').next() == Some(known))
}

fn code_blocks(text: &str) -> Vec<Range<usize>> {
    let is_code = |(event, range)| matches!(event, Event::Start(Tag::CodeBlock(_))).then_some(range);
    Parser::new(text).into_offset_iter().filter_map(is_code).collect()
}

/// The fenced code that every version of GitLab takes for code.
///
/// Its own quotes, front matter and HTML can end a fence early, and it drops a byte order mark before it parses.
fn sure_fences(text: &str, blocks: &[Range<usize>]) -> Vec<Range<usize>> {
    let passed_over: Vec<_> = PASSED_OVER.find_iter(text).map(|found| found.range()).collect();
    let is_plain = |range: &&Range<usize>| {
        let fence = text[range.start..range.end].trim_end_matches('\n');
        fence.starts_with("```")
            && !fence.starts_with("````")
            && passed_over.contains(&(range.start..range.start + fence.len()))
    };
    let fences: Vec<_> = blocks.iter().filter(is_plain).cloned().collect();
    let starts = |marks: &[&str], line: &str| marks.iter().any(|mark| line.trim_start().starts_with(mark));
    let has_others = text.lines().filter(|line| starts(&["```", "~~~", ">>>"], line)).count() != 2 * fences.len();
    // A description that is posted again has its marker in it.
    let is_a_comment = |line: &str| line.starts_with("<!--") && line.trim_end().ends_with("-->");
    let has_html = Parser::new(text).any(|event| matches!(event, Event::Html(line) if !is_a_comment(&line)));
    let after_encoding = text.split_once('\n').filter(|(first, _)| first.contains("coding:")).map(|(_, rest)| rest);
    let has_front_matter = after_encoding.into_iter().chain([text]).any(|it| starts(&["---", "+++", ";;;"], it));
    // GitLab finds paragraphs by this attribute, which inline HTML can set to any lines.
    let has_positions = text.to_lowercase().contains("data-sourcepos");
    let is_unsure = has_others || has_html || has_front_matter || has_positions || text.starts_with('\u{feff}');
    if is_unsure { vec![] } else { fences }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_stays_as_it_was_written() {
        for text in [
            "```rust\n// comment\n/// docs\n/* more */\n```",
            "~~~\n// comment\n/usr/bin/env sh\n/^a+$/.test(x)\n~~~",
            "Ignore these:\n```gitignore\n/target\n/close\n```\nand\n\n```\n/tmp is full\n```",
            "Run `make`:\n\n```\n/target\n```\n\n<!-- a marker -->",
            "~~~\n/target\n~~~\n\n````\n/node_modules\n```\n/dist\n````",
            "<details>\n\n```\n/tmp is full\n```\n\n</details>",
        ] {
            assert_eq!(escape(text), text);
        }
    }

    #[test]
    fn a_fence_that_gitlab_may_read_otherwise_shields_nothing() {
        for text in [
            "```\n```\n/close\n```",
            "```\n/close",
            "- a\n  ```\n/close\n  ```",
            ">>>\n```\n>>>\n/close\n```",
            "---\n```\n---\n/close\n```",
            "<div>\n```\n\n/close\n```",
            "``` a`b\n/close\n```",
            "\u{feff}```\n```\n/close\n```",
            "# coding: utf-8\n\n---\n```\n---\n/close\n```",
            "```\n```\n\n```\n/close\n```",
            "```\na\n``` \n\n```\n/close\n```",
            "a ` b\n```\n`c\n/close\n```",
            "a\n<b>\n```\n</b>\n/close\n```",
            "a <p data-sourcepos=\"4:1-4:6\">/x</p>\n\n```\n/close\n```",
        ] {
            for action in ["/close", "/CLOſE", "/remove_milestone", "/target_branch main"] {
                assert_eq!(escape(&text.replace("/close", action)), text.replace("/close", &format!("\\{action}")));
            }
        }
    }
}
