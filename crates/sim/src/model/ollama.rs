//! Ollama's own chat. It wants no key, and checks next to nothing.

use serde_json::{Value, json};

use super::conversation::{Conversation, items, text_of};
use super::player::{Answer, End, Refusal, Tokens, demand};

/// What it has on most machines, unless the request says.
const USUAL_WINDOW: usize = 4096;

pub(super) fn parse(model: &str, body: &Value, mut tokens: usize) -> Result<Conversation, Refusal> {
    demand(!model.is_empty(), "model is required")?;
    let window = body["options"]["num_ctx"].as_u64().map_or(USUAL_WINDOW, |tokens| tokens as usize);
    demand(tokens <= window || body["truncate"] != false, "the input length exceeds the context length")?;
    let tools = items(&body["tools"]).iter().filter_map(|tool| tool["function"]["name"].as_str().map(str::to_owned));
    let mut conversation = Conversation { model: model.into(), tools: tools.collect(), ..Conversation::default() };
    let messages = items(&body["messages"]);
    for (index, message) in messages.iter().enumerate() {
        let text = text_of(&message["content"]);
        match message["role"].as_str().unwrap_or_default() {
            "system" => conversation.system.push_str(&text),
            // It drops the oldest messages until the rest fit, and does not say so.
            _ if tokens > window && index + 1 < messages.len() => {
                tokens = tokens.saturating_sub(message.to_string().len() / 4);
            }
            "assistant" => conversation.turn += 1,
            "tool" => conversation.tool_results.push(text),
            _ => conversation.hear(text),
        }
    }
    Ok(conversation)
}

/// It passes on only a call that it could parse.
pub(super) fn render(answer: &Answer, model: &str, tokens: Tokens) -> Value {
    let mut message = json!({ "role": "assistant", "content": answer.text });
    let calls = answer.calls.iter().filter(|call| call.is_whole());
    let calls: Vec<_> =
        calls.map(|it| json!({ "function": { "name": it.name, "arguments": it.input(false) } })).collect();
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    json!({
        "model": model, "created_at": jiff::Timestamp::now().to_string(), "message": message, "done": true,
        "done_reason": if answer.end == End::OutputLimit { "length" } else { "stop" },
        "prompt_eval_count": tokens.input, "eval_count": tokens.output,
    })
}
