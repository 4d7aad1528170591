//! Amazon Bedrock's Converse.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::conversation::{Conversation, halves, identifier, items, text_of};
use super::openai;
use super::player::{Answer, End, Refusal, THOUGHT, Tokens, demand};
use super::request::ParsedRequest;

pub(super) fn parse(key: &str, headers: &HeaderMap, model: &str, body: &Value) -> Result<Conversation, Refusal> {
    if openai::bearer(headers) != Some(key) {
        return Err(Refusal::new(403, "Authentication failed: Please make sure your API Key is valid."));
    }
    let tools = items(&body["toolConfig"]["tools"]).iter().filter_map(|it| identifier(&it["toolSpec"]["name"], 64));
    let mut conversation = Conversation {
        model: model.into(),
        system: text_of(&body["system"]),
        tools: tools.collect(),
        ..Conversation::default()
    };
    let mut unanswered = Vec::new();
    for (index, message) in items(&body["messages"]).iter().enumerate() {
        let (blocks, role) = (items(&message["content"]), ["user", "assistant"][index % 2]);
        demand(message["role"] == role, "A conversation must alternate between user and assistant roles.")?;
        let is_blank = |block: &Value| block["text"].as_str().is_some_and(|text| text.trim().is_empty());
        demand(
            !blocks.is_empty() && !blocks.iter().any(is_blank),
            format!("The content at messages.{index} is empty."),
        )?;
        let all = |kind: &'static str| blocks.iter().filter_map(move |block| block.get(kind));
        let ids = |kind| all(kind).filter_map(|it| identifier(&it["toolUseId"], 64)).collect::<Vec<_>>();
        let expected = std::mem::replace(&mut unanswered, ids("toolUse"));
        demand(ids("toolResult") == expected, format!("Expected toolResult blocks at messages.{index}: {expected:?}"))?;
        conversation.call_ids.extend(unanswered.clone());
        conversation.tool_results.extend(all("toolResult").map(|result| text_of(&result["content"])));
        match role {
            "user" => conversation.hear(text_of(&message["content"])),
            _ => conversation.turn += 1,
        }
    }
    Ok(conversation)
}

pub(super) fn render(answer: &Answer, asked: &ParsedRequest, tokens: Tokens) -> Value {
    let thought = answer.signature.iter();
    let thought =
        thought.map(|it| json!({ "reasoningContent": { "reasoningText": { "text": THOUGHT, "signature": it } } }));
    let text = answer.said().map(|text| json!({ "text": text }));
    let calls = answer.calls.iter().map(|call| {
        let input = call.input(asked.is_streamed);
        json!({ "toolUse": { "toolUseId": format!("tooluse_{}", call.id), "name": call.name, "input": input } })
    });
    let stop_reason = match answer.end {
        End::OutputLimit => "max_tokens",
        End::Refused => "content_filtered",
        End::Finished if answer.calls.is_empty() => "end_turn",
        End::Finished => "tool_use",
    };
    json!({
        "output": { "message": { "role": "assistant", "content": thought.chain(text).chain(calls).collect::<Vec<_>>() } },
        "stopReason": stop_reason,
        "usage": {
            "inputTokens": tokens.uncached(), "outputTokens": tokens.output, "totalTokens": tokens.input + tokens.output,
            "cacheReadInputTokens": tokens.read, "cacheWriteInputTokens": tokens.written,
        },
    })
}

/// The events of the content, and those of the end, each as an object whose one field is named for its type.
pub(super) fn events(reply: &Value) -> [Vec<Value>; 2] {
    let mut events = vec![json!({ "messageStart": { "role": "assistant" } })];
    for (index, block) in items(&reply["output"]["message"]["content"]).iter().enumerate() {
        let delta = |delta| json!({ "contentBlockDelta": { "contentBlockIndex": index, "delta": delta } });
        if let Some(call) = block.get("toolUse") {
            let start = json!({ "toolUse": { "toolUseId": call["toolUseId"], "name": call["name"] } });
            events.push(json!({ "contentBlockStart": { "contentBlockIndex": index, "start": start } }));
            events.extend(halves(&call["input"]).map(|it| delta(json!({ "toolUse": { "input": it } }))));
        } else if let Some(thought) = block.pointer("/reasoningContent/reasoningText") {
            events.extend(["text", "signature"].map(|it| delta(json!({ "reasoningContent": { it: thought[it] } }))));
        } else {
            events.extend(halves(&block["text"]).map(|it| delta(json!({ "text": it }))));
        }
        events.push(json!({ "contentBlockStop": { "contentBlockIndex": index } }));
    }
    let stop = json!({ "messageStop": { "stopReason": reply["stopReason"] } });
    [events, vec![stop, json!({ "metadata": { "usage": reply["usage"] } })]]
}

/// One frame of Amazon's event stream. `kind` is `event` or `exception`.
pub(super) fn frame(kind: &str, event: &Value) -> Vec<u8> {
    let Some((name, payload)) = event.as_object().and_then(|fields| fields.iter().next()) else { return vec![] };
    let (mut headers, payload, type_header) = (Vec::new(), payload.to_string(), format!(":{kind}-type"));
    for (name, value) in [(&*type_header, &**name), (":content-type", "application/json"), (":message-type", kind)] {
        let (name, value) = (name.as_bytes(), value.as_bytes());
        headers.extend([&[name.len() as u8], name, &[7], &(value.len() as u16).to_be_bytes(), value].concat());
    }
    let mut frame = [16 + headers.len() + payload.len(), headers.len()].map(|it| (it as u32).to_be_bytes()).concat();
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend([&headers, payload.as_bytes()].concat());
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame
}
