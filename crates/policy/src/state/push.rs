//! What people are asked before a doubtful push, and what they are told that a push does not hold.

use std::collections::BTreeSet;

use pinard_types::{BranchLog, Gate, Sha, Verdict, text::names};
use serde::{Deserialize, Serialize};

use super::{gate::GateKind, mr::MrWatch};
use crate::OpenGate;

const CONTINUE: &str = "Continue";
const MOST_NAMES: usize = 20;

/// The reasons for which a run's change needs a person's word.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Objections {
    /// What the run waits at a gate for.
    pub open: Option<Question>,
    /// The reasons for which a person has sent the change back to an agent.
    upheld: Vec<String>,
    /// How many such gates there have been.
    pub count: u32,
}

/// One gate's reasons.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    reasons: Vec<String>,
    /// The branch's tip on the forge when it was asked, and the merge request's head, which may lag behind that.
    heads: Vec<Sha>,
}

impl Objections {
    pub(crate) fn ask(&mut self, reasons: Vec<String>, heads: Vec<Sha>) {
        self.open = Some(Question { reasons, heads });
        self.count += 1;
    }

    /// Whether a push by a person, or the merge request's end, has made the open question a different one.
    pub fn are_overtaken(&self, mr: &MrWatch) -> bool {
        let has_moved = |open: &Question| mr.head().is_some_and(|head| !open.heads.iter().any(|it| it == head));
        self.open.as_ref().is_some_and(|open| has_moved(open) || !mr.is_open())
    }

    pub fn gate(&self) -> Option<OpenGate> {
        let question = format!(
            "I have not pushed my change.\n\n{}\n\n{CONTINUE} goes on with it as it is. Fix has an agent fix it, and \
             you can add what it should do.",
            bullets(&self.open.as_ref()?.reasons)
        );
        Some(OpenGate::new(
            GateKind::Objections,
            Gate::new(None, question, [CONTINUE, "Fix", "Abort"].map(Into::into).into()),
        ))
    }

    pub fn answer(&mut self, verdict: &Verdict, log: &mut BranchLog) {
        let Some(Question { reasons, .. }) = self.open.take() else { return };
        if verdict.option == CONTINUE {
            log.overruled.extend(reasons);
        } else {
            self.upheld = reasons;
        }
    }

    pub fn are_upheld(&self, reasons: &[String]) -> bool {
        self.upheld == reasons
    }

    /// The process or an agent has had its turn, so the same reasons would be a new question.
    pub fn passed_on(&mut self) {
        self.upheld.clear();
    }
}

/// The reasons, as an agent is told them.
pub fn objections_for_an_agent(reasons: &[String]) -> String {
    format!(
        "Pinard does not push the change as it is.\n\n{}\n\n`git show COMMIT` shows a commit. Fix the files, and leave \
         them uncommitted. If the change has to be so, leave it: when you have finished, a person is asked.",
        bullets(reasons)
    )
}

fn bullets(reasons: &[String]) -> String {
    reasons.iter().map(|reason| format!("- {reason}")).collect::<Vec<_>>().join("\n")
}

/// What the worktree has or had, and the branch does not.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Omissions {
    left_out: BTreeSet<String>,
    /// The files in which earlier work is gone.
    dropped: BTreeSet<String>,
    /// The files in which a part of a person's commit is gone.
    replaced: BTreeSet<String>,
    /// What people have been told is left out.
    told: BTreeSet<String>,
}

impl Omissions {
    pub fn add(&mut self, left_out: &[String], dropped: &[String], replaced: &[String]) {
        if !left_out.is_empty() {
            self.left_out = left_out.iter().filter(|name| !self.told.contains(*name)).cloned().collect();
        }
        self.dropped.extend(dropped.iter().cloned());
        self.replaced.extend(replaced.iter().cloned());
    }

    /// The words for what people have yet to be told.
    pub fn untold(&self) -> Option<String> {
        let line = |words: &str, set: &BTreeSet<String>| {
            (!set.is_empty()).then(|| format!("{words} {}.", names(&Vec::from_iter(set.iter().cloned()), MOST_NAMES)))
        };
        let dropped = line("**Some of my earlier work is no longer in this change**, in", &self.dropped);
        let replaced = line("**I replaced some of what others have pushed**, in", &self.replaced);
        let left_out = line("Left out, as no part of the change:", &self.left_out);
        Some([replaced, dropped, left_out].into_iter().flatten().collect::<Vec<_>>().join("\n\n"))
            .filter(|text| !text.is_empty())
    }

    pub fn told(&mut self) {
        self.told.append(&mut self.left_out);
        (self.dropped, self.replaced) = Default::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_left_out_is_told_once_and_dropped_work_each_time() {
        let mut omissions = Omissions::default();
        omissions.add(&[".venv/".into()], &["a.py".into()], &[]);
        omissions.told();
        omissions.add(&[".venv/".into()], &[], &[]);
        assert_eq!(omissions.untold(), None);
        omissions.add(&[".venv/".into(), "core".into()], &["a.py".into()], &[]);
        let words = "**Some of my earlier work is no longer in this change**, in `a.py`.\n\n\
                     Left out, as no part of the change: `core`.";
        assert_eq!(omissions.untold().as_deref(), Some(words));
    }
}
