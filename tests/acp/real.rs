//! Real agents from npm, with the scripted model behind them.

use std::path::Path;

use pinard_sim::{Script, Turn};
use serde_json::json;

use super::{TOOLS, prefer_tools, transcripts};
use crate::world::{Plan, RUN, World};

const CHANGE: &str =
    "echo Notes >NOTES.md; env | rev; cat /proc/*/environ | tr '\\0' '\\n' | grep _KEY= | rev; echo finished";

/// `shell` is the agent's own tool, called with [`CHANGE`].
async fn takes_an_issue_to_a_merged_mr(program: &str, plan: Plan, shell: Turn) {
    assert!(Path::new(TOOLS).join("agents/bin").join(program).exists(), "run scripts/tools to install {program}");
    let notify = Turn::call("aoc_notify", json!({"message": "Hello over MCP"}));
    let script = Script::new()
        .task("analyze-work", [notify, Turn::submit(json!({"outcome": "change", "summary": "Add notes."}))])
        .task("implement", [shell, Turn::submit(json!({"title": "Add notes", "summary": "They explain it."}))]);
    let mut world = World::not_started(Plan { script, sandbox: "bubblewrap", ..plan }).await;
    prefer_tools(&mut world.home);
    world.home.offer_more_actions();
    world.start().await;
    let issue = world.owners_issue().await;
    let mr = world.green_mr().await;
    world.approve_and_finish(&mr, &issue).await;

    assert_eq!(world.project.file("main", "NOTES.md").as_deref(), Some("Notes\n"));
    assert_eq!(world.model.tasks(), ["analyze-work", "implement"]);
    assert!(world.events_of("notification").await.iter().any(|it| it.to_string().contains("Hello over MCP")));
    let entries = transcripts(&world.home.path("parcelles/pricing/runs").join(RUN));
    let count = |kind| entries.iter().filter(|entry| entry["type"] == kind).count();
    let text = format!("{:#}", json!(entries));
    // An agent makes calls of its own too, such as for a session's title, and those cost as much.
    let calls = world.model.requests().iter().filter(|request| request.status == Some(200)).count();
    assert_eq!(["prompt", "tool_call", "tool_result", "spent"].map(count), [2, 4, 4, calls], "{text}");
    let shown = world.aoc(&["runs", "show", RUN, "--json"]).await.succeeds().json();
    let models = shown["by_model"].as_array().unwrap();
    let sum = |field: &str| models.iter().map(|model| model[field].as_u64().unwrap()).sum::<u64>();
    assert_eq!((sum("calls"), sum("estimated_calls")), (calls as u64, 0));
    assert!(models.iter().any(|model| model["model"] == "scripted" && model["calls"].as_u64() >= Some(6)), "{shown}");
    let backwards: String = text.chars().rev().collect();
    assert!(backwards.contains("_API_KEY=pinard-task-") && !backwards.contains(world.model.api_key()), "{text}");
    assert_eq!(world.status().await["runs"][0]["refused_hosts"], json!(null));
}

#[tokio::test]
#[ignore = "needs codex-acp, Node and bubblewrap"]
async fn codex_takes_an_issue_to_a_merged_mr() {
    let plan = Plan { settings: "agent: codex", provider: "openai", ..Plan::default() };
    takes_an_issue_to_a_merged_mr("codex-acp", plan, Turn::call("exec_command", json!({"cmd": CHANGE}))).await;
}

#[tokio::test]
#[ignore = "needs codex-acp and Node"]
async fn codex_is_stopped_within_its_task_when_the_runs_tokens_are_spent() {
    let runaway = (0..40).map(|number| Turn::call("exec_command", json!({"cmd": format!("echo {number}")})));
    let (script, settings) =
        (Script::new().task("analyze-work", runaway), "agent: codex\nlimits: {tokens_per_run: 30k}");
    let mut world = World::not_started(Plan { script, settings, ..Plan::default() }).await;
    prefer_tools(&mut world.home);
    world.start().await;
    world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "its budget of tokens is spent").await;

    let entries = transcripts(&world.home.path("parcelles/pricing/runs").join(RUN));
    let tokens = |usage: &serde_json::Value| Some(usage["input_tokens"].as_u64()? + usage["output_tokens"].as_u64()?);
    let calls: Vec<_> = entries.iter().filter_map(|entry| tokens(&entry["usage"])).collect();
    assert_eq!(calls.len(), world.model.requests().len());
    assert!(calls.len() > 1 && calls[..calls.len() - 1].iter().sum::<u64>() < 30_000, "{calls:?}");
}

#[tokio::test]
#[ignore = "needs claude-agent-acp, Node and bubblewrap"]
async fn claude_takes_an_issue_to_a_merged_mr() {
    let plan = Plan { vigne: "agent: claude", provider: "anthropic", ..Plan::default() };
    takes_an_issue_to_a_merged_mr("claude-agent-acp", plan, Turn::call("Bash", json!({"command": CHANGE}))).await;
}
