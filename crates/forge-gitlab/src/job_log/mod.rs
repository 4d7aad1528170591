//! Reads the markup of GitLab's runner in a job's log: timestamps, sections and echoed commands.

mod stamps;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use pinard_forge::log::{Entry, LineSplitter, LogReader, as_shown};
use regex::Regex;
use stamps::Stamps;

/// How the runner echoes a command.
const ECHO: &str = "\x1b[32;1m$ ";
/// The sections that run after a failure too, and cause none.
const EPILOGUE: [&str; 4] = ["after_script", "archive_cache", "upload_artifacts_on_failure", "cleanup_"];

#[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
static SECTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"section_(start|end):[0-9]+:([a-zA-Z0-9_.-]+)(?:\[[^\r\]]*\])?\r").unwrap());

/// Turns a log's chunks into entries.
#[derive(Default)]
pub(crate) struct Splitter {
    stamps: Stamps,
    lines: LineSplitter,
}

impl Splitter {
    pub fn feed(&mut self, chunk: &[u8], reader: &mut dyn LogReader) {
        let give = &mut |line: &str, goes_on| read_line(line, goes_on, reader);
        for &byte in chunk {
            self.stamps.feed(byte, &mut |byte| self.lines.push(byte, give));
        }
    }

    /// Ends the log.
    pub fn finish(&mut self, reader: &mut dyn LogReader) {
        let give = &mut |line: &str, goes_on| read_line(line, goes_on, reader);
        self.stamps.finish(&mut |byte| self.lines.push(byte, give));
        self.lines.finish(give);
    }
}

fn read_line(mut rest: &str, is_continuation: bool, reader: &mut dyn LogReader) {
    while let Some(marker) = SECTION.captures(rest) {
        let (place, name) = (marker.get_match().range(), &marker[2]);
        show(&rest[..place.start], is_continuation, reader);
        let can_fail = !EPILOGUE.iter().any(|it| name.starts_with(it));
        reader.take(if &marker[1] == "start" {
            Entry::SectionStart { name, can_fail }
        } else {
            Entry::SectionEnd(name)
        });
        rest = &rest[place.end..];
    }
    show(rest, is_continuation, reader);
}

fn show(raw: &str, is_continuation: bool, reader: &mut dyn LogReader) {
    match &*as_shown(raw) {
        "" => {}
        text if is_continuation => reader.take(Entry::Continuation(text)),
        text if raw.contains(ECHO) => reader.take(Entry::Command(text)),
        text => reader.take(Entry::Line(text)),
    }
}
