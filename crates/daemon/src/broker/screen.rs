//! What a task is shown of GitLab's answers.

use std::collections::BTreeSet;

use pinard_policy::{People, Roles, visible};
use pinard_types::gitlab::Note;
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

/// The comments of trusted people and the bot's own. A system note can quote anybody's words, so it is not among them.
pub(super) struct Shown(BTreeSet<(u64, String)>);

impl Shown {
    pub fn among(notes: Vec<Note>, people: &People, roles: &Roles) -> Self {
        let is_own = |note: &Note| people.is_bot(&note.author) && people.trusts_editor(note, roles);
        let shown = notes.into_iter().filter(|note| !note.system && (people.may_show(note, roles) || is_own(note)));
        Self(shown.map(|note| (note.id, note.body)).collect())
    }

    /// Leaves only these, and only with the text that was judged.
    pub fn keep(&self, notes: &mut Vec<Value>) {
        let key = |note: &Value| Some((note["id"].as_u64()?, note["body"].as_str()?.to_owned()));
        notes.retain(|note| key(note).is_some_and(|key| self.0.contains(&key)));
        for note in notes {
            note["body"] = visible::comment(note["body"].as_str().unwrap_or_default()).into();
        }
    }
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
