//! What an agent cannot see, do or leave behind.

mod builds;
mod endings;
mod limits;
mod network;
mod notes;
mod other_runs;
mod pushes;
mod secrets;
