//! One vigne with its project in GitLab and its mirror, each found when it is first needed.

mod repair;
mod repository;

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use pinard_config::{Credentials, Vigne, Vignoble};
use pinard_forge_gitlab::{Client, ProjectClient, Thread};
use pinard_git::{Mirror, Remote};
use pinard_policy::{People, Roles, texts};
use pinard_types::gitlab::{Discussion, Note, Project, User};
use tokio::sync::OnceCell;

use crate::{
    error::{Error, Result},
    estate::lock,
};

pub(crate) struct Site {
    pub vigne: Vigne,
    pub people: People,
    gitlab: Client,
    credentials: Credentials,
    project: Mutex<Option<Project>>,
    /// Whether an account is a bot's, which never changes.
    bots: Mutex<HashMap<u64, bool>>,
    mirror_path: PathBuf,
    mirror: Arc<OnceCell<Mirror>>,
    repair: Arc<repair::Repair>,
    remote: Mutex<Option<Remote>>,
    /// Held by whoever writes to them.
    submodule_mirrors: Arc<tokio::sync::Mutex<()>>,
}

impl Site {
    pub fn new(vigne: &Vigne, bot: &User, gitlab: &Client, credentials: &Credentials, vignoble: &Vignoble) -> Self {
        Self {
            people: vigne.people(&bot.username, credentials.owner.as_deref()),
            mirror_path: vignoble.state("mirrors").join(format!("{}.git", vigne.name)),
            vigne: vigne.clone(),
            gitlab: gitlab.clone(),
            credentials: credentials.clone(),
            project: Mutex::default(),
            bots: Mutex::default(),
            mirror: Arc::default(),
            repair: Arc::default(),
            remote: Mutex::default(),
            submodule_mirrors: Default::default(),
        }
    }

    /// The site in the place of the one that older settings made for this vigne.
    pub fn succeeding(mut self, old: Option<&Self>) -> Self {
        let Some(old) = old else { return self };
        (self.mirror, self.submodule_mirrors) = (old.mirror.clone(), old.submodule_mirrors.clone());
        self.repair = old.repair.clone();
        if old.vigne.repo == self.vigne.repo {
            self.project = Mutex::new(lock(&old.project).clone());
        }
        self
    }

    /// The project's number, if it has been found.
    pub fn project_id(&self) -> Option<u64> {
        lock(&self.project).as_ref().map(|project| project.id)
    }

    /// The project as it was last read.
    pub async fn project(&self) -> Result<Project> {
        let known = lock(&self.project).clone();
        match known {
            Some(project) => Ok(project),
            None => self.refresh().await,
        }
    }

    /// The project as it is now.
    pub async fn refresh(&self) -> Result<Project> {
        let name = self.project_id().map_or(self.vigne.repo.clone(), |id| id.to_string());
        let project = self.gitlab.find_project(&name).await?.ok_or_else(|| {
            Error::Setup(format!(
                "{} cannot see a project {}; check `repo` of the vigne {} in vignes.yaml, and add the bot to the \
                 project as a Developer",
                self.people.bot, self.vigne.repo, self.vigne.name
            ))
        })?;
        *lock(&self.project) = Some(project.clone());
        Ok(project)
    }

    pub async fn api(&self) -> Result<ProjectClient> {
        Ok(self.gitlab.project(self.project().await?.id))
    }

    pub async fn default_branch(&self) -> Result<String> {
        let empty =
            || Error::failed(format!("{} has no commits; push a first one to its default branch", self.vigne.repo));
        match self.vigne.default_branch.clone().or(self.project().await?.default_branch) {
            Some(branch) => Ok(branch),
            // The first commit may have come since the project was read.
            None => self.refresh().await?.default_branch.ok_or_else(empty),
        }
    }

    /// Every note, with who last edited it.
    pub async fn notes(&self, on: Thread) -> Result<Vec<Note>> {
        let mut notes = self.api().await?.notes(on).await?;
        self.find_edits(notes.iter_mut().collect()).await?;
        Ok(notes)
    }

    /// The same for a merge request's threads.
    pub async fn discussions(&self, mr: u64) -> Result<Vec<Discussion>> {
        let mut threads = self.api().await?.discussions(mr).await?;
        self.find_edits(threads.iter_mut().flat_map(|thread| &mut thread.notes).collect()).await?;
        Ok(threads)
    }

    /// The status note is edited all the time, and no prompt has it.
    async fn find_edits(&self, mut notes: Vec<&mut Note>) -> Result<()> {
        notes.retain(|note| !(self.people.is_bot(&note.author) && texts::is_routine(&note.body)));
        Ok(Box::pin(self.gitlab.find_edits(notes)).await?)
    }

    /// The [roles](Self::roles) of those who wrote these comments.
    pub async fn roles_of(&self, notes: &[Note]) -> Result<Roles> {
        let authors = notes.iter().filter(|note| !note.system).flat_map(Note::writers).cloned().collect();
        self.roles(authors).await
    }

    /// The roles of those among `users` whose names do not settle who they are. A bot's role counts for nothing.
    pub async fn roles(&self, mut users: Vec<User>) -> Result<Roles> {
        users.sort_by_key(|user| user.id);
        users.dedup_by_key(|user| user.id);
        let (api, mut roles) = (self.api().await?, Roles::new());
        for user in users.iter().filter(|user| self.people.needs_role(user)) {
            if let Some(level) = api.access_level(user.id).await?
                && self.is_automated(user).await? != Some(true)
            {
                roles.insert(user.id, level);
            }
        }
        Ok(roles)
    }

    /// Whether an account is a bot's, which may have any name; none if this token may not read users.
    pub async fn is_automated(&self, user: &User) -> Result<Option<bool>> {
        let known = lock(&self.bots).get(&user.id).copied().or(user.is_automated().then_some(true));
        if known.is_some() {
            return Ok(known);
        }
        let is_bot = match self.gitlab.user(user.id).await {
            Err(error) if error.lacks_a_permission() => None,
            account => account?.map(|account| account.bot),
        };
        lock(&self.bots).extend(is_bot.map(|is_bot| (user.id, is_bot)));
        Ok(is_bot)
    }
}
