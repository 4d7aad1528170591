//! The forge's state and rules. One lock guards it all, git included, so each request is one transaction.
//!
//! The words are GitLab's. What only GitHub has, or does its own way, is in [`github`].

pub mod access;
pub mod approvals;
pub mod changes;
pub mod copies;
pub mod deferred;
pub mod github;
pub mod grants;
pub mod history;
pub mod ids;
pub mod issuables;
pub mod jobs;
pub mod list_cache;
pub mod mentions;
pub mod merge_requests;
pub mod merging;
pub mod notes;
pub mod pipeline_records;
pub mod pipelines;
mod projects;
pub mod pushes;
pub mod quick_actions;
pub mod records;
pub mod statuses;
pub mod text;
pub mod timeline;
pub mod todos;
pub mod trains;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use self::{
    access::{Token, User},
    deferred::Deferred,
    list_cache::ListCache,
};
use crate::{
    Change, Edition, Event, Forge, Issuable, Kind, MergeRequest, Options, Pipeline, RequestRecord, Role, Settings,
    Work,
    error::{Failure, Outcome, require},
    git::{Repo, Signature},
};

pub(crate) struct World {
    pub options: Options,
    pub url: String,
    /// What a project's path follows in its HTTP clone address, if that is not `url`.
    pub http_clone_root: Option<String>,
    pub ssh_clone_root: String,
    pub users: BTreeMap<String, User>,
    pub tokens: HashMap<String, Token>,
    /// By lower-case group path and username.
    pub group_roles: BTreeMap<(String, String), Role>,
    pub projects: Vec<ProjectState>,
    pub deferred: VecDeque<Deferred>,
    pub held: HashSet<Work>,
    pub running_jobs: HashMap<u64, CancellationToken>,
    pub job_failures: VecDeque<String>,
    pub max_page_size: usize,
    /// Added to each request, in real time.
    pub latency: std::time::Duration,
    pub webhooks: Vec<Webhook>,
    pub list_cache: ListCache,
    /// Oldest first.
    pub todos: Vec<todos::Todo>,
    pub requests: Vec<RequestRecord>,
    pub history: Vec<Event>,
    pub github: github::GitHubState,
    last_id: u64,
}

#[derive(Clone)]
pub(crate) struct Webhook {
    /// The project's id.
    pub project: u64,
    pub url: String,
    pub token: String,
    /// It hears of the history, or of GitHub's news, from here on.
    pub since: usize,
}

pub(crate) struct ProjectState {
    pub id: u64,
    pub path: String,
    pub old_paths: Vec<String>,
    pub forked_from: Option<usize>,
    pub settings: Settings,
    pub members: BTreeMap<String, Role>,
    pub repo: Repo,
    /// The repository's refs, kept here as well so that most requests run no git.
    pub branches: BTreeMap<String, String>,
    pub tags: BTreeMap<String, Tag>,
    pub label_ids: HashMap<String, u64>,
    pub issues: Vec<Issuable>,
    pub mrs: Vec<MergeRequest>,
    pub pipelines: Vec<Pipeline>,
    /// On GitLab these are jobs.
    pub statuses: Vec<github::checks::CommitStatus>,
    pub check_runs: Vec<github::checks::CheckRun>,
    pub created_at: Timestamp,
    pub pushed_at: Timestamp,
    /// Attached files, by secret and name.
    pub uploads: HashMap<(String, String), Vec<u8>>,
}

pub(crate) struct Tag {
    /// The tag object if it is annotated, else the commit.
    pub target: String,
    pub commit: String,
    pub created_at: Timestamp,
}

/// An issue or merge request that exists. Nothing is ever removed, so it stays valid.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Target {
    /// An index into [`World::projects`].
    pub project: usize,
    pub kind: Kind,
    pub iid: u64,
}

impl World {
    pub fn new(options: Options, url: String) -> Self {
        Self {
            options,
            url,
            http_clone_root: None,
            ssh_clone_root: "git@127.0.0.1:".into(),
            users: BTreeMap::new(),
            tokens: HashMap::new(),
            group_roles: BTreeMap::new(),
            projects: Vec::new(),
            latency: Default::default(),
            webhooks: Vec::new(),
            deferred: VecDeque::new(),
            held: HashSet::new(),
            running_jobs: HashMap::new(),
            job_failures: VecDeque::new(),
            max_page_size: 100,
            list_cache: ListCache::default(),
            todos: Vec::new(),
            requests: Vec::new(),
            history: Vec::new(),
            github: Default::default(),
            last_id: 1000,
        }
    }

    /// The time, to the millisecond that GitLab shows. GitHub's API drops the fraction.
    pub fn now(&self) -> Timestamp {
        let now = (self.options.now)();
        Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
    }

