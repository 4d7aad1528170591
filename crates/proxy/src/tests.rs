//! Every server here is the test's own. A name in `.invalid` resolves nowhere, and goes only to the test's own proxy.

use std::{collections::BTreeMap, net::SocketAddr, sync::Arc};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use super::*;

/// Answers each request with its head, also one that comes through a tunnel to it.
async fn echo() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        loop {
            let (mut client, mut heads) = (BufReader::new(listener.accept().await.unwrap().0), String::new());
            while client.read_line(&mut heads).await.unwrap() > 0 {
                if heads.ends_with("\r\n\r\n") && heads.contains("GET ") {
                    let reply = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{heads}", heads.len());
                    client.write_all(reply.as_bytes()).await.unwrap();
                    break;
                } else if heads.ends_with("\r\n\r\n") {
                    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
                }
            }
        }
    });
    address
}

async fn start(rules: Rules, variables: BTreeMap<String, String>) -> (Arc<Proxy>, SocketAddr) {
    let (proxy, listener) =
        (Proxy::new(rules, Arc::new(Upstream::of(&variables))), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let address = listener.local_addr().unwrap();
    tokio::spawn(proxy.clone().serve(listener, None));
    (proxy, address)
}

fn choosing(host: &str) -> Rules {
    Rules { chosen: vec![host.parse().unwrap()], ..Rules::default() }
}

/// What comes of a plain request to the host, and of one through a tunnel.
async fn both_ways(proxy: SocketAddr, host: &str) -> [String; 2] {
    let get = |target: &str| format!("GET {target} HTTP/1.1\r\nHost: other.invalid\r\nConnection: close\r\n\r\n");
    let ask = async |mut stream: BufReader<TcpStream>, request: String| {
        let mut reply = String::new();
        stream.write_all(request.as_bytes()).await.unwrap();
        stream.read_to_string(&mut reply).await.unwrap();
        reply
    };
    let connect = async || BufReader::new(TcpStream::connect(proxy).await.unwrap());
    let plain = ask(connect().await, get(&format!("http://{host}/a?b"))).await;
    let (mut tunnel, mut head) = (connect().await, String::new());
    tunnel.write_all(format!("CONNECT {host} HTTP/1.1\r\n\r\n").as_bytes()).await.unwrap();
    while !head.ends_with("\r\n\r\n") {
        assert!(tunnel.read_line(&mut head).await.unwrap() > 0);
    }
    [plain, if head.contains(" 200 ") { ask(tunnel, get("/a?b")).await } else { head }]
}

#[tokio::test]
async fn a_chosen_host_is_reached_under_its_own_name_and_no_other_port_of_it() {
    let (allowed, other) = (echo().await.to_string(), echo().await.to_string());
    let (proxy, address) = start(choosing(&allowed), BTreeMap::new()).await;
    let [plain, tunnelled] = both_ways(address, &allowed).await;
    assert!(plain.ends_with(&format!("GET /a?b HTTP/1.1\r\nHost: {allowed}\r\n\r\n")), "{plain}");
    assert!(tunnelled.contains("GET /a?b HTTP/1.1"), "{tunnelled}");
    for reply in both_ways(address, &other).await {
        assert!(
            reply.starts_with(&format!("HTTP/1.1 403 Pinard's sandbox refused {other}: it is not among")),
            "{reply}"
        );
    }
    let traffic = proxy.traffic().clone();
    assert_eq!((traffic.reached, traffic.refused.len()), ([allowed.parse().unwrap()].into(), 1));
}

#[tokio::test]
async fn a_plain_request_for_an_https_url_is_judged_like_any_other_and_goes_on_in_tls() {
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = server.local_addr().unwrap().to_string();
    let (_, address) = start(choosing(&host), BTreeMap::new()).await;
    let ask = async |host: &str| {
        let (mut stream, mut status) = (BufReader::new(TcpStream::connect(address).await.unwrap()), String::new());
        stream.write_all(format!("GET https://{host}/a HTTP/1.1\r\n\r\n").as_bytes()).await.unwrap();
        stream.read_line(&mut status).await.unwrap();
        status
    };
    assert!(ask("other.invalid").await.starts_with("HTTP/1.1 403"));
    let (_, first) = tokio::join!(ask(&host), async { server.accept().await.unwrap().0.read_u8().await.unwrap() });
    assert_eq!(first, 0x16, "a handshake starts with that");
}

#[tokio::test]
async fn the_open_network_has_no_way_to_this_machine_however_it_is_spelt() {
    let port = echo().await.port();
    let learned = vec!["localhost".parse().unwrap()];
    let (_, address) = start(Rules { learned, allows_any_public: true, ..Rules::default() }, BTreeMap::new()).await;
    for name in ["127.0.0.1", "localhost", "LOCALHOST.", "0x7f.1", "2130706433", "0.0.0.0", "[::ffff:127.0.0.1]"] {
        for reply in both_ways(address, &format!("{name}:{port}")).await {
            assert!(reply.starts_with("HTTP/1.1 403") && reply.contains("is not public"), "{name}: {reply}");
        }
    }
}

#[tokio::test]
async fn the_machines_own_proxy_gets_what_is_allowed_with_its_login() {
    let variables = [("all_proxy".into(), format!("http://me:word@{}", echo().await))].into();
    let (_, address) = start(choosing("mirror.invalid"), variables).await;
    let [plain, tunnelled] = both_ways(address, "mirror.invalid:8443").await;
    assert!(
        plain.contains("GET http://mirror.invalid:8443/a?b HTTP/1.1") && plain.contains("Basic bWU6d29yZA=="),
        "{plain}"
    );
    assert!(
        tunnelled.contains("CONNECT mirror.invalid:8443 ") && tunnelled.contains("Basic bWU6d29yZA=="),
        "{tunnelled}"
    );
    assert!(both_ways(address, "other.invalid:443").await.iter().all(|reply| reply.starts_with("HTTP/1.1 403")));
}
