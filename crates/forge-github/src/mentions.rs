//! Finding where the bot has been mentioned, or asked for a review.
//!
//! Notifications need a classic token, and an App has none. So this reads what has been written lately.

use std::collections::BTreeSet;

use jiff::Timestamp;
use pinard_forge::{Mention, Result};
use pinard_types::ItemRef;
use serde::de::DeserializeOwned;

use crate::{repo::RepoClient, wire};

impl RepoClient {
    /// Times have whole seconds, so an item is due once more when the second of its last change is over.
    pub async fn mentions(&self, since: Timestamp) -> Result<Vec<Mention>> {
        let (asked_at, since) = (self.client.http.answered_at().unwrap_or_default(), since.as_second());
        let items: Vec<wire::Issue> =
            self.changed("issues?state=all&", since, |it: &wire::Issue| it.updated_at).await?;
        let has_the_name = |text: &str| text.to_lowercase().contains(&format!("@{}", self.me.username.to_lowercase()));
        let pulls: Vec<_> = items.iter().filter(|item| item.pull_request.is_some()).collect();
        let mut found: BTreeSet<_> =
            items.iter().filter(|it| it.body.as_deref().is_some_and(has_the_name)).map(|it| it.number).collect();

        for (list, is_needed) in [("issues/comments?", !items.is_empty()), ("pulls/comments?", !pulls.is_empty())] {
            if is_needed {
                let comments = self.changed(list, since, |it: &wire::Comment| it.updated_at).await?;
                let number = |comment: &wire::Comment| comment.issue_url.rsplit('/').next()?.parse::<u64>().ok();
                found.extend(comments.iter().filter(|comment| has_the_name(&comment.body)).filter_map(number));
            }
        }
        if !pulls.is_empty() {
            let open = self.changed("pulls?state=open&", since, |it: &wire::PullRequest| it.updated_at).await?;
            for pull in open {
                let is_asked = pull.requested_reviewers.iter().flatten().flatten().any(|it| it.id == self.me.id);
                if is_asked || self.has_a_review(pull.number, since, has_the_name).await? {
                    found.insert(pull.number);
                }
            }
        }
        let mention = |item: &wire::Issue| Mention {
            project_id: self.id,
            item: if item.pull_request.is_some() { ItemRef::Mr(item.number) } else { ItemRef::Issue(item.number) },
            serial: item.updated_at.as_second().cast_unsigned() * 2 + u64::from(item.updated_at < asked_at),
        };
        Ok(items.iter().filter(|item| found.contains(&item.number)).map(mention).collect())
    }

    /// With `since` in the query, no two requests would be the same, and each would count.
    async fn changed<T: DeserializeOwned>(&self, list: &str, since: i64, time: fn(&T) -> Timestamp) -> Result<Vec<T>> {
        let route = self.route(format!("{list}sort=updated&direction=desc"));
        self.client.list_while(&route, |row| time(row).as_second() >= since).await
    }

    /// The summaries of reviews are in no list of the whole repository.
    async fn has_a_review(&self, pull: u64, since: i64, is_wanted: impl Fn(&str) -> bool) -> Result<bool> {
        let reviews: Vec<wire::Review> = self.list(&format!("pulls/{pull}/reviews")).await?;
        let is_new = |review: &&wire::Review| review.submitted_at.is_some_and(|time| time.as_second() >= since);
        Ok(reviews.iter().filter(is_new).filter_map(|review| review.body.as_deref()).any(is_wanted))
    }
}
