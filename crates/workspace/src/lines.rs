//! Whether a later version of a file has undone a change to it.
//!
//! Only the lines that one side of the change has and the other lacks are evidence, so a brace or a blank line is none.

use std::{cell::LazyCell, collections::BTreeSet};

use bstr::ByteSlice;
use similar::{Algorithm, DiffOp};

use crate::edits::is_binary;

type Lines<'a> = BTreeSet<&'a [u8]>;

/// What it takes for a change to count as undone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Test {
    /// The later version was made from the change, and may edit it. All that it added is deleted or changed back.
    Reverted,
    /// The same of any one of its hunks.
    Partly,
    /// It is reverted, or most of what it removed is back.
    Restored,
    /// The same, or half of what one of its hunks removed is back.
    PartlyRestored,
    /// The later version was made without the change, so it has to show the change whole.
    Incomplete,
}

/// One file's contents.
pub(crate) struct Versions<'a> {
    pub before: &'a [u8],
    pub after: &'a [u8],
    /// A version that is accepted. What this one lacks of the change is not missed.
    pub accepted: &'a [u8],
    pub later: &'a [u8],
}

/// A file's lines, without their indentation and endings. A binary file is one line.
pub(crate) fn split(content: &[u8]) -> Vec<&[u8]> {
    if is_binary(content) { vec![content] } else { content.lines().map(<[u8]>::trim_ascii).collect() }
}

impl<'a> Versions<'a> {
    /// `has_moved` says whether a line has turned up in another file.
    pub fn is_undone(&self, test: Test, has_moved: impl Fn(&[u8]) -> bool) -> bool {
        if self.accepted == self.after && self.later == self.before && self.before != self.after {
            return self.after.is_empty() || !split(self.after).into_iter().all(has_moved);
        }
        let set = |content| split(content).into_iter().filter(|line| !line.is_empty()).collect::<BTreeSet<_>>();
        let [before, after, accepted, later] = [self.before, self.after, self.accepted, self.later].map(set);
        let (added, removed) = (&(&after - &before) & &accepted, &(&before - &after) - &accepted);
        let is_missing = |line: &&[u8]| !later.contains(line) && !has_moved(line);
        let is_back = |removed: &Lines| removed.intersection(&later).count() * 2 > removed.len();
        let deleted = LazyCell::new(|| self.deleted());
        let is_reverted = |added: &Lines, removed: &Lines| {
            added.iter().all(is_missing) && (is_back(removed) || (!added.is_empty() && added.is_subset(&deleted)))
        };
        match test {
            Test::Reverted => is_reverted(&added, &removed),
            Test::Partly => self.hunks().iter().any(|(new, old)| is_reverted(&(new & &added), &(old & &removed))),
            Test::Restored => is_back(&removed) || is_reverted(&added, &removed),
            Test::PartlyRestored => {
                let is_half_back = |old: Lines| !old.is_empty() && old.intersection(&later).count() * 2 >= old.len();
                is_back(&removed)
                    || is_reverted(&added, &removed)
                    || self.hunks().iter().any(|(_, old)| is_half_back(old & &removed))
            }
            Test::Incomplete => is_back(&removed) || added.iter().any(is_missing),
        }
    }

    /// The new and the old lines of each place that the change touches.
    fn hunks(&self) -> Vec<(Lines<'a>, Lines<'a>)> {
        let (before, after) = (split(self.before), split(self.after));
        let steps = similar::capture_diff_slices(Algorithm::Patience, &before, &after);
        let changes = steps.iter().filter(|step| !matches!(step, DiffOp::Equal { .. }));
        let set = |lines: &[&'a [u8]]| lines.iter().copied().collect();
        changes.map(|step| (set(&after[step.new_range()]), set(&before[step.old_range()]))).collect()
    }

    /// The accepted version's lines that have nothing in their place.
    fn deleted(&self) -> Lines<'a> {
        let (accepted, later) = (split(self.accepted), split(self.later));
        let steps = similar::capture_diff_slices(Algorithm::Patience, &accepted, &later);
        let deletions = steps.iter().filter(|step| matches!(step, DiffOp::Delete { .. }));
        deletions.flat_map(|step| &accepted[step.old_range()]).copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_hunk_that_is_changed_back_undoes_a_part() {
        let is_undone = |later: &str, test| {
            let (before, after) = (&b"a\nb\nc\n"[..], &b"X\nb\nc\nY\n"[..]);
            Versions { before, after, accepted: after, later: later.as_bytes() }.is_undone(test, |_| false)
        };
        assert!(is_undone("N\nb\nc\n", Test::Partly) && !is_undone("N\nb\nc\n", Test::Reverted));
        assert!(!is_undone("N\nb\nc\nY\n", Test::Partly));
    }

    #[test]
    fn an_edit_of_a_change_is_not_its_undoing() {
        // Each letter is a line. The last three say whether it is reverted, restored and incomplete.
        for (before, after, accepted, later, expected) in [
            ("ab", "aXb", "aXb", "ab", [true, true, true]),
            ("ab", "aXb", "aXb", "abN", [true, true, true]),
            ("ab", "aXb", "aXb", "", [true, true, true]),
            ("ab", "aXb", "aXb", "aNb", [false, false, true]),
            ("ab", "aXb", "aXb", "aXNb", [false, false, false]),
            ("ab", "aXYb", "aXYb", "aXb", [false, false, true]),
            ("ab", "aXb", "ab", "abN", [false, false, false]),
            ("aXb", "aYb", "aYb", "aXbN", [true, true, true]),
            ("aXb", "aYb", "aYb", "aXYb", [false, true, true]),
            ("aXYZb", "ab", "ab", "aXNZb", [true, true, true]),
            ("aXYZb", "ab", "ab", "aXb", [false, false, false]),
            ("ab", "ba", "ba", "ab", [true, true, true]),
            ("ab", "aMb", "aMb", "abN", [false, false, false]),
            ("", "M", "M", "", [false, false, false]),
        ] {
            let text = |letters: &str| letters.bytes().flat_map(|letter| [letter, b'\n']).collect::<Vec<_>>();
            let [b, a, c, l] = [before, after, accepted, later].map(text);
            let versions = Versions { before: &b, after: &a, accepted: &c, later: &l };
            let found = [Test::Reverted, Test::Restored, Test::Incomplete]
                .map(|test| versions.is_undone(test, |line| line == b"M"));
            assert_eq!(found, expected, "{before} {after} {accepted} {later}");
        }
    }
}
