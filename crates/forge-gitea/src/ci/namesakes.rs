//! Jobs of two workflows that report under one name. Gitea keeps only one status for both, so green proves nothing.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use pinard_forge::{Error, ErrorKind, Result, is_yaml, unless_denied};
use pinard_forge_http::{encode, encode_path};
use pinard_types::Sha;
use serde::Deserialize;
use serde_json::Value;

use super::statuses::JobPage;
use crate::{
    client::{RepoClient, StatusNames},
    wire::Status,
};

/// Gitea reads the first of these that is there.
const FOLDERS: [&str; 2] = [".gitea/workflows", ".github/workflows"];

#[derive(Deserialize)]
struct Entry {
    path: String,
    sha: String,
}

impl RepoClient {
    /// Fails as [`ErrorKind::Hidden`] if one of a commit's statuses may stand for two jobs.
    pub(super) async fn check_names(&self, sha: &Sha, statuses: &[Status]) -> Result<()> {
        let reported: Vec<_> = statuses.iter().filter(|status| JobPage::of(status).is_some()).collect();
        let mut files: Vec<Entry> = vec![];
        for folder in FOLDERS.iter().filter(|_| !reported.is_empty()) {
            if files.is_empty() {
                files =
                    unless_denied(self.get(&format!("contents/{}?ref={}", encode_path(folder), encode(sha))).await)?;
            }
        }
        files.retain(|file| is_yaml(&file.path));
        let mut earlier: Vec<(&String, Arc<StatusNames>)> = vec![];
        for file in files.iter().filter(|_| files.len() > 1) {
            let names = self.names_in(&file.sha).await?;
            let is_reported = |(start, event): &&(String, String)| {
                reported.iter().any(|it| {
                    it.context.starts_with(&format!("{start} (")) && it.context.ends_with(&format!("({event})"))
                })
            };
            if let Some((other, _)) =
                earlier.iter().find(|(_, others)| others.intersection(&names).any(|it| is_reported(&it)))
            {
                let problem = format!(
                    "{other} and {} report under one name, so one hides the other; change the `name` in one",
                    file.path
                );
                return Err(Error::new(ErrorKind::Hidden, problem));
            }
            earlier.push((&file.path, names));
        }
        Ok(())
    }

    async fn names_in(&self, blob: &str) -> Result<Arc<StatusNames>> {
        let known = &self.client.shared.workflows;
        if let Some(names) = known.lock().get(blob) {
            return Ok(names.clone());
        }
        let file: Value = self.get(&format!("git/blobs/{}", encode(blob))).await?;
        let names =
            Arc::new(names(&BASE64_STANDARD.decode(file["content"].as_str().unwrap_or_default()).unwrap_or_default()));
        known.lock().insert(blob.into(), names.clone());
        Ok(names)
    }
}

/// None for a file that is no workflow, or that goes by its file's name.
pub(crate) fn names(file: &[u8]) -> StatusNames {
    let workflow: Value = serde_saphyr::from_slice(file).unwrap_or_default();
    let events: Vec<&str> = match &workflow["on"] {
        Value::Object(events) => events.keys().map(String::as_str).collect(),
        Value::Array(events) => events.iter().filter_map(Value::as_str).collect(),
        event => event.as_str().into_iter().collect(),
    };
    let (Some(name), Some(jobs)) = (workflow["name"].as_str(), workflow["jobs"].as_object()) else {
        return StatusNames::new();
    };
    let starts = jobs.iter().map(|(id, job)| format!("{name} / {}", job["name"].as_str().unwrap_or(id)));
    starts.flat_map(|start| events.iter().map(move |event| (start.clone(), (*event).to_owned()))).collect()
}
