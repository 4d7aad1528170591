//! The API and git over HTTP and HTTPS.

use base64::{Engine, prelude::BASE64_STANDARD};
use pinard_sim::{Latch, Turn};
use serde_json::json;

use super::{
    front::{Front, private_ca, self_signed},
    implementing, merge_an_issue, run_says, set_gitlab, wrap,
};
use crate::world::{Plan, World};

#[tokio::test]
async fn a_private_ca_an_odd_port_a_path_prefix_nested_groups_and_a_renamed_project_all_work() {
    let at_work = Latch::new();
    let analysis = Turn::submit(json!({"outcome": "change", "summary": "Add notes."})).held_by(&at_work);
    let script = World::script().task("analyze-work", [analysis]);
    let plan = Plan { script, gitlab: |options| options.path_prefix = "/tools/gitlab".into(), ..Plan::default() };
    let mut world = World::not_started(plan).await;
    let (ca, tls) = private_ca();
    let front = Front::open(&world.gitlab, Some(tls)).await;
    let url = format!("https://127.0.0.1:{}/tools/gitlab", front.port);
    world.gitlab.set_external_url(&url);
    world.project.rename("cellar/north/shop/pricing");

    world.home.write("../ca.pem", &ca);
    world.home.write("../other-ca.pem", &private_ca().0);
    for keys in ["", "ca_file: ~/other-ca.pem"] {
        set_gitlab(&world, &format!("host: '{url}', {keys}"));
        let refusal = world.aoc(&["daemon"]).await;
        assert_ne!(refusal.code, 0);
        assert!(refusal.stderr.contains("certificate") && refusal.stderr.contains("`gitlab.ca_file`"), "{refusal:?}");
    }
    assert_eq!(front.heads(), [""; 0]);

    set_gitlab(&world, &format!("host: '{url}', ca_file: ~/ca.pem"));
    world.start().await;
    let issue = world.owners_issue().await;
    world.until("the work to begin", async || world.model.tasks().pop()).await;
    assert!(front.has_seen("POST /tools/gitlab/cellar/north/shop/pricing.git/git-upload-pack"));

    world.project.rename("cellar/south/prices");
    at_work.release();
    world.approve_and_finish(&world.green_mr().await, &issue).await;
    assert!(front.has_seen("POST /tools/gitlab/cellar/south/prices.git/git-receive-pack"));
}

#[tokio::test]
async fn a_self_signed_certificate_in_the_ca_file_serves_the_api_and_git_if_its_name_and_dates_are_right() {
    const HOST: &str = "127.0.0.1";
    let mut world = World::not_started(Plan::default()).await;
    let serve = async |world: &World, (certificate, tls): (String, _)| {
        let front = Front::open(&world.gitlab, Some(tls)).await;
        world.home.write("../own.pem", &certificate);
        set_gitlab(world, &format!("host: 'https://{HOST}:{}', ca_file: ~/own.pem", front.port));
        front
    };
    let good = || self_signed(HOST, &[], 2020..2999);
    let wrong = [
        (self_signed("gitlab.example", &[], 2020..2999), "name"),
        (self_signed(HOST, &["gitlab.example"], 2020..2999), "name"),
        (self_signed(HOST, &[], 2020..2021), "expired"),
        (self_signed(HOST, &[], 2998..2999), "notvalidyet"),
        ((good().0, good().1), "certificate"),
    ];
    for (certificate, why) in wrong {
        let front = serve(&world, certificate).await;
        let refusal = world.aoc(&["daemon"]).await;
        assert!(refusal.code != 0 && refusal.stderr.to_lowercase().contains(why), "{why}: {refusal:?}");
        assert_eq!(front.heads(), [""; 0]);
    }

    // Some builds of git take only a host's name from the common name, and not an address.
    let _front = serve(&world, good()).await;
    world.start().await;
    world.stop().await;
    let front = serve(&world, self_signed("GitLab", &[HOST], 2020..2999)).await;
    world.start().await;
    world.owners_issue().await;
    world.green_mr().await;
    assert!(front.has_seen("POST /cellar/pricing.git/git-receive-pack"));
}

#[tokio::test]
async fn git_checks_the_certificate_too() {
    let mut world = World::not_started(Plan::default()).await;
    let api = Front::api_only(&world.gitlab, "404 Not Found").await;
    let git = Front::open(&world.gitlab, Some(private_ca().1)).await;
    world.gitlab.set_http_clone_root(&format!("https://127.0.0.1:{}", git.port));
    set_gitlab(&world, &format!("host: 'http://127.0.0.1:{}'", api.port));
    world.start().await;
    world.owners_issue().await;

    run_says(&world, "For a private CA, set `gitlab.ca_file`").await;
    assert_eq!(git.heads(), [""; 0]);
}

