//! Finding the commands that a process has thrown over. One that ends badly gives a result, and no error.

use pinard_types::action::ProcessSource;

use crate::{
    EngineError, Limits, StepKind,
    history::{Exchange, History},
    record::Finished,
    replay::Replay,
};

/// How many of the latest failed commands are tried as causes. Each costs a replay.
const MOST: usize = 20;

/// The latest failed commands without whose failure the process would not have thrown, in the order of their results.
///
/// None lies before an agent's task, a gate or an event, since a retry repeats all that has followed from them.
pub fn behind_the_failure(history: &History, source: &ProcessSource, limits: Limits) -> Vec<u64> {
    let given = history.exchanges.iter().rev().filter_map(|exchange| match *exchange {
        Exchange::Given(index) => Some(&history.steps[index]),
        Exchange::Asked(_) => None,
    });
    let latest = given.take_while(|step| matches!(step.request.kind, StepKind::Shell | StepKind::Action));
    let commands: Vec<_> =
        latest.filter(|step| step.request.kind == StepKind::Shell).filter_map(|it| it.finished.as_ref()).collect();
    let mut causes = vec![];
    // With a newer source it may not throw at all.
    if !matches!(throws_though_passed(&causes, history, source, limits), Ok(true)) {
        return causes;
    }
    for (later, command) in commands.iter().enumerate().filter(|(_, it)| it.result["success"] == false).take(MOST) {
        causes.insert(0, command.step);
        match throws_though_passed(&causes, history, source, limits) {
            Ok(true) => {}
            Ok(false) => return causes,
            // It would have taken another way. One more command may have shown a log; after several it had got past this.
            Err(_) if later < causes.len() + 1 => return causes,
            Err(_) => break,
        }
    }
    vec![]
}

/// Replays the journal as if those steps had succeeded. It is an error if the process then asks for other steps.
fn throws_though_passed(
    passed: &[u64],
    history: &History,
    source: &ProcessSource,
    limits: Limits,
) -> Result<bool, EngineError> {
    let mut replay = Replay::start(history, source.clone(), limits)?;
    for &exchange in &history.exchanges {
        let (Exchange::Asked(index) | Exchange::Given(index)) = exchange;
        match (exchange, &history.steps[index].finished) {
            (Exchange::Given(_), Some(finished)) => {
                let mut result = finished.result.clone();
                if passed.contains(&finished.step) {
                    (result["success"], result["exitCode"]) = (true.into(), 0.into());
                }
                replay.give(index - history.first, &Finished { result, ..finished.clone() });
            }
            _ => _ = replay.expect(&history.steps[index].request)?,
        }
    }
    Ok(replay.has_failed())
}
