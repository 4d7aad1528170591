//! The one exit for text. What the bot posts can run commands with the bot's rights, and pages whom it mentions.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};
use serde::Serialize;

use crate::Dialect;

/// Below every forge's limit, and more than anyone reads.
const LONGEST_BODY: usize = 60_000;
const LONGEST_TITLE: usize = 200;
const MARKER_START: &str = "<!-- pinard:";
/// Invisible, and ends a mention or a marker before it has begun.
const BREAK: char = '\u{200b}';

/// Text that the forge will show and not act on. Every call that posts takes this, and only this file makes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SafeText(String);

/// A hidden tag by which a write is found again when its reply was lost.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Marker(String);

impl Marker {
    /// The marker for a name made of letters and digits.
    pub fn new(name: &str) -> Self {
        Self(format!("{MARKER_START}{name} -->"))
    }

    /// The names of those that `text` holds.
    pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
        text.split(MARKER_START).skip(1).filter_map(|rest| Some(rest.split_once(" -->")?.0))
    }

    /// Whether `text` holds it. That counts only in a text that the bot wrote.
    pub fn is_in(&self, text: &str) -> bool {
        text.contains(&self.0)
    }
}

impl SafeText {
    /// A note or a description, in which only the usernames in `may_mention` are mentions.
    pub fn body(dialect: &dyn Dialect, text: &str, may_mention: &[&str], marker: Option<&Marker>) -> Self {
        // GitLab drops every \r before it looks for quick actions.
        let mut text = text.replace(['\r', '\0'], "").trim().to_owned();
        if text.len() > LONGEST_BODY {
            text.truncate(text.floor_char_boundary(LONGEST_BODY));
            text += "\n\n[cut short]";
        }
        let text = mute(&text, may_mention, &code_in(&text)).replace(MARKER_START, &format!("<!-- {BREAK}pinard:"));
        let text = dialect.escape_commands(text);
        Self(match marker {
            Some(Marker(marker)) => format!("{text}\n\n{marker}"),
            None => text,
        })
    }

    /// The same with no keyword that closes an issue, for a forge that also looks for those in comments.
    pub fn without_closings(&self) -> Self {
        Self(pinard_types::text::without_closings(&self.0))
    }

    /// The text as it is sent.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A title: one line that mentions nobody. It may become a commit's subject, where backticks mark no code.
    pub fn title(text: &str) -> Self {
        let line = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or("Untitled");
        Self(mute(&line.replace(char::is_control, " "), &[], &[]).chars().take(LONGEST_TITLE).collect())
    }
}

/// Where a Markdown text has code.
pub fn code_in(text: &str) -> Vec<Range<usize>> {
    let is_code = |(event, range)| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))).then_some(range);
    Parser::new(text).into_offset_iter().filter_map(is_code).collect()
}

/// Breaks each mention but the allowed ones. Code stays fit for copying, except that `@all` is never risked.
fn mute(text: &str, allowed: &[&str], code: &[Range<usize>]) -> String {
    let mut muted = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        muted.push(c);
        if c != '@' || text[..at].ends_with(|c: char| c.is_ascii_alphanumeric()) {
            continue;
        }
        let name =
            text[at + 1..].split(|c: char| !c.is_alphanumeric() && !"_.-/".contains(c)).next().unwrap_or_default();
        // Once it is rendered, a name may go on through an entity or an escaped character.
        let is_whole = !text[at + 1 + name.len()..].starts_with(['&', '\\']);
        let name = name.trim_end_matches('.');
        let harmless = (is_whole && (name.is_empty() || allowed.iter().any(|it| it.eq_ignore_ascii_case(name))))
            || (!name.eq_ignore_ascii_case("all") && code.iter().any(|range| range.contains(&at)));
        if !harmless {
            muted.push(BREAK);
        }
    }
    muted
}
