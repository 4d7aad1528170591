//! Which gate a comment answers.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use pinard_forge::Note;

use crate::{ClosedGate, GivenAnswer, OpenGate, Run, instruction::GateName, texts};

/// For this long after one person's answer, another may still be writing theirs to the same question.
const CROSSING: SignedDuration = SignedDuration::from_mins(1);
/// For this long after a gate has closed, a person may still ask for the Retry that it offered.
const LATE_RETRY: SignedDuration = SignedDuration::from_hours(1);
pub(super) const TOO_EARLY: &str = "it was written before the question that is open now; write it again if it holds";
const CLOSED: &str = "the question that it answers is no longer open";

/// An open gate, with the id of its note once the forge has that.
#[derive(Debug, Clone)]
pub struct AskedGate {
    pub open: OpenGate,
    pub note: Option<u64>,
}

/// What it takes to tell which gate a comment answers. It is read only if a new one may answer any.
#[derive(Debug, Clone, Default)]
pub struct Gates {
    pub open: Vec<AskedGate>,
    /// The first note of each note's thread.
    pub threads: BTreeMap<u64, u64>,
    /// How far the forge's clock is ahead of ours.
    pub clock_skew: SignedDuration,
}

/// An approver's comment that may answer a gate of a live run.
pub(super) struct Answering<'a> {
    pub note: &'a Note,
    pub notes: &'a [Note],
    pub gates: &'a Gates,
    pub run: &'a Run,
    pub bot: &'a str,
    /// Its author has had an answer sent back since the last gate closed, so they have looked again.
    pub is_second_try: bool,
}

impl Answering<'_> {
    /// The answer, or why it does not count, as a clause.
    pub fn answer(&self, name: Option<&GateName>, option: &str, response: &str) -> Result<GivenAnswer, String> {
        let AskedGate { open, note } = match (name, self.gate_note_above()) {
            (Some(GateName::Step(step)), _) => self.find(|it| it.open.step() == Some(*step))?,
            (Some(GateName::Id(id)), _) => self.find(|it| self.run.gate_id(&it.open) == *id)?,
            (None, Some(above)) => self.find(|it| it.note == Some(above))?,
            (None, None) => self.only_gate_for(option)?,
        };
        if note.is_none_or(|asked| asked > self.note.id) {
            return Err(TOO_EARLY.into());
        }
        let verdict = open.gate.verdict(option, response, &self.note.author.username).map_err(|it| it.to_string())?;
        Ok(GivenAnswer { step: open.step(), gate_id: Some(self.run.gate_id(open)), verdict })
    }

    /// Whether `@bot retry` is meant for a gate, though that may have closed, rather than asking for a fresh run.
    pub fn means_a_gate(&self) -> bool {
        self.gate_note_above().is_some() || self.gates.open.iter().any(|it| it.open.offers("retry"))
    }

    /// Whether `@bot retry` may be meant for a gate that has closed. A fresh run would close the merge request.
    pub fn is_a_late_retry(&self) -> bool {
        self.closed_unseen(LATE_RETRY).is_some_and(|closed| closed.offered_retry)
    }

    /// Who has just given an answer that `open` offers too, so that this comment may have crossed with it.
    fn crossed_with(&self, open: &OpenGate) -> Option<&str> {
        let (by, option) = self.closed_unseen(CROSSING)?.answer.as_ref()?;
        open.offers(option).then_some(by)
    }

    /// The last gate, if it closed less than `span` before the comment and its author may not know.
    fn closed_unseen(&self, span: SignedDuration) -> Option<&ClosedGate> {
        let closed = self.run.closed_gate.as_ref()?;
        let knows = self.is_second_try || closed.answer.as_ref().is_some_and(|(by, _)| self.note.author.is(by));
        (!knows && self.note.created_at.duration_since(closed.at) - self.gates.clock_skew < span).then_some(closed)
    }

    fn find(&self, is_it: impl Fn(&AskedGate) -> bool) -> Result<&AskedGate, String> {
        self.gates.open.iter().find(|it| is_it(it)).ok_or_else(|| CLOSED.into())
    }

    /// The gate's note in whose thread the comment stands.
    fn gate_note_above(&self) -> Option<u64> {
        let first = *self.gates.threads.get(&self.note.id)?;
        let is_a_gate = |it: &Note| it.id == first && it.author.is(self.bot) && texts::is_gate(&it.body);
        self.notes.iter().any(is_a_gate).then_some(first)
    }

    fn only_gate_for(&self, option: &str) -> Result<&AskedGate, String> {
        let gates = &self.gates.open;
        let was_asked = |it: &&AskedGate| it.note.is_some_and(|asked| asked < self.note.id);
        let fitting: Vec<_> = gates.iter().filter(was_asked).filter(|it| it.open.offers(option)).collect();
        let command = |it: &AskedGate| texts::answer_comment(self.bot, option, &self.run.gate_id(&it.open));
        match fitting[..] {
            [] => gates.iter().find(|it| it.open.offers(option)).or(gates.first()).ok_or(NO_GATE.into()),
            [gate] => match self.crossed_with(&gate.open) {
                None => Ok(gate),
                Some(other) => Err(format!(
                    "{other} has just answered the question before this one; if you mean the one that is open now, \
                     comment `{}`",
                    command(gate)
                )),
            },
            [gate, ..] => Err(format!("several questions are open; say which you mean, as in `{}`", command(gate))),
        }
    }
}

pub(crate) const NO_GATE: &str = "no question of mine is open here";
