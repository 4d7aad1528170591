//! What goes over the wire, against a server on loopback.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode, Uri},
    response::AppendHeaders,
};
use pinard_types::{
    Usage,
    action::Tool,
    model::{Stop, ToolCall, ToolResult},
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::*;

mod quirks;
mod streams;

const KEY: &str = "made-up-key";

/// Gives every request the same answer, and remembers the last.
struct Server {
    url: String,
    seen: Arc<Mutex<(String, HeaderMap, Value)>>,
}

impl Server {
    async fn answering(status: u16, headers: &'static [(&str, &str)], body: Value) -> Self {
        let seen = Arc::new(Mutex::default());
        let last = Arc::clone(&seen);
        let app = Router::new().fallback(async move |uri: Uri, sent: HeaderMap, Json(request): Json<Value>| {
            *last.lock().unwrap() = (uri.to_string(), sent, request);
            (StatusCode::from_u16(status).unwrap(), AppendHeaders(headers.to_vec()), Json(body))
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, app).into_future());
        Self { url, seen }
    }

    fn model(&self, provider: &str, path: &str) -> HttpModel {
        model(provider, &format!("{}{path}", self.url), Some(KEY))
    }

    fn seen(&self) -> (String, HeaderMap, Value) {
        self.seen.lock().unwrap().clone()
    }
}

fn provider(name: &str, url: &str, key: Option<&str>) -> Provider {
    Provider {
        name: name.into(),
        base_url: Some(url.into()),
        api_key: key.map(Into::into),
        key_variable: "MY_KEY".into(),
        settings: ModelSettings::default(),
    }
}

fn model(name: &str, url: &str, key: Option<&str>) -> HttpModel {
    HttpModel::new(provider(name, url, key)).unwrap()
}

fn request(model: &str) -> Request {
    let tool = Tool { name: "bash".into(), description: "Run.".into(), parameters: json!({"type": "object"}) };
    Request {
        model: model.into(),
        system: "Be brief.".into(),
        messages: vec![Message::User { text: "Hi".into() }],
        tools: vec![tool],
    }
}

fn completion(arguments: &str) -> Value {
    let call = json!({"id": "c1", "type": "function", "function": {"name": "bash", "arguments": arguments}});
    json!({"choices": [{"message": {"content": null, "tool_calls": [call]}}], "usage": {"prompt_tokens": 7, "completion_tokens": 2}})
}

#[tokio::test]
async fn openai_is_chat_completions_with_the_model_id_unchanged() {
    let server = Server::answering(200, &[], completion(r#"{"command":"ls"}"#)).await;
    for (id, path) in
        [("gpt-5-codex", "/v1"), ("claude-x", "/v1/"), ("org/model", "/v1"), ("a::b", "/v1"), ("o3-mini-high", "/v1")]
    {
        let reply = server.model("openai", path).complete(&request(id)).await.unwrap();
        let (uri, headers, body) = server.seen();
        assert_eq!((uri.as_str(), &body["model"]), ("/v1/chat/completions", &json!(id)));
        assert_eq!(headers["authorization"], "Bearer made-up-key");
        assert_eq!(body.get("reasoning_effort"), None);
        assert_eq!(reply.calls[0].args, json!({"command": "ls"}));
        assert_eq!(reply.usage, Usage::new(7, 2));
    }
}

#[tokio::test]
async fn anthropic_gets_cache_marks_and_its_own_thinking_back() {
    let content = json!([
        {"type": "thinking", "thinking": "Hm.", "signature": "sig"},
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "c1", "name": "bash", "input": {"command": "true"}},
    ]);
    let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 10, "output_tokens": 2});
    let server = Server::answering(200, &[], json!({"content": content, "usage": usage})).await;
    for path in ["", "/", "/v1", "/v1/"] {
        let (model, mut request) = (server.model("anthropic", path), request("claude-x-max"));
        let Reply { text, calls, usage, reasoning, .. } = model.complete(&request).await.unwrap();
        assert_eq!(usage, Usage { cache_read_tokens: 10, ..Usage::new(11, 2) });
        let results = vec![ToolResult { call_id: "c1".into(), text: String::new(), images: vec![] }];
        request.messages.extend([Message::Assistant { text, calls, reasoning }, Message::Tool { results }]);
        model.complete(&request).await.unwrap();

        let (uri, headers, body) = server.seen();
        let mark = json!({"type": "ephemeral"});
        assert_eq!((uri.as_str(), headers["x-api-key"].to_str().unwrap()), ("/v1/messages", KEY));
        assert_eq!(body["model"], "claude-x-max");
        assert_eq!(body["system"], json!([{"type": "text", "text": "Be brief.", "cache_control": mark}]));
        assert_eq!(body["messages"][1]["content"], content);
        assert_eq!(
            body["messages"][2]["content"],
            json!([{"type": "tool_result", "tool_use_id": "c1", "content": "(no output)", "cache_control": mark}])
        );
    }
}

