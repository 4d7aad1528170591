//! A refusal in its provider's shape.

use serde_json::Value;

use super::player::Refusal;
use super::{Wire, anthropic, gemini, openai};

pub(super) fn body(wire: Wire, refusal: &Refusal) -> Value {
    match wire {
        Wire::OpenAi | Wire::Responses => openai::error(refusal),
        Wire::Anthropic => anthropic::error(refusal),
        Wire::Gemini => gemini::error(refusal),
        Wire::Bedrock => serde_json::json!({ "message": refusal.message }),
        Wire::Ollama => serde_json::json!({ "error": refusal.message }),
    }
}
