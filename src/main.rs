//! `aoc`: Pinard's command line, and the wiring of its parts.

mod builtins;
mod commands;
mod failure;
mod link;
mod model;
mod output;
mod place;
mod signals;
mod source;

use std::process::ExitCode;

use clap::Parser;
use failure::{Failure, Outcome};
use pinard_config::Environment;

fn main() -> ExitCode {
    let cli = commands::Cli::parse();
    match start(cli) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}

fn start(cli: commands::Cli) -> Outcome {
    // Variables can be set safely only while this is the one thread.
    pinard_config::load_env_file(&Environment::of_process())?;
    let runtime = tokio::runtime::Runtime::new().map_err(Failure::failed)?;
    let outcome = runtime.block_on(cli.run(&Environment::of_process()));
    // A thread may still be waiting for a line at a gate.
    runtime.shutdown_timeout(std::time::Duration::from_millis(200));
    outcome
}
