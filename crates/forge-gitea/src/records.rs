//! Turns what Gitea sends into the neutral records.

use jiff::Timestamp;
use pinard_forge::{
    Change, Edit, EditHistory, Issue, LabelEvent, Memo, MergeRequest, Mergeability, MrState, MrText, Note, Project,
    Role, User,
};
use pinard_types::{Sha, text::code};
use serde::{Deserialize, Serialize};

use crate::wire;

/// Any writer can edit anybody's issue or comment, and the API tells neither who did nor, for a body, that they did.
pub(crate) const EDITORS: Role = Role::Developer;

impl From<wire::User> for User {
    fn from(wire::User { id, login, full_name, email }: wire::User) -> Self {
        // A user's record does not say whether it is a bot's.
        Self { id: id.cast_unsigned(), username: login, name: full_name, commit_email: email, is_bot: id <= 0 }
    }
}

impl From<&wire::Repository> for Project {
    fn from(repository: &wire::Repository) -> Self {
        Self {
            id: repository.id,
            path: repository.full_name.clone(),
            default_branch: (!repository.empty).then(|| repository.default_branch.as_str().into()),
            ci_config_path: None,
            http_url: repository.clone_url.clone(),
            ssh_url: repository.ssh_url.clone(),
            wants_linear_history: matches!(&*repository.default_merge_style, "rebase" | "rebase-merge" | FAST_FORWARD),
            // Another system may report statuses while Actions are off.
            has_no_ci: false,
            is_archived: repository.archived,
        }
    }
}

pub(crate) const FAST_FORWARD: &str = "fast-forward-only";

impl From<wire::Issue> for Issue {
    fn from(issue: wire::Issue) -> Self {
        let imported = !issue.original_author.is_empty();
        Self {
            id: issue.id,
            iid: issue.number,
            project_id: issue.repository.id,
            title: issue.title,
            description: with_attachments(&issue.body, &issue.assets),
            edit_history: EditHistory::Unknown(EDITORS),
            is_open: issue.state == "open",
            labels: issue.labels.into_iter().map(|label| label.name).collect(),
            author: author(Some(issue.user), imported),
            assignees: issue.assignees.into_iter().map(Into::into).collect(),
            confidential: false,
            imported,
            comment_count: issue.comments,
            created_at: issue.created_at,
            updated_at: issue.updated_at,
            web_url: issue.html_url,
        }
    }
}

/// A text with a line for each attached file that it does not link to. Gitea shows those below it.
pub(crate) fn with_attachments(text: &str, attachments: &[wire::Attachment]) -> String {
    let mut unlinked: Vec<_> = attachments.iter().filter(|file| !text.contains(&file.uuid)).collect();
    unlinked.sort_by_key(|file| file.id);
    let line = |file: &wire::Attachment| format!("\n\nAttached: {} at /attachments/{}", code(&file.name), file.uuid);
    std::iter::once(text.to_owned()).chain(unlinked.into_iter().map(line)).collect()
}

/// What was migrated stands under the name of whoever ran the migration, who did not write it.
fn author(user: Option<wire::User>, is_imported: bool) -> User {
    user.filter(|_| !is_imported)
        .unwrap_or(wire::User { id: -1, login: "Ghost".into(), ..wire::User::default() })
        .into()
}

/// A comment in a repository that was made at `since`. An older one was migrated.
pub(crate) fn comment(
    id: u64,
    user: Option<wire::User>,
    body: String,
    [created_at, updated_at]: [Timestamp; 2],
    since: Timestamp,
) -> Note {
    let imported = created_at < since;
    let edit = if updated_at <= created_at { Edit::Never } else { Edit::Unknown(EDITORS) };
    Note { id, author: author(user, imported), created_at, updated_at, body, edit, imported, ..Note::default() }
}

