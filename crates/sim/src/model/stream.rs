//! A whole reply as the server-sent events that its provider would stream.

use serde_json::{Value, json};

use super::Wire;

pub(super) fn events(wire: Wire, reply: &Value) -> String {
    let events = match wire {
        Wire::OpenAi => chat(reply),
        Wire::Anthropic => messages(reply),
        Wire::Responses => responses(reply),
        Wire::Gemini => vec![reply.clone()],
    };
    let name = |event: &Value| event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    let text: String = events.iter().map(|event| format!("{}data: {event}\n\n", name(event))).collect();
    if wire == Wire::OpenAi { text + "data: [DONE]\n\n" } else { text }
}

/// `value` with some of its fields replaced.
fn with(value: &Value, changes: Value) -> Value {
    let fields = [value, &changes].into_iter().filter_map(Value::as_object).flatten();
    fields.map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn chat(reply: &Value) -> Vec<Value> {
    let choice = &reply["choices"][0];
    let mut delta = choice["message"].clone();
    if let Some(call) = delta.pointer_mut("/tool_calls/0") {
        call["index"] = 0.into();
    }
    let chunk = |choices: Value, usage: &Value| {
        with(reply, json!({ "object": "chat.completion.chunk", "choices": choices, "usage": usage }))
    };
    vec![
        chunk(json!([{ "index": 0, "delta": delta, "finish_reason": null }]), &Value::Null),
        chunk(json!([{ "index": 0, "delta": {}, "finish_reason": choice["finish_reason"] }]), &Value::Null),
        chunk(json!([]), &reply["usage"]),
    ]
}

fn messages(reply: &Value) -> Vec<Value> {
    let block = &reply["content"][0];
    let (empty, delta) = if block["type"] == "text" {
        (json!({ "text": "" }), json!({ "type": "text_delta", "text": block["text"] }))
    } else {
        (json!({ "input": {} }), json!({ "type": "input_json_delta", "partial_json": block["input"].to_string() }))
    };
    let usage = with(&reply["usage"], json!({ "output_tokens": 0 }));
    let ending = json!({ "stop_reason": reply["stop_reason"], "stop_sequence": null });
    vec![
        json!({ "type": "message_start", "message": with(reply, json!({ "content": [], "stop_reason": null, "usage": usage })) }),
        json!({ "type": "content_block_start", "index": 0, "content_block": with(block, empty) }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": ending, "usage": reply["usage"] }),
        json!({ "type": "message_stop" }),
    ]
}

fn responses(reply: &Value) -> Vec<Value> {
    let item = &reply["output"][0];
    let (empty, delta) = if item["type"] == "message" {
        let text = &item["content"][0]["text"];
        (json!({ "content": [] }), json!({ "type": "response.output_text.delta", "content_index": 0, "delta": text }))
    } else {
        let delta = json!({ "type": "response.function_call_arguments.delta", "delta": item["arguments"] });
        (json!({ "arguments": "" }), delta)
    };
    let begun = with(reply, json!({ "status": "in_progress", "output": [], "usage": null }));
    vec![
        json!({ "type": "response.created", "response": begun }),
        json!({ "type": "response.output_item.added", "output_index": 0, "item": with(item, empty) }),
        with(&delta, json!({ "item_id": item["id"], "output_index": 0 })),
        json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
        json!({ "type": "response.completed", "response": reply }),
    ]
}
