//! Our conversation in genai's types, and back.

use std::collections::HashSet;

use genai::{
    adapter::AdapterKind,
    chat::{self, CacheControl, ChatMessage, ChatOptions, ChatRequest, ChatResponse, ContentPart, MessageContent},
};
use pinard_api::{
    Usage,
    model::{Message, Reply, Request, ToolCall},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A model's reasoning, which its provider wants to see again. It travels in [`ToolCall::signatures`].
#[derive(Serialize, Deserialize)]
enum Opaque {
    CallSignature(String),
    Signature(String),
    Reasoning(String),
    Custom(Value),
}

/// The name and options with which genai sends `id` unchanged.
///
/// genai drops all up to the first `::`, and takes an ending such as `-high` or `-max` for a reasoning effort.
pub(super) fn model(kind: AdapterKind, id: &str) -> (String, ChatOptions) {
    use AdapterKind::*;
    let mut name = if id.contains("::") { format!("::{id}") } else { id.to_owned() };
    let mut options = ChatOptions::default().with_capture_raw_body(true);
    let can_override = !matches!(kind, Gemini | Vertex | BedrockApi | Ollama | OllamaCloud | Cohere);
    if can_override && chat::ReasoningEffort::from_model_name(id).0.is_some() {
        name.push('-');
        options = options.with_extra_body(json!({"model": id}));
    }
    if matches!(kind, OpenAI | OpenAIResp) && id.starts_with("gpt-") {
        // Without a key, genai switches automatic caching off for OpenAI's newer models.
        options = options.with_prompt_cache_key("pinard");
    }
    (name, options)
}

pub(super) fn request(kind: AdapterKind, request: &Request) -> ChatRequest {
    let mut messages: Vec<ChatMessage> = Vec::new();
    if !request.system.is_empty() {
        messages.push(ChatMessage::system(request.system.as_str()));
    }
    let mut last_calls: &[ToolCall] = &[];
    for message in &request.messages {
        let message = match message {
            // The chat templates of many open models refuse two user messages in a row.
            Message::User { text } => {
                let before = messages.pop_if(|last| last.role == chat::ChatRole::User);
                let before = before.and_then(|message| message.content.into_joined_texts());
                ChatMessage::user(before.map_or_else(|| text.clone(), |before| format!("{before}\n\n{text}")))
            }
            Message::Assistant { text, calls, .. } => {
                last_calls = calls;
                ChatMessage::assistant(MessageContent::from_parts(assistant_parts(text, calls)))
            }
            Message::Tool { results } => {
                let responses = results.iter().map(|result| chat::ToolResponse {
                    call_id: result.call_id.clone(),
                    fn_name: last_calls.iter().find(|call| call.id == result.call_id).map(valid_name),
                    content: if result.text.trim().is_empty() { "(no output)".into() } else { result.text.clone() },
                });
                ChatMessage::tool(MessageContent::from_tool_responses(responses.collect()))
            }
        };
        messages.push(message);
    }
    if kind == AdapterKind::Anthropic {
        // The first mark covers the tools and the system prompt, which tasks share; the second all turns so far.
        for index in [0, messages.len().saturating_sub(1)] {
            if let Some(message) = messages.get_mut(index) {
                message.options = Some(CacheControl::Ephemeral.into());
            }
        }
    }
    let tools = request.tools.iter().map(|tool| {
        chat::Tool::new(tool.name.as_str()).with_description(&tool.description).with_schema(tool.parameters.clone())
    });
    let chat = ChatRequest::new(messages);
    if request.tools.is_empty() { chat } else { chat.with_tools(tools) }
}

/// Providers refuse any other name, even in a call that their own model made.
fn valid_name(call: &ToolCall) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let is_valid = (1..=64).contains(&call.name.len()) && call.name.chars().all(is_allowed);
    if is_valid { call.name.clone() } else { "invalid_name".into() }
}

/// Providers refuse an empty turn, and arguments that are no object, even where their own model made them.
fn assistant_parts(text: &str, calls: &[ToolCall]) -> Vec<ContentPart> {
    let (mut parts, mut call_parts) = (Vec::new(), Vec::new());
    for call in calls {
        let mut signatures = Vec::new();
        for opaque in call.signatures.iter().filter_map(|text| serde_json::from_str(text).ok()) {
            match opaque {
                Opaque::CallSignature(signature) => signatures.push(signature),
                Opaque::Signature(signature) => parts.push(ContentPart::ThoughtSignature(signature)),
                Opaque::Reasoning(text) => parts.push(ContentPart::ReasoningContent(text)),
                Opaque::Custom(data) => parts.push(ContentPart::from_custom(data, None)),
            }
        }
        call_parts.push(ContentPart::ToolCall(chat::ToolCall {
            call_id: call.id.clone(),
            fn_name: valid_name(call),
            fn_arguments: if call.args.is_object() { call.args.clone() } else { json!({}) },
            thought_signatures: Some(signatures).filter(|signatures| !signatures.is_empty()),
        }));
    }
    if !text.trim().is_empty() {
        parts.push(ContentPart::from_text(text));
    } else if calls.is_empty() {
        parts.push(ContentPart::from_text("(no reply)"));
    }
    parts.extend(call_parts);
    parts
}

