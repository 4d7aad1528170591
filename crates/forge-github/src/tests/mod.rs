//! What needs no simulator. The stories in `tests/github` and `tests/conformance` have one.

mod checks;
mod paging;
mod published;
mod timeline;

use std::sync::Arc;

use axum::Router;
use pinard_forge_http::Endpoint;
use pinard_types::SystemClock;

use crate::{GitHub, client::api_of};

async fn client_of(routes: Router) -> GitHub {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    GitHub::new(Endpoint { url: &url, token: &"dummy".into(), ca_file: None }, None, Arc::new(SystemClock)).unwrap()
}

#[test]
fn only_an_enterprise_server_has_its_api_on_its_own_host() {
    let addresses = |url| {
        let (host, rest, graphql) = api_of(url);
        format!("{host}{rest} {host}{graphql}")
    };
    assert_eq!(addresses("https://github.com"), "https://api.github.com https://api.github.com/graphql");
    assert_eq!(addresses("https://acme.ghe.com"), "https://api.acme.ghe.com https://api.acme.ghe.com/graphql");
    assert_eq!(addresses("https://git.example"), "https://git.example/api/v3 https://git.example/api/graphql");
}
