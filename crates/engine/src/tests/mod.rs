//! The engine through its public API, with real journals and a scripted host.

mod context;
mod cuts;
mod defects;
mod definitions;
mod dry;
mod events;
mod fixture;
mod gates;
mod journal;
mod limits;
mod repair;
mod schemas;
mod shims;
mod source;
mod steps;
