//! Makes a value from a schema, for a dry run.

use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Map, Value, json};

/// How many values one sample may have, so that a schema that holds itself or asks for millions still ends.
const BUDGET: usize = 20_000;
const DEEPEST: usize = 24;

/// The `const` or first `enum` value, `true`, the `maximum` or else 100, `"x"`, every property, one item per array;
/// adjusted to the schema's other limits.
pub fn sample(schema: &Value) -> Value {
    Sampler { root: schema, budget: BUDGET }.value(schema, 0, 0)
}

struct Sampler<'a> {
    root: &'a Value,
    budget: usize,
}

impl Sampler<'_> {
    /// `variant` tells the items of one array apart, where they must differ.
    fn value(&mut self, schema: &Value, depth: usize, variant: usize) -> Value {
        self.budget = self.budget.saturating_sub(1);
        if depth > 2 * DEEPEST || self.budget == 0 {
            return Value::Null;
        }
        if let Some(value) = schema.get("const") {
            return value.clone();
        }
        if let Some(values) = schema["enum"].as_array().filter(|values| !values.is_empty()) {
            let fitting: Vec<_> = values.iter().filter(|value| has_type(schema, value)).collect();
            return fitting.get(variant % fitting.len().max(1)).map_or(&values[0], |value| value).clone();
        }
        if let Some(value) = self.combined(schema, depth, variant) {
            return value;
        }
        match type_of(schema).unwrap_or(if depth == 0 { "object" } else { "string" }) {
            "object" => self.object(schema, depth, variant),
            "array" => self.array(schema, depth),
            "integer" => number(schema, true, variant),
            "number" => number(schema, false, variant),
            "boolean" => Value::Bool(variant.is_multiple_of(2)),
            "null" => Value::Null,
            _ => Value::String(text(schema, variant)),
        }
    }

    /// For a schema that is made of others.
    fn combined(&mut self, schema: &Value, depth: usize, variant: usize) -> Option<Value> {
        let keyword = ["$ref", "allOf", "oneOf", "anyOf"].into_iter().find(|keyword| schema.get(keyword).is_some())?;
        let mut rest = schema.as_object()?.clone();
        let parts = match rest.remove(keyword)? {
            Value::String(pointer) => vec![self.root.pointer(pointer.trim_start_matches('#'))?.clone()],
            Value::Array(parts) => parts,
            _ => return None,
        };
        let mut make = |parts: &[Value]| self.value(&parts.iter().fold(rest.clone(), merge).into(), depth + 1, variant);
        if matches!(keyword, "$ref" | "allOf") {
            return Some(make(&parts));
        }
        let choices: Vec<_> = parts.chunks(1).map(make).collect();
        let validator = jsonschema::validator_for(schema).ok();
        let valid = choices.iter().find(|choice| validator.as_ref().is_some_and(|it| it.is_valid(choice)));
        valid.or(choices.first()).cloned()
    }

    fn object(&mut self, schema: &Value, depth: usize, variant: usize) -> Value {
        let required: Vec<_> = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let mut object = Map::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            if *property != false && (depth < DEEPEST || required.contains(&name.as_str())) {
                object.insert(name.clone(), self.value(property, depth + 1, variant));
            }
        }
        let fillers = (object.len()..count(schema, "minProperties").unwrap_or(0)).map(|number| format!("x{number}"));
        for name in required.into_iter().map(String::from).chain(fillers) {
            object.entry(name).or_insert_with(|| self.value(&schema["additionalProperties"], depth + 1, variant));
        }
        Value::Object(object)
    }

    fn array(&mut self, schema: &Value, depth: usize) -> Value {
        let first = schema["prefixItems"].as_array().map_or(&[][..], Vec::as_slice);
        let usual = usize::from(depth < DEEPEST && schema["items"] != false).max(first.len());
        let length = count(schema, "minItems").unwrap_or(0).max(usual).min(count(schema, "maxItems").unwrap_or(BUDGET));
        let others = schema.get("items").unwrap_or(&schema["contains"]);
        let variant = |index| if schema["uniqueItems"] == true { index } else { 0 };
        (0..length).map(|index| self.value(first.get(index).unwrap_or(others), depth + 1, variant(index))).collect()
    }
}

