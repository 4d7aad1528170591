//! The state and the rules that only GitHub has.

pub mod checks;
pub mod comments;
pub mod limits;
mod merging;
pub mod news;
mod pulls;
mod pushes;
mod queue;
pub mod reviews;
mod rules;
pub mod tokens;
mod workflows;

use std::collections::HashMap;

use super::{
    Target, World,
    ids::Table,
    timeline::{Entry, Happening},
};
use crate::{
    Change, Issuable, Kind, Role,
    error::{Failure, Outcome, require},
};

/// The account that takes pull requests out of a merge queue.
pub(crate) const QUEUE_BOT: &str = "github-merge-queue[bot]";

#[derive(Default)]
pub(crate) struct GitHubState {
    pub last_ids: HashMap<Table, u64>,
    pub apps: Vec<tokens::App>,
    /// By username.
    pub limits: HashMap<String, limits::Limits>,
    pub news: Vec<news::News>,
    /// Where job logs are served, and the secret that signs their addresses.
    pub log_origin: String,
    pub log_secret: String,
    pub log_downloads: Vec<super::history::LogDownload>,
}

impl World {
    /// Adds to a timeline, which GitLab does not have.
    pub fn log_event(&mut self, user: &str, target: Target, what: Happening) {
        if self.is_github() {
            let entry = Entry { id: self.new_id(Table::Event), actor: user.into(), at: self.now(), what };
            self.notify_of_entry(target, &entry);
            self.item_mut(target).timeline.push(entry);
            self.mark_updated(target);
        }
    }

    /// The issue or the pull request with this number.
    pub fn numbered(&self, project: usize, number: u64) -> Option<Target> {
        self.target(project, Kind::Issue, number).or_else(|| self.target(project, Kind::MergeRequest, number))
    }

    /// Issues and pull requests, oldest first, without the issues that have been transferred away.
    pub fn items(&self, project: usize) -> Vec<Target> {
        let all = self.targets(project, Kind::Issue).chain(self.targets(project, Kind::MergeRequest));
        let mut items: Vec<_> = all.filter(|target| self.item(*target).moved_to_id.is_none()).collect();
        items.sort_by_key(|target| target.iid);
        items
    }

    pub fn writes(&self, user: &str, project: usize) -> bool {
        self.is_at_least(user, project, Role::Developer)
    }

    /// Members and those who have taken part. An App cannot be assigned.
    pub fn is_assignable_on_github(&self, user: &str, target: Target) -> bool {
        let item = self.item(target);
        let takes_part = item.author == user || item.notes.iter().any(|note| note.author == user);
        self.users.get(user).is_some_and(|user| !user.bot) && (takes_part || self.role(user, target.project).is_some())
    }

    /// The issue keeps its author, its comments and its timeline, and its old number redirects.
    pub fn transfer_issue(&mut self, user: &str, source: Target, project: usize) -> Outcome<Target> {
        require(self.writes(user, source.project) && self.writes(user, project), || {
            Failure::message(403, "You need write access to both repositories to transfer an issue")
        })?;
        let (id, iid) = (self.new_id(Table::Item), self.next_number(project, Kind::Issue));
        let copy = Issuable { id, iid, ..self.item(source).clone() };
        let opened = Change::IssueOpened { iid, title: copy.title.clone(), description: copy.description.clone() };
        self.record(project, &copy.author, opened);
        self.projects[project].issues.push(copy);
        self.item_mut(source).moved_to_id = Some(id);
        let target = Target { project, kind: Kind::Issue, iid };
        self.log_event(user, target, Happening::Transferred { from_project: source.project });
        Ok(target)
    }
}
