//! Turns a GraphQL request into a tree of fields, with its fragments, variables and directives resolved.

use std::collections::HashMap;

use apollo_parser::{
    Parser,
    cst::{self, CstNode, Definition, Selection},
};
use pinard_forge::{Params, TaskApiError, TaskResult};
use serde_json::{Map, Value};

const LONGEST_QUERY: usize = 64 << 10;
const MOST_LEVELS: usize = 30;
/// These two are of the selections, names and values with every use of a fragment or a variable written out.
const MOST_PARTS: usize = 10_000;
const MOST_BYTES: usize = 4 << 20;

pub(super) struct Operation {
    pub is_mutation: bool,
    pub fields: Vec<Field>,
}

pub(super) struct Field {
    /// Its alias, or else its name.
    pub key: String,
    pub name: String,
    /// Without those that are null.
    pub arguments: Map<String, Value>,
    /// The type conditions of the fragments that it is in.
    pub only_on: Vec<String>,
    pub fields: Vec<Field>,
}

pub(super) fn parse(params: Params) -> TaskResult<Operation> {
    let text = params.required("query")?;
    if text.len() > LONGEST_QUERY {
        return Err(too_large());
    }
    let tree = Parser::new(&text).recursion_limit(2 * MOST_LEVELS).parse();
    if let Some(error) = tree.errors().next() {
        return Err(TaskApiError::invalid(format!(
            "the query cannot be read at byte {}: {}",
            error.index(),
            error.message()
        )));
    }
    let (mut operations, mut expander, wanted) = (vec![], Expander::default(), params.text("operationName"));
    for definition in tree.document().definitions() {
        match (text_of(definition.name()), definition) {
            (name, Definition::OperationDefinition(it)) if wanted.as_ref().is_none_or(|it| *it == name) => {
                operations.push(it)
            }
            (name, Definition::FragmentDefinition(it)) => drop(expander.fragments.insert(name, it)),
            _ => {}
        }
    }
    let [operation] = &operations[..] else {
        return Err(TaskApiError::invalid("the query must have one operation, or operationName must name one"));
    };

    // `aoc api` gives each variable as a parameter of its own.
    let given = params.0.get("variables").and_then(Value::as_object).unwrap_or(params.0);
    for variable in operation.variable_definitions().iter().flat_map(cst::VariableDefinitions::variable_definitions) {
        let name = text_of(variable.variable().and_then(|it| it.name()));
        let value = match given.get(&name) {
            Some(value) => value.clone(),
            None => expander.value(variable.default_value().and_then(|it| it.value()))?,
        };
        expander.variables.insert(name, value);
    }
    let is_mutation = operation.operation_type().is_some_and(|kind| kind.mutation_token().is_some());
    Ok(Operation { is_mutation, fields: expander.fields(operation.selection_set(), &[], 0)? })
}

fn too_large() -> TaskApiError {
    TaskApiError::invalid("the query is too large or too deep; ask for less at a time")
}

/// Each part of the parser's tree is optional, since it also reads faulty queries.
fn text_of(name: Option<cst::Name>) -> String {
    name.map(|name| name.text().to_string()).unwrap_or_default()
}

#[derive(Default)]
struct Expander {
    fragments: HashMap<String, cst::FragmentDefinition>,
    variables: HashMap<String, Value>,
    parts: usize,
    bytes: usize,
}

