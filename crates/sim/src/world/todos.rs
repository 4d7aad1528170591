//! Each user's to-do list.

use jiff::Timestamp;

use super::{Target, World};

pub(crate) struct Todo {
    pub id: u64,
    pub user: String,
    pub author: String,
    pub target: Target,
    /// `mentioned`, `directly_addressed` or `review_requested`.
    pub action: &'static str,
    pub body: String,
    pub created_at: Timestamp,
    pub is_done: bool,
}

impl World {
    /// Each mention makes one, and any other action only if the user has none like it pending.
    pub fn add_todo(&mut self, user: &str, author: &str, target: Target, action: &'static str, body: &str) {
        let is_alike = |todo: &Todo| !todo.is_done && (&*todo.user, todo.target, todo.action) == (user, target, action);
        if action != "review_requested" || !self.todos.iter().any(is_alike) {
            let (id, created_at, [user, author, body]) =
                (self.next_id(), self.now(), [user, author, body].map(Into::into));
            self.todos.push(Todo { id, user, author, target, action, body, created_at, is_done: false });
        }
    }

    /// What a user's own comment or push does, whether they have read them or not.
    pub fn finish_todos(&mut self, user: &str, target: Target) {
        self.todos
            .iter_mut()
            .filter(|todo| todo.user == user && todo.target == target)
            .for_each(|todo| todo.is_done = true);
    }
}
