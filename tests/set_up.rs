//! Setting up, and what is said when something is missing or wrong.

use crate::world::{Home, Plan, RUN, World};

/// Why the daemon refuses to start, with the servers' ports left out.
async fn refusal(world: &World) -> String {
    world.aoc(&["daemon"]).await.fails_with(2).replace(world.gitlab.url(), "GITLAB")
}

async fn after(spoil: impl FnOnce(&mut World)) -> String {
    let mut world = World::not_started(Plan::default()).await;
    spoil(&mut world);
    refusal(&world).await
}

const CREDENTIALS: &str = "../.config/pinard/credentials.yaml";

#[tokio::test]
async fn init_and_add_vigne_lead_to_a_merge_request() {
    let mut world = World::not_started(Plan::default()).await;
    for file in ["vignes.yaml", CREDENTIALS] {
        std::fs::remove_file(world.home.path(file)).unwrap();
    }
    world
        .aoc(&["init", "--gitlab-host", world.gitlab.url(), "--gitlab-group", "cellar", "--owner", "alice"])
        .await
        .succeeds();
    let starter = world.home.read("vignes.yaml");
    world.aoc(&["add", "vigne", "pricing", "--repo", "pricing"]).await.succeeds();
    assert_eq!(world.home.read("vignes.yaml"), format!("{starter}  pricing:\n    repo: pricing\n"));
    world.home.edit("vignes.yaml", "# base_url: http://127.0.0.1:8080/v1", &format!("base_url: {}", world.model.url()));
    world.home.edit("vignes.yaml", "sandbox: bubblewrap", "sandbox: none");
    let key = world.model.api_key().to_owned();
    world.home.write("../.config/pinard/env", &format!("export ANTHROPIC_API_KEY={key}\n"));
    world.owners_issue().await;
    world.start().await;

    world.green_mr().await;
    assert!(world.log().contains("the sandbox is off for pricing") && !world.log().contains("unknown key"));
    assert!(world.aoc(&["init"]).await.fails_with(2).contains("is already a vignoble"));
}

#[tokio::test]
async fn with_no_vignoble_every_command_says_how_to_make_one() {
    let home = Home::new();
    for args in [
        &["daemon"][..],
        &["daemon", "start"],
        &["doctor"],
        &["status"],
        &["events"],
        &["spawn", "--project", "a"],
        &["add", "vigne", "a", "--repo", "g/a"],
    ] {
        assert_eq!(
            home.aoc(args).await.fails_with(2),
            "error: there is no vignes.yaml in ~/work or above it; run `aoc init` to make one, or set AOC_CONFIG to its path"
        );
    }
}

#[tokio::test]
async fn a_daemon_that_cannot_work_says_why_and_what_to_do() {
    let refusals = [
        after(|world| std::fs::remove_file(world.home.path(CREDENTIALS)).unwrap()).await,
        after(|world| world.home.edit("vignes.yaml", "250ms", "soon")).await,
        after(|world| world.home.edit("vignes.yaml", "openai", "acme")).await,
        after(|world| world.home.edit("vignes.yaml", "cellar/pricing", "cellar/prices")).await,
        after(|world| world.home.edit(CREDENTIALS, "  host", "  user: robot\n  host")).await,
        after(|world| world.home.edit(CREDENTIALS, world.gitlab.url(), &format!("{}/wiki", world.gitlab.url()))).await,
        after(|world| world.home.set("PINARD_GITLAB_TOKEN", "")).await,
        after(|world| world.home.set("PINARD_GITLAB_TOKEN", "not-the-token")).await,
        after(|world| {
            let reader = world.pinard.with_token(&["read_api"], None);
            world.home.set("PINARD_GITLAB_TOKEN", reader.token());
        })
        .await,
        after(|world| world.home.set("MODEL_KEY", "")).await,
        after(|world| world.home.set("PINARD_PROCESS_FILE", "gone.js")).await,
    ];
    insta::assert_snapshot!(refusals.join("\n"));
}

#[tokio::test]
async fn a_gitlab_that_does_not_answer_is_named() {
    let world = World::not_started(Plan::default()).await;
    // Bound but not listening, so that nothing else can have the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let silent = format!("http://{}", socket.local_addr().unwrap());
    world.home.edit(CREDENTIALS, world.gitlab.url(), &silent);
    let message = refusal(&world).await;
    assert!(
        message.contains(&format!("GitLab at {silent} did not answer")) && message.contains("check `gitlab.host`"),
        "{message}"
    );
}

#[tokio::test]
async fn a_missing_bubblewrap_comes_with_both_ways_out() {
    let mut world = World::not_started(Plan { sandbox: "bubblewrap", ..Plan::default() }).await;
    world.home.set("PATH", "/nowhere");
    let message = refusal(&world).await;
    assert!(message.contains("bubblewrap") && message.contains("sandbox: none"), "{message}");
}

#[tokio::test]
async fn a_wrong_model_key_holds_the_run_and_a_restart_with_the_right_one_goes_on() {
    let mut world = World::not_started(Plan::default()).await;
    world.home.set("MODEL_KEY", "not-the-key");
    world.start().await;
    world.owners_issue().await;
    assert_eq!(world.run_shows(RUN, "waiting_for", "MODEL_KEY").await["state"], "waiting");
    assert!(world.log().contains("MODEL_KEY") && !world.log().contains("not-the-key"));

    world.stop().await;
    let key = world.model.api_key().to_owned();
    world.home.set("MODEL_KEY", &key);
    world.start().await;
    world.green_mr().await;
}
