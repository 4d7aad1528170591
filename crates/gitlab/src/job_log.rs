//! Cuts a job's log down to what explains its failure: the lines around its errors, and its end.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    sync::LazyLock,
};

use regex::Regex;

/// Raw bytes kept of one line.
const LONGEST_RAW_LINE: usize = 4096;
const LONGEST_LINE: usize = 300;
const BEFORE: usize = 3;
const AFTER: u64 = 10;
const TAIL: usize = 40;
/// The first errors are usually the cause and the last ones the summary, so each end gets this many bytes.
const BUDGET: usize = 6000;

#[expect(clippy::unwrap_used, reason = "the patterns are constants")]
static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    let error = r"(?i:(?-u:\b)(error|fatal|panic)(\[[A-Z0-9]+\]| TS[0-9]+)?:|^\s*(error|fatal|fail(ed|ure)?)[ :]|assert(ion)? ?(failed|error))|(?-u:\b)(FAIL(ED|URE)?|ERROR|FATAL)(?-u:\b)|[a-z](Error|Exception)(:|$)|panicked at|^Traceback|^not ok |ERR!|\*\*\* |command not found|undefined reference|Segmentation fault";
    let colour = r"\x1b\[[0-9;?]*[A-Za-z]";
    let runner_markup = r"^[0-9]{4}-[0-9-]+T[0-9:.]+Z [0-9a-f]{2}[OE][ +]|section_(start|end):[0-9]+:[^\r]*\r";
    [error, colour, runner_markup].map(|pattern| Regex::new(pattern).unwrap())
});

/// Lines by number.
type Lines = VecDeque<(u64, String)>;

/// Takes a log in pieces, in bounded memory.
#[derive(Default)]
pub(crate) struct Excerpt {
    partial: Vec<u8>,
    number: u64,
    tail: Lines,
    first: Lines,
    last: Lines,
    /// Lines up to this one follow an error.
    keep_through: u64,
    kept_through: u64,
    /// Errors without their digits: a message that repeats must not crowd out the one that matters.
    seen: HashSet<String>,
}

impl Excerpt {
    pub fn feed(&mut self, chunk: &[u8]) {
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            let room = LONGEST_RAW_LINE.saturating_sub(self.partial.len());
            self.partial.extend(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    pub fn finish(mut self) -> String {
        self.end_line();
        trim_front(&mut self.tail);
        let lines: BTreeMap<_, _> = self.first.into_iter().chain(self.last).chain(self.tail).collect();
        let (mut text, mut expected) = (String::new(), 1);
        for (number, line) in lines {
            if number > expected {
                text += &format!("[... {} lines left out]\n", number - expected);
            }
            text += &line;
            text.push('\n');
            expected = number + 1;
        }
        text
    }

    fn end_line(&mut self) {
        let line = clean(&String::from_utf8_lossy(&self.partial));
        self.partial.clear();
        if line.is_empty() {
            return;
        }
        self.number += 1;
        if PATTERNS[0].is_match(&line) && self.is_news(&line) {
            self.keep_through = self.number + AFTER;
            let before: Vec<_> = self.tail.iter().rev().take(BEFORE).rev().cloned().collect();
            before.into_iter().for_each(|line| self.keep(line));
        }
        if self.number <= self.keep_through {
            self.keep((self.number, line.clone()));
        }
        self.tail.push_back((self.number, line));
        if self.tail.len() > TAIL {
            self.tail.pop_front();
        }
    }

    fn is_news(&mut self, line: &str) -> bool {
        if self.seen.len() > 10_000 {
            self.seen.clear();
        }
        self.seen.insert(line.replace(|c: char| c.is_ascii_digit(), ""))
    }

    fn keep(&mut self, line: (u64, String)) {
        if line.0 <= self.kept_through {
            return;
        }
        self.kept_through = line.0;
        if self.last.is_empty() && size(&self.first) < BUDGET {
            self.first.push_back(line);
        } else {
            self.last.push_back(line);
            trim_front(&mut self.last);
        }
    }
}

fn size(lines: &Lines) -> usize {
    lines.iter().map(|(_, line)| line.len() + 1).sum()
}

fn trim_front(lines: &mut Lines) {
    while size(lines) > BUDGET {
        lines.pop_front();
    }
}

/// A line as a terminal would end up showing it.
fn clean(raw: &str) -> String {
    let [_, colour, runner_markup] = &*PATTERNS;
    let plain = colour.replace_all(raw, "");
    let plain = runner_markup.replace_all(&plain, "");
    let shown = plain.trim_end().rsplit('\r').next().unwrap_or_default();
    shown[..shown.floor_char_boundary(LONGEST_LINE)].replace(|c: char| c.is_control() && c != '\t', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excerpt(log: &[u8], chunk: usize) -> String {
        let mut excerpt = Excerpt::default();
        log.chunks(chunk).for_each(|chunk| excerpt.feed(chunk));
        excerpt.finish()
    }

    #[test]
    fn a_short_log_is_kept_whole_without_its_markup() {
        let log = b"section_start:1:step\r\x1b[0K\x1b[32;1m$ make\x1b[0;m\r\n10%\r100%\nbad \xff byte\nsection_end:1:step\r\x1b[0K\nend";
        assert_eq!(excerpt(log, 3), "$ make\n100%\nbad \u{fffd} byte\nend\n");
    }

    #[test]
    fn an_error_in_the_middle_of_a_noisy_log_is_found() {
        let noise: String =
            (0..5_000).map(|n| format!("\x1b[32mtest error_path_{n} ... ok\x1b[0m\nERROR retry {n}\n")).collect();
        let found = excerpt(
            format!("{noise}\x1b[31merror[E0308]\x1b[0m: mismatched types\n  --> a.rs:4\n{noise}").as_bytes(),
            8192,
        );
        assert!(found.contains("error[E0308]: mismatched types\n  --> a.rs:4\n"), "{found}");
        assert!(found.ends_with("ERROR retry 4999\n"));
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config::with_cases(32))]
        #[test]
        fn the_one_error_is_kept_whatever_bytes_surround_it(before: Vec<u8>, after: Vec<u8>, padding in 0..2000_usize) {
            let calm = "ok\n".repeat(padding);
            let log = [&before, calm.as_bytes(), b"\n\x1b[31merror: the cause\x1b[0m\n", calm.as_bytes(), &after].concat();
            proptest::prop_assert!(excerpt(&log, 512).contains("\nerror: the cause\n") || excerpt(&log, 512).starts_with("error: the cause\n"));
        }

        #[test]
        fn any_log_gives_a_bounded_excerpt_however_it_is_cut(
            lines in proptest::collection::vec("(error: )?\\PC{0,400}", 0..200),
            chunk in 1..5000_usize,
        ) {
            let log = lines.join("\n");
            let found = excerpt(log.as_bytes(), chunk);
            proptest::prop_assert!(found.len() < 4 * BUDGET);
            proptest::prop_assert_eq!(found, excerpt(log.as_bytes(), usize::MAX));
        }
    }
}
