//! The gates that a model has been shown. Its answer is for one of those, even if it does not say so.

use std::collections::HashMap;

use parking_lot::Mutex;
use pinard_types::RunId;
use serde_json::Value;

/// A gate's id for each run.
#[derive(Default)]
pub struct ShownGates(Mutex<HashMap<String, String>>);

impl ShownGates {
    /// Takes note of each gate in events or a result. An event, which nobody asked for, replaces no earlier gate.
    pub(super) fn notice(&self, value: &Value) {
        match (value["gate_id"].as_str(), value["run"].as_str(), value["id"].as_str()) {
            (Some(gate), Some(run), _) => _ = self.0.lock().entry(run.into()).or_insert(gate.into()),
            (Some(gate), None, Some(run)) => _ = self.0.lock().insert(run.into(), gate.into()),
            _ => {}
        }
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.notice(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.notice(field)),
            _ => {}
        }
    }

    pub(super) fn of(&self, run: &RunId) -> Option<String> {
        self.0.lock().get(run.as_str()).cloned()
    }

    pub(super) fn forget(&self, run: &RunId) {
        self.0.lock().remove(run.as_str());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_look_at_the_run_moves_an_answer_on_to_a_later_gate() {
        let (shown, run) = (ShownGates::default(), "deploy".parse().unwrap());
        let event = |gate| json!({"id": "deploy/breakpoint", "run": "deploy", "gate_id": gate});
        shown.notice(&json!({"events": [event("1"), event("2")]}));
        assert_eq!(shown.of(&run).unwrap(), "1");
        shown.notice(&json!({"runs": [{"id": "deploy", "gate_id": "2"}]}));
        assert_eq!(shown.of(&run).unwrap(), "2");
    }
}
