//! OpenAI's chat completions, as the many servers that copy them speak them.

use genai::adapter::AdapterKind;
use pinard_types::{Usage, action::Tool};
use serde_json::{Value, json};

use super::{
    ABOUT_PICTURES, Call, cache_key, count, data_url, is_claude, items, listed, pictures, text, with, without_nulls,
};
use crate::provider::{
    partial_reply::{Ending, Part, PartialReply, append, json_text},
    turns::{Piece, StoredPart, Turn},
};

pub(super) fn write(call: &Call) -> (String, Value) {
    let Call { request, dialect, kind, .. } = call;
    let system = (!request.system.is_empty()).then(|| json!({"role": "system", "content": request.system}));
    let mut messages: Vec<Value> = system.into_iter().collect();
    call.turns.iter().for_each(|turn| add(turn, &mut messages));
    // Once it reasons, DeepSeek wants the field in every turn of the model's.
    let is_deepseek = *kind == AdapterKind::DeepSeek || request.model.to_lowercase().contains("deepseek");
    if is_deepseek || messages.iter().any(|message| message["reasoning_content"].is_string()) {
        let bare = messages.iter_mut().filter(|it| it["role"] == "assistant" && it["reasoning_content"].is_null());
        bare.for_each(|message| message["reasoning_content"] = " ".into());
    }
    let is_open_router = *kind == AdapterKind::OpenRouter;
    if is_claude(&request.model) && (is_open_router || request.model.starts_with("anthropic/")) {
        messages.first_mut().into_iter().for_each(mark_for_the_cache);
        messages.last_mut().into_iter().for_each(mark_for_the_cache);
    }
    let effort = call.settings.reasoning_effort;
    let is_short = *kind == AdapterKind::Fireworks && !request.model.contains('/');
    let model = format!("{}{}", if is_short { "accounts/fireworks/models/" } else { "" }, request.model);
    let mut body = json!({
        "model": model, "stream": dialect.is_streamed, "tools": listed(request.tools.iter().map(tool)),
        "messages": messages, "prompt_cache_key": cache_key(call),
        "stream_options": (dialect.is_streamed && dialect.asks_for_usage).then(|| json!({"include_usage": true})),
        "reasoning_effort": effort.filter(|_| !is_open_router),
        "reasoning": effort.filter(|_| is_open_router).map(|effort| json!({"effort": effort})),
    });
    body[if dialect.says_completion_tokens { "max_completion_tokens" } else { "max_tokens" }] =
        dialect.output_limit.into();
    ("chat/completions".into(), body)
}

fn tool(Tool { name, description, parameters }: &Tool) -> Value {
    let function = json!({"name": name, "description": description, "parameters": parameters, "strict": false});
    json!({"type": "function", "function": function})
}

fn add(turn: &Turn, messages: &mut Vec<Value>) {
    match turn {
        Turn::User(text) => match messages.last_mut().and_then(|last| last["content"].as_array_mut()) {
            Some(beside_pictures) => beside_pictures.push(json!({"type": "text", "text": text})),
            None => messages.push(json!({"role": "user", "content": text})),
        },
        Turn::Assistant(pieces) => messages.push(assistant(pieces)),
        Turn::Results(answers) => {
            messages
                .extend(answers.iter().map(|it| json!({"role": "tool", "tool_call_id": it.id, "content": it.text})));
            let pictures = pictures(answers);
            if !pictures.is_empty() {
                let parts = pictures.iter().map(|it| json!({"type": "image_url", "image_url": {"url": data_url(it)}}));
                let content = listed([json!({"type": "text", "text": ABOUT_PICTURES})].into_iter().chain(parts));
                messages.push(json!({"role": "user", "content": content}));
            }
        }
    }
}

fn assistant(pieces: &[Piece]) -> Value {
    let (mut message, mut calls) = (json!({"role": "assistant", "content": ""}), Vec::new());
    for piece in pieces {
        match piece {
            Piece::Text(text) => append(&mut message["content"], text),
            Piece::Opaque(fields) => message = with(message, fields),
            Piece::Call { id, name, args, extra } => {
                let function = json!({"name": name, "arguments": args.to_string()});
                calls.push(with(json!({"type": "function", "id": id, "function": function}), extra));
            }
        }
    }
    message["tool_calls"] = listed(calls);
    without_nulls(message)
}

fn mark_for_the_cache(message: &mut Value) {
    let content = &mut message["content"];
    if content.is_string() {
        *content = json!([{"type": "text", "text": content.take()}]);
    }
    let mut parts = content.as_array_mut().into_iter().flatten();
    if let Some(part) = parts.rfind(|part| part["type"] == "text") {
        part["cache_control"] = json!({"type": "ephemeral"});
    }
}

pub(super) fn from_signature(signature: &Value) -> Option<StoredPart> {
    signature.get("Reasoning").map(|text| StoredPart::Opaque(json!({"reasoning_content": text})))
}

