//! Ollama's own chat, the only one of its routes that takes a context window.

use pinard_types::{ReasoningEffort, Usage};
use serde_json::{Value, json};

use super::{ABOUT_PICTURES, Call, count, items, listed, pictures, text, with, without_nulls};
use crate::provider::{
    partial_reply::{Ending, Part, PartialReply, append},
    turns::{Piece, Turn},
};

pub(super) fn write(call: &Call) -> (String, Value) {
    let Call { request, dialect, settings, .. } = call;
    let system = (!request.system.is_empty()).then(|| json!({"role": "system", "content": request.system}));
    let tools = request.tools.iter().map(|it| {
        json!({"type": "function", "function": {"name": it.name, "description": it.description, "parameters": it.parameters}})
    });
    let think = settings.reasoning_effort.map(|effort| match effort {
        ReasoningEffort::None => json!(false),
        ReasoningEffort::Minimal | ReasoningEffort::Low => json!("low"),
        ReasoningEffort::Medium => json!("medium"),
        _ => json!("high"),
    });
    let body = json!({
        "model": request.model, "stream": dialect.is_streamed, "tools": listed(tools), "think": think,
        "messages": listed(system.into_iter().chain(call.turns.iter().flat_map(messages))),
        "options": without_nulls(json!({"num_ctx": settings.context_window, "num_predict": dialect.output_limit})),
        // Left to itself, Ollama drops the oldest messages without a word, and the task is the first of them.
        "truncate": false, "shift": false,
    });
    ("api/chat".into(), body)
}

fn messages(turn: &Turn) -> Vec<Value> {
    match turn {
        Turn::User(text) => vec![json!({"role": "user", "content": text})],
        Turn::Assistant(pieces) => {
            let (mut message, mut calls) = (json!({"role": "assistant", "content": ""}), Vec::new());
            for piece in pieces {
                match piece {
                    Piece::Text(text) => append(&mut message["content"], text),
                    Piece::Opaque(fields) => message = with(message, fields),
                    Piece::Call { id, name, args, .. } => {
                        calls.push(json!({"id": id, "function": {"name": name, "arguments": args}}));
                    }
                }
            }
            message["tool_calls"] = listed(calls);
            vec![without_nulls(message)]
        }
        Turn::Results(answers) => {
            let results = answers
                .iter()
                .map(|it| json!({"role": "tool", "tool_call_id": it.id, "tool_name": it.name, "content": it.text}));
            let images: Vec<_> = pictures(answers).iter().map(|image| &image.data).collect();
            let shown =
                (!images.is_empty()).then(|| json!({"role": "user", "content": ABOUT_PICTURES, "images": images}));
            results.chain(shown).collect()
        }
    }
}

pub(super) fn read(event: &Value, draft: &mut PartialReply) {
    let message = &event["message"];
    if !text(&message["thinking"]).is_empty() {
        draft.think("thinking", text(&message["thinking"]));
    }
    draft.say(text(&message["content"]));
    for call in items(&message["tool_calls"]) {
        let function = &call["function"];
        draft.parts.push(Part::call(&call["id"], &function["name"], &function["arguments"], Value::Null));
    }
    // One line of a stream looks like a whole reply.
    draft.is_streamed |= event["done"] == false;
    if event["done"] == true {
        draft.usage = Usage {
            cache_read_tokens: count(&event["prompt_eval_cached_count"]),
            ..Usage::new(count(&event["prompt_eval_count"]), count(&event["eval_count"]))
        };
        draft.ending = (event["done_reason"] == "length").then_some(Ending::OutputLimit);
        draft.close();
    }
}
