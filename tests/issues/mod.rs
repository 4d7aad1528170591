//! The issue's side of the loop: what starts a run, what it is told, and what ends it.

mod answers;
mod comments;
mod links;
mod outages;
mod outcomes;
mod owner_gate;
mod reaping;
mod retries;
mod routing;

use pinard_sim::IssueRef;
use serde_json::Value;

use crate::world::{Plan, World, without_marker};

/// A world whose runs read their issue and end, for stories about what starts. Its daemon is not running yet.
async fn quick_world(settings: &'static str) -> World {
    let world = World::not_started(Plan { settings, vigne: "process: glance", ..Plan::default() }).await;
    world.home.write("vignes/pricing/processes/glance.js", include_str!("../processes/glance.js"));
    world
}

impl World {
    /// Every run so far on this issue, as `aoc status` shows it.
    async fn runs_on(&self, issue: &IssueRef) -> Vec<Value> {
        let mut runs = self.status().await["runs"].as_array().unwrap().clone();
        runs.retain(|run| run["issue"] == issue.iid());
        runs
    }

    /// The titles of the issues that have had a run, once the daemon has settled.
    async fn started(&self) -> Vec<String> {
        self.settle().await;
        let status = self.status().await;
        let has_run =
            |issue: &IssueRef| status["runs"].as_array().unwrap().iter().any(|run| run["issue"] == issue.iid());
        self.project.issues().into_iter().filter(has_run).map(|issue| issue.view().title).collect()
    }

    /// What the bot has said on an issue, apart from its status note.
    fn said_on(&self, issue: &IssueRef) -> Vec<String> {
        let notes = issue.view().comments().into_iter().filter(|note| note.author == self.pinard.username());
        notes.filter(|note| !note.body.starts_with("**Pinard")).map(|note| without_marker(&note.body).into()).collect()
    }
}
