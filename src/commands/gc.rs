//! `aoc gc`

use pinard_api::action::{Action, Collect, Collected};

use super::Context;
use crate::{failure::Outcome, link, output};

#[derive(clap::Args)]
pub struct Args {
    /// Only say what would go
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let collected: Collected = link::act(environment, Action::Collect(Collect { dry_run: self.dry_run })).await?;
        output::report(json, &collected, collected.runs.len());
        Ok(())
    }
}
