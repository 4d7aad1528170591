//! Reads a job's log as it streams in: its lines as a terminal would show them, and the runner's sections.

mod excerpt;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

pub(crate) use excerpt::Excerpt;
use regex::Regex;

/// A longer line comes in pieces of about this many bytes.
const LONGEST_PIECE: usize = 4096;
/// How the runner echoes a command.
const ECHO: &str = "\x1b[32;1m$ ";

#[expect(clippy::unwrap_used, reason = "the patterns are constants")]
static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    let colour = r"\x1b\[[0-9;?]*[A-Za-z]";
    let timestamp = r"^[0-9]{4}-[0-9-]+T[0-9:.]+Z [0-9a-f]{2}[OE][ +]";
    let section = r"section_(start|end):[0-9]+:([^\r\[]*)[^\r]*\r";
    [colour, timestamp, section].map(|pattern| Regex::new(pattern).unwrap())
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
    partial: Vec<u8>,
    is_continuation: bool,
}

impl Splitter {
    pub fn feed(&mut self, chunk: &[u8], take: &mut impl FnMut(Entry)) {
        for &byte in chunk {
            let begins_a_character = byte & 0xc0 != 0x80;
            if byte == b'\n' {
                self.finish(take);
                continue;
            }
            if self.partial.len() >= LONGEST_PIECE + if begins_a_character { 0 } else { 3 } {
                self.finish(take);
                self.is_continuation = true;
            }
            self.partial.push(byte);
        }
    }

    /// Ends the line.
    pub fn finish(&mut self, take: &mut impl FnMut(Entry)) {
        let ([_, timestamp, section], raw) = (&*PATTERNS, String::from_utf8_lossy(&self.partial));
        let raw = timestamp.replace(&raw, "");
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
