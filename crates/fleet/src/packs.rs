//! Moves git packs between mirrors through the object store.

use std::{collections::BTreeSet, path::Path, time::Duration};

use async_nats::jetstream::{
    consumer::{AckPolicy, pull},
    object_store::{ObjectMetadata, ObjectStore},
};
use base64::{Engine, engine::general_purpose::URL_SAFE};
use futures::TryStreamExt;
use pinard_git::Mirror;
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{Link, protocol::TransferError, unique};

/// How long a download may bring nothing.
const STALL: Duration = Duration::from_secs(30);
/// How many chunks are listed at a time.
const PAGE: usize = 64;

/// Stores what `wanted` has beyond `known`, and gives the object's name.
pub(crate) async fn send(
    link: &Link,
    mirror: &Mirror,
    wanted: &BTreeSet<String>,
    known: &BTreeSet<String>,
) -> Result<String, TransferError> {
    let pack = scratch(mirror)?;
    mirror.export_pack(wanted, known, pack.path()).await.map_err(TransferError::blocked)?;
    send_file(link, pack.path()).await
}

/// The same for the content of a Git LFS file. None if the mirror lacks it.
pub(crate) async fn send_lfs_object(link: &Link, mirror: &Mirror, id: &str) -> Result<Option<String>, TransferError> {
    let Some(file) = mirror.lfs_file(id) else { return Ok(None) };
    send_file(link, &file).await.map(Some)
}

pub(crate) async fn receive_lfs_object(
    link: &Link,
    mirror: &Mirror,
    id: &str,
    name: &str,
) -> Result<(), TransferError> {
    let file = receive(link, mirror, name).await?;
    mirror.store_lfs_object(id, file.path()).await.map(drop).map_err(TransferError::blocked)
}

async fn send_file(link: &Link, path: &Path) -> Result<String, TransferError> {
    let (mut file, name) = (tokio::fs::File::open(path).await.map_err(disk(path))?, unique());
    let chunk_size = Some((link.client.max_payload() / 2).clamp(1, 256 << 10));
    let object = ObjectMetadata { name: name.clone(), chunk_size, ..Default::default() };
    bucket(link).await?.put(object, &mut file).await.map_err(transport(link))?;
    Ok(name)
}

/// Downloads an object to a file beside the mirror's objects.
pub(crate) async fn receive(link: &Link, mirror: &Mirror, name: &str) -> Result<NamedTempFile, TransferError> {
    let pack = scratch(mirror)?;
    let mut file = tokio::fs::File::create(pack.path()).await.map_err(disk(pack.path()))?;
    let mut object = bucket(link).await?.get(name).await.map_err(transport(link))?;
    let mut buffer = vec![0; 256 << 10];
    loop {
        let read = tokio::time::timeout(STALL, link.on_this_connection(object.read(&mut buffer))).await;
        let read = read.ok().flatten().ok_or_else(|| transport(link)("the download broke off"))?;
        match read.map_err(transport(link))? {
            0 => break,
            count => file.write_all(&buffer[..count]).await.map_err(disk(pack.path()))?,
        }
    }
    file.flush().await.map_err(disk(pack.path()))?;
    Ok(pack)
}

/// Removes objects in the background. What stays is swept up, or expires.
pub(crate) fn discard(link: &Link, names: Vec<String>) {
    for name in names {
        let link = link.clone();
        tokio::spawn(async move {
            let object = bucket(&link).await.ok()?.info(&name).await.ok()?;
            remove(&link, format!("$O.{}.M.{}", object.bucket, URL_SAFE.encode(name))).await.ok()?;
            remove(&link, format!("$O.{}.C.{}", object.bucket, object.nuid)).await.ok()
        });
    }
}

/// Removes a subject's messages one by one. The object store's own deletion is a purge by subject, whose bytes
/// nats-server 2.9.10 goes on counting as used until it restarts.
pub(crate) async fn remove(link: &Link, subject: String) -> Result<(), async_nats::Error> {
    let stream = link.jetstream.get_stream_no_info(format!("OBJ_{}", link.names.packs())).await?;
    let listing = pull::Config {
        filter_subject: subject,
        headers_only: true,
        ack_policy: AckPolicy::None,
        memory_storage: true,
        inactive_threshold: STALL,
        ..Default::default()
    };
    let consumer = stream.create_consumer(listing).await?;
    for _ in 0..consumer.cached_info().num_pending.div_ceil(PAGE as u64) {
        let page: Vec<_> = consumer.fetch().max_messages(PAGE).messages().await?.try_collect().await?;
        for message in page {
            stream.delete_message(message.info()?.stream_sequence).await?;
        }
    }
    stream.delete_consumer(&consumer.cached_info().name).await?;
    Ok(())
}

async fn bucket(link: &Link) -> Result<ObjectStore, TransferError> {
    link.jetstream.get_object_store(link.names.packs()).await.map_err(transport(link))
}

/// Named so that opening the mirror removes one that a kill has left.
fn scratch(mirror: &Mirror) -> Result<NamedTempFile, TransferError> {
    let folder = mirror.path().join("objects/pack");
    NamedTempFile::with_prefix_in("tmp_", &folder).map_err(disk(&folder))
}

fn disk(path: &Path) -> impl FnOnce(std::io::Error) -> TransferError {
    move |error| TransferError::blocked(format!("cannot use {}: {error}; check the free disk space", path.display()))
}

fn transport<E: std::fmt::Display>(link: &Link) -> impl FnOnce(E) -> TransferError {
    move |error| TransferError::Transport(link.with_complaint(error))
}
