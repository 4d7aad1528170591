//! Checks what the simulated GitHub is asked, and what it answers, against GitHub's own descriptions of its APIs.
//!
//! A request that breaks them is the client's fault, and a reply that does is the simulator's.

mod graphql;
mod rest;

use std::{
    collections::{BTreeSet, HashSet},
    hash::{BuildHasher, RandomState},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use pinard_sim::{Exchange, Observer};

/// A file of one of the packages that scripts/tools installs.
pub fn published(path: &str) -> PathBuf {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools/github").join(path);
    assert!(file.exists(), "{} is missing: run scripts/tools", file.display());
    file
}

/// What is wrong with one exchange.
pub fn violations(exchange: &Exchange) -> Vec<String> {
    let found =
        if exchange.path == "/api/graphql" { graphql::violations(exchange) } else { rest::violations(exchange) };
    let Exchange { method, path, status, .. } = exchange;
    found.into_iter().map(|violation| format!("{method} {path} ({status}): {violation}")).collect()
}

/// Gathers exchanges, and fails the test as it is dropped if one of them breaks the descriptions.
///
/// They are checked only then, so that loading the descriptions holds up no request.
#[derive(Default)]
pub struct Contract(Arc<Mutex<Seen>>);

#[derive(Default)]
struct Seen {
    hasher: RandomState,
    /// Polls repeat themselves, and each exchange needs one check.
    known: HashSet<u64>,
    unchecked: Vec<Exchange>,
}

impl Contract {
    /// For `Options::observer`.
    pub fn observer(&self) -> Observer {
        let seen = self.0.clone();
        Arc::new(move |exchange| {
            let seen = &mut *seen.lock().unwrap();
            if seen.known.insert(seen.hasher.hash_one(&exchange)) {
                seen.unchecked.push(exchange);
            }
        })
    }

    /// The violations since the last call. They no longer fail the test.
    pub fn take_violations(&self) -> BTreeSet<String> {
        let exchanges = std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner).unchecked);
        exchanges.iter().flat_map(violations).collect()
    }
}

impl Drop for Contract {
    fn drop(&mut self) {
        // A second panic would abort every test. A violation may well be why the story has failed.
        if std::thread::panicking() {
            let found = std::thread::scope(|scope| scope.spawn(|| self.take_violations()).join());
            found.into_iter().flatten().for_each(|violation| eprintln!("Against GitHub's description: {violation}"));
        } else {
            let found = self.take_violations();
            assert!(found.is_empty(), "against GitHub's description: {found:#?}");
        }
    }
}
