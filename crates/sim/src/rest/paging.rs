//! Offset pages and their headers.

use serde_json::Value;

use super::{Call, Reply};
use crate::error::{Failure, Outcome, require};

const MAX_COUNTED_ROWS: usize = 10_000;

pub(super) struct Paging {
    pub default_size: u64,
    pub counts: bool,
}

impl Default for Paging {
    fn default() -> Self {
        Self { default_size: 20, counts: true }
    }
}

impl Call<'_> {
    pub fn page<T>(&self, rows: impl IntoIterator<Item = T>, render: impl Fn(T) -> Value) -> Outcome<Reply> {
        self.page_with(Paging::default(), rows, |row| Some(render(row)))
    }

    /// A row that `render` hides still takes its place on the page, so a short page is not the last.
    pub fn page_with<T>(
        &self,
        paging: Paging,
        rows: impl IntoIterator<Item = T>,
        render: impl FnMut(T) -> Option<Value>,
    ) -> Outcome<Reply> {
        let size = self.params.number("per_page")?.unwrap_or(paging.default_size);
        require(size > 0, || Failure::parameter("per_page", "does not have a valid value"))?;
        let size = (size as usize).min(self.world.max_page_size);
        let page = self.params.number("page")?.unwrap_or(1).max(1) as usize;
        let rows: Vec<_> = rows.into_iter().collect();
        let (total, pages) = (rows.len(), rows.len().div_ceil(size).max(1));
        let items = rows.into_iter().skip((page - 1).saturating_mul(size)).take(size).filter_map(render).collect();

        let counts = paging.counts && total <= MAX_COUNTED_ROWS;
        let (previous, next) = ((page > 1).then(|| page - 1), (page < pages).then(|| page + 1));
        let links = [("prev", previous), ("next", next), ("first", Some(1)), ("last", counts.then_some(pages))];
        let links =
            links.iter().filter_map(|(rel, page)| Some(format!("<{}>; rel=\"{rel}\"", self.page_url((*page)?, size))));
        let shown = |page: Option<usize>| page.map(|page| page.to_string()).unwrap_or_default();
        let reply = Reply::json(200, &Value::Array(items))
            .header("x-page", page.to_string())
            .header("x-per-page", size.to_string())
            .header("x-next-page", shown(next))
            .header("x-prev-page", shown(previous))
            .header("link", links.collect::<Vec<_>>().join(", "));
        Ok(if counts {
            reply.header("x-total", total.to_string()).header("x-total-pages", pages.to_string())
        } else {
            reply
        })
    }

    fn page_url(&self, page: usize, size: usize) -> String {
        let pairs = url::form_urlencoded::parse(self.request.query.as_bytes());
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs.filter(|(name, _)| name != "page" && name != "per_page"))
            .extend_pairs([("page", page.to_string()), ("per_page", size.to_string())])
            .finish();
        format!("{}/api/v4{}?{query}", self.world.url, self.request.path)
    }
}
