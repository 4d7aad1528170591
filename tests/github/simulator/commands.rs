//! `aoc sim` and `aoc demo` with `--forge github`.

use std::process::Stdio;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{Answer, column};
use crate::world::Home;

#[tokio::test]
async fn the_served_github_has_the_bots_issue_and_its_exports_lead_there() {
    let home = Home::new();
    let mut command = home.command(&["sim", "--dir", "sim", "--forge", "github", "--issue"]);
    let mut sim = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let line = BufReader::new(sim.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let exported = home.sh(". sim/exports && echo $SIM_GITHUB $PINARD_GITHUB_TOKEN").await;
    let (url, token) = exported.trim().split_once(' ').unwrap();
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["url"], url);

    let client = reqwest::Client::builder().no_proxy().user_agent("test").build().unwrap();
    let assigned = Answer::to(client.get(format!("{url}/api/v3/issues")).bearer_auth(token)).await.is(200);
    assert_eq!(column(&assigned, "/title"), serde_json::json!([pinard_sim::sample::ISSUE_TITLE]));
}

#[tokio::test]
async fn the_demo_tells_its_story_on_github() {
    let told = Home::new().aoc(&["demo", "--forge", "github"]).await.succeeds().stdout;
    let beats = [
        "GitHub and the model are simulated",
        "opens pull request #2",
        "README.md does not describe the option",
        "auto-merges #2",
        "#1 as closed",
        "comments on shipping.sh:3",
        "The pull request is merged",
    ];
    let places = beats.map(|beat| told.find(beat).unwrap_or_else(|| panic!("{beat:?} is missing from:\n{told}")));
    assert!(places.is_sorted(), "{told}");
}
