//! Which gate a comment answers.

use jiff::SignedDuration;
use pinard_api::gitlab::Note;

use super::Seen;
use crate::{GivenAnswer, OpenGate, Run, instruction::GateName, texts};

/// For this long after one person's answer, another may still be writing theirs to the same question.
const CROSSING: SignedDuration = SignedDuration::from_mins(1);
pub(super) const TOO_EARLY: &str = "it was written before the question that is open now; write it again if it holds";
const CLOSED: &str = "the question that it answers is no longer open";

/// An open gate, with the id of its note once GitLab has that.
#[derive(Debug, Clone)]
pub struct AskedGate {
    pub open: OpenGate,
    pub note: Option<u64>,
}

/// An approver's comment that may answer a gate of a live run.
pub(super) struct Answering<'a> {
    pub note: &'a Note,
    pub seen: &'a Seen,
    pub run: &'a Run,
    pub bot: &'a str,
    /// Its author's last answer was sent back, so they have looked again.
    pub is_second_try: bool,
}

impl Answering<'_> {
    /// The answer, or why it does not count, as a clause.
    pub fn answer(&self, name: Option<&GateName>, option: &str, response: &str) -> Result<GivenAnswer, String> {
        let AskedGate { open, note } = match (name, self.gate_note_above()) {
            (Some(GateName::Step(step)), _) => self.find(|it| it.open.step == Some(*step))?,
            (Some(GateName::Id(id)), _) => self.find(|it| self.run.gate_id(&it.open) == *id)?,
            (None, Some(above)) => self.find(|it| it.note == Some(above))?,
            (None, None) => self.only_gate_for(option)?,
        };
        if note.is_none_or(|asked| asked > self.note.id) {
            return Err(TOO_EARLY.into());
        }
        let verdict = open.gate.verdict(option, response, &self.note.author.username).map_err(|it| it.to_string())?;
        Ok(GivenAnswer { step: open.step, gate_id: Some(self.run.gate_id(open)), verdict })
    }

    /// Whether `@bot retry` is meant for a gate, though that may have closed, rather than asking for a fresh run.
    pub fn means_a_gate(&self) -> bool {
        self.gate_note_above().is_some() || self.seen.gates.iter().any(|it| offers(&it.open, "retry"))
    }

    /// Who has just given an answer that `is_alike`, so that this comment may have crossed with it.
    pub fn crossed_with(&self, is_alike: impl Fn(&str) -> bool) -> Option<&str> {
        let last =
            self.run.last_answer.as_ref().filter(|last| !self.note.author.is(&last.by) && !self.is_second_try)?;
        (is_alike(&last.option) && self.note.created_at.duration_since(last.at) < CROSSING).then_some(&last.by)
    }

    fn find(&self, is_it: impl Fn(&AskedGate) -> bool) -> Result<&AskedGate, String> {
        self.seen.gates.iter().find(|it| is_it(it)).ok_or_else(|| CLOSED.into())
    }

    /// The gate's note in whose thread the comment stands.
    fn gate_note_above(&self) -> Option<u64> {
        let first = *self.seen.threads.get(&self.note.id)?;
        let is_a_gate = |it: &Note| it.id == first && it.author.is(self.bot) && texts::is_gate(&it.body);
        self.seen.notes.iter().any(is_a_gate).then_some(first)
    }

    fn only_gate_for(&self, option: &str) -> Result<&AskedGate, String> {
        let gates = &self.seen.gates;
        let was_asked = |it: &&AskedGate| it.note.is_some_and(|asked| asked < self.note.id);
        let fitting: Vec<_> = gates.iter().filter(was_asked).filter(|it| offers(&it.open, option)).collect();
        let command = |it: &AskedGate| texts::answer_comment(self.bot, option, &self.run.gate_id(&it.open));
        match fitting[..] {
            [] => gates.iter().find(|it| offers(&it.open, option)).or(gates.first()).ok_or(NO_GATE.into()),
            [gate] => match self.crossed_with(|last| offers(&gate.open, last)) {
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

pub(super) const NO_GATE: &str = "no gate is open on this issue";

fn offers(open: &OpenGate, option: &str) -> bool {
    open.gate.verdict(option, "", "").is_ok()
}
