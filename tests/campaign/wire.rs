//! A proxy that passes on one HTTP request for each connection, and does to it what the saboteur says.

use std::{io, sync::Arc};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use super::saboteur::{Fate, Peer, Saboteur};

/// Gives the address to use in place of `origin`.
pub async fn tap(origin: &str, peer: Peer, saboteur: Arc<Saboteur>) -> String {
    let server = origin.trim_start_matches("http://").to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (server, saboteur) = (server.clone(), saboteur.clone());
            tokio::spawn(async move { relay(BufReader::new(client), &server, peer, &saboteur).await });
        }
    });
    address
}

async fn relay(mut client: BufReader<TcpStream>, server: &str, peer: Peer, saboteur: &Saboteur) -> io::Result<()> {
    let (line, request) = read_request(&mut client).await?;
    let forward = async || {
        let (mut server, mut reply) = (TcpStream::connect(server).await?, vec![]);
        server.write_all(&request).await?;
        server.read_to_end(&mut reply).await.map(|_| reply)
    };
    let reply = match saboteur.decide(peer, &line) {
        Fate::Pass => forward().await?,
        Fate::Refuse(status) => error_page(status),
        Fate::Blocked => blocked(line.contains(" /api/")),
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
            saboteur.silence_is_over();
            vec![]
        }
        Fate::KillBefore => return saboteur.kill(&format!("before {}", super::saboteur::kind(&line))),
        Fate::KillDuring(delay) => {
            saboteur.kill(&format!("during {}", super::saboteur::kind(&line)))?;
            tokio::time::sleep(delay).await;
            forward().await?
        }
        Fate::KillAfter => {
            forward().await?;
            return saboteur.kill(&format!("after {}", super::saboteur::kind(&line)));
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

fn blocked(is_api: bool) -> Vec<u8> {
    let (kind, body) = match is_api {
        true => ("application/json", r#"{"message":"403 Forbidden - Your account has been blocked."}"#),
        false => ("text/plain", "Your account has been blocked."),
    };
    let head = format!("content-type: {kind}\r\ncontent-length: {}\r\nconnection: close\r\n", body.len());
    format!("HTTP/1.1 403 Forbidden\r\n{head}\r\n{body}").into_bytes()
}

fn error_page(status: u16) -> Vec<u8> {
    let (body, wait) = (format!("<h1>{status}</h1>"), if status == 429 { "retry-after: 1\r\n" } else { "" });
    let head = format!("content-type: text/html\r\ncontent-length: {}\r\nconnection: close\r\n{wait}", body.len());
    format!("HTTP/1.1 {status} Fault\r\n{head}\r\n{body}").into_bytes()
}
