//! The socket, and which token opens which routes.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    sync::Arc,
};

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
    /// For the dashboard and the metrics alone.
    team: Option<TcpListener>,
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
        Ok(Self {
            listener,
            team: None,
            address: Address { url, team_url: None, secret: new_secret()?, pid: std::process::id(), tokens },
        })
    }

    /// Has it serve the dashboard at `listen` too, which people may reach as `public_url`.
    pub async fn for_a_team(mut self, listen: Option<SocketAddr>, public_url: Option<String>) -> io::Result<Self> {
        if let Some(address) = listen {
            self.team = Some(TcpListener::bind(address).await?);
        }
        self.address.team_url = public_url;
        Ok(self)
    }

    /// What a client needs.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Serves the control API, the dashboard and the metrics, until it is dropped.
    pub async fn serve(self, control: Arc<dyn Control>) -> io::Result<()> {
        let Address { secret, tokens, team_url, .. } = self.address;
        let login_codes = dashboard::LoginCodes::new(&tokens.dashboard);
        let for_all = Router::new()
            .merge(dashboard::routes().route_layer(middleware::from_fn_with_state(tokens.clone(), guard::dashboard)))
            .merge(locked(
                Router::new().route("/metrics", get(metrics::scrape)),
                tokens.metrics,
                "the metrics token is missing or wrong; `aoc dashboard --json` prints it",
            ))
            .merge(dashboard::assets())
            .route("/healthz", get(metrics::health));
        let local = for_all
            .clone()
            .merge(locked(
                api::routes().merge(login_codes.issuing()),
                secret,
                "the control secret is missing or wrong; it is in .state/control.json",
            ))
            .merge(login_codes.redeeming())
            .layer(middleware::from_fn(guard::local_only));
        let local = axum::serve(self.listener, local.with_state(control.clone())).into_future();
        let Some(listener) = self.team else { return local.await };
        let team = for_all.layer(middleware::from_fn_with_state(team_url, guard::own_origin)).with_state(control);
        tokio::try_join!(local, axum::serve(listener, team).into_future()).map(drop)
    }
}
