//! OpenAI's responses.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::conversation::{Conversation, items, text_of};
use super::openai;
use super::player::{Answer, Call, End, Refusal, Tokens, demand};
use super::request::ParsedRequest;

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
    let (mut unanswered, mut was_the_models) = (Vec::new(), false);
    for item in items(&body["input"]) {
        // One reply may have several items.
        let is_the_models = item["role"] == "assistant" || item["type"] == "function_call";
        conversation.turn += usize::from(is_the_models && !was_the_models);
        was_the_models = is_the_models;
        let id = item["call_id"].as_str().unwrap_or_default();
        match (item["type"].as_str().unwrap_or("message"), item["role"].as_str()) {
            ("message", Some("user")) => conversation.hear(text_of(&item["content"])),
            ("message", Some("assistant")) => {}
            ("message", _) => conversation.system.push_str(&text_of(&item["content"])),
            ("function_call", _) => {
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

pub(super) fn render(answer: &Answer, asked: &ParsedRequest, number: usize, tokens: Tokens) -> Value {
    let is_included = items(&asked.body["include"]).iter().any(|it| it == "reasoning.encrypted_content");
    let thought = answer.signature.iter().map(|signature| {
        let encrypted = is_included.then_some(signature);
        json!({ "type": "reasoning", "id": format!("rs_{number}"), "summary": [], "encrypted_content": encrypted })
    });
    let is_declined = answer.end == End::Refused && answer.calls.is_empty();
    let message = answer.said().map(|text| {
        let said = json!({ "type": "output_text", "text": text, "annotations": [] });
        let part = if is_declined { json!({ "type": "refusal", "refusal": text }) } else { said };
        json!({ "type": "message", "id": format!("msg_{number}"), "role": "assistant", "status": "completed", "content": [part] })
    });
    let calls = answer.calls.iter().map(|Call { id, name, arguments }| {
        let mut call = json!({
            "type": "function_call", "id": format!("fc_{number}_{id}"), "call_id": format!("call_{id}"), "name": name,
            "arguments": arguments, "status": "completed",
        });
        if let Some((namespace, name)) = name.split_once(IN_NAMESPACE) {
            (call["namespace"], call["name"]) = (namespace.into(), name.into());
        }
        call
    });
    let reason = match answer.end {
        End::OutputLimit => Some("max_output_tokens"),
        End::Refused if !is_declined => Some("content_filter"),
        _ => None,
    };
    json!({
        "id": format!("resp_{number}"), "object": "response", "created_at": jiff::Timestamp::now().as_second(),
        "model": asked.model, "status": if reason.is_some() { "incomplete" } else { "completed" },
        "incomplete_details": reason.map(|reason| json!({ "reason": reason })),
        "output": thought.chain(message).chain(calls).collect::<Vec<_>>(),
        "usage": {
            "input_tokens": tokens.input, "output_tokens": tokens.output, "total_tokens": tokens.input + tokens.output,
            "input_tokens_details": { "cached_tokens": tokens.read, "cache_write_tokens": tokens.written },
            "output_tokens_details": { "reasoning_tokens": 0 },
        },
    })
}
