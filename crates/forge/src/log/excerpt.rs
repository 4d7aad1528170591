//! Cuts a job's log down to what explains its failure.
//!
//! A runner may divide a log into sections, and echo each command of the script. A job ends at its first failure, so
//! that is in the last command of the last section that can fail a job. Words such as "error" decide only what is kept
//! from the middle of an output that is too long.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    sync::LazyLock,
};

use regex::Regex;

use super::{Entry, LogReader};

const BUDGET: usize = 12_000;
const LONGEST_LINE: usize = 300;
/// Of a script with more commands, the first ones are forgotten.
const MOST_BLOCKS: usize = 40;
/// How many lines around one that looks like an error are kept with it.
const BEFORE: usize = 3;
const AFTER: u64 = 10;
/// How many of a section's last lines are shown if it did not fail.
const GLIMPSE: usize = 3;

#[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let error = r"(?i:(?-u:\b)(error|fatal|panic)(\[[A-Z0-9]+\]| TS[0-9]+)?:|^\s*(error|fatal|fail(ed|ure)?)[ :]|assert(ion)? ?(failed|error))|(?-u:\b)(FAIL(ED|URE)?|ERROR|FATAL)(?-u:\b)|[a-z](Error|Exception)(:|$)|panicked at|^Traceback|^not ok |ERR!|\*\*\* |command not found|undefined reference|Segmentation fault";
    Regex::new(error).unwrap()
});

type Line = (u64, String);

/// Takes a log entry by entry, in bounded memory.
#[derive(Default)]
pub struct Excerpt {
    number: u64,
    /// The name of the runner's section that is open. Those that a script opens inside it make no difference.
    open: Option<String>,
    /// Counts the runner's sections, and the stretches between them.
    section: u64,
    /// The last section that can have failed. It stays 0 in a log that has none.
    failed_section: u64,
    blocks: VecDeque<Block>,
}

/// A command with its output, or the part of a section that comes before any command.
#[derive(Default)]
struct Block {
    section: u64,
    head: Lines,
    /// The first that look like errors, with the lines around them. Later ones mostly follow from these.
    errors: Lines,
    tail: Lines,
    /// Lines up to this one follow an error.
    error_until: u64,
    /// Errors without their digits: a message that repeats must not crowd out the one that matters.
    distinct_errors: HashSet<String>,
}

#[derive(Default)]
struct Lines {
    lines: VecDeque<Line>,
    bytes: usize,
}

impl Lines {
    fn push(&mut self, line: Line) {
        if self.lines.back().is_none_or(|last| last.0 < line.0) {
            self.bytes += line.1.len() + 1;
            self.lines.push_back(line);
        }
    }
}

impl Block {
    fn push(&mut self, line: Line) {
        if self.head.bytes < BUDGET / 6 {
            self.head.push(line.clone());
        }
        if self.errors.bytes < BUDGET / 2 {
            if ERROR.is_match(&line.1) && self.distinct_errors.insert(line.1.replace(|c: char| c.is_ascii_digit(), ""))
            {
                self.error_until = line.0 + AFTER;
                self.tail.lines.iter().rev().take(BEFORE).rev().for_each(|before| self.errors.push(before.clone()));
            }
            if line.0 <= self.error_until {
                self.errors.push(line.clone());
            }
        }
        self.tail.push(line);
        while self.tail.bytes > BUDGET {
            self.tail.bytes -= self.tail.lines.pop_front().map_or(0, |(_, text)| text.len() + 1);
        }
    }
}

impl LogReader for Excerpt {
    fn restart(&mut self) {
        *self = Self::default();
    }

    fn take(&mut self, entry: Entry) {
        match entry {
            Entry::SectionStart { name, can_fail } if self.open.is_none() => {
                (self.section, self.open) = (self.section + 1, Some(name.into()));
                if can_fail {
                    self.failed_section = self.section;
                }
            }
            Entry::SectionEnd(name) if self.open.as_deref() == Some(name) => {
                (self.section, self.open) = (self.section + 1, None);
            }
            Entry::SectionStart { .. } | Entry::SectionEnd(_) => {}
            Entry::Command(text) => self.add(text, self.section == self.failed_section),
            Entry::Line(text) => self.add(text, false),
            Entry::Continuation(text) if ERROR.is_match(text) => self.add(text, false),
            Entry::Continuation(_) => self.number += 1,
        }
    }
}

impl Excerpt {
    fn add(&mut self, text: &str, begins_a_block: bool) {
        self.number += 1;
        if begins_a_block || self.blocks.back().is_none_or(|block| block.section != self.section) {
            self.blocks.push_back(Block { section: self.section, ..Block::default() });
        }
        if self.blocks.len() > MOST_BLOCKS {
            self.blocks.pop_front();
        }
        let line = (self.number, text[..text.floor_char_boundary(LONGEST_LINE)].to_owned());
        self.blocks.back_mut().into_iter().for_each(|block| block.push(line.clone()));
    }

    /// The lines that were kept, with the numbers of those that were not.
    pub fn finish(self) -> String {
        let mut chosen = Choice { lines: BTreeMap::new(), room: BUDGET };
        let (failed, others): (Vec<_>, Vec<_>) =
            self.blocks.iter().rev().partition(|block| block.section == self.failed_section);
        chosen.add(self.blocks.iter().rev().filter_map(|block| block.head.lines.front()), BUDGET / 8);
        others.iter().for_each(|block| chosen.add(block.tail.lines.iter().rev().take(GLIMPSE), BUDGET / 40));
        // The last command first. An earlier one gets what that leaves, since a script may put off its exit.
        for block in failed {
            let room = chosen.room;
            chosen.add(block.tail.lines.iter().rev(), room / 3);
            chosen.add(block.errors.lines.iter(), room / 2);
            chosen.add(block.head.lines.iter(), room / 6);
            chosen.add(block.tail.lines.iter().rev(), room);
        }
        let (mut text, mut next) = (String::new(), 1);
        for (number, line) in chosen.lines {
            if number > next {
                text += &format!("[lines {next} to {} left out]\n", number - 1);
            }
            text += line;
            text.push('\n');
            next = number + 1;
        }
        text
    }
}

struct Choice<'a> {
    lines: BTreeMap<u64, &'a str>,
    room: usize,
}

impl<'a> Choice<'a> {
    /// Takes lines until they have used `share` bytes, or all the room.
    fn add(&mut self, lines: impl Iterator<Item = &'a Line>, share: usize) {
        let floor = self.room.saturating_sub(share);
        for (number, text) in lines {
            if self.lines.contains_key(number) {
                continue;
            }
            let Some(room) = self.room.checked_sub(text.len() + 1).filter(|room| *room >= floor) else { return };
            self.room = room;
            self.lines.insert(*number, text);
        }
    }
}
