//! What the tests share: alice, bob and pinard, and notes as GitLab sends them.

mod dialect;
mod records;
mod safe_text;
mod system_notes;
mod transport;

use jiff::Timestamp;

use crate::wire;

/// The account of a project's access token.
pub const TOKEN: &str = "project_7_bot_5f3a";
pub const APPROVED: &str = "approved this merge request";
pub const REQUESTED: &str = "requested changes";
pub const PUSHED: &str = "added 1 commit\n\n<ul></ul>";
pub const RETARGETED: &str = "changed target branch from `main` to `next`";

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

pub fn user(name: &str) -> wire::User {
    let id = ["alice", "bob", "mallory", "pinard", TOKEN].iter().position(|known| *known == name).unwrap();
    wire::User { id: id as u64, username: name.into(), ..wire::User::default() }
}

/// Note number `id`, written at second `id`.
pub fn comment(id: u64, author: &str, body: &str) -> wire::Note {
    let (author, written) = (user(author), at(id as i64));
    wire::Note { id, body: body.into(), author, created_at: written, updated_at: written, ..wire::Note::default() }
}

pub fn system(id: u64, author: &str, body: &str) -> wire::Note {
    wire::Note { system: true, ..comment(id, author, body) }
}
