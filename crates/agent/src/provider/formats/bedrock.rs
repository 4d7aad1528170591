//! Amazon Bedrock's Converse.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pinard_types::{Usage, model::Image};
use serde_json::{Value, json};

use super::{Call, anthropic, by_role, count, is_claude, items, listed, text};
use crate::provider::{
    partial_reply::{Ending, Part, PartialReply, append},
    turns::{Answer, Piece, Turn},
};

/// A model's id may be an ARN, with colons and slashes.
const IN_A_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) fn write(call: &Call) -> (String, Value) {
    let Call { request, dialect, .. } = call;
    let (is_claude, effort) = (is_claude(&request.model), call.settings.reasoning_effort);
    // A model that has no cache refuses the marks.
    let mark = is_claude.then(|| json!({"cachePoint": {"type": "default"}}));
    let system =
        (!request.system.is_empty()).then(|| listed([json!({"text": request.system})].into_iter().chain(mark.clone())));
    let mut messages = by_role(call.turns.iter().map(blocks));
    if let Some((_, last)) = messages.last_mut() {
        last.extend(mark);
    }
    let tools = request.tools.iter().map(|it| {
        json!({"toolSpec": {"name": it.name, "description": it.description, "inputSchema": {"json": it.parameters}}})
    });
    let body = json!({
        "system": system,
        "toolConfig": (!request.tools.is_empty()).then(|| json!({"tools": listed(tools)})),
        "messages": listed(messages.into_iter().map(|(role, content)| json!({"role": role, "content": content}))),
        "inferenceConfig": dialect.output_limit.map(|tokens| json!({"maxTokens": tokens})),
        "additionalModelRequestFields": anthropic::effort(effort.filter(|_| is_claude)),
        "outputConfig": effort.filter(|_| !is_claude).map(|effort| json!({"effort": effort})),
    });
    let method = if dialect.is_streamed { "converse-stream" } else { "converse" };
    (format!("model/{}/{method}", utf8_percent_encode(&request.model, IN_A_SEGMENT)), body)
}

fn blocks(turn: &Turn) -> (&'static str, Vec<Value>) {
    let piece = |piece: &Piece| match piece {
        Piece::Text(text) => json!({"text": text}),
        Piece::Opaque(block) => block.clone(),
        Piece::Call { id, name, args, .. } => json!({"toolUse": {"toolUseId": id, "name": name, "input": args}}),
    };
    let image = |it: &Image| json!({"image": {"format": it.media_type.trim_start_matches("image/"), "source": {"bytes": it.data}}});
    let result = |Answer { id, text, images, .. }: &Answer| {
        let content = listed([json!({"text": text})].into_iter().chain(images.iter().map(image)));
        json!({"toolResult": {"toolUseId": id, "content": content}})
    };
    match turn {
        Turn::User(text) => ("user", vec![json!({"text": text})]),
        Turn::Assistant(pieces) => ("assistant", pieces.iter().map(piece).collect()),
        Turn::Results(answers) => ("user", answers.iter().map(result).collect()),
    }
}

/// An event comes as an object with one field, which is named for its type.
pub(super) fn read(event: &Value, draft: &mut PartialReply) {
    if let Some(start) = event.get("contentBlockStart") {
        draft.open(count(&start["contentBlockIndex"]), part(&start["start"]));
    } else if let Some(change) = event.get("contentBlockDelta") {
        read_delta(count(&change["contentBlockIndex"]), &change["delta"], draft);
    } else if let Some(stop) = event.get("messageStop") {
        (draft.ending, draft.is_whole) = (ending(stop), true);
    } else if let Some(metadata) = event.get("metadata") {
        draft.usage = usage(&metadata["usage"]);
    } else if event.get("stopReason").or(event.get("output")).is_some() {
        draft.parts = items(&event["output"]["message"]["content"]).iter().map(part).collect();
        (draft.usage, draft.ending) = (usage(&event["usage"]), ending(event));
        draft.close();
    }
}

fn part(block: &Value) -> Part {
    match (block.get("toolUse"), block.get("reasoningContent")) {
        (Some(call), _) => Part::call(&call["toolUseId"], &call["name"], &call["input"], Value::Null),
        (_, Some(_)) => Part::Opaque(block.clone()),
        _ => Part::Text(text(&block["text"]).into()),
    }
}

/// Only a call has an event for its start.
fn read_delta(index: u64, delta: &Value, draft: &mut PartialReply) {
    let thought = &delta["reasoningContent"];
    if thought.get("redactedContent").is_some() {
        return draft.open(index, Part::Opaque(delta.clone()));
    }
    if thought.is_object() && !matches!(draft.at(index), Some(Part::Opaque(_))) {
        draft.open(index, Part::Opaque(json!({"reasoningContent": {"reasoningText": {"text": ""}}})));
    }
    match draft.at(index) {
        Some(Part::Call { args, .. }) => args.push_str(text(&delta["toolUse"]["input"])),
        Some(Part::Opaque(block)) if thought.is_object() => {
            for field in ["text", "signature"].into_iter().filter(|field| thought[field].is_string()) {
                append(&mut block["reasoningContent"]["reasoningText"][field], text(&thought[field]));
            }
        }
        _ => draft.say(text(&delta["text"])),
    }
}

/// `inputTokens` leaves out the cached ones.
fn usage(told: &Value) -> Usage {
    let [uncached, output_tokens, cache_read_tokens, cache_write_tokens] =
        ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"].map(|name| count(&told[name]));
    let input_tokens = uncached.saturating_add(cache_read_tokens).saturating_add(cache_write_tokens);
    Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens }
}

fn ending(stop: &Value) -> Option<Ending> {
    match text(&stop["stopReason"]) {
        "max_tokens" => Some(Ending::OutputLimit),
        "model_context_window_exceeded" => Some(Ending::WindowFull),
        "refusal" => Some(anthropic::refusal(&stop["additionalModelResponseFields"]["stop_details"])),
        word @ ("guardrail_intervened" | "content_filtered") => Some(Ending::Refused(word.into())),
        word @ ("malformed_model_output" | "malformed_tool_use") => Some(Ending::Malformed(word.into())),
        _ => None,
    }
}
