//! `aoc answer`

use std::{path::PathBuf, sync::Arc};

use pinard_api::{
    RunId, SystemClock,
    action::{Action, Answer, Answered},
};
use pinard_config::{Environment, Vignoble};
use pinard_daemon::Offline;
use pinard_engine::{Engine, RunDir};

use super::{Context, run};
use crate::{
    failure::{Failure, Outcome},
    link, output,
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
    /// The gate's step, when several are open; by default the oldest
    #[arg(long, value_name = "NUMBER")]
    step: Option<u64>,
    /// Where `aoc run` keeps the run
    #[arg(long, value_name = "FOLDER")]
    runs_dir: Option<PathBuf>,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let dir = run::run_dir(self.runs_dir.as_deref(), &self.run, environment);
        let is_local = dir.exists() || self.runs_dir.is_some();
        let answer = Answer { run: self.run, option: self.option, response: self.response, step: self.step, by: None };
        let answered = match Vignoble::find(environment) {
            Ok(vignoble) if !is_local || is_the_daemons(&dir, &vignoble) => {
                in_vignoble(&vignoble, answer, environment).await?
            }
            _ => in_journal(&dir, answer, environment).await?,
        };
        output::report(json, &answered, format!("Answered {}: {}", answered.run, answered.option));
        Ok(())
    }
}

fn is_the_daemons(dir: &RunDir, vignoble: &Vignoble) -> bool {
    dir.path().canonicalize().is_ok_and(|path| path.starts_with(vignoble.root.join("parcelles")))
}

async fn in_vignoble(vignoble: &Vignoble, answer: Answer, environment: &Environment) -> Outcome<Answered> {
    if pinard_daemon::is_running(vignoble) {
        return link::act(environment, Action::Answer(answer)).await;
    }
    let answered = Offline::open(vignoble)?.answer(answer, run::user(environment))?;
    output::tell("No daemon is running; the run goes on when one starts.");
    Ok(answered)
}

async fn in_journal(dir: &RunDir, answer: Answer, environment: &Environment) -> Result<Answered, Failure> {
    let (engine, response) = (Engine::new(Arc::new(SystemClock)), answer.response.unwrap_or_default());
    let verdict = engine.answer(dir, answer.step, &answer.option, &response, &run::user(environment)).await?;
    output::tell(format!("To go on, repeat `aoc run` with --run-id {}.", answer.run));
    Ok(Answered { run: answer.run, option: verdict.option, approved: verdict.approved })
}
