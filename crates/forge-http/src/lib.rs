//! What the forges' adapters share: one connection with its timeouts, TLS, back-off and rate limit.

mod certificate;
mod connection;
mod message;
mod rate_limit;
mod tls;

pub use connection::{Connection, Endpoint, Protocol, encode, header, path_of};
