//! Starts, confines and ends OS processes.
//!
//! Describe what a command may reach with a [`Confinement`], and hand it a [`Command`]. The command gets a cleared
//! environment, and nothing that it started outlives it, its time limit, its future or this process.

mod bubblewrap;
mod capture;
mod cgroup;
mod command;
mod confinement;
mod disk;
mod error;
mod group;
mod host;
mod launch;
mod launcher;
mod limits;
mod machine;
pub mod ports;
mod probe;
mod rootfs;
#[cfg(test)]
mod tests;
mod unavailable;

pub use capture::Captured;
pub use cgroup::claim_cgroup;
pub use command::{Command, Ending, Output};
pub use confinement::{Confinement, Kind};
pub use disk::DiskQuota;
pub use error::SandboxError;
pub use host::{find_program, has_login, hide_logins, program_finder, user_sites, variable_in, without_logins};
pub use limits::{Limits, Resource};
pub use machine::{machine_memory, machine_processes};
pub use probe::probe;
