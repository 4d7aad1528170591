//! Makes a schema valid by leaving out the pieces that are not, such as `type: 'any'`. The SDK never checks one.
//!
//! What remains means the same in draft 7, which authors write, and in 2020-12, which validators assume.

use serde_json::{Map, Value, json};

const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];

/// The schema without its invalid pieces.
pub fn fix(schema: &Value) -> Value {
    fix_within(schema, schema)
}

fn fix_within(schema: &Value, root: &Value) -> Value {
    let fields = match schema {
        Value::Object(fields) => fields,
        Value::Bool(_) => return schema.clone(),
        // Short for `{type: …}`.
        Value::String(_) => return fix_within(&json!({"type": schema}), root),
        _ => return json!({}),
    };
    let fixed = fields.iter().filter_map(|(key, value)| Some((key.clone(), keyword(key, value, root)?)));
    let mut fixed: Map<_, _> = fixed.collect();
    // OpenAPI's way to allow null.
    if let (Some(Value::Bool(true)), Some(Value::String(name))) = (fields.get("nullable"), fixed.get("type"))
        && name != "null"
    {
        fixed.insert("type".into(), json!([name, "null"]));
    }
    Value::Object(fixed)
}

fn keyword(key: &str, value: &Value, root: &Value) -> Option<Value> {
    let inner = |schema| fix_within(schema, root);
    let list = || value.as_array().filter(|list| !list.is_empty());
    let is_valid = match key {
        "type" => return types(value),
        "properties" | "patternProperties" | "$defs" | "definitions" | "dependentSchemas" => {
            let schemas = value.as_object()?.iter().filter(|(name, _)| key != "patternProperties" || is_pattern(name));
            return Some(schemas.map(|(name, schema)| (name.clone(), inner(schema))).collect());
        }
        "items" if value.is_array() => return Some(json!({"anyOf": list()?.iter().map(inner).collect::<Value>()})),
        "items"
        | "additionalProperties"
        | "contains"
        | "propertyNames"
        | "not"
        | "if"
        | "then"
        | "else"
        | "unevaluatedItems"
        | "unevaluatedProperties" => return Some(inner(value)),
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => return Some(list()?.iter().map(inner).collect()),
        "required" => return Some(distinct(value.as_array()?.iter().filter(|name| name.is_string()).cloned())),
        "enum" => return Some(distinct(list()?.iter().cloned())),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        "multipleOf" => value.as_f64().is_some_and(|number| number > 0.0),
        "minItems" | "maxItems" | "minLength" | "maxLength" | "minProperties" | "maxProperties" | "minContains"
        | "maxContains" => value.is_u64(),
        "pattern" => value.as_str().is_some_and(is_pattern),
        "title" | "description" | "format" | "$comment" | "contentEncoding" | "contentMediaType" => value.is_string(),
        "uniqueItems" | "readOnly" | "writeOnly" | "deprecated" => value.is_boolean(),
        "examples" => value.is_array(),
        "dependencies" | "dependentRequired" => jsonschema::validator_for(&json!({key: value})).is_ok(),
        "$ref" => value.as_str()?.strip_prefix('#').is_some_and(|pointer| root.pointer(pointer).is_some()),
        "additionalItems" => false,
        // `$schema` and `$id` would change how the rest is read. Other unknown keywords still tell an agent something.
        other => !other.starts_with('$'),
    };
    is_valid.then(|| value.clone())
}

/// None if one of the names is unknown, since the type may then be anything.
fn types(value: &Value) -> Option<Value> {
    let known = |name: &Value| match name {
        Value::Null => Some(json!("null")),
        _ => {
            TYPES.into_iter().find(|it| name.as_str().is_some_and(|name| name.eq_ignore_ascii_case(it))).map(Into::into)
        }
    };
    match value {
        Value::Array(names) if !names.is_empty() => {
            Some(distinct(names.iter().map(known).collect::<Option<Vec<_>>>()?))
        }
        Value::String(_) => known(value),
        _ => None,
    }
}

fn is_pattern(pattern: &str) -> bool {
    jsonschema::validator_for(&json!({"pattern": pattern})).is_ok()
}

fn distinct(values: impl IntoIterator<Item = Value>) -> Value {
    let mut seen = std::collections::HashSet::new();
    values.into_iter().filter(|value| seen.insert(value.to_string())).collect()
}
