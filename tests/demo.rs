//! `aoc demo`

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{
    dashboard::Visitor,
    world::{Home, eventually},
};

#[tokio::test]
async fn the_demo_needs_no_set_up_and_tells_the_story_in_order() {
    let told = Home::new().aoc(&["demo"]).await.succeeds().stdout;
    let beats = [
        "GitLab and the model are simulated",
        "The sandbox is ",
        "waits for approval",
        "is the owner, and approves",
        "changes the code",
        "they pass",
        "reviews the change with a fresh context",
        "The tests in `test.sh` fail before the change, and pass after it.",
        "opens merge request !1",
        "the pipeline fails",
        "fixes the cause",
        "comments on price.sh:15",
        "answers in the review's thread",
        "approves !1",
        "auto-merges !1",
        "the main pipeline passes",
        "reaps the vendangeur",
        "#1 as closed",
        "@pinard review",
        "comments on shipping.sh:3",
        "```suggestion:-0+0",
        "sums up its review",
    ];
    let places = beats.map(|beat| told.find(beat).unwrap_or_else(|| panic!("{beat:?} is missing from:\n{told}")));
    assert!(places.is_sorted(), "{told}");
}

#[tokio::test]
async fn with_a_model_of_its_own_the_demo_asks_that_model_and_ends_with_its_figures() {
    let model = pinard_sim::ModelServer::start(pinard_sim::sample::script()).await.unwrap();
    let mut home = Home::new();
    home.set("TMPDIR", &home.root().display().to_string());
    // Under a script, --keep does not stay up.
    let args = ["demo", "--json", "--keep", "--model", "gpt-4.1", "--sandbox", "none"];
    assert!(home.aoc(&args).await.fails_with(2).contains("set OPENAI_API_KEY"));

    home.set("OPENAI_API_KEY", model.api_key());
    home.set("OPENAI_BASE_URL", &model.base_url());
    let end = home.aoc(&args).await.succeeds().json();
    assert_eq!(
        [&end["mr_state"], &end["run_status"], &end["agent_tasks"]],
        [&json!("merged"), &json!("completed"), &json!(5)]
    );
    assert!(std::path::Path::new(end["vignoble"].as_str().unwrap()).join("vignes.yaml").exists());
    assert!(model.conversations().iter().map(|it| it.model.as_str()).eq(["gpt-4.1"; 6]));
}

#[tokio::test]
async fn the_demo_stays_up_with_a_populated_dashboard_until_ctrl_c() {
    let mut home = Home::new();
    home.set("TMPDIR", &home.root().display().to_string());
    let mut demo = home.command(&["demo", "--json", "--stay"]);
    let mut demo = demo.process_group(0).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines();
    let link = eventually(async || {
        let line: Value = serde_json::from_str(&lines.next_line().await.unwrap().unwrap()).unwrap();
        line["dashboard"].as_str().map(str::to_owned)
    });
    let page = Visitor::with(&link.await.unwrap()).view("/").await;

    kill_process_group(Pid::from_raw(demo.id().unwrap().cast_signed()).unwrap(), Signal::INT).unwrap();
    assert_eq!(demo.wait().await.unwrap().code(), Some(0));
    for shown in ["need gate", "need review", "need issue", "tag merged", "parcelle-releases"] {
        assert!(page.contains(shown), "{shown:?} is missing from:\n{page}");
    }
    assert!(!page.contains("need failure"), "{page}");
}
