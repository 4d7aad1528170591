//! One vigne with its project on the forge and its mirror, each found when it is first needed.

mod fetch;
mod lfs;
mod repair;
mod requested;
mod settings;
mod submodules;
mod templates;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicU32},
};

use jiff::Timestamp;
use parking_lot::Mutex;
use pinard_config::Vigne;
use pinard_forge::{Dialect, Discussion, Note, Project, Repo, Role, Roles, User};
use pinard_git::{Mirror, Remote};
use pinard_policy::{People, texts};
use pinard_types::{BranchName, ItemRef};
use tokio::sync::OnceCell;

use crate::{Error, Result, Session};

/// A vigne, as the daemon and `aoc doctor` reach it.
pub struct Repository {
    pub vigne: Vigne,
    pub people: People,
    pub session: Arc<Session>,
    /// When this daemon took the vigne on, by the forge's clock.
    pub(crate) since: Option<Timestamp>,
    project: Mutex<Option<Project>>,
    /// Whether an account is a bot's, which never changes.
    bots: Mutex<HashMap<u64, bool>>,
    /// Whether some recent commits use Git LFS.
    lfs_users: Mutex<HashMap<String, bool>>,
    /// How many downloads of Git LFS objects in a row have failed while git worked.
    lfs_failures: AtomicU32,
    mirror_path: PathBuf,
    mirror: Arc<OnceCell<Mirror>>,
    repair: Arc<repair::Repair>,
    remote: Mutex<Option<Remote>>,
    /// Held by whoever writes to them.
    submodule_mirrors: Arc<tokio::sync::Mutex<()>>,
}

impl Repository {
    /// Its mirror is kept in the folder `mirrors`.
    pub fn new(vigne: &Vigne, session: Arc<Session>, mirrors: &Path) -> Self {
        Self {
            people: vigne.people(&session.bot.username, session.account.owner.as_deref()),
            mirror_path: mirrors.join(format!("{}.git", vigne.name)),
            vigne: vigne.clone(),
            since: session.forge.answered_at(),
            session,
            project: Mutex::default(),
            bots: Mutex::default(),
            lfs_users: Mutex::default(),
            lfs_failures: AtomicU32::default(),
            mirror: Arc::default(),
            repair: Arc::default(),
            remote: Mutex::default(),
            submodule_mirrors: Default::default(),
        }
    }

    /// The same, with its project if that is known already.
    pub fn of_project(self, project: Option<Project>) -> Self {
        Self { project: Mutex::new(project), ..self }
    }

    /// The repository in the place of the one that older settings made for this vigne.
    pub fn succeeding(mut self, old: Option<&Self>) -> Self {
        let Some(old) = old else { return self };
        (self.mirror, self.submodule_mirrors) = (old.mirror.clone(), old.submodule_mirrors.clone());
        (self.repair, self.since) = (old.repair.clone(), old.since);
        if (old.vigne.provider, &old.vigne.repo) == (self.vigne.provider, &self.vigne.repo) {
            self.project = Mutex::new(
                old.known_project()
                    .filter(|old| self.project_id().is_none_or(|id| id == old.id))
                    .or(self.known_project()),
            );
        }
        self
    }

    pub fn dialect(&self) -> &'static dyn Dialect {
        self.session.forge.dialect()
    }

    /// The project, if it has been found.
    pub fn known_project(&self) -> Option<Project> {
        self.project.lock().clone()
    }

    /// The project's number, if it has been found.
    pub fn project_id(&self) -> Option<u64> {
        self.project.lock().as_ref().map(|project| project.id)
    }

    /// The project as it was last read.
    pub async fn project(&self) -> Result<Project> {
        match self.known_project() {
            Some(project) => Ok(project),
            None => self.refresh().await,
        }
    }

    /// The project as it is now.
    pub async fn refresh(&self) -> Result<Project> {
        let found = match self.project_id() {
            Some(id) => self.session.forge.project(id).await?,
            None => self.session.forge.project_at(&self.vigne.repo).await?,
        };
        let project = found.ok_or_else(|| {
            Error::Setup(format!(
                "{} cannot see a project {}; check `repo` of the vigne {} in vignes.yaml, and add the bot to the \
                 project as {}",
                self.people.bot,
                self.vigne.repo,
                self.vigne.name,
                self.dialect().membership(Role::Developer)
            ))
        })?;
        *self.project.lock() = Some(project.clone());
        Ok(project)
    }

    pub async fn api(&self) -> Result<Arc<dyn Repo>> {
        Ok(self.session.forge.repo(&self.project().await?, &self.session.bot))
    }

    pub async fn default_branch(&self) -> Result<BranchName> {
        let empty =
            || Error::failed(format!("{} has no commits; push a first one to its default branch", self.vigne.repo));
        match self.vigne.default_branch.clone().or(self.project().await?.default_branch) {
            Some(branch) => Ok(branch),
            // The first commit may have come since the project was read.
            None => self.refresh().await?.default_branch.ok_or_else(empty),
        }
    }

    /// Every note, with who last edited it.
    pub async fn notes(&self, on: ItemRef) -> Result<Vec<Note>> {
        let mut notes = self.api().await?.notes(on).await?;
        self.find_edits(notes.iter_mut().collect()).await?;
        Ok(notes)
    }

    /// The same for a merge request's threads.
    pub async fn discussions(&self, mr: u64) -> Result<Vec<Discussion>> {
        let mut threads = self.api().await?.discussions(ItemRef::Mr(mr)).await?;
        self.find_edits(threads.iter_mut().flat_map(|thread| &mut thread.notes).collect()).await?;
        Ok(threads)
    }

    /// Names the editors of comments, but not of the status note: that is edited all the time, and no prompt has it.
    pub async fn find_edits(&self, mut notes: Vec<&mut Note>) -> Result<()> {
        notes.retain(|note| !(self.people.is_bot(&note.author) && texts::is_routine(&note.body)));
        Ok(self.api().await?.find_edits(notes).await?)
    }

    /// The [roles](Self::roles) of those who wrote these comments.
    pub async fn roles_of(&self, notes: &[Note]) -> Result<Roles> {
        let authors = notes.iter().filter(|note| note.is_comment()).flat_map(Note::writers).cloned().collect();
        self.roles(authors).await
    }

    /// The roles of those among `users` whose names do not settle who they are. A bot's role counts for nothing.
    pub async fn roles(&self, mut users: Vec<User>) -> Result<Roles> {
        users.sort_by_key(|user| user.id);
        users.dedup_by_key(|user| user.id);
        let users: Vec<_> = users.iter().filter(|user| self.people.needs_role(user)).collect();
        let mut roles = self.api().await?.roles(&users).await?;
        for user in users {
            if roles.contains_key(&user.id) && self.is_automated(user).await? == Some(true) {
                roles.remove(&user.id);
            }
        }
        Ok(roles)
    }

    /// Whether an account is a bot's, which may have any name; none if this token may not read users.
    pub async fn is_automated(&self, user: &User) -> Result<Option<bool>> {
        let known = self.bots.lock().get(&user.id).copied().or(user.is_bot.then_some(true));
        if known.is_some() {
            return Ok(known);
        }
        let is_bot = self.session.forge.is_automated(user).await?;
        self.bots.lock().extend(is_bot.map(|is_bot| (user.id, is_bot)));
        Ok(is_bot)
    }
}
