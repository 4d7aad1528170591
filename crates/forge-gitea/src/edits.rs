//! What the pages of a public repository tell of edits. The API tells nothing, and the pages take no token.
//!
//! The API's times have whole seconds, so they hide an edit in the very second of an approval.

use std::{collections::BTreeMap, sync::LazyLock};

use pinard_forge::{LastEdit, Result, unless_denied};
use regex::Regex;
use reqwest::Method;
use serde::{Deserialize, de::DeserializeOwned};

use crate::client::RepoClient;

/// Stands for the body among the ids of comments.
const BODY: u64 = 0;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Overview {
    /// None if Gitea does not show it.
    edited_history_count_map: Option<BTreeMap<u64, u64>>,
}

impl Overview {
    pub fn has_edited(&self, comment: u64) -> bool {
        self.edited_history_count_map.as_ref().is_some_and(|counts| counts.contains_key(&comment))
    }
}

#[derive(Default, Deserialize)]
struct Versions {
    results: Option<Vec<Version>>,
}

#[derive(Deserialize)]
struct Version {
    /// A piece of HTML.
    name: String,
}

impl RepoClient {
    /// Which texts of an issue or a pull request have been edited, if Gitea shows that.
    pub async fn edit_overview(&self, number: u64) -> Result<Overview> {
        self.history_page(number, "overview").await
    }

    /// Of the body.
    pub async fn last_edit(&self, number: u64, overview: &Overview) -> Result<LastEdit> {
        #[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
        static TIME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#" datetime="([^"]+)""#).unwrap());
        if !overview.has_edited(BODY) {
            return Ok(if overview.edited_history_count_map.is_some() { LastEdit::Never } else { LastEdit::Unknown });
        }
        let versions: Versions = self.history_page(number, &format!("list?comment_id={BODY}")).await?;
        let time = |version: &Version| TIME.captures_iter(&version.name).last()?[1].parse().ok();
        Ok(versions.results.iter().flatten().filter_map(time).max().map_or(LastEdit::Unknown, LastEdit::At))
    }

    async fn history_page<T: DeserializeOwned + Default>(&self, number: u64, page: &str) -> Result<T> {
        let (http, repository) = (&self.client.http, self.repository().await?);
        if repository.private {
            return Ok(T::default());
        }
        let route = &format!("/{}/issues/{number}/content-history/{page}", repository.full_name);
        let read = || async {
            let response = http.send(Method::GET, route, None).await?;
            // A Gitea that shows nothing to visitors, or a proxy before it, leads to a page for signing in.
            if response.status().is_redirection() || response.status() == 401 {
                return Ok(T::default());
            }
            http.json(route, http.checked(&Method::GET, route, response).await?).await
        };
        unless_denied(http.retrying(read).await)
    }
}
