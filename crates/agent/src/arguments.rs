//! Reads a call's arguments as the model meant them.
//!
//! Models send `"2"` for 2, `5.0` for 5, a list as JSON text, and null for what they leave out. The schema says what
//! was meant. A value that it accepts keeps its meaning, and one that can be read in two ways stays as it is.

#[cfg(test)]
mod tests;

use std::cell::Cell;

use jsonschema::ValidatorMap;
use pinard_types::action::Tool;
use serde_json::{Map, Value, json};

/// Ends a walk through references that lead in a circle.
const MOST_DEPTH: u32 = 100;
/// Ends a walk through alternatives within alternatives, whose number grows exponentially.
const MOST_VISITS: u32 = 200_000;
/// From here on, a float no longer stands for one whole number.
const EXACT_BELOW: f64 = (1_u64 << 53) as f64;

const CUT_OFF: &str =
    "the arguments were cut off, so nothing was done. Send less at a time: write a long file in parts";

/// The arguments of a call of `tool`, with their slips of type converted. The error is for the model to read.
pub fn read_arguments(tool: &Tool, args: &Value) -> Result<Value, String> {
    as_object(args).map(|args| convert(&tool.parameters, args))
}

/// A call's arguments as an object. Some models send none, and some encode them twice.
pub(crate) fn as_object(args: &Value) -> Result<Value, String> {
    let args = match args {
        Value::Null => json!({}),
        Value::String(text) if text.trim().is_empty() => json!({}),
        Value::String(text) => serde_json::from_str(text).map_err(|error| {
            if error.is_eof() { CUT_OFF.into() } else { format!("the arguments are not valid JSON ({error})") }
        })?,
        other => other.clone(),
    };
    if args.is_object() { Ok(args) } else { Err("the arguments must be a JSON object".into()) }
}

/// `value` with its slips of type converted. Whatever else is wrong with it is left for its reader to tell.
pub(crate) fn convert(schema: &Value, value: Value) -> Value {
    let Ok(validators) = jsonschema::validator_map_for(schema) else { return value };
    let walk = Walk { root: schema, validators, visits: Cell::new(0) };
    let converted = walk.convert("#", value.clone(), 0);
    // A walk that was cut short may have missed a second reading.
    if walk.visits.get() > MOST_VISITS { value } else { converted }
}

/// Each `at` is the pointer to a part of the schema, such as `#/properties/title`.
struct Walk<'a> {
    root: &'a Value,
    validators: ValidatorMap,
    visits: Cell<u32>,
}

