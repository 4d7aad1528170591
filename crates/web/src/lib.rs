//! The control API over HTTP: its routes and its client.
//!
//! It listens on loopback, which a task with a network can reach too. So every route asks for a secret, which is
//! kept in a file that no sandbox shows.

mod address;
mod client;
mod server;

pub use address::Address;
pub use client::ControlClient;
pub use server::ControlServer;
