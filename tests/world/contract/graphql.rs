//! The check against GitHub's GraphQL schema.

use std::sync::LazyLock;

use apollo_compiler::{
    ExecutableDocument, Schema,
    ast::Type,
    executable::{Field, Selection, SelectionSet},
    request::coerce_variable_values,
    schema::ExtendedType,
    validation::Valid,
};
use pinard_sim::Exchange;
use serde_json::Value;

use super::{published, rest::error_violations};

/// It is taken as it is, since it breaks some of the specification's rules for schemas.
static SCHEMA: LazyLock<Valid<Schema>> = LazyLock::new(|| {
    let text = std::fs::read_to_string(published("graphql-schema/schema.graphql")).unwrap();
    Valid::assume_valid(Schema::parse(text, "schema.graphql").unwrap_or_else(|invalid| invalid.partial))
});

/// gh asks for the `state` of an issue or a pull request under one name, so GitHub must allow two types there.
const UNENFORCED: &str = "must not select different types using the same name";

fn parse(query: &str) -> Result<ExecutableDocument, Vec<String>> {
    ExecutableDocument::parse_and_validate(&SCHEMA, query, "query").map(Valid::into_inner).or_else(|invalid| {
        let faults = invalid.errors.iter().map(|it| format!("the query: {}", it.error));
        let faults: Vec<_> = faults.filter(|fault| !fault.contains(UNENFORCED)).collect();
        if faults.is_empty() { Ok(invalid.partial) } else { Err(faults) }
    })
}

pub(super) fn violations(exchange: &Exchange) -> Vec<String> {
    let request: Value = serde_json::from_slice(&exchange.request_body).unwrap_or_default();
    let document = match parse(request["query"].as_str().unwrap_or_default()) {
        Ok(document) => document,
        Err(faults) => return faults,
    };
    let Ok(operation) = document.operations.get(request["operationName"].as_str()) else {
        return vec!["the request names no operation of its query".into()];
    };
    let variables = serde_json::from_value(request["variables"].clone()).unwrap_or_default();
    let variables = match coerce_variable_values(&SCHEMA, operation, &variables) {
        Ok(with_defaults) => serde_json::to_value(&*with_defaults).unwrap(),
        Err(error) => return vec![format!("the variables: {}", error.message())],
    };
    if exchange.status != 200 {
        return error_violations(&exchange.reply_body);
    }

    let reply: Value = serde_json::from_slice(&exchange.reply_body).unwrap_or_default();
    let mut check = ReplyCheck { document: &document, variables: &variables, found: vec![] };
    match reply.get("data") {
        Some(data) => {
            check.value(data, &Type::NonNullNamed(operation.object_type().clone()), &[&operation.selection_set], "data")
        }
        None if reply["errors"][0]["type"] == "RATE_LIMITED" => {}
        None => check.found.push(format!("a valid query is refused: {}", reply["errors"][0]["message"])),
    }
    check.found
}

struct ReplyCheck<'a> {
    document: &'a ExecutableDocument,
    variables: &'a Value,
    found: Vec<String>,
}

impl<'a> ReplyCheck<'a> {
    fn value(&mut self, value: &Value, kind: &Type, sets: &[&'a SelectionSet], path: &str) {
        let name = kind.inner_named_type();
        let fits = match (value, &SCHEMA.types[name]) {
            (Value::Null, _) => !kind.is_non_null(),
            (Value::Array(items), _) if kind.is_list() => {
                return items.iter().for_each(|item| self.value(item, kind.item_type(), sets, &format!("{path}[]")));
            }
            _ if kind.is_list() => false,
            (_, ExtendedType::Enum(it)) => value.as_str().is_some_and(|word| it.values.contains_key(word)),
            (_, ExtendedType::Scalar(_)) => match name.as_str() {
                "Int" => value.as_i64().is_some_and(|number| i32::try_from(number).is_ok()),
                "Float" => value.is_number(),
                "Boolean" => value.is_boolean(),
                "DateTime" => value.as_str().is_some_and(|it| it.parse::<jiff::Timestamp>().is_ok()),
                _ => value.is_string(),
            },
            (Value::Object(_), _) => return self.object(value, name, sets, path),
            _ => false,
        };
        if !fits {
            self.found.push(format!("the reply at `{path}` is not a {kind}"));
        }
    }

    /// Without `__typename` it may be of any type that its field allows, and has to fit one.
    fn object(&mut self, value: &Value, declared: &str, sets: &[&'a SelectionSet], path: &str) {
        let is_possible = |name: &str| name == declared || SCHEMA.is_subtype(declared, name);
        let candidates: Vec<_> = match value["__typename"].as_str() {
            Some(name) => vec![name],
            None if SCHEMA.get_object(declared).is_some() => vec![declared],
            None => SCHEMA.types.iter().filter(|(_, it)| it.is_object()).map(|(name, _)| name.as_str()).collect(),
        };
        let mut fewest: Option<Vec<String>> = None;
        for name in candidates.into_iter().filter(|name| is_possible(name)) {
            let mut trial = Self { found: vec![], ..*self };
            trial.fields(value, name, sets, path);
            if trial.found.is_empty() {
                return;
            }
            fewest = fewest.filter(|it| it.len() <= trial.found.len()).or(Some(trial.found));
        }
        self.found.extend(fewest.unwrap_or_else(|| vec![format!("the reply at `{path}` is not a {declared}")]));
    }

    fn fields(&mut self, value: &Value, name: &str, sets: &[&'a SelectionSet], path: &str) {
        let asked: Vec<_> = sets.iter().flat_map(|set| self.collect(set, name)).collect();
        for field in asked.iter().filter(|field| value.get(field.response_key().as_str()).is_none()) {
            self.found.push(format!("the reply at `{path}` lacks `{}`", field.response_key()));
        }
        for (key, inner) in value.as_object().into_iter().flatten() {
            let same: Vec<_> = asked.iter().filter(|field| field.response_key() == key.as_str()).collect();
            let sets: Vec<_> = same.iter().map(|field| &field.selection_set).collect();
            match same.first() {
                Some(field) => self.value(inner, field.ty(), &sets, &format!("{path}.{key}")),
                None => self.found.push(format!("the reply at `{path}` has `{key}`, which was not asked for")),
            }
        }
    }

    /// The fields that a selection asks of an object of this type.
    fn collect(&self, set: &'a SelectionSet, name: &str) -> Vec<&'a Field> {
        let is_included = |selection: &&Selection| {
            selection.directives().iter().all(|directive| {
                let condition = directive.specified_argument_by_name("if").unwrap();
                let holds =
                    condition.as_variable().map_or(condition.to_bool(), |it| self.variables[it.as_str()].as_bool());
                holds.is_none_or(|holds| holds == (directive.name == "include"))
            })
        };
        let fields = |selection: &'a Selection| match selection {
            Selection::Field(field) => vec![&**field],
            Selection::InlineFragment(inline) => self.collect(&inline.selection_set, name),
            Selection::FragmentSpread(spread) => {
                self.collect(&self.document.fragments[&spread.fragment_name].selection_set, name)
            }
        };
        let applies = set.ty == name || SCHEMA.is_subtype(&set.ty, name);
        set.selections.iter().filter(|_| applies).filter(is_included).flat_map(fields).collect()
    }
}
