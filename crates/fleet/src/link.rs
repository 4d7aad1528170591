//! The connection to NATS, which fixes itself.

use std::{path::PathBuf, sync::Arc, time::Duration};

use async_nats::{
    Client, ConnectError, ConnectErrorKind, ConnectOptions, Event, ServerAddr, connection::State, jetstream,
};
use parking_lot::Mutex;
use pinard_types::Backoff;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::watch;

use crate::names::Names;

/// A server, and how to sign in to it.
#[derive(Debug, Clone)]
pub struct Address {
    /// One URL, or several with commas between them.
    pub url: String,
    pub login: Option<(String, SecretString)>,
    pub credentials: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
}

/// Who connects. Each gets its replies under subjects of its own, so that permissions can keep them from the others.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    Daemon,
    Worker,
    Funder(String),
}

/// Why there is no connection, with the remedy.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    #[error("{0}")]
    Misconfigured(String),
    /// It may be an outage.
    #[error("{0}")]
    Unreachable(String),
}

/// One machine's connection, for one vignoble.
#[derive(Clone)]
pub struct Link {
    pub(crate) client: Client,
    pub(crate) jetstream: jetstream::Context,
    pub(crate) names: Names,
    url: String,
    /// Changes with each new connection.
    connections: watch::Receiver<()>,
    /// What last went wrong on this connection, or on the way to the next.
    complaint: Arc<Mutex<Option<String>>>,
}

impl Link {
    /// Connects now, or says why not.
    pub async fn open(address: &Address, vignoble: &str, role: &Role) -> Result<Self, LinkError> {
        Self::connect(address, vignoble, role, ConnectOptions::new()).await
    }

    /// Like [`Self::open`], but a server that does not answer is tried again in the background.
    pub async fn open_patiently(address: &Address, vignoble: &str, role: &Role) -> Result<Self, LinkError> {
        match Self::open(address, vignoble, role).await {
            Err(LinkError::Unreachable(why)) => {
                tracing::warn!("waiting for NATS: {why}");
                Self::connect(address, vignoble, role, ConnectOptions::new().retry_on_initial_connect()).await
            }
            opened => opened,
        }
    }

    async fn connect(
        address: &Address,
        vignoble: &str,
        role: &Role,
        options: ConnectOptions,
    ) -> Result<Self, LinkError> {
        let (names, url) = (Names::of(vignoble), address.url.clone());
        let servers = url.split(',').map(str::parse).collect::<Result<Vec<ServerAddr>, _>>().map_err(|error| {
            let remedy = "write it like tls://nats.example.com:4222, with nats://, tls://, ws:// or wss://";
            LinkError::Misconfigured(format!("nats.url is wrong ({error}); {remedy}"))
        })?;
        let who = match role {
            Role::Daemon => "daemon".into(),
            Role::Worker => "worker".into(),
            Role::Funder(name) => format!("funder.{name}"),
        };
        let ((connected, connections), complaint) = (watch::channel(()), Arc::<Mutex<Option<String>>>::default());
        let noted = complaint.clone();
        let options = sign_in(options, address)
            .await?
            .name(format!("pinard {vignoble} {who}"))
            .custom_inbox_prefix(names.subject(&format!("inbox.{who}")))
            // A network that drops packets closes no connection, and only unanswered pings tell.
            .ping_interval(Duration::from_secs(5))
            .reconnect_delay_callback(pause_before)
            .event_callback(move |event| {
                note(event, &connected, &noted);
                std::future::ready(())
            });
        let client = options.connect(servers).await.map_err(|error| explain(&error, &url))?;
        Ok(Self { jetstream: jetstream::new(client.clone()), client, names, url, connections, complaint })
    }

    /// Checks that the server has JetStream, as the daemon needs it.
    pub fn describe(&self) -> Result<String, String> {
        let server = self.client.server_info();
        if !server.jetstream {
            return Err(format!("{} has no JetStream; start nats-server with -js", self.url));
        }
        Ok(format!("{} is nats-server {}, with JetStream", self.url, server.version))
    }

    pub(crate) fn is_up(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    /// Why nothing gets through, if that is so.
    pub(crate) fn outage(&self) -> Option<String> {
        (!self.is_up())
            .then(|| self.with_complaint(format!("{} cannot be reached; check the server and nats.url", self.url)))
    }

    /// A request that is not permitted only times out. The reason comes apart from it.
    pub(crate) fn with_complaint(&self, failure: impl std::fmt::Display) -> String {
        self.complaint.lock().as_ref().map_or(failure.to_string(), |said| format!("{failure} (NATS said: {said})"))
    }

    /// What changes with the next connection.
    pub(crate) fn next_connection(&self) -> watch::Receiver<()> {
        let mut connections = self.connections.clone();
        connections.mark_unchanged();
        connections
    }

    /// None if the connection is replaced first: a reply that was under way is then lost, and not worth waiting for.
    pub(crate) async fn on_this_connection<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut next = self.next_connection();
        tokio::select! {
            done = work => Some(done),
            Ok(()) = next.changed() => None,
        }
    }

    pub(crate) async fn until_up(&self) {
        while !self.is_up() {
            self.on_this_connection(tokio::time::sleep(Duration::from_secs(1))).await;
        }
    }
}

async fn sign_in(mut options: ConnectOptions, address: &Address) -> Result<ConnectOptions, LinkError> {
    if let Some(file) = &address.ca_file {
        options = options.add_root_certificates(file.clone()).require_tls(true);
    }
    match (&address.credentials, &address.login) {
        (Some(file), _) => options.credentials_file(file).await.map_err(|error| {
            let remedy = "it has to be a .creds file, as `nsc generate creds` writes it";
            LinkError::Misconfigured(format!("nats.credentials: cannot use {} ({error}); {remedy}", file.display()))
        }),
        (None, Some((user, password))) => Ok(options.user_and_password(user.clone(), password.expose_secret().into())),
        (None, None) => Ok(options),
    }
}

fn note(event: Event, connected: &watch::Sender<()>, complaint: &Mutex<Option<String>>) {
    let said = match event {
        Event::Connected => {
            tracing::debug!("connected to NATS");
            *complaint.lock() = None;
            return connected.send_replace(());
        }
        Event::Disconnected => return tracing::warn!("the connection to NATS is lost; trying again"),
        Event::ServerError(error) => error.to_string(),
        Event::ClientError(error) => error.to_string(),
        _ => return,
    };
    if complaint.lock().replace(said.clone()).as_ref() != Some(&said) {
        tracing::warn!("NATS: {said}");
    }
}

fn explain(error: &ConnectError, url: &str) -> LinkError {
    let wrong = |remedy: &str| LinkError::Misconfigured(format!("cannot connect to {url} ({error}); {remedy}"));
    match error.kind() {
        ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
            wrong("check nats.user and the password in nats.password_env, or nats.credentials")
        }
        _ if error.to_string().contains("certificate") => wrong("name the server's authority in nats.ca_file"),
        ConnectErrorKind::Tls | ConnectErrorKind::ServerParse | ConnectErrorKind::Configuration => {
            wrong("check nats.url and nats.ca_file")
        }
        _ => LinkError::Unreachable(format!("cannot reach {url} ({error}); check the server and nats.url")),
    }
}

/// Tries count from 1, and the first is made at once.
fn pause_before(tries: usize) -> Duration {
    const BACKOFF: Backoff = Backoff { first: Duration::from_millis(250), longest: Duration::from_secs(2) };
    tries.checked_sub(2).map_or(Duration::ZERO, |earlier| BACKOFF.pause(earlier.try_into().unwrap_or(u32::MAX)))
}
