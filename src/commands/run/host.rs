//! Carrying out a run's steps in the current folder.

use std::sync::Arc;

use async_trait::async_trait;
use pinard_config::{Config, Credentials, Environment, Limits, Vignoble};
use pinard_engine::{Host, Progress, RunDir, StepRequest, StepWork};
use pinard_types::{
    ActionError, AgentChoice, AgentWork, Attempt, Broker, BrokerRequest, Event, Executor, Harness, Isolation,
    ModelUsage, Network, SandboxSettings, SystemClock, Task, TaskError, TaskOutcome, TranscriptEntry, Work,
    action::{Action, Done, Role},
};
use pinard_worker::{Folders, InPlace, Worker};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Display;
use crate::{
    failure::{Failure, Outcome},
    inside, model,
};

pub struct LocalHost {
    pub display: Arc<Display>,
    worker: Worker,
    broker: Arc<LocalBroker>,
    agent: AgentChoice,
    model: String,
    sandbox: SandboxSettings,
}

/// Keeps transcripts, and has no forge behind it.
struct LocalBroker {
    dir: RunDir,
    display: Arc<Display>,
}

impl LocalHost {
    pub fn new(
        dir: &RunDir,
        agent: Option<Harness>,
        model: Option<&str>,
        (kind, network): (Isolation, Option<Network>),
        display: Arc<Display>,
        environment: &Environment,
    ) -> Outcome<Self> {
        // A vignes.yaml that merely lies around is not read: it could send any key to any address.
        let (models, usual_agent, usual) = match environment.get("AOC_CONFIG") {
            Some(_) => {
                Config::load(&Vignoble::find(environment)?, environment).map(|it| (it.models, it.agent, it.sandbox))?
            }
            None => (model::from_variables(model, environment)?, Harness::Builtin, SandboxSettings::default()),
        };
        let network = match (network, usual.network) {
            (Some(Network::Allow(given)), Network::Allow(usual)) => Network::Allow([usual, given].concat()),
            (given, usual) => given.unwrap_or(usual),
        };
        let here = &environment.current_dir;
        let runs = dir.path().parent().filter(|runs| !here.starts_with(runs)).unwrap_or(dir.path());
        let folders = Folders::InPlace(InPlace {
            dir: here.clone(),
            writable: vec![dir.path().join("artifacts")],
            hidden: [vec![runs.to_owned()], Credentials::files_with_secrets(environment)].concat(),
        });
        let agent = models.serving(agent.unwrap_or(usual_agent));
        Ok(Self {
            worker: Worker::new(folders, model::connect(&models, environment)?, Arc::new(SystemClock))
                .with_program(inside::program()?),
            broker: Arc::new(LocalBroker { dir: dir.clone(), display: display.clone() }),
            agent: AgentChoice { named_model: model.map(str::to_owned).or(agent.named_model), ..agent },
            model: model
                .map(str::to_owned)
                .or(models.worker)
                .ok_or_else(|| Failure::usage("choose a model with --model"))?,
            display,
            sandbox: SandboxSettings { kind, network, limits: usual.limits, ..SandboxSettings::default() },
        })
    }
}

#[async_trait]
impl Host for LocalHost {
    async fn perform(&self, step: StepRequest, cancel: CancellationToken) -> TaskOutcome {
        let (timeout, work) = match step.work {
            StepWork::Action { name, args } => {
                return self.broker.call(&step.at, &name, args).await.map_err(TaskError::failed).into();
            }
            StepWork::Shell(spec) => (spec.timeout, Work::Shell(spec)),
            StepWork::Agent(spec) => {
                let work = AgentWork {
                    model: spec.model.clone().unwrap_or(self.model.clone()),
                    agent: self.agent.for_task(&spec),
                    spec: *spec,
                    instructions: String::new(),
                    inputs: (*step.inputs).clone(),
                    background: String::new(),
                    responses: step.responses,
                    earlier: step.earlier,
                    funded: false,
                    already_done: vec![],
                    memory: vec![],
                    actions: vec![],
                };
                (work.spec.timeout, Work::Agent(Box::new(work)))
            }
        };
        let task = Task {
            at: step.at,
            id: step.task,
            work,
            checkout: None,
            sandbox: self.sandbox.clone(),
            env: step.env,
            timeout: timeout.unwrap_or(Limits::default().task_timeout),
        };
        self.worker.execute(task, self.broker.clone(), cancel).await
    }

    fn usage(&self, step: u64) -> Vec<ModelUsage> {
        let usage = self.broker.dir.transcribed_usage(|number| number == step);
        let warn = |error: &_| self.display.show(Progress::Log { message: format!("the usage is unknown: {error}") });
        usage.inspect_err(warn).unwrap_or_default().remove(&step).unwrap_or_default()
    }

    async fn inbox(&self) -> Vec<Event> {
        vec![]
    }

    fn progress(&self, progress: Progress) {
        self.display.show(progress);
    }
}

#[async_trait]
impl Broker for LocalBroker {
    async fn call(&self, _: &Attempt, action: &str, args: Value) -> Result<Value, ActionError> {
        match Action::parse(Role::Run, action, args)? {
            Action::Notify(notify) => {
                self.display.show(Progress::Log { message: notify.message });
                Ok(json!(Done {}))
            }
            _ => Err(ActionError::Refused(format!(
                "the action {action} needs a forge, and `aoc run` has none; start the process with `aoc spawn`, or try \
                 it with --dry-run"
            ))),
        }
    }

    async fn request(&self, _: &Attempt, request: BrokerRequest) -> Result<Value, ActionError> {
        let BrokerRequest::RefusedHosts { hosts } = request else {
            return Err(ActionError::Refused(
                "this run has no forge behind it; start the process with `aoc spawn`".into(),
            ));
        };
        let flags: String = hosts.iter().map(|host| format!(" --allow-host {host}")).collect();
        self.display.show(Progress::Log {
            message: format!("The sandbox refused hosts. To allow those that you trust, add{flags}"),
        });
        Ok(Value::Null)
    }

    async fn record(&self, at: &Attempt, entry: TranscriptEntry) {
        self.display.follow(at.step, &entry);
        if let Err(error) = self.dir.transcribe(at, &entry, jiff::Timestamp::now()) {
            self.display.show(Progress::Log { message: format!("the transcript is incomplete: {error}") });
        }
    }
}
