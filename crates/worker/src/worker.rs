//! The executor: readies a place, runs the task there, and snapshots it.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use pinard_git::Mirror;
use pinard_types::{
    Broker, BrokerRequest, Clock, Executor, Isolation, Model, Network, RunId, SandboxSettings, Task, TaskError,
    TaskErrorKind, TaskOutcome, Work,
};
use tempfile::TempDir;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Folders, InPlace, Managed,
    agent::{self, AgentContext},
    cache,
    egress::{Egress, SharedTraffic},
    home,
    home_files::HomeFiles,
    in_place,
    listener::{self, SocketFolder},
    network::{self, AllowedHosts},
    removal, request_handler,
    secrets::{self, Mask, Masked, Secret},
    settings::{self, User},
    setup::Setup,
    shell,
    task_environment::{self, TaskEnvironment, io_error},
    worktree::{self, Worktree},
};

/// Checks that commands can be run that way here. The error gives the cause and the remedy.
pub async fn probe(isolation: Isolation) -> Result<(), TaskError> {
    pinard_sandbox::probe(settings::kind(isolation)).await.map_err(task_environment::task_error)
}

/// Carries out agent and shell tasks on this machine.
pub struct Worker {
    folders: Folders,
    model: Arc<dyn Model>,
    clock: Arc<dyn Clock>,
    pub(crate) user: User,
    artifacts: Arc<Artifacts>,
    program: Option<PathBuf>,
    runs: Arc<Mutex<HashMap<RunId, Arc<Run>>>>,
}

type Artifacts = dyn Fn(&RunId) -> Option<PathBuf> + Send + Sync;

/// What the tasks of one run share.
#[derive(Default)]
struct Run {
    tasks: TaskTracker,
    released: CancellationToken,
    /// Held while the place is readied or snapshotted, and never while a task works: a task may be waiting for another.
    state: tokio::sync::Mutex<State>,
}

#[derive(Default)]
struct State {
    home: home::Prepared,
    home_files: HomeFiles,
    /// The cache that the private home leads to.
    cache: Option<PathBuf>,
    worktree: worktree::Known,
    borrowed: Option<InPlaceState>,
}

/// What the parts of one attempt share.
struct Shared {
    broker: Masked,
    secrets: Vec<Secret>,
    traffic: SharedTraffic,
}

/// What a run in the user's own folder settles at its first task.
struct InPlaceState {
    home: TempDir,
    scratch: TempDir,
    /// Not looked for again, so that a repository that the run itself makes stays writable to it.
    repository: Vec<PathBuf>,
}

impl Worker {
    /// It touches nothing until the first task.
    pub fn new(folders: Folders, model: Arc<dyn Model>, clock: Arc<dyn Clock>) -> Self {
        Self {
            folders,
            model,
            clock,
            user: User::current(),
            artifacts: Arc::new(|_| None),
            program: None,
            runs: Arc::default(),
        }
    }

    /// Lets the tasks in a run's worktree also write to the folder that `artifacts` finds for that run.
    pub fn with_artifacts(self, artifacts: impl Fn(&RunId) -> Option<PathBuf> + Send + Sync + 'static) -> Self {
        Self { artifacts: Arc::new(artifacts), ..self }
    }

    /// Gives tasks the `aoc` program, through which `git`, `glab`, `gh` and other agents reach the broker.
    pub fn with_program(self, program: PathBuf) -> Self {
        Self { program: Some(program), ..self }
    }

    /// The worker with these variables in place of this process's.
    pub fn with_variables(self, variables: BTreeMap<String, String>) -> Self {
        Self { user: User { variables }, ..self }
    }

    /// The worker in the place of `old`, whose tasks may still be at work in the same worktrees.
    pub fn succeeding(self, old: &Self) -> Self {
        Self { runs: old.runs.clone(), ..self }
    }

    /// What the proxy lets a vigne's tasks reach. `setup` is the vigne's name with its command.
    pub async fn allowed_hosts(&self, sandbox: &SandboxSettings, setup: Option<(&str, &str)>) -> AllowedHosts {
        let setup = self
            .managed()
            .zip(setup)
            .and_then(|(folders, (vigne, setup))| network::of_setup(&folders.homes, vigne, setup));
        AllowedHosts { setup, ..AllowedHosts::find(&self.user, sandbox, None).await.0 }
    }

