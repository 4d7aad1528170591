//! The rules that depend on the model. One with a made-up id, such as `scripted`, has only its script's limits.

use serde_json::Value;

use super::conversation::items;
use super::player::{Answer, End, Refusal, demand};
use super::request::ParsedRequest;
use super::{Conversation, Script, Wire, prefix};

const RETIRED: [&str; 3] = ["claude-sonnet-4-5", "gpt-5", "gemini-2.5-pro"];
/// Anthropic's SDKs refuse to wait for more than this in one piece.
const MOST_UNSTREAMED: usize = 21_333;

impl ParsedRequest<'_> {
    pub fn is_claude(&self) -> bool {
        self.model.contains("claude")
    }

    fn is_recent_gpt(&self) -> bool {
        ["gpt-5.6", "gpt-6"].iter().any(|name| self.model.starts_with(name))
    }

    /// Whether it thinks before each reply, and signs that.
    pub fn reasons(&self) -> bool {
        self.is_claude() || self.is_recent_gpt() || ["gemini-3", "deepseek"].iter().any(|it| self.model.starts_with(it))
    }

    fn output_limit(&self) -> Option<usize> {
        let names = ["/max_tokens", "/max_completion_tokens", "/max_output_tokens", "/inferenceConfig/maxTokens"];
        let names = names.into_iter().chain(["/generationConfig/maxOutputTokens", "/options/num_predict"]);
        let given = names.filter_map(|name| self.body.pointer(name)?.as_u64()).map(|tokens| tokens as usize).next();
        given.or((self.wire == Wire::Bedrock && self.is_claude()).then_some(4096))
    }
}

pub(super) fn check(asked: &ParsedRequest, conversation: &Conversation, script: &Script) -> Result<(), Refusal> {
    let ParsedRequest { wire, model, body, tokens, .. } = asked;
    if RETIRED.contains(&model.as_str()) {
        let message = match wire {
            Wire::Anthropic => format!("model: {model}"),
            Wire::Gemini => format!("This model models/{model} is no longer available."),
            _ => format!("The model `{model}` does not exist or you do not have access to it."),
        };
        return Err(Refusal::new(404, message));
    }
    if *wire == Wire::OpenAi && asked.is_recent_gpt() {
        let remedy = "To use function tools, use /v1/responses or set reasoning_effort to 'none'.";
        demand(
            conversation.tools.is_empty() || body["reasoning_effort"] == "none",
            format!(
                "Function tools with reasoning_effort are not supported for {model} in /v1/chat/completions. {remedy}"
            ),
        )?;
    }
    let limit = asked.output_limit().unwrap_or(0);
    demand(
        asked.is_streamed || *wire != Wire::Anthropic || !asked.is_claude() || limit <= MOST_UNSTREAMED,
        "Streaming is required for operations that may take longer than 10 minutes.",
    )?;
    if let Some(most) = script.most_output.filter(|most| limit > *most) {
        let message =
            format!("max_tokens is too large: {limit}. This model supports at most {most} completion tokens.");
        return Err(Refusal::new(400, message));
    }
    if script.is_blind && !conversation.pictures.is_empty() {
        return Err(match wire {
            Wire::OpenAi => Refusal::new(500, "image input is not supported"),
            _ => Refusal::new(400, "This model does not support image inputs."),
        });
    }
    let requested = tokens + limit;
    if let Some(rate) = script.tokens_per_minute.filter(|rate| requested > *rate) {
        let message = format!(
            "Request too large for {model} on tokens per min (TPM): Limit {rate}, Requested {requested}. The input or \
             output tokens must be reduced in order to run successfully."
        );
        return Err(Refusal::new(429, message));
    }
    script.window.map_or(Ok(()), |window| fits(asked, window))?;
    check_reasoning(asked)
}

