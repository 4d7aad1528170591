//! Makes whole transcript entries from the pieces that an agent sends.

use std::collections::HashMap;

use pinard_types::{TranscriptEntry, text::bounded};
use serde_json::json;

use super::event::{Kind, Progress, ToolUpdate};
use crate::{EndedCall, Repeated, Repeats, mcp::SERVER};

const TEXT_LIMIT: usize = 50_000;

pub(super) struct TranscriptWriter {
    /// Our own tools. Their calls are written down where they arrive, whatever the agent tells of them.
    ours: Vec<String>,
    said: String,
    calls: HashMap<String, Call>,
    /// How often a call began while no other was open, which is as near as the protocol comes to a model's turns.
    pub rounds: u32,
    /// The agent's own call that the last update ended.
    ended: Option<Ended>,
}

/// A call of one of the agent's own tools that is over.
pub(super) struct Ended {
    pub name: String,
    known: ToolUpdate,
    failed: bool,
}

impl Ended {
    pub fn count(&self, repeats: &mut Repeats, turn: u64) -> Option<Repeated> {
        let Self { name, known, failed } = self;
        // Some agents give no arguments, and put them in the title.
        let args = &known.args.clone().unwrap_or_else(|| json!(known.title));
        let answer = known.output.as_deref().unwrap_or_default();
        let had_effect = match known.kind {
            Some(Kind::Reads) => false,
            Some(Kind::Edits) => !failed,
            Some(Kind::Other) | None => true,
        };
        repeats.note(turn, EndedCall { name, args, answer, failed: *failed, had_effect })
    }
}

#[derive(Default)]
struct Call {
    known: ToolUpdate,
    is_written: bool,
    is_over: bool,
}

impl TranscriptWriter {
    pub fn new(ours: Vec<String>) -> Self {
        Self { ours, said: String::new(), calls: HashMap::new(), rounds: 0, ended: None }
    }

    pub fn hear(&mut self, piece: &str) {
        self.said += piece;
    }

    /// What was said since the last time.
    pub fn take_said(&mut self) -> Option<String> {
        let said = std::mem::take(&mut self.said);
        (!said.trim().is_empty()).then(|| bounded(&said, TEXT_LIMIT))
    }

    /// The entries that this update completes.
    pub fn note(&mut self, update: ToolUpdate) -> Vec<TranscriptEntry> {
        if !self.calls.contains_key(&update.id) && self.calls.values().all(|call| call.is_over) {
            self.rounds += 1;
        }
        let call = self.calls.entry(update.id).or_default();
        if call.is_over {
            return vec![];
        }
        let known = &mut call.known;
        known.name = update.name.or(known.name.take());
        known.title = update.title.or(known.title.take());
        known.kind = update.kind.or(known.kind);
        known.args = update.args.or(known.args.take());
        known.output = update.output.or(known.output.take());
        if let Some(more) = update.more_output {
            known.output.get_or_insert_default().push_str(&more);
        }
        call.is_over = matches!(update.progress, Progress::Done | Progress::Failed);
        if update.progress == Progress::Announced {
            return vec![];
        }
        let mut entries = vec![];
        if !is_ours(&call.known, &self.ours) {
            entries.extend(call.start());
            entries.extend(call.is_over.then(|| TranscriptEntry::ToolResult {
                name: call.name(),
                text: bounded(call.known.output.as_deref().unwrap_or_default(), TEXT_LIMIT),
                is_error: update.progress == Progress::Failed,
            }));
            let failed = update.progress == Progress::Failed;
            self.ended = call.is_over.then(|| Ended { name: call.name(), known: call.known.clone(), failed });
        }
        if call.is_over {
            call.known = ToolUpdate::default();
        }
        entries
    }

    /// The agent's own call that the last update ended, if it ended one.
    pub fn take_ended(&mut self) -> Option<Ended> {
        self.ended.take()
    }

    /// Closes the calls that a turn left open, and gives those that were never written down.
    pub fn end_turn(&mut self) -> Vec<TranscriptEntry> {
        let open = self.calls.drain().map(|(_, call)| call).filter(|call| !call.is_over);
        open.filter(|call| !is_ours(&call.known, &self.ours)).filter_map(|mut call| call.start()).collect()
    }
}

impl Call {
    fn name(&self) -> String {
        bounded(self.known.name.as_deref().or(self.known.title.as_deref()).unwrap_or("tool"), 1000)
    }

    fn start(&mut self) -> Option<TranscriptEntry> {
        let args = self.known.args.clone().unwrap_or(json!({}));
        let is_new = !std::mem::replace(&mut self.is_written, true);
        is_new.then(|| TranscriptEntry::ToolCall { name: self.name(), args })
    }
}

/// Each agent has its own label: `mcp__pinard__reply`, `pinard: reply` or `reply(...)`.
fn is_ours(call: &ToolUpdate, ours: &[String]) -> bool {
    let names = |label: &String, tool: &String| {
        let joined = label.strip_suffix(tool).map(|server| server.trim_end_matches(['_', '.', '/', ':', ' ']));
        joined.is_some_and(|server| server.ends_with(SERVER) && !server.contains(' '))
            || label.strip_prefix(tool).is_some_and(|arguments| arguments.starts_with('('))
    };
    call.name.iter().chain(&call.title).any(|label| ours.iter().any(|tool| names(label, tool)))
}
