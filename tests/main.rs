//! Stories about the built `aoc`, told against the simulator and the scripted model.
#![allow(clippy::unwrap_used, reason = "a story's helpers fail by panicking, as its tests do")]

mod acp;
mod authoring;
mod broker;
mod budgets;
mod campaign;
mod confinement;
mod control_room;
mod crashes;
mod dashboard;
mod demo;
mod first_steps;
mod fleet;
mod formats;
mod issues;
mod main_job;
mod manual;
mod memory;
mod merge_requests;
mod mishaps;
mod operating;
mod own_process;
mod polling;
mod providers;
mod real_clients;
mod repairs;
mod restarts;
mod retention;
mod run_command;
mod saved_input;
mod set_up;
mod settings;
mod team;
mod transports;
mod usage;
mod world;
