//! What a task is shown of GitLab's answers.

use pinard_api::gitlab::Note;
use pinard_policy::{People, Roles};
use serde::Deserialize;
use serde_json::Value;

use super::routes::Own;

/// A Maintainer's view of a project also has its runners' token.
pub(super) const PROJECT: &str = "id name path path_with_namespace default_branch visibility merge_method web_url
    http_url_to_repo ssh_url_to_repo";
/// Without its title and description, which may have been edited since they were approved.
pub(super) const ISSUE: &str = "id iid project_id state labels author assignee assignees confidential created_at
    updated_at closed_at due_date references web_url";

/// An object with only these fields.
pub(super) fn only(mut value: Value, fields: &str) -> Value {
    if let Value::Object(map) = &mut value {
        map.retain(|name, _| fields.split_whitespace().any(|field| field == name));
    }
    value
}

/// Leaves the comments of trusted people and the bot's own. A system note can quote anybody's words, so it goes.
pub(super) fn keep_trusted(notes: &mut Vec<Value>, people: &People, roles: &Roles) {
    let is_shown = |note: Note| !note.system && (people.may_show(&note, roles) || people.is_bot(&note.author));
    notes.retain(|note| Note::deserialize(note).is_ok_and(is_shown));
}

/// Whether a pipeline or a job is for the run's branch or one of its merge requests.
pub(super) fn is_of_the_change(ci: &Value, own: &Own) -> bool {
    let reference = ci["ref"].as_str().unwrap_or_default();
    reference == own.branch || own.mrs.iter().any(|iid| reference.starts_with(&format!("refs/merge-requests/{iid}/")))
}

/// Whether a task may read a pipeline or a job. The log of another branch holds text that nobody has accepted.
pub(super) fn may_read(ci: &Value, own: &Own) -> bool {
    is_of_the_change(ci, own) || ci["ref"] == *own.target || ci["tag"] == true
}
