//! Answers a task's connections.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    io,
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::{
    HeaderMap, Method, Request, Response, StatusCode,
    body::Incoming,
    ext::ReasonPhrase,
    header::{HOST, PROXY_AUTHORIZATION},
    service::service_fn,
    upgrade::OnUpgrade,
};
use hyper_util::rt::TokioIo;
use parking_lot::{Mutex, MutexGuard};
use pinard_types::HostPattern;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{Semaphore, mpsc},
    task::JoinSet,
};

use crate::{
    Rules, Upstream,
    connect::{Connection, Failure, Io, Use},
};

/// Each takes two of this process's descriptors. Any more wait for their turn.
const MOST_CONNECTIONS: usize = 256;
const MOST_REFUSED: usize = 20;
const MOST_REACHED: usize = 500;
const BUFFER_BYTES: usize = 64 << 10;

type Body = Either<Incoming, Full<Bytes>>;

/// The proxy of one command.
pub struct Proxy {
    rules: Rules,
    upstream: Arc<Upstream>,
    connections: Arc<Semaphore>,
    traffic: Mutex<Traffic>,
}

/// The hosts that were asked for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Traffic {
    pub reached: BTreeSet<HostPattern>,
    /// Each with the reason, as a clause.
    pub refused: BTreeMap<HostPattern, String>,
}

impl Traffic {
    /// Adds as much as there is room for.
    pub fn extend(&mut self, Self { reached, refused }: Self) {
        self.reached.extend(reached.into_iter().take(MOST_REACHED.saturating_sub(self.reached.len())));
        self.refused.extend(refused.into_iter().take(MOST_REFUSED.saturating_sub(self.refused.len())));
    }

    /// What a program or an agent is told of the refusals, a line for each.
    pub fn explanation(&self) -> String {
        let line = |(host, why): (&HostPattern, &String)| {
            format!("[Pinard's sandbox refused the connection to {host}: {why}. Only the operator can allow it.]\n")
        };
        self.refused.iter().map(line).collect()
    }
}

impl Proxy {
    pub fn new(rules: Rules, upstream: Arc<Upstream>) -> Arc<Self> {
        Arc::new(Self {
            rules,
            upstream,
            connections: Arc::new(Semaphore::new(MOST_CONNECTIONS)),
            traffic: Mutex::default(),
        })
    }

    pub fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock()
    }

    /// Speaks HTTP to the listener's clients, or joins each to `only_host`. Dropping it ends their connections.
    pub async fn serve(self: Arc<Self>, listener: TcpListener, only_host: Option<HostPattern>) -> Infallible {
        let mut clients = JoinSet::new();
        loop {
            while clients.try_join_next().is_some() {}
            let (Ok((client, _)), Ok(permit)) =
                (listener.accept().await, self.connections.clone().acquire_owned().await)
            else {
                // The process is out of descriptors.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (proxy, only_host) = (self.clone(), only_host.clone());
            clients.spawn(async move {
                let _permit = permit;
                client.set_nodelay(true)?;
                match only_host {
                    Some(host) => {
                        join(client, proxy.connect(&host, Use::Tunnel).await.map_err(io::Error::other)?.stream).await
                    }
                    None => proxy.converse(client).await,
                }
            });
        }
    }

    async fn converse(&self, client: TcpStream) -> io::Result<()> {
        let (tunnels, mut tunnel) = mpsc::unbounded_channel();
        let service = service_fn(|request| async { Ok::<_, Infallible>(self.answer(request, &tunnels).await) });
        let mut server = hyper::server::conn::http1::Builder::new();
        let connection = server.preserve_header_case(true).serve_connection(TokioIo::new(client), service);
        connection.with_upgrades().await.map_err(io::Error::other)?;
        let Ok((upgrade, host)) = tunnel.try_recv() else { return Ok(()) };
        join(TokioIo::new(upgrade.await.map_err(io::Error::other)?), host).await
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
        tunnels: &mpsc::UnboundedSender<(OnUpgrade, Box<dyn Io>)>,
    ) -> Response<Body> {
        let wanted = if request.method() == Method::CONNECT { Use::Tunnel } else { Use::Request };
        let Some(host) = destination(&request, wanted) else {
            return said(
                StatusCode::BAD_REQUEST,
                "This is a proxy: ask for a whole URL, or CONNECT to a host and port.\n",
            );
        };
        // Some clients, such as older versions of axios, leave TLS to the proxy.
        let wants_tls = request.uri().scheme_str() == Some("https");
        let answered = match self.connect(&host, if wants_tls { Use::Tunnel } else { wanted }).await {
            Ok(Connection { stream, .. }) if wanted == Use::Tunnel => {
                let _ = tunnels.send((hyper::upgrade::on(request), stream));
                Ok(said(StatusCode::OK, ""))
            }
            Ok(Connection { stream, .. }) if wants_tls => match crate::connect::with_tls(host.name(), stream).await {
                Ok(stream) => pass_on(request, &host, Connection { stream, proxy: None }).await.map_err(Failure::from),
                Err(error) => Err(error.into()),
            },
            Ok(connection) => pass_on(request, &host, connection).await.map_err(Failure::from),
            Err(failure) => Err(failure),
        };
        answered.unwrap_or_else(|failure| {
            let is_refused = !matches!(failure, Failure::Unreachable(_));
            let (status, what) =
                if is_refused { (StatusCode::FORBIDDEN, "refused") } else { (StatusCode::BAD_GATEWAY, "cannot reach") };
            let words = format!("Pinard's sandbox {what} {}: {failure}", host.shortened());
            // Of a tunnel's refusal, clients show at most the status line.
            let mut response = said(status, &format!("{words}\n"));
            ReasonPhrase::try_from(words).into_iter().for_each(|words| _ = response.extensions_mut().insert(words));
            response
        })
    }

    async fn connect(&self, host: &HostPattern, wanted: Use) -> Result<Connection, Failure> {
        let connection = self.upstream.connect(&self.rules, host, wanted).await;
        self.traffic().extend(match &connection {
            Ok(_) => Traffic { reached: [host.clone()].into(), ..Traffic::default() },
            Err(Failure::Unreachable(_)) => Traffic::default(),
            Err(refusal) => Traffic { refused: [(host.shortened(), refusal.to_string())].into(), ..Traffic::default() },
        });
        connection
    }
}

