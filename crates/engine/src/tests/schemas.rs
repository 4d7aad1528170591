//! Fixing schemas, and making values from them.

use serde_json::{Value, json};

use crate::schema::Schemas;

#[test]
fn the_invalid_pieces_of_a_schema_are_left_out_and_the_rest_still_counts() {
    let written = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "required": ["a", "a"],
        "description": {"type": "string"},
        "properties": {
            "a": {"type": "any"},
            "b": {"type": ["string", "any"], "required": true, "pattern": "("},
            "c": "Boolean",
            "d": {"type": "array", "items": [{"type": "number"}], "minItems": -1, "enum": []},
            "e": {"$ref": "https://example.invalid/schema"},
            "f": {"type": "string", "nullable": true},
            "type": null,
        },
    });
    let schema = Schemas::default().get(&written);
    let properties = json!({
        "a": {}, "b": {}, "c": {"type": "boolean"}, "d": {"type": "array", "items": {"anyOf": [{"type": "number"}]}},
        "e": {}, "f": {"type": ["string", "null"], "nullable": true}, "type": {},
    });
    assert_eq!(schema.value, json!({"type": "object", "required": ["a"], "properties": properties}));
    assert_eq!(schema.check(&json!({"a": [1], "f": null})), Ok(()));
    assert!(schema.check(&json!({"c": 1})).unwrap_err().contains("result/c: 1 is not of type \"boolean\""));
}

#[test]
fn a_bare_map_of_fields_or_no_schema_constrains_nothing() {
    for written in [json!({"score": "number", "files": {"type": "array"}}), Value::Null] {
        let schema = Schemas::default().get(&written);
        assert_eq!((schema.check(&json!("anything")), schema.sample()), (Ok(()), &json!({})));
    }
}

#[test]
fn a_sample_follows_the_rule_and_is_adjusted_until_it_is_valid() {
    let tree = json!({"type": "object", "properties": {"up": {"$ref": "#"}, "down": {"items": {"$ref": "#"}}}});
    for (written, expected) in [
        (json!({"const": 3, "default": 1}), Some(json!(3))),
        (json!({"type": "string", "enum": [1, "low", "high"], "description": "d"}), Some(json!("low"))),
        (json!({"type": "boolean"}), Some(json!(true))),
        (json!({"type": "number"}), Some(json!(100))),
        (json!({"type": "number", "minimum": 0, "maximum": 0.5}), Some(json!(0.5))),
        (json!({"type": "integer", "maximum": 500}), Some(json!(500))),
        (json!({"type": "integer", "minimum": 1000}), Some(json!(1000))),
        (json!({"type": "integer", "exclusiveMaximum": 10}), Some(json!(9))),
        (json!({"type": "integer", "multipleOf": 7}), Some(json!(98))),
        (json!({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}), Some(json!(0.5))),
        (json!({"type": ["null", "string"]}), Some(json!("x"))),
        (json!({"type": "string", "minLength": 3}), Some(json!("xxx"))),
        (json!({"type": "string", "pattern": r"^REQ-\d{3}(\.[a-f]+)?$"}), Some(json!("REQ-111"))),
        (json!({"type": "array"}), Some(json!(["x"]))),
        (json!({"type": "array", "maxItems": 0}), Some(json!([]))),
        (json!({"type": "array", "minItems": 2, "items": {"type": "object"}}), Some(json!([{}, {}]))),
        (json!({"type": "array", "minItems": 3, "uniqueItems": true, "items": {"type": "integer"}}), None),
        (json!({"properties": {"a": {"type": "any"}}, "required": ["b"]}), Some(json!({"a": "x", "b": "x"}))),
        (json!({"required": ["b"], "additionalProperties": {"type": "number"}}), Some(json!({"b": 100}))),
        (json!({"oneOf": [{"type": "integer"}, {"type": "number"}, {"type": "string"}]}), Some(json!("x"))),
        (json!({"allOf": [{"required": ["a"]}, {"properties": {"a": {"type": "boolean"}}}]}), Some(json!({"a": true}))),
        (tree, None),
    ] {
        let schema = Schemas::default().get(&written);
        assert!(expected.is_none_or(|expected| expected == *schema.sample()), "{written}: {}", schema.sample());
        assert_eq!(schema.check(schema.sample()), Ok(()), "{written}");
    }
}
