//! A reply while it arrives, and what it amounts to.

use std::collections::{HashMap, HashSet};

use pinard_types::{
    Usage,
    model::{BYTES_PER_TOKEN, Reply, ToolCall},
};
use serde_json::{Value, json};

use super::turns::{OWN_ID, StoredPart, StoredReasoning};

#[derive(Default)]
pub(super) struct PartialReply {
    pub parts: Vec<Part>,
    /// Where in `parts` each of the stream's indices is.
    slots: HashMap<u64, usize>,
    pub usage: Usage,
    /// Input and output together, if the provider says. Some say nothing else.
    pub total_tokens: u64,
    /// The output was counted only when the reply began.
    pub is_output_provisional: bool,
    /// Why the model stopped, once the provider has said.
    pub ending: Option<Ending>,
    /// The provider has marked the end, so nothing is missing.
    pub is_whole: bool,
    /// Nothing more will come.
    pub is_closed: bool,
    /// It comes as events, and not as one document.
    pub is_streamed: bool,
}

pub(super) enum Part {
    Text(String),
    /// Reasoning, which goes back as it came.
    Opaque(Value),
    /// Text in a block that goes back as it came.
    Signed {
        text: String,
        block: Value,
    },
    /// `args` is JSON, or the start of it.
    Call {
        id: String,
        name: String,
        args: String,
        extra: Value,
    },
}

#[derive(Debug, PartialEq)]
pub(super) enum Ending {
    OutputLimit,
    /// The request and the reply together have filled the model's context.
    WindowFull,
    /// With the provider's reason.
    Refused(String),
    /// With the provider's word for it.
    Malformed(String),
    /// An error in place of the rest, as `{"error": ...}`.
    Error(Value),
}

impl Part {
    pub fn call(id: &Value, name: &Value, args: &Value, extra: Value) -> Self {
        let [id, name] = [id, name].map(|text| text.as_str().unwrap_or_default().to_owned());
        Self::Call { id, name, args: json_text(args), extra }
    }
}

/// Arguments as text. Formats differ in whether they come so, and servers from their format.
pub(super) fn json_text(args: &Value) -> String {
    match args {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

impl PartialReply {
    /// Starts the part that later events name by `index`.
    pub fn open(&mut self, index: u64, part: Part) {
        self.slots.insert(index, self.parts.len());
        self.parts.push(part);
    }

    pub fn at(&mut self, index: u64) -> Option<&mut Part> {
        self.parts.get_mut(*self.slots.get(&index)?)
    }

    /// Adds to the text that came last.
    pub fn say(&mut self, more: &str) {
        match self.parts.last_mut() {
            Some(Part::Text(text)) => text.push_str(more),
            _ if more.is_empty() => {}
            _ => self.parts.push(Part::Text(more.into())),
        }
    }

    /// Adds to a text field of the one opaque part, which stands before all others.
    pub fn think(&mut self, field: &str, more: &str) {
        append(&mut self.reasoning()[field], more);
    }

    /// The one opaque part of a format that has its reasoning in fields of the message.
    pub fn reasoning(&mut self) -> &mut Value {
        if !matches!(self.parts.first(), Some(Part::Opaque(_))) {
            self.parts.insert(0, Part::Opaque(json!({})));
            self.slots.values_mut().for_each(|slot| *slot += 1);
        }
        match &mut self.parts[0] {
            Part::Opaque(fields) => fields,
            _ => unreachable!("it was just put there"),
        }
    }

    pub fn close(&mut self) {
        (self.is_whole, self.is_closed) = (true, true);
    }

    /// What the reply has cost, and whether any of that is an estimate.
    ///
    /// Most providers count only at the end, and bill a reply that broke off all the same.
    pub fn cost(&self, estimated_input: u64) -> (Usage, bool) {
        let bytes = self.parts.iter().map(|part| match part {
            Part::Text(text) | Part::Signed { text, .. } | Part::Call { args: text, .. } => text.len(),
            Part::Opaque(block) => block.to_string().len(),
        });
        let written = bytes.sum::<usize>().div_ceil(BYTES_PER_TOKEN) as u64;
        let (mut usage, rest) = (self.usage, |side: u64| self.total_tokens.checked_sub(side).filter(|it| *it > 0));
        let lacks_input = usage.input_tokens == 0;
        let lacks_output = !self.is_whole || self.is_output_provisional || (usage.output_tokens == 0 && written > 0);
        if lacks_output {
            let counted = rest(usage.input_tokens).filter(|_| !lacks_input && self.is_whole);
            usage.output_tokens = counted.unwrap_or(usage.output_tokens.max(written));
        }
        if lacks_input {
            let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
            usage.input_tokens = rest(usage.output_tokens).unwrap_or(estimated_input).max(cached);
        }
        (usage, lacks_input || lacks_output)
    }

    /// The reply's content, without its cost. `source` and `prefix` say who wrote it after what.
    pub fn into_reply(mut self, source: String, prefix: String) -> Reply {
        let is_cut_off = self.ending == Some(Ending::OutputLimit);
        self.parts.retain(|part| !matches!(part, Part::Text(text) if text.trim().is_empty()));
        // Providers refuse reasoning that led to nothing.
        while self.parts.pop_if(|part| matches!(part, Part::Opaque(_))).is_some() {}
        let (mut said, mut calls, mut parts, mut ids) = (String::new(), Vec::new(), Vec::new(), HashSet::new());
        let count = self.parts.iter().filter(|part| matches!(part, Part::Call { .. })).count();
        for part in self.parts {
            if !matches!(part, Part::Text(_) | Part::Signed { .. }) && !said.is_empty() && !said.ends_with("\n\n") {
                said.push_str("\n\n");
            }
            parts.push(match part {
                Part::Text(text) => {
                    said.push_str(&text);
                    StoredPart::Text(text)
                }
                Part::Signed { text, block } => {
                    said.push_str(&text);
                    StoredPart::Opaque(block)
                }
                Part::Opaque(block) => StoredPart::Opaque(block),
                Part::Call { mut id, name, args, extra } => {
                    if id.is_empty() || !ids.insert(id.clone()) {
                        id = format!("{OWN_ID}{prefix:.8}_{}", calls.len());
                    }
                    let args = arguments(args, is_cut_off && calls.len() + 1 == count);
                    calls.push(ToolCall { id, name, args, signatures: vec![] });
                    StoredPart::Call(extra)
                }
            });
        }
        let is_plain = parts.iter().all(|part| matches!(part, StoredPart::Text(_) | StoredPart::Call(Value::Null)));
        let is_empty = said.trim().is_empty() && calls.is_empty();
        let reasoning = (!is_plain && !is_empty).then(|| json!(StoredReasoning { source, prefix, parts }));
        Reply { text: said.trim_end().to_owned(), calls, reasoning, ..Reply::default() }
    }
}

/// Adds to a field's text.
pub(super) fn append(field: &mut Value, more: &str) {
    match field {
        Value::String(text) => text.push_str(more),
        _ => *field = more.into(),
    }
}

/// What is not JSON stays text, so that the model can be told about that very call.
fn arguments(text: String, is_cut_off: bool) -> Value {
    match serde_json::from_str::<Value>(&text) {
        // A provider may close the JSON of half a call. Left open, it is not taken for a whole one.
        Ok(args) if is_cut_off => args.to_string().strip_suffix('}').unwrap_or("{").into(),
        Ok(args) => args,
        Err(_) if !text.trim().is_empty() => text.into(),
        Err(_) if is_cut_off => "{".into(),
        Err(_) => json!({}),
    }
}