    /// Removes what an earlier process kept for any run. The caches stay.
    pub async fn release_all(&self) -> Result<(), TaskError> {
        let homes =
            self.managed().into_iter().flat_map(|folders| std::fs::read_dir(&folders.homes)).flatten().flatten();
        let runs: Vec<RunId> = homes.filter_map(|home| home.file_name().to_str()?.parse().ok()).collect();
        for run in &runs {
            self.release(run).await?;
        }
        Ok(())
    }

    async fn carry_out(
        &self,
        run: &Run,
        task: &Task,
        shared: &Shared,
        cancel: CancellationToken,
    ) -> Result<TaskOutcome, TaskError> {
        let mut state = cancel.run_until_cancelled(run.state.lock()).await.ok_or_else(TaskError::cancelled)?;
        match (&self.folders, &task.checkout) {
            (Folders::InPlace(folders), None) => {
                let mut environment = self.borrow(folders, task, &mut state, cancel)?;
                home::prepare(&mut environment, &self.user, &task.sandbox, &mut state.home).await?;
                state.home_files.install(&self.user, &task.sandbox, &environment).await?;
                environment.egress = self.egress(task, shared, None).await;
                drop(state);
                Ok(self.work(&self.with_sockets(&environment, &std::env::temp_dir(), task)?, task, shared, None).await)
            }
            (Folders::Managed(folders), Some(checkout)) => {
                let mut worktree = Worktree::new(folders, &self.user, task, checkout, cancel)?;
                worktree.artifacts = (self.artifacts)(&task.at.run);
                worktree.environment.program.clone_from(&self.program);
                worktree.environment.confinement.writable.extend(worktree.artifacts.clone());
                // No run's id starts with a dot.
                let managed = folders.homes.join(".caches").join(&checkout.mirror);
                let cache = cache::open(&mut worktree.environment, &self.user, &task.sandbox.cache, managed)?;
                // With no sandbox, git in the worktree relies on any object that it finds in the mirror.
                let _in_use = if worktree.lender().is_none() { Some(worktree.mirror.in_use().await) } else { None };
                worktree.prepare(&mut state.worktree).await?;
                home::prepare(&mut worktree.environment, &self.user, &task.sandbox, &mut state.home).await?;
                state.home_files.install(&self.user, &task.sandbox, &worktree.environment).await?;
                if let Some(folder) = cache.filter(|folder| state.cache.as_ref() != Some(folder)) {
                    cache::link(&worktree.environment, &folder).await?;
                    state.cache = Some(folder);
                }
                let project = checkout.remote_branches.get(&checkout.default_branch).map(|tip| (&worktree.mirror, tip));
                worktree.environment.egress = self.egress(task, shared, project).await;
                if let Some(command) = &checkout.setup {
                    Box::pin(Setup { command, task, folders, user: &self.user }.run(&mut worktree, &state.worktree))
                        .await?;
                }
                worktree.touch()?;
                let before = worktree.before_reading(task, &mut state.worktree).await?;
                let environment = self.with_sockets(&worktree.environment, worktree.private(), task)?;
                let (working, folder) = (state.worktree.connect(), worktree.hold()?);
                drop(state);
                let mut outcome = self.work(&environment, task, shared, worktree.lender()).await;
                drop((working, environment));
                match worktree.external_failure(&folder, &task.work, &outcome).await {
                    Some(external_failure) => outcome.result = Err(external_failure),
                    None => worktree.wait_for_room().await,
                }
                if worktree.is_stopped_on_a_full_disk() {
                    return Ok(TaskOutcome { result: Err(TaskError::cancelled()), ..outcome });
                }
                let known = &mut run.state.lock().await.worktree;
                let updated = worktree.update_baseline(&task.work, before, known).await;
                let snapshot = worktree.keep(known).await;
                if let (Ok(_), Ok(_), Err(error)) = (&outcome.result, &snapshot, updated) {
                    outcome.result = Err(error);
                }
                if let (Ok(result), Ok(snapshot), true) = (&mut outcome.result, &snapshot, checkout.scans_for_secrets) {
                    match Box::pin(secrets::scan(&worktree.mirror, checkout, &snapshot.head, &shared.secrets)).await {
                        Ok(found) => result["secrets"] = found.into(),
                        Err(error) => outcome.result = Err(error),
                    }
                }
                Ok(with_snapshot(outcome, snapshot))
            }
            (Folders::InPlace(_), Some(_)) => Err(TaskError::blocked("this worker has no mirrors to check out from")),
            (Folders::Managed(_), None) => Err(TaskError::blocked("this worker needs a repository for every task")),
        }
    }

