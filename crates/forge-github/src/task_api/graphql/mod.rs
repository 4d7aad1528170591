//! Answers GraphQL from what a task may read over REST, with no schema.
//!
//! A field that is withheld or unknown is null, and is named in the answer's `extensions.withheld`. An error would be
//! plainer, but gh asks for such fields in its simplest views, and for more of them with each release.

mod lists;
mod mutations;
mod nodes;
mod query;
mod resolve;

use std::collections::BTreeSet;

use futures::{FutureExt, future::BoxFuture};
use pinard_forge::{Params, TaskApiError, TaskResult};
use query::Field;
use serde_json::{Map, Value, json};

use super::{Source, routes::Read};

/// Of all the values that one query handles. With aliases, a short query can ask for a long text many times.
const MOST_BYTES: usize = 32 << 20;
/// A fragment on one of these interfaces or unions applies to any object.
const ABSTRACT_TYPES: &str = "Node Actor RepositoryOwner Comment Assignable Labelable Closable Reactable Updatable
    UniformResourceLocatable IssueOrPullRequest GitObject";

/// A refusal is an error in the answer, which is where gh looks for one.
pub(super) async fn answer(params: Params<'_>, source: &dyn Source) -> Value {
    let mut answerer = Answerer { source, reads: vec![], withheld: BTreeSet::new(), bytes: 0 };
    match answerer.operation(params).await {
        Ok(data) if answerer.withheld.is_empty() => json!({"data": data}),
        Ok(data) => json!({"data": data, "extensions": {"withheld": answerer.withheld}}),
        Err(error) => json!({"errors": [{"message": format!("Pinard: {error}")}]}),
    }
}

struct Answerer<'a> {
    source: &'a dyn Source,
    /// Each is made once, however often the query asks for it.
    reads: Vec<(Read, Value)>,
    /// Such as `Issue.parent`.
    withheld: BTreeSet<String>,
    bytes: usize,
}

impl Answerer<'_> {
    async fn operation(&mut self, params: Params<'_>) -> TaskResult<Value> {
        let operation = query::parse(params)?;
        // Otherwise one might be made and the next refused, and the answer would tell only of that.
        if operation.is_mutation && operation.fields.len() > 1 {
            return Err(TaskApiError::invalid("a task can make only one change in each request"));
        }
        let root = json!({"__typename": if operation.is_mutation { "Mutation" } else { "Query" }});
        self.project(root, operation.fields.iter().collect()).await
    }

    /// What `fields` select of `value`.
    fn project<'a>(&'a mut self, value: Value, fields: Vec<&'a Field>) -> BoxFuture<'a, TaskResult<Value>> {
        async move {
            match value {
                Value::Array(items) => {
                    let mut projected = Vec::with_capacity(items.len());
                    for item in items {
                        projected.push(self.project(item, fields.clone()).await?);
                    }
                    Ok(projected.into())
                }
                Value::Object(_) => self.project_object(&value, fields).await,
                plain => Ok(plain),
            }
        }
        .boxed()
    }

    async fn project_object(&mut self, object: &Value, mut fields: Vec<&Field>) -> TaskResult<Value> {
        self.spend(fields.len())?;
        let kind = nodes::kind(object);
        let applies = |name: &String| name == kind || ABSTRACT_TYPES.split_whitespace().any(|it| it == name);
        fields.retain(|field| field.only_on.iter().all(applies));
        let mut projected = Map::new();
        for (place, field) in fields.iter().enumerate() {
            if projected.contains_key(&field.key) {
                continue;
            }
            let found = match object.get(&field.name) {
                Some(value) => Some(value.clone()),
                // gh asks for it where it wants nothing.
                None if field.name == "__typename" => Some(Value::Null),
                None => self.resolve(object, field).await?,
            };
            let value = found.unwrap_or_else(|| {
                self.withheld.insert(format!("{kind}.{}", field.name).trim_start_matches('.').into());
                Value::Null
            });
            self.spend(fields.len() + field.key.len() + value.to_string().len())?;
            // Fragments may select parts of the same field.
            let below = fields[place..].iter().filter(|it| it.key == field.key).flat_map(|it| &it.fields).collect();
            projected.insert(field.key.clone(), self.project(lists::page(value, field)?, below).await?);
        }
        Ok(projected.into())
    }

    fn spend(&mut self, bytes: usize) -> TaskResult<()> {
        self.bytes += bytes;
        match self.bytes > MOST_BYTES {
            true => Err(TaskApiError::invalid("the answer would be too large; ask for less at a time")),
            false => Ok(()),
        }
    }

    async fn read(&mut self, read: impl Into<Read>) -> TaskResult<&Value> {
        let read = read.into();
        let place = match self.reads.iter().position(|(made, _)| *made == read) {
            Some(place) => place,
            None => {
                self.reads.push((read.clone(), self.source.read(read).await?));
                self.reads.len() - 1
            }
        };
        Ok(&self.reads[place].1)
    }
}
