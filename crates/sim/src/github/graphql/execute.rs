//! Choosing the fields that a query asks for.

use serde_json::{Map, Value, json};

use super::{Data, Execution, Object, Resolved, document::Field, leaf};
use crate::Kind;
use crate::github::views;

const TEXTS: &[&str] = &["Issue", "PullRequest", "IssueComment", "PullRequestReview", "PullRequestReviewComment"];
const ITEMS: &[&str] = &["Issue", "PullRequest"];

/// Whether a fragment on `condition`, which may be an interface or a union, applies to a type.
fn applies(condition: &str, name: &str) -> bool {
    let members: &[&str] = match condition {
        "Node" | "IssueTimelineItems" | "PullRequestTimelineItems" => return true,
        "Actor" | "Assignee" => &["User", "Bot", "Organization"],
        "RequestedReviewer" => &["User", "Bot"],
        "RepositoryOwner" => &["User", "Organization"],
        "Comment" | "UpdatableComment" | "Updatable" | "Reactable" | "RepositoryNode" => TEXTS,
        "Minimizable" => &TEXTS[2..],
        "Assignable" | "Closable" | "Labelable" | "Lockable" | "IssueOrPullRequest" => ITEMS,
        "GitObject" => &["Commit"],
        _ => &[],
    };
    condition == name || members.contains(&name)
}

impl Execution<'_> {
    fn type_name(&self, object: &Object) -> &'static str {
        match object {
            Object::Query => "Query",
            Object::Mutation => "Mutation",
            Object::Account(name) => views::account(self.world, name).1,
            Object::Repository(_) => "Repository",
            Object::Item(target) if target.kind == Kind::Issue => "Issue",
            Object::Item(_) => "PullRequest",
            Object::Comment(..) => "IssueComment",
            Object::ReviewComment(..) => "PullRequestReviewComment",
            Object::Review(..) => "PullRequestReview",
            Object::Thread(..) => "PullRequestReviewThread",
            Object::Commit(..) => "Commit",
            Object::Rollup(..) => "StatusCheckRollup",
            Object::Record(name, _) => name,
        }
    }

    fn resolve(&mut self, object: &Object, field: &Field) -> Resolved {
        match object {
            _ if field.name == "__typename" => Some(leaf(self.type_name(object))),
            Object::Query => self.query_field(field),
            Object::Mutation => self.mutate(field),
            Object::Account(name) => self.account_field(name, field),
            Object::Repository(project) => self.repository_field(*project, field),
            Object::Item(target) => self.item_field(*target, field),
            Object::Comment(target, id) | Object::ReviewComment(target, id) => self.comment_field(*target, *id, field),
            Object::Review(target, id) => self.review_field(*target, *id, field),
            Object::Thread(target, id) => self.thread_field(*target, *id, field),
            Object::Commit(project, sha) => self.commit_field(*project, sha, field),
            Object::Rollup(project, sha) => self.rollup_field(*project, sha, field),
            Object::Record(_, fields) => {
                fields.iter().find(|(name, _)| *name == field.name).map(|(_, data)| data.clone())
            }
        }
    }

    /// An error is a fault of the query itself.
    pub fn select(&mut self, object: &Object, fields: &[Field], path: &[Value]) -> Result<Value, String> {
        let type_name = self.type_name(object);
        let mut merged: Vec<Field> = Vec::new();
        for field in fields.iter().filter(|field| field.conditions.iter().all(|it| applies(it, type_name))) {
            match merged.iter_mut().find(|other| other.key == field.key) {
                Some(other) => other.fields.extend(field.fields.iter().cloned()),
                None => merged.push(field.clone()),
            }
        }
        let mut chosen = Map::new();
        for field in merged {
            let data = self.resolve(object, &field);
            let data = data.ok_or_else(|| {
                format!("Field '{}' doesn't exist on type '{type_name}' in the simulator", field.name)
            })?;
            let value = self.complete(data, &field, &[path, &[field.key.as_str().into()]].concat())?;
            chosen.insert(field.key, value);
        }
        Ok(chosen.into())
    }

    fn complete(&mut self, data: Data, field: &Field, path: &[Value]) -> Result<Value, String> {
        match data {
            Data::Leaf(value) => Ok(value),
            Data::Object(_) if field.fields.is_empty() => Err(format!("Field '{}' must have selections", field.name)),
            Data::Object(object) => self.select(&object, &field.fields, path),
            Data::List(items) => {
                let complete =
                    |(index, item): (usize, _)| self.complete(item, field, &[path, &[index.into()]].concat());
                items.into_iter().enumerate().map(complete).collect()
            }
            Data::Refused(problem) if problem.kind.contains("PAGINATION") => Err(problem.message),
            Data::Refused(problem) => {
                self.errors.push(json!({ "type": problem.kind, "path": path, "message": problem.message }));
                Ok(Value::Null)
            }
        }
    }
}
