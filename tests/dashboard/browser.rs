//! An operator in headless Chromium. What they do and see is in operator.js.

use serde_json::json;

use super::in_a_browser;
use crate::world::{RUN, World};

/// It asks, and fails if it is refused.
const ASKING: &str = "export async function process(inputs, ctx) {
  const verdict = await ctx.breakpoint({ question: 'Ship <b>it</b>?', options: ['Ship', 'Cancel'] });
  if (!verdict.approved) throw new Error('nothing was shipped');
  return verdict;
}";

#[tokio::test]
#[ignore = "needs Chromium"]
async fn an_operator_watches_answers_and_stops_runs_in_a_browser() {
    let world = World::new().await;
    let title = "<script>window.harmed = true</script><img src=x onerror=\"window.harmed = true\">";
    world.aoc(&["pause"]).await.succeeds();
    let issue = world.owner.opens_issue(&world.project, title, title).await.unwrap();
    world.owner.assigns(&issue, &world.pinard).await.unwrap();
    world.assigned_issue(&world.stranger, title).await;
    world.home.write("vignes/pricing/processes/ask.js", ASKING);
    for id in ["shipped", "refused"] {
        world.aoc(&["spawn", "--project", "pricing", "--process", "ask", "--run-id", id]).await.succeeds();
    }

    let control: serde_json::Value = serde_json::from_str(&world.home.read(".state/control.json")).unwrap();
    in_a_browser(&world, "operator.js", json!({"title": title, "run": RUN, "daemon": control["pid"]})).await;

    let journal = world.journal("shipped").0.iter().map(ToString::to_string).collect::<String>();
    assert!(journal.contains("\"response\":\"On Monday, please\""), "{journal}");
}
