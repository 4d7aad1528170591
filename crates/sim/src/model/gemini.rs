//! Google's generateContent.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::conversation::{Conversation, items, text_of};
use super::player::{Answer, End, Refusal, Tokens, demand};

pub(super) fn parse(key: &str, headers: &HeaderMap, model: &str, body: &Value) -> Result<Conversation, Refusal> {
    let is_known = headers.get("x-goog-api-key").is_some_and(|given| given == key);
    demand(is_known, "API key not valid. Please pass a valid API key.")?;
    demand(!items(&body["contents"]).is_empty(), "GenerateContentRequest.contents: contents is not specified")?;
    let tools = items(&body["tools"]).iter().flat_map(|tool| items(&tool["functionDeclarations"]));
    let mut conversation = Conversation {
        model: model.into(),
        system: text_of(&body["systemInstruction"]["parts"]),
        tools: tools.filter_map(|tool| tool["name"].as_str().map(str::to_owned)).collect(),
        ..Conversation::default()
    };
    for content in items(&body["contents"]) {
        let parts = items(&content["parts"]);
        if content["role"] == "model" {
            conversation.turn += 1;
            continue;
        }
        let results = parts.iter().map(|part| &part["functionResponse"]["response"]).filter(|it| !it.is_null());
        conversation.tool_results.extend(results.map(|it| it["output"].as_str().map_or(it.to_string(), str::to_owned)));
        conversation.hear(text_of(&content["parts"]));
    }
    Ok(conversation)
}

/// It passes on only a call that it could parse, and signs the first.
pub(super) fn render(answer: &Answer, model: &str, number: usize, tokens: Tokens) -> Value {
    let calls = answer.calls.iter().filter(|call| call.is_whole());
    let mut calls: Vec<_> =
        calls.map(|it| json!({ "functionCall": { "name": it.name, "args": it.input(false) } })).collect();
    if let Some((first, signature)) = calls.first_mut().zip(answer.signature.as_deref()) {
        first["thoughtSignature"] = signature.into();
    }
    let parts: Vec<_> = answer.said().map(|text| json!({ "text": text })).into_iter().chain(calls).collect();
    let mut reply = json!({
        "usageMetadata": {
            "promptTokenCount": tokens.input, "cachedContentTokenCount": tokens.read,
            "candidatesTokenCount": tokens.output, "totalTokenCount": tokens.input + tokens.output,
        },
        "modelVersion": model, "responseId": format!("response-{number}"),
    });
    let reason = match answer.end {
        End::Finished => "STOP",
        End::OutputLimit => "MAX_TOKENS",
        End::Refused => "SAFETY",
    };
    if answer.end == End::Refused && answer.calls.is_empty() {
        reply["promptFeedback"] = json!({ "blockReason": "PROHIBITED_CONTENT" });
    } else {
        reply["candidates"] =
            json!([{ "index": 0, "content": { "role": "model", "parts": parts }, "finishReason": reason }]);
    }
    reply
}

pub(super) fn error(refusal: &Refusal) -> Value {
    let status = match refusal.status {
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 => "NOT_FOUND",
        429 => "RESOURCE_EXHAUSTED",
        500.. => "UNAVAILABLE",
        _ => "INVALID_ARGUMENT",
    };
    json!({ "error": { "code": refusal.status, "message": refusal.message, "status": status } })
}
