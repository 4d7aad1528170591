//! A conversation as a provider will take it, whatever the format.

use pinard_types::model::{Image, Message, Request, ToolCall};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// Starts the id of a call that came without one.
pub(super) const OWN_ID: &str = "pinard_";

#[derive(Serialize)]
pub(super) enum Turn<'a> {
    User(String),
    Assistant(Vec<Piece>),
    Results(Vec<Answer<'a>>),
}

/// A part of what the model said.
#[derive(Serialize)]
pub(super) enum Piece {
    Text(String),
    /// Goes back as it came.
    Opaque(Value),
    /// `extra` has the fields that came with the call and go back with it.
    Call {
        id: String,
        name: String,
        args: Value,
        extra: Value,
    },
}

#[derive(Serialize)]
pub(super) struct Answer<'a> {
    pub id: &'a str,
    pub name: String,
    pub text: &'a str,
    pub images: &'a [Image],
}

/// What is kept in a reply's `reasoning`: its parts in their order, which a signature may cover.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredReasoning {
    /// The format and the model. No other can read it.
    pub source: String,
    /// A digest of all that the model had been sent.
    pub prefix: String,
    pub parts: Vec<StoredPart>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StoredPart {
    Text(String),
    Opaque(Value),
    /// The turn's next call, with its extra fields.
    Call(Value),
}

/// Who reads the conversation.
pub(super) struct Reader {
    pub source: String,
    /// Claude refuses a signed block once anything before it has changed: the system prompt, a tool or a message.
    pub binds_reasoning: bool,
    /// What of a call's `signatures` it wants back.
    pub from_signature: fn(&Value) -> Option<StoredPart>,
}

/// The turns to send, and their digest.
pub(super) fn prepare<'a>(request: &'a Request, reader: &Reader) -> (Vec<Turn<'a>>, String) {
    let mut digest = Sha256::new_with_prefix(json!([request.system, request.tools]).to_string());
    let hex = |digest: &Sha256| format!("{:x}", digest.clone().finalize());
    let (mut turns, mut last_calls): (_, &[ToolCall]) = (Vec::new(), &[]);
    // The chat templates of many open models refuse two user messages in a row.
    for group in request.messages.chunk_by(|one, next| said(one).and(said(next)).is_some()) {
        let turn = match &group[0] {
            Message::User { .. } => Turn::User(group.iter().filter_map(said).collect::<Vec<_>>().join("\n\n")),
            Message::Assistant { text, calls, reasoning } => {
                last_calls = calls;
                let kept = reasoning.as_ref().and_then(|it| StoredReasoning::deserialize(it).ok());
                let kept = kept.filter(|it| it.source == reader.source);
                let kept = kept.filter(|it| !reader.binds_reasoning || it.prefix == hex(&digest));
                Turn::Assistant(pieces(kept.map_or_else(|| plain(text, calls, reader), |it| it.parts), calls))
            }
            Message::Tool { results } => {
                let answers = results.iter().map(|result| Answer {
                    id: &result.call_id,
                    name: last_calls.iter().find(|call| call.id == result.call_id).map(valid_name).unwrap_or_default(),
                    text: if result.text.trim().is_empty() { "(no output)" } else { &result.text },
                    images: &result.images,
                });
                Turn::Results(answers.collect())
            }
        };
        digest.update(json!(turn).to_string());
        turns.push(turn);
    }
    (turns, hex(&digest))
}

fn said(message: &Message) -> Option<&str> {
    match message {
        Message::User { text } => Some(text),
        _ => None,
    }
}

/// A turn without its `reasoning`. Providers refuse an empty one, even where their own model made it.
fn plain(text: &str, calls: &[ToolCall], reader: &Reader) -> Vec<StoredPart> {
    let mut parts = match (text.trim().is_empty(), calls.is_empty()) {
        (false, _) => vec![StoredPart::Text(text.into())],
        (true, true) => vec![StoredPart::Text("(no reply)".into())],
        (true, false) => vec![],
    };
    for call in calls {
        let signatures = call.signatures.iter().filter_map(|text| serde_json::from_str(text).ok());
        let mut extra = Value::Null;
        for part in signatures.filter_map(|signature: Value| (reader.from_signature)(&signature)) {
            match part {
                StoredPart::Call(fields) if extra.is_null() => extra = fields,
                StoredPart::Call(_) => {}
                other => parts.insert(0, other),
            }
        }
        parts.push(StoredPart::Call(extra));
    }
    parts
}

fn pieces(parts: Vec<StoredPart>, calls: &[ToolCall]) -> Vec<Piece> {
    let mut calls = calls.iter();
    let piece = |part| match part {
        StoredPart::Text(text) => Some(Piece::Text(text)),
        StoredPart::Opaque(block) => Some(Piece::Opaque(block)),
        StoredPart::Call(extra) => calls.next().map(|call| {
            // Providers refuse arguments that are no object, even where their own model made them.
            let args = if call.args.is_object() { call.args.clone() } else { json!({}) };
            Piece::Call { id: call.id.clone(), name: valid_name(call), args, extra }
        }),
    };
    parts.into_iter().filter_map(piece).collect()
}

/// Providers refuse any other name, even in a call that their own model made.
fn valid_name(call: &ToolCall) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let is_valid = (1..=64).contains(&call.name.len()) && call.name.chars().all(is_allowed);
    if is_valid { call.name.clone() } else { "invalid_name".into() }
}
