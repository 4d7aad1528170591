//! What the engine asks of the daemon for one run.

use std::sync::Arc;

use async_trait::async_trait;
use pinard_api::{
    AgentSpec, AgentWork, Event, RunId, TaskError, TaskOutcome, Work,
    action::{Action, Entry, Role},
};
use pinard_engine::{Host, Progress, StepRequest, StepWork};
use tokio_util::sync::CancellationToken;

use super::{Step, activity};
use crate::{
    actions,
    error::{Error, Result},
    estate::Estate,
    memory,
};

pub(super) struct RunHost {
    pub estate: Arc<Estate>,
    pub run: RunId,
}

#[async_trait]
impl Host for RunHost {
    async fn perform(&self, request: StepRequest, cancel: CancellationToken) -> TaskOutcome {
        let title = request.title.clone().unwrap_or(request.task.clone());
        let step = Step::new(&self.estate, request.at.clone(), title, request.env.clone(), cancel);
        let outcome = self.carry_out(&step, request).await;
        step.end();
        outcome.unwrap_or_else(|error| {
            let error = match error {
                Error::Task(error) => error,
                Error::Action(error) => TaskError::failed(error),
                Error::GitLab(error) => TaskError::failed(error),
                // Trouble with the disk or the set-up says nothing about the step, so it must not become its result.
                other => TaskError::blocked(other),
            };
            Err(error).into()
        })
    }

    async fn inbox(&self) -> Vec<Event> {
        self.report(self.estate.store.read(|state| state.inbox(&self.run)).map_err(Error::from)).unwrap_or_default()
    }

    async fn taken(&self, event: &str) {
        self.report(self.estate.change(|state| {
            state.update_run(&self.run, |run| run.activity.idle = false)?;
            state.take_event(&self.run, event)
        }));
    }

    fn progress(&self, progress: Progress) {
        match progress {
            Progress::GateOpened { step, gate } => _ = self.report(activity::ask(&self.estate, &self.run, step, gate)),
            Progress::Log { message } => tracing::info!("{}: {message}", self.run),
            Progress::Warning { message } => tracing::warn!("{}: {message}", self.run),
            Progress::Started { .. } | Progress::Finished { .. } => {}
        }
    }
}

impl RunHost {
    fn report<T>(&self, result: Result<T>) -> Option<T> {
        self.estate.report(&format!("run {}", self.run), result)
    }

    async fn carry_out(&self, step: &Step, request: StepRequest) -> Result<TaskOutcome> {
        tracing::info!("{}: step {}: {}", self.run, request.at.step, step.title);
        let work = match &request.work {
            StepWork::Action { name, args } => {
                step.show(None)?;
                let value = actions::perform(step, Action::parse(Role::Run, name, args.clone())?).await?;
                return Ok(TaskOutcome { snapshot: step.run()?.snapshot, ..Ok(value).into() });
            }
            StepWork::Shell(spec) => Work::Shell(spec.clone()),
            StepWork::Agent(spec) => Work::Agent(Box::new(self.brief(step, spec, &request)?)),
        };
        if self.estate.workers.available_permits() == 0 {
            step.show(Some("a free worker".into()))?;
        }
        let _slot =
            step.cancel.run_until_cancelled(self.estate.workers.acquire()).await.ok_or_else(TaskError::cancelled)?;
        step.show(None)?;
        step.execute(step.task(&request.task, work).await?).await
    }

    /// Everything that the agent is to know.
    fn brief(&self, step: &Step, spec: &AgentSpec, request: &StepRequest) -> Result<AgentWork> {
        let vigne = &step.site()?.vigne;
        let instructions =
            std::fs::read(self.estate.vignoble.vigne_dir(&vigne.name).join("VIGNE.md")).unwrap_or_default();
        let letters = self.estate.store.read(|state| state.letters_under(&step.key_prefix()))?;
        Ok(AgentWork {
            spec: spec.clone(),
            agent: vigne.agent.for_task(spec),
            model: spec.model.clone().unwrap_or(vigne.model.clone()),
            instructions: String::from_utf8_lossy(&instructions).into_owned(),
            inputs: (*request.inputs).clone(),
            earlier: request.earlier.clone(),
            already_done: letters
                .iter()
                .filter(|it| it.error.is_none())
                .map(|letter| letter.write.recalled())
                .collect(),
            memory: memory::index(&self.estate, &step.run()?, spec)?,
            actions: Entry::all(Role::Run).map(Entry::tool).collect(),
        })
    }
}
