//! Turns what GitLab sends into the neutral records.

use pinard_forge::{
    Car, Edit, EditHistory, Issue, LabelEvent, Line, Memo, MergeRequest, Mergeability, MrState, MrText, Note, Pipeline,
    PipelineStatus, Position, Project, Role, User,
};
use serde_json::Value;

use crate::{system_note, wire};

/// It takes a Maintainer to edit another's comment.
pub(crate) const UNKNOWN_EDITOR: Edit = Edit::Unknown(Role::Maintainer);

impl From<wire::User> for User {
    fn from(wire::User { id, username, name, commit_email, bot }: wire::User) -> Self {
        // Beside a note or an approval, only its name tells a token's account.
        let is_a_tokens = match username.split('_').collect::<Vec<_>>()[..] {
            ["project" | "group", id, bot, ..] => id.parse::<u64>().is_ok() && bot.starts_with("bot"),
            ["service", "account", _, ..] => true,
            _ => false,
        };
        Self { id, username, name, commit_email, is_bot: bot || is_a_tokens }
    }
}

impl From<wire::Project> for Project {
    fn from(project: wire::Project) -> Self {
        Self {
            id: project.id,
            path: project.path_with_namespace,
            default_branch: project.default_branch.map(Into::into),
            ci_config_path: project.ci_config_path,
            http_url: project.http_url_to_repo,
            ssh_url: project.ssh_url_to_repo,
            wants_linear_history: matches!(project.merge_method.as_str(), "ff" | "rebase_merge"),
            has_no_ci: project.builds_access_level == "disabled",
            is_archived: project.archived,
        }
    }
}

impl From<wire::Issue> for Issue {
    fn from(issue: wire::Issue) -> Self {
        Self {
            id: issue.id,
            iid: issue.iid,
            project_id: issue.project_id,
            title: issue.title,
            description: issue.description,
            edit_history: EditHistory::Known,
            is_open: issue.state == "opened",
            labels: issue.labels,
            author: issue.author.into(),
            assignees: all(issue.assignees),
            confidential: issue.confidential,
            imported: issue.imported,
            comment_count: issue.user_notes_count,
            created_at: issue.created_at,
            updated_at: issue.updated_at,
            web_url: issue.web_url,
        }
    }
}

impl From<wire::LabelEvent> for LabelEvent {
    fn from(event: wire::LabelEvent) -> Self {
        Self { id: event.id, is_added: event.action == "add", label: event.label.map(|label| label.name) }
    }
}

impl From<wire::Note> for Note {
    fn from(note: wire::Note) -> Self {
        Self {
            id: note.id,
            author: note.author.into(),
            created_at: note.created_at,
            updated_at: note.updated_at,
            change: note.system.then(|| system_note::change(&note.body)),
            body: if note.system { String::new() } else { note.body },
            // An emoji and a resolved thread move `updated_at` as an edit does.
            edit: if note.updated_at <= note.created_at { Edit::Never } else { UNKNOWN_EDITOR },
            imported: note.imported,
            internal: note.internal,
            resolvable: note.resolvable,
            resolved: note.resolved,
            position: note.position.and_then(position),
        }
    }
}

fn position(at: wire::Position) -> Option<Position> {
    let new_path = at.new_path.or(at.old_path.clone())?;
    let last = end_of_range(&at.line_range["end"]).or(line(at.old_line, at.new_line));
    Some(Position {
        paths: [at.old_path.unwrap_or(new_path.clone()), new_path],
        base: at.base_sha.unwrap_or_default().into(),
        head: at.head_sha.unwrap_or_default().into(),
        range: last.map(|last| [end_of_range(&at.line_range["start"]).unwrap_or(last), last]),
    })
}

/// A line that both files have counts as the new one's.
fn line(old: Option<u64>, new: Option<u64>) -> Option<Line> {
    new.map(Line::New).or(old.map(Line::Old))
}