async fn behind_a_proxy(variables: &[(&str, &str)]) -> (World, Front) {
    let mut world = World::not_started(Plan::default()).await;
    let proxy = Front::open(&world.gitlab, None).await;
    // Left to itself, git would ignore this spelling.
    world.home.set("HTTP_PROXY", &format!("http://127.0.0.1:{}", proxy.port));
    variables.iter().for_each(|(name, value)| world.home.set(name, value));
    world.start().await;
    merge_an_issue(&world).await;
    (world, proxy)
}

#[tokio::test]
async fn the_api_and_git_both_go_through_the_proxy() {
    let (world, proxy) = behind_a_proxy(&[]).await;
    let (requests, url) = (world.gitlab.requests(), world.gitlab.url());
    assert!(proxy.has_seen(&format!("GET {url}/api/v4/user ")));
    assert!(proxy.has_seen(&format!("POST {url}/cellar/pricing.git/git-receive-pack ")));
    assert!(proxy.heads().len() >= requests.len(), "some requests went round it");
}

#[tokio::test]
async fn the_api_and_git_both_honour_no_proxy() {
    let (_world, proxy) = behind_a_proxy(&[("NO_PROXY", "127.0.0.1")]).await;
    assert_eq!(proxy.heads(), [""; 0]);
}

#[tokio::test]
async fn the_token_is_in_no_url_no_argument_list_and_no_file() {
    let script = implementing("env; git config --list; echo Notes >NOTES.md");
    let mut world = World::not_started(Plan { script, ..Plan::default() }).await;
    let log = world.home.root().join("git.log");
    wrap(&mut world, "git", &format!("printf '%s\\n' \"$*\" >>'{}'\nexec \"$real\" \"$@\"", log.display())).await;
    world.start().await;
    let token = world.pinard.token();
    let basic = BASE64_STANDARD.encode(format!("oauth2:{token}"));
    let secrets = format!("{token}\n{basic}");
    let files_with =
        async |texts: &str| world.home.sh(&format!("grep -rlsF '{texts}' . ../git.log ../daemon.log || :")).await;

    let issue = world.owners_issue().await;
    let mr = world.green_mr().await;
    assert_eq!(files_with(&secrets).await, "");
    assert!(files_with("user.email=").await.contains("parcelles/"), "the transcript has what the task saw");
    world.approve_and_finish(&mr, &issue).await;
    assert_eq!(files_with(&secrets).await, "");

    assert!(world.home.read("../git.log").lines().any(|call| call.starts_with("push ")));
    for request in world.gitlab.requests() {
        assert!(!format!("{}?{}", request.path, request.query).contains(token), "{request:?}");
    }
}

/// The daemon knows GitLab by an address that answers git with `answer`, and GitLab advertises `root`.
async fn with_git_elsewhere(world: &mut World, answer: &str, root: &str) -> Front {
    let api = Front::api_only(&world.gitlab, answer).await;
    world.gitlab.set_http_clone_root(root);
    set_gitlab(world, &format!("host: 'http://127.0.0.1:{}'", api.port));
    world.start().await;
    api
}

#[tokio::test]
async fn git_on_another_port_is_found_at_the_advertised_address() {
    let mut world = World::not_started(Plan::default()).await;
    let root = world.gitlab.url().to_owned();
    let api = with_git_elsewhere(&mut world, "404 Not Found", &root).await;
    merge_an_issue(&world).await;
    assert_eq!(api.heads().iter().filter(|head| head.contains(".git/")).count(), 1, "what worked is remembered");
}

#[tokio::test]
async fn when_neither_address_serves_git_both_are_named() {
    let mut world = World::not_started(Plan::default()).await;
    let other = Front::api_only(&world.gitlab, "404 Not Found").await;
    let api = with_git_elsewhere(&mut world, "404 Not Found", &format!("http://127.0.0.1:{}/git", other.port)).await;
    world.owners_issue().await;

    let said = run_says(&world, "neither address of the repository works").await;
    assert!(said.contains(&format!("http://127.0.0.1:{}/cellar/pricing.git", api.port)), "{said}");
    assert!(said.contains(&format!("http://127.0.0.1:{}/git/cellar/pricing.git", other.port)), "{said}");
}

#[tokio::test]
async fn neither_a_redirect_nor_the_advertised_address_takes_the_token_to_another_host() {
    let mut world = World::not_started(Plan::default()).await;
    let other = Front::open(&world.gitlab, None).await;
    let root = format!("http://localhost:{}", other.port);
    let redirect = format!("302 Found\r\nlocation: {root}/cellar/pricing.git/info/refs?service=git-upload-pack");
    let _api = with_git_elsewhere(&mut world, &redirect, &root).await;
    world.owners_issue().await;

    let said = run_says(&world, "The token follows no redirect").await;
    assert!(said.contains(&format!("GitLab gives the address as {root}/cellar/pricing.git")), "{said}");
    assert_eq!(other.heads(), [""; 0]);
}
