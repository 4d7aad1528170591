//! Reading a journal as plain JSON lines, with none of the engine's code.

use std::path::Path;

use serde_json::Value;

#[derive(Clone, Default)]
pub struct Journal(pub Vec<Value>);

impl Journal {
    /// A line that is being written is left out.
    pub fn read(path: &Path) -> Self {
        let text = std::fs::read_to_string(path).unwrap_or_default();
        Self(text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
    }

    pub fn records(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |record| record["type"] == kind)
    }

    /// The task of every start of a step, restarts included.
    pub fn starts(&self) -> Vec<&str> {
        self.records("requested").map(|record| record["task"].as_str().unwrap()).collect()
    }

    /// The starts of the present process's steps that have not ended.
    pub fn pending(&self) -> Vec<&Value> {
        let mut pending: Vec<&Value> = vec![];
        for record in &self.0 {
            match record["type"].as_str() {
                Some("requested") => pending.push(record),
                Some("finished" | "cancelled") => pending.retain(|start| start["step"] != record["step"]),
                Some("ended") => pending.clear(),
                _ => {}
            }
        }
        pending
    }

    /// What the first process returned.
    pub fn result(&self) -> Option<&Value> {
        self.records("ended").next()?.get("completed")
    }
}
