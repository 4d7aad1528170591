//! Anthropic's messages.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::conversation::{Conversation, identifier, items, text_of};
use super::player::{Answer, End, Refusal, THOUGHT, Tokens, demand};
use super::request::ParsedRequest;

const MAX_CACHE_MARKS: usize = 4;

pub(super) fn parse(key: &str, headers: &HeaderMap, model: &str, body: &Value) -> Result<Conversation, Refusal> {
    match headers.get("x-api-key") {
        None => return Err(Refusal::new(401, "x-api-key header is required")),
        Some(given) if given != key => return Err(Refusal::new(401, "invalid x-api-key")),
        Some(_) => {}
    }
    demand(headers.contains_key("anthropic-version"), "anthropic-version: header is required")?;
    demand(body.is_object(), "The request body is not valid JSON")?;
    let messages = items(&body["messages"]);
    demand(!model.is_empty(), "model: Field required")?;
    demand(body["max_tokens"].as_u64() > Some(0), "max_tokens: Field required")?;
    demand(!messages.is_empty(), "messages: at least one message is required")?;
    let blocks = messages.iter().flat_map(|message| items(&message["content"]));
    let blocks = blocks.chain(items(&body["system"])).chain(items(&body["tools"]));
    let marks = blocks.filter(|block| !block["cache_control"].is_null()).count();
    demand(
        marks <= MAX_CACHE_MARKS,
        format!("A maximum of {MAX_CACHE_MARKS} blocks with cache_control may be provided. Found {marks}."),
    )?;

    let mut conversation =
        Conversation { model: model.into(), system: text_of(&body["system"]), ..Conversation::default() };
    for (index, tool) in items(&body["tools"]).iter().enumerate() {
        let name = identifier(&tool["name"], 128).ok_or_else(|| {
            Refusal::new(
                400,
                format!("tools.{index}.custom.name: String should match pattern '^[a-zA-Z0-9_-]{{1,128}}$'"),
            )
        })?;
        let schema = &tool["input_schema"];
        demand(
            schema["type"] == "object",
            format!("tools.{index}.custom.input_schema.type: Input should be 'object'"),
        )?;
        demand(
            ["oneOf", "allOf", "anyOf"].iter().all(|key| schema[key].is_null()),
            format!(
                "tools.{index}.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level"
            ),
        )?;
        demand(!conversation.tools.contains(&name), "tools: Tool names must be unique.")?;
        conversation.tools.push(name);
    }

    // Messages of one role in a row count as one.
    let mut unanswered = Vec::new();
    for (index, turn) in messages.chunk_by(|one, next| one["role"] == next["role"]).enumerate() {
        let blocks = turn.iter().map(|message| blocks_of(index, message)).collect::<Result<Vec<_>, _>>()?.concat();
        match turn[0]["role"].as_str().unwrap_or_default() {
            "user" => read_user(&mut conversation, &mut unanswered, index, &blocks)?,
            "assistant" => unanswered = read_assistant(&mut conversation, index, &blocks)?,
            _ => {
                return Err(Refusal::new(400, format!("messages.{index}.role: Input should be 'user' or 'assistant'")));
            }
        }
    }
    all_answered(&unanswered)?;
    Ok(conversation)
}

fn blocks_of(index: usize, message: &Value) -> Result<Vec<Value>, Refusal> {
    let content = &message["content"];
    let blocks =
        content.as_str().map_or_else(|| items(content).to_vec(), |text| vec![json!({ "type": "text", "text": text })]);
    demand(!blocks.is_empty(), format!("messages.{index}: all messages must have non-empty content"))?;
    let is_blank =
        |block: &Value| block["type"] == "text" && block["text"].as_str().is_none_or(|text| text.trim().is_empty());
    demand(!blocks.iter().any(is_blank), format!("messages.{index}: text content blocks must be non-empty"))?;
    Ok(blocks)
}

fn all_answered(unanswered: &[String]) -> Result<(), Refusal> {
    let message =
        format!("`tool_use` ids were found without `tool_result` blocks immediately after: {}.", unanswered.join(", "));
    demand(unanswered.is_empty(), message)
}

/// Gives the ids of its tool calls.
fn read_assistant(conversation: &mut Conversation, index: usize, blocks: &[Value]) -> Result<Vec<String>, Refusal> {
    let id = |call: &Value| identifier(&call["id"], 256).filter(|_| call["input"].is_object());
    let ids: Option<Vec<_>> = blocks.iter().filter(|block| block["type"] == "tool_use").map(id).collect();
    let ids = ids
        .ok_or_else(|| Refusal::new(400, format!("messages.{index}: tool_use needs an id, and an object as input")))?;
    conversation.turn += 1;
    conversation.call_ids.extend(ids.clone());
    Ok(ids)
}

fn read_user(
    conversation: &mut Conversation,
    unanswered: &mut Vec<String>,
    index: usize,
    blocks: &[Value],
) -> Result<(), Refusal> {
    for block in blocks {
        if block["type"] != "tool_result" {
            // The results must come before anything else.
            all_answered(unanswered)?;
            conversation.hear(block["text"].as_str().unwrap_or_default().into());
            continue;
        }
        let id = &block["tool_use_id"];
        let waiting = unanswered.iter().position(|waiting| id == waiting).ok_or_else(|| {
            Refusal::new(
                400,
                format!("messages.{index}: unexpected `tool_use_id` found in `tool_result` blocks: {id}."),
            )
        })?;
        unanswered.remove(waiting);
        conversation.tool_results.push(text_of(&block["content"]));
    }
    all_answered(unanswered)
}

pub(super) fn render(answer: &Answer, asked: &ParsedRequest, number: usize, tokens: Tokens) -> Value {
    let thought = answer.signature.iter().map(|it| json!({ "type": "thinking", "thinking": THOUGHT, "signature": it }));
    let text = answer.said().map(|text| json!({ "type": "text", "text": text }));
    let calls = answer.calls.iter().map(|call| {
        let input = call.input(asked.is_streamed);
        json!({ "type": "tool_use", "id": format!("toolu_{}", call.id), "name": call.name, "input": input })
    });
    let stop_reason = match answer.end {
        End::OutputLimit => "max_tokens",
        End::Refused => "refusal",
        End::Finished if answer.calls.is_empty() => "end_turn",
        End::Finished => "tool_use",
    };
    let details = json!({ "type": "refusal", "category": "cyber", "explanation": "It could enable cyber harm." });
    json!({
        "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": asked.model,
        "content": thought.chain(text).chain(calls).collect::<Vec<_>>(),
        "stop_reason": stop_reason, "stop_sequence": null, "stop_details": (answer.end == End::Refused).then_some(details),
        "usage": {
            "input_tokens": tokens.uncached(), "output_tokens": tokens.output,
            "cache_creation_input_tokens": tokens.written, "cache_read_input_tokens": tokens.read,
        },
    })
}

pub(super) fn error(refusal: &Refusal) -> Value {
    let kind = match refusal.status {
        401 => "authentication_error",
        403 => "permission_error",
        404 => "not_found_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json!({ "type": "error", "error": { "type": kind, "message": refusal.message } })
}
