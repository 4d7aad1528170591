//! Stories about the built `aoc`, told against the simulator and the scripted model.
#![allow(clippy::unwrap_used, reason = "a story's helpers fail by panicking, as its tests do")]

mod authoring;
mod crashes;
mod demo;
mod issues;
mod main_job;
mod merge_requests;
mod manual;
mod operating;
mod own_process;
mod real_clients;
mod polling;
mod repairs;
mod run_command;
mod set_up;
mod transports;
mod team;
mod world;
