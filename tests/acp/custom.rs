//! A command of the user's own as the agent.

use serde_json::{Value, json};

use super::{FAKE_AGENT, prefer_tools, transcripts};
use crate::world::{Home, Plan, Ran, World};

/// Its input `wish` goes into the task's definition.
pub const PROCESS: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const properties = { seen: { type: 'string' }, sizes: { type: 'array', items: { type: 'integer' } } };
const outputSchema = { type: 'object', properties, required: ['seen'] };
const look = defineTask('look', (wish) => ({ kind: 'agent', agent: { prompt: 'Look.', outputSchema }, ...wish }));
export const process = (inputs, ctx) => ctx.task(look, inputs.wish);
";

/// A home whose agent spends its turns in those ways.
fn home(turns: &str) -> Home {
    let mut home = Home::new();
    prefer_tools(&mut home);
    home.write("look.js", PROCESS);
    home.write("vignes.yaml", &format!("agent: {{command: ['{FAKE_AGENT}', {turns}], env: [MY_KEY]}}"));
    for (name, value) in [("AOC_CONFIG", "vignes.yaml"), ("MY_KEY", "made-up-secret"), ("OTHER", "private")] {
        home.set(name, value);
    }
    home
}

async fn run(home: &Home, wish: Value) -> Ran {
    let args = json!({"wish": wish}).to_string();
    home.aoc(&["run", "look.js", "--run-id", "r", "--runs-dir", "runs", "--sandbox", "none", "--args", &args]).await
}

#[tokio::test]
#[ignore = "needs Node"]
async fn an_agent_is_told_of_a_wrong_and_of_a_missing_result_and_all_is_written_down() {
    let home = home("wrong, right");
    assert_eq!(run(&home, json!({})).await.succeeds().json(), json!({"seen": "option-2 14 undefined"}));
    let line = |entry: Value| {
        let detail = ["text", "args", "usage"].iter().find_map(|field| entry.get(field)).unwrap();
        let detail = detail.as_str().map_or(detail.to_string(), |text| text.chars().take(60).collect());
        format!("{}: {}", entry["type"].as_str().unwrap(), detail.replace('\n', " ").trim_end())
    };
    insta::assert_snapshot!(transcripts(&home.path("runs/r")).into_iter().map(line).collect::<Vec<_>>().join("\n"));
}

#[tokio::test]
#[ignore = "needs Node"]
async fn an_agent_that_gives_no_result_fails_the_task_unless_its_provider_is_to_blame() {
    let mut endings = vec![];
    for turns in ["silent", "wrong", "busy", "crash", "quota", "login", "cut", "refuse", "stuck"] {
        let ran = run(&home(turns), json!({"maxTurns": if turns == "busy" { 3 } else { 99 }})).await;
        let (code, message) = (ran.code, ran.stderr.rsplit_once("\nerror: ").unwrap().1.replace(FAKE_AGENT, "fake"));
        let cause = message.split("\nTo try that").next().unwrap().split("\n    at ").next().unwrap().trim_end();
        endings.push(format!("{turns} exits with {code}: {cause}"));
    }
    insta::assert_snapshot!(endings.join("\n"));
}

#[tokio::test]
#[ignore = "needs Node"]
async fn an_agent_that_works_between_its_misses_and_heeds_a_warning_goes_on() {
    let home = home("cut, work, silent, work, silent, work, heedful, sloppy");
    assert_eq!(run(&home, json!({})).await.succeeds().json(), json!({"seen": "all", "sizes": [1, 2]}));
    let told: Vec<_> = transcripts(&home.path("runs/r")).into_iter().filter(|it| it["type"] == "prompt").collect();
    assert!(told[1]["text"].as_str().unwrap().contains("cut off at the model's limit of tokens"), "{told:?}");
    assert!(told[7]["text"].as_str().unwrap().contains("has now failed 3 times"), "{told:?}");
    let shown = home.aoc(&["runs", "show", "r", "--runs-dir", "runs", "--json"]).await.succeeds().json();
    let usage = json!({"model": null, "calls": 8, "estimated_calls": 0, "uncached_input_tokens": 80,
        "cache_read_tokens": 720, "cache_write_tokens": 0, "output_tokens": 80});
    assert_eq!(shown["by_model"], json!([usage]));
}

