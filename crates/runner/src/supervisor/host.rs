//! What the engine asks of the daemon for one run.

use std::sync::{Arc, OnceLock, atomic::Ordering};

use async_trait::async_trait;
use pinard_engine::{Host, Progress, StepRequest, StepWork};
use pinard_policy::{Need, budget, run, run::Input};
use pinard_types::{
    AgentChoice, AgentSpec, AgentWork, Event, Harness, ModelUsage, RunId, TaskError, TaskErrorKind, TaskOutcome, Work,
    action::{Action, Entry, Role},
    model::UNTIL_FURTHER_NOTICE,
};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::restarts;
use crate::{
    Error, Result, Secret, Services, actions, background, broker, memory, placement,
    placement::{Lease, Purpose},
    recovery,
    step::Step,
};

pub(super) struct RunHost {
    pub services: Arc<Services>,
    pub run: RunId,
    /// The run's. The engine performs steps on tasks of its own, which are outside it.
    pub span: tracing::Span,
    /// What the first task that was postponed needs.
    pub refused: OnceLock<Need>,
    /// Why a step is not started again. That needs a person at once, whatever else the run would wait for.
    pub given_up: OnceLock<String>,
}

#[async_trait]
impl Host for RunHost {
    async fn perform(&self, request: StepRequest, cancel: CancellationToken) -> TaskOutcome {
        let title = request.title.clone().unwrap_or(request.task.clone());
        let step = Step::new(&self.services, broker::for_step, request.at.clone(), title, request.env.clone(), cancel);
        let span = tracing::debug_span!(parent: &self.span, "step", number = step.at.step, attempt = step.at.attempt);
        let outcome = Box::pin(self.carry_out(&step, request).instrument(span)).await;
        step.end();
        let outcome = outcome.unwrap_or_else(|error| {
            let error = match error {
                Error::Task(lost) if lost.kind == TaskErrorKind::Lost => {
                    tracing::warn!("{}: {lost}; step {} starts again from the last snapshot", self.run, step.at.step);
                    self.postpone(&Need::Shell, lost)
                }
                Error::Task(error) if error.kind == TaskErrorKind::Unfit => TaskError::blocked(error),
                Error::Task(error) => error,
                Error::Action(error) => TaskError::failed(error),
                Error::Forge(error) => TaskError::failed(error),
                // Trouble with the disk or the set-up says nothing about the step, so it must not become its result.
                other => TaskError::blocked(other),
            };
            Err(error).into()
        });
        match restarts::end(&step, &outcome) {
            Err(Error::Task(refusal)) => {
                self.given_up.get_or_init(|| refusal.message.clone());
                Err(refusal).into()
            }
            // Trouble with the count is no reason to lose a result.
            counted => {
                self.report(counted);
                outcome
            }
        }
    }

    fn usage(&self, step: u64) -> Vec<ModelUsage> {
        let usage = self.services.store.read(|state| state.usage_of_step(&self.run, step));
        self.report(usage.map_err(Error::from)).unwrap_or_default()
    }

    async fn inbox(&self) -> Vec<Event> {
        self.report(self.open_inbox()).unwrap_or_default()
    }

    async fn taken(&self, event: &str) {
        self.report(self.services.change(|state| {
            state.transition(&self.run, Input::EventTaken)?;
            state.take_event(&self.run, event)
        }));
    }

    fn progress(&self, progress: Progress) {
        match progress {
            Progress::GateOpened { step, gate } => {
                _ = self.report(self.services.show(&self.run, run::Progress::GateOpened(step, gate)))
            }
            Progress::Log { message } => tracing::info!("{}: {message}", self.run),
            Progress::Warning { message } => tracing::warn!("{}: {message}", self.run),
            Progress::Started { .. } | Progress::Finished { .. } => {}
        }
    }
}

impl RunHost {
    fn report<T>(&self, result: Result<T>) -> Option<T> {
        self.services.report(&format!("run {}", self.run), result)
    }

    /// The inbox, without its comments once the run has had its rounds of review.
    fn open_inbox(&self) -> Result<Vec<Event>> {
        let mut inbox = self.services.store.read(|state| state.inbox(&self.run))?;
        if inbox.iter().any(budget::is_a_round) && self.services.budgets.hold(&self.run, &Need::Comments)?.is_some() {
            inbox.retain(|event| !budget::is_a_round(event));
        }
        Ok(inbox)
    }

    async fn carry_out(&self, step: &Step, request: StepRequest) -> Result<TaskOutcome> {
        tracing::info!("{}: step {}: {}", self.run, request.at.step, step.title);
        Box::pin(recovery::check_once(step)).await?;
        restarts::check(step)?;
        let mut work = match &request.work {
            StepWork::Action { name, args } => {
                step.show(None)?;
                restarts::begin(step)?;
                let value = actions::perform(step, Action::parse(Role::Run, name, args.clone())?).await?;
                return Ok(TaskOutcome { snapshot: step.run()?.snapshot().cloned(), ..Ok(value).into() });
            }
            StepWork::Shell(spec) => Work::Shell(spec.clone()),
            StepWork::Agent(spec) => Work::Agent(Box::new(self.brief(step, spec, &request)?)),
        };
        let need = match &work {
            Work::Agent(work) if work.funded => Need::Agent { provider: format!("the funders of {}", self.run) },
            Work::Agent(work) => Need::Agent { provider: format!("{} with {}", work.agent.harness, work.model) },
            Work::Shell(_) => Need::Shell,
        };
        if let Work::Agent(work) = &mut work {
            self.check(step, &need)?;
            add_background(step, work).await?;
        }
        let lease = self.admit(step, &need, request.label.as_deref()).await?;
        restarts::begin(step)?;
        let _at_work = self.services.tasks.begin(&step.at, step.cancel.clone());
        let outcome = Box::pin(lease.execute(step, step.task(&request.task, work).await?)).await?;
        self.settle(step, &need, outcome)
    }

