//! Finding out that a mirror is damaged.
//!
//! Reading every object takes long, so it is done only after git has complained. The complaint is kept as a file in
//! the mirror, where the daemon finds it whoever ran git.

use std::{fs, path::Path};

pub(crate) const SUSPECT: &str = "pinard-suspect";

const SIGNS: [&str; 19] = [
    "bad config",
    "bad file",
    "bad object",
    "bad tree",
    "broken ref",
    "corrupt",
    "did not send all necessary objects",
    "inflate",
    "invalid object",
    "is empty",
    "missing blob",
    "missing object",
    "not a git repository",
    "not a tree object",
    "packed-refs",
    "packfile",
    "unable to read",
    "unable to resolve reference",
    "unresolved delta",
];

/// Whether git says such things of a damaged repository. It may also say them for other reasons.
pub fn hints_at_damage(said: &str) -> bool {
    let said = said.to_lowercase();
    SIGNS.iter().any(|sign| said.contains(sign))
}

/// The first ref that git says it could not read.
pub(crate) fn broken_ref(said: &str) -> Option<&str> {
    let rest = ["bad object refs/", "broken ref refs/"].iter().find_map(|sign| said.split_once(sign))?.1;
    rest.split_whitespace().next()
}

pub(crate) fn suspect(mirror: &Path) {
    // If this fails, the next complaint tries again.
    let _ = fs::write(mirror.join(SUSPECT), "");
}