    async fn egress(&self, task: &Task, shared: &Shared, project: Option<(&Mirror, &String)>) -> Option<Egress> {
        let SandboxSettings { kind: Isolation::Bubblewrap, network: Network::Allow(_), .. } = task.sandbox else {
            return None;
        };
        Some(Egress::new(
            Box::pin(AllowedHosts::find(&self.user, &task.sandbox, project)).await,
            shared.traffic.clone(),
        ))
    }

    fn borrow(
        &self,
        folders: &InPlace,
        task: &Task,
        state: &mut State,
        cancel: CancellationToken,
    ) -> Result<TaskEnvironment, TaskError> {
        let dir = folders.dir.canonicalize().map_err(io_error(&folders.dir))?;
        let borrowed = match &mut state.borrowed {
            Some(borrowed) => borrowed,
            empty => empty.insert(InPlaceState {
                home: TempDir::with_prefix("pinard-home-").map_err(io_error(&std::env::temp_dir()))?,
                scratch: TempDir::with_prefix("pinard-tmp-").map_err(io_error(&std::env::temp_dir()))?,
                repository: in_place::repository_paths(&dir, self.user.home()),
            }),
        };
        let mut confinement = self.user.confinement(&task.sandbox, borrowed.home.path())?;
        confinement.read_only.extend_from_slice(&borrowed.repository);
        confinement.writable = [&folders.writable[..], std::slice::from_ref(&dir)].concat();
        confinement.hidden.extend_from_slice(&folders.hidden);
        let environment =
            TaskEnvironment::new(dir, borrowed.scratch.path().into(), confinement, &self.user, task, cancel);
        Ok(TaskEnvironment { program: self.program.clone(), ..environment })
    }

    /// The environment as the task works in it: with its quota, and a new socket folder in `parent` that lasts as long.
    fn with_sockets(
        &self,
        environment: &TaskEnvironment,
        parent: &Path,
        task: &Task,
    ) -> Result<TaskEnvironment, TaskError> {
        let mut environment = TaskEnvironment { quota: Some(environment.new_quota()), ..environment.clone() };
        let Some(program) = &self.program else { return Ok(environment) };
        let sockets = SocketFolder::create(parent, program).map_err(io_error(parent))?;
        if task.checkout.as_ref().is_some_and(|checkout| checkout.is_on_github) {
            sockets.add_name(program, "gh").map_err(io_error(parent))?;
        }
        environment.confinement.read_only.extend([sockets.path().to_owned(), program.clone()]);
        environment.confinement.programs = Some(sockets.programs());
        environment.env.insert(listener::SOCKETS_VARIABLE.into(), sockets.path().display().to_string());
        Ok(TaskEnvironment { sockets: Some(Arc::new(sockets)), ..environment })
    }

    /// Does the task's work, and meanwhile answers its programs.
    async fn work(
        &self,
        environment: &TaskEnvironment,
        task: &Task,
        Shared { broker, .. }: &Shared,
        mirror: Option<&Mirror>,
    ) -> TaskOutcome {
        let Some(sockets) = &environment.sockets else { return self.run(environment, task, broker).await };
        let listener = match sockets.open(request_handler::SOCKET) {
            Ok(listener) => listener,
            Err(error) => return Err(io_error(sockets.path())(error)).into(),
        };
        tokio::select! {
            outcome = self.run(environment, task, broker) => outcome,
            never = request_handler::serve(&listener, &task.at, broker, mirror) => match never {},
        }
    }

