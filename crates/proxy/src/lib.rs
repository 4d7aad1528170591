//! The one way out of a task's network: an HTTP proxy that lets only some hosts through.
//!
//! It does not look into TLS, so it judges hosts and not what is sent to them.

mod connect;
mod rules;
mod server;
#[cfg(test)]
mod tests;

pub use connect::{Upstream, is_local};
pub use rules::Rules;
pub use server::{Proxy, Traffic};
