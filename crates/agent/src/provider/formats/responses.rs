//! OpenAI's Responses, with nothing stored at the provider.

use pinard_types::Usage;
use serde_json::{Value, json};

use super::{Call, cache_key, count, data_url, items, listed, text, with};
use crate::provider::{
    partial_reply::{Ending, Part, PartialReply},
    turns::{Answer, Piece, Turn},
};

pub(super) fn write(call: &Call) -> (String, Value) {
    let Call { request, dialect, .. } = call;
    let tools = request.tools.iter().map(|it| {
        // Strict is the default here, and would make every parameter a required one.
        json!({"type": "function", "name": it.name, "description": it.description, "parameters": it.parameters, "strict": false})
    });
    let body = json!({
        "model": request.model, "stream": dialect.is_streamed, "store": false,
        "include": dialect.asks_for_reasoning.then_some(["reasoning.encrypted_content"]),
        "instructions": Some(&request.system).filter(|system| !system.is_empty()),
        "tools": listed(tools), "input": listed(call.turns.iter().flat_map(input)),
        "max_output_tokens": dialect.output_limit, "prompt_cache_key": cache_key(call),
        "reasoning": call.settings.reasoning_effort.map(|effort| json!({"effort": effort})),
    });
    ("responses".into(), body)
}

fn input(turn: &Turn) -> Vec<Value> {
    let piece = |piece: &Piece| match piece {
        Piece::Text(text) => json!({"role": "assistant", "content": text}),
        Piece::Opaque(item) => item.clone(),
        Piece::Call { id, name, args, extra } => {
            with(json!({"type": "function_call", "call_id": id, "name": name, "arguments": args.to_string()}), extra)
        }
    };
    let result = |Answer { id, text, images, .. }: &Answer| {
        let pictures = images.iter().map(|it| json!({"type": "input_image", "image_url": data_url(it)}));
        let parts = [json!({"type": "input_text", "text": text})].into_iter().chain(pictures);
        let output = if images.is_empty() { json!(text) } else { listed(parts) };
        json!({"type": "function_call_output", "call_id": id, "output": output})
    };
    match turn {
        Turn::User(text) => vec![json!({"role": "user", "content": text})],
        Turn::Assistant(pieces) => pieces.iter().map(piece).collect(),
        Turn::Results(answers) => answers.iter().map(result).collect(),
    }
}

pub(super) fn read(event: &Value, draft: &mut PartialReply) {
    match text(&event["type"]) {
        // These matter only for what a reply that breaks off has cost: its item replaces them.
        "response.output_text.delta" | "response.function_call_arguments.delta" => draft.say(text(&event["delta"])),
        "response.output_item.done" => {
            draft.parts.pop_if(|part| matches!(part, Part::Text(_)));
            read_item(&event["item"], draft);
        }
        "response.completed" | "response.incomplete" | "response.failed" => read_end(&event["response"], draft),
        "error" => draft.ending = Some(Ending::Error(json!({"error": event}))),
        _ if event["output"].is_array() => read_end(event, draft),
        _ => {}
    }
}

fn read_item(item: &Value, draft: &mut PartialReply) {
    // An id ties an item to the reasoning before it, and is refused without that.
    let has_reasoning = draft.parts.iter().any(|part| matches!(part, Part::Opaque(_)));
    let id = item.get("id").filter(|_| has_reasoning).map(|id| json!({"id": id}));
    match text(&item["type"]) {
        // With neither, it only points to something that the provider has not stored.
        "reasoning" if item["encrypted_content"].is_string() || !items(&item["content"]).is_empty() => {
            draft.parts.push(Part::Opaque(item.clone()));
        }
        "function_call" => draft.parts.push(Part::call(&item["call_id"], &item["name"], &item["arguments"], json!(id))),
        "message" => {
            let content = items(&item["content"]);
            if let Some(part) = content.iter().find(|part| part["type"] == "refusal") {
                draft.ending = Some(Ending::Refused(format!("refusal: {}", text(&part["refusal"]))));
            }
            let said: String = content.iter().map(|part| text(&part["text"])).collect();
            let phase = item.get("phase").filter(|phase| phase.is_string()).map(|phase| json!({"phase": phase}));
            let bare = with(json!({"role": "assistant", "content": said}), &json!(phase));
            draft.parts.push(Part::Signed { text: said, block: if has_reasoning { item.clone() } else { bare } });
        }
        _ => {}
    }
}

fn read_end(response: &Value, draft: &mut PartialReply) {
    // Some servers do not repeat here what they have streamed.
    if !items(&response["output"]).is_empty() {
        draft.parts.clear();
        items(&response["output"]).iter().for_each(|item| read_item(item, draft));
    }
    let (told, details) = (&response["usage"], &response["usage"]["input_tokens_details"]);
    draft.usage = Usage {
        input_tokens: count(&told["input_tokens"]),
        output_tokens: count(&told["output_tokens"]),
        cache_read_tokens: count(&details["cached_tokens"]),
        cache_write_tokens: count(&details["cache_write_tokens"]),
    };
    draft.total_tokens = count(&told["total_tokens"]);
    let ending = match (text(&response["status"]), text(&response["incomplete_details"]["reason"])) {
        (_, "max_output_tokens") => Some(Ending::OutputLimit),
        (_, word @ "content_filter") => Some(Ending::Refused(word.into())),
        ("incomplete", word) => Some(Ending::Malformed(format!("incomplete: {word}"))),
        ("completed" | "", _) if response["error"].is_null() => None,
        (status, _) if response["error"].is_null() => Some(Ending::Error(json!({"error": status}))),
        _ => Some(Ending::Error(json!({"error": response["error"]}))),
    };
    draft.ending = draft.ending.take().or(ending);
    draft.close();
}
