//! What may stand before a GitLab: a reverse proxy, with or without TLS, or an HTTP proxy. It forwards to the simulator
//! alone, whatever it is asked for.

use std::{
    ops::Range,
    sync::{Arc, Mutex},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use pinard_sim::{GitLab, Person};
use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd};
use tokio::{
    io::{self, AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs::default_provider},
};
use tokio_util::task::AbortOnDropHandle;

pub struct Front {
    pub port: u16,
    heads: Arc<Mutex<Vec<String>>>,
    _server: AbortOnDropHandle<()>,
}

#[derive(Clone, Default)]
struct Relay {
    upstream: String,
    reply_to_git: Option<String>,
    added_headers: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Front {
    /// It lets everything through.
    pub async fn open(gitlab: &GitLab, tls: Option<TlsAcceptor>) -> Self {
        Self::start(gitlab, tls, Relay::default()).await
    }

    /// It lets only the API through, and answers git with this status and its headers.
    pub async fn api_only(gitlab: &GitLab, answer: &str) -> Self {
        let reply = format!("HTTP/1.1 {answer}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
        Self::start(gitlab, None, Relay { reply_to_git: Some(reply), ..Relay::default() }).await
    }

    /// It shows everyone the repositories that `person` can read, as a public host would.
    pub async fn public(gitlab: &GitLab, person: &Person) -> Self {
        let login = BASE64_STANDARD.encode(format!("public:{}", person.token()));
        let added_headers = format!("authorization: Basic {login}\r\n");
        Self::start(gitlab, None, Relay { added_headers, ..Relay::default() }).await
    }

    async fn start(gitlab: &GitLab, tls: Option<TlsAcceptor>, mut relay: Relay) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        relay.upstream = gitlab.url().split('/').nth(2).unwrap().to_owned();
        let (port, heads) = (listener.local_addr().unwrap().port(), relay.heads.clone());
        let server = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (relay, tls) = (relay.clone(), tls.clone());
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => relay.serve(tls.accept(client).await?).await,
                        None => relay.serve(client).await,
                    }
                });
            }
        });
        Self { port, heads, _server: AbortOnDropHandle::new(server) }
    }

    /// The first line and the headers of each request so far.
    pub fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }

    pub fn has_seen(&self, text: &str) -> bool {
        self.heads().iter().any(|head| head.to_lowercase().contains(&text.to_lowercase()))
    }
}

impl Relay {
    /// One request a connection, so that each is seen.
    async fn serve(self, client: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        let (mut client, mut head) = (BufReader::new(client), String::new());
        while !head.ends_with("\r\n\r\n") {
            if client.read_line(&mut head).await? == 0 {
                return Ok(());
            }
        }
        self.heads.lock().unwrap().push(head.clone());
        let (line, headers) = head.split_once("\r\n").unwrap();
        if let Some(reply) = self.reply_to_git.filter(|_| !line.contains("/api/v4/")) {
            client.write_all(reply.as_bytes()).await?;
            return client.shutdown().await;
        }
        let mut upstream = TcpStream::connect(&self.upstream).await?;
        upstream
            .write_all(format!("{line}\r\nconnection: close\r\n{}{headers}", self.added_headers).as_bytes())
            .await?;
        io::copy_bidirectional(&mut client, &mut upstream).await.map(drop)
    }
}

/// A new CA's certificate in PEM, and a server for 127.0.0.1 that it vouches for.
pub fn private_ca() -> (String, TlsAcceptor) {
    let mut ca = CertificateParams::default();
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.distinguished_name.push(DnType::CommonName, "Cellar CA");
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let leaf = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &ca).unwrap();
    (ca.pem(), server(leaf, key))
}

/// A certificate as `openssl req -x509` makes it, an authority with its host as the common name, and its server.
pub fn self_signed(common_name: &str, other_names: &[&str], years: Range<i32>) -> (String, TlsAcceptor) {
    let mut own = CertificateParams::new(other_names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>()).unwrap();
    own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    own.distinguished_name.push(DnType::CommonName, common_name);
    (own.not_before, own.not_after) = (date_time_ymd(years.start, 1, 1), date_time_ymd(years.end, 1, 1));
    let key = KeyPair::generate().unwrap();
    let own = own.self_signed(&key).unwrap();
    (own.pem(), server(own, key))
}

fn server(leaf: Certificate, key: KeyPair) -> TlsAcceptor {
    let config = ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
    let config = config.unwrap().with_no_client_auth().with_single_cert(vec![leaf.into()], key.into());
    Arc::new(config.unwrap()).into()
}