fn fits(asked: &ParsedRequest, window: usize) -> Result<(), Refusal> {
    let (tokens, limit) = (asked.tokens, asked.output_limit().unwrap_or(0));
    if asked.model == "tgi" && tokens + limit > window {
        let message = format!(
            "Input validation error: `inputs` tokens + `max_new_tokens` must be <= {window}. Given: {tokens} `inputs` \
             tokens and {limit} `max_new_tokens`"
        );
        return Err(Refusal::new(422, message));
    }
    let message = match asked.wire {
        _ if asked.model.starts_with("grok") => {
            format!("This model's maximum prompt length is {window} but the request contains {tokens} tokens.")
        }
        Wire::OpenAi => format!(
            "This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} tokens."
        ),
        Wire::Responses => "Your input exceeds the context window of this model.".into(),
        Wire::Anthropic => format!("prompt is too long: {tokens} tokens > {window} maximum"),
        Wire::Gemini => {
            format!("The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window}).")
        }
        Wire::Bedrock => "Input is too long for requested model.".into(),
        Wire::Ollama => "the input length exceeds the context length".into(),
    };
    demand(tokens <= window, message)
}

/// What must come back of a model's reasoning, and what must not.
fn check_reasoning(asked: &ParsedRequest) -> Result<(), Refusal> {
    let messages = prefix::messages(asked);
    if asked.is_claude() {
        return prefix::check_binding(asked);
    }
    if asked.model.starts_with("deepseek") && asked.wire == Wire::OpenAi {
        let is_bare = |message: &Value| message["role"] == "assistant" && !message["reasoning_content"].is_string();
        let message = "The reasoning_content in the thinking mode must be passed back to the API.";
        demand(!messages.iter().any(is_bare), message)?;
    }
    if asked.model.starts_with("gemini-3") {
        // Only the current turn is checked, which began with the last thing that the user said.
        let is_said = |it: &Value| it["role"] == "user" && it["parts"][0]["functionResponse"].is_null();
        for message in messages.iter().rev().take_while(|message| !is_said(message)) {
            let native = items(&message["parts"]).iter().find(|part| part["functionCall"].is_object());
            let copied = message.pointer("/tool_calls/0").map(|it| &it["extra_content"]["google"]["thought_signature"]);
            let signature = native.map(|part| &part["thoughtSignature"]).or(copied);
            demand(signature.is_none_or(Value::is_string), "Function call is missing a thought_signature.")?;
        }
    }
    let is_lost = |item: &&Value| item["type"] == "reasoning" && !item["encrypted_content"].is_string();
    match messages.iter().find(is_lost).filter(|_| asked.body["store"] == false) {
        Some(item) => {
            let message =
                format!("Item with id {} not found. Items are not persisted when `store` is set to false.", item["id"]);
            Err(Refusal::new(404, message))
        }
        None => Ok(()),
    }
}

/// Has the model think, and cuts what it says at the request's limit.
pub(super) fn shape(asked: &ParsedRequest, answer: &mut Answer) {
    answer.signature = asked.reasons().then(|| prefix::signature(asked));
    let Some(mut left) = asked.output_limit().map(|tokens| tokens * 4).filter(|left| answer.bytes() > *left) else {
        return;
    };
    answer.end = End::OutputLimit;
    let mut cut = |text: &mut String| {
        text.truncate(text.floor_char_boundary(left));
        left -= text.len();
    };
    cut(&mut answer.text);
    answer.calls.iter_mut().for_each(|call| cut(&mut call.arguments));
    answer.calls.retain(|call| !call.arguments.is_empty());
}

/// The base64 of each picture, wherever its format has it.
pub(super) fn pictures(value: &Value) -> Vec<String> {
    let places = ["/source/data", "/source/bytes", "/inlineData/data", "/image_url/url", "/image_url"];
    let own = places.into_iter().filter_map(|place| value.pointer(place)).chain(items(&value["images"]));
    let own = own.filter_map(|data| Some(data.as_str()?.rsplit(',').next()?.to_owned()));
    let below = value.as_object().into_iter().flat_map(|fields| fields.values()).chain(items(value));
    own.chain(below.flat_map(pictures)).collect()
}
