//! `aoc answer`

use std::sync::Arc;

use pinard_config::{Environment, Vignoble};
use pinard_daemon::Offline;
use pinard_engine::{Engine, RunDir};
use pinard_types::{
    RunId, SystemClock,
    action::{Action, Answer, Answered},
};

use super::{Context, user};
use crate::{
    failure::{Failure, Outcome},
    link, output,
    run_location::{RunLocation, RunsDir},
};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id
    run: RunId,
    /// One of the gate's options, or its first words
    option: String,
    /// Free text for the process
    #[arg(long, value_name = "TEXT")]
    response: Option<String>,
    /// Answer only the gate at this step; by default the oldest that is open
    #[arg(long, value_name = "NUMBER")]
    step: Option<u64>,
    /// Answer only the gate with this id, as its note and `aoc status` give it
    #[arg(long, value_name = "ID", conflicts_with = "step")]
    gate: Option<String>,
    #[command(flatten)]
    runs: RunsDir,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let location = self.runs.find(&self.run, environment);
        let answer = Answer {
            run: self.run,
            option: self.option,
            response: self.response,
            step: self.step,
            gate_id: self.gate,
            by: None,
        };
        let answered = match location {
            Ok(RunLocation { vignoble: Some(vignoble), .. }) => in_vignoble(&vignoble, answer, environment).await?,
            Ok(RunLocation { dir, vignoble: None }) => in_journal(&dir, answer, environment).await?,
            // A run that failed before its first step has a gate and no journal.
            Err(missing) => {
                let vignoble = Vignoble::find(environment).ok().filter(|_| self.runs.runs_dir.is_none());
                in_vignoble(&vignoble.ok_or(missing)?, answer, environment).await?
            }
        };
        output::report(json, &answered, format!("Answered {}: {}", answered.run, answered.option));
        Ok(())
    }
}

async fn in_vignoble(vignoble: &Vignoble, answer: Answer, environment: &Environment) -> Outcome<Answered> {
    if pinard_daemon::is_running(vignoble) {
        return link::act_in(vignoble, Action::Answer(answer)).await;
    }
    let answered = Offline::open(vignoble)?.answer(answer, user(environment))?;
    output::tell("No daemon is running; the run goes on when one starts.");
    Ok(answered)
}

async fn in_journal(dir: &RunDir, answer: Answer, environment: &Environment) -> Outcome<Answered> {
    let (engine, response) = (Engine::new(Arc::new(SystemClock)), answer.response.unwrap_or_default());
    let named = answer.gate_id.map(|id| id.parse()).transpose();
    let named = named.map_err(|_| Failure::failed("the gates of `aoc run` go by their steps; use --step"))?;
    let verdict = engine.answer(dir, answer.step.or(named), &answer.option, &response, &user(environment)).await?;
    output::tell(format!("To go on, repeat `aoc run` with --run-id {}.", answer.run));
    Ok(Answered { run: answer.run, option: verdict.option, approved: verdict.approved })
}
