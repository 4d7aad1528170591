//! Who gets in, and how far.

use std::{fs, os::unix::fs::PermissionsExt};

use pinard_web::{Address, ControlClient, ControlServer};
use serde_json::json;

use super::{Visitor, code, text};
use crate::world::{Home, Plan, RUN, World};

fn address(world: &World) -> Address {
    Address::read(&world.home.path(".state/control.json")).unwrap()
}

#[tokio::test]
async fn each_token_opens_only_its_own_routes() {
    let world = World::new().await;
    let printed = world.aoc(&["dashboard", "--json"]).await.succeeds().json();
    let visitor = Visitor::with(printed["url"].as_str().unwrap());
    let secret = address(&world).secret;
    let tokens = [&visitor.token, printed["metrics_token"].as_str().unwrap(), &secret, "wrong"];
    for (own, path) in ["/view/", "/metrics", "/api/v1/status"].into_iter().enumerate() {
        assert_eq!(code(visitor.get(path)).await, 401, "{path}");
        for (index, token) in tokens.iter().enumerate() {
            assert_eq!(
                code(visitor.get(path).bearer_auth(token)).await,
                if index == own { 200 } else { 401 },
                "{path}"
            );
        }
    }
    assert_eq!(code(visitor.post("/act/pause", json!({}))).await, 401);
    let start = visitor.post("/act/start_run", json!({"project": "pricing", "prompt": "x"}));
    assert!(text(start.bearer_auth(&visitor.token)).await.contains("the dashboard can only call"));
    assert_eq!(world.status().await["runs"], json!([]));
    assert_eq!(text(visitor.get("/healthz")).await, r#"{"status":"ok"}"#);

    let ticket = ControlClient::new(address(&world)).unwrap().one_time_link().await.unwrap();
    let sign_in = || visitor.post("/sign-in", json!({})).bearer_auth(ticket.split_once("#ticket=").unwrap().1);
    assert_eq!(code(visitor.post("/api/v1/tickets", json!({}))).await, 401);
    assert_eq!(code(visitor.post("/sign-in", json!({})).bearer_auth("wrong")).await, 401);
    assert_eq!(text(sign_in()).await, json!(visitor.token).to_string());
    assert_eq!(code(sign_in()).await, 401);
}

#[tokio::test]
async fn other_hosts_and_origins_are_refused_even_with_the_token() {
    let world = World::new().await;
    let visitor = Visitor::with(world.aoc(&["dashboard"]).await.succeeds().stdout.trim());
    let pause = || visitor.post("/act/pause", json!({})).bearer_auth(&visitor.token);
    for host in ["other.example", "localhost.other.example:80", "127.0.0.1:80@other.example"] {
        assert_eq!(code(pause().header("Host", host)).await, 403, "{host}");
    }
    for origin in ["https://other.example", "http://127.0.0.1:1", "null"] {
        assert_eq!(code(pause().header("Origin", origin)).await, 403, "{origin}");
    }
    assert_eq!(world.status().await["paused"], false);

    let through_a_tunnel = pause().header("Host", "localhost:9000").header("Origin", "http://localhost:9000");
    assert_eq!(code(through_a_tunnel).await, 200);
    assert_eq!(world.status().await["paused"], true);

    let page = visitor.get("/").send().await.unwrap();
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
}

#[tokio::test]
async fn the_link_outlasts_a_restart_and_the_control_secret_does_not() {
    let mut world = World::new().await;
    let mut first = address(&world);
    // Another story may be given the port between two daemons, but not time after time.
    for _ in 0..3 {
        first = address(&world);
        world.stop().await;
        world.start().await;
        if address(&world).url == first.url {
            break;
        }
    }
    let second = address(&world);
    assert!(second.url == first.url && second.tokens == first.tokens && second.secret != first.secret);
    assert!(Visitor::with(&first.dashboard_link()).view("/").await.contains("No runs yet"));
    assert_eq!(fs::metadata(world.home.path(".state/dashboard.json")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn a_port_that_is_taken_or_a_token_that_is_weak_brings_new_tokens() {
    let home = Home::new();
    let file = home.path("dashboard.json");
    let first = ControlServer::bind_as_before(&file).await.unwrap();
    let second = ControlServer::bind_as_before(&file).await.unwrap();
    assert!(second.address().url != first.address().url && second.address().tokens != first.address().tokens);

    home.write("dashboard.json", r#"{"port": 0, "tokens": {"dashboard": "", "metrics": ""}}"#);
    assert_eq!(ControlServer::bind_as_before(&file).await.unwrap().address().tokens.dashboard.len(), 64);
}

#[tokio::test]
#[ignore = "needs script"]
async fn on_a_terminal_the_browser_gets_a_link_without_the_token() {
    let mut world = World::new().await;
    world.home.write("browser", "#!/bin/sh\necho \"$1\" >>opened\n");
    world.home.sh("chmod +x browser").await;
    world.home.set("BROWSER", "./browser");
    let aoc = env!("CARGO_BIN_EXE_aoc");
    let typed = format!("'{aoc}' dashboard --no-open; '{aoc}' dashboard; until [ -s opened ]; do sleep 0.05; done");
    world.home.finish(world.home.program("script", &["-qec", &typed, "/dev/null"])).await.succeeds();
    let opened = world.home.read("opened");
    assert!(opened.starts_with(&format!("{}/#ticket=", address(&world).url)), "{opened}");
    assert_eq!(opened.lines().count(), 1);
}

#[tokio::test]
async fn a_team_looks_through_a_proxy_with_a_token_that_only_reads() {
    let mut world = World::not_started(Plan::default()).await;
    // A whole address of its own on loopback, so that no other story can take the port.
    let listen = if cfg!(target_os = "linux") { "127.17.0.1:0" } else { "127.0.0.1:0" };
    let listen = std::net::TcpListener::bind(listen).unwrap().local_addr().unwrap();
    let public = "https://pinard.example.com";
    world.home.edit(
        "vignes.yaml",
        "sandbox:",
        &format!("dashboard: {{listen: '{listen}', public_url: {public}/}}\nsandbox:"),
    );
    // As 0.1.0 left it.
    let kept = "a".repeat(64);
    world.home.write(
        ".state/dashboard.json",
        &json!({"port": 0, "tokens": {"dashboard": kept, "metrics": kept.to_uppercase()}}).to_string(),
    );
    world.start().await;
    let issue = world.owners_issue().await;
    let link = format!("- Run: [`{RUN}`]({public}/runs/{RUN})");
    world.until("the link", async || issue.view().comments().into_iter().find(|it| it.body.contains(&link))).await;

    let printed = world.aoc(&["dashboard", "--read-only"]).await.succeeds().stdout;
    let colleague = Visitor::with(&printed.trim().replace(public, &format!("http://{listen}")));
    assert!(colleague.view(&format!("/runs/{RUN}")).await.contains(RUN));
    let pause =
        |origin, token: &str| colleague.post("/act/pause", json!({})).header("Origin", origin).bearer_auth(token);
    assert_eq!(code(pause(public, &colleague.token)).await, 403);
    assert_eq!(code(pause("https://other.example", &kept)).await, 403);
    assert_eq!(code(colleague.get("/metrics").bearer_auth(&colleague.token)).await, 401);
    assert_eq!(code(colleague.get("/view/").bearer_auth("")).await, 401);
    assert_eq!(code(colleague.get("/api/v1/status").bearer_auth(address(&world).secret)).await, 404);
    assert_eq!(world.status().await["paused"], false);
    assert_eq!(code(pause(public, &kept)).await, 200);
}
