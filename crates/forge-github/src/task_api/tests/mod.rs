//! What is refused and what is withheld. `tests/broker/gh.rs` has the real client.

mod graphql;
mod routes;
mod texts;

use pinard_forge::Scope;

/// A run on issue 1, which has left pull request 2 for 3.
fn scope() -> Scope {
    Scope {
        path: "o/r".into(),
        issue: Some(1),
        mrs: vec![2, 3],
        branch: "work".into(),
        target: "main".into(),
        ..Scope::default()
    }
}
