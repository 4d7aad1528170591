//! What one run may use. Going over a limit fails that run, and no other.

use std::time::Duration;

use serde_json::Value;

/// Steps in one run.
pub const MAX_STEPS: usize = 125_000;
/// How long a process may compute without waiting for a step.
pub const MAX_COMPUTE_TIME: Duration = Duration::from_secs(5);
/// A process's heap.
pub const MAX_MEMORY_BYTES: usize = 256 << 20;
/// A process's call stack.
pub const MAX_STACK_BYTES: usize = 8 << 20;
/// One value as JSON: inputs, arguments, a definition or a result.
pub const MAX_VALUE_BYTES: usize = 16 << 20;
/// How deeply a value may nest. The journal's reader gives up at 128.
pub const MAX_VALUE_DEPTH: usize = 100;
/// All that a process logs. Going over it only ends the logging.
pub const MAX_LOG_BYTES: usize = 16 << 20;

/// The limits that an engine can be given other values for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub steps: usize,
    pub compute_time: Duration,
    pub memory_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { steps: MAX_STEPS, compute_time: MAX_COMPUTE_TIME, memory_bytes: MAX_MEMORY_BYTES }
    }
}

/// The value as JSON, or why a journal cannot hold it.
pub(crate) fn to_json(what: &str, value: &Value) -> Result<String, String> {
    if is_deeper(value, MAX_VALUE_DEPTH) {
        return Err(too_deep(what));
    }
    let json = value.to_string();
    if json.len() > MAX_VALUE_BYTES {
        return Err(too_large(what));
    }
    Ok(json)
}

/// Reads JSON that a process made, or says why a journal cannot hold it.
pub(crate) fn from_json(what: &str, json: &str) -> Result<Value, String> {
    if json.len() > MAX_VALUE_BYTES {
        return Err(too_large(what));
    }
    serde_json::from_str(json).ok().filter(|value| !is_deeper(value, MAX_VALUE_DEPTH)).ok_or_else(|| too_deep(what))
}

fn too_large(what: &str) -> String {
    format!("{what} cannot be larger than {} MiB; keep the data in a file and pass its path", MAX_VALUE_BYTES >> 20)
}

fn too_deep(what: &str) -> String {
    format!("{what} cannot be nested more than {MAX_VALUE_DEPTH} levels deep")
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(|item| is_deeper(item, levels - 1)),
        Value::Object(fields) => levels == 0 || fields.values().any(|field| is_deeper(field, levels - 1)),
        _ => false,
    }
}
