//! Pages and their `Link` header.

use serde_json::{Value, json};

use super::Call;
use crate::error::Outcome;
use crate::github::views::api_url;
use crate::wire::Reply;

const DEFAULT_SIZE: usize = 30;

impl Call<'_> {
    pub fn page_size(&self) -> usize {
        self.query.number("per_page").unwrap_or(DEFAULT_SIZE).min(self.world.max_page_size)
    }

    pub fn page<T>(&self, rows: impl IntoIterator<Item = T>, render: impl FnMut(T) -> Value) -> Outcome<Reply> {
        self.page_in(rows, render, |_, items| items)
    }

    /// A page under `key`, beside the count of all rows.
    pub fn counted_page<T>(
        &self,
        key: &str,
        rows: impl IntoIterator<Item = T>,
        render: impl FnMut(T) -> Value,
    ) -> Outcome<Reply> {
        self.page_in(rows, render, |total, items| json!({ "total_count": total, key: items }))
    }

    /// A list that fits one page has no `Link`.
    pub fn page_in<T>(
        &self,
        rows: impl IntoIterator<Item = T>,
        render: impl FnMut(T) -> Value,
        wrap: impl FnOnce(usize, Value) -> Value,
    ) -> Outcome<Reply> {
        let (size, page) = (self.page_size(), self.query.number("page").unwrap_or(1));
        let rows: Vec<_> = rows.into_iter().collect();
        let (total, pages) = (rows.len(), rows.len().div_ceil(size).max(1));
        let items = rows.into_iter().skip((page - 1).saturating_mul(size)).take(size).map(render).collect();
        let reply = Reply::json(200, &wrap(total, items));
        let links = [
            ("prev", page > 1, page - 1),
            ("next", page < pages, page.saturating_add(1)),
            ("last", page != pages, pages),
            ("first", page > 1, 1),
        ];
        let links = links.iter().filter(|link| link.1).map(|(rel, _, page)| self.link(rel, "page", &page.to_string()));
        let links: Vec<_> = links.collect();
        Ok(if links.is_empty() { reply } else { reply.header("link", links.join(", ")) })
    }

    /// Within a repository it names that by its id, whatever the request did.
    pub fn link(&self, rel: &str, name: &str, value: &str) -> String {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.query.0.iter().filter(|(key, _)| key != name))
            .append_pair(name, value)
            .finish();
        format!("<{}{}?{query}>; rel=\"{rel}\"", api_url(self.world), self.lasting_path)
    }
}
