//! An operator in headless Chromium. What they do and see is in operator.js.

use serde_json::json;

use crate::world::{Estate, RUN};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// It asks, and fails if it is refused.
const ASKING: &str = "export async function process(inputs, ctx) {
  const verdict = await ctx.breakpoint({ question: 'Ship <b>it</b>?', options: ['Ship', 'Cancel'] });
  if (!verdict.approved) throw new Error('nothing was shipped');
  return verdict;
}";

#[tokio::test]
#[ignore = "needs Chromium"]
async fn an_operator_watches_answers_and_stops_runs_in_a_browser() {
    let estate = Estate::new().await;
    let title = "<script>window.harmed = true</script><img src=x onerror=\"window.harmed = true\">";
    estate.aoc(&["pause"]).await.succeeds();
    let issue = estate.owner.opens_issue(&estate.project, title, title).await.unwrap();
    estate.owner.assigns(&issue, &estate.pinard).await.unwrap();
    estate.assigned_issue(&estate.stranger, title).await;
    estate.home.write("vignes/pricing/processes/ask.js", ASKING);
    for id in ["shipped", "refused"] {
        estate.aoc(&["spawn", "--project", "pricing", "--process", "ask", "--run-id", id]).await.succeeds();
    }

    let link = estate.aoc(&["dashboard"]).await.succeeds().stdout;
    let control: serde_json::Value = serde_json::from_str(&estate.home.read(".state/control.json")).unwrap();
    let scene = json!({"link": link.trim(), "title": title, "run": RUN, "daemon": control["pid"]});
    let script = format!("{ROOT}/tests/dashboard/operator.js");
    let mut node = estate.home.program("node", &[&script, &scene.to_string()]);
    node.env("PATH", format!("{ROOT}/target/tools/node/bin:{}", estate.home.variables["PATH"]));
    estate.home.finish(node).await.succeeds();

    let journal = estate.journal("shipped").0.iter().map(ToString::to_string).collect::<String>();
    assert!(journal.contains("\"response\":\"On Monday, please\""), "{journal}");
}
