//! GitLab's cache of the merge requests in a list.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

const CACHE_LIFE: SignedDuration = SignedDuration::from_hours(8);

/// The rendered items of the per-project list, by user and merge request. A push or a note that leaves the key as it
/// is leaves the item stale.
#[derive(Default)]
pub(crate) struct ListCache(HashMap<(String, u64), (Timestamp, Value)>);

impl ListCache {
    pub fn fetch(&mut self, user: &str, id: u64, now: Timestamp, fresh: Value) -> Value {
        const KEY: [&str; 5] = ["updated_at", "merge_status", "labels", "assignees", "reviewers"];
        let (stored_at, item) = self.0.entry((user.into(), id)).or_insert((now, Value::Null));
        if now.duration_since(*stored_at) >= CACHE_LIFE || KEY.iter().any(|field| item[field] != fresh[field]) {
            (*stored_at, *item) = (now, fresh);
        }
        item.clone()
    }
}