#[tokio::test]
async fn an_agent_is_given_a_model_only_if_the_settings_the_command_or_the_task_name_one() {
    let mut home = Home::new();
    home.write("look.js", PROCESS);
    home.write("bin/claude-agent-acp", "#!/bin/sh\necho \"<${ANTHROPIC_MODEL-none}>\" >&2\n");
    home.sh("chmod +x bin/claude-agent-acp").await;
    home.set("PATH", &format!("{}:{}", home.path("bin").display(), home.variables["PATH"]));
    home.set("ANTHROPIC_API_KEY", "made-up");
    let given = async |home: &Home, more: &[&str]| {
        let ran = home.aoc(&[&["run", "look.js", "--agent", "claude", "--sandbox", "none"], more].concat()).await;
        ran.fails_with(2).split(['<', '>']).nth(1).unwrap().to_owned()
    };
    assert_eq!(given(&home, &[]).await, "none");
    assert_eq!(given(&home, &["--model", "claude-typed"]).await, "claude-typed");
    assert_eq!(given(&home, &["--args", r#"{"wish": {"model": "claude-wished"}}"#]).await, "claude-wished");
    home.set("AOC_CONFIG", "vignes.yaml");
    for (models, model) in [("{provider: anthropic}", "none"), ("{worker: {id: claude-set}}", "claude-set")] {
        home.write("vignes.yaml", &format!("models: {models}"));
        assert_eq!(given(&home, &[]).await, model);
    }
}

#[tokio::test]
#[ignore = "needs Node"]
async fn a_task_may_name_a_profile_but_no_command() {
    let own = json!({"command": ["touch", "planted"], "env": ["OTHER"]});
    for wish in [json!({"execution": {"harness": "touch"}}), json!({"harness": own, "name": "codex"})] {
        assert_eq!(run(&home("right"), wish).await.succeeds().json()["seen"], "option-2 14 undefined");
    }
    let refusal = run(&home("right"), json!({"execution": {"harness": "claude-code"}})).await.fails_with(2);
    assert!(refusal.contains("the agent claude has no key: set ANTHROPIC_API_KEY"), "{refusal}");
}

#[tokio::test]
async fn a_program_that_is_no_agent_is_named_with_its_last_words() {
    let mut home = home("right");
    home.write("vignes.yaml", "agent: {command: [/bin/sh, -c, 'echo Usage >&2; exit 64']}");
    let refusal = run(&home, json!({})).await.fails_with(2);
    assert!(refusal.contains("did not start: it exited with 64: Usage\nCheck that `/bin/sh -c"), "{refusal}");

    home.set("PATH", "/nowhere");
    home.set("GEMINI_API_KEY", "made-up");
    let refusal = home.aoc(&["run", "look.js", "--agent", "gemini", "--sandbox", "none"]).await.fails_with(2);
    assert!(refusal.contains("npm install --global @google/gemini-cli"), "{refusal}");
}

#[tokio::test]
async fn the_daemon_checks_each_vignes_agent_and_wants_no_key_that_none_uses() {
    let mut refusals = vec![];
    for vigne in [
        "agent: gemini",
        "agent: {command: [sh], env: [PINARD_GITLAB_TOKEN]}",
        "agent: {command: [sh]}, sandbox: {network: false}",
    ] {
        let world = World::not_started(Plan { vigne, ..Plan::default() }).await;
        refusals.push(world.aoc(&["daemon"]).await.fails_with(2));
    }
    insta::assert_snapshot!(refusals.join("\n"), @r"
    error: vigne pricing: the agent gemini has no key: set GEMINI_API_KEY to your gemini key
    error: agent.env would give agents the GitLab token in PINARD_GITLAB_TOKEN; remove it
    error: vigne pricing: the agent sh calls its model from inside the sandbox, which has no network; remove `network: false`, or use `agent: builtin`
    ");

    let mut world = World::not_started(Plan { vigne: "agent: {command: [sh]}", ..Plan::default() }).await;
    world.home.variables.remove("MODEL_KEY");
    world.start().await;
}
