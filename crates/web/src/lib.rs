//! The control API over HTTP with its client, the dashboard and the metrics.
//!
//! They listen on loopback, which a task with a network can reach too. So every route that tells or does anything
//! asks for a token, which is kept in a file that no sandbox shows.

mod address;
mod api;
mod client;
mod dashboard;
mod guard;
mod metrics;
mod server;
mod webhooks;

pub use address::{Address, Tokens};
pub use client::ControlClient;
pub use server::ControlServer;
pub use webhooks::WebhookServer;
