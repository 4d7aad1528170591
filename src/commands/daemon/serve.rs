//! Where the daemon listens.

use pinard_config::{Dashboard, Vignoble, WebhookSettings};
use pinard_web::{ControlServer, WebhookServer};

use crate::failure::{Failure, Outcome};

/// The file in `.state/` with the port and the tokens that outlast a daemon.
const KEPT_FILE: &str = "dashboard.json";

/// Binds the port of the last start if it is free, and else another; and the team's address, if there is one.
pub(super) async fn listen(vignoble: &Vignoble, dashboard: Dashboard) -> Outcome<ControlServer> {
    let file = vignoble.state(KEPT_FILE);
    let server = ControlServer::bind_as_before(&file).await.map_err(|error| {
        Failure::failed(format!("cannot listen on loopback and note the port in {}: {error}", file.display()))
    })?;
    let Dashboard { listen, public_url } = dashboard;
    server.for_a_team(listen, public_url).await.map_err(|error| {
        Failure::failed(format!("cannot listen at dashboard.listen ({error}); free that port, or choose another"))
    })
}

pub(super) async fn listen_for_webhooks(settings: Option<WebhookSettings>) -> Outcome<Option<WebhookServer>> {
    let Some(settings) = settings else { return Ok(None) };
    WebhookServer::bind(settings.listen).await.map(Some).map_err(|error| {
        Failure::failed(format!("cannot listen at webhooks.listen ({error}); free that port, or choose another"))
    })
}