fn merge(mut schema: Map<String, Value>, other: &Value) -> Map<String, Value> {
    for (keyword, value) in other.as_object().into_iter().flatten() {
        match (schema.get_mut(keyword), value) {
            (Some(Value::Object(ours)), Value::Object(theirs)) => ours.extend(theirs.clone()),
            (Some(Value::Array(ours)), Value::Array(theirs)) if keyword == "required" => ours.extend(theirs.clone()),
            _ => _ = schema.insert(keyword.clone(), value.clone()),
        }
    }
    schema
}

fn names(schema: &Value) -> Vec<&str> {
    let names = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    names.iter().filter_map(Value::as_str).collect()
}

/// The first type but null, or the one that the keywords are about.
fn type_of(schema: &Value) -> Option<&str> {
    let hints = [("properties", "object"), ("required", "object"), ("items", "array")];
    let mut hints = hints.into_iter().chain([("minimum", "number"), ("maximum", "number")]);
    let named = names(schema).into_iter().min_by_key(|&name| name == "null");
    named.or_else(|| hints.find(|(keyword, _)| schema.get(keyword).is_some()).map(|(_, name)| name))
}

fn has_type(schema: &Value, value: &Value) -> bool {
    let is = |name: &&str| match value {
        Value::Null => *name == "null",
        Value::Bool(_) => *name == "boolean",
        Value::Number(number) => *name == "number" || (*name == "integer" && !number.is_f64()),
        Value::String(_) => *name == "string",
        Value::Array(_) => *name == "array",
        Value::Object(_) => *name == "object",
    };
    schema.get("type").is_none() || names(schema).iter().any(is)
}

fn count(schema: &Value, keyword: &str) -> Option<usize> {
    schema[keyword].as_u64().map(|count| count.min(BUDGET as u64) as usize)
}

fn number(schema: &Value, whole: bool, variant: usize) -> Value {
    let limit = |keyword: &str| schema[keyword].as_f64();
    let (above, below) = (limit("exclusiveMinimum"), limit("exclusiveMaximum"));
    let fits = |number: &f64| {
        limit("minimum").is_none_or(|least| *number >= least)
            && limit("maximum").is_none_or(|most| *number <= most)
            && above.is_none_or(|above| *number > above)
            && below.is_none_or(|below| *number < below)
    };
    let (low, high) = (limit("minimum").or(above), limit("maximum").or(below));
    let unit = limit("multipleOf").or(whole.then_some(1.0));
    let near = |wish: f64| {
        let (base, unit) = unit.map_or((wish, 1.0), |unit| ((wish / unit).floor() * unit, unit));
        let spread = 0..=variant as i32 + 1;
        spread.clone().map(|steps| -steps).chain(spread.skip(1)).map(move |steps| base + f64::from(steps) * unit)
    };
    let middle = low.zip(high).map(|(low, high)| low.midpoint(high));
    let wishes = [limit("maximum"), Some(100.0), high, low, middle].into_iter().flatten();
    let number = wishes.flat_map(near).filter(fits).nth(variant).unwrap_or(100.0);
    if number.fract() == 0.0 && number.abs() < 9e15 { json!(number as i64) } else { json!(number) }
}

fn text(schema: &Value, variant: usize) -> String {
    let mut text = String::new();
    match schema["pattern"].as_str().and_then(|pattern| regex_syntax::parse(pattern).ok()) {
        Some(pattern) => shortest_match(&pattern, &mut text),
        None if variant > 0 => text = format!("x{variant}"),
        None => text = "x".into(),
    }
    let filler = text.chars().last().unwrap_or('x');
    let length = text.chars().count().max(count(schema, "minLength").unwrap_or(0));
    text.chars()
        .chain(std::iter::repeat(filler))
        .take(length.min(count(schema, "maxLength").unwrap_or(BUDGET)))
        .collect()
}

fn shortest_match(pattern: &Hir, text: &mut String) {
    match pattern.kind() {
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let holds = |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
            text.extend("xa1X ".chars().find(holds).or(class.iter().next().map(|range| range.start())));
        }
        HirKind::Repetition(repetition) => {
            let mut once = String::new();
            shortest_match(&repetition.sub, &mut once);
            text.push_str(&once.repeat((repetition.min as usize).min(BUDGET / once.len().max(1))));
        }
        HirKind::Capture(capture) => shortest_match(&capture.sub, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| shortest_match(part, text)),
        HirKind::Alternation(choices) => choices.iter().take(1).for_each(|choice| shortest_match(choice, text)),
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
    }
}