    pub fn is_ee(&self) -> bool {
        self.options.edition == Edition::Ee
    }

    pub fn is_github(&self) -> bool {
        self.options.forge == Forge::GitHub
    }

    pub fn record(&mut self, project: usize, actor: &str, change: Change) {
        self.history.push(Event { time: self.now(), project: self.projects[project].id, actor: actor.into(), change });
    }

    pub fn signature(&self, user: &str) -> Signature {
        Signature { name: user.into(), email: format!("{user}@example.com"), time: self.now() }
    }

    pub fn add_project(&mut self, path: &str, files: &[(String, String)]) -> Outcome<usize> {
        let well_formed = |part: &str| !part.is_empty() && part.chars().all(text::is_name_char);
        require(path.contains('/') && path.split('/').all(well_formed), || {
            Failure::invalid("path", "must be namespace/name, in letters, digits, '_', '-' and '.'")
        })?;
        require(self.project_by_path(path).is_none(), || Failure::invalid("path", "has already been taken"))?;
        let (id, mut settings) = (self.next_id(), Settings::default());
        settings.protected_branches.retain(|_| !self.is_github());
        let repo = Repo::init(self.options.dir.join(format!("{id}.git")), &settings.default_branch)?;
        let mut branches = BTreeMap::new();
        if !files.is_empty() {
            let sha = repo.commit_files(None, files, "Initial commit", &self.signature("root"))?;
            repo.set_ref(&format!("refs/heads/{}", settings.default_branch), Some(&sha))?;
            branches.insert(settings.default_branch.clone(), sha);
        }
        self.projects.push(ProjectState {
            id,
            path: path.into(),
            old_paths: Vec::new(),
            forked_from: None,
            settings,
            members: BTreeMap::new(),
            repo,
            branches,
            tags: BTreeMap::new(),
            label_ids: HashMap::new(),
            issues: Vec::new(),
            mrs: Vec::new(),
            pipelines: Vec::new(),
            statuses: Vec::new(),
            check_runs: Vec::new(),
            created_at: self.now(),
            pushed_at: self.now(),
            uploads: HashMap::new(),
        });
        Ok(self.projects.len() - 1)
    }

    pub fn project_by_path(&self, path: &str) -> Option<usize> {
        self.projects.iter().position(|project| project.path.eq_ignore_ascii_case(path))
    }

    pub fn project_by_old_path(&self, path: &str) -> Option<usize> {
        self.projects.iter().position(|project| project.old_paths.iter().any(|old| old.eq_ignore_ascii_case(path)))
    }

    pub fn project_by_id_or_path(&self, name: &str) -> Option<usize> {
        match name.parse::<u64>() {
            Ok(id) => self.projects.iter().position(|project| project.id == id),
            Err(_) => self.project_by_path(name),
        }
    }

    pub fn project_url(&self, project: usize) -> String {
        format!("{}/{}", self.url, self.projects[project].path)
    }

    pub fn http_clone_url(&self, project: usize) -> String {
        format!("{}/{}.git", self.http_clone_root.as_ref().unwrap_or(&self.url), self.projects[project].path)
    }

    pub fn targets(&self, project: usize, kind: Kind) -> impl Iterator<Item = Target> + use<> {
        self.projects[project].numbers(kind).into_iter().map(move |iid| Target { project, kind, iid })
    }

    pub fn target(&self, project: usize, kind: Kind, iid: u64) -> Option<Target> {
        self.projects[project].position(kind, iid).ok().map(|_| Target { project, kind, iid })
    }

    pub fn item(&self, target: Target) -> &Issuable {
        match target.kind {
            Kind::Issue => self.projects[target.project].issue(target.iid),
            Kind::MergeRequest => self.mr(target),
        }
    }

    pub fn item_mut(&mut self, target: Target) -> &mut Issuable {
        match target.kind {
            Kind::Issue => {
                let project = &mut self.projects[target.project];
                let index = project.index(Kind::Issue, target.iid);
                &mut project.issues[index]
            }
            Kind::MergeRequest => &mut self.mr_mut(target).issuable,
        }
    }

    pub fn mr(&self, target: Target) -> &MergeRequest {
        self.projects[target.project].mr(target.iid)
    }

    pub fn mr_mut(&mut self, target: Target) -> &mut MergeRequest {
        let project = &mut self.projects[target.project];
        let index = project.index(Kind::MergeRequest, target.iid);
        &mut project.mrs[index]
    }

    /// `#1` or `!1`, with the project's path unless it is read from within that project.
    pub fn reference(&self, target: Target, from: Option<usize>) -> String {
        let path = if from == Some(target.project) { "" } else { &self.projects[target.project].path };
        format!("{path}{}{}", target.kind.sigil(), target.iid)
    }
}
