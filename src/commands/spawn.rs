//! `aoc spawn`

use pinard_types::{
    RunId,
    action::{Action, Spawn, Spawned},
};
use serde_json::{Map, Value};

use super::Context;
use crate::{failure::Outcome, link, output};

#[derive(clap::Args)]
pub struct Args {
    /// The vigne to work in
    #[arg(long, value_name = "VIGNE")]
    project: String,
    /// The issue to work on; it needs no approval
    #[arg(long, value_name = "NUMBER")]
    issue: Option<u64>,
    /// What to do; with no --process, one agent task does it
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// The process to run; by default the vigne's
    #[arg(long, value_name = "NAME")]
    process: Option<String>,
    /// Inputs, merged over the default ones
    #[arg(long, value_name = "JSON", value_parser = super::json_object)]
    args: Option<Map<String, Value>>,
    /// The workstream that the run belongs to
    #[arg(long, value_name = "NAME")]
    parcelle: Option<String>,
    /// The branch to merge into
    #[arg(long, value_name = "BRANCH")]
    target_branch: Option<String>,
    /// The run's id, which must be new
    #[arg(long, value_name = "ID")]
    run_id: Option<RunId>,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let Self { project, issue, prompt, process, args, parcelle, target_branch, run_id } = self;
        let source =
            crate::source::process_file(environment)?.map(|file| pinard_engine::gather_file(&file)).transpose()?;
        let args = args.unwrap_or_default();
        let spawn = Spawn { project, issue, prompt, process, args, parcelle, target_branch, run_id, source };
        let spawned: Spawned = link::act(environment, Action::Spawn(spawn)).await?;
        output::report(json, &spawned, &spawned.run);
        Ok(())
    }
}
