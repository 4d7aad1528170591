//! What runs cost in money, and what has come of them.

use pinard_sim::{Latch, Turn};
use serde_json::{Value, json};

use super::{calls_for_the_owner, done};
use crate::{
    dashboard::{Visitor, metrics},
    world::{Plan, RUN, World},
};

const KINDS: [&str; 4] = ["uncached_input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"];

async fn tokens_by_kind(world: &World) -> [u64; 4] {
    let shown = world.aoc(&["runs", "show", RUN, "--json"]).await.succeeds().json();
    KINDS.map(|kind| shown["by_model"][0][kind].as_u64().unwrap())
}

#[tokio::test]
async fn a_run_with_cached_input_costs_what_the_table_says_across_a_kill_and_the_report_has_it() {
    let latch = Latch::new();
    let script = World::script().task("implement", [Turn::write("NOTES.md", "Notes\n"), done().held_by(&latch)]);
    let mut world = World::not_started(Plan { script, provider: "anthropic", ..Plan::default() }).await;
    world.home.edit("vignes.yaml", "id: scripted", "id: claude-opus-5");
    world.start().await;
    let issue = world.assigned_issue(&world.owner, "=HYPERLINK(\"http://example.com\", \"Add notes\")").await;
    world.reaches(&latch).await;
    world.kill().await;
    latch.release();
    world.start().await;
    world.approve_and_finish(&world.green_mr().await, &issue).await;

    // $5, $0.50, $6.25 and $25 for a million.
    let [uncached, read, written, output] = tokens_by_kind(&world).await;
    assert!(read > 0 && written > 0 && output > 0);
    let usd = (uncached * 5000 + read * 500 + written * 6250 + output * 25_000) as f64 / 1e9;
    let (cost, words) = (json!({"usd": usd, "unpriced_tokens": 0}), format!("${usd:.2}"));
    let status = world.status().await;
    assert_eq!([&status["runs"][0]["cost"], &status["cost_today"]], [&cost; 2]);
    world
        .until("the status note", async || {
            world.status_note(&issue).contains(&format!("- Cost: {words}")).then_some(())
        })
        .await;
    assert!(world.aoc(&["status"]).await.stdout.contains(&format!("Cost today (UTC): {words}")));
    assert!(metrics(&world).await.contains(&format!("pinard_run_cost_dollars{{vigne=\"pricing\"}} {usd}\n")));
    let visitor = Visitor::of(&world).await;
    assert!(visitor.view("/").await.contains(&format!("0 live · 1 ended · {words}")));
    assert!(visitor.view("/report/figures").await.contains(&format!("<dt>Cost of a merge</dt><dd>{words}")));

    world.stop().await;
    let report = world.aoc(&["report", "--json", "--since", "1d"]).await.succeeds().json();
    let group = &report["by_model"][0];
    let figures = ["name", "merged_share", "usd_per_merge", "review_rounds", "stepped_in_share"].map(|it| &group[it]);
    assert_eq!(json!(figures), json!(["claude-opus-5", 1.0, usd, 0.0, 0.0]));
    assert!(group["median_seconds_to_mr"].is_u64() && group["median_seconds_to_merge"].is_u64(), "{group}");
    let sheet = world.aoc(&["report", "--csv"]).await.succeeds().stdout;
    let row = sheet.lines().nth(1).unwrap();
    assert!(
        row.starts_with(
            r#"pricing-swe-1,pricing,1,"'=HYPERLINK(""http://example.com"", ""Add notes"")",swe,claude-opus-5,bob,"#
        ),
        "{sheet}"
    );
    assert!(row.ends_with(&format!(",0,{usd}")), "{sheet}");
    assert_eq!(world.aoc(&["report", "--json", "--since", "2999-01-01"]).await.succeeds().json()["runs"], json!([]));
}

#[tokio::test]
async fn a_model_is_unpriced_until_it_has_a_price_and_then_its_limits_hold() {
    let world = World::new().await;
    world.owners_issue().await;
    let run = world.run_shows(RUN, "waiting_for", "an approval").await;
    assert_eq!(run["cost"], json!({"usd": 0.0, "unpriced_tokens": run["tokens"]}));
    assert!(world.aoc(&["status"]).await.stdout.contains("Cost today (UTC): unpriced"));
    assert!(world.aoc(&["report", "--csv"]).await.stdout.ends_with(&format!(",{0},{0},\n", run["tokens"])));

    // A dollar for each token.
    let settings = world
        .home
        .read("vignes.yaml")
        .replace("models: {", "models: {prices: {scripted: {input: 1e6, output: $1000000}}, ");
    world.home.write("vignes.yaml", &settings.replace("tests: {", "limits: {cost_per_day: 5}, tests: {"));
    let cost = async || Some(world.status().await["runs"][0]["cost"].take()).filter(|it| it["unpriced_tokens"] == 0);
    assert_eq!(world.until("the price", cost).await["usd"], Value::from(run["tokens"].as_f64().unwrap()));
    world.owners_issue().await;
    world.run_shows("pricing-swe-2", "waiting_for", "today's budget of $5.00 for pricing is spent").await;
    assert_eq!(world.status().await["needs"][0]["kind"], "budget");

    world.home.write("vignes.yaml", &format!("limits: {{cost_per_run: $5}}\n{settings}"));
    world.run_shows("pricing-swe-2", "waiting_for", "More or Stop, since its budget of $5.00 is spent").await;
    world
        .until("the question", async || {
            calls_for_the_owner(&world).into_iter().find(|it| it.contains("another $5.00?"))
        })
        .await;
    let calls = world.model.requests().len();
    world.aoc(&["answer", "pricing-swe-2", "More"]).await.succeeds();
    world.until("the next call", async || (world.model.requests().len() > calls).then_some(())).await;
}
