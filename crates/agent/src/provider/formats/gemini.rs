//! Google's generateContent, also as Vertex serves it.

use genai::adapter::AdapterKind;
use pinard_types::{ReasoningEffort, Usage};
use serde_json::{Value, json};

use super::{ABOUT_PICTURES, Call, count, items, listed, pictures, text, with, without_nulls};
use crate::provider::{
    partial_reply::{Ending, Part, PartialReply},
    turns::{Answer, OWN_ID, Piece, StoredPart, Turn},
};

/// Google's stand-in for the signature of a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) fn write(call: &Call) -> (String, Value) {
    let Call { request, dialect, .. } = call;
    let model = request.model.trim_start_matches("models/");
    let signs_calls = model.starts_with("gemini-") && !["gemini-1", "gemini-2"].iter().any(|it| model.starts_with(it));
    let tools = request
        .tools
        .iter()
        .map(|it| json!({"name": it.name, "description": it.description, "parametersJsonSchema": it.parameters}));
    let thinking = call.settings.reasoning_effort.map(|effort| match effort {
        ReasoningEffort::None => json!({"thinkingBudget": 0}),
        ReasoningEffort::Max => json!({"thinkingLevel": ReasoningEffort::Xhigh}),
        effort => json!({"thinkingLevel": effort}),
    });
    let body = json!({
        "systemInstruction": (!request.system.is_empty()).then(|| json!({"parts": [{"text": request.system}]})),
        "tools": (!request.tools.is_empty()).then(|| json!([{"functionDeclarations": listed(tools)}])),
        "contents": listed(call.turns.iter().flat_map(|turn| contents(turn, signs_calls))),
        "generationConfig": without_nulls(json!({"maxOutputTokens": dialect.output_limit, "thinkingConfig": thinking})),
    });
    let publisher = if call.kind == AdapterKind::Vertex { "publishers/google/" } else { "" };
    let method = if dialect.is_streamed { "streamGenerateContent?alt=sse" } else { "generateContent" };
    (format!("{publisher}models/{model}:{method}"), body)
}

fn contents(turn: &Turn, signs_calls: bool) -> Vec<Value> {
    // A model that gives its calls no ids is sent none. Saved conversations have made-up ones with a `#`.
    let given = |id: &str| (!id.starts_with(OWN_ID) && !id.contains('#')).then(|| id.to_owned());
    let piece = |piece: &Piece| match piece {
        Piece::Text(text) => json!({"text": text}),
        Piece::Opaque(part) => part.clone(),
        Piece::Call { id, name, args, extra } => {
            with(json!({"functionCall": without_nulls(json!({"id": given(id), "name": name, "args": args}))}), extra)
        }
    };
    let result = |Answer { id, name, text, .. }: &Answer| {
        let response = json!({"id": given(id), "name": name, "response": {"name": name, "content": text}});
        json!({"functionResponse": without_nulls(response)})
    };
    match turn {
        Turn::User(text) => vec![json!({"role": "user", "parts": [{"text": text}]})],
        Turn::Assistant(pieces) => {
            let mut parts: Vec<_> = pieces.iter().map(piece).collect();
            let first_call = parts.iter_mut().find(|part| part.get("functionCall").is_some());
            if let Some(call) = first_call.filter(|call| signs_calls && call.get("thoughtSignature").is_none()) {
                call["thoughtSignature"] = NO_SIGNATURE.into();
            }
            vec![json!({"role": "model", "parts": parts})]
        }
        Turn::Results(answers) => {
            let mut contents = vec![json!({"role": "user", "parts": listed(answers.iter().map(result))})];
            let pictures = pictures(answers);
            if !pictures.is_empty() {
                let parts =
                    pictures.iter().map(|it| json!({"inlineData": {"mimeType": it.media_type, "data": it.data}}));
                let parts = listed([json!({"text": ABOUT_PICTURES})].into_iter().chain(parts));
                contents.push(json!({"role": "user", "parts": parts}));
            }
            contents
        }
    }
}

pub(super) fn from_signature(signature: &Value) -> Option<StoredPart> {
    let signature = signature.get("CallSignature").or(signature.get("Signature"))?;
    Some(StoredPart::Call(json!({"thoughtSignature": signature})))
}

pub(super) fn read(event: &Value, draft: &mut PartialReply) {
    let (candidate, told) = (&event["candidates"][0], &event["usageMetadata"]);
    for part in items(&candidate["content"]["parts"]) {
        let signature = part.get("thoughtSignature").map(|it| json!({"thoughtSignature": it}));
        match (part.get("functionCall"), signature) {
            (Some(call), extra) => {
                draft.parts.push(Part::call(&call["id"], &call["name"], &call["args"], json!(extra)))
            }
            (None, Some(_)) if part["thought"] == true => draft.parts.push(Part::Opaque(part.clone())),
            (None, Some(_)) => draft.parts.push(Part::Signed { text: text(&part["text"]).into(), block: part.clone() }),
            (None, None) if part["thought"] == true => {}
            (None, None) => draft.say(text(&part["text"])),
        }
    }
    draft.total_tokens = draft.total_tokens.max(count(&told["totalTokenCount"]));
    if told["promptTokenCount"].is_u64() || told["candidatesTokenCount"].is_u64() {
        let sum = |one: &str, other: &str| count(&told[one]).saturating_add(count(&told[other]));
        draft.usage = Usage {
            input_tokens: sum("promptTokenCount", "toolUsePromptTokenCount"),
            output_tokens: sum("candidatesTokenCount", "thoughtsTokenCount"),
            cache_read_tokens: count(&told["cachedContentTokenCount"]),
            cache_write_tokens: 0,
        };
    }
    let (feedback, reason) = (&event["promptFeedback"], text(&candidate["finishReason"]));
    let explained = |word: &str, more: &Value| format!("{word} {}", text(more)).trim().to_owned();
    let ending = match (text(&feedback["blockReason"]), reason) {
        ("", "" | "STOP" | "FINISH_REASON_UNSPECIFIED") => None,
        ("", "MAX_TOKENS") => Some(Ending::OutputLimit),
        ("", word) if is_a_slip(word) => Some(Ending::Malformed(explained(word, &candidate["finishMessage"]))),
        ("", word) => Some(Ending::Refused(explained(word, &candidate["finishMessage"]))),
        (word, _) => Some(Ending::Refused(explained(word, &feedback["blockReasonMessage"]))),
    };
    draft.is_whole |= ending.is_some() || !reason.is_empty() || (!draft.is_streamed && candidate.is_object());
    draft.ending = draft.ending.take().or(ending);
}

/// Whether asking again may help. All other reasons are one filter or another.
fn is_a_slip(finish_reason: &str) -> bool {
    finish_reason.starts_with("MALFORMED")
        || finish_reason.contains("TOOL_CALL")
        || matches!(finish_reason, "OTHER" | "CONTINUATION" | "MISSING_THOUGHT_SIGNATURE")
}
