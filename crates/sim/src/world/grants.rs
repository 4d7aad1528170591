//! What GitHub's newer kinds of token are limited to.

use std::collections::BTreeMap;

use jiff::Timestamp;

/// How much of a permission a token or an App has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Read,
    Write,
}

/// By GitHub's names, such as `contents` and `pull_requests`.
pub(crate) type Permissions = BTreeMap<String, Access>;

/// What a fine-grained token or an installation's token has in place of scopes.
#[derive(Debug, Clone)]
pub(crate) struct Grant {
    pub permissions: Permissions,
    pub projects: Vec<usize>,
    /// When an installation's token expires. A person's token has none.
    pub installation_until: Option<Timestamp>,
}

impl Grant {
    pub fn allows(&self, project: usize, permission: &str, access: Access) -> bool {
        self.projects.contains(&project)
            && (permission == "metadata" || self.permissions.get(permission) >= Some(&access))
    }
}
