//! The actions by which operators, and models that work for them, watch and steer the vignoble.

mod changes;
mod issues;
mod steps;
mod views;

use std::collections::HashMap;

pub(crate) use changes::diff;
pub(crate) use issues::{comment_mr, create_issue, find_issue, read_issue, spawn_agent, update_issue};
use parking_lot::Mutex;
use pinard_policy::{Intent, Write};
use pinard_runner::{Context, Repository, Result, messages};
use pinard_store::Receipt;
use pinard_types::VigneName;
pub(crate) use steps::inspect;
pub(crate) use views::{events, parcelles, spending, transcript, workers};

/// The digest of each issue's text as an operator last read it.
pub(crate) type ShownIssues = Mutex<HashMap<(VigneName, u64), String>>;

/// A write at an operator's word. Each call is a new one, and is made once.
pub(crate) async fn write(runner: &Context, repository: &Repository, write: Write) -> Result<Receipt> {
    let intent =
        Intent { key: format!("operator/{}", messages::unique(runner)), vigne: repository.vigne.name.clone(), write };
    pinard_runner::outbox::send_and_wait(runner, intent).await
}
