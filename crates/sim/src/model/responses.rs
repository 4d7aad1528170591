//! OpenAI's responses, as far as Codex uses them.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::conversation::{Conversation, items, text_of};
use super::openai;
use super::player::{Answer, Refusal, demand};

/// Stands between a namespace and a tool in it, and in no name.
const IN_NAMESPACE: char = '/';

pub(super) fn parse(key: &str, headers: &HeaderMap, body: &Value) -> Result<Conversation, Refusal> {
    let model = openai::admit(key, headers, body)?;
    let mut conversation = Conversation { model, system: text_of(&body["instructions"]), ..Conversation::default() };
    let name = |tool: &Value| tool["name"].as_str().map(str::to_owned);
    // Codex offers its tools even when it asks for a title, which is then told by the format that it wants.
    let is_aside = body["text"]["format"]["type"] == "json_schema";
    for tool in items(&body["tools"]).iter().filter(|_| !is_aside) {
        let Some(outer) = name(tool) else { continue };
        match tool["tools"].as_array() {
            Some(inner) => {
                conversation.tools.extend(inner.iter().filter_map(name).map(|it| format!("{outer}{IN_NAMESPACE}{it}")));
            }
            None => conversation.tools.push(outer),
        }
    }
    if let Some(text) = body["input"].as_str() {
        conversation.hear(text.into());
    }
    let mut unanswered = Vec::new();
    for item in items(&body["input"]) {
        let id = item["call_id"].as_str().unwrap_or_default();
        match (item["type"].as_str().unwrap_or("message"), item["role"].as_str()) {
            ("message", Some("user")) => conversation.hear(text_of(&item["content"])),
            ("message", Some("assistant")) => conversation.turn += 1,
            ("message", _) => conversation.system.push_str(&text_of(&item["content"])),
            ("function_call", _) => {
                conversation.turn += 1;
                conversation.call_ids.push(id.into());
                unanswered.push(id);
            }
            ("function_call_output", _) => {
                demand(
                    unanswered.contains(&id),
                    format!("No tool call found for function call output with call_id {id}."),
                )?;
                unanswered.retain(|waiting| *waiting != id);
                conversation.tool_results.push(text_of(&item["output"]));
            }
            _ => {}
        }
    }
    demand(unanswered.is_empty(), format!("No tool output found for function call {}.", unanswered.join(", ")))?;
    Ok(conversation)
}

pub(super) fn render(answer: &Answer, model: &str, number: usize, input: usize, output: usize) -> Value {
    let item = match answer {
        Answer::Text(text) => json!({
            "type": "message", "id": format!("msg_{number}"), "role": "assistant", "status": "completed",
            "content": [{ "type": "output_text", "text": text, "annotations": [] }],
        }),
        Answer::Call { id, name, arguments } => {
            let mut call = json!({
                "type": "function_call", "id": format!("fc_{number}"), "call_id": format!("call_{id}"), "name": name,
                "arguments": arguments.to_string(), "status": "completed",
            });
            if let Some((namespace, name)) = name.split_once(IN_NAMESPACE) {
                (call["namespace"], call["name"]) = (namespace.into(), name.into());
            }
            call
        }
    };
    json!({
        "id": format!("resp_{number}"), "object": "response", "created_at": jiff::Timestamp::now().as_second(),
        "model": model, "status": "completed", "output": [item],
        "usage": {
            "input_tokens": input, "input_tokens_details": { "cached_tokens": 0 }, "output_tokens": output,
            "output_tokens_details": { "reasoning_tokens": 0 }, "total_tokens": input + output,
        },
    })
}
