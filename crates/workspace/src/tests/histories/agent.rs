//! What the agent does. Git may refuse any of it.

use std::fs;

use super::{History, insert, text};
use crate::history;

/// Commands that throw nothing away.
const CAREFUL: [&str; 9] = [
    "git add -A; git commit -qm Mine",
    "git add -A; git commit -qm Mine",
    "git add -A; git commit -q --amend --no-edit",
    "git add -A; git commit -q --amend -m Amended",
    "git add -A; git commit -qm Mine; git checkout -q origin/main",
    "git add -A; git commit -qm Mine; git checkout -q -b side origin/work",
    "git add -A; git commit -qm Mine; git rebase -q origin/main",
    "git add -A; git commit -qm Mine; git merge -q origin/main",
    "git add -A; git commit -qm Mine; git merge -q origin/work",
];
const CARELESS: [&str; 11] = [
    "git checkout -q HEAD^",
    "git checkout -q origin/work",
    "git checkout -q -f work",
    "git reset -q --hard HEAD^",
    "git reset -q --hard origin/main",
    "git reset -q --hard origin/work",
    "git reset -q --soft HEAD^",
    "git reset -q --soft origin/main",
    "git reset -q --soft origin/work",
    "git stash -q -u",
    "git add -A; git commit -qm Mine; git rebase -q origin/work",
];

impl History {
    pub(super) fn run(&mut self, script: &str) {
        self.story.push(script.into());
        self.repo.sh(&format!("set +e; {script}; :"));
    }

    pub(super) fn edit(&mut self) {
        let (line, file, after) = self.invent("agent");
        self.story.push(format!("# {line} in {file} after {after}"));
        let path = self.repo.git().file(file.as_bytes());
        let mut lines: Vec<_> = fs::read_to_string(&path).unwrap_or_default().lines().map(Into::into).collect();
        insert(&mut lines, &line, &after);
        fs::write(path, text(&lines)).unwrap();
    }

    pub(super) fn agent_acts(&mut self) {
        let script = match self.dice.u32(..20) {
            0..6 => return self.edit(),
            6..8 => return self.fetch(),
            8 => return self.push_head(),
            9 if !self.is_careful => match self.dice.choice(&self.old_tips) {
                Some(old) if self.dice.bool() => format!("git reset -q --hard {old}"),
                Some(old) => format!("git cherry-pick {old}"),
                None => return,
            },
            10..15 if !self.is_careful => self.dice.choice(CARELESS).unwrap().into(),
            _ => self.dice.choice(CAREFUL).unwrap().into(),
        };
        let before = script.contains("git rebase").then(|| self.changes(None));
        self.run_to_its_end(&script);
        if let Some(before) = before {
            let after = self.changes(None);
            self.has_lost_a_merge |= self.in_merges.iter().any(|it| before.contains_key(it) && !after.contains_key(it));
        }
    }

    fn run_to_its_end(&mut self, script: &str) {
        self.run(script);
        if script.contains("--soft origin") {
            let (committed, present) = (self.changes(Some(&history::head(&self.git).unwrap())), self.changes(None));
            self.deleted.extend(committed.into_keys().filter(|line| !present.contains_key(line)));
        }
        for _ in 0..8 {
            if self.unfinished().is_none() {
                return;
            }
            if self.dice.u32(..3) == 0 {
                self.abort()
            } else {
                self.resolve()
            }
            if let Some(command) = self.unfinished() {
                self.run(&format!("git add -A; git {command} --continue"));
            }
        }
        self.abort();
    }

    /// The command that a conflict has stopped.
    fn unfinished(&self) -> Option<&'static str> {
        let signs = [("rebase-merge", "rebase"), ("MERGE_HEAD", "merge"), ("CHERRY_PICK_HEAD", "cherry-pick")];
        signs.into_iter().find(|(sign, _)| self.repo.git().private(sign).exists()).map(|(_, command)| command)
    }

    fn abort(&mut self) {
        if let Some(command) = self.unfinished() {
            self.note("aborts");
            self.run(&format!("git {command} --abort"));
        }
    }

    /// Keeps both sides. A careful agent sees what a person has taken off.
    fn resolve(&mut self) {
        self.story.push("# resolve".into());
        for (file, mut lines) in self.files(None) {
            if lines.iter().any(|line| line.starts_with("<<<<<<<")) {
                lines.retain(|line| !line.starts_with(['<', '=', '>']));
                lines.retain(|line| !(self.is_careful && self.removed.contains(line)));
                let mut seen = std::collections::BTreeSet::new();
                lines.retain(|line| seen.insert(line.clone()));
                fs::write(self.repo.git().file(file.as_bytes()), text(&lines)).unwrap();
            }
        }
    }

    /// A task for a conflict that Pinard's own merge has left.
    pub(super) fn meet_conflict(&mut self) {
        self.note("conflicts");
        match self.dice.u32(..10) {
            0 | 1 => self.abort(),
            2 => {}
            3 if !self.is_careful => self.run("git merge --abort; git reset -q --hard origin/work"),
            4 if !self.is_careful => self.run("git merge --abort; git checkout -q origin/main"),
            5 | 6 if !self.is_careful => {
                let side = self.dice.choice(["ours", "theirs"]).unwrap();
                self.run(&format!("git checkout -q --{side} ."));
                // A conflict with the target may be decided against it. The merge request shows that.
                self.deleted.extend(self.places.keys().filter(|line| line.starts_with("main")).cloned());
            }
            7 => {
                self.resolve();
                self.run("git add -A; git commit -q --no-edit");
            }
            _ => self.resolve(),
        }
    }

    /// What the agent has in front of it when it ends a task is finished.
    pub(super) fn end_task(&mut self) {
        let changes = self.changes(None);
        self.finished.extend(changes.into_iter().filter(|(line, _)| line.starts_with("agent")));
    }
}
