//! OpenAI's chat completions.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::conversation::{Conversation, identifier, items, text_of};
use super::player::{Answer, End, Refusal, THOUGHT, Tokens, demand};

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    headers.get("authorization")?.to_str().ok()?.strip_prefix("Bearer ")
}

/// Checks what each of OpenAI's routes checks, and gives the model.
pub(super) fn admit(key: &str, headers: &HeaderMap, body: &Value) -> Result<String, Refusal> {
    match bearer(headers) {
        None => {
            return Err(Refusal::new(
                401,
                "You didn't provide an API key. You need to provide your API key in an Authorization header using Bearer auth.",
            ));
        }
        Some(given) if given != key => return Err(Refusal::new(401, "Incorrect API key provided: ********.")),
        Some(_) => {}
    }
    demand(body.is_object(), "We could not parse the JSON body of your request.")?;
    let model = body["model"].as_str().unwrap_or_default();
    demand(!model.is_empty(), "you must provide a model parameter")?;
    Ok(model.into())
}

pub(super) fn parse(key: &str, headers: &HeaderMap, body: &Value) -> Result<Conversation, Refusal> {
    let model = admit(key, headers, body)?;
    demand(!items(&body["messages"]).is_empty(), "Missing required parameter: 'messages'.")?;
    demand(body["tools"] != json!([]), "Invalid 'tools': empty array. Expected an array with minimum length 1.")?;

    let mut conversation = Conversation { model, ..Conversation::default() };
    for (index, tool) in items(&body["tools"]).iter().enumerate() {
        demand(tool["type"] == "function", format!("Missing required parameter: 'tools[{index}].type'."))?;
        let name = identifier(&tool["function"]["name"], 64).ok_or_else(|| {
            Refusal::new(
                400,
                format!("Invalid 'tools[{index}].function.name': string does not match pattern '^[a-zA-Z0-9_-]+$'."),
            )
        })?;
        let schema = &tool["function"]["parameters"];
        demand(
            schema.is_null()
                || (schema["type"] == "object"
                    && ["oneOf", "anyOf", "allOf", "enum", "not"].iter().all(|key| schema[key].is_null())),
            format!(
                "Invalid schema for function '{name}': schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level."
            ),
        )?;
        conversation.tools.push(name);
    }

    let mut unanswered = Vec::new();
    for (index, message) in items(&body["messages"]).iter().enumerate() {
        if message["role"] != "tool" {
            all_answered(&unanswered)?;
        }
        read_message(&mut conversation, &mut unanswered, index, message)?;
    }
    all_answered(&unanswered)?;
    Ok(conversation)
}

fn all_answered(unanswered: &[String]) -> Result<(), Refusal> {
    let message = format!(
        "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. \
         The following tool_call_ids did not have response messages: {}",
        unanswered.join(", ")
    );
    demand(unanswered.is_empty(), message)
}

fn read_message(
    conversation: &mut Conversation,
    unanswered: &mut Vec<String>,
    index: usize,
    message: &Value,
) -> Result<(), Refusal> {
    let (content, calls) = (&message["content"], items(&message["tool_calls"]));
    demand(
        content.is_string() || content.is_array() || !calls.is_empty(),
        format!("Invalid value for 'messages[{index}].content': expected a string, got null."),
    )?;
    demand(message["tool_calls"] != json!([]), format!("Invalid 'messages[{index}].tool_calls': empty array."))?;
    match message["role"].as_str().unwrap_or_default() {
        "system" | "developer" => conversation.system.push_str(&text_of(content)),
        "user" => conversation.hear(text_of(content)),
        "assistant" => {
            conversation.turn += 1;
            for call in calls {
                let id =
                    call["id"].as_str().filter(|_| call["function"]["arguments"].is_string()).ok_or_else(|| {
                        Refusal::new(
                            400,
                            format!(
                                "Invalid 'messages[{index}].tool_calls': 'id' and 'function.arguments' must be strings."
                            ),
                        )
                    })?;
                unanswered.push(id.into());
                conversation.call_ids.push(id.into());
            }
        }
        "tool" => {
            let waiting = unanswered.iter().position(|id| message["tool_call_id"] == *id).ok_or_else(|| {
                Refusal::new(400, "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with 'tool_calls'.")
            })?;
            let is_text = items(content).iter().all(|part| part["type"] == "text");
            demand(is_text, "Image URLs are only allowed for messages with role 'user'.")?;
            unanswered.remove(waiting);
            conversation.tool_results.push(text_of(content));
        }
        other => return Err(Refusal::new(400, format!("Invalid value for 'messages[{index}].role': '{other}'."))),
    }
    Ok(())
}

/// Each family of models has its reasoning in a field of its own.
pub(super) fn render(answer: &Answer, model: &str, number: usize, tokens: Tokens) -> Value {
    let mut message = json!({ "role": "assistant", "content": answer.said(), "refusal": null });
    let calls = answer.calls.iter().map(|call| {
        let function = json!({ "name": call.name, "arguments": call.arguments });
        json!({ "id": format!("call_{}", call.id), "type": "function", "function": function })
    });
    if !answer.calls.is_empty() {
        message["tool_calls"] = calls.collect();
    }
    match &answer.signature {
        Some(signature) if model.contains("claude") => {
            let format = "anthropic-claude-v1";
            message["reasoning_details"] = json!([{ "type": "reasoning.text", "index": 0, "format": format, "text": THOUGHT, "signature": signature }]);
        }
        Some(signature) if model.starts_with("deepseek") => message["reasoning_content"] = signature.as_str().into(),
        Some(signature) if model.starts_with("gemini") && !answer.calls.is_empty() => {
            message["tool_calls"][0]["extra_content"] = json!({ "google": { "thought_signature": signature } });
        }
        _ => {}
    }
    let finish_reason = match (answer.end, answer.calls.is_empty()) {
        (End::OutputLimit, _) => "length",
        (End::Refused, false) => "content_filter",
        (End::Refused, true) => {
            message["refusal"] = message["content"].take();
            "stop"
        }
        (End::Finished, true) => "stop",
        (End::Finished, false) => "tool_calls",
    };
    let written = if model.contains("claude") { tokens.written } else { 0 };
    json!({
        "id": format!("chatcmpl-{number}"), "object": "chat.completion", "created": jiff::Timestamp::now().as_second(),
        "model": model, "choices": [{ "index": 0, "message": message, "logprobs": null,
        "finish_reason": finish_reason }],
        "usage": {
            "prompt_tokens": tokens.input, "completion_tokens": tokens.output, "total_tokens": tokens.input + tokens.output,
            "prompt_tokens_details": { "cached_tokens": tokens.read, "cache_write_tokens": written },
        },
    })
}

pub(super) fn error(refusal: &Refusal) -> Value {
    let (kind, code) = match refusal.status {
        401 => ("invalid_request_error", Some("invalid_api_key")),
        429 => ("requests", Some("rate_limit_exceeded")),
        500.. => ("server_error", None),
        _ => ("invalid_request_error", None),
    };
    json!({ "error": { "message": refusal.message, "type": kind, "param": null, "code": code } })
}
