//! Moves git packs between mirrors through the object store.

use std::{collections::BTreeSet, path::Path, time::Duration};

use async_nats::jetstream::object_store::{ObjectMetadata, ObjectStore};
use pinard_git::Mirror;
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{Link, protocol::Snag, unique};

/// How long a download may bring nothing.
const STALL: Duration = Duration::from_secs(30);

/// Stores what `wanted` has beyond `known`, and gives the object's name.
pub(crate) async fn send(
    link: &Link,
    mirror: &Mirror,
    wanted: &BTreeSet<String>,
    known: &BTreeSet<String>,
) -> Result<String, Snag> {
    let (pack, name) = (scratch(mirror)?, unique());
    mirror.export_pack(wanted, known, pack.path()).await.map_err(Snag::blocked)?;
    let mut file = tokio::fs::File::open(pack.path()).await.map_err(disk(pack.path()))?;
    let chunk_size = Some((link.client.max_payload() / 2).clamp(1, 256 << 10));
    let object = ObjectMetadata { name: name.clone(), chunk_size, ..Default::default() };
    bucket(link).await?.put(object, &mut file).await.map_err(transport(link))?;
    Ok(name)
}

/// Downloads an object to a file beside the mirror's objects.
pub(crate) async fn receive(link: &Link, mirror: &Mirror, name: &str) -> Result<NamedTempFile, Snag> {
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

/// One that stays expires.
pub(crate) async fn discard(link: &Link, name: &str) {
    if let Ok(bucket) = bucket(link).await {
        let _ = bucket.delete(name).await;
    }
}

async fn bucket(link: &Link) -> Result<ObjectStore, Snag> {
    link.jetstream.get_object_store(link.names.packs()).await.map_err(transport(link))
}

/// Named so that opening the mirror removes one that a kill has left.
fn scratch(mirror: &Mirror) -> Result<NamedTempFile, Snag> {
    let folder = mirror.path().join("objects/pack");
    NamedTempFile::with_prefix_in("tmp_", &folder).map_err(disk(&folder))
}

fn disk(path: &Path) -> impl FnOnce(std::io::Error) -> Snag {
    move |error| Snag::blocked(format!("cannot use {}: {error}; check the free disk space", path.display()))
}

fn transport<E: std::fmt::Display>(link: &Link) -> impl FnOnce(E) -> Snag {
    move |error| Snag::Transport(link.with_complaint(error))
}
