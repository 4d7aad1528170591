//! Anthropic's messages, also as Vertex serves them.

use genai::adapter::AdapterKind;
use pinard_types::{ReasoningEffort, model::Image};
use serde_json::{Value, json};

use super::{Call, by_role, count, items, listed, text, with};
use crate::provider::{
    partial_reply::{Ending, Part, PartialReply, append},
    turns::{Answer, Piece, Turn},
};

pub(super) fn write(call: &Call) -> (String, Value) {
    let Call { request, dialect, .. } = call;
    // The first mark covers the tools and the system prompt, which tasks share; the second all turns so far.
    let mark = json!({"type": "ephemeral"});
    let system =
        (!request.system.is_empty()).then(|| json!([{"type": "text", "text": request.system, "cache_control": mark}]));
    let mut messages = by_role(call.turns.iter().map(blocks));
    if let Some(last) = messages.last_mut().and_then(|(_, blocks)| blocks.last_mut()) {
        last["cache_control"] = mark;
    }
    let messages = messages.into_iter().map(|(role, content)| json!({"role": role, "content": content}));
    let tools = request.tools.iter();
    let tools = tools.map(|it| json!({"name": it.name, "description": it.description, "input_schema": it.parameters}));
    let body = json!({
        "max_tokens": dialect.output_limit, "stream": dialect.is_streamed, "system": system, "tools": listed(tools),
        "messages": listed(messages),
    });
    let body = with(body, &effort(call.settings.reasoning_effort));
    if call.kind != AdapterKind::Vertex {
        return ("messages".into(), with(json!({"model": request.model}), &body));
    }
    let method = if dialect.is_streamed { "streamRawPredict" } else { "rawPredict" };
    let path = format!("publishers/anthropic/models/{}:{method}", request.model);
    (path, with(json!({"anthropic_version": "vertex-2023-10-16"}), &body))
}

/// The fields that ask Claude for an effort.
pub(super) fn effort(effort: Option<ReasoningEffort>) -> Value {
    let adaptive = |effort| json!({"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}});
    match effort {
        None => Value::Null,
        Some(ReasoningEffort::None) => json!({"thinking": {"type": "disabled"}}),
        Some(ReasoningEffort::Minimal) => adaptive(ReasoningEffort::Low),
        Some(effort) => adaptive(effort),
    }
}

fn blocks(turn: &Turn) -> (&'static str, Vec<Value>) {
    let piece = |piece: &Piece| match piece {
        Piece::Text(text) => json!({"type": "text", "text": text}),
        Piece::Opaque(block) => block.clone(),
        Piece::Call { id, name, args, .. } => json!({"type": "tool_use", "id": id, "name": name, "input": args}),
    };
    match turn {
        Turn::User(text) => ("user", vec![json!({"type": "text", "text": text})]),
        Turn::Assistant(pieces) => ("assistant", pieces.iter().map(piece).collect()),
        Turn::Results(answers) => ("user", answers.iter().map(result).collect()),
    }
}

fn result(Answer { id, text, images, .. }: &Answer) -> Value {
    let image = |it: &Image| json!({"type": "image", "source": {"type": "base64", "media_type": it.media_type, "data": it.data}});
    let content = match images {
        [] => json!(text),
        _ => listed([json!({"type": "text", "text": text})].into_iter().chain(images.iter().map(image))),
    };
    json!({"type": "tool_result", "tool_use_id": id, "content": content})
}

pub(super) fn read(event: &Value, draft: &mut PartialReply) {
    let (index, delta) = (count(&event["index"]), &event["delta"]);
    match text(&event["type"]) {
        "message_start" => {
            read_usage(&event["message"]["usage"], draft);
            draft.is_output_provisional = true;
        }
        "content_block_start" => draft.open(index, part(&event["content_block"])),
        "content_block_delta" => match (draft.at(index), text(&delta["type"])) {
            (Some(Part::Text(said)), "text_delta") => said.push_str(text(&delta["text"])),
            (Some(Part::Call { args, .. }), "input_json_delta") => {
                // A call starts with an empty object, which the deltas replace.
                if args == "{}" && !text(&delta["partial_json"]).is_empty() {
                    args.clear();
                }
                args.push_str(text(&delta["partial_json"]));
            }
            (Some(Part::Opaque(block)), "thinking_delta") => append(&mut block["thinking"], text(&delta["thinking"])),
            (Some(Part::Opaque(block)), "signature_delta") => {
                append(&mut block["signature"], text(&delta["signature"]));
            }
            _ => {}
        },
        "message_delta" => {
            read_usage(&event["usage"], draft);
            draft.is_output_provisional &= count(&event["usage"]["output_tokens"]) == 0 && !draft.parts.is_empty();
            draft.ending = draft.ending.take().or_else(|| ending(delta));
            draft.is_whole |= !text(&delta["stop_reason"]).is_empty();
        }
        "message_stop" => draft.close(),
        _ if event["content"].is_array() => {
            draft.parts = items(&event["content"]).iter().map(part).collect();
            read_usage(&event["usage"], draft);
            draft.ending = ending(event);
            draft.close();
        }
        _ => {}
    }
}

fn part(block: &Value) -> Part {
    match text(&block["type"]) {
        "tool_use" => Part::call(&block["id"], &block["name"], &block["input"], Value::Null),
        "text" | "" => Part::Text(text(&block["text"]).into()),
        _ => Part::Opaque(block.clone()),
    }
}

/// Each count is the total so far, and a later event may leave some out.
fn read_usage(told: &Value, draft: &mut PartialReply) {
    let usage = &mut draft.usage;
    let uncached = told["input_tokens"].as_u64().filter(|tokens| *tokens > 0).unwrap_or(usage.uncached_input_tokens());
    usage.cache_read_tokens = usage.cache_read_tokens.max(count(&told["cache_read_input_tokens"]));
    usage.cache_write_tokens = usage.cache_write_tokens.max(count(&told["cache_creation_input_tokens"]));
    usage.input_tokens = uncached.saturating_add(usage.cache_read_tokens).saturating_add(usage.cache_write_tokens);
    usage.output_tokens = usage.output_tokens.max(count(&told["output_tokens"]));
}

fn ending(message: &Value) -> Option<Ending> {
    match text(&message["stop_reason"]) {
        "max_tokens" => Some(Ending::OutputLimit),
        "model_context_window_exceeded" => Some(Ending::WindowFull),
        "refusal" => Some(refusal(&message["stop_details"])),
        word @ "schema_enforcement_failed" => Some(Ending::Malformed(word.into())),
        _ => None,
    }
}

pub(super) fn refusal(details: &Value) -> Ending {
    let words = ["refusal", text(&details["category"]), text(&details["explanation"])];
    Ending::Refused(words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(": "))
}
