//! An edit of an issue or a merge request, from the API or from a quick action.

use crate::State;

/// An edit. What is `None` or empty stays as it is.
#[derive(Default)]
pub(crate) struct Changes {
    pub title: Option<String>,
    pub description: Option<String>,
    pub labels: Option<Vec<String>>,
    pub add_labels: Vec<String>,
    pub remove_labels: Vec<String>,
    pub assignees: Option<Vec<String>>,
    pub state: Option<State>,
    pub confidential: Option<bool>,
    pub discussion_locked: Option<bool>,
    pub target_branch: Option<String>,
    pub reviewers: Option<Vec<String>>,
}
