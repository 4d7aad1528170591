//! Streams as servers other than the format's maker send them.

use super::*;

async fn streamed(provider: &str, body: String) -> Result<Reply, ModelError> {
    let app = Router::new().fallback(async move || ([("content-type", "text/event-stream; charset=utf-8")], body));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    model(provider, &url, Some(KEY)).complete(&request("m")).await
}

fn events(all: &[Value]) -> String {
    all.iter().map(|event| format!(": keep alive\r\n\r\ndata:{event}\r\n\r\n")).collect()
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

#[tokio::test]
async fn calls_are_told_apart_by_their_index_or_else_by_their_id_or_name() {
    let (start, rest) = (r#"{"command":"#, r#""ls"}"#);
    let named = |index, id, args| json!({"index": index, "id": id, "function": {"name": "bash", "arguments": args}});
    let more = |index| json!({"index": index, "function": {"arguments": rest}});
    let whole = |id| json!({"id": id, "function": {"name": "bash", "arguments": format!("{start}{rest}")}});
    for pieces in [
        vec![named(0, "a", start), named(1, "b", start), more(0), more(1)],
        vec![named(0, "a", start), named(0, "a", rest), named(0, "b", start), more(0)],
        vec![whole("a"), whole("b")],
        vec![whole(""), whole("")],
    ] {
        let deltas: Vec<_> = pieces.iter().map(|piece| delta(json!({"tool_calls": [piece]}))).collect();
        let calls = streamed("openai", events(&deltas) + "data: [DONE]").await.unwrap().calls;
        let read: Vec<_> = calls.iter().map(|call| json!([call.name, call.args])).collect();
        assert_eq!(read, vec![json!(["bash", {"command": "ls"}]); 2], "{pieces:?}");
        assert_ne!(calls[0].id, calls[1].id);
    }
}

#[tokio::test]
async fn each_providers_usage_gives_the_four_figures() {
    let chat = |usage| json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}], "usage": usage});
    let told = json!({"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 2, "thoughtsTokenCount": 8});
    for (provider, event) in [
        ("deepseek", chat(json!({"prompt_tokens": 100, "completion_tokens": 10, "prompt_cache_hit_tokens": 60}))),
        (
            "xai",
            chat(
                json!({"prompt_tokens": 100, "completion_tokens": 2, "total_tokens": 110, "prompt_tokens_details": {"cached_tokens": 60}}),
            ),
        ),
        ("gemini", json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": told})),
    ] {
        let reply = streamed(provider, events(&[event])).await.unwrap();
        assert_eq!(reply.usage, Usage { cache_read_tokens: 60, ..Usage::new(100, 10) }, "{provider}");
    }
}

#[tokio::test]
async fn an_error_in_a_stream_has_its_kind_and_costs_nothing_before_the_first_token() {
    let failed = |code| json!({"type": "response.failed", "response": {"status": "failed", "error": {"code": code, "message": "No"}}});
    for (provider, body, kind) in [
        ("openai_resp", events(&[failed("context_length_exceeded")]), "rejected"),
        ("openai_resp", events(&[failed("invalid_prompt")]), "rejected"),
        ("openai_resp", events(&[failed("server_error")]), "unavailable"),
        ("openai", events(&[json!({"error": {"code": 402, "message": "Top up"}})]) + "data: [DONE]\n\n", "unavailable"),
        ("openai", "event: error\ndata: the upstream is gone\n\ndata: [DONE]\n\n".into(), "unavailable"),
        ("anthropic", String::new(), "unavailable"),
    ] {
        assert_eq!(json!(streamed(provider, body.clone()).await.unwrap_err())["kind"], kind, "{body}");
    }
}

#[tokio::test]
async fn an_event_that_is_not_json_spoils_the_reply() {
    let body = events(&[delta(json!({"content": "Hi"}))]) + "data: {\"choi\n\ndata: [DONE]\n\n";
    let Reply { text, stop, usage, .. } = streamed("openai", body).await.unwrap();
    assert!(text.is_empty() && usage.total() > 0 && matches!(stop, Stop::Failed { error: ModelError::Garbled { .. } }));
}

/// Eight tokens by the estimate.
const SAID: &str = "This reply has thirty-two bytes.";

fn chat_reply(usage: Value) -> String {
    events(&[json!({"choices": [{"delta": {"content": SAID}, "finish_reason": "stop"}], "usage": usage})])
}

/// All but `message_stop`.
fn claude_reply(last_usage: Value) -> String {
    events(&[
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 100, "output_tokens": 1}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": SAID}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": last_usage}),
    ])
}

#[tokio::test]
async fn each_side_that_the_provider_does_not_count_is_estimated() {
    let input = request("m").estimated_tokens();
    for (provider, body, expected) in [
        ("openai", chat_reply(json!({"completion_tokens": 5})), Usage::new(input, 5)),
        ("openai", chat_reply(json!({"prompt_tokens": 100})), Usage::new(100, 8)),
        ("openai", chat_reply(json!({"total_tokens": 100})), Usage::new(92, 8)),
        ("openai", chat_reply(json!({"completion_tokens": 5, "total_tokens": 100})), Usage::new(95, 5)),
        ("openai", chat_reply(Value::Null) + "data: {\"usa", Usage::new(input, 8)),
        ("anthropic", claude_reply(Value::Null), Usage::new(100, 8)),
    ] {
        let reply = streamed(provider, body.clone()).await.unwrap();
        assert_eq!((&*reply.text, reply.usage, reply.is_estimated), (SAID, expected, true), "{body}");
    }
}

/// The connection closes before the body has the length that was announced.
async fn broken_after(provider: &str, body: String) -> Reply {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.read_u8().await.unwrap();
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: 99999\r\n\r\n";
        socket.write_all(format!("{head}{body}").as_bytes()).await.unwrap();
        socket.shutdown().await.unwrap();
        socket.read_to_end(&mut Vec::new()).await.ok();
    });
    model(provider, &url, Some(KEY)).complete(&request("m")).await.unwrap()
}

#[tokio::test]
async fn a_connection_that_breaks_spoils_only_a_reply_that_is_not_whole() {
    let whole = chat_reply(json!({"prompt_tokens": 100, "completion_tokens": 5}));
    for (provider, body) in [("openai", whole.clone()), ("anthropic", claude_reply(json!({"output_tokens": 5})))] {
        let Reply { text, usage, is_estimated, stop, .. } = broken_after(provider, body).await;
        assert_eq!((&*text, usage, is_estimated, stop), (SAID, Usage::new(100, 5), false, Stop::Finished));
    }
    for body in [events(&[delta(json!({"content": "Hi"}))]), format!("data: {{\"choi\n\n{whole}")] {
        let reply = broken_after("openai", body).await;
        assert!(reply.text.is_empty() && matches!(reply.stop, Stop::Failed { .. }), "{reply:?}");
    }
}
