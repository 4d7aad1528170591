//! Checking an operator's answer against the gate that it is for.

use pinard_config::Vignoble;
use pinard_engine::RunDir;
use pinard_policy::{Effect, GivenAnswer, OpenGate, Run};
use pinard_runner::{Error, Result, no_such_run};
use pinard_store::Transaction;
use pinard_types::action::{Answer, Answered};

/// The gates that can be answered. A run whose journal cannot be read has failed, and has only the gate for that.
pub(crate) fn open_gates(vignoble: &Vignoble, run: &Run) -> Vec<OpenGate> {
    let summary = RunDir::new(vignoble.run_dir(run.parcelle(), run.id())).summary();
    run.open_gates(summary.map(|summary| summary.gates).unwrap_or_default())
}

/// Hands the answer to the run, and gives what to tell the operator. `by` counts if the answer names nobody.
///
/// It is checked in the transaction that records it, so that of two answers at once the second is refused.
pub(crate) fn give(
    state: &mut Transaction,
    vignoble: &Vignoble,
    answer: Answer,
    by: String,
) -> pinard_store::Result<Result<Answered>> {
    let run = state.run(&answer.run)?.ok_or_else(|| no_such_run(&answer.run));
    let live = |run: Run| match run.last_answer().filter(|_| !run.is_live()) {
        Some(words) => Err(Error::refused(format!("{} has ended ({words})", run.id()))),
        None => pinard_runner::live(run),
    };
    match run.and_then(live).and_then(|run| check(vignoble, &run, answer, by)) {
        Ok((effect, answered)) => state.apply([effect]).map(|()| Ok(answered)),
        Err(refusal) => Ok(Err(refusal)),
    }
}

fn check(vignoble: &Vignoble, run: &Run, answer: Answer, by: String) -> Result<(Effect, Answered)> {
    let id = run.id().clone();
    let last = run.last_answer().map(|words| format!(" ({words})")).unwrap_or_default();
    if run.answer().is_some() {
        return Err(Error::refused(format!("{id} has an answer that it has yet to act on{last}; see `aoc status`")));
    }
    let is_it = |open: &OpenGate| match (answer.step, &answer.gate_id) {
        (None, None) => run.activity().gate.as_ref().is_some_and(|shown| shown.step() == open.step()),
        (step, gate_id) => {
            step.is_none_or(|step| open.step() == Some(step))
                && gate_id.as_ref().is_none_or(|it| *it == run.gate_id(open))
        }
    };
    let no_gate = || Error::refused(format!("{id} has no such gate open{last}; `aoc status` shows what it waits for"));
    let open = open_gates(vignoble, run).into_iter().find(is_it).ok_or_else(no_gate)?;
    let (response, by) = (answer.response.unwrap_or_default(), answer.by.unwrap_or(by));
    let verdict = open.gate.verdict(&answer.option, &response, &by).map_err(Error::invalid)?;
    let answer = GivenAnswer { step: open.step(), gate_id: Some(run.gate_id(&open)), verdict };
    let approved = answer.is_approval();
    let answered = Answered { run: id.clone(), option: answer.verdict.option.clone(), approved };
    Ok((Effect::Answer { run: id, answer }, answered))
}