    /// Waits for a worker, unless the task may not run at all just now.
    async fn admit<'a>(&self, step: &'a Step, need: &Need, label: Option<&str>) -> Result<Lease<'a>> {
        self.check(step, need)?;
        let lease = placement::lease(step, Purpose::Task(label)).await?;
        self.check(step, need)?;
        // An agent of another make may not use the relay, so it must not start on a key that is out of bounds.
        if matches!(need, Need::Agent { .. }) && step.meter.admit(step).is_err() {
            return Err(self.postpone(need, "who pays has changed").into());
        }
        if let Need::Agent { provider } = need
            && self.services.budgets.is_down(provider)
        {
            step.meter.probes.get_or_init(|| provider.clone());
        }
        step.show(None).map(|()| lease)
    }

    fn check(&self, step: &Step, need: &Need) -> Result<()> {
        let Some(hold) = self.services.budgets.hold(&self.run, need)? else { return Ok(()) };
        self.services.transition(&self.run, Input::Postponed(step.title.clone()))?;
        Err(self.postpone(need, hold.waiting_for()).into())
    }

    /// Takes note of what a task's end says about the budgets and the provider.
    fn settle(&self, step: &Step, need: &Need, mut outcome: TaskOutcome) -> Result<TaskOutcome> {
        let Need::Agent { provider } = need else { return Ok(outcome) };
        if let Err(TaskError { kind: TaskErrorKind::KeyRefused, message }) = &outcome.result {
            self.services.refused.lock().insert(Secret::ModelKey);
            outcome.result = Err(TaskError::postponed(message, Some(UNTIL_FURTHER_NOTICE)));
        }
        match &outcome.result {
            Err(error @ TaskError { kind: TaskErrorKind::Postponed { retry_after, .. }, message }) => {
                step.meter.provider_failed(error, outcome.usage);
                self.services.budgets.provider_failed(provider, &self.run, message, *retry_after);
                outcome.result = Err(self.postpone(need, message));
            }
            Err(TaskError { kind: TaskErrorKind::Cancelled | TaskErrorKind::Blocked, .. }) if step.meter.ran_out() => {
                outcome.result = Err(self.postpone(need, "the budget is spent"));
            }
            Err(TaskError { kind: TaskErrorKind::Cancelled, .. }) => {}
            // Whatever else may be wrong, the others have no more reason to wait for this one.
            _ if step.meter.probes.get().is_some() => {
                _ = self.report(self.services.budgets.provider_answered(provider))
            }
            _ => {}
        }
        Ok(outcome)
    }

    /// The error that has the engine leave the step for a later drive.
    fn postpone(&self, need: &Need, why: impl ToString) -> TaskError {
        self.refused.get_or_init(|| need.clone());
        TaskError::postponed(why, None)
    }

    /// What the agent is to know, but for its background.
    fn brief(&self, step: &Step, spec: &AgentSpec, request: &StepRequest) -> Result<AgentWork> {
        let vigne = &step.repository()?.vigne;
        let entries = self.services.store.read(|state| state.entries_under(&step.key_prefix()))?;
        let funded = self.services.budgets.ledger(&self.run)?.capsule.is_some();
        step.meter.is_funded.store(funded, Ordering::SeqCst);
        let agent = vigne.agent.for_task(spec);
        Ok(AgentWork {
            spec: spec.clone(),
            // Any other agent would use the key of the machine that it is on.
            agent: if funded { AgentChoice { harness: Harness::Builtin, ..agent } } else { agent },
            funded,
            model: spec.model.clone().unwrap_or(vigne.model.clone()),
            instructions: self.services.vignoble.instructions(vigne)?,
            inputs: (*request.inputs).clone(),
            background: String::new(),
            responses: request.responses.clone(),
            earlier: request.earlier.clone(),
            already_done: entries.iter().filter(|it| it.error.is_none()).map(|entry| entry.write.recalled()).collect(),
            memory: vec![],
            actions: Entry::all(Role::Run).filter(|action| spec.is_offered(action)).map(Entry::tool).collect(),
        })
    }
}

/// Adds what has to be read from the forge, and the memory that bears on all of it.
async fn add_background(step: &Step, work: &mut AgentWork) -> Result<()> {
    let include = &work.spec.include;
    if include.issue || include.mr {
        work.background = step.through_outages(|| background::for_prompt(step, include)).await?;
    }
    work.memory = memory::index(&step.services, &step.run()?, format!("{}\n{}", work.spec.prompt, work.background))?;
    Ok(())
}
