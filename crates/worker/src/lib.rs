//! Carries out one task in a worktree, and snapshots it.
//!
//! Whatever a task may have touched is hostile ground: the host runs no git in a worktree and opens none of its files.
//! All of that happens in the sandbox, and commits come out as a bundle.

mod agent;
mod cache;
mod egress;
mod folders;
mod home;
mod home_files;
mod in_place;
pub mod listener;
mod network;
mod own_commands;
mod removal;
pub mod request_handler;
mod secrets;
mod settings;
mod setup;
mod shell;
mod task_environment;
#[cfg(test)]
mod tests;
mod worker;
mod worktree;

pub use egress::RELAY;
pub use folders::{Folders, InPlace, Managed};
pub use network::AllowedHosts;
pub use worker::{Worker, probe};
