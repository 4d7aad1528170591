//! `aoc demo`

use serde_json::json;

use crate::world::Home;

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
    ];
    let places = beats.map(|beat| told.find(beat).unwrap_or_else(|| panic!("{beat:?} is missing from:\n{told}")));
    assert!(places.is_sorted(), "{told}");
}

#[tokio::test]
async fn with_a_model_of_its_own_the_demo_asks_that_model_and_ends_with_its_figures() {
    let model = pinard_sim::ModelServer::start(pinard_sim::sample::script()).await.unwrap();
    let mut home = Home::new();
    let args = ["demo", "--json", "--model", "gpt-5", "--sandbox", "none"];
    assert!(home.aoc(&args).await.fails_with(2).contains("set OPENAI_API_KEY"));

    home.set("OPENAI_API_KEY", model.api_key());
    home.set("OPENAI_BASE_URL", &model.base_url());
    let end = home.aoc(&args).await.succeeds().json();
    assert_eq!(
        [&end["mr_state"], &end["run_status"], &end["agent_tasks"]],
        [&json!("merged"), &json!("completed"), &json!(4)]
    );
    assert!(model.conversations().iter().map(|it| it.model.as_str()).eq(["gpt-5"; 4]));
}
