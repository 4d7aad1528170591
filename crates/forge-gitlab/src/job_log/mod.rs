//! Reads a job's log as it streams in: its lines as a terminal would show them, and the runner's sections.

mod excerpt;
mod stamps;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

pub(crate) use excerpt::Excerpt;
use regex::Regex;
use stamps::Stamps;

/// A longer line comes in pieces of about this many bytes.
const LONGEST_PIECE: usize = 4096;
/// How the runner echoes a command.
const ECHO: &str = "\x1b[32;1m$ ";

#[expect(clippy::unwrap_used, reason = "the patterns are constants")]
static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let colour = r"\x1b\[[0-9;?]*[A-Za-z]";
    let section = r"section_(start|end):[0-9]+:([a-zA-Z0-9_.-]+)(?:\[[^\r\]]*\])?\r";
    [colour, section].map(|pattern| Regex::new(pattern).unwrap())
});

/// One thing in a log. Empty lines are none.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Entry<'a> {
    SectionStart(&'a str),
    SectionEnd(&'a str),
    Command(&'a str),
    Line(&'a str),
    /// A later piece of a long line.
    Continuation(&'a str),
}

impl<'a> Entry<'a> {
    /// What it shows. Each entry that shows something counts as a line.
    pub fn text(self) -> Option<&'a str> {
        match self {
            Self::SectionStart(_) | Self::SectionEnd(_) => None,
            Self::Command(text) | Self::Line(text) | Self::Continuation(text) => Some(text),
        }
    }
}

/// Turns a log's chunks into entries.
#[derive(Default)]
pub(crate) struct Splitter {
    stamps: Stamps,
    line: Line,
}

impl Splitter {
    pub fn feed(&mut self, chunk: &[u8], take: &mut impl FnMut(Entry)) {
        for &byte in chunk {
            self.stamps.feed(byte, &mut |byte| self.line.push(byte, take));
        }
    }

    /// Ends the log.
    pub fn finish(&mut self, take: &mut impl FnMut(Entry)) {
        self.stamps.finish(&mut |byte| self.line.push(byte, take));
        self.line.finish(take);
    }
}

/// The line that is being read.
#[derive(Default)]
struct Line {
    partial: Vec<u8>,
    is_continuation: bool,
}

impl Line {
    fn push(&mut self, byte: u8, take: &mut impl FnMut(Entry)) {
        let begins_a_character = byte & 0xc0 != 0x80;
        if byte == b'\n' {
            return self.finish(take);
        }
        if self.partial.len() >= LONGEST_PIECE + if begins_a_character { 0 } else { 3 } {
            self.finish(take);
            self.is_continuation = true;
        }
        self.partial.push(byte);
    }

    fn finish(&mut self, take: &mut impl FnMut(Entry)) {
        let ([_, section], raw) = (&*PATTERNS, String::from_utf8_lossy(&self.partial));
        let mut rest = &*raw;
        while let Some(marker) = section.captures(rest) {
            let place = marker.get_match().range();
            self.show(&rest[..place.start], take);
            take(if &marker[1] == "start" { Entry::SectionStart(&marker[2]) } else { Entry::SectionEnd(&marker[2]) });
            rest = &rest[place.end..];
        }
        self.show(rest, take);
        self.partial.clear();
        self.is_continuation = false;
    }

    fn show(&self, raw: &str, take: &mut impl FnMut(Entry)) {
        let plain = PATTERNS[0].replace_all(raw, "");
        let shown = plain.trim_end().rsplit('\r').next().unwrap_or_default();
        match &*shown.replace(|c: char| c.is_control() && c != '\t', "") {
            "" => {}
            text if self.is_continuation => take(Entry::Continuation(text)),
            text if raw.contains(ECHO) => take(Entry::Command(text)),
            text => take(Entry::Line(text)),
        }
    }
}
