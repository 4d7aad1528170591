//! The engine through its public API, with real journals and a scripted host.

mod bench;
mod steps;
