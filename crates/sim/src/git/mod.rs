//! Bare repositories, through the `git` program.

mod commit;
mod repo;
mod run;

pub use commit::Commit;
pub(crate) use repo::Repo;
pub(crate) use run::Signature;
