//! Request and reply of any size, carried out once however often the connection breaks.
//!
//! NATS limits a message's size and may lose one. So a call has an id, both its bodies travel in pieces, and the caller
//! repeats whatever goes unanswered. The server keeps each reply for a while, and so never acts twice.

mod client;
mod exchanges;
mod server;

use std::time::Duration;

use bytes::Bytes;
pub(crate) use client::{CallError, call};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
pub(crate) use server::{Handler, Server};

use crate::Link;

/// What calls carry is no stable format, so both ends have to be the same release.
/// The protocol's number rises with each change to what the calls carry, which may come between two releases.
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " with protocol 3");
/// How long the server waits for a reply before it says that there is none yet.
const HOLD: Duration = Duration::from_secs(2);

#[derive(Debug, Serialize, Deserialize)]
struct Ask {
    version: String,
    call: String,
    part: Part,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Part {
    /// A piece of the request. The last is answered like the first `Get`.
    Put {
        offset: usize,
        total: usize,
    },
    Get {
        offset: usize,
    },
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    /// Send the next piece.
    Next,
    Pending,
    Piece {
        total: usize,
    },
    /// The server has started again, and so must the call.
    Unknown,
    Refused(String),
}

/// A line of JSON, and the piece after it.
fn frame(head: &impl Serialize, piece: &[u8]) -> Bytes {
    [serde_json::json!(head).to_string().as_bytes(), b"\n", piece].concat().into()
}

fn unframe<T: DeserializeOwned>(message: &Bytes) -> Option<(T, Bytes)> {
    let end = message.iter().position(|byte| *byte == b'\n')?;
    Some((serde_json::from_slice(&message[..end]).ok()?, message.slice(end + 1..)))
}

/// The piece of `whole` that starts at `offset`.
fn piece<'a>(link: &Link, whole: &'a [u8], offset: usize) -> &'a [u8] {
    let rest = whole.get(offset..).unwrap_or_default();
    &rest[..rest.len().min((link.client.max_payload() / 2).clamp(1, 256 << 10))]
}
