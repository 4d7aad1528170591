//! A request, whatever its wire format.

use serde_json::Value;

/// What the model has been told so far in one conversation.
#[derive(Debug, Clone, Default)]
pub struct Conversation {
    /// From the prompt's `Task: <id>` line.
    pub task: Option<String>,
    pub model: String,
    pub system: String,
    /// The first user message.
    pub prompt: String,
    /// The text of later user messages.
    pub follow_ups: Vec<String>,
    /// The results of the tool calls, oldest first.
    pub tool_results: Vec<String>,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    /// How many times the model has answered.
    pub turn: usize,
    /// The base64 of each picture that it was shown.
    pub pictures: Vec<String>,
    /// How many of its signed pieces of reasoning have come back.
    pub signatures: usize,
    pub(super) call_ids: Vec<String>,
}

impl Conversation {
    /// The result of the latest tool call.
    pub fn last_result(&self) -> Option<&str> {
        self.tool_results.last().map(String::as_str)
    }

    /// Each different `discussion_id` of a thread in the prompt, in order, however its JSON is spaced or escaped.
    pub fn discussion_ids(&self) -> Vec<String> {
        let mut ids = Vec::new();
        for after in self.prompt.split("discussion_id").skip(1) {
            let value = after.trim_start_matches(['"', '\\', ':', ' ']);
            let id: String = value.chars().take_while(char::is_ascii_hexdigit).collect();
            if (id.len() == 40 || id.parse::<u64>().is_ok()) && !ids.contains(&id) {
                ids.push(id);
            }
        }
        ids
    }

    pub(super) fn hear(&mut self, text: String) {
        if self.turn == 0 && self.task.is_none() {
            self.task = text.lines().find_map(|line| line.trim().strip_prefix("Task: ")).map(|id| id.trim().into());
        }
        match self.turn {
            0 if self.prompt.is_empty() => self.prompt = text,
            0 => self.prompt.extend(["\n", &text]),
            _ => self.follow_ups.extend(Some(text).filter(|text| !text.is_empty())),
        }
    }
}

/// The text of a `content`: a string, or a list of parts.
pub(super) fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        _ => items(content).iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n"),
    }
}

/// The items of a list; anything else has none.
pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Both providers want tool names and ids in these characters.
pub(super) fn identifier(value: &Value, max_length: usize) -> Option<String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    value.as_str().filter(|name| (1..=max_length).contains(&name.len()) && name.chars().all(allowed)).map(str::to_owned)
}

/// Text, or anything else as JSON, in two deltas.
pub(super) fn halves(value: &Value) -> [String; 2] {
    let mut first = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let second = first.split_off(first.floor_char_boundary(first.len() / 2));
    [first, second]
}
