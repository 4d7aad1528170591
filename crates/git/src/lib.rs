//! Mirrors, bundles and pushes, with the `git` program (2.34 or newer).
//!
//! A [`Mirror`] is a bare repository that only the daemon writes. Worktrees borrow its objects, or a copy of those
//! that the forge has too, so only [`Mirror::collect`] may drop any.

mod addresses;
mod borrowers;
mod bundle;
mod collect;
mod damage;
mod disk;
mod error;
mod fetch;
mod history;
mod lfs;
mod mirror;
mod names;
mod pins;
mod program;
mod published;
mod rebuild;
mod remote;
mod shipping;
mod signing;
mod soundness;
mod submodules;
#[cfg(test)]
mod tests;
mod transfer;
mod verdict;
mod whole;

pub use addresses::{Origin, http_addresses};
pub use borrowers::InUse;
pub use bundle::Check;
pub use damage::hints_at_damage;
pub use disk::{LEAST_ROOM, free_bytes, used_bytes};
pub use error::{ForgeWords, GitError};
pub use fetch::Listing;
pub use lfs::lfs_path;
pub use mirror::Mirror;
pub use remote::{Auth, Remote};
pub use signing::sign;
pub use submodules::Submodule;
pub use transfer::Push;
