//! From a breakpoint's payload to a question and its options.

use pinard_types::Gate;
use serde_json::Value;

use super::fields::{Fields, text};

pub fn gate(definition: &Value, args: &Value) -> Gate {
    let (own, metadata) = (&definition["breakpoint"], &definition["metadata"]);
    let fields = Fields(vec![&own["payload"], &metadata["payload"], own, definition, args]);
    let title = fields.text(&["title", "label"]);
    let question = text(&own["payload"]).or_else(|| fields.text(&["question", "message", "prompt", "description"]));
    let label = |option| text(option).or_else(|| Fields(vec![option]).text(&["label", "title", "name", "value", "id"]));
    let options = fields.get(&["options", "choices"]).as_array().into_iter().flatten().filter_map(label);
    let options = options.map(|option| option.trim().to_owned()).collect();
    match question {
        Some(question) => Gate::new(title, question, options),
        None => Gate::new(None, title.unwrap_or_else(|| "May the run go on?".into()), options),
    }
}
