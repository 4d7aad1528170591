//! What the forges' adapters share: one connection with its timeouts, TLS, back-off and rate limit.

mod certificate;
mod connection;
mod message;
mod rate_limit;
mod signature;
mod tls;

pub use connection::{Connection, Endpoint, Protocol, encode, encode_path, header, path_of};
pub use signature::is_signed;
