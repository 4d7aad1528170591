//! What an agent cannot see, do or leave behind.

mod builds;
mod endings;
mod secrets;
