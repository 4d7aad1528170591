use pinard_types::action::{Action, Entry, Role};

use super::*;

fn of_type(kind: Value) -> Value {
    json!({"type": kind})
}

#[test]
fn a_slip_with_one_reading_is_converted() {
    let (integer, boolean) = (of_type(json!("integer")), of_type(json!("boolean")));
    let point = json!({"type": "object", "properties": {"x": integer, "a/b": boolean}, "required": ["x"]});
    let tree = json!({"properties": {"size": integer, "parts": {"type": "array", "items": {"$ref": "#"}}}});
    let tagged = |tag, schema| json!({"properties": {"tag": {"const": tag}, "value": schema}});
    let cases = [
        (integer.clone(), json!("2"), json!(2)),
        (integer.clone(), json!(5.0), json!(5)),
        (integer.clone(), json!(" -5.0 "), json!(-5)),
        (of_type(json!("number")), json!("2.5"), json!(2.5)),
        (boolean.clone(), json!("true"), json!(true)),
        (boolean.clone(), json!("False"), json!(false)),
        (of_type(json!(["integer", "null"])), json!("null"), Value::Null),
        (json!({"enum": [1, 2]}), json!("2"), json!(2)),
        (point.clone(), json!({"x": "1", "a/b": null, "more": "1"}), json!({"x": 1, "more": "1"})),
        (
            json!({"type": "array", "items": point}),
            json!(r#"["{\"x\": \"1\"}", {"x": 2.0}]"#),
            json!([{"x": 1}, {"x": 2}]),
        ),
        (tree, json!({"parts": [{"parts": r#"[{"size": "3"}]"#}]}), json!({"parts": [{"parts": [{"size": 3}]}]})),
        (json!({"prefixItems": [boolean], "items": integer}), json!(["true", "1"]), json!([true, 1])),
        (json!({"anyOf": [point, {"type": "null"}]}), json!({"x": "1"}), json!({"x": 1})),
        (json!({"anyOf": [point, {"type": "null"}]}), json!({"x": 1.0}), json!({"x": 1})),
        (json!({"allOf": [{"$ref": "#/$defs/it"}], "$defs": {"it": point}}), json!(r#"{"x": "1"}"#), json!({"x": 1})),
        (
            json!({"oneOf": [tagged("count", &integer), tagged("flag", &boolean)]}),
            json!({"tag": "count", "value": "1"}),
            json!({"tag": "count", "value": 1}),
        ),
        (
            json!({"patternProperties": {"^s": {"type": "string"}}, "additionalProperties": integer}),
            json!({"s": "1", "n": "1"}),
            json!({"s": "1", "n": 1}),
        ),
        // What is still wrong is then told of the list, and not of its text.
        (json!({"type": "array", "items": integer}), json!(r#"["1", "many"]"#), json!([1, "many"])),
    ];
    for (schema, sent, meant) in cases {
        assert_eq!(convert(&schema, sent.clone()), meant, "{sent} for {schema}");
    }
}

#[test]
fn what_is_valid_or_has_no_single_reading_stays() {
    let (integer, text) = (of_type(json!("integer")), of_type(json!("string")));
    let pair = |a, b| json!({"properties": {"a": a, "b": b}});
    let cases = [
        (text.clone(), json!("[1]")),
        (json!({}), json!({"a": "2", "b": null, "c": 5.0})),
        (of_type(json!(["string", "integer"])), json!("2")),
        (json!({"anyOf": [integer, text]}), json!("2")),
        (of_type(json!("number")), json!(5.0)),
        (json!({"properties": {"a": {"type": ["string", "null"]}}}), json!({"a": null})),
        (json!({"properties": {"a": text}, "required": ["a"]}), json!({"a": null})),
        (json!({"anyOf": [pair(&integer, &text), pair(&text, &integer)]}), json!({"a": "1", "b": "2"})),
        (integer.clone(), json!(2.5)),
        (integer.clone(), json!("2.5")),
        (integer.clone(), json!("1,000")),
        (integer.clone(), json!("010")),
        (integer.clone(), json!("")),
        (integer.clone(), json!(true)),
        (integer.clone(), json!("123456789012345678901234567890")),
        (of_type(json!("boolean")), json!("yes")),
        (of_type(json!("boolean")), json!("1")),
        (text.clone(), json!(1.10)),
        (of_type(json!("array")), json!("a, b")),
        (of_type(json!("array")), json!("[1, 2")),
        (json!({"type": "string", "maxLength": 1}), json!("[1]")),
    ];
    for (schema, sent) in cases {
        assert_eq!(convert(&schema, sent.clone()), sent, "for {schema}");
    }
}

#[test]
fn a_schema_whose_readings_explode_is_given_up_on() {
    let branch = |name: &str| json!({"properties": {"next": {"$ref": "#"}}, "required": [name], "type": "object"});
    let schema = json!({"anyOf": [branch("a"), branch("b"), branch("c"), branch("d")]});
    let deep = (0..12).fold(json!(1), |next, _| json!({"next": next}));
    assert_eq!(convert(&schema, deep.clone()), deep);
}

#[test]
fn an_action_takes_the_converted_arguments_also_if_all_of_them_came_as_text() {
    let tool = Entry::find(Role::Conductor, "list_workers").unwrap().tool();
    for (sent, all) in [(json!(r#"{"all": "true"}"#), true), (json!({"all": null, "parcelle": null}), false)] {
        let action = Action::parse(Role::Conductor, &tool.name, read_arguments(&tool, &sent).unwrap());
        assert!(matches!(action, Ok(Action::ListWorkers(args)) if args.all == all), "{sent}");
    }
}
