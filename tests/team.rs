//! What fits Pinard into a team's habits: cuvées, templates, notifications and the bot's identity.

use pinard_sim::{State, Turn};
use serde_json::{Value, json};

use crate::world::{Estate, Home, Plan, RUN};

#[tokio::test]
async fn a_cuvee_gathers_merge_requests_and_then_has_its_own() {
    let estate = Estate::new().await;
    assert_eq!(estate.aoc(&["cuvee", "create", "spring"]).await.succeeds().stdout, "cuvee/spring\n");
    assert!(estate.aoc(&["cuvee", "open", "spring"]).await.fails_with(1).contains("holds no change yet"));
    assert!(estate.aoc(&["cuvee", "open", "autumn"]).await.fails_with(2).contains("there is no cuvee/autumn"));

    let issue = estate.owner.opens_issue(&estate.project, "Notes", "").await.unwrap();
    estate.owner.labels(&issue, "target:cuvee/spring").await.unwrap();
    estate.owner.assigns(&issue, &estate.pinard).await.unwrap();
    estate.approve_and_finish(&estate.green_mr().await, &issue).await;
    for _ in 0..2 {
        assert_eq!(estate.aoc(&["cuvee", "open", "cuvee/spring", "--json"]).await.succeeds().json()["iid"], 2);
    }
    let listed = estate.aoc(&["cuvee", "list"]).await.succeeds().stdout;
    assert_eq!(listed, "VIGNE    CUVÉE         MERGED  OPEN  ITS MR\npricing  cuvee/spring  !1      -     !2\n");

    let own = estate.green_mr().await;
    estate.reviewer.approves(&own).await.unwrap();
    estate.settle().await;
    assert_eq!((own.view().state, own.view().target_branch.as_str()), (State::Opened, "main"));
    assert!(own.view().description.contains("- !1+"));
}

#[tokio::test]
async fn the_agent_fills_in_the_repositorys_template() {
    let filling_in = Turn::with(|conversation| {
        let summary = if conversation.prompt.contains("## Risk") { "## Risk\n\nNone." } else { "I saw no template." };
        Turn::submit(json!({"title": "Add notes", "summary": summary}))
    });
    let script = Estate::script().task("implement", [Turn::write("NOTES.md", "Notes\n"), filling_in]);
    let estate = Estate::with(Plan { script, vigne: "mr: {template: Feature}", ..Plan::default() }).await;
    estate.owners_issue().await;
    estate.run_shows(RUN, "waiting_for", "has no such template").await;

    let template =
        [(".gitlab/merge_request_templates/Feature.md", "## Risk\n\n<!-- What can break? -->\n/assign me\n")];
    estate.owner.pushes_to(&estate.project, "main", &template, "Add a template").await.unwrap();
    estate.aoc(&["answer", RUN, "retry"]).await.succeeds();
    let description = estate.green_mr().await.view().description.clone();
    assert!(
        description.starts_with("## Risk\n\nNone.\n") && description.matches("## Risk").count() == 1,
        "{description}"
    );
}

#[tokio::test]
async fn the_notify_command_hears_of_what_needs_a_person_and_gets_no_token() {
    let settings = "notify: {command: 'test -z \"$PINARD_GITLAB_TOKEN\" && test ! -e down && cat >> heard'}";
    let mut estate = Estate::with(Plan { settings, ..Plan::default() }).await;
    estate.home.write("heard", "");
    let issue = estate.reviewer.opens_issue(&estate.project, "Notes", "").await.unwrap();
    estate.reviewer.assigns(&issue, &estate.pinard).await.unwrap();
    estate.until("the request", async || issue.view().comments().pop()).await;
    estate.owner.comments_on(&issue, "@pinard go").await.unwrap();
    estate.until("the green MR", async || estate.home.read("heard").contains("needs_approval").then_some(())).await;

    estate.home.write("down", "");
    estate.aoc(&["notify", "Harvest at noon"]).await.succeeds();
    estate.until("the problem", async || estate.status().await["problems"][0].as_str().map(drop)).await;
    estate.kill().await;
    std::fs::remove_file(estate.home.path("down")).unwrap();
    estate.start().await;
    let heard =
        estate.until("the message", async || Some(estate.home.read("heard")).filter(|it| it.contains("noon"))).await;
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
    let estate = Estate::new().await;
    estate.owners_issue().await;
    let mr = estate.green_mr().await;
    estate.settle().await;
    estate.aoc(&["untrack-mr", "--session", RUN, "--mr", "1"]).await.succeeds();
    assert!(estate.aoc(&["untrack-mr", "--session", RUN, "--mr", "1"]).await.fails_with(1).contains("does not track"));
    estate.polls(1).await;
    estate.reviewer.approves(&mr).await.unwrap();
    estate.settle().await;
    assert_eq!(mr.view().state, State::Opened);

    estate.aoc(&["track-mr", "--session", RUN, "--mr", "1"]).await.succeeds();
    estate.run_shows(RUN, "ending", "merged").await;
}
