//! The query string of the first page.

use serde::Deserialize;
use url::form_urlencoded::Serializer;

/// What the address asks for.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct OverviewQuery {
    /// The words that a run has to match.
    pub q: String,
    /// Counted from 1.
    pub page: usize,
    pub all_needs: bool,
}

impl OverviewQuery {
    pub fn link(&self) -> String {
        let mut query = Serializer::new(String::new());
        query.extend_pairs((!self.q.is_empty()).then_some(("q", &self.q)));
        query.extend_pairs((self.page > 1).then(|| ("page", self.page.to_string())));
        query.extend_pairs(self.all_needs.then_some(("all_needs", "true")));
        format!("/?{}", query.finish())
    }
}
