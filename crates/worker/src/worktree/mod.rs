//! A run's private clone, which borrows the mirror's objects.

mod baseline;
mod external_failure;
mod layout;
mod lfs;
mod objects;
mod snapshot;
mod submodules;

use std::{
    collections::BTreeSet,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use pinard_git::Mirror;
use pinard_sandbox::{Command, Confinement, Ending};
use pinard_types::{Checkout, Identity, RunId, Snapshot, Task, TaskError, TaskErrorKind, check_branch, check_name};
use tokio_util::sync::CancellationToken;

use self::layout::Layout;
use crate::{
    Managed,
    egress::Egress,
    own_commands::CommandResult,
    removal,
    settings::User,
    shell::with_lines,
    task_environment::{TaskEnvironment, failure, io_error},
};

const CREATE: &str = concat!(include_str!("prelude.sh"), include_str!("create.sh"));
const PREPARE: &str = concat!(include_str!("prelude.sh"), include_str!("prepare.sh"));

/// How the scripts say that the worktree is no longer the clone that was made.
const DESTROYED: Ending = Ending::Exited(66);

/// A task's own limit may be seconds, which says nothing of how long dependencies take to install.
const SETUP_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// What is remembered of a worktree between tasks. All of it can be found out again.
#[derive(Debug, Default)]
pub(crate) struct Known {
    /// Who commits and where `origin` is, as git was last told.
    settings: Option<(Identity, String)>,
    /// The last snapshot that was pinned.
    snapshot: Option<Snapshot>,
    /// Commits of earlier snapshots that the mirror has lost, so that the next one has to bring them again.
    lost: BTreeSet<String>,
    /// Those that the worktree has made itself, and need not be lent.
    at_hand: BTreeSet<String>,
    /// A base commit, and what submodules.sh is told about it.
    submodules: (String, Vec<String>),
    /// The Git LFS objects that were last checked out.
    lfs_objects: Option<BTreeSet<String>>,
    /// Shared with each task that is working.
    working: Arc<()>,
}

impl Known {
    /// Counts a task as working for as long as the value lives.
    pub fn connect(&self) -> Arc<()> {
        Arc::clone(&self.working)
    }

    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.working) == 1
    }
}

/// A run's worktree, as one task sees it.
pub(crate) struct Worktree<'a> {
    pub environment: TaskEnvironment,
    /// The run's artifacts, which lie beside its journal.
    pub artifacts: Option<PathBuf>,
    run: &'a RunId,
    pub checkout: &'a Checkout,
    layout: Layout,
    pub mirror: Mirror,
}

impl<'a> Worktree<'a> {
    pub fn new(
        folders: &Managed,
        user: &User,
        task: &'a Task,
        checkout: &'a Checkout,
        cancel: CancellationToken,
    ) -> Result<Self, TaskError> {
        check(checkout)?;
        let layout = Layout::create(folders, &task.at.run)?;
        let mirror = folders.mirrors.join(format!("{}.git", checkout.mirror));
        let mirror = Mirror::at(mirror.canonicalize().map_err(|error| {
            TaskError::blocked(format!("cannot open the mirror {}: {error}. A retry rebuilds it", mirror.display()))
        })?);
        let mut confinement = user.confinement(&task.sandbox, &layout.home)?;
        confinement.writable.push(layout.dir.clone());
        confinement.read_only.extend([
            layout.objects.clone(),
            layout.private.join("lfs"),
            mirror.published().path().join("objects"),
            mirror.path().join("modules"),
        ]);
        let of_other_runs = [&folders.mirrors, &folders.worktrees, &folders.homes];
        confinement.hidden.extend(folders.hidden.iter().chain(of_other_runs).cloned());
        let mut environment =
            TaskEnvironment::new(layout.dir.clone(), layout.scratch.clone(), confinement, user, task, cancel);
        // With no sandbox and its .git gone, a task's git would otherwise find the vignoble's own repository.
        environment
            .env
            .extend(layout.dir.parent().map(|above| ("GIT_CEILING_DIRECTORIES".into(), above.display().to_string())));
        Ok(Self { environment, artifacts: None, run: &task.at.run, checkout, layout, mirror })
    }

    /// Makes the worktree if it is missing or destroyed, and brings its view of the remote up to date.
    pub async fn prepare(&self, known: &mut Known) -> Result<(), TaskError> {
        match self.make_ready(known).await {
            Err(error) if error.kind != TaskErrorKind::Cancelled => Err(self.damage().await.unwrap_or(error)),
            ready => ready,
        }
    }

    async fn make_ready(&self, known: &mut Known) -> Result<(), TaskError> {
        let lacks_snapshot = self.check_mirror(known).await?;
        self.lend(known).await?;
        if self.layout.dir.is_dir() && self.refresh(known).await? {
            return Ok(());
        }
        if !known.is_idle() {
            return Err(destroyed());
        }
        if lacks_snapshot {
            return Err(TaskError::blocked(format!(
                "both the worktree and its last snapshot are lost. Do the work again with `aoc runs rewind {} --to 1`",
                self.run
            )));
        }
        if !std::mem::take(known).at_hand.is_empty() {
            self.lend(known).await?;
        }
        self.create().await?;
        if !self.refresh(known).await? {
            return Err(TaskError::blocked("git cannot use the new worktree"));
        }
        // Its attributes can make a file look changed from the start.
        if self.layout.dir.join(".gitattributes").exists() { self.take_baseline(known).await } else { Ok(()) }
    }

    pub fn is_set_up(&self) -> bool {
        self.layout.setup_done.exists()
    }

