//! A task's schema, as a tool for the model and as the judge of what it submits.

use jsonschema::Validator;
use pinard_types::{action::Tool, text::bounded};
use serde_json::{Map, Value, json};

use crate::arguments;

pub(crate) const SUBMIT: &str = "submit_result";

/// OpenAI or Anthropic refuse these at the top of a tool's schema.
const NOT_AT_THE_TOP: [&str; 6] = ["oneOf", "anyOf", "allOf", "not", "enum", "const"];
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

pub(crate) struct ResultSchema {
    schema: Value,
    validator: Validator,
    /// A tool's arguments are an object, so any other result travels as `{result}`.
    is_wrapped: bool,
}

impl ResultSchema {
    pub fn new(schema: &Value) -> Result<Self, String> {
        let validator = jsonschema::validator_for(schema).map_err(|error| error.to_string())?;
        let is_object = schema.get("type").map_or(schema.get("properties").is_some(), |kind| kind == "object");
        Ok(Self { schema: schema.clone(), validator, is_wrapped: !is_object })
    }

    /// The tool may allow more than the schema does, since [`Self::check`] has the last word.
    pub fn tool(&self) -> Tool {
        let mut description = String::from("Finish the task, and hand in its result.");
        let mut schema = self.schema.clone();
        adapt(&mut schema, self.is_wrapped);
        let mut schema = if let Value::Object(fields) = schema { fields } else { Map::new() };
        let mut top = Map::from_iter([("type".into(), json!("object")), ("properties".into(), json!({}))]);
        if self.is_wrapped {
            top.extend(DEFINITIONS.iter().filter_map(|key| schema.shift_remove_entry(*key)));
            top.extend([("properties".into(), json!({"result": schema})), ("required".into(), json!(["result"]))]);
        } else {
            let rules: Map<_, _> = NOT_AT_THE_TOP.iter().filter_map(|key| schema.shift_remove_entry(*key)).collect();
            if !rules.is_empty() {
                description += &format!(" The arguments must also satisfy this JSON Schema: {}", Value::Object(rules));
            }
            top.extend(schema);
        }
        Tool { name: SUBMIT.into(), description, parameters: top.into() }
    }

    /// The result in a call's arguments, or what is wrong with it.
    pub fn check(&self, args: &Value) -> Result<Value, String> {
        let mut args = arguments::as_object(args)?;
        let result = match args.get_mut("result").filter(|_| self.is_wrapped).map(Value::take) {
            Some(result) => result,
            None if !self.is_wrapped || (args != json!({}) && self.validator.is_valid(&args)) => args,
            None => return Err("the argument `result` is missing".into()),
        };
        let result = arguments::convert(&self.schema, result);
        let errors = self.validator.iter_errors(&result).take(10).map(|error| {
            let path = error.instance_path().to_string();
            format!("\n- at {}: {}", if path.is_empty() { "the top" } else { &path }, bounded(&error.to_string(), 400))
        });
        let errors: String = errors.collect();
        if errors.is_empty() { Ok(result) } else { Err(format!("the result does not match the schema:{errors}")) }
    }
}

/// Rewrites what providers refuse in a schema and in those within it.
fn adapt(schema: &mut Value, is_wrapped: bool) {
    let Value::Object(fields) = schema else { return };
    fields.retain(|key, _| key != "$schema" && key != "$id");
    if let Some(tuple @ Value::Array(_)) = fields.get("items").cloned() {
        fields.extend([("prefixItems".into(), tuple), ("items".into(), json!({}))]);
    }
    let is_array =
        |kind: &Value| kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&json!("array")));
    if fields.get("type").is_some_and(is_array) {
        fields.entry("items").or_insert(json!({}));
    }
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("$ref", Value::String(target)) if is_wrapped => {
                let stays = DEFINITIONS.iter().any(|key| target.starts_with(&format!("#/{key}/")));
                if !stays && (target == "#" || target.starts_with("#/")) {
                    target.replace_range(..1, "#/properties/result");
                }
            }
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(|schema| adapt(schema, is_wrapped));
            }
            ("oneOf" | "anyOf" | "allOf" | "prefixItems", Value::Array(listed)) => {
                listed.iter_mut().for_each(|schema| adapt(schema, is_wrapped));
            }
            ("items" | "additionalProperties" | "contains" | "not" | "if" | "then" | "else", schema) => {
                adapt(schema, is_wrapped);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_that_is_no_object_is_wrapped_and_its_references_still_lead_home() {
        let schema = json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "type": "array",
            "items": {"anyOf": [{"$ref": "#/$defs/leaf"}, {"$ref": "#"}]},
            "$defs": {"leaf": {"type": "integer"}},
        });
        let schema = ResultSchema::new(&schema).unwrap();
        let offered = jsonschema::validator_for(&schema.tool().parameters).unwrap();
        assert!(offered.is_valid(&json!({"result": [1, [2]]})) && !offered.is_valid(&json!({"result": [["x"]]})));
        assert_eq!(schema.check(&json!({"result": [1, [2]]})), Ok(json!([1, [2]])));
        assert_eq!(schema.check(&json!({"value": [1]})).unwrap_err(), "the argument `result` is missing");
    }

    #[test]
    fn what_providers_refuse_is_not_offered_but_is_still_enforced() {
        let schema = json!({"properties": {"items": {"type": "array"}}, "anyOf": [{"required": ["items"]}]});
        let schema = ResultSchema::new(&schema).unwrap();
        let tool = schema.tool();
        assert_eq!(tool.parameters, json!({"type": "object", "properties": {"items": {"type": "array", "items": {}}}}));
        assert!(tool.description.ends_with(r#"{"anyOf":[{"required":["items"]}]}"#));
        assert!(schema.check(&json!({})).is_err());
    }

    #[test]
    fn a_schema_that_allows_anything_takes_the_result_wrapped_or_bare() {
        for schema in [json!({}), json!(true)] {
            let schema = ResultSchema::new(&schema).unwrap();
            assert_eq!(schema.check(&json!({"result": null})), Ok(Value::Null));
            assert_eq!(schema.check(&json!({"summary": "x"})), Ok(json!({"summary": "x"})));
        }
    }
}