/// An entry of a timeline. None for one of a review that is not among the `submitted` ones.
pub(crate) fn note(entry: wire::TimelineEntry, submitted: &[wire::Review], since: Timestamp) -> Option<Note> {
    let change = match entry.kind.as_deref() {
        None | Some("comment") => None,
        Some("review") => match &*submitted.iter().find(|review| review.id == entry.review_id)?.state {
            _ if !entry.body.trim().is_empty() => None,
            "APPROVED" => Some(Change::Approved),
            "REQUEST_CHANGES" => Some(Change::ChangesRequested),
            _ => Some(Change::Other),
        },
        Some("assignees") => {
            let names = entry.assignee.into_iter().map(|user| user.login).collect();
            let (added, removed) = if entry.removed_assignee { (vec![], names) } else { (names, vec![]) };
            Some(Change::Assigned { added, removed })
        }
        Some("review_request") if !entry.removed_assignee => {
            Some(Change::ReviewRequested(entry.assignee.into_iter().map(|user| user.login).collect()))
        }
        Some("change_title") => Some(Change::Edited),
        Some("dismiss_review") => Some(Change::Unapproved),
        Some("pull_push") => Some(Change::Pushed),
        Some("change_target_branch") => Some(Change::Retargeted),
        Some(_) => Some(Change::Other),
    };
    let body = if change.is_none() { entry.body } else { String::new() };
    Some(Note { change, ..comment(entry.id, entry.user, body, [entry.created_at, entry.updated_at], since) })
}

pub(crate) fn label_event(entry: &wire::TimelineEntry) -> Option<LabelEvent> {
    let label = entry.label.as_ref().map(|label| label.name.clone());
    (entry.kind.as_deref() == Some("label")).then(|| LabelEvent { id: entry.id, is_added: entry.body == "1", label })
}

/// What a pull request's record leaves open, for a closer look.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Doubts {
    /// The target's tip, if Gitea does not know the branch to contain it.
    pub new_target: Option<Sha>,
    pub is_mergeable: bool,
    pub must_fast_forward: bool,
}

pub(crate) fn merge_request(pull: wire::PullRequest, repository: &wire::Repository) -> MergeRequest {
    let doubts = Doubts {
        new_target: (pull.merge_base != pull.base.sha).then(|| pull.base.sha.into()),
        is_mergeable: pull.mergeable,
        must_fast_forward: repository.default_merge_style == FAST_FORWARD,
    };
    let (mergeability, words) = match &doubts {
        Doubts { is_mergeable: false, .. } => (Mergeability::Checking, "that it cannot be merged yet"),
        Doubts { must_fast_forward: true, new_target: Some(_), .. } => {
            (Mergeability::Checking, "that it is behind its target")
        }
        _ => (Mergeability::Mergeable, "that it can be merged"),
    };
    MergeRequest {
        id: pull.id,
        iid: pull.number,
        project_id: repository.id,
        state: match &*pull.state {
            _ if pull.merged => MrState::Merged,
            "open" => MrState::Open,
            _ => MrState::Closed,
        },
        draft: pull.draft,
        sha: pull.head.sha.into(),
        source_branch: pull.head.label.into(),
        is_from_fork: pull.head.repo_id != pull.base.repo_id,
        target_branch: pull.base.label.into(),
        author: pull.user.into(),
        mergeability,
        merge_status: words.into(),
        merged_as: pull.merge_commit_sha.map(Into::into),
        merge_user: pull.merged_by.map(Into::into),
        merged_at: pull.merged_at,
        squash: false,
        comment_count: pull.comments + pull.review_comments,
        updated_at: pull.updated_at,
        web_url: pull.html_url,
        details: Memo::of(&doubts),
    }
}

impl From<wire::PullRequest> for MrText {
    fn from(pull: wire::PullRequest) -> Self {
        Self {
            title: pull.title,
            description: pull.body,
            author: pull.user.into(),
            edit_history: EditHistory::Unknown(EDITORS),
        }
    }
}
