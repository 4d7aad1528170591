//! The conductor's saved conversation.

use super::*;
use crate::world::{Plan, World};

const HISTORY: &str = ".state/conductor/vignoble.json";

async fn world(provider: &'static str, id: &str, path: &str, turns: Vec<Turn>) -> World {
    let script = Script::new().task("conductor", turns);
    let mut world = World::not_started(Plan { script, provider, ..Plan::default() }).await;
    let vignes = world.home.read("vignes.yaml").replace("id: scripted", &format!("id: {id}"));
    world.home.write("vignes.yaml", &vignes.replace("/v1'", &format!("{path}'")));
    world.start().await;
    world
}

/// All that it prints when it is told that line.
async fn tell(world: &World, line: &str) -> String {
    world.home.sh(&format!("echo {line} | '{}' conductor 2>&1", env!("CARGO_BIN_EXE_aoc"))).await
}

/// As the first release saved it, with reasoning in the call's `signatures`.
fn saved(signatures: &[Value]) -> String {
    let signatures: Vec<_> = signatures.iter().map(Value::to_string).collect();
    let call = json!({"id": "c1", "name": "list_workers", "args": {}, "signatures": signatures});
    let messages = json!([
        {"role": "user", "text": "Task: conductor"},
        {"role": "assistant", "text": "", "calls": [call]},
        {"role": "tool", "results": [{"call_id": "c1", "text": "[]"}]},
        {"role": "assistant", "text": "None.", "calls": []},
    ]);
    json!({"messages": messages, "cursor": 0}).to_string()
}

#[tokio::test]
async fn a_released_history_opens_without_claudes_stale_thinking_and_new_thinking_is_kept() {
    let world = world("anthropic", "claude-sonnet-5-5", "/v1", vec![Turn::say("Hello again."); 9]).await;
    world.home.write(HISTORY, &saved(&[json!({"Signature": "sim-signature-stale"}), json!({"Reasoning": "Hm."})]));
    for signatures in [0, 1] {
        let said = tell(&world, "Hello").await;
        assert!(said.contains("Hello again."), "{said}");
        assert_eq!(world.model.conversations().pop().unwrap().signatures, signatures);
    }
    world.home.write(HISTORY, &world.home.read(HISTORY).replace("None.", "Changed."));
    assert!(tell(&world, "Hello").await.contains("Hello again."));
    assert_eq!(world.model.requests().iter().map(|it| it.status.unwrap()).collect::<Vec<_>>(), [200; 3]);
}

#[tokio::test]
async fn a_released_history_keeps_geminis_signature() {
    let world = world("gemini", "gemini-3.8-flash", "/v1beta", vec![Turn::say("Hello again."); 9]).await;
    world.home.write(HISTORY, &saved(&[json!({"CallSignature": "kept"}), json!({"Signature": "kept"})]));
    assert!(tell(&world, "Hello").await.contains("Hello again."));
    let parts = &world.model.requests()[0].body["contents"][1]["parts"];
    let call = json!({"id": "c1", "name": "list_workers", "args": {}});
    assert_eq!(*parts, json!([{"functionCall": call, "thoughtSignature": "kept"}]));
}

#[tokio::test]
async fn a_message_that_was_refused_does_not_get_the_next_refused() {
    let turn = Turn::with(|it| match it.follow_ups.concat().contains("Forbidden") {
        true => Turn::say("No.").refused(),
        false => Turn::say("Gladly."),
    });
    let world = world("anthropic", "scripted", "/v1", vec![turn; 9]).await;
    for (line, answer) in [("Hello", "Gladly."), ("Forbidden", "declined to answer"), ("Hello", "Gladly.")] {
        let said = tell(&world, line).await;
        assert!(said.contains(answer), "{said}");
    }
}
