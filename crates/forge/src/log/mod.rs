//! Reads a job's log as it streams in. A log may have 100 MB, and is never held whole.

mod excerpt;

use std::sync::LazyLock;

pub use excerpt::Excerpt;
use regex::Regex;

/// A longer line comes in pieces of about this many bytes.
const LONGEST_PIECE: usize = 4096;

/// One thing in a log. Empty lines are none.
#[derive(Debug, Clone, Copy)]
pub enum Entry<'a> {
    /// Some sections run after a failure too, and cause none.
    SectionStart {
        name: &'a str,
        can_fail: bool,
    },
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
            Self::SectionStart { .. } | Self::SectionEnd(_) => None,
            Self::Command(text) | Self::Line(text) | Self::Continuation(text) => Some(text),
        }
    }
}

/// Takes a log entry by entry.
pub trait LogReader: Send {
    /// Forgets all so far, since a download that broke off begins again.
    fn restart(&mut self);

    fn take(&mut self, entry: Entry);
}

/// Cuts bytes into lines of a bounded length. Each is given with whether it goes on from the one before.
#[derive(Default)]
pub struct LineSplitter {
    partial: Vec<u8>,
    is_continuation: bool,
}

impl LineSplitter {
    pub fn push(&mut self, byte: u8, give: &mut impl FnMut(&str, bool)) {
        let begins_a_character = byte & 0xc0 != 0x80;
        if byte == b'\n' {
            return self.finish(give);
        }
        if self.partial.len() >= LONGEST_PIECE + if begins_a_character { 0 } else { 3 } {
            self.finish(give);
            self.is_continuation = true;
        }
        self.partial.push(byte);
    }

    /// Ends the line.
    pub fn finish(&mut self, give: &mut impl FnMut(&str, bool)) {
        give(&String::from_utf8_lossy(&self.partial), self.is_continuation);
        self.partial.clear();
        self.is_continuation = false;
    }
}

/// A line as a terminal would leave it, without its colours.
pub fn as_shown(raw: &str) -> String {
    #[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").unwrap());
    let plain = COLOUR.replace_all(raw, "");
    plain.trim_end().rsplit('\r').next().unwrap_or_default().replace(|c: char| c.is_control() && c != '\t', "")
}
