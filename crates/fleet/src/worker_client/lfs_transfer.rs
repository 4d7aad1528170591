//! The content of Git LFS files, between a worker's mirror and the daemon's.

use pinard_git::Mirror;
use pinard_types::{Checkout, Snapshot};

use super::task_client::TaskClient;
use crate::{
    packs,
    protocol::{TaskRequest, TransferError},
};

pub(super) async fn fetch(client: &TaskClient, mirror: &Mirror, checkout: &Checkout) -> Result<(), TransferError> {
    for id in checkout.lfs_objects.iter().flatten().filter(|id| mirror.lfs_file(id).is_none()) {
        let asked = client.ask::<Result<Option<String>, TransferError>>(TaskRequest::FetchLfs { id: id.clone() });
        if let Some(name) = asked.await.map_err(TransferError::Final)?? {
            packs::receive_lfs_object(&client.worker.link, mirror, id, &name).await?;
        }
    }
    Ok(())
}

/// Gives the daemon what a snapshot adds.
pub(super) async fn send(
    client: &TaskClient,
    mirror: &Mirror,
    checkout: &Checkout,
    snapshot: &Snapshot,
) -> Result<(), TransferError> {
    let Some(given) = &checkout.lfs_objects else { return Ok(()) };
    let added =
        mirror.lfs_objects_added([&snapshot.state], checkout.commits()).await.map_err(TransferError::blocked)?;
    for id in added.difference(given) {
        if let Some(name) = packs::send_lfs_object(&client.worker.link, mirror, id).await? {
            let asked = client.ask::<Result<(), TransferError>>(TaskRequest::StoreLfs { id: id.clone(), name });
            asked.await.map_err(TransferError::Final)??;
        }
    }
    Ok(())
}