    /// Runs `setup`, with that way out of its network.
    pub async fn set_up(
        &self,
        setup: &str,
        egress: Option<Egress>,
        task_timeout: Duration,
        known: &Known,
    ) -> Result<(), TaskError> {
        let environment = TaskEnvironment { egress, ..self.environment.clone() };
        let command = environment.command(&["/bin/sh", "-c", r#"exec /bin/sh -c "$1" >&2"#, "setup", setup]);
        let command = Command { timeout: Some(task_timeout.max(SETUP_TIMEOUT)), output_limit: 8000, ..command };
        let doing = format!("run the setup command `{setup}`");
        match Box::pin(environment.run_own(command, None)).await.map_err(TaskError::blocked)? {
            CommandResult { exceeded: Some(error), .. } => {
                Err(TaskError::blocked(format!("could not {doing}: {error}")))
            }
            CommandResult { output, .. } if output.ending == Ending::Cancelled => Err(TaskError::cancelled()),
            CommandResult { output, refusals, .. } if !output.success() => {
                Err(TaskError::blocked(with_lines(failure(&doing, &output), refusals.trim_end())))
            }
            _ => {
                self.take_baseline(known).await?;
                fs::write(&self.layout.setup_done, "").map_err(io_error(&self.layout.setup_done))
            }
        }
    }

    /// Whether all code in the worktree and in the home is the default branch's.
    pub async fn is_untouched(&self) -> Result<bool, TaskError> {
        let Checkout { base, snapshot, remote_branches, default_branch, .. } = self.checkout;
        match remote_branches.get(default_branch).filter(|_| snapshot.is_none() && !self.layout.touched.exists()) {
            Some(tip) => Ok(tip == base || self.mirror.is_ancestor(base, tip).await.map_err(TaskError::blocked)?),
            None => Ok(false),
        }
    }

    /// Comes before a task is let in.
    pub fn touch(&self) -> Result<(), TaskError> {
        File::create(&self.layout.touched).map(drop).map_err(io_error(&self.layout.touched))
    }

    /// False if the worktree is destroyed.
    async fn refresh(&self, known: &mut Known) -> Result<bool, TaskError> {
        let Checkout { identity, origin, remote_branches, tags, .. } = self.checkout;
        let flag = |on: bool| if on { "yes" } else { "" };
        let settings = Some((identity.clone(), origin.clone()));
        let is_new = known.settings != settings;
        let args = [&self.objects(), flag(known.is_idle()), flag(is_new), &identity.name, &identity.email, origin];
        let branches = remote_branches.iter().map(|(name, sha)| format!("refs/remotes/origin/{name} {sha}\n"));
        // A tag with a name that cannot be used is no reason to stop the work.
        let tags = tags.iter().filter(|(name, _)| check_branch(name).is_ok());
        let refs: String = branches.chain(tags.map(|(name, id)| format!("refs/tags/{name} {id}\n"))).collect();
        let environment = self.offline(&self.layout.dir);
        let output =
            environment.run(Command { stdin: Some(refs.into()), ..environment.script(PREPARE, &args) }).await?;
        if output.success() {
            known.settings = settings;
            self.place_submodules(known).await?;
            Box::pin(self.check_out_lfs_objects(known)).await?;
        } else if output.ending != DESTROYED {
            return Err(TaskError::blocked(failure("prepare the worktree", &output)));
        }
        Ok(output.success())
    }

    /// Builds it aside and renames it, so that a folder under the run's name is always a whole worktree.
    async fn create(&self) -> Result<(), TaskError> {
        let Layout { dir, staging, setup_done, .. } = &self.layout;
        removal::remove(staging).await?;
        fs::create_dir(staging).map_err(io_error(staging))?;
        let Checkout { branch, base, snapshot, .. } = self.checkout;
        let (head, state) = snapshot.as_ref().map_or((base, base), |snapshot| (&snapshot.head, &snapshot.state));
        let environment = self.offline(staging);
        environment
            .require("make the worktree", environment.script(CREATE, &[&self.objects(), branch, head, state]))
            .await?;
        if setup_done.exists() {
            fs::remove_file(setup_done).map_err(io_error(setup_done))?;
        }
        self.layout.set_aside().await?;
        fs::rename(staging, dir).map_err(io_error(dir))
    }

    /// A folder of the run's that tasks cannot write.
    pub fn private(&self) -> &Path {
        &self.layout.private
    }

    /// Where the worker's own git runs.
    fn offline(&self, dir: &Path) -> TaskEnvironment {
        let confinement =
            Confinement { writable: vec![dir.into()], network: false, ..self.environment.confinement.clone() };
        TaskEnvironment { dir: dir.into(), confinement, ..self.environment.clone() }
    }
}

/// Removes all that was kept for a run.
pub(crate) async fn remove(folders: &Managed, run: &RunId) -> Result<(), TaskError> {
    Layout::new(&folders.worktrees, &folders.homes, run).remove().await
}

fn destroyed() -> TaskError {
    TaskError::failed(
        "the task destroyed the worktree's .git, or left no commit checked out, so its work cannot be kept. The next \
         task starts from the last snapshot",
    )
}

/// These end up in paths, refs and arguments.
fn check(checkout: &Checkout) -> Result<(), TaskError> {
    check_name("mirror's name", &checkout.mirror).map_err(TaskError::failed)?;
    let mut branches = checkout.remote_branches.keys().chain([&checkout.branch]);
    branches.try_for_each(|branch| check_branch(branch)).map_err(TaskError::failed)?;
    let mut ids = checkout.commits().chain(checkout.tags.values());
    match ids.find(|sha| sha.is_empty() || !sha.bytes().all(|byte| byte.is_ascii_hexdigit())) {
        Some(sha) => Err(TaskError::failed(format!("{sha:?} is not a commit id"))),
        None => Ok(()),
    }
}
