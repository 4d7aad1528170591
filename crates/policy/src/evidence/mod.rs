//! What a change does to the tests, and what they say of it. No model has a hand in this.

mod recognise;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::LazyLock};

use pinard_types::{
    action::{CheckTests, Proof, TestsChecked},
    text::names,
};
pub use recognise::{is_test_file, may_hold_tests};
use regex::Regex;

use crate::texts;

const HEADING: &str = "> **What Pinard checked before the push**";
const MOST_NAMES: usize = 10;

/// A file that the change touches. Its texts are read only if it [may hold tests](may_hold_tests).
#[derive(Debug, Clone, Default)]
pub struct ChangedFile {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// A file as it is for the run of the tests without the rest of the change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kept {
    /// As the change leaves it.
    Whole(String),
    /// So many of its old lines, and then the new ones from that number on.
    Tests { path: String, old_lines: usize, from_line: usize },
}

/// The parts of a change.
#[derive(Debug, Default)]
pub struct Change {
    pub kept: Vec<Kept>,
    /// The files in which it adds or edits tests that can run without the rest.
    tested: Vec<String>,
    /// The files in which its tests cannot be parted from its code.
    inseparable: Vec<String>,
    has_a_rest: bool,
    deleted: Vec<String>,
    skipped: Vec<String>,
}

impl Change {
    pub fn of(files: &[ChangedFile]) -> Self {
        let mut change = Self::default();
        let remaining: BTreeSet<_> =
            files.iter().flat_map(|file| file.after.iter().flat_map(|it| recognise::names(it))).collect();
        for file in files {
            change.divide(file);
            let [before, after] = [&file.before, &file.after].map(|text| text.as_deref().unwrap_or_default());
            let gone: Vec<_> = recognise::names(before).filter(|name| !remaining.contains(name)).collect();
            if recognise::names(before).next().is_none() && is_test_file(&file.path) && only_loses_lines(file, files) {
                change.deleted.push(file.path.clone());
            }
            change.deleted.extend(gone.into_iter().map(|name| format!("{name} in {}", file.path)));
            change.skipped.extend((recognise::skips(after) > recognise::skips(before)).then(|| file.path.clone()));
        }
        change
    }

    fn divide(&mut self, ChangedFile { path, before, after }: &ChangedFile) {
        if is_test_file(path) {
            self.kept.push(Kept::Whole(path.clone()));
            return self.tested.extend(after.is_some().then(|| path.clone()));
        }
        let [(old_code, old_tests), (code, tests)] =
            [before, after].map(|text| recognise::split_inline(text.as_deref().unwrap_or_default()));
        self.has_a_rest |= old_code.trim_end() != code.trim_end() || tests.is_empty() && old_tests.is_empty();
        if recognise::names(code).any(|name| !recognise::names(old_code).any(|old| old == name)) {
            self.inseparable.push(path.clone());
        } else if tests.is_empty() || tests == old_tests {
        } else if before.is_none() {
            self.inseparable.push(path.clone());
        } else {
            let (old_lines, from_line) = (old_code.lines().count(), code.lines().count() + 1);
            self.kept.push(Kept::Tests { path: path.clone(), old_lines, from_line });
            self.tested.push(path.clone());
        }
    }

    /// What can be said without running anything; none if a trial would tell more.
    pub fn without_a_trial(&self, args: &CheckTests) -> Option<Proof> {
        match self {
            _ if !args.prove => Some(Proof::NotTried),
            Self { tested, inseparable, .. } if tested.is_empty() && inseparable.is_empty() => Some(Proof::NoTests),
            _ if command_of(args).is_none() || !args.passed => Some(Proof::NotTried),
            Self { tested, .. } if tested.is_empty() => Some(Proof::Inseparable),
            Self { has_a_rest: false, .. } => Some(Proof::OnlyTests),
            _ => None,
        }
    }

    /// The result, with its words for people.
    pub fn checked(self, args: &CheckTests, proof: Proof) -> TestsChecked {
        let ran = match command_of(args).map(|command| texts::code(&without_secrets(command))) {
            Some(command) if args.passed => format!("{command} passed."),
            Some(command) => format!("**{command} failed**, and a person had me go on."),
            None => "**No tests were run**, since I have no command for them.".into(),
        };
        let tests = format!("tests in {}", names(&self.tested, MOST_NAMES));
        let proof_words = match proof {
            Proof::Proven => Some(format!("The {tests} fail before the change, and pass after it.")),
            Proof::Unproven => Some(format!("**Unproven:** the {tests} pass without the rest of the change too.")),
            Proof::Inconclusive => Some(format!(
                "**Unproven:** I could not tell whether the {tests} need the change. The command did not finish, or \
                 fails on the old code with the old tests too."
            )),
            Proof::Inseparable => Some(format!(
                "The tests in {} stand among the code that they test, so I could not run them without it.",
                names(&self.inseparable, MOST_NAMES)
            )),
            Proof::NoTests => Some("The change adds or edits no file that I recognise as a test.".into()),
            Proof::OnlyTests => Some("The change holds only tests.".into()),
            Proof::NotTried => None,
        };
        let list =
            |words: &str, all: &[String]| (!all.is_empty()).then(|| format!("**{words}** {}.", names(all, MOST_NAMES)));
        let (deleted, skipped) =
            (list("Tests deleted or renamed:", &self.deleted), list("Tests newly skipped in", &self.skipped));
        let lines: String =
            [Some(ran), proof_words, deleted, skipped].into_iter().flatten().map(|it| format!("\n> - {it}")).collect();
        TestsChecked { proof, deleted: self.deleted, skipped: self.skipped, report: format!("{HEADING}{lines}") }
    }
}

fn command_of(args: &CheckTests) -> Option<&str> {
    args.command.as_deref().filter(|command| !command.trim().is_empty())
}

/// For tests of an unknown kind: the file is gone and has not moved, or has lost lines and gained none.
fn only_loses_lines(file: &ChangedFile, all: &[ChangedFile]) -> bool {
    let lines = |text: &str| {
        text.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect::<BTreeSet<_>>()
    };
    let name = |file: &ChangedFile| file.path.rsplit('/').next().map(str::to_owned);
    match (&file.before, &file.after) {
        (Some(before), Some(after)) => lines(after).is_subset(&lines(before)) && lines(after) != lines(before),
        (Some(_), None) => {
            !all.iter().any(|new| new.before.is_none() && (new.after == file.before || name(new) == name(file)))
        }
        _ => false,
    }
}

/// A command from the operator's settings may hold a password, and the merge request may be public.
fn without_secrets(command: &str) -> String {
    #[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        let value = r#"(?:'[^']*'|"[^"]*"|\S+)"#;
        let named = r"(?:token|secret|passw|pass\b|pwd|key|credential|auth)[\w.-]*";
        Regex::new(&format!(r"(?i)({named}=|--[\w-]*(?:token|secret|password|key) +){value}|(://)[^/\s]*(@)")).unwrap()
    });
    SECRET.replace_all(command, "$1$2…$3").into()
}

/// A text without Pinard's reports, and those by themselves. So a model can neither forge one nor drop one.
pub fn split(text: &str) -> (String, String) {
    let mut is_within = false;
    let (reports, rest): (Vec<_>, Vec<_>) = text.lines().partition(|line| {
        is_within = line.trim() == HEADING || (is_within && line.starts_with("> - "));
        is_within
    });
    (rest.join("\n").trim_end().into(), reports.join("\n"))
}
