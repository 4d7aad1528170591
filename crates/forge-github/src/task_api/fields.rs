//! The fields of GitHub's JSON that a task is given. Whatever GitHub adds later is left out.

use serde_json::Value;

/// The rest of a profile is text that its owner can change at any time.
const ACCOUNT: &str = "id node_id login type";

pub(super) const REPOSITORY: &str = "id node_id name full_name owner private default_branch has_issues has_wiki
    archived permissions allow_merge_commit allow_squash_merge allow_rebase_merge html_url clone_url ssh_url";
/// Without its title and body, which may have been edited since they were approved.
pub(super) const ISSUE: &str = "id node_id number state state_reason user assignee assignees labels milestone.number
    milestone.title milestone.due_on created_at updated_at closed_at html_url";
/// The repository of each side has a token for cloning it.
pub(super) const PULL: &str = "id node_id number state title body draft user assignee assignees requested_reviewers
    requested_teams.name requested_teams.slug labels milestone.number milestone.title milestone.due_on head.ref head.sha
    head.repo.id head.repo.node_id head.repo.name head.repo.full_name head.repo.owner base.ref base.sha base.repo.id
    base.repo.full_name maintainer_can_modify mergeable mergeable_state auto_merge.enabled_by auto_merge.merge_method
    merged merged_at merged_by merge_commit_sha commits additions deletions changed_files created_at updated_at
    closed_at html_url";
pub(super) const COMMIT: &str =
    "sha commit.message commit.author commit.committer author committer parents.sha html_url";
pub(super) const FILE: &str = "sha filename previous_filename status additions deletions changes patch";
/// These two without their texts, which are added once they are judged.
pub(super) const COMMENT: &str = "id node_id user author_association created_at updated_at html_url
    pull_request_review_id in_reply_to_id path diff_hunk commit_id original_commit_id side line original_line start_side
    start_line original_start_line";
pub(super) const REVIEW: &str = "id node_id user author_association state commit_id submitted_at html_url";
pub(super) const STATUS: &str = "id context state description target_url created_at updated_at";
pub(super) const CHECK_RUN: &str = "id name head_sha status conclusion started_at completed_at details_url html_url
    output.title output.summary app.slug check_suite.id";
pub(super) const ANNOTATION: &str = "path start_line end_line annotation_level title message";
pub(super) const WORKFLOW: &str = "id name path state";
/// Without its name and title, which a workflow can make of anything in the event that has started it.
pub(super) const RUN: &str = "id workflow_id path run_number run_attempt event status conclusion head_branch head_sha
    created_at updated_at run_started_at url jobs_url html_url";
pub(super) const JOB: &str =
    "id run_id run_attempt name head_sha status conclusion started_at completed_at steps html_url";
pub(super) const ARTIFACT: &str = "id name size_in_bytes expired";

/// An object, or each of a list, with only these fields. `a.b` is the field `b` of `a`.
pub(super) fn pick(value: Value, fields: &str) -> Value {
    keep(value, &fields.split_whitespace().collect::<Vec<_>>())
}

fn keep(value: Value, fields: &[&str]) -> Value {
    let field = |(name, value): (String, Value)| {
        let below: Vec<_> = fields.iter().filter_map(|path| path.strip_prefix(&name)?.strip_prefix('.')).collect();
        match fields.contains(&&*name) {
            true => Some((name, without_profiles(value))),
            false => (!below.is_empty()).then(|| (name, keep(value, &below))),
        }
    };
    match value {
        Value::Object(map) => map.into_iter().filter_map(field).collect(),
        Value::Array(items) => items.into_iter().map(|item| keep(item, fields)).collect(),
        plain => plain,
    }
}

fn without_profiles(value: Value) -> Value {
    match value {
        Value::Object(map) if map.contains_key("login") => pinard_forge::only_fields(map.into(), ACCOUNT),
        Value::Array(items) => items.into_iter().map(without_profiles).collect(),
        other => other,
    }
}

/// Sets a field of what should be an object.
pub(super) fn with(mut object: Value, name: &str, value: impl Into<Value>) -> Value {
    if let Value::Object(map) = &mut object {
        map.insert(name.into(), value.into());
    }
    object
}

/// The items of what should be a list.
pub(super) fn items(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
