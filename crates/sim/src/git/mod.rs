//! Bare repositories, through the `git` program.

mod commit;
mod diff;
mod repo;
mod run;

pub use commit::Commit;
pub(crate) use diff::FileDiff;
pub(crate) use repo::Repo;
pub(crate) use run::Signature;