impl Walk<'_> {
    fn accepts(&self, at: &str, value: &Value) -> bool {
        self.validators.get(at).is_none_or(|validator| validator.is_valid(value))
    }

    fn convert(&self, at: &str, value: Value, depth: u32) -> Value {
        self.visits.set(self.visits.get().saturating_add(1));
        let schema = at.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer)?.as_object());
        let Some(schema) = schema.filter(|_| depth < MOST_DEPTH && self.visits.get() <= MOST_VISITS) else {
            return value;
        };
        let Some(meant) = value.as_str().filter(|_| !self.accepts(at, &value)).and_then(decoded) else {
            return self.convert_within(at, schema, value, depth + 1);
        };
        let meant = self.convert_within(at, schema, meant, depth + 1);
        // Where no text can be right, the faults of what it stands for are the ones to tell.
        let is_of_the_type = !has_type(schema, "string")
            && ((meant.is_array() && has_type(schema, "array")) || (meant.is_object() && has_type(schema, "object")));
        if is_of_the_type || self.accepts(at, &meant) { meant } else { value }
    }

    fn convert_within(&self, at: &str, schema: &Map<String, Value>, value: Value, depth: u32) -> Value {
        let mut value = match value {
            Value::Object(fields) => self.convert_fields(at, schema, fields, depth).into(),
            Value::Array(items) => self.convert_items(at, schema, items, depth).into(),
            // JSON Schema takes 5.0 for an integer, and Rust's types do not.
            Value::Number(_) if wants_integer(schema) => whole(&value).map_or(value, Value::from),
            other => other,
        };
        let reference = schema.get("$ref").and_then(Value::as_str).map(str::to_owned);
        for part in reference.into_iter().chain(listed(at, schema, "allOf")) {
            value = self.convert(&part, value, depth);
        }
        for keyword in ["anyOf", "oneOf"] {
            value = self.convert_by_one_of(&listed(at, schema, keyword), value, depth);
        }
        if schema.contains_key("if") {
            let branch = if self.accepts(&format!("{at}/if"), &value) { "then" } else { "else" };
            value = self.convert(&format!("{at}/{branch}"), value, depth);
        }
        value
    }

    /// Converts only if all the alternatives that can take the value read it alike.
    fn convert_by_one_of(&self, alternatives: &[String], value: Value, depth: u32) -> Value {
        let is_valid = alternatives.iter().any(|at| self.accepts(at, &value));
        let mut readings = alternatives
            .iter()
            .filter(|at| !is_valid || self.accepts(at, &value))
            .filter_map(|at| Some(self.convert(at, value.clone(), depth)).filter(|reading| self.accepts(at, reading)));
        let first = readings.next();
        first.filter(|first| readings.all(|other| other == *first)).unwrap_or(value)
    }

    fn convert_fields(
        &self,
        at: &str,
        schema: &Map<String, Value>,
        fields: Map<String, Value>,
        depth: u32,
    ) -> Map<String, Value> {
        let required = schema.get("required").and_then(Value::as_array);
        let convert = |(name, value): (String, Value)| {
            if schema.get("properties").is_none_or(|properties| properties.get(&name).is_none()) {
                let value = self.convert(&undeclared(at, schema, &name), value, depth);
                return Some((name, value));
            }
            let at = format!("{at}/properties/{}", escaped(&name));
            let is_optional = required.is_none_or(|required| required.iter().all(|it| *it != *name));
            let is_left_out = value.is_null() && is_optional && !self.accepts(&at, &value);
            (!is_left_out).then(|| (name, self.convert(&at, value, depth)))
        };
        fields.into_iter().filter_map(convert).collect()
    }

    fn convert_items(&self, at: &str, schema: &Map<String, Value>, items: Vec<Value>, depth: u32) -> Vec<Value> {
        let (first, rest) = match schema.get("items") {
            Some(Value::Array(_)) => (listed(at, schema, "items"), format!("{at}/additionalItems")),
            _ => (listed(at, schema, "prefixItems"), format!("{at}/items")),
        };
        let convert = |(index, item): (usize, Value)| self.convert(first.get(index).unwrap_or(&rest), item, depth);
        items.into_iter().enumerate().map(convert).collect()
    }
}

/// The value that a text spells, unless that is a text again.
fn decoded(text: &str) -> Option<Value> {
    let value = serde_json::from_str(text).ok().or_else(|| text.trim().to_lowercase().parse().ok().map(Value::Bool))?;
    let is_rounded = Value::is_f64(&value) && value.as_f64().is_some_and(|number| number.abs() >= EXACT_BELOW);
    (!value.is_string() && !is_rounded).then_some(value)
}

fn whole(number: &Value) -> Option<i64> {
    let float = number.as_f64().filter(|_| number.is_f64())?;
    (float.fract() == 0.0 && float.abs() < EXACT_BELOW).then_some(float as i64)
}

fn wants_integer(schema: &Map<String, Value>) -> bool {
    has_type(schema, "integer") && !has_type(schema, "number")
}

fn has_type(schema: &Map<String, Value>, name: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(names)) => names.iter().any(|it| it == name),
        only => only.is_some_and(|it| it == name),
    }
}

/// The pointers to the schemas that `keyword` lists.
fn listed(at: &str, schema: &Map<String, Value>, keyword: &str) -> Vec<String> {
    let count = schema.get(keyword).and_then(Value::as_array).map_or(0, Vec::len);
    (0..count).map(|index| format!("{at}/{keyword}/{index}")).collect()
}

/// The pointer to the schema of a field that `properties` does not name.
fn undeclared(at: &str, schema: &Map<String, Value>, name: &str) -> String {
    let matches = |pattern: &&String| {
        jsonschema::validator_for(&json!({"pattern": pattern})).is_ok_and(|it| it.is_valid(&json!(name)))
    };
    match schema.get("patternProperties").and_then(|patterns| patterns.as_object()?.keys().find(matches)) {
        Some(pattern) => format!("{at}/patternProperties/{}", escaped(pattern)),
        None => format!("{at}/additionalProperties"),
    }
}

fn escaped(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}
