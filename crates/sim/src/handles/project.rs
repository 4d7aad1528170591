//! A project's settings and read-only views.

use crate::{
    Commit, Pipeline, Settings,
    observed::Observed,
    world::{ProjectState, World, access::unique_hex},
};

/// A project on the simulated forge.
#[derive(Clone)]
pub struct Project {
    pub(super) world: Observed<World>,
    pub(super) index: usize,
}

impl Project {
    pub(super) fn read<T>(&self, look: impl FnOnce(&ProjectState) -> T) -> T {
        self.world.read(|world| look(&world.projects[self.index]))
    }

    pub(super) fn change<T>(&self, change: impl FnOnce(&mut ProjectState) -> T) -> T {
        self.world.change(|world| change(&mut world.projects[self.index]))
    }

    pub(super) fn is_on_github(&self) -> bool {
        self.world.read(World::is_github)
    }

    /// Its path under `/api/v4` or `/api/v3`, for [`crate::Person::api`].
    pub fn api_path(&self) -> String {
        format!("/{}/{}", if self.is_on_github() { "repositories" } else { "projects" }, self.id())
    }

    /// The numeric id.
    pub fn id(&self) -> u64 {
        self.read(|project| project.id)
    }

    /// The path with its namespace, such as `group/api`.
    pub fn path(&self) -> String {
        self.read(|project| project.path.clone())
    }

    /// The address to clone from, with a token as the Basic password.
    pub fn http_url(&self) -> String {
        self.world.read(|world| world.http_clone_url(self.index))
    }

    /// The bare repository, for reading. The forge does not see what is written there.
    pub fn git_dir(&self) -> std::path::PathBuf {
        self.read(|project| project.repo.dir.clone())
    }

    /// Changes the settings.
    pub fn configure(&self, change: impl FnOnce(&mut Settings)) {
        let mut settings = self.read(|project| project.settings.clone());
        change(&mut settings);
        self.change(|project| project.settings = settings);
    }

    /// Adds a webhook for comments, issues, merge requests and pipelines. On GitHub the token signs each body.
    pub fn add_webhook(&self, url: &str, token: &str) {
        let (project, url, token) = (self.id(), url.into(), token.into());
        self.world.change(|world| {
            let since = if world.is_github() { world.github.news.len() } else { world.history.len() };
            world.webhooks.push(crate::world::Webhook { project, url, token, since })
        });
    }

    /// Moves the project. Its old path redirects.
    pub fn rename(&self, path: &str) {
        self.change(|project| project.old_paths.push(std::mem::replace(&mut project.path, path.into())));
    }

    /// Attaches a file, and gives the link for an issue or a comment.
    pub fn upload(&self, name: &str, content: &[u8]) -> String {
        let secret = unique_hex(self.id())[..32].to_owned();
        self.change(|project| project.uploads.insert((secret.clone(), name.into()), content.into()));
        format!("/uploads/{secret}/{name}")
    }

    /// Every pipeline, child pipelines included, oldest first.
    pub fn pipelines(&self) -> Vec<Pipeline> {
        self.read(|project| project.pipelines.clone())
    }

    /// The names of the branches, sorted.
    pub fn branches(&self) -> Vec<String> {
        self.read(|project| project.branches.keys().cloned().collect())
    }

    /// The commit at the tip of a branch.
    pub fn tip(&self, branch: &str) -> Option<String> {
        self.read(|project| project.branches.get(branch).cloned())
    }

    /// A file's text at a branch, tag or commit.
    pub fn file(&self, revision: &str, path: &str) -> Option<String> {
        let bytes = self.read(|project| project.repo.file(&project.resolve(revision)?, path))?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The commits that a branch, tag or commit contains, newest first. Empty if there is no such revision.
    pub fn commits(&self, revision: &str) -> Vec<Commit> {
        self.read(|project| project.repo.log(&[&project.resolve(revision)?]).ok()).unwrap_or_default()
    }
}
