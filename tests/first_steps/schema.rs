//! The JSON Schema of vignes.yaml.

use pinard_config::{Config, Environment, Vignoble, vignes_schema};
use serde_json::{Value, json};

use crate::world::Home;

const VALID: &[&str] = &[
    "vignes:",
    "{gitlab_host: h, gitlab_group: g, auto_merge: true, poll_interval: 1h 30m, tmux: true, retention: forever}",
    "{approvers: bob, trusted_role: Reporter, sandbox: none, agent: claude, models: {worker: m, conductor: c}}",
    "{approvers: [bob, {min_role: owner}], agent: {command: [a, b], env: [A]}, notify: {command: cat}}",
    "{approvers: {min_role: maintainer}, models: {provider: openai, worker: {id: m, tier: high}, base_url: u}}",
    "models: {context_window: 128k, max_output_tokens: 8000, reasoning_effort: high, idle_timeout: 20m}",
    "sandbox: {kind: bubblewrap, env: [A], read_only: [/a], home_files: [.a], cache: true, network: false}",
    "{sandbox: {cache: ~/cache}, limits: {workers: 2, task_timeout: 5m, tokens_per_run: 2M, tokens_per_day: 2000000}}",
    "vignes: {a: {repo: g/a, model: m, sandbox: none, agent: codex, approvers: [], tests: {strategy: none}}}",
    "vignes: {a: {repo: g/a, model: {id: m}, setup: make, tests: {command: make}, mr: {labels: [a], squash: true}}}",
];

const INVALID: &[&str] = &[
    "automerge: true",
    "auto_merge: sometimes",
    "limits: {workers: many}",
    "models: {reasoning_effort: much}",
    "sandbox: {netwrok: false}",
    "approvers: [{role: owner}]",
    "vignes: {a: {process: swe}}",
    "vignes: {a: {repo: g/a, tests: {strategy: remote}}}",
];

/// Whether each document passes. A dry run checks the answers that it is given against their task's schema.
async fn verdicts(home: &Home, documents: &[&str]) -> Value {
    let answers: Vec<Value> = documents.iter().map(|text| serde_saphyr::from_str(text).unwrap()).collect();
    home.write("answers.json", &json!({"check": answers}).to_string());
    let schema = vignes_schema();
    let process = format!(
        "import {{ defineTask }} from '@a5c-ai/babysitter-sdk';
         const check = defineTask('check', () => ({{ kind: 'agent', agent: {{ prompt: '?', outputSchema: {schema} }} }}));
         export async function process(_, ctx) {{
           const verdicts = [];
           while (verdicts.length < {}) verdicts.push(await ctx.task(check).then(() => true, () => false));
           return verdicts;
         }}",
        documents.len()
    );
    home.write("check.js", &process);
    home.aoc(&["run", "check.js", "--dry-run", "--answers", "answers.json", "--json"]).await.succeeds().json()
}

#[tokio::test]
async fn the_committed_schema_is_current() {
    let printed = Home::new().aoc(&["schema"]).await.succeeds().stdout;
    let committed = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/vignes.schema.json"));
    assert!(printed == committed.unwrap(), "renew it: cargo run -- schema >packaging/vignes.schema.json");
}

#[tokio::test]
async fn the_schema_takes_what_pinard_takes_without_a_warning() {
    let home = Home::new();
    home.aoc(&["init", "--repo", "g/a", "--test-command", "make test"]).await.succeeds();
    let starter = home.read("vignes.yaml");
    let valid = [VALID, &[&starter]].concat();
    let vignoble = Vignoble { root: home.path(""), file: home.path("vignes.yaml") };
    for (documents, is_valid) in [(&valid[..], true), (INVALID, false)] {
        for text in documents {
            home.write("vignes.yaml", text);
            let config = Config::load(&vignoble, &Environment::default());
            assert_eq!(config.is_ok_and(|config| config.warnings.is_empty()), is_valid, "{text}");
        }
        assert_eq!(verdicts(&home, documents).await, json!(vec![is_valid; documents.len()]));
    }
}
