//! Clears the object store of uploads that broke off. They have no name, so nobody could remove them, and they would
//! take the room that the next try needs.

use std::{collections::BTreeMap, convert::Infallible, time::Duration};

use futures::TryStreamExt;

use super::Shared;
use crate::packs;

/// Longer than an upload waits for the server between two chunks.
const BETWEEN_SWEEPS: Duration = Duration::from_secs(10);

/// How many chunks each subject has.
type Uploads = BTreeMap<String, usize>;

pub(super) async fn forever(coordinator: &Shared) -> Infallible {
    let mut seen = Uploads::new();
    loop {
        tokio::time::sleep(BETWEEN_SWEEPS).await;
        // Whatever keeps it from working is reported by those who need the store.
        seen = sweep(coordinator, &seen).await.unwrap_or_default();
    }
}

/// Removes what has not grown since `before`, unless a lease has it.
async fn sweep(coordinator: &Shared, before: &Uploads) -> Result<Uploads, async_nats::Error> {
    let (jetstream, bucket) = (&coordinator.link.jetstream, coordinator.link.names.packs());
    let stream = jetstream.get_stream_no_info(format!("OBJ_{bucket}")).await?;
    let now: Uploads = stream.info_with_subjects(format!("$O.{bucket}.C.*")).await?.try_collect().await?;
    let mut still: Vec<_> = now.iter().filter(|(subject, count)| before.get(*subject) == Some(count)).collect();
    if !still.is_empty() {
        let store = jetstream.get_object_store(&bucket).await?;
        for name in coordinator.leases.packs() {
            if let Ok(object) = store.info(name).await {
                still.retain(|(subject, _)| !subject.ends_with(&object.nuid));
            }
        }
    }
    for (subject, _) in still {
        packs::remove(&coordinator.link, subject.clone()).await?;
    }
    Ok(now)
}