fn destination(request: &Request<Incoming>, wanted: Use) -> Option<HostPattern> {
    let uri = request.uri();
    let port = match wanted {
        Use::Tunnel => uri.port_u16()?,
        Use::Request if uri.scheme_str() == Some("http") => uri.port_u16().unwrap_or(80),
        Use::Request if uri.scheme_str() == Some("https") => uri.port_u16().unwrap_or(443),
        Use::Request => return None,
    };
    format!("{}:{port}", uri.host()?).parse().ok().filter(|host: &HostPattern| !host.is_wildcard())
}

/// The request names the host that was judged and no other, also to a server that has many.
async fn pass_on(
    mut request: Request<Incoming>,
    host: &HostPattern,
    connection: Connection,
) -> io::Result<Response<Body>> {
    let authority = if request.uri().port().is_none() { host.name().to_owned() } else { host.to_string() };
    let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
    let uri = if connection.proxy.is_some() { format!("http://{authority}{path}") } else { path.to_owned() };
    *request.uri_mut() = uri.parse().map_err(io::Error::other)?;
    remove_hop_headers(request.headers_mut());
    request.headers_mut().insert(HOST, authority.parse().map_err(io::Error::other)?);
    request.headers_mut().extend(connection.proxy.flatten().map(|login| (PROXY_AUTHORIZATION, login)));

    let mut client = hyper::client::conn::http1::Builder::new();
    let handshake =
        client.preserve_header_case(true).title_case_headers(true).handshake(TokioIo::new(connection.stream));
    let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
    // It ends with the response's body.
    tokio::spawn(connection);
    let mut response = sender.send_request(request).await.map_err(io::Error::other)?;
    remove_hop_headers(response.headers_mut());
    Ok(response.map(Either::Left))
}

fn remove_hop_headers(headers: &mut HeaderMap) {
    for name in ["connection", "keep-alive", "proxy-connection", "proxy-authorization", "te", "upgrade"] {
        headers.remove(name);
    }
}

async fn join(mut client: impl Io, mut host: impl Io) -> io::Result<()> {
    tokio::io::copy_bidirectional_with_sizes(&mut client, &mut host, BUFFER_BYTES, BUFFER_BYTES).await.map(drop)
}

fn said(status: StatusCode, words: &str) -> Response<Body> {
    let mut response = Response::new(Either::Right(Full::from(words.to_owned())));
    *response.status_mut() = status;
    response
}
