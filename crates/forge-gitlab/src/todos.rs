//! Finding mentions in the account's to-do list, which takes one request for all projects.
//!
//! GitLab marks an item's to-dos as done when the account itself writes or pushes there, whether they were read or
//! not. So those that are done are listed too: after a write, and now and then for the sake of pushes.

use jiff::Timestamp;
use pinard_forge::{Mention, Result, User};
use pinard_types::ItemRef;
use serde::Deserialize;

use crate::{client::Client, wire};

const PAGE_SIZE: usize = 100;

#[derive(Deserialize)]
struct Todo {
    id: u64,
    action_name: String,
    author: Option<wire::User>,
    project: Option<Project>,
    target_type: String,
    target: Option<Target>,
    created_at: Timestamp,
}

#[derive(Deserialize)]
struct Project {
    id: u64,
}

/// It may also be a commit, a design, a key and more.
#[derive(Deserialize)]
struct Target {
    iid: Option<u64>,
}

impl Todo {
    fn mention(&self, me: &User) -> Option<Mention> {
        let iid = self.target.as_ref()?.iid?;
        let item = match self.target_type.as_str() {
            "Issue" | "WorkItem" => ItemRef::Issue(iid),
            "MergeRequest" => ItemRef::Mr(iid),
            _ => return None,
        };
        let is_a_call = matches!(self.action_name.as_str(), "mentioned" | "directly_addressed" | "review_requested");
        (is_a_call && self.author.as_ref()?.id != me.id).then_some(Mention {
            project_id: self.project.as_ref()?.id,
            item,
            serial: self.id,
        })
    }
}

impl Client {
    pub(crate) async fn find_mentions(&self, me: &User, since: Timestamp) -> Result<Vec<Mention>> {
        let mut todos = self.todos("pending", since).await?;
        if self.done_listed.take_turn(self.http.answered_at().unwrap_or_default()) {
            todos.extend(self.todos("done", since).await.inspect_err(|_| self.done_listed.forget())?);
        }
        Ok(todos.iter().filter_map(|todo| todo.mention(me)).collect())
    }

    /// The list has the newest first, and no filter for time.
    async fn todos(&self, state: &str, since: Timestamp) -> Result<Vec<Todo>> {
        let (mut todos, mut page) = (Vec::<Todo>::new(), Some(1));
        while let Some(number) = page.filter(|_| todos.last().is_none_or(|oldest| oldest.created_at >= since)) {
            let listed = self.page(&format!("/todos?state={state}&per_page={PAGE_SIZE}&page={number}")).await?;
            todos.extend(listed.rows);
            page = listed.next.filter(|next| *next > number);
        }
        todos.retain(|todo| todo.created_at >= since);
        Ok(todos)
    }
}
