//! The executor of `aoc worker`: the daemon's own kind, with the settings that each task brings.

use std::{path::PathBuf, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use pinard_config::{Environment, Models};
use pinard_types::{
    Broker, Cache, Executor, Harness, Isolation, Model, ModelService, Network, RunId, SystemClock, Task, TaskError,
    TaskOutcome, Work,
};
use pinard_worker::{Folders, Managed, Worker};
use tokio_util::sync::CancellationToken;

use crate::{
    failure::{Failure, Outcome},
    inside, model,
};

/// What a machine's owner holds every task to, whatever the vignoble's settings say.
#[derive(clap::Args, Default)]
pub struct Restrictions {
    /// Run every task in bubblewrap, even if its vigne has `sandbox: none`
    #[arg(long)]
    require_sandbox: bool,
    /// Give no task the network; implies --require-sandbox
    #[arg(long)]
    no_network: bool,
    /// Give no task the variables, folders, home files and hosts that its vigne asks for; implies --require-sandbox
    #[arg(long)]
    no_host_access: bool,
    /// The longest that a task may take, such as 20m
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    task_timeout: Option<Duration>,
    /// Ask the model at this address, whatever `models.base_url` says
    #[arg(long, value_name = "URL")]
    base_url: Option<url::Url>,
    /// The variable with this machine's model key, in place of `models.api_key_env`
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
}

impl Restrictions {
    pub fn needs_the_sandbox(&self) -> bool {
        self.require_sandbox || self.no_network || self.no_host_access
    }

    fn apply(&self, mut task: Task) -> Task {
        let sandbox = &mut task.sandbox;
        if self.needs_the_sandbox() {
            sandbox.kind = Isolation::Bubblewrap;
        }
        if self.no_network {
            sandbox.network = Network::Closed;
        }
        if self.no_host_access {
            (sandbox.env, sandbox.read_only, sandbox.home_files, sandbox.rootfs) = Default::default();
            // A host that is allowed by name may be this machine, or one on its network.
            if sandbox.network != Network::Closed {
                sandbox.network = Network::default();
            }
            if matches!(sandbox.cache, Cache::Folder(_)) {
                sandbox.cache = Cache::Managed;
            }
        }
        task.timeout = self.task_timeout.map_or(task.timeout, |longest| task.timeout.min(longest));
        if let Work::Agent(work) = &mut task.work {
            let service = &mut work.agent.service;
            service.base_url = self.base_url.as_ref().map(url::Url::to_string).or(service.base_url.take());
            service.key_variable = self.api_key_env.clone().or(service.key_variable.take());
            if let (Harness::Custom { env, .. }, true) = (&mut work.agent.harness, self.no_host_access) {
                env.retain(|name| Some(name) == self.api_key_env.as_ref());
            }
        }
        task
    }
}

pub struct WorkerExecutor {
    folders: Managed,
    environment: Environment,
    restrictions: Restrictions,
    program: PathBuf,
    /// The worker for the model service that the last agent task named. Each succeeds the one before.
    current: Mutex<(Option<ModelService>, Arc<Worker>)>,
}

impl WorkerExecutor {
    /// Clears away what an earlier worker left: its runs have gone on elsewhere.
    pub async fn new(folders: Managed, environment: Environment, restrictions: Restrictions) -> Outcome<Self> {
        let program = inside::program()?;
        let unused = model::connect(&model::from_variables(None, &Environment::default())?, &Environment::default())?;
        let worker = worker(&folders, &environment, &program, unused);
        worker.release_all().await.map_err(Failure::failed)?;
        Ok(Self { folders, environment, restrictions, program, current: Mutex::new((None, Arc::new(worker))) })
    }

    fn worker_for(&self, work: Option<&Work>) -> Outcome<Arc<Worker>> {
        let mut current = self.current.lock();
        if let Some(Work::Agent(work)) = work
            && work.agent.harness == Harness::Builtin
            && !work.funded
            && current.0.as_ref() != Some(&work.agent.service)
        {
            let ModelService { provider, key_variable: api_key_env, base_url, settings } = work.agent.service.clone();
            let models = Models {
                provider,
                worker: None,
                is_worker_named: false,
                api_key_env,
                base_url,
                settings,
                prices: Default::default(),
            };
            model::require_key(&models, &self.environment)?;
            let next =
                worker(&self.folders, &self.environment, &self.program, model::connect(&models, &self.environment)?);
            *current = (Some(work.agent.service.clone()), Arc::new(next.succeeding(&current.1)));
        }
        Ok(current.1.clone())
    }
}

fn worker(folders: &Managed, environment: &Environment, program: &std::path::Path, model: Arc<dyn Model>) -> Worker {
    let worker = Worker::new(Folders::Managed(folders.clone()), model, Arc::new(SystemClock));
    worker.with_variables(environment.variables.clone()).with_program(program.to_owned())
}

#[async_trait]
impl Executor for WorkerExecutor {
    async fn execute(&self, task: Task, broker: Arc<dyn Broker>, cancel: CancellationToken) -> TaskOutcome {
        let task = self.restrictions.apply(task);
        if task.sandbox.kind == Isolation::None {
            static ONCE: std::sync::Once = std::sync::Once::new();
            let warning =
                "the sandbox is off for a task, so its agent can read all that you can; see --require-sandbox";
            ONCE.call_once(|| tracing::warn!("{warning}"));
        }
        match self.worker_for(Some(&task.work)) {
            Ok(worker) => worker.execute(task, broker, cancel).await,
            Err(failure) => Err(TaskError::blocked(failure.message())).into(),
        }
    }

    async fn release(&self, run: &RunId) -> Result<(), TaskError> {
        self.worker_for(None).map_err(|failure| TaskError::blocked(failure.message()))?.release(run).await
    }
}

#[cfg(test)]
mod tests {
    use pinard_types::{Attempt, SandboxSettings, ShellSpec};

    use super::*;

    #[test]
    fn a_workers_flags_tighten_a_task_and_never_loosen_it() {
        let names = || vec!["X".to_owned()];
        let (kind, cache) = (Isolation::None, Cache::Folder("~".into()));
        let task = Task {
            at: Attempt { run: "r".parse().unwrap(), step: 1, attempt: 1 },
            id: "t".into(),
            work: Work::Shell(ShellSpec::default()),
            checkout: None,
            sandbox: SandboxSettings {
                kind,
                env: names(),
                read_only: names(),
                home_files: names(),
                cache,
                network: Network::Open,
                rootfs: names().pop(),
                limits: Default::default(),
            },
            env: Default::default(),
            timeout: Duration::from_secs(60),
        };
        let lax = Restrictions { task_timeout: Some(Duration::MAX), ..Restrictions::default() };
        assert_eq!(lax.apply(task.clone()), task);

        let task_timeout = Some(Duration::from_secs(5));
        let tight = Restrictions { no_network: true, no_host_access: true, task_timeout, ..lax }.apply(task);
        assert_eq!(
            tight.sandbox,
            SandboxSettings { cache: Cache::Managed, network: Network::Closed, ..SandboxSettings::default() }
        );
        assert_eq!(Some(tight.timeout), task_timeout);
    }
}
