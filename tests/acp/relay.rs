//! What an agent's token is good for.

use std::sync::{Arc, Mutex};

use axum::{Json, Router, http::HeaderMap};
use serde_json::json;

use super::{FAKE_AGENT, custom::PROCESS, prefer_tools};
use crate::world::Home;

#[tokio::test]
#[ignore = "needs Node and bubblewrap"]
async fn an_agent_has_a_token_with_which_it_can_only_ask_its_model_and_each_request_is_masked_and_counted() {
    let (listener, asked) =
        (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Mutex<Vec<_>>>::default());
    let mut home = Home::new();
    home.set("OPENAI_BASE_URL", &format!("http://{}/v1", listener.local_addr().unwrap()));
    let noted = asked.clone();
    let provider = Router::new().fallback(async move |uri: axum::http::Uri, headers: HeaderMap, body: String| {
        noted.lock().unwrap().push(format!("{uri} {:?} {body}", headers["authorization"]));
        let choice = json!({"message": {"role": "assistant", "content": "Hello"}, "finish_reason": "stop"});
        Json(json!({"choices": [choice], "usage": {"prompt_tokens": 70, "completion_tokens": 7}}))
    });
    tokio::spawn(async { axum::serve(listener, provider).await });
    prefer_tools(&mut home);
    home.write("look.js", PROCESS);
    home.write(
        "vignes.yaml",
        &format!("agent: {{command: ['{FAKE_AGENT}', relay], env: [OPENAI_API_KEY, NPM_TOKEN]}}"),
    );
    for (name, value) in
        [("AOC_CONFIG", "vignes.yaml"), ("OPENAI_API_KEY", "made-up-model-key"), ("NPM_TOKEN", "made-up-npm-token")]
    {
        home.set(name, value);
    }

    let result = home.aoc(&["run", "look.js", "--run-id", "r", "--runs-dir", "runs"]).await.succeeds().json();
    let seen: String = result["seen"].as_str().unwrap().chars().rev().collect();
    assert!(seen.contains("pinard-task-") && !seen.contains("made-up-model-key"), "{seen}");
    assert_eq!(result["sizes"], json!([200, 401, 404, 400]));
    let body = json!({"model": "m", "messages": [{"role": "user", "content": "My token is [NPM_TOKEN]"}]});
    assert_eq!(*asked.lock().unwrap(), [format!("/v1/chat/completions \"Bearer made-up-model-key\" {body}")]);
    let usage = &home.aoc(&["runs", "show", "r", "--runs-dir", "runs", "--json"]).await.succeeds().json()["by_model"];
    let counted = json!({"model": "m", "calls": 1, "estimated_calls": 0, "uncached_input_tokens": 70,
        "cache_read_tokens": 0, "cache_write_tokens": 0, "output_tokens": 7});
    assert_eq!(usage, &json!([counted]));
}
