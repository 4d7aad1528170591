//! What the daemon sets up in JetStream.

use std::time::Duration;

use async_nats::jetstream::{
    consumer::pull,
    kv,
    stream::{Config, DiscardPolicy, RetentionPolicy, StorageType},
};
use bytes::Bytes;
use pinard_types::{Event, WorkerCard};
use serde_json::json;

use crate::{Link, names::Partition, protocol::partitions};

const EVENTS_LAST: Duration = Duration::from_hours(7 * 24);
/// Packs are removed once they have arrived. This is for those that a crash has left.
const PACKS_LAST: Duration = Duration::from_hours(6);

/// Makes what is missing, and gives the presence bucket. An operator's changes, such as more replicas, are left alone.
///
/// A new daemon knows none of the old one's leases, so `is_first` clears the queue.
pub(super) async fn set_up(link: &Link, timeout: Duration, is_first: bool) -> Result<kv::Store, String> {
    let (jetstream, names) = (&link.jetstream, &link.names);
    link.describe()?;
    let ensure = async |config: Config| {
        let name = config.name.clone();
        jetstream.get_or_create_stream(config).await.map_err(|error| failed(&name, error))
    };
    // These two are made anew from what the daemon and the workers know. In memory, a pack that fills the server's disk
    // cannot stop them. Some accounts have no memory to use.
    let ensure_in_memory =
        async |config: Config| match ensure(Config { storage: StorageType::Memory, ..config.clone() }).await {
            Err(_) => ensure(config).await,
            made => made,
        };
    let tasks = ensure_in_memory(Config {
        name: names.task_stream(),
        subjects: vec![names.subject("tasks.>")],
        retention: RetentionPolicy::WorkQueue,
        ..Config::default()
    })
    .await?;
    if is_first {
        tasks.purge().await.map_err(|error| failed(&names.task_stream(), error))?;
    }
    let subjects = vec![names.subject("parcelles.>"), names.subject("issues.*")];
    ensure(Config { name: names.event_stream(), subjects, max_age: EVENTS_LAST, ..Config::default() }).await?;

    // The client's own calls for making buckets need a newer server than 2.9, or fail on one that was changed.
    let bucket = Config { allow_rollup: true, allow_direct: true, discard: DiscardPolicy::New, ..Config::default() };
    let subjects = ["C", "M"].map(|kind| format!("$O.{}.{kind}.>", names.packs())).into();
    ensure(Config { name: format!("OBJ_{}", names.packs()), subjects, max_age: PACKS_LAST, ..bucket.clone() }).await?;
    let presence = ensure_in_memory(Config {
        name: format!("KV_{}", names.presence()),
        subjects: vec![names.presence_key(">")],
        max_messages_per_subject: 1,
        deny_delete: true,
        max_age: timeout,
        ..bucket
    })
    .await?;
    let found = &presence.cached_info().config;
    if found.max_age != timeout {
        let changed = Config { max_age: timeout, duplicate_window: timeout, ..found.clone() };
        jetstream.update_stream(changed).await.map_err(|error| failed(&found.name, error))?;
    }
    jetstream.get_key_value(names.presence()).await.map_err(|error| failed(&found.name, error))
}

/// Makes the consumers that a worker takes from. Workers may make none, so that they can read no other stream.
pub(super) async fn create_consumers(link: &Link, worker: &WorkerCard, timeout: Duration) -> Result<(), String> {
    for partition in partitions(worker) {
        let config = pull::Config {
            durable_name: Some(partition.consumer()),
            filter_subject: link.names.partition(&partition),
            ack_wait: timeout,
            inactive_threshold: if matches!(partition, Partition::Worker(_)) {
                Duration::from_hours(1)
            } else {
                Duration::ZERO
            },
            ..pull::Config::default()
        };
        let stream = link.jetstream.get_stream_no_info(link.names.task_stream()).await;
        let made =
            stream.map_err(|error| error.to_string())?.get_or_create_consumer(&partition.consumer(), config).await;
        made.map_err(|error| link.with_complaint(failed(&link.names.task_stream(), error)))?;
    }
    Ok(())
}

fn failed(stream: &str, error: impl std::fmt::Display) -> String {
    format!(
        "cannot set up the stream {stream}: {error}; check JetStream's limits, and the permissions in docs/guides/fleet.md"
    )
}

/// The event as JSON. One that is too large keeps only its common fields, so that it cannot hold up the rest.
pub(super) fn event_payload(event: &Event, largest: usize) -> Bytes {
    let whole = json!(event).to_string();
    if whole.len() <= largest {
        return whole.into();
    }
    let Event { id, timestamp, project, repo, run, mr, iid, url, sha, .. } = event;
    let message: String = event.message.chars().take(200).collect();
    let short = json!({
        "id": id, "type": event.kind.name(), "timestamp": timestamp, "message": message, "project": project,
        "repo": repo, "run": run, "mr": mr, "iid": iid, "url": url, "sha": sha, "truncated": true,
    });
    short.to_string().into()
}