pub(super) fn read(event: &Value, draft: &mut PartialReply) {
    let choice = &event["choices"][0];
    // Kimi has it in the choice, and Groq in a field of its own.
    let told = [&event["usage"], &choice["usage"], &event["x_groq"]["usage"]].into_iter().find(|it| it.is_object());
    draft.usage = told.map(usage).filter(|usage| usage.total() > 0).unwrap_or(draft.usage);
    draft.total_tokens = told.map_or(0, |told| count(&told["total_tokens"])).max(draft.total_tokens);

    let message = &choice[if draft.is_streamed { "delta" } else { "message" }];
    read_reasoning(message, draft);
    draft.say(text(&message["content"]));
    items(&message["content"]).iter().for_each(|part| draft.say(text(&part["text"])));
    items(&message["tool_calls"]).iter().for_each(|call| read_call(call, draft));
    match (&mut draft.ending, text(&message["refusal"])) {
        (_, "") => {}
        (Some(Ending::Refused(why)), more) => why.push_str(more),
        (ending, why) => *ending = Some(Ending::Refused(format!("refusal: {why}"))),
    }
    let reason = text(&choice["finish_reason"]);
    draft.ending = draft.ending.take().or_else(|| ending(choice));
    draft.is_whole |= !reason.is_empty() || (!draft.is_streamed && message.is_object());
}

fn read_reasoning(message: &Value, draft: &mut PartialReply) {
    if let Some(more) = message["reasoning_content"].as_str() {
        draft.think("reasoning_content", more);
    }
    if message["extra_content"].is_object() {
        draft.reasoning()["extra_content"] = message["extra_content"].clone();
    }
    // OpenRouter streams each block of reasoning in pieces that have its index and its type.
    for piece in items(&message["reasoning_details"]).iter().filter(|piece| piece.is_object()) {
        let (is_streamed, details) = (draft.is_streamed, &mut draft.reasoning()["reasoning_details"]);
        let mut blocks = details.as_array_mut().map(std::mem::take).unwrap_or_default();
        let is_open = |block: &Value| text(&block["signature"]).is_empty() && block["data"].is_null();
        match blocks.last_mut() {
            Some(last) if is_streamed && is_open(last) && ["index", "type"].iter().all(|it| last[it] == piece[it]) => {
                for field in ["text", "summary", "signature"].into_iter().filter(|field| piece[field].is_string()) {
                    append(&mut last[field], text(&piece[field]));
                }
            }
            _ => blocks.push(piece.clone()),
        }
        *details = blocks.into();
    }
}

fn read_call(call: &Value, draft: &mut PartialReply) {
    let (index, function, is_streamed) = (count(&call["index"]), &call["function"], draft.is_streamed);
    let fields = call.get("extra_content").filter(|it| it.is_object()).map(|it| json!({"extra_content": it}));
    let (new_id, new_name) = (text(&call["id"]), text(&function["name"]));
    // Gemini gives all its calls one index or none, so a name with another id, or after whole arguments, starts one.
    let goes_on = |id: &str, args: &str| {
        let is_repeated = if new_id.is_empty() { serde_json::from_str::<Value>(args).is_err() } else { new_id == id };
        is_streamed && (new_name.is_empty() || is_repeated)
    };
    match draft.at(index) {
        Some(Part::Call { id, name, args, extra }) if goes_on(id, args) => {
            if name != new_name {
                name.push_str(new_name);
            }
            args.push_str(&json_text(&function["arguments"]));
            *extra = fields.unwrap_or_else(|| extra.take());
        }
        _ => draft.open(index, Part::call(&call["id"], &function["name"], &function["arguments"], json!(fields))),
    }
}

fn usage(told: &Value) -> Usage {
    let first = |paths: &[&str]| paths.iter().find_map(|path| told.pointer(path)?.as_u64()).unwrap_or(0);
    let input_tokens = count(&told["prompt_tokens"]);
    // xAI and Gemini count the reasoning only in the total.
    let rest = if input_tokens > 0 { count(&told["total_tokens"]).saturating_sub(input_tokens) } else { 0 };
    Usage {
        input_tokens,
        output_tokens: count(&told["completion_tokens"]).max(rest),
        cache_read_tokens: first(&[
            "/prompt_tokens_details/cached_tokens",
            "/prompt_cache_hit_tokens",
            "/cache_read_input_tokens",
            "/cached_tokens",
        ]),
        cache_write_tokens: first(&["/prompt_tokens_details/cache_write_tokens", "/cache_creation_input_tokens"]),
    }
}

fn ending(choice: &Value) -> Option<Ending> {
    match text(&choice["finish_reason"]) {
        _ if choice["native_finish_reason"] == "refusal" => Some(Ending::Refused("refusal".into())),
        "length" => Some(Ending::OutputLimit),
        "model_length" | "model_context_window_exceeded" => Some(Ending::WindowFull),
        word @ ("refusal" | "sensitive") => Some(Ending::Refused(word.into())),
        word if word.starts_with("content_filter") => Some(Ending::Refused(word.into())),
        word @ ("error" | "abort" | "network_error" | "insufficient_system_resource") => {
            Some(Ending::Error(json!({"error": choice.get("error").unwrap_or(&json!(word))})))
        }
        _ => None,
    }
}
