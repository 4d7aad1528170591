//! An agent may answer a thread with its tool, and again in the result that its process then posts.
//!
//! The first answer is taken for a draft of the second, so that the thread gets one reply.

use pinard_engine::StepKind;
use pinard_runner::{Context, Result};
use pinard_store::OutboxEntry;

/// The key of the reply in `discussion` by the agent whose result `entry` posts, if it made one.
pub(super) fn of(context: &Context, entry: &OutboxEntry, discussion: &str) -> Result<Option<String>> {
    let Some((run, step)) = origin(&entry.key) else { return Ok(None) };
    let steps = context.run_dir(&context.run(&run)?).summary()?.steps;
    let cause = steps.iter().rfind(|it| it.number <= step && matches!(it.kind, StepKind::Agent | StepKind::Event));
    let Some(agent) = cause.filter(|it| it.kind == StepKind::Agent && it.number != step) else { return Ok(None) };
    let prefix = format!("{run}/step/{}/reply/{discussion}/", agent.number);
    Ok(context.store.read(|state| state.entries_under(&prefix))?.pop().map(|entry| entry.key))
}

fn origin(key: &str) -> Option<(pinard_types::RunId, u64)> {
    let (run, rest) = key.split_once("/step/")?;
    Some((run.parse().ok()?, rest.split('/').next()?.parse().ok()?))
}
