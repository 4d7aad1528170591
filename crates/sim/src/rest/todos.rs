//! The to-do list.

use serde_json::json;

use super::{Call, time};
use crate::{error::Outcome, wire::Reply};

impl Call<'_> {
    pub fn list_todos(&self) -> Outcome<Reply> {
        let is_done = self.params.option("state", &["pending", "done"])? == "done";
        let todos = self.world.todos.iter().rev().filter(|todo| todo.user == self.user && todo.is_done == is_done);
        self.page(todos.filter(|todo| self.world.reads(self.user, todo.target)), |todo| {
            let project = &self.world.projects[todo.target.project];
            json!({
                "id": todo.id, "project": { "id": project.id, "path_with_namespace": project.path },
                "author": self.user_json(&todo.author), "action_name": todo.action, "target_type": todo.target.kind,
                "target": self.summary_json(todo.target), "target_url": self.web_url(todo.target), "body": todo.body,
                "state": if is_done { "done" } else { "pending" }, "created_at": time(todo.created_at),
            })
        })
    }
}
