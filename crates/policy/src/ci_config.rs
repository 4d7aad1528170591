//! Which files make up a project's CI configuration, and the question that a change to them raises.
//!
//! A pipeline runs with the project's variables and runners as soon as its commit is pushed, before any review.

use pinard_types::text::{bounded_with, fenced};

use crate::visible;

/// The most of a diff that a gate shows.
const DIFF_BYTES: usize = 30_000;

/// Why such a change is not pushed unasked. `id` names the whole diff, so that an answer holds for no other.
///
/// A diff with a secret in it is left out.
pub fn objection(diff: Option<&str>, id: &str) -> String {
    let shown =
        |diff| fenced(&bounded_with(&visible::spelt_out(diff), DIFF_BYTES, "the dashboard has the whole change"));
    let shown = diff.map_or("That diff has a secret in it, so read it on the dashboard.".into(), shown);
    format!("It changes the CI configuration, which would run at once (diff {id:.12}):\n\n{shown}")
}
