//! `aoc stop`

use pinard_types::{
    RunId,
    action::{Action, Done, Stop},
};
use serde_json::json;

use super::Context;
use crate::{failure::Outcome, link, output};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id
    run: RunId,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let Done {} = link::act(environment, Action::Stop(Stop { run: self.run.clone() })).await?;
        output::report(json, &json!({"run": self.run}), format!("Stopping {}", self.run));
        Ok(())
    }
}
