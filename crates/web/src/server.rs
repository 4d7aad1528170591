//! The socket, and which token opens which routes.

use std::{io, net::Ipv4Addr, path::Path, sync::Arc};

use axum::{Router, middleware, routing::get};
use pinard_types::Control;
use tokio::net::TcpListener;

use crate::{
    Address, Tokens,
    address::{SavedAddress, new_secret},
    api, dashboard,
    guard::{self, locked},
    metrics,
};

/// A bound socket that is not served yet.
pub struct ControlServer {
    listener: TcpListener,
    address: Address,
}

impl ControlServer {
    /// Binds a free loopback port, with new secrets.
    pub async fn bind() -> io::Result<Self> {
        Self::bind_to(0, Tokens::new()?).await
    }

    /// Binds the port that `file` remembers, with its tokens, so that bookmarks and scrapers go on working.
    ///
    /// If another program has that port, they may have sent it their tokens. So a new port comes with new tokens.
    pub async fn bind_as_before(file: &Path) -> io::Result<Self> {
        let before = match SavedAddress::read(file) {
            Some(SavedAddress { port, tokens }) => Self::bind_to(port, tokens).await.ok(),
            None => None,
        };
        let server = match before {
            Some(server) => server,
            None => Self::bind().await?,
        };
        SavedAddress { port: server.listener.local_addr()?.port(), tokens: server.address.tokens.clone() }
            .write(file)?;
        Ok(server)
    }

    async fn bind_to(port: u16, tokens: Tokens) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        Ok(Self { listener, address: Address { url, secret: new_secret()?, pid: std::process::id(), tokens } })
    }

    /// What a client needs.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Serves the control API, the dashboard and the metrics, until it is dropped.
    pub async fn serve(self, control: Arc<dyn Control>) -> io::Result<()> {
        let Address { secret, tokens, .. } = self.address;
        let login_codes = dashboard::LoginCodes::new(&tokens.dashboard);
        let routes = Router::new()
            .merge(locked(
                api::routes().merge(login_codes.issuing()),
                secret,
                "the control secret is missing or wrong; it is in .state/control.json",
            ))
            .merge(locked(
                dashboard::views(),
                tokens.dashboard,
                "the dashboard's token is missing or wrong; `aoc dashboard` prints a link with it",
            ))
            .merge(locked(
                Router::new().route("/metrics", get(metrics::scrape)),
                tokens.metrics,
                "the metrics token is missing or wrong; `aoc dashboard --json` prints it",
            ))
            .merge(dashboard::assets())
            .merge(login_codes.redeeming())
            .route("/healthz", get(metrics::health))
            .layer(middleware::from_fn(guard::local_only))
            .with_state(control);
        axum::serve(self.listener, routes).await
    }
}
