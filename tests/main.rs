//! Stories about the built `aoc`, told against the simulator and the scripted model.
#![allow(clippy::unwrap_used, reason = "a story's helpers fail by panicking, as its tests do")]

#[macro_use]
mod world;

mod acp;
mod architecture;
mod authoring;
mod broker;
mod budgets;
mod campaign;
mod confinement;
mod conformance;
mod control_room;
mod crashes;
mod dashboard;
mod demo;
mod first_steps;
mod fleet;
mod formats;
mod gitea;
mod github;
mod issues;
mod llama;
mod machine_faults;
mod main_job;
mod manual;
mod memory;
mod merge_requests;
mod operating;
mod own_process;
mod polling;
mod providers;
mod real_clients;
mod real_projects;
mod repairs;
mod restarts;
mod retention;
mod run_command;
mod saved_input;
mod set_up;
mod settings;
mod team;
mod teammate;
mod transports;
mod unattended;
mod usage;
mod worktree;