#[tokio::test]
async fn arguments_that_are_not_json_keep_their_call_and_its_cost() {
    let server = Server::answering(200, &[], completion(r#"{"command": "l"#)).await;
    let reply = server.model("openai", "").complete(&request("m")).await.unwrap();
    assert_eq!((&reply.calls[0].args, reply.usage.total()), (&json!(r#"{"command": "l"#), 9));
}

/// A conversation with all that a provider might refuse: two user messages in a row, a call with a bad name and bad
/// arguments, an empty result and an empty reply.
fn troubled_request(model: &str) -> Request {
    let call = |id: &str, name: &str, args| ToolCall { id: id.into(), name: name.into(), args, signatures: vec![] };
    let result = |id: &str, text: &str| ToolResult { call_id: id.into(), text: text.into(), images: vec![] };
    let calls = vec![call("c1", "bash", json!({"command": "true"})), call("c2", "bash<|x|>", json!("{"))];
    let mut request = request(model);
    request.messages.extend([
        Message::User { text: "Notes".into() },
        Message::Assistant { text: String::new(), calls, reasoning: None },
        Message::Tool { results: vec![result("c1", ""), result("c2", "Error")] },
        Message::Assistant { text: " ".into(), calls: vec![], reasoning: None },
        Message::User { text: "Go on".into() },
    ]);
    request
}

#[tokio::test]
async fn openai_is_sent_its_documented_format() {
    let server = Server::answering(200, &[], completion("{}")).await;
    server.model("openai", "/v1").complete(&troubled_request("m")).await.unwrap();
    let (_, _, body) = server.seen();
    let call = |id, name, text| json!({"type": "function", "id": id, "function": {"name": name, "arguments": text}});
    let calls = [call("c1", "bash", r#"{"command":"true"}"#), call("c2", "invalid_name", "{}")];
    let messages = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hi\n\nNotes"},
        {"role": "assistant", "content": "", "tool_calls": calls},
        {"role": "tool", "tool_call_id": "c1", "content": "(no output)"},
        {"role": "tool", "tool_call_id": "c2", "content": "Error"},
        {"role": "assistant", "content": "(no reply)"},
        {"role": "user", "content": "Go on"},
    ]);
    assert_eq!(body["messages"], messages);
    let function = json!({"name": "bash", "description": "Run.", "parameters": {"type": "object"}, "strict": false});
    assert_eq!(body["tools"], json!([{"type": "function", "function": function}]));
}

#[tokio::test]
async fn anthropic_is_sent_its_documented_format() {
    let server = Server::answering(200, &[], json!({"content": [], "stop_reason": "end_turn"})).await;
    let reply = server.model("anthropic", "").complete(&troubled_request("m")).await.unwrap();
    assert_eq!((reply.text.as_str(), reply.calls.len()), ("", 0));
    let (_, headers, body) = server.seen();
    let messages = json!([
        {"role": "user", "content": [{"type": "text", "text": "Hi\n\nNotes"}]},
        {"role": "assistant", "content": [
            {"type": "tool_use", "id": "c1", "name": "bash", "input": {"command": "true"}},
            {"type": "tool_use", "id": "c2", "name": "invalid_name", "input": {}},
        ]},
        {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "c1", "content": "(no output)"},
            {"type": "tool_result", "tool_use_id": "c2", "content": "Error"},
        ]},
        {"role": "assistant", "content": [{"type": "text", "text": "(no reply)"}]},
        {"role": "user", "content": [{"type": "text", "text": "Go on", "cache_control": {"type": "ephemeral"}}]},
    ]);
    assert_eq!(body["messages"], messages);
    assert_eq!(body["tools"], json!([{"name": "bash", "description": "Run.", "input_schema": {"type": "object"}}]));
    assert!(body["max_tokens"].is_u64() && headers.contains_key("anthropic-version"));
}

#[tokio::test]
async fn gemini_is_sent_its_documented_format_and_its_own_signature_back() {
    let part = json!({"functionCall": {"id": "c3", "name": "bash", "args": {}}, "thoughtSignature": "sig"});
    let server = Server::answering(200, &[], json!({"candidates": [{"content": {"parts": [part]}}]})).await;
    let (model, mut request) = (server.model("gemini", "/v1beta"), troubled_request("m"));
    let Reply { text, calls, reasoning, .. } = model.complete(&request).await.unwrap();
    request.messages.push(Message::Assistant { text, calls, reasoning });
    model.complete(&request).await.unwrap();

    let (uri, headers, body) = server.seen();
    assert_eq!(
        (uri.as_str(), headers["x-goog-api-key"].to_str().unwrap()),
        ("/v1beta/models/m:streamGenerateContent?alt=sse", KEY)
    );
    let call = |id, name, args| json!({"functionCall": {"id": id, "name": name, "args": args}});
    let result = |id, name, text| {
        let response = json!({"name": name, "content": text});
        json!({"functionResponse": {"id": id, "name": name, "response": response}})
    };
    let calls = [call("c1", "bash", json!({"command": "true"})), call("c2", "invalid_name", json!({}))];
    let contents = json!([
        {"role": "user", "parts": [{"text": "Hi\n\nNotes"}]},
        {"role": "model", "parts": calls},
        {"role": "user", "parts": [result("c1", "bash", "(no output)"), result("c2", "invalid_name", "Error")]},
        {"role": "model", "parts": [{"text": "(no reply)"}]},
        {"role": "user", "parts": [{"text": "Go on"}]},
        {"role": "model", "parts": [part]},
    ]);
    assert_eq!(body["contents"], contents);
    assert_eq!(body["systemInstruction"], json!({"parts": [{"text": "Be brief."}]}));
    let function = json!({"name": "bash", "description": "Run.", "parametersJsonSchema": {"type": "object"}});
    assert_eq!(body["tools"], json!([{"functionDeclarations": [function]}]));
}

#[tokio::test]
async fn a_call_that_stopped_at_the_token_limit_is_not_taken_for_a_whole_one() {
    let call = json!({"type": "tool_use", "id": "c", "name": "bash", "input": {"command": "rm -r a"}});
    let server = Server::answering(200, &[], json!({"content": [call, call], "stop_reason": "max_tokens"})).await;
    let Reply { calls, .. } = server.model("anthropic", "").complete(&request("m")).await.unwrap();
    assert_eq!((&calls[0].args, &calls[1].args), (&call["input"], &json!(r#"{"command":"rm -r a""#)));
    assert_ne!(calls[0].id, calls[1].id);

    let body = json!({"choices": [{"message": {"content": "First"}, "finish_reason": "length"}]});
    let reply = Server::answering(200, &[], body).await.model("openai", "").complete(&request("m")).await.unwrap();
    assert!(reply.text == "First" && matches!(reply.stop, Stop::OutputLimit { .. }));
}

#[tokio::test]
async fn each_refusal_has_its_kind_and_none_repeats_the_key() {
    for (status, said, kind) in [
        (401, "bad key", "key_refused"),
        (403, "no", "misconfigured"),
        (403, "Your API key was reported as leaked", "key_refused"),
        (404, "no such model", "misconfigured"),
        (307, "elsewhere", "misconfigured"),
        (400, "prompt is too long", "rejected"),
        (429, "slow down", "unavailable"),
        (500, "oops", "unavailable"),
        (529, "overloaded", "unavailable"),
        (200, "upstream failed", "unavailable"),
    ] {
        let server = Server::answering(status, &[], json!({"error": {"message": format!("{said}: {KEY}")}})).await;
        for provider in ["openai", "anthropic"] {
            let error = server.model(provider, "/v1").complete(&request("m")).await.unwrap_err();
            let text = error.to_string();
            assert_eq!(json!(error)["kind"], kind, "{text}");
            assert!(text.contains(said) && !text.contains(KEY), "{text}");
            assert_eq!(text.contains("MY_KEY"), ["misconfigured", "key_refused"].contains(&kind), "{text}");
        }
    }
}

#[tokio::test]
async fn retry_after_is_read_as_seconds_or_as_a_date() {
    let as_date = &[("retry-after", "Wed, 21 Oct 2015 07:28:07 GMT"), ("date", "Wed, 21 Oct 2015 07:28:00 GMT")];
    for headers in [&[("retry-after", "7")][..], as_date] {
        let server = Server::answering(429, headers, json!({})).await;
        let error = server.model("openai", "").complete(&request("m")).await.unwrap_err();
        assert!(matches!(error, ModelError::Unavailable { retry_after: Some(wait), .. } if wait.as_secs() == 7));
    }
}

#[tokio::test]
async fn a_server_that_is_not_there_is_unreachable() {
    // Bound but not listening, so that no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let model = model("openai", &format!("http://{}", socket.local_addr().unwrap()), None);
    let error = model.complete(&request("m")).await.unwrap_err();
    assert!(matches!(error, ModelError::Unavailable { unreachable: true, .. }), "{error}");
}

#[tokio::test]
async fn a_missing_or_unusable_key_names_its_variable() {
    let server = Server::answering(401, &[], json!({})).await;
    for (key, advice) in [(None, "Set MY_KEY to one"), (Some(" "), "Set MY_KEY to one"), (Some("a\nb"), "Check MY_KEY")]
    {
        let error = model("openai", &server.url, key).complete(&request("m")).await.unwrap_err();
        assert!(error.to_string().contains(advice), "{error}");
        assert_eq!(json!(error)["kind"], if advice.starts_with("Set") { "key_refused" } else { "misconfigured" });
    }
}

#[test]
fn providers_are_known_by_name_and_guessed_from_a_model() {
    assert_eq!(default_key_variable("Anthropic"), Ok(Some("ANTHROPIC_API_KEY")));
    assert_eq!(default_key_variable("ollama"), Ok(None));
    assert!(default_key_variable("openrouter").is_ok());
    assert!(default_key_variable("antropic").unwrap_err().to_string().contains(", anthropic,"));
    assert!(matches!(HttpModel::new(provider("openai", "localhost:8080", None)), Err(ProviderError::BadUrl)));
    for (id, provider) in [("claude-x", Some("anthropic")), ("gpt-6.2-sol", Some("openai")), ("mine", None)] {
        assert_eq!(guess_provider(id).as_deref(), provider);
    }
}

#[test]
fn openai_is_responses_at_its_own_address_and_chat_completions_at_another() {
    let format = |name, has_base_url| Format::of(names::kind(name).unwrap(), has_base_url, "gpt-6.2-sol");
    let formats = [format("openai", false), format("openai", true), format("openai_resp", true)];
    assert_eq!(formats, [Format::Responses, Format::Chat, Format::Responses]);
}

#[tokio::test]
async fn the_query_of_a_base_url_is_kept() {
    let server = Server::answering(200, &[], completion("{}")).await;
    server.model("openai", "/deployments/d?api-version=1").complete(&request("m")).await.unwrap();
    assert_eq!(server.seen().0, "/deployments/d/chat/completions?api-version=1");
}

#[tokio::test]
async fn geminis_interactions_get_their_call_and_its_signature_back() {
    let steps = json!([
        {"type": "thought", "signature": "sig"},
        {"type": "function_call", "id": "c1", "name": "bash", "arguments": {"command": "ls"}},
    ]);
    let usage = json!({"total_input_tokens": 7, "total_output_tokens": 2});
    let body = json!({"id": "i", "status": "requires_action", "steps": steps, "usage": usage});
    let server = Server::answering(200, &[], body).await;
    let (model, mut request) = (server.model("gemini_ix", "/v1beta"), request("m"));
    let Reply { text, calls, usage, reasoning, .. } = model.complete(&request).await.unwrap();
    assert_eq!((&calls[0].args, usage), (&json!({"command": "ls"}), Usage::new(7, 2)));
    let results = vec![ToolResult { call_id: "c1".into(), text: "a".into(), images: vec![] }];
    request.messages.extend([Message::Assistant { text, calls, reasoning }, Message::Tool { results }]);
    model.complete(&request).await.unwrap();
    let (uri, _, body) = server.seen();
    assert_eq!((uri.as_str(), &body["input"][1], &body["input"][2]), ("/v1beta/interactions", &steps[0], &steps[1]));
}

#[test]
fn a_field_that_a_server_refuses_is_given_up_once() {
    let (request, settings) = (request("m"), ModelSettings::default());
    let usual = Dialect::usual(Format::Chat.usual_output_limit("m"), "m", settings);
    for (said, expected) in [
        (
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
            Dialect { says_completion_tokens: true, ..usual },
        ),
        ("Unrecognized request argument supplied: stream_options", Dialect { asks_for_usage: false, ..usual }),
        ("Your organization must be verified to stream this model.", Dialect { is_streamed: false, ..usual }),
        ("Encrypted content is not supported with this model.", Dialect { asks_for_reasoning: false, ..usual }),
    ] {
        assert_eq!(usual.after(said, &request, settings), Some(expected), "{said}");
        assert_eq!(expected.after(said, &request, settings), None, "{said}");
    }
}
