//! Reaching a vignoble's daemon.

use std::time::Duration;

use pinard_config::{Environment, Vignoble};
use pinard_types::{Control, action::Action};
use pinard_web::{Address, ControlClient};
use serde::de::DeserializeOwned;

use crate::{
    failure::{Failure, Outcome},
    inside,
};

/// The file in `.state/` with the daemon's address and secret.
pub const ADDRESS_FILE: &str = "control.json";

/// The running daemon; none if there is none.
pub async fn daemon(vignoble: &Vignoble) -> Outcome<Option<ControlClient>> {
    // A daemon has the vignoble a moment before it listens.
    for _ in 0..200 {
        if !pinard_daemon::is_running(vignoble) {
            return Ok(None);
        }
        if let Some(address) = Address::read(&vignoble.state(ADDRESS_FILE)) {
            return Ok(Some(ControlClient::new(address)?));
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Err(Failure::failed("the daemon is still starting, perhaps waiting for the forge; see its log"))
}

/// The running daemon, which there has to be.
pub async fn running(vignoble: &Vignoble) -> Outcome<ControlClient> {
    let absent = || format!("no daemon is running on {}; start one with `aoc daemon`", vignoble.root.display());
    daemon(vignoble).await?.ok_or_else(|| Failure::failed(absent()))
}

/// Has the daemon carry out an action: for an operator, or inside a task for its run.
pub async fn act<T: DeserializeOwned>(environment: &Environment, action: Action) -> Outcome<T> {
    match inside::socket_folder() {
        Some(sockets) => inside::act(&sockets, action).await,
        None => act_in(&Vignoble::find(environment)?, action).await,
    }
}

/// Has that vignoble's daemon carry out an action.
pub async fn act_in<T: DeserializeOwned>(vignoble: &Vignoble, action: Action) -> Outcome<T> {
    let result = running(vignoble).await?.act(action).await?;
    serde_json::from_value(result)
        .map_err(|error| Failure::failed(format!("the daemon is of another version: {error}")))
}
