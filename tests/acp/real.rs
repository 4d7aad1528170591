//! Real agents from npm, with the scripted model behind them.

use std::path::Path;

use pinard_sim::{Script, Turn};
use serde_json::json;

use super::{TOOLS, prefer_tools, transcripts};
use crate::world::{Estate, Plan, RUN};

const CHANGE: &str = "echo Notes >NOTES.md; env | grep -E '^[A-Z_]*_(KEY|TOKEN)='; echo finished";

/// `shell` is the agent's own tool, called with [`CHANGE`].
async fn takes_an_issue_to_a_merged_mr(program: &str, plan: Plan, shell: Turn) {
    assert!(Path::new(TOOLS).join("agents/bin").join(program).exists(), "run scripts/tools to install {program}");
    let notify = Turn::call("aoc_notify", json!({"message": "Hello over MCP"}));
    let script = Script::new()
        .task("analyze-work", [notify, Turn::submit(json!({"outcome": "change", "summary": "Add notes."}))])
        .task("implement", [shell, Turn::submit(json!({"title": "Add notes", "summary": "They explain it."}))]);
    let mut estate = Estate::not_started(Plan { script, sandbox: "bubblewrap", ..plan }).await;
    prefer_tools(&mut estate.home);
    estate.offer_more_actions();
    estate.start().await;
    let issue = estate.owners_issue().await;
    let mr = estate.green_mr().await;
    estate.approve_and_finish(&mr, &issue).await;

    assert_eq!(estate.project.file("main", "NOTES.md").as_deref(), Some("Notes\n"));
    assert_eq!(estate.model.tasks(), ["analyze-work", "implement"]);
    assert!(estate.events_of("notification").await.iter().any(|it| it.to_string().contains("Hello over MCP")));
    let entries = transcripts(&estate.home.path("parcelles/pricing/runs").join(RUN));
    let count = |kind| entries.iter().filter(|entry| entry["type"] == kind).count();
    let text = format!("{:#}", json!(entries));
    assert_eq!(["prompt", "tool_call", "tool_result", "spent"].map(count), [2, 4, 4, 2], "{text}");
    let shown = estate.aoc(&["runs", "show", RUN, "--json"]).await.succeeds().json();
    assert_eq!((&shown["by_model"][0]["model"], &shown["by_model"][0]["calls"]), (&json!("scripted"), &json!(2)));
    assert!(text.contains("finished") && !text.contains(estate.model.api_key()), "{text}");
}

#[tokio::test]
#[ignore = "needs codex-acp, Node and bubblewrap"]
async fn codex_takes_an_issue_to_a_merged_mr() {
    let plan = Plan { settings: "agent: codex", provider: "openai", ..Plan::default() };
    takes_an_issue_to_a_merged_mr("codex-acp", plan, Turn::call("exec_command", json!({"cmd": CHANGE}))).await;
}

#[tokio::test]
#[ignore = "needs claude-agent-acp, Node and bubblewrap"]
async fn claude_takes_an_issue_to_a_merged_mr() {
    let plan = Plan { vigne: "agent: claude", provider: "anthropic", ..Plan::default() };
    takes_an_issue_to_a_merged_mr("claude-agent-acp", plan, Turn::call("Bash", json!({"command": CHANGE}))).await;
}
