//! Reading GitLab's own JSON, for a caller that passes it on.

use serde_json::Value;

use crate::{ProjectClient, Result};

impl ProjectClient {
    /// What a route below the project gives; the project itself if `rest` is empty.
    pub async fn read_json(&self, rest: &str) -> Result<Value> {
        self.client.get(self.route(rest).trim_end_matches('/')).await
    }

    /// Every page of a list below the project.
    pub async fn list_json(&self, rest: &str) -> Result<Vec<Value>> {
        self.client.list(&self.route(rest)).await
    }
}
