//! How an ACP agent is started.

use std::{collections::BTreeMap, path::PathBuf};

use super::routes::Route;

/// The worker's own variables.
pub(super) type Variables = BTreeMap<String, String>;

/// How to start an ACP agent. It has no `Debug`, since it holds a key.
#[derive(Default)]
pub struct Launch {
    /// The program's full path, and its arguments.
    pub argv: Vec<String>,
    /// Variables on top of the task's.
    pub env: BTreeMap<String, String>,
    /// Files to write into the private home, each with its name there.
    pub files: Vec<(String, String)>,
    /// What to show read-only, so that the program runs.
    pub shown: Vec<PathBuf>,
    pub(super) name: String,
    /// The model that it is told to use, if any.
    pub(super) model: Option<String>,
    pub(super) mode: Option<&'static str>,
    /// Completes "Check ..." when the key is refused.
    pub(super) key_source: String,
    pub(super) routes: Vec<Route>,
    pub(super) has_open_network: bool,
    /// Files with the further authorities that the agent itself would trust.
    pub(super) certificates: Vec<PathBuf>,
}