    async fn run(&self, environment: &TaskEnvironment, task: &Task, broker: &Masked) -> TaskOutcome {
        let limit = |wanted: Option<Duration>| wanted.map_or(task.timeout, |wanted| wanted.min(task.timeout));
        match &task.work {
            Work::Shell(spec) => Box::pin(shell::run(environment, spec, limit(spec.timeout))).await.into(),
            Work::Agent(work) => {
                let with = AgentContext {
                    user: &self.user,
                    model: &*self.model,
                    clock: &*self.clock,
                    broker,
                    mask: &broker.mask,
                    instructions_at: self.default_branch_for(task),
                };
                agent::run(environment, task, work, limit(work.spec.timeout), with).await
            }
        }
    }

    /// The mirror and the default branch's tip, if the worktree holds somebody's unmerged change.
    fn default_branch_for<'a>(&self, task: &'a Task) -> Option<(Mirror, &'a str)> {
        let checkout = task.checkout.as_ref().filter(|checkout| checkout.has_foreign_code)?;
        let mirror = Mirror::at(self.managed()?.mirrors.join(format!("{}.git", checkout.mirror)));
        Some((mirror, checkout.remote_branches.get(&checkout.default_branch).map_or("", String::as_str)))
    }

    fn managed(&self) -> Option<&Managed> {
        if let Folders::Managed(folders) = &self.folders { Some(folders) } else { None }
    }
}

/// A result counts only with its snapshot. A task that will run again keeps the reason for that.
fn with_snapshot(outcome: TaskOutcome, snapshot: Result<pinard_types::Snapshot, TaskError>) -> TaskOutcome {
    let result = match (outcome.result, &snapshot) {
        (Ok(_), Err(error)) => Err(error.clone()),
        (Err(first), Err(error)) if first.kind == TaskErrorKind::Failed => {
            Err(TaskError { kind: error.kind, message: format!("{first}. Also, {error}") })
        }
        (result, _) => result,
    };
    TaskOutcome { result, snapshot: snapshot.ok(), usage: outcome.usage }
}

#[async_trait]
impl Executor for Worker {
    async fn execute(&self, task: Task, broker: Arc<dyn Broker>, cancel: CancellationToken) -> TaskOutcome {
        let run = Arc::clone(self.runs.lock().entry(task.at.run.clone()).or_default());
        let _counted = run.tasks.token();
        if cancel.is_cancelled() {
            return Err(TaskError::cancelled()).into();
        }
        let stop = run.released.child_token();
        let secrets = secrets::of(&task, &self.user);
        let shared =
            Shared { broker: Masked { mask: Mask::of(&secrets), broker }, secrets, traffic: SharedTraffic::default() };
        let mut working = Box::pin(self.carry_out(&run, &task, &shared, stop.clone()));
        let outcome = tokio::select! {
            outcome = &mut working => outcome,
            () = cancel.cancelled() => {
                stop.cancel();
                working.await
            }
        };
        let hosts: Vec<_> = shared.traffic.lock().refused.keys().cloned().collect();
        if !hosts.is_empty() {
            // The command's own output has said so too.
            let _ = shared.broker.request(&task.at, BrokerRequest::RefusedHosts { hosts }).await;
        }
        shared.broker.mask.outcome(outcome.unwrap_or_else(|error| Err(error).into()))
    }

    async fn release(&self, id: &RunId) -> Result<(), TaskError> {
        let run = Arc::clone(self.runs.lock().entry(id.clone()).or_default());
        run.released.cancel();
        run.tasks.close();
        run.tasks.wait().await;
        let mut state = run.state.lock().await;
        self.runs.lock().remove(id);
        if let Some(borrowed) = state.borrowed.take() {
            removal::remove(borrowed.home.path()).await?;
            removal::remove(borrowed.scratch.path()).await?;
        }
        match self.managed() {
            Some(folders) => worktree::remove(folders, id).await,
            None => Ok(()),
        }
    }
}