/// One end of a `line_range`. Clients may leave out the numbers, which also end its `line_code`.
fn end_of_range(end: &Value) -> Option<Line> {
    let number = |key: &str| end[key].as_u64().or_else(|| end[key].as_str()?.parse().ok());
    let coded = |place| end["line_code"].as_str()?.rsplit('_').nth(place)?.parse().ok();
    match end["type"].as_str() {
        Some("old") => number("old_line").or_else(|| coded(1)).map(Line::Old),
        _ => line(number("old_line"), number("new_line")).or_else(|| coded(0).map(Line::New)),
    }
}

impl From<wire::MergeRequest> for MergeRequest {
    fn from(mr: wire::MergeRequest) -> Self {
        Self {
            id: mr.id,
            iid: mr.iid,
            project_id: mr.project_id,
            state: match mr.state.as_str() {
                "opened" => MrState::Open,
                "merged" => MrState::Merged,
                "closed" => MrState::Closed,
                _ => MrState::Merging,
            },
            draft: mr.draft,
            sha: mr.sha.into(),
            source_branch: mr.source_branch.into(),
            is_from_fork: mr.source_project_id != Some(mr.project_id),
            target_branch: mr.target_branch.into(),
            author: mr.author.into(),
            mergeability: match mr.detailed_merge_status.as_str() {
                "conflict" | "need_rebase" => Mergeability::Conflict,
                // `has_conflicts` is stale during a check, and is also true of an empty or missing branch.
                "preparing" | "checking" | "unchecked" => Mergeability::Checking,
                "commits_status" => Mergeability::Blocked,
                // Only one reason is shown, so another may hide the conflict.
                _ if mr.has_conflicts => Mergeability::Conflict,
                "mergeable" | "" => Mergeability::Mergeable,
                "ci_must_pass" => Mergeability::NoGreenPipeline,
                _ => Mergeability::Blocked,
            },
            merge_status: mr.detailed_merge_status,
            // A fast-forward makes no merge commit, and only a squash makes a squash commit.
            merged_as: mr.merge_commit_sha.or(mr.squash_commit_sha).map(Into::into),
            merge_user: mr.merge_user.map(Into::into),
            merged_at: mr.merged_at,
            squash: mr.squash_on_merge,
            comment_count: mr.user_notes_count,
            updated_at: mr.updated_at,
            web_url: mr.web_url,
            details: Memo::of(&mr.head_pipeline),
        }
    }
}

impl From<wire::MrText> for MrText {
    fn from(wire::MrText { title, description, author }: wire::MrText) -> Self {
        Self { title, description, author: author.into(), edit_history: EditHistory::Known }
    }
}

impl From<wire::Car> for Car {
    fn from(car: wire::Car) -> Self {
        Self { id: car.id, user: car.user.into() }
    }
}

impl From<wire::Pipeline> for Pipeline {
    fn from(pipeline: wire::Pipeline) -> Self {
        let wire::Pipeline { id, project_id, sha, git_ref, status: word, web_url, created_at, .. } = pipeline;
        Self { id, project_id, sha: sha.into(), git_ref, status: status(&word), web_url, created_at }
    }
}

pub(crate) fn status(word: &str) -> PipelineStatus {
    match word {
        "created"
        | "waiting_for_resource"
        | "preparing"
        | "waiting_for_callback"
        | "pending"
        | "running"
        | "canceling" => PipelineStatus::Running,
        "success" => PipelineStatus::Passed,
        "failed" => PipelineStatus::Failed,
        "canceled" => PipelineStatus::Cancelled,
        "skipped" | "manual" => PipelineStatus::Stopped,
        _ => PipelineStatus::Waiting,
    }
}

pub(crate) fn role(access_level: u32) -> Option<Role> {
    Some(match access_level {
        ..10 => return None,
        10..15 => Role::Guest,
        15..20 => Role::Planner,
        20..30 => Role::Reporter,
        30..40 => Role::Developer,
        40..50 => Role::Maintainer,
        50.. => Role::Owner,
    })
}

pub(crate) fn all<T, U: From<T>>(sent: Vec<T>) -> Vec<U> {
    sent.into_iter().map(Into::into).collect()
}
