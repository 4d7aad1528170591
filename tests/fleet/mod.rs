//! Other machines, over a real nats-server.

mod capsules;
mod connections;
mod crowd;
mod events;
mod moves;
mod places;
mod sizes;

use pinard_sim::{Script, Turn};
use serde_json::json;

use crate::world::{Plan, World};

/// The daemon's own machine takes no task.
const AWAY: &str = "limits: {workers: 0}";

fn away(script: Script) -> Plan {
    Plan { script, settings: AWAY, ..Plan::default() }
}

/// The usual script, with these turns before `implement` gives its result.
fn implementing(turns: impl IntoIterator<Item = Turn>) -> Script {
    let result = Turn::submit(json!({"title": "Add notes", "summary": "They explain the prices."}));
    World::script().task("implement", turns.into_iter().chain([result]))
}

impl World {
    /// Starts a run of this process, under the id `own`.
    async fn spawn_own(&self, source: &str) {
        self.home.write("vignes/pricing/processes/own.js", source);
        self.aoc(&["spawn", "--project", "pricing", "--process", "own", "--run-id", "own"]).await.succeeds();
    }

    async fn own_result(&self) -> serde_json::Value {
        self.until("the process to return", async || self.journal("own").result().cloned()).await
    }
}
