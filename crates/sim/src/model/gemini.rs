//! Google's generateContent, as far as the Gemini CLI uses it.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::conversation::{Conversation, items, text_of};
use super::player::{Answer, Refusal, demand};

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

pub(super) fn render(answer: &Answer, model: &str, number: usize, input: usize, output: usize) -> Value {
    let part = match answer {
        Answer::Text(text) => json!({ "text": text }),
        Answer::Call { name, arguments, .. } => json!({ "functionCall": { "name": name, "args": arguments } }),
    };
    json!({
        "candidates": [{ "index": 0, "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": { "promptTokenCount": input, "candidatesTokenCount": output, "totalTokenCount": input + output },
        "modelVersion": model, "responseId": format!("response-{number}"),
    })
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
