//! Turns what the REST API sends into the neutral records.

use jiff::Timestamp;
use pinard_forge::{EditHistory, Issue, Memo, MergeRequest, Mergeability, MrState, MrText, Project, Role};
use pinard_types::Sha;
use serde::{Deserialize, Serialize};

use crate::{accounts::Accounts, wire};

impl From<&wire::Repository> for Project {
    fn from(repository: &wire::Repository) -> Self {
        Self {
            id: repository.id,
            path: repository.full_name.clone(),
            default_branch: repository.default_branch.as_deref().map(Into::into),
            ci_config_path: None,
            http_url: repository.clone_url.clone(),
            ssh_url: repository.ssh_url.clone(),
            wants_linear_history: [repository.allow_merge_commit, repository.allow_squash_merge] == [Some(false); 2],
            // Another system may report checks while Actions are off.
            has_no_ci: false,
            is_archived: repository.archived,
        }
    }
}

impl wire::Repository {
    /// What is older was imported, or moved here.
    pub fn since(&self) -> Timestamp {
        self.created_at.unwrap_or_default()
    }
}

pub(crate) fn issue(issue: wire::Issue, repository: &wire::Repository, accounts: &Accounts) -> Issue {
    let labels: Vec<_> = issue.labels.into_iter().map(|label| label.name).collect();
    let assignees = issue.assignees.into_iter().flatten().map(|user| accounts.of(Some(user)));
    Issue {
        id: issue.id,
        iid: issue.number,
        project_id: repository.id,
        title: issue.title,
        description: issue.body.unwrap_or_default(),
        edit_history: EditHistory::Known,
        is_open: issue.state == "open",
        author: accounts.of(issue.user),
        assignees: assignees.chain(labels.iter().find_map(|label| accounts.assigned_by(label)).cloned()).collect(),
        labels,
        confidential: false,
        imported: issue.created_at < repository.since(),
        comment_count: issue.comments,
        created_at: issue.created_at,
        updated_at: issue.updated_at,
        web_url: issue.html_url,
    }
}

/// What a pull request's neutral record has no place for.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Details {
    pub node_id: String,
    /// `mergeable_state`
    pub state: String,
    pub has_auto_merge: bool,
}

pub(crate) fn merge_request(pull: wire::PullRequest, accounts: &Accounts) -> MergeRequest {
    let state = pull.mergeable_state.unwrap_or_default();
    let (mergeability, words) = match (pull.mergeable, &*state) {
        (Some(false), _) | (_, "dirty") => (Mergeability::Conflict, "that it has a conflict"),
        (None, _) | (_, "unknown") => (Mergeability::Checking, "that it is still checking"),
        // One that is behind takes in its target only at the merge, or it would at each push there.
        (_, "clean" | "has_hooks" | "unstable" | "behind") => (Mergeability::Mergeable, "that it can be merged"),
        (_, "draft") => (Mergeability::Blocked, "that it is a draft"),
        _ => (Mergeability::Blocked, "that a rule of the target branch blocks it"),
    };
    let project_id = pull.base.repo.map_or(0, |repository| repository.id);
    MergeRequest {
        id: pull.id,
        iid: pull.number,
        project_id,
        state: match &*pull.state {
            _ if pull.merged_at.is_some() => MrState::Merged,
            "open" => MrState::Open,
            _ => MrState::Closed,
        },
        draft: pull.draft,
        sha: pull.head.sha.into(),
        source_branch: pull.head.branch.into(),
        is_from_fork: pull.head.repo.is_none_or(|repository| repository.id != project_id),
        target_branch: pull.base.branch.into(),
        author: accounts.of(pull.user),
        mergeability,
        merge_status: words.into(),
        merged_as: pull.merged_at.and(pull.merge_commit_sha).map(Into::into),
        details: Memo::of(&Details { node_id: pull.node_id, state, has_auto_merge: pull.auto_merge.is_some() }),
        merge_user: pull.merged_by.or(pull.auto_merge.and_then(|it| it.enabled_by)).map(|it| accounts.of(Some(it))),
        merged_at: pull.merged_at,
        squash: false,
        comment_count: pull.comments + pull.review_comments,
        updated_at: pull.updated_at,
        web_url: pull.html_url,
    }
}

pub(crate) fn text(pull: wire::PullRequest, accounts: &Accounts) -> MrText {
    let (title, description) = (pull.title, pull.body.unwrap_or_default());
    MrText { title, description, author: accounts.of(pull.user), edit_history: EditHistory::Known }
}

/// In a public repository everybody may read, so that is no role.
pub(crate) fn role(given: &wire::Permission, is_private: bool) -> Option<Role> {
    match (&*given.permission, given.role_name.as_deref()) {
        ("admin", _) => Some(Role::Owner),
        ("write", Some("maintain")) => Some(Role::Maintainer),
        ("write", _) => Some(Role::Developer),
        ("read", Some("triage")) => Some(Role::Reporter),
        ("read", _) if is_private => Some(Role::Guest),
        _ => None,
    }
}

/// A pull request in detail, with what was listed of it and of its target when that was read.
#[derive(Clone)]
pub(crate) struct ListedPull {
    pub listed: (Timestamp, Sha, Option<Sha>),
    pub mr: MergeRequest,
}

/// What GitHub is taken to say where the token may not read check runs.
pub(crate) const UNSEEN: &str = "that a check has not passed, which this token may not read";
