//! Checking an operator's answer against the gate that it is for.

use pinard_api::action::{Answer, Answered};
use pinard_config::Vignoble;
use pinard_engine::RunDir;
use pinard_policy::{Effect, GivenAnswer, OpenGate, Run, budget::Choice};

use crate::error::{Error, Result};

/// The effect that hands the answer to the run, and what to tell the operator. `by` counts if the answer names nobody.
pub(crate) fn check(vignoble: &Vignoble, run: &Run, answer: Answer, by: String) -> Result<(Effect, Answered)> {
    let id = run.id.clone();
    if run.answer.is_some() {
        return Err(Error::refused(format!("{id} has an answer that it has yet to act on; see `aoc status`")));
    }
    let open = match answer.step {
        None => run.activity.gate.clone(),
        Some(wanted) => {
            let mut gates = RunDir::new(vignoble.run_dir(&run.parcelle, &id)).summary()?.gates.into_iter();
            gates.find(|(step, _)| *step == wanted).map(|(step, gate)| OpenGate { step: Some(step), gate })
        }
    };
    let no_gate = || Error::refused(format!("{id} has no such gate open; `aoc status` shows what it waits for"));
    let open = open.ok_or_else(no_gate)?;
    let (response, by) = (answer.response.unwrap_or_default(), answer.by.unwrap_or(by));
    let verdict = open.gate.verdict(&answer.option, &response, &by).map_err(Error::invalid)?;
    let answer = GivenAnswer { step: open.step, verdict };
    let approved = answer.verdict.approved && Choice::of(&answer) != Some(Choice::Stop);
    let answered = Answered { run: id.clone(), option: answer.verdict.option.clone(), approved };
    Ok((Effect::Answer { run: id, answer }, answered))
}
