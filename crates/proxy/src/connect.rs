//! Reaches a host, directly or through the machine's own proxy.

use std::{
    collections::BTreeMap,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use http_body_util::Empty;
use hyper::{
    Request, Uri,
    header::{HOST, HeaderValue, PROXY_AUTHORIZATION},
};
use hyper_util::{
    client::proxy::matcher::{Intercept, Matcher},
    rt::TokioIo,
};
use pinard_types::HostPattern;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, lookup_host},
    time::timeout,
};
use tokio_socks::tcp::Socks5Stream;

use crate::{Rules, rules::Scope};

/// For each of a name's addresses but the last.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

/// The machine's own proxies, if it has any.
#[derive(Debug)]
pub struct Upstream(Matcher);

/// Why there is no connection. No text names the machine's proxy, whose address may hold a password.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("it is not among the allowed hosts")]
    NotAllowed,
    #[error("its address is not public, and it is not allowed by name")]
    NotPublic,
    #[error("{0}")]
    Unreachable(#[from] io::Error),
}

/// What is to go over a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    Tunnel,
    /// One plain request, which an HTTP proxy takes as it is. Many allow tunnels to port 443 alone.
    Request,
}

pub(crate) struct Connection {
    pub stream: Box<dyn Io>,
    /// It leads to an HTTP proxy, which wants the whole URL and this login.
    pub proxy: Option<Option<HeaderValue>>,
}

impl Upstream {
    /// As `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY` say, in either case.
    pub fn of(variables: &BTreeMap<String, String>) -> Self {
        let value = |name: &str| {
            let mut values = [name.to_owned(), name.to_lowercase()].into_iter().filter_map(|name| variables.get(&name));
            values.find(|value| !value.is_empty()).cloned().unwrap_or_default()
        };
        let builder = Matcher::builder().all(value("ALL_PROXY")).no(value("NO_PROXY"));
        Self(builder.http(value("HTTP_PROXY")).https(value("HTTPS_PROXY")).build())
    }

    pub(crate) async fn connect(&self, rules: &Rules, host: &HostPattern, wanted: Use) -> Result<Connection, Failure> {
        // A name that is not allowed is not looked up, since the question itself would reach a stranger's server.
        let most = rules.scope_for(host).ok_or(Failure::NotAllowed)?;
        let connect = async {
            let resolved = lookup_host(host.to_string()).await.map(Vec::from_iter);
            let addresses = resolved.as_deref().unwrap_or_default();
            if scope(host, addresses) > most {
                return Err(Failure::NotPublic);
            }
            let scheme = if wanted == Use::Request || host.port == Some(80) { "http" } else { "https" };
            let uri: Uri = format!("{scheme}://{host}").parse().map_err(io::Error::other)?;
            Ok(match self.0.intercept(&uri).filter(|_| !addresses.iter().any(|it| it.ip().is_loopback())) {
                Some(proxy) => through(&proxy, host, wanted)
                    .await
                    .map_err(|error| io::Error::other(format!("the machine's proxy fails: {error}")))?,
                // The very addresses that were judged, since a second answer might differ.
                None => Connection { stream: Box::new(first_of(&resolved?).await?), proxy: None },
            })
        };
        timeout(TIMEOUT, connect).await.map_err(io::Error::from)?
    }
}

/// Whether the host is this machine, or on its link.
pub async fn is_local(host: &HostPattern) -> bool {
    let addresses = lookup_host(host.to_string()).await.map(Vec::from_iter).unwrap_or_default();
    scope(host, &addresses) == Scope::Local
}

fn scope(host: &HostPattern, addresses: &[SocketAddr]) -> Scope {
    addresses.iter().map(|address| scope_here(address.ip())).max().unwrap_or_else(|| Scope::of_name(host.name()))
}

/// This machine may have a public address too. Connecting a UDP socket sends nothing, and shows where it would start.
fn scope_here(address: IpAddr) -> Scope {
    let address = address.to_canonical();
    let any: IpAddr = if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let source = UdpSocket::bind((any, 0)).and_then(|socket| socket.connect((address, 9)).and(socket.local_addr()));
    if source.is_ok_and(|source| source.ip() == address) { Scope::Local } else { Scope::of(address) }
}

async fn first_of(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let (last, others) = addresses.split_last().ok_or(io::ErrorKind::NotFound)?;
    for address in others {
        if let Ok(Ok(stream)) = timeout(ADDRESS_TIMEOUT, TcpStream::connect(address)).await {
            return stream.set_nodelay(true).map(|()| stream);
        }
    }
    let stream = TcpStream::connect(last).await?;
    stream.set_nodelay(true).map(|()| stream)
}

pub(crate) async fn with_tls(name: &str, stream: impl Io + 'static) -> io::Result<Box<dyn Io>> {
    let settings = rustls::ClientConfig::with_platform_verifier().map_err(io::Error::other)?;
    let name = name.trim_matches(['[', ']']).to_owned().try_into().map_err(io::Error::other)?;
    Ok(Box::new(tokio_rustls::TlsConnector::from(Arc::new(settings)).connect(name, stream).await?))
}

async fn through(proxy: &Intercept, host: &HostPattern, wanted: Use) -> io::Result<Connection> {
    let (uri, scheme) = (proxy.uri(), proxy.uri().scheme_str().unwrap_or_default());
    let usual_port = match scheme {
        "http" => 80,
        "https" => 443,
        _ => 1080,
    };
    let name = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let stream = first_of(&Vec::from_iter(lookup_host((name, uri.port_u16().unwrap_or(usual_port))).await?)).await?;
    let stream: Box<dyn Io> = match scheme {
        "http" => Box::new(stream),
        "https" => with_tls(name, stream).await?,
        _ => {
            let stream = match proxy.raw_auth() {
                Some((user, password)) => {
                    Socks5Stream::connect_with_password_and_socket(stream, host.to_string(), user, password).await
                }
                None => Socks5Stream::connect_with_socket(stream, host.to_string()).await,
            };
            return Ok(Connection { stream: Box::new(stream.map_err(io::Error::other)?), proxy: None });
        }
    };
    let login = proxy.basic_auth().cloned();
    if wanted == Use::Request {
        return Ok(Connection { stream, proxy: Some(login) });
    }
    let mut request = Request::connect(host.to_string()).header(HOST, host.to_string());
    if let Some(login) = login {
        request = request.header(PROXY_AUTHORIZATION, login);
    }
    let request = request.body(Empty::<Bytes>::new()).map_err(io::Error::other)?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    let response = sender.send_request(request).await.map_err(io::Error::other)?;
    if !response.status().is_success() {
        return Err(io::Error::other(format!("it answers {}", response.status())));
    }
    let tunnel = hyper::upgrade::on(response).await.map_err(io::Error::other)?;
    Ok(Connection { stream: Box::new(TokioIo::new(tunnel)), proxy: None })
}
