//! A request's operation as a plain tree, with its fragments and variables put in their places.

use apollo_parser::{Parser, cst, cst::CstNode};
use serde_json::{Map, Value};

/// Fragments that spread each other would never end.
const MAX_DEPTH: usize = 64;

pub(super) struct Operation {
    pub is_mutation: bool,
    pub fields: Vec<Field>,
}

#[derive(Clone)]
pub(super) struct Field {
    /// Its alias, or else its name.
    pub key: String,
    pub name: String,
    /// An object, in which an enum's value is a string.
    pub arguments: Value,
    /// The type conditions of the fragments that it stands in.
    pub conditions: Vec<String>,
    pub fields: Vec<Field>,
}

struct Reader {
    fragments: Vec<cst::FragmentDefinition>,
    variables: Map<String, Value>,
}

fn name_of(name: Option<cst::Name>) -> String {
    name.map(|name| name.text().to_string()).unwrap_or_default()
}

/// An error is the message for the client.
pub(super) fn read(request: &Value) -> Result<Operation, String> {
    let text = request["query"].as_str().ok_or("A query attribute must be specified and must be a string.")?;
    let tree = Parser::new(text).parse();
    if let Some(error) = tree.errors().next() {
        return Err(format!("Parse error: {} at {}", error.message(), error.index()));
    }
    let (mut operations, mut reader) = (Vec::new(), Reader { fragments: Vec::new(), variables: Map::new() });
    for definition in tree.document().definitions() {
        match definition {
            cst::Definition::OperationDefinition(operation) => operations.push(operation),
            cst::Definition::FragmentDefinition(fragment) => reader.fragments.push(fragment),
            _ => return Err("Query cannot contain schema definitions".into()),
        }
    }
    operations.retain(|it| request["operationName"].as_str().is_none_or(|name| name_of(it.name()) == name));
    let [operation] = &operations[..] else { return Err("An operation name is required".into()) };

    for definition in operation.variable_definitions().iter().flat_map(|all| all.variable_definitions()) {
        let name = name_of(definition.variable().and_then(|variable| variable.name()));
        let default = || reader.value(definition.default_value().and_then(|default| default.value()));
        let value = request["variables"].get(&name).cloned().map_or_else(default, Ok)?;
        if let Some(kind @ cst::Type::NonNullType(_)) = definition.ty().filter(|_| value.is_null()) {
            return Err(format!("Variable ${name} of type {} was provided invalid value", kind.source_string().trim()));
        }
        reader.variables.insert(name, value);
    }
    let is_mutation = operation.operation_type().is_some_and(|kind| kind.mutation_token().is_some());
    Ok(Operation { is_mutation, fields: reader.fields(operation.selection_set(), &[], 0)? })
}

impl Reader {
    fn fields(
        &self,
        set: Option<cst::SelectionSet>,
        conditions: &[String],
        depth: usize,
    ) -> Result<Vec<Field>, String> {
        if depth > MAX_DEPTH {
            return Err("The query is too deep, or a fragment contains an infinite loop".into());
        }
        let within = |condition: Option<cst::TypeCondition>, set| {
            let name = condition.and_then(|it| it.named_type()).map(|it| name_of(it.name()));
            self.fields(set, &[conditions, name.as_slice()].concat(), depth + 1)
        };
        let mut fields = Vec::new();
        for selection in set.iter().flat_map(|set| set.selections()) {
            match selection {
                cst::Selection::Field(field) if self.is_included(field.directives())? => fields.push(Field {
                    key: name_of(field.alias().map_or_else(|| field.name(), |alias| alias.name())),
                    name: name_of(field.name()),
                    arguments: self.arguments(field.arguments())?,
                    conditions: conditions.to_vec(),
                    fields: self.fields(field.selection_set(), &[], depth + 1)?,
                }),
                cst::Selection::InlineFragment(inline) if self.is_included(inline.directives())? => {
                    fields.extend(within(inline.type_condition(), inline.selection_set())?);
                }
                cst::Selection::FragmentSpread(spread) if self.is_included(spread.directives())? => {
                    let called = |name: Option<cst::FragmentName>| name_of(name.and_then(|it| it.name()));
                    let name = called(spread.fragment_name());
                    let fragment = self.fragments.iter().find(|fragment| called(fragment.fragment_name()) == name);
                    let fragment = fragment.ok_or_else(|| format!("Fragment {name} was used, but not defined"))?;
                    fields.extend(within(fragment.type_condition(), fragment.selection_set())?);
                }
                _ => {}
            }
        }
        Ok(fields)
    }

    fn is_included(&self, directives: Option<cst::Directives>) -> Result<bool, String> {
        directives.iter().flat_map(|all| all.directives()).try_fold(true, |is_included, directive| {
            let holds = self.arguments(directive.arguments())?["if"] == true;
            Ok(is_included && holds == (name_of(directive.name()) == "include"))
        })
    }

    fn arguments(&self, arguments: Option<cst::Arguments>) -> Result<Value, String> {
        let arguments = arguments.iter().flat_map(|all| all.arguments());
        arguments
            .map(|it| Ok((name_of(it.name()), self.value(it.value())?)))
            .collect::<Result<_, _>>()
            .map(Value::Object)
    }

    fn value(&self, value: Option<cst::Value>) -> Result<Value, String> {
        Ok(match value {
            None => Value::Null,
            Some(cst::Value::Variable(variable)) => {
                let name = name_of(variable.name());
                self.variables
                    .get(&name)
                    .cloned()
                    .ok_or_else(|| format!("Variable ${name} is used but not declared"))?
            }
            Some(cst::Value::StringValue(text)) => String::from(text).into(),
            Some(cst::Value::EnumValue(word)) => name_of(word.name()).into(),
            Some(cst::Value::ListValue(list)) => {
                list.values().map(|it| self.value(Some(it))).collect::<Result<_, _>>()?
            }
            Some(cst::Value::ObjectValue(object)) => {
                let field = |it: cst::ObjectField| Ok::<_, String>((name_of(it.name()), self.value(it.value())?));
                Value::Object(object.object_fields().map(field).collect::<Result<_, _>>()?)
            }
            // Numbers, booleans and null are written as in JSON.
            Some(other) => {
                let text = other.syntax().first_token().map(|token| token.text().to_owned()).unwrap_or_default();
                serde_json::from_str(&text).map_err(|_| format!("Invalid value {text}"))?
            }
        })
    }
}
