//! `aoc runs`

mod list;
mod repair;
mod show;
mod usage;

use std::path::PathBuf;

use pinard_engine::{Ending, StepKind, Summary};
use pinard_types::RunId;

use super::Context;
use crate::{failure::Outcome, run_location::RunsDir};

#[derive(clap::Subcommand)]
pub enum Args {
    /// List the runs, oldest first
    List {
        #[command(flatten)]
        runs: RunsDir,
    },
    /// Show a run's timeline: steps, durations, results, verdicts and tokens
    Show {
        run: RunId,
        #[command(flatten)]
        runs: RunsDir,
    },
    /// Take a run back, so that a step and all after it run again; the old journal is kept
    Rewind {
        run: RunId,
        /// The first step to run again: its number, or a task's id for that task's last step
        #[arg(long, value_name = "STEP")]
        to: String,
        #[command(flatten)]
        runs: RunsDir,
    },
    /// Give a run the newest version of its process, if that replays what has happened
    Upgrade {
        run: RunId,
        /// The process file; by default the one that the run came from
        file: Option<PathBuf>,
        #[command(flatten)]
        runs: RunsDir,
    },
}

impl Args {
    pub(super) async fn run(self, context: Context<'_>) -> Outcome {
        let environment = context.environment;
        match self {
            Self::List { runs } => list::list(&runs.all(environment), context.json),
            Self::Show { run, runs } => show::show(&runs.find(&run, environment)?.dir, context.json),
            Self::Rewind { run, to, runs } => repair::rewind(runs.find(&run, environment)?, &to, context).await,
            Self::Upgrade { run, file, runs } => {
                repair::upgrade(runs.find(&run, environment)?, file, &runs, context).await
            }
        }
    }
}

/// Where a run stands, by its journal alone, which cannot tell a task at work from one that was cut off.
fn state(summary: &Summary) -> &'static str {
    let is_wait = |kind| matches!(kind, StepKind::Event | StepKind::Breakpoint | StepKind::Sleep);
    let pending: Vec<_> = summary.steps.iter().filter(|step| step.is_pending()).collect();
    match summary.ending {
        Some(Ending::Completed(_)) => "completed",
        Some(Ending::Failed(_)) => "failed",
        Some(Ending::Halted { .. }) => "halted",
        Some(Ending::Stopped(_)) => "stopped",
        None if !pending.is_empty() && pending.iter().all(|step| is_wait(step.kind)) => "waiting",
        None => "unfinished",
    }
}
