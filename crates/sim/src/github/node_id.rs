//! The opaque ids that REST and GraphQL share.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use crate::world::{Target, World};
use crate::{Kind, Note};

pub(super) fn encode(prefix: &str, parts: &[u64]) -> String {
    let bytes: Vec<_> = parts.iter().flat_map(|part| part.to_le_bytes()).collect();
    format!("{prefix}_{}", BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

pub(super) fn decode(id: &str) -> Option<(&str, Vec<u64>)> {
    let (prefix, encoded) = id.split_once('_')?;
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?;
    Some((prefix, bytes.chunks(8).map(|part| part.try_into().ok().map(u64::from_le_bytes)).collect::<Option<_>>()?))
}

/// Of something that belongs to an issue or a pull request.
pub(super) fn within(world: &World, prefix: &str, target: Target, id: u64) -> String {
    encode(prefix, &[world.projects[target.project].id, target.iid, id])
}

pub(super) fn of_item(world: &World, target: Target) -> String {
    encode(if target.kind == Kind::Issue { "I" } else { "PR" }, &[world.projects[target.project].id, target.iid])
}

pub(super) fn of_comment(world: &World, target: Target, note: &Note) -> String {
    within(world, if note.threaded { "PRRC" } else { "IC" }, target, note.id)
}

/// A number for what the world keeps no id of, such as an organisation or a workflow.
pub(super) fn number_for(name: &str) -> u64 {
    crc32fast::hash(name.as_bytes()).into()
}
