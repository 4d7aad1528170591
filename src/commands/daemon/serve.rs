//! Where the daemon listens.

use pinard_config::Vignoble;
use pinard_web::ControlServer;

use crate::failure::{Failure, Outcome};

/// The file in `.state/` with the port and the tokens that outlast a daemon.
const KEPT_FILE: &str = "dashboard.json";

/// Binds the port of the last start if it is free, and else another.
pub(super) async fn listen(vignoble: &Vignoble) -> Outcome<ControlServer> {
    let file = vignoble.state(KEPT_FILE);
    ControlServer::bind_as_before(&file).await.map_err(|error| {
        Failure::failed(format!("cannot listen on loopback and note the port in {}: {error}", file.display()))
    })
}
