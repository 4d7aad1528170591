//! The engine through its public API, with real journals and a scripted host.

mod bench;
mod context;
mod cuts;
mod defects;
mod definitions;
mod dry;
mod events;
mod gates;
mod journal;
mod limits;
mod repair;
mod schemas;
mod shims;
mod source;
mod steps;