impl Expander {
    /// A fragment counts as a level, which ends one that uses itself.
    fn fields(&mut self, set: Option<cst::SelectionSet>, only_on: &[String], level: usize) -> TaskResult<Vec<Field>> {
        let within = |condition: Option<cst::TypeCondition>| -> Vec<String> {
            only_on
                .iter()
                .cloned()
                .chain(condition.map(|it| text_of(it.named_type().and_then(|it| it.name()))))
                .collect()
        };
        let mut fields = vec![];
        for selection in set.iter().flat_map(cst::SelectionSet::selections) {
            self.count(only_on.iter().map(String::len).sum())?;
            match selection {
                _ if level > MOST_LEVELS => return Err(too_large()),
                Selection::Field(field) if self.is_included(field.directives())? => {
                    let (key, name) =
                        (text_of(field.alias().and_then(|it| it.name()).or(field.name())), text_of(field.name()));
                    self.count(key.len() + name.len())?;
                    let arguments = self.arguments(field.arguments())?;
                    let below = self.fields(field.selection_set(), &[], level + 1)?;
                    fields.push(Field { key, name, arguments, only_on: only_on.to_vec(), fields: below });
                }
                Selection::InlineFragment(inline) if self.is_included(inline.directives())? => {
                    fields.extend(self.fields(inline.selection_set(), &within(inline.type_condition()), level + 1)?);
                }
                Selection::FragmentSpread(spread) if self.is_included(spread.directives())? => {
                    let name = text_of(spread.fragment_name().and_then(|it| it.name()));
                    let missing = || TaskApiError::invalid(format!("the query has no fragment {name}"));
                    let fragment = self.fragments.get(&name).ok_or_else(missing)?.clone();
                    fields.extend(self.fields(
                        fragment.selection_set(),
                        &within(fragment.type_condition()),
                        level + 1,
                    )?);
                }
                _ => {}
            }
        }
        Ok(fields)
    }

    fn is_included(&mut self, directives: Option<cst::Directives>) -> TaskResult<bool> {
        for directive in directives.iter().flat_map(cst::Directives::directives) {
            self.count(0)?;
            let holds = Params(&self.arguments(directive.arguments())?).text("if").is_some_and(|it| it == "true");
            if matches!((&*text_of(directive.name()), holds), ("skip", true) | ("include", false)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn arguments(&mut self, arguments: Option<cst::Arguments>) -> TaskResult<Map<String, Value>> {
        self.object(arguments.iter().flat_map(cst::Arguments::arguments).map(|it| (it.name(), it.value())))
    }

    fn object(
        &mut self,
        pairs: impl Iterator<Item = (Option<cst::Name>, Option<cst::Value>)>,
    ) -> TaskResult<Map<String, Value>> {
        let mut object = Map::new();
        for (name, value) in pairs {
            let (name, value) = (text_of(name), self.value(value)?);
            self.count(name.len())?;
            object.extend((!value.is_null()).then_some((name, value)));
        }
        Ok(object)
    }

    fn value(&mut self, value: Option<cst::Value>) -> TaskResult<Value> {
        use cst::Value::{EnumValue, ListValue, ObjectValue, StringValue, Variable};
        let value = match value {
            None => Value::Null,
            Some(EnumValue(word)) => text_of(word.name()).into(),
            Some(StringValue(text)) => String::from(text).into(),
            Some(ListValue(list)) => list.values().map(|item| self.value(Some(item))).collect::<TaskResult<_>>()?,
            Some(ObjectValue(object)) => self.object(object.object_fields().map(|it| (it.name(), it.value())))?.into(),
            Some(Variable(variable)) => {
                let name = text_of(variable.name());
                let missing = || TaskApiError::invalid(format!("the query does not declare ${name}"));
                self.variables.get(&name).ok_or_else(missing)?.clone()
            }
            // A number, a truth value or null, which are written as in JSON.
            Some(plain) => {
                let token = plain.syntax().first_token().map(|token| token.text().to_owned());
                token.unwrap_or_default().parse().map_err(TaskApiError::invalid)?
            }
        };
        self.count(value.to_string().len()).map(|()| value)
    }

    fn count(&mut self, bytes: usize) -> TaskResult<()> {
        (self.parts, self.bytes) = (self.parts + 1, self.bytes + bytes);
        if self.parts > MOST_PARTS || self.bytes > MOST_BYTES { Err(too_large()) } else { Ok(()) }
    }
}
