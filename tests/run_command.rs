//! `aoc run` and `aoc answer`, with no daemon and no configuration.

use serde_json::json;

use crate::world::Home;

const COUNT: &str = include_str!("processes/count.js");
const RUN_COUNT: [&str; 6] = ["run", "count.js", "--run-id", "r1", "--sandbox", "none"];

#[tokio::test]
async fn a_gate_exits_with_3_and_the_same_id_resumes_after_the_answer() {
    let home = Home::new();
    home.write("count.js", COUNT);
    insta::assert_snapshot!(home.aoc(&RUN_COUNT).await.fails_with(3), @r"
    waiting: Go on?
      aoc answer r1 <Approve | Reject> --step 2
      aoc run count.js --run-id r1 --sandbox none
    ");
    home.aoc(&["answer", "r1", "approve", "--response", "Why not"]).await.succeeds();
    for _ in 0..2 {
        assert_eq!(home.aoc(&RUN_COUNT).await.succeeds().json(), json!({"response": "Why not"}));
    }
    assert_eq!(home.read("tally.txt"), "one\nApprove\n");
}

#[tokio::test]
async fn a_variable_passes_every_gate() {
    let mut home = Home::new();
    home.write("count.js", COUNT);
    home.set("PINARD_BREAKPOINT_AUTO_APPROVE", "1");
    home.aoc(&[&RUN_COUNT[..], &["--args", r#"{"first": "uno"}"#]].concat()).await.succeeds();
    assert_eq!(home.read("tally.txt"), "uno\nApprove\n");
}

#[tokio::test]
async fn what_cannot_be_done_here_comes_with_its_remedy() {
    let home = Home::new();
    let refusals = [
        home.aoc(&["run", "nope"]).await.fails_with(2),
        home.aoc(&["run", "swe"]).await.fails_with(2),
        home.aoc(&["run", "swe", "--prompt", "x", "--run-id", "a", "--sandbox", "none"]).await.fails_with(2),
        home.aoc(&["run", "swe", "--prompt", "x", "--run-id", "b", "--args", r#"{"issueId": "1"}"#])
            .await
            .fails_with(1),
        home.aoc(&["answer", "c", "yes"]).await.fails_with(2),
    ];
    let without_lines = |word: &str| if word.starts_with("swe.js:") { "swe.js:LINE:COLUMN:" } else { word }.to_owned();
    insta::assert_snapshot!(refusals.join("\n").split(' ').map(without_lines).collect::<Vec<_>>().join(" "));
}
