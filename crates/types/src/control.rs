//! How people and their tools talk to a running daemon.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ActionError, Event, Status, action::Action};

/// The daemon as an operator sees it.
#[async_trait]
pub trait Control: Send + Sync {
    /// What every run is doing.
    async fn status(&self) -> Result<Status, ActionError>;

    /// What keeps the daemon from working. It is cheap, however many runs there are.
    async fn problems(&self) -> Result<Vec<String>, ActionError> {
        Ok(self.status().await?.problems)
    }

    /// The events after the cursor `after` (0 for the first), waiting up to `wait` if there are none yet.
    async fn events(&self, after: u64, wait: Duration) -> Result<EventPage, ActionError>;

    /// Carries out an operator's action.
    async fn act(&self, action: Action) -> Result<Value, ActionError>;
}

/// A stretch of the event log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EventPage {
    pub events: Vec<Event>,
    /// Where to go on from.
    pub cursor: u64,
}
