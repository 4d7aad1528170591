//! All that has happened under an issue or a pull request, in one order.

pub(crate) mod ids;
pub(crate) mod notes;
pub(crate) mod wire;

use pinard_forge::{Result, unless_denied};
use pinard_forge_http::encode;
use pinard_types::ItemRef;
use serde_json::json;

use self::notes::{History, Reader};
use crate::{
    repo::RepoClient,
    wire::{Activity, PullRequest},
};

const ISSUE: &str =
    concat!(include_str!("issue.graphql"), include_str!("edits.graphql"), include_str!("common.graphql"));
const PULL_REQUEST: &str =
    concat!(include_str!("pull_request.graphql"), include_str!("edits.graphql"), include_str!("common.graphql"));
const THREAD: &str = concat!(include_str!("thread.graphql"), include_str!("common.graphql"));

impl RepoClient {
    pub async fn history(&self, on: ItemRef) -> Result<History> {
        let repository = self.repository().await?;
        let (query, variables) = (
            if let ItemRef::Mr(_) = on { PULL_REQUEST } else { ISSUE },
            json!({"repository": repository.node_id, "number": on.number()}),
        );
        let lists = ["timelineItems", "userContentEdits", "reviewThreads"];
        let mut item: wire::Item = self.client.query(query, variables, "/node/item", &lists).await?;
        let threads = item.review_threads.iter_mut().flat_map(wire::List::rows);
        let long: Vec<_> = threads.filter(|thread| thread.comments.page_info.has_next_page).collect();
        for thread in long {
            let whole: wire::ThreadComments =
                self.client.query(THREAD, json!({"thread": thread.id}), "/node", &["comments"]).await?;
            thread.comments = whole.comments;
        }
        let pushes = if let ItemRef::Mr(number) = on { self.pushes(number).await? } else { vec![] };
        let accounts = &self.client.accounts();
        Ok(Reader::new(accounts, &repository.full_name, repository.since(), on.number()).read(item, &pushes))
    }

    /// The pushes to a pull request's branch since it was opened and the last one before, oldest first.
    ///
    /// A timeline has commits, with whatever times their authors have given them. Only the branch's activity says who
    /// has pushed, and when.
    pub async fn pushes(&self, number: u64) -> Result<Vec<Activity>> {
        let PullRequest { head, created_at, .. } = self.get(&format!("pulls/{number}")).await?;
        let Some(repository) = head.repo else { return Ok(vec![]) };
        let route =
            format!("/repositories/{}/activity?ref={}", repository.id, encode(&format!("refs/heads/{}", head.branch)));
        let mut has_an_earlier_one = false;
        let is_wanted = move |push: &Activity| !std::mem::replace(&mut has_an_earlier_one, push.timestamp < created_at);
        let mut pushes = unless_denied(self.client.list_while(&route, is_wanted).await)?;
        pushes.retain(|push| push.after.contains(|digit| digit != '0'));
        pushes.reverse();
        Ok(pushes)
    }
}
