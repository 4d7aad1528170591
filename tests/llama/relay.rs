//! Stands between `aoc` and the server, and makes the model call tools, which it is too small to do by itself.
//!
//! It changes only requests: it narrows the tools to the call that is due, and starts the model's reply. What comes
//! back is the server's, byte for byte and as it arrives.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use axum::{Json, Router, body::Body, extract::State, response::Response, routing::post};
use serde_json::{Map, Value, json};

use super::server::client;

/// A request as `aoc` sent it, and the server's reply.
#[derive(Debug, Clone)]
pub struct Exchange {
    pub request: Value,
    pub status: u16,
    pub reply: Vec<u8>,
}

impl Exchange {
    /// The events of a streamed reply.
    pub fn events(&self) -> Vec<Value> {
        let lines = std::str::from_utf8(&self.reply).unwrap().lines();
        lines.filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect()
    }
}

pub struct Relay {
    server: String,
    /// The calls that are still due, each a tool and its arguments.
    calls: Mutex<VecDeque<(&'static str, Value)>>,
    pub exchanges: Mutex<Vec<Exchange>>,
}

impl Relay {
    /// Gives its address too.
    pub async fn start(server: &str, calls: impl Into<VecDeque<(&'static str, Value)>>) -> (Arc<Self>, String) {
        let relay =
            Arc::new(Self { server: server.into(), calls: Mutex::new(calls.into()), exchanges: Mutex::default() });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = Router::new().route("/v1/chat/completions", post(pass_on)).with_state(relay.clone());
        tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        (relay, url)
    }
}

async fn pass_on(State(relay): State<Arc<Relay>>, Json(request): Json<Value>) -> Response {
    let due = relay.calls.lock().unwrap().front().cloned().filter(|_| request["tools"][0].is_object());
    let sent = due.as_ref().map_or(request.clone(), |(tool, args)| forcing(request.clone(), tool, args));
    let reply = client().post(format!("{}/v1/chat/completions", relay.server)).json(&sent).send().await.unwrap();
    if due.is_some() && reply.status().is_success() {
        relay.calls.lock().unwrap().pop_front();
    }
    let place = {
        let mut exchanges = relay.exchanges.lock().unwrap();
        exchanges.push(Exchange { request, status: reply.status().as_u16(), reply: vec![] });
        exchanges.len() - 1
    };
    let head = Response::builder().status(reply.status()).header("content-type", &reply.headers()["content-type"]);
    let chunks = futures::stream::try_unfold((reply, relay), move |(mut reply, relay)| async move {
        let Some(chunk) = reply.chunk().await? else { return Ok::<_, reqwest::Error>(None) };
        relay.exchanges.lock().unwrap()[place].reply.extend(&chunk);
        Ok(Some((chunk, (reply, relay))))
    });
    head.body(Body::from_stream(chunks)).unwrap()
}

/// The server's grammar then lets the model write no other call.
fn forcing(mut request: Value, tool: &str, args: &Value) -> Value {
    let args = args.as_object().unwrap();
    let properties: Map<_, _> = args.iter().map(|(name, value)| (name.clone(), json!({"const": value}))).collect();
    let parameters = json!({"type": "object", "properties": properties, "required": Vec::from_iter(args.keys())});
    request["tools"] = json!([{"type": "function", "function": {"name": tool, "parameters": parameters}}]);
    request["tool_choice"] = "required".into();
    // The grammar allows a call again and again, whatever `parallel_tool_calls` says.
    request["stop"] = json!(["</tool_call>"]);
    // The grammar holds only after the whole of the template's opening, of which the line break is a part.
    request["messages"].as_array_mut().unwrap().push(json!({"role": "assistant", "content": "<tool_call>\n"}));
    request
}
