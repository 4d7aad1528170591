//! What a provider's refusal is about, told by its wording.

fn has_any(refusal: &str, refusal_text: &[&str]) -> bool {
    let refusal = refusal.to_lowercase().replace('_', " ");
    refusal_text.iter().any(|sign| refusal.contains(sign))
}

/// The request does not fit the model, or is more than the rate limit lets through at once.
pub(crate) fn is_too_long(refusal: &str) -> bool {
    let refusal_text = [
        "context length",                    // OpenAI, vLLM, OpenRouter, LM Studio, Ollama
        "context window",                    // OpenAI
        "input tokens exceed",               // OpenAI
        "request too large",                 // OpenAI's and Groq's rate limits
        "prompt is too long",                // Anthropic
        "context limit",                     // Anthropic, counting the reply
        "input token count",                 // Gemini
        "request payload size exceeds",      // Gemini
        "context size",                      // llama.cpp
        "maximum model length",              // vLLM
        "input is too long",                 // Bedrock
        "too many input tokens",             // Bedrock
        "too many tokens",                   // Cohere
        "reduce the length of the messages", // Groq, Cerebras
        "maximum prompt length",             // xAI
        "`max new tokens` must be <=",       // TGI
        "`inputs` must have less than",      // TGI
        "exceeded model token limit",        // Kimi
        "range of input length",             // Qwen
        "maximum input length",
        "input too long",
        "prompt too long",
        "http 413",
    ];
    has_any(refusal, &refusal_text) || (has_any(refusal, &["`inputs` tokens"]) && has_any(refusal, &["max new tokens"]))
}

/// The tokens that a rate limit lets through at once, and those that it counted for the request.
pub(super) fn rate_and_requested(refusal: &str) -> Option<(u64, u64)> {
    let refusal = refusal.to_lowercase().replace(',', "");
    let (_, figures) = refusal.split_once("tokens per ")?;
    let after = |word: &str| {
        let rest = figures.split_once(word)?.1.trim_start_matches([' ', ':', '~']);
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    after("limit").zip(after("requested"))
}

/// The input is too long, whatever the output limit.
pub(super) fn is_about_the_input_alone(refusal: &str) -> bool {
    has_any(refusal, &["messages resulted in", "prompt is too long", "maximum prompt length", "input token count"])
}

pub(super) fn is_about_a_rate(refusal: &str) -> bool {
    has_any(refusal, &["tokens per min", "tokens per day"])
}

/// Reasoning that was sent back is not accepted, as when another account's key made it.
pub(crate) fn is_about_old_reasoning(refusal: &str) -> bool {
    let refusal_text = [
        "bound to a different conversation",
        "`signature` in `thinking`",
        "`redacted thinking` block",
        "encrypted content",
        "thought signature",
        "items are not persisted",
    ];
    has_any(refusal, &refusal_text)
}

pub(super) fn is_about_the_output_limit(refusal: &str) -> bool {
    let names =
        ["max tokens", "max completion tokens", "max output tokens", "max new tokens", "maxtokens", "maxoutputtokens"];
    has_any(refusal, &names) || has_any(refusal, &["maximum tokens you requested"])
}

pub(super) fn is_about_streaming(refusal: &str) -> bool {
    let refusal_text =
        ["verified to stream", "in streaming mode", "streaming is not supported", "not support streaming"];
    has_any(refusal, &refusal_text) || has_any(refusal, &["tools with stream", "'stream' does not support"])
}

/// The model is not to be had with tools on chat completions.
pub(super) fn needs_responses(refusal: &str) -> bool {
    has_any(refusal, &["use /v1/responses", "only supported in v1/responses"])
}

pub(super) fn is_about_pictures(refusal: &str) -> bool {
    has_any(refusal, &["image", " vision", "multimodal", "multi-modal"])
}

pub(super) fn is_about_effort(refusal: &str) -> bool {
    has_any(refusal, &["effort", "thinking", "reasoning"]) && !is_about_old_reasoning(refusal)
}

/// The model is unknown or retired.
pub(crate) fn is_about_the_model(refusal: &str) -> bool {
    let gone = ["decommissioned", "deprecated", "retired", "end of its life", "no longer available", "not exist"];
    let unknown =
        ["model not found", "invalid model", "valid model id", "model identifier is invalid", "unknown model"];
    has_any(refusal, &unknown)
        || (has_any(refusal, &["model"]) && has_any(refusal, &gone) && !is_about_the_output_limit(refusal))
}

/// How OpenAI and Anthropic say that an account is empty. Gemini's "quota" is often just a minute's.
pub(super) fn is_a_spent_quota(refusal: &str) -> bool {
    has_any(refusal, &["insufficient quota", "billing hard limit", "credit balance", "usage limit"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_providers_wording_for_too_long_is_known() {
        for said in [
            "This model's maximum context length is 128000 tokens. However, your messages resulted in 130000 tokens.",
            "Your input exceeds the context window of this model.",
            "context_length_exceeded",
            "prompt is too long: 210000 tokens > 200000 maximum",
            "input length and `max_tokens` exceed context limit: 190000 + 64000 > 200000",
            "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
            "the request exceeds the available context size, try increasing it",
            "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
            "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
            "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8192.",
            "(HTTP 413: Request exceeds the maximum size)",
        ] {
            assert!(is_too_long(said), "{said}");
        }
        for said in ["tools.0.name: string too long", "max_tokens: 64000 > 8192, which is the maximum allowed"] {
            assert!(!is_too_long(said), "{said}");
        }
    }
}
