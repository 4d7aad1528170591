//! A whole reply as the events that its provider would stream.

use serde_json::{Value, json};

use super::conversation::{halves, items};
use super::player::Refusal;
use super::request::ParsedRequest;
use super::{Wire, bedrock, errors};

/// The content type, the bytes of the content, and those that end the stream.
pub(super) fn encode(asked: &ParsedRequest, reply: &Value) -> (&'static str, Vec<u8>, Vec<u8>) {
    let (content_type, parts) = match asked.wire {
        Wire::OpenAi => (EVENTS, chat(reply, asked.body["stream_options"]["include_usage"] == true)),
        Wire::Anthropic => (EVENTS, messages(reply)),
        Wire::Responses => (EVENTS, responses(reply)),
        Wire::Gemini => (EVENTS, gemini(reply)),
        Wire::Bedrock => ("application/vnd.amazon.eventstream", bedrock::events(reply)),
        Wire::Ollama => ("application/x-ndjson", ollama(reply)),
    };
    let [content, mut end] = parts.map(|events| events.iter().flat_map(|it| bytes(asked.wire, it)).collect::<Vec<_>>());
    if asked.wire == Wire::OpenAi {
        end.extend(b"data: [DONE]\n\n");
    }
    (content_type, content, end)
}

/// A failure after the stream has begun.
pub(super) fn error(wire: Wire, refusal: &Refusal) -> Vec<u8> {
    let error = errors::body(wire, refusal);
    match wire {
        Wire::Bedrock => bedrock::frame("exception", &json!({ "serviceUnavailableException": error })),
        Wire::Responses => bytes(wire, &json!({ "type": "error", "code": "server_error", "message": refusal.message })),
        _ => bytes(wire, &error),
    }
}

const EVENTS: &str = "text/event-stream";

fn bytes(wire: Wire, event: &Value) -> Vec<u8> {
    match (wire, event["type"].as_str()) {
        (Wire::Bedrock, _) => bedrock::frame("event", event),
        (Wire::Ollama, _) => format!("{event}\n").into(),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n").into(),
        (_, None) => format!("data: {event}\n\n").into(),
    }
}

/// `value` with some of its fields replaced.
fn with(value: &Value, changes: Value) -> Value {
    let fields = [value, &changes].into_iter().filter_map(Value::as_object).flatten();
    fields.map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn chat(reply: &Value, has_usage: bool) -> [Vec<Value>; 2] {
    let (choice, message) = (&reply["choices"][0], &reply["choices"][0]["message"]);
    let mut deltas = vec![json!({ "role": "assistant" })];
    for block in items(&message["reasoning_details"]) {
        let start = json!({ "type": block["type"], "index": block["index"], "format": block["format"] });
        let pieces = ["text", "signature"].map(|field| with(&start, json!({ field: block[field] })));
        deltas.extend(pieces.map(|piece| json!({ "reasoning_details": [piece] })));
    }
    for field in ["reasoning_content", "content", "refusal"].into_iter().filter(|field| message[field].is_string()) {
        deltas.extend(halves(&message[field]).map(|piece| json!({ field: piece })));
    }
    for (index, call) in items(&message["tool_calls"]).iter().enumerate() {
        let [first, second] = halves(&call["function"]["arguments"]);
        let start =
            with(call, json!({ "index": index, "function": { "name": call["function"]["name"], "arguments": first } }));
        let rest = json!({ "index": index, "function": { "arguments": second } });
        deltas.extend([start, rest].map(|call| json!({ "tool_calls": [call] })));
    }
    let chunk = |choices: Value, usage: &Value| {
        with(reply, json!({ "object": "chat.completion.chunk", "choices": choices, "usage": usage }))
    };
    let delta =
        |delta, reason: &Value| chunk(json!([{ "index": 0, "delta": delta, "finish_reason": reason }]), &Value::Null);
    let usage = has_usage.then(|| chunk(json!([]), &reply["usage"]));
    [
        deltas.into_iter().map(|it| delta(it, &Value::Null)).collect(),
        [delta(json!({}), &choice["finish_reason"])].into_iter().chain(usage).collect(),
    ]
}

fn messages(reply: &Value) -> [Vec<Value>; 2] {
    let usage = with(&reply["usage"], json!({ "output_tokens": 1 }));
    let begun = with(reply, json!({ "content": [], "stop_reason": null, "stop_details": null, "usage": usage }));
    let mut events = vec![json!({ "type": "message_start", "message": begun }), json!({ "type": "ping" })];
    for (index, block) in items(&reply["content"]).iter().enumerate() {
        let (empty, deltas) = match block["type"].as_str().unwrap_or_default() {
            "text" => {
                (json!({ "text": "" }), halves(&block["text"]).map(|it| json!({ "type": "text_delta", "text": it })))
            }
            "thinking" => (
                json!({ "thinking": "", "signature": "" }),
                ["thinking", "signature"].map(|it| json!({ "type": format!("{it}_delta"), it: block[it] })),
            ),
            _ => (
                json!({ "input": {} }),
                halves(&block["input"]).map(|it| json!({ "type": "input_json_delta", "partial_json": it })),
            ),
        };
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": with(block, empty) }));
        events.extend(deltas.map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })));
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let ending =
        json!({ "stop_reason": reply["stop_reason"], "stop_sequence": null, "stop_details": reply["stop_details"] });
    let usage = json!({ "output_tokens": reply["usage"]["output_tokens"] });
    [
        events,
        vec![json!({ "type": "message_delta", "delta": ending, "usage": usage }), json!({ "type": "message_stop" })],
    ]
}

fn responses(reply: &Value) -> [Vec<Value>; 2] {
    let begun =
        with(reply, json!({ "status": "in_progress", "output": [], "usage": null, "incomplete_details": null }));
    let mut events = vec![json!({ "type": "response.created", "response": begun })];
    for (index, item) in items(&reply["output"]).iter().enumerate() {
        let (empty, kind, all) = match item["type"].as_str().unwrap_or_default() {
            "message" => (json!({ "content": [] }), "output_text", &item["content"][0]["text"]),
            "reasoning" => (json!({ "encrypted_content": null }), "", &Value::Null),
            _ => (json!({ "arguments": "" }), "function_call_arguments", &item["arguments"]),
        };
        events.push(json!({ "type": "response.output_item.added", "output_index": index, "item": with(item, empty) }));
        events.extend(halves(all).into_iter().filter(|_| all.is_string()).map(|delta| {
            let kind = format!("response.{kind}.delta");
            json!({ "type": kind, "item_id": item["id"], "output_index": index, "content_index": 0, "delta": delta })
        }));
        events.push(json!({ "type": "response.output_item.done", "output_index": index, "item": item }));
    }
    let kind = format!("response.{}", reply["status"].as_str().unwrap_or_default());
    [events, vec![json!({ "type": kind, "response": reply })]]
}

fn gemini(reply: &Value) -> [Vec<Value>; 2] {
    let Some(candidate) = reply.pointer("/candidates/0") else { return [vec![], vec![reply.clone()]] };
    let content = json!({ "candidates": [{ "index": 0, "content": candidate["content"] }] });
    let last = with(candidate, json!({ "content": { "role": "model", "parts": [{ "text": "" }] } }));
    [vec![content], vec![with(reply, json!({ "candidates": [last] }))]]
}

fn ollama(reply: &Value) -> [Vec<Value>; 2] {
    let content = json!({ "model": reply["model"], "message": reply["message"], "done": false });
    [vec![content], vec![with(reply, json!({ "message": { "role": "assistant", "content": "" } }))]]
}
