//! `--build`: a vigne's `setup` and tests, run as a vendangeur would run them.

use std::sync::Arc;

use async_trait::async_trait;
use pinard_config::TestStrategy;
use pinard_runner::Repository;
use pinard_types::{
    ActionError, Attempt, Broker, Checkout, Executor, ShellOutput, ShellSpec, Task, TranscriptEntry, Work,
};
use serde_json::Value;

use super::{checkup::Checkup, project::Fetched, report::Finding};
use crate::{
    commands::daemon::settings,
    failure::{Failure, Outcome},
    inside, output,
};

const LINES_SHOWN: usize = 20;

pub(super) async fn check(checkup: &Checkup<'_>, repository: &Repository, fetched: Fetched) -> Outcome<Finding> {
    let (Checkup { vignoble, environment, config, credentials, scratch, stop }, vigne) = (checkup, &repository.vigne);
    let own = repository.own_settings().await?;
    let setup = vigne.setup.clone().or(own.setup.clone());
    let tests = own.test_command(vigne).filter(|_| vigne.tests.strategy == TestStrategy::Local);
    if tests.is_none() && setup.is_none() {
        return Ok(Finding::Skipped("vignes.yaml gives it no `setup` and no `tests.command` to run".into()));
    }
    output::tell(format!("Building {}...", vigne.name));
    let (Fetched { run, branch, base }, mirror) = (fetched, repository.mirror().await?);
    stop.run_until_cancelled(repository.fetch_submodules(&base, &[])).await.transpose()?;
    let checkout = Checkout {
        mirror: vigne.name.to_string(),
        origin: repository.project().await?.http_url,
        is_on_github: false,
        remote_branches: mirror.remote_branches().await.map_err(Failure::failed)?,
        tags: mirror.tags().await.map_err(Failure::failed)?,
        snapshot: None,
        remembered: vec![],
        lfs_objects: repository.fetch_lfs_objects(&[base.to_string()].into(), None).await?,
        setup,
        setup_adds_hosts: vigne.setup.is_some(),
        has_foreign_code: false,
        default_branch: repository.default_branch().await?.into(),
        agent: vigne.agent.clone(),
        scans_for_secrets: false,
        identity: repository.session.identity(),
        branch: branch.into(),
        base: base.into(),
    };
    let task = Task {
        at: Attempt { run: run.clone(), step: 1, attempt: 1 },
        id: "doctor".into(),
        work: Work::Shell(ShellSpec { command: tests.unwrap_or("true").into(), ..ShellSpec::default() }),
        checkout: Some(checkout),
        sandbox: vigne.sandbox.clone(),
        env: Default::default(),
        timeout: config.limits.task_timeout,
    };
    let worker = settings::worker(vignoble, scratch.path(), config, credentials, environment)?;
    let worker = worker.with_program(inside::program()?);
    let outcome = worker.execute(task, Arc::new(NoBroker), stop.child_token()).await;
    worker.release(&run).await.map_err(Failure::failed)?;

    let ran: ShellOutput = serde_json::from_value(outcome.result.map_err(Failure::failed)?).map_err(Failure::failed)?;
    Ok(match tests {
        None => Finding::Ok("`setup` works, and there is no test command to run".into()),
        Some(command) if ran.success => Finding::Ok(format!("`{command}` passes")),
        Some(command) => Finding::Failed(format!(
            "`{command}` exits with {} before any change. If it passes outside the sandbox, give it what it lacks with \
             `setup`, `sandbox.read_only`, `sandbox.env` or `sandbox.home_files`.{}{}",
            ran.exit_code,
            last_lines(&ran.stdout),
            last_lines(&ran.stderr)
        )),
    })
}

fn last_lines(text: &str) -> String {
    let skipped = text.lines().count().saturating_sub(LINES_SHOWN);
    text.lines().skip(skipped).flat_map(|line| ["\n", line]).collect()
}

/// The build belongs to no run, so it may do nothing on the forge.
struct NoBroker;

#[async_trait]
impl Broker for NoBroker {
    async fn call(&self, _: &Attempt, action: &str, _: Value) -> Result<Value, ActionError> {
        Err(ActionError::Refused(format!("{action} needs a run, and `aoc doctor` starts none")))
    }

    async fn record(&self, _: &Attempt, _: TranscriptEntry) {}
}
