//! A proxy that passes on one HTTP request for each connection, and does to it what a story has chosen.

use std::{io, sync::Arc, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Peer {
    GitLab,
    GitHub,
    Gitea,
    Model,
}

/// What becomes of one request.
#[derive(Debug, Clone, Copy)]
pub enum Fate {
    Pass,
    /// An error, and the server never sees it.
    Refuse(u16),
    /// The bot's account is blocked for a while, on every route.
    Blocked,
    /// The server carries it out, and the client gets an error.
    ErrorAfter(u16),
    LoseReply,
    CutBody,
    /// A gateway's timeout, after the server has carried it out late.
    Stall(Duration),
    /// No answer until the client gives up.
    Silence,
    KillBefore,
    /// The daemon dies, and its request arrives when the next one may be running.
    KillDuring(Duration),
    KillAfter,
}

/// Chooses what goes wrong.
pub trait Faults: Send + Sync {
    /// `line` is the request's first.
    fn decide(&self, peer: Peer, line: &str) -> Fate;

    /// Carries out a fate that kills the daemon.
    fn kill(&self, moment: &str) -> io::Result<()> {
        unreachable!("no kill was chosen {moment}")
    }

    /// The client has given up on a [`Fate::Silence`].
    fn silence_is_over(&self) {}
}

/// Gives the address to use in place of `origin`.
pub async fn tap(origin: &str, peer: Peer, faults: Arc<dyn Faults>) -> String {
    let server = origin.trim_start_matches("http://").to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (server, faults) = (server.clone(), faults.clone());
            tokio::spawn(async move { relay(BufReader::new(client), &server, peer, &*faults).await });
        }
    });
    address
}

async fn relay(mut client: BufReader<TcpStream>, server: &str, peer: Peer, faults: &dyn Faults) -> io::Result<()> {
    let (line, request) = read_request(&mut client).await?;
    let forward = async || {
        let (mut server, mut reply) = (TcpStream::connect(server).await?, vec![]);
        server.write_all(&request).await?;
        server.read_to_end(&mut reply).await.map(|_| reply)
    };
    let reply = match faults.decide(peer, &line) {
        Fate::Pass => forward().await?,
        Fate::Refuse(status) => error_page(status),
        Fate::Blocked => blocked(peer, line.contains(" /api/")),
        Fate::ErrorAfter(status) => forward().await.map(|_| error_page(status))?,
        Fate::LoseReply => forward().await.map(|_| vec![])?,
        Fate::CutBody => {
            let mut reply = forward().await?;
            let head = reply.windows(4).position(|it| it == b"\r\n\r\n").map_or(0, |at| at + 4);
            reply.truncate(head.midpoint(reply.len()));
            reply
        }
        Fate::Stall(time) => {
            tokio::time::sleep(time).await;
            forward().await.map(|_| error_page(504))?
        }
        Fate::Silence => {
            _ = client.read_u8().await;
            faults.silence_is_over();
            vec![]
        }
        Fate::KillBefore => return faults.kill(&format!("before {}", kind(&line))),
        Fate::KillDuring(delay) => {
            faults.kill(&format!("during {}", kind(&line)))?;
            tokio::time::sleep(delay).await;
            forward().await?
        }
        Fate::KillAfter => {
            forward().await?;
            return faults.kill(&format!("after {}", kind(&line)));
        }
    };
    client.write_all(&reply).await?;
    client.shutdown().await
}

/// The request's first line, and all of it with a wish to close the connection afterwards.
async fn read_request(client: &mut BufReader<TcpStream>) -> io::Result<(String, Vec<u8>)> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if client.read_line(&mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length = head.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    client.read_exact(&mut body).await?;
    let (line, headers) = head.split_once("\r\n").unwrap();
    Ok((line.to_owned(), [format!("{line}\r\nconnection: close\r\n{headers}").into_bytes(), body].concat()))
}

fn blocked(peer: Peer, is_api: bool) -> Vec<u8> {
    let (kind, body) = match (peer, is_api) {
        (Peer::Gitea, true) => (
            "application/json",
            r#"{"message":"This account is prohibited from signing in, please contact your site administrator."}"#,
        ),
        (Peer::Gitea, false) => ("text/plain", "Your account is disabled."),
        (Peer::GitHub, true) => ("application/json", r#"{"message":"Sorry. Your account was suspended."}"#),
        (Peer::GitHub, false) => ("text/plain", "Your account is suspended."),
        (_, true) => ("application/json", r#"{"message":"403 Forbidden - Your account has been blocked."}"#),
        (_, false) => ("text/plain", "Your account has been blocked."),
    };
    let head = format!("content-type: {kind}\r\ncontent-length: {}\r\nconnection: close\r\n", body.len());
    format!("HTTP/1.1 403 Forbidden\r\n{head}\r\n{body}").into_bytes()
}

fn error_page(status: u16) -> Vec<u8> {
    let (body, wait) = (format!("<h1>{status}</h1>"), if status == 429 { "retry-after: 1\r\n" } else { "" });
    let head = format!("content-type: text/html\r\ncontent-length: {}\r\nconnection: close\r\n{wait}", body.len());
    format!("HTTP/1.1 {status} Fault\r\n{head}\r\n{body}").into_bytes()
}

/// A request's method and route, without its numbers.
pub fn kind(line: &str) -> String {
    let mut words = line.split([' ', '?']);
    let (method, path) = (words.next().unwrap(), words.next().unwrap());
    let names: Vec<_> = path.split('/').skip(3).filter(|part| !part.contains(|c: char| c.is_ascii_digit())).collect();
    let route = if path == "/api/graphql" { "graphql".into() } else { names.join("/") };
    let projects = ["projects/", "repos/cellar/pricing/", "repositories/"];
    format!("{method} {}", projects.iter().find_map(|it| route.strip_prefix(it)).unwrap_or(&route))
}

/// Whether a request may change anything on a forge. Its first line does not tell a GraphQL query from a mutation.
pub fn is_write(line: &str) -> bool {
    !line.starts_with("GET") && !line.contains("git-upload-pack")
}

/// Loses the reply to the first write of each kind, which the forge has carried out.
#[derive(Default)]
pub struct LostReplies(pub std::sync::Mutex<std::collections::BTreeSet<String>>);

impl Faults for LostReplies {
    fn decide(&self, _: Peer, line: &str) -> Fate {
        if is_write(line) && self.0.lock().unwrap().insert(kind(line)) { Fate::LoseReply } else { Fate::Pass }
    }
}
