//! What fits Pinard into a team's habits: cuvées, templates, notifications and the bot's identity.

use pinard_sim::{State, Turn};
use serde_json::{Value, json};

use crate::world::{Home, Plan, RUN, World};

#[tokio::test]
async fn a_cuvee_gathers_merge_requests_and_then_has_its_own() {
    let world = World::new().await;
    assert_eq!(world.aoc(&["cuvee", "create", "spring"]).await.succeeds().stdout, "cuvee/spring\n");
    assert!(world.aoc(&["cuvee", "open", "spring"]).await.fails_with(1).contains("holds no change yet"));
    assert!(world.aoc(&["cuvee", "open", "autumn"]).await.fails_with(2).contains("there is no cuvee/autumn"));

    let issue = world.owner.opens_issue(&world.project, "Notes", "").await.unwrap();
    world.owner.labels(&issue, "target:cuvee/spring").await.unwrap();
    world.owner.assigns(&issue, &world.pinard).await.unwrap();
    world.approve_and_finish(&world.green_mr().await, &issue).await;
    for _ in 0..2 {
        assert_eq!(world.aoc(&["cuvee", "open", "cuvee/spring", "--json"]).await.succeeds().json()["iid"], 2);
    }
    let listed = world.aoc(&["cuvee", "list"]).await.succeeds().stdout;
    assert_eq!(listed, "VIGNE    CUVÉE         MERGED  OPEN  ITS MR\npricing  cuvee/spring  !1      -     !2\n");

    let own = world.green_mr().await;
    world.reviewer.approves(&own).await.unwrap();
    world.settle().await;
    assert_eq!((own.view().state, own.view().target_branch.as_str()), (State::Opened, "main"));
    assert!(own.view().description.contains("- !1+"));
}

#[tokio::test]
async fn the_agent_fills_in_the_repositorys_template() {
    let filling_in = Turn::with(|conversation| {
        let summary = if conversation.prompt.contains("## Risk") { "## Risk\n\nNone." } else { "I saw no template." };
        Turn::submit(json!({"title": "Add notes", "summary": summary}))
    });
    let script = World::script().task("implement", [Turn::write("NOTES.md", "Notes\n"), filling_in]);
    let world = World::with(Plan { script, vigne: "mr: {template: Feature}", ..Plan::default() }).await;
    world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "has no such template").await;

    let template =
        [(".gitlab/merge_request_templates/Feature.md", "## Risk\n\n<!-- What can break? -->\n/assign me\n")];
    world.owner.pushes_to(&world.project, "main", &template, "Add a template").await.unwrap();
    world.aoc(&["answer", RUN, "retry"]).await.succeeds();
    let description = world.green_mr().await.view().description.clone();
    assert!(
        description.starts_with("## Risk\n\nNone.\n") && description.matches("## Risk").count() == 1,
        "{description}"
    );
}

#[tokio::test]
async fn the_notify_command_hears_of_what_needs_a_person_and_gets_no_token() {
    let settings = "notify: {command: 'test -z \"$PINARD_GITLAB_TOKEN\" && test ! -e down && cat >> heard'}";
    let mut world = World::with(Plan { settings, ..Plan::default() }).await;
    world.home.write("heard", "");
    let issue = world.reviewer.opens_issue(&world.project, "Notes", "").await.unwrap();
    world.reviewer.assigns(&issue, &world.pinard).await.unwrap();
    world.until("the request", async || issue.view().comments().pop()).await;
    world.owner.comments_on(&issue, "@pinard go").await.unwrap();
    world.until("the green MR", async || world.home.read("heard").contains("needs_approval").then_some(())).await;

    world.home.write("down", "");
    world.aoc(&["notify", "Harvest at noon"]).await.succeeds();
    world.until("the problem", async || world.status().await["problems"][0].as_str().map(drop)).await;
    world.kill().await;
    std::fs::remove_file(world.home.path("down")).unwrap();
    world.start().await;
    let heard =
        world.until("the message", async || Some(world.home.read("heard")).filter(|it| it.contains("noon"))).await;
    let messages: Vec<_> =
        heard.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["message"].take()).collect();
    assert_eq!(
        messages,
        ["cellar/pricing#1 waits for approval", "!1 is green and needs an approval", "Harvest at noon"]
    );
}

#[tokio::test]
async fn only_the_conductor_is_given_the_owners_token() {
    let mut home = Home::new();
    let credentials = "gitlab: {host: 'http://127.0.0.1:9', owner_token_env: OWNERS, git_name: \"L'Ouvrier\"}";
    home.write("../.config/pinard/credentials.yaml", credentials);
    home.write("../.config/pinard/env", "OWNERS=dummy-owner\n");
    home.set("PINARD_GITLAB_TOKEN", "dummy-bot");
    for (role, owners) in [("worker", ""), ("conductor", "dummy-owner")] {
        let exports = home.aoc(&["env-exports", "--role", role]).await.succeeds().stdout;
        let seen = home.sh(&format!("{exports}echo \"$GITLAB_HOST $GITLAB_TOKEN $GIT_AUTHOR_NAME $OWNERS\"")).await;
        assert_eq!(seen, format!("127.0.0.1:9 dummy-bot L'Ouvrier {owners}\n"));
    }
    home.write("vignes.yaml", "sandbox: {env: [OWNERS]}\nvignes: {api: {repo: group/api}}");
    assert!(home.aoc(&["daemon"]).await.fails_with(2).contains("would give agents the GitLab token in OWNERS"));
}

#[tokio::test]
async fn an_untracked_merge_request_is_left_alone_until_it_is_tracked_again() {
    let world = World::new().await;
    world.owners_issue().await;
    let mr = world.green_mr().await;
    world.settle().await;
    world.aoc(&["untrack-mr", "--session", RUN, "--mr", "1"]).await.succeeds();
    assert!(world.aoc(&["untrack-mr", "--session", RUN, "--mr", "1"]).await.fails_with(1).contains("does not track"));
    world.polls(1).await;
    world.reviewer.approves(&mr).await.unwrap();
    world.settle().await;
    assert_eq!(mr.view().state, State::Opened);

    world.aoc(&["track-mr", "--session", RUN, "--mr", "1"]).await.succeeds();
    world.run_shows(RUN, "ending", "merged").await;
}
