//! Bare repositories, through the `git` program.

mod repo;
mod run;
pub mod smart_http;

pub(crate) use repo::Repo;
pub(crate) use run::Signature;
