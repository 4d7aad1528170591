//! The built-in agent with a real model server. The model is tiny, so this tests the wire and not the work.

mod relay;
mod server;

use std::time::Duration;

use serde_json::{Value, json};

use self::{
    relay::{Exchange, Relay},
    server::{Server, WINDOW},
};
use crate::world::{Home, Journal, Ran};

const PROCESS: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const outputSchema = { type: 'object', properties: { colour: { type: 'string' } }, required: ['colour'] };
const taste = defineTask('taste', () => ({ kind: 'agent', agent: { prompt: 'What colour is the wine?', outputSchema } }));
export const process = (inputs, ctx) => ctx.task(taste);
";

async fn run(home: &mut Home, url: &str, most_output: &str) -> Ran {
    home.write("taste.js", PROCESS);
    home.set("OPENAI_BASE_URL", &format!("{url}/v1"));
    home.set("OPENAI_API_KEY", "made-up");
    home.set("PINARD_MAX_OUTPUT_TOKENS", most_output);
    let words: Vec<_> = "run taste.js --run-id r --runs-dir runs --sandbox none --model smol".split(' ').collect();
    // The model has one thread, on a machine that other tests keep busy.
    home.finish_within(home.command(&words), Duration::from_mins(6)).await
}

/// What the run has on record: its calls, and the uncached, cached and written tokens.
async fn recorded(home: &Home) -> [u64; 4] {
    let shown = home.aoc(&["runs", "show", "r", "--runs-dir", "runs", "--json"]).await.succeeds().json();
    let [usage] = &shown["by_model"].as_array().unwrap()[..] else { panic!("{shown:#}") };
    assert_eq!((&usage["model"], &usage["estimated_calls"]), (&json!("smol"), &json!(0)));
    ["calls", "uncached_input_tokens", "cache_read_tokens", "output_tokens"].map(|name| usage[name].as_u64().unwrap())
}

fn transcript(home: &Home, kind: &str) -> Vec<Value> {
    Journal::read(&home.path("runs/r/transcripts/1-1.jsonl")).records(kind).cloned().collect()
}

#[tokio::test]
#[ignore = "needs llama-server and its model"]
async fn a_model_that_only_talks_fails_its_task_by_name_and_the_servers_own_count_is_on_record() {
    let mut home = Home::new();
    // It would ramble on, so each reply ends with its first sentence or line.
    let server = Server::start(&home, &["--metrics", "-r", ".", "-r", "\n"]).await;
    let failure = run(&mut home, &server.url, "200").await.fails_with(1);
    assert!(failure.contains("the model smol answered only in words and never called a tool"), "{failure}");

    let [calls, uncached, cached, output] = recorded(&home).await;
    assert_eq!((calls, transcript(&home, "said").len()), (3, 3));
    assert_eq!(
        [uncached, output],
        [server.counted("prompt_tokens_total").await, server.counted("tokens_predicted_total").await]
    );
    assert!(cached > uncached, "the later requests repeat the first: {cached} and {uncached}");
}

#[tokio::test]
#[ignore = "needs llama-server and its model"]
async fn streamed_calls_are_carried_out_and_a_real_overflow_leads_to_a_compaction() {
    let mut home = Home::new();
    home.write("label.txt", &"The wine is red. ".repeat(30));
    home.write("cellar.txt", &(0..200).map(|n| format!("Bottle {}\n", 100_000_000 + n)).collect::<String>());
    let server = Server::start(&home, &[]).await;
    let read = |path| ("read", json!({"path": path}));
    let calls = [read("label.txt"), read("cellar.txt"), ("submit_result", json!({"colour": "red"}))];
    let (relay, url) = Relay::start(&server.url, calls).await;
    assert_eq!(run(&mut home, &url, "80").await.succeeds().json(), json!({"colour": "red"}));

    let exchanges = relay.exchanges.lock().unwrap().clone();
    let refusal = serde_json::from_slice::<Value>(&exchanges[2].reply).unwrap()["error"].take();
    assert_eq!((&refusal["type"], &refusal["n_ctx"]), (&json!("exceed_context_size_error"), &json!(WINDOW)));
    let pieces = |exchange: &Exchange, pointer: &str| -> Vec<String> {
        let pointer = format!("/choices/0/delta/{pointer}");
        exchange.events().iter().filter_map(|event| Some(event.pointer(&pointer)?.as_str()?.to_owned())).collect()
    };
    assert!(pieces(&exchanges[0], "tool_calls/0/function/arguments").len() > 1);
    assert!(transcript(&home, "tool_result")[0]["text"].as_str().unwrap().contains("The wine is red."));

    // The model's own notes, put together from their pieces, stand for the dropped turns.
    let notes = pieces(&exchanges[3], "content");
    let after = exchanges[4].request["messages"].as_array().unwrap();
    let has_notes = |message: &Value| message["content"].as_str().is_some_and(|it| it.contains(notes.concat().trim()));
    assert!(notes.len() > 1 && after.iter().any(has_notes), "{notes:?} is not in {after:?}");
    assert!(after.iter().all(|message| message["tool_calls"][0]["function"]["arguments"] != r#"{"path":"label.txt"}"#));

    let usages: Vec<_> = exchanges.iter().flat_map(Exchange::events).filter(|it| it["usage"].is_object()).collect();
    let sum = |pointer| usages.iter().map(|it| it["usage"].pointer(pointer).unwrap().as_u64().unwrap()).sum::<u64>();
    let (answered, cached) =
        (exchanges.iter().filter(|it| it.status == 200).count(), sum("/prompt_tokens_details/cached_tokens"));
    assert_eq!(
        recorded(&home).await,
        [answered as u64, sum("/prompt_tokens") - cached, cached, sum("/completion_tokens")]
    );
}
