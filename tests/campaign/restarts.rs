//! The one gate that the storm may open: that of a step which it has broken off three times.

use serde_json::Value;

use crate::world::Home;

const SIGN: &str = " was broken off 3 times: ";

/// The owner answers Retry wherever that gate is open. It works with or without a daemon.
pub async fn retry(home: &Home) {
    if !home.log().contains(SIGN) {
        return;
    }
    for run in home.status().await["runs"].as_array().unwrap().iter().filter(|run| is_at_the_gate(run)) {
        // It is refused if an earlier answer has been taken meanwhile.
        home.aoc(&["answer", run["id"].as_str().unwrap(), "Retry"]).await;
    }
}

pub fn is_at_the_gate(run: &Value) -> bool {
    run["gate"]["question"].as_str().is_some_and(|question| question.contains(SIGN))
}

/// Whether the event tells of that gate, for a step that the journal shows to have been started often enough.
pub fn is_justified(home: &Home, event: &Value) -> bool {
    let message = event["message"].as_str().unwrap();
    let step = message.strip_prefix("The run failed: step ").filter(|rest| rest.contains(SIGN));
    let Some(step) = step.and_then(|rest| rest.split(' ').next()?.parse::<u64>().ok()) else { return false };
    let journal = home.journal(event["run"].as_str().unwrap());
    journal.records("requested").filter(|start| start["step"] == step).count() >= 3
}
