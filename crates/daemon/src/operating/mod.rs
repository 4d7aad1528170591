//! The actions by which operators, and models that work for them, watch and steer the vignoble.

mod issues;
mod steering;
mod views;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

pub(crate) use issues::{comment_mr, create_issue, find_issue, read_issue, spawn_agent, update_issue};
use pinard_policy::{Intent, Write};
use pinard_store::Receipt;
use pinard_types::Attempt;
pub(crate) use steering::{AtWork, interrupt, message_for, messages, send_message};
use tokio_util::sync::CancellationToken;
pub(crate) use views::{diff, events, inspect, parcelles, spending, transcript, workers};

use crate::{error::Result, estate::Estate, outbox, site::Site};

/// What the daemon keeps in mind for its operators.
#[derive(Default)]
pub(crate) struct Room {
    /// The digest of each issue's text as an operator last read it.
    shown: Mutex<HashMap<(String, u64), String>>,
    /// The agent and shell tasks under way, each with what stops it.
    at_work: Mutex<Vec<(Attempt, CancellationToken)>>,
}

/// A write at an operator's word. Each call is a new one, and is made once.
pub(crate) async fn write(estate: &Arc<Estate>, site: &Site, write: Write) -> Result<Receipt> {
    let intent = Intent { key: format!("operator/{}", unique(estate)), vigne: site.vigne.name.clone(), write };
    outbox::send_and_wait(estate, intent).await
}

/// A name that no other call has had, even if the clock stands still.
pub(crate) fn unique(estate: &Estate) -> String {
    static CALLS: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
    format!("{}.{}", estate.clock.now().as_nanosecond(), CALLS.fetch_add(1, std::sync::atomic::Ordering::Relaxed))
}