pub(super) fn reply(kind: AdapterKind, response: ChatResponse) -> Reply {
    use AdapterKind::*;
    let is_cut_off = response.stop_reason.as_ref().is_some_and(chat::StopReason::is_max_tokens);
    let encode = |opaque: Opaque| json!(opaque).to_string();
    let (mut texts, mut calls, mut opaque) = (Vec::new(), Vec::new(), Vec::new());
    if matches!(kind, DeepSeek | Kimi | Moonshot) && response.content.reasoning_contents().is_empty() {
        opaque.extend(response.reasoning_content.map(Opaque::Reasoning));
    }
    for part in response.content {
        match part {
            ContentPart::Text(text) => texts.push(text),
            ContentPart::ToolCall(call) => calls.push(ToolCall {
                id: call.call_id,
                name: call.fn_name,
                args: call.fn_arguments,
                signatures: call
                    .thought_signatures
                    .into_iter()
                    .flatten()
                    .map(Opaque::CallSignature)
                    .map(encode)
                    .collect(),
            }),
            ContentPart::ThoughtSignature(signature) => opaque.push(Opaque::Signature(signature)),
            ContentPart::ReasoningContent(text) => opaque.push(Opaque::Reasoning(text)),
            ContentPart::Custom(custom) => opaque.push(Opaque::Custom(custom.data)),
            ContentPart::Binary(_) | ContentPart::ToolResponse(_) => {}
        }
    }
    if let Some(first) = calls.first_mut() {
        first.signatures.extend(opaque.into_iter().map(encode));
    }
    let count = |tokens: Option<i32>| tokens.and_then(|tokens| tokens.try_into().ok()).unwrap_or(0);
    let (input, output) = (response.usage.prompt_tokens, response.usage.completion_tokens);
    let usage = Usage::new(count(input), count(output));
    mended(Reply { text: texts.join("\n\n"), calls, usage, ..Reply::default() }, is_cut_off)
}

/// Gives each call an id of its own, and makes it plain where a reply stopped at the token limit.
fn mended(mut reply: Reply, is_cut_off: bool) -> Reply {
    let mut ids = HashSet::new();
    for (index, call) in reply.calls.iter_mut().enumerate() {
        if call.id.is_empty() || !ids.insert(call.id.clone()) {
            call.id = format!("{}call_{index}", call.id);
        }
    }
    match reply.calls.last_mut().map(|call| &mut call.args) {
        _ if !is_cut_off => {}
        // A provider may close the JSON of half a call. Left open, it is not taken for a whole one.
        Some(args @ Value::Object(_)) => *args = json!(args.to_string().strip_suffix('}')),
        Some(_) => {}
        None => reply.text += "\n[cut off at the token limit]",
    }
    reply
}

/// genai gives up on a whole chat completion if one call's arguments are not JSON. This keeps the turn and its
/// cost, with those arguments as a string, so that the model can be told about that very call.
pub(super) fn salvage(error: &genai::Error) -> Option<Reply> {
    let genai::Error::ChatResponseGeneration { response_body: body, .. } = error else { return None };
    let message = body.pointer("/choices/0/message")?;
    let calls = message.get("tool_calls")?.as_array()?.iter().map(|call| {
        let args = match &call["function"]["arguments"] {
            Value::String(text) if text.trim().is_empty() => json!({}),
            Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| json!(text)),
            other => other.clone(),
        };
        let [id, name] = [&call["id"], &call["function"]["name"]].map(|text| text.as_str().unwrap_or_default().into());
        ToolCall { id, name, args, signatures: vec![] }
    });
    let count = |name: &str| body["usage"][name].as_u64().unwrap_or(0);
    let reply = Reply {
        text: message["content"].as_str().unwrap_or_default().into(),
        calls: calls.collect(),
        usage: Usage::new(count("prompt_tokens"), count("completion_tokens")),
        ..Reply::default()
    };
    Some(mended(reply, body["choices"][0]["finish_reason"] == "length"))
}
