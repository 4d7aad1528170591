//! Starting and steering the server.

use tokio_util::sync::{CancellationToken, DropGuard};

use super::{App, Person, Project};
use crate::{
    Access, Error, Event, Forge, LogDownload, Options, RequestRecord, Result, Role, Work, background, github,
    http::{self, Fault, Faults},
    observed::Observed,
    world::{World, access::unique_hex, github::QUEUE_BOT},
};

/// A [`Server`] whose options leave it a GitLab.
pub type GitLab = Server;

/// A running GitLab or GitHub. Dropping it stops the server and its jobs.
pub struct Server {
    world: Observed<World>,
    faults: Faults,
    url: String,
    _stop: DropGuard,
}

impl Server {
    /// Starts an empty instance on the current tokio runtime.
    pub async fn start(mut options: Options) -> Result<Self> {
        let folder = |cause| Error::Folder { dir: options.dir.clone(), cause };
        std::fs::create_dir_all(&options.dir).map_err(folder)?;
        let parent = options.dir.canonicalize().map_err(folder)?;
        let (listener, origin) = http::listen(options.port).await?;
        // The rest of the state is in memory, so an earlier instance's repositories must not be picked up.
        options.dir = tempfile::Builder::new().prefix("forge-").tempdir_in(parent).map_err(folder)?.keep();
        let segments = options.path_prefix.split('/').filter(|segment| !segment.is_empty());
        options.path_prefix = segments.map(|segment| format!("/{segment}")).collect();

        let url = format!("{origin}{}", options.path_prefix);
        let world = Observed::new(World::new(options.clone(), url.clone()));
        let faults = Faults::default();
        let stop = CancellationToken::new();
        if options.forge == Forge::GitHub {
            let (listener, origin) = http::listen(0).await?;
            world.change(|world| {
                (world.github.log_origin, world.github.log_secret) = (origin, unique_hex(0));
                world.add_bot(QUEUE_BOT);
            });
            http::serve(listener, github::logs::router(world.clone()), stop.clone());
        }
        http::serve(listener, http::router(world.clone(), faults.clone(), options.path_prefix), stop.clone());
        background::start(world.clone(), stop.clone());
        Ok(Self { world, faults, url, _stop: stop.drop_guard() })
    }

    /// Which forge it is.
    pub fn forge(&self) -> Forge {
        self.world.read(|world| world.options.forge)
    }

    /// The instance's address, with its path prefix and no last slash.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Makes the instance call itself `url` in links and redirects, as it does behind a proxy.
    pub fn set_external_url(&self, url: &str) {
        self.world.change(|world| world.url = url.into());
    }

    /// Makes `http_url_to_repo` start with `root`, which has no last slash. Git is still served where it was.
    pub fn set_http_clone_root(&self, root: &str) {
        self.world.change(|world| world.http_clone_root = Some(root.into()));
    }

    /// Makes `ssh_url_to_repo` start with `root`, such as `ssh://git@127.0.0.1:2222/`. Nothing here serves it.
    pub fn set_ssh_clone_root(&self, root: &str) {
        self.world.change(|world| world.ssh_clone_root = root.into());
    }

    /// Registers a GitHub App with permissions such as `contents`, and makes its key.
    pub fn add_app(&self, slug: &str, permissions: &[(&str, Access)]) -> Result<App> {
        App::register(self.world.clone(), slug, permissions)
    }

    /// Adds a user with a token that has the scope `api`, or on GitHub `repo` and `workflow`. For a name that exists,
    /// it makes that user another token.
    pub fn add_user(&self, username: &str) -> Person {
        Person::sign_up(self.world.clone(), username)
    }

    /// Adds a private project whose `main` holds `files`; with none, its repository is empty. On GitLab, Developers
    /// may merge into `main` and Maintainers may push to it. The first commit gets no pipeline.
    pub async fn add_project(&self, path: &str, files: &[(&str, &str)]) -> Result<Project> {
        let (name, files) = (path.to_owned(), super::owned(files));
        let added = self.world.work(move |world| world.add_project(&name, &files)).await;
        let index = added.map_err(|failure| failure.during(format!("creating the project {path}")))?;
        Ok(Project { world: self.world.clone(), index })
    }

    /// A project that has been added.
    pub fn project(&self, path: &str) -> Option<Project> {
        let index = self.world.read(|world| world.project_by_path(path))?;
        Some(Project { world: self.world.clone(), index })
    }

    /// Gives a role that every project under `group` inherits.
    pub fn add_group_member(&self, group: &str, person: &Person, role: Role) {
        self.world.change(|world| world.group_roles.insert((group.to_lowercase(), person.username().into()), role));
    }

    /// Calls `check` now and after every request or change, until it gives a value.
    pub async fn until<T>(&self, check: impl FnMut() -> Option<T>) -> T {
        self.world.until(check).await
    }

    /// Waits until no background work is left, apart from what is held.
    pub async fn idle(&self) {
        self.until(|| self.world.read(World::is_idle).then_some(())).await;
    }

    /// Keeps one kind of background work waiting until [`Self::release`].
    pub fn hold(&self, work: Work) {
        self.world.change(|world| world.held.insert(work));
    }

    /// Lets held work go on.
    pub fn release(&self, work: Work) {
        self.world.change(|world| world.held.remove(&work));
    }

    /// Makes the next job fail without running, with a `failure_reason` such as `runner_system_failure`.
    pub fn fail_next_job(&self, failure_reason: &str) {
        self.world.change(|world| world.job_failures.push_back(failure_reason.into()));
    }

    /// Makes each request take this much longer, git's too.
    pub fn set_latency(&self, latency: std::time::Duration) {
        self.world.change(|world| world.latency = latency);
    }

    /// Clamps `per_page` to `size` in place of 100, so that short lists take several pages.
    pub fn set_max_page_size(&self, size: usize) {
        self.world.change(|world| world.max_page_size = size.max(1));
    }

    /// Prepares a fault for HTTP requests. `method` may be `*`. The pattern is matched against the path after
    /// `/api/v4` or `/api/v3`, without the query: `*` stands for one segment and `**` for anything. GraphQL's is
    /// `/api/graphql`.
    pub fn on(&self, method: &str, pattern: &str) -> Fault {
        Fault::new(self.faults.clone(), method, pattern)
    }

    /// Prepares a fault for the request that carries a `git push`.
    pub fn on_push(&self) -> Fault {
        self.on("POST", "**/git-receive-pack")
    }

    /// Every HTTP request answered so far, oldest first. What a [`Person`] does is not among them.
    pub fn requests(&self) -> Vec<RequestRecord> {
        self.world.read(|world| world.requests.clone())
    }

    /// Every request so far to the host that GitHub sends a client to for a job's log.
    pub fn log_downloads(&self) -> Vec<LogDownload> {
        self.world.read(|world| world.github.log_downloads.clone())
    }

    /// Every change of state so far, oldest first.
    pub fn history(&self) -> Vec<Event> {
        self.world.read(|world| world.history.clone())
    }

    /// Who was notified by a mention, once per notification and oldest first.
    pub fn notified(&self) -> Vec<String> {
        let user = |event: &Event| match &event.change {
            crate::Change::Mentioned { user, .. } => Some(user.clone()),
            _ => None,
        };
        self.world.read(|world| world.history.iter().filter_map(user).collect())
    }
}
