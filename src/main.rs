//! `aoc`: Pinard's command line, and the wiring of its parts.

mod builtins;
mod commands;
mod conductor;
mod failure;
mod forges;
mod inside;
mod lines;
mod link;
mod model;
mod nats;
mod output;
mod run_location;
mod signals;
mod source;
mod variables;

use std::process::ExitCode;

use clap::Parser;
use failure::{Failure, Outcome};
use pinard_config::Environment;
use tokio::runtime::Builder;

/// As much as the main thread has. In a debug build, an action from the sandbox takes about half of the default 2 MiB.
const STACK_BYTES: usize = 8 << 20;

fn main() -> ExitCode {
    match start() {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}

fn start() -> Outcome {
    if let Some(outcome) = inside::workspace::serve().or_else(inside::ports::serve) {
        return outcome;
    }
    if let Some(sockets) = inside::socket_folder()
        && let Some(outcome) = block_on(inside::helper(&sockets))?
    {
        return outcome;
    }
    let cli = commands::Cli::parse();
    let inherited = Environment::of_process();
    // Variables can be set safely only while this is the one thread.
    pinard_config::load_env_file(&inherited)?;
    block_on(cli.run(&Environment::of_process(), &inherited))?
}

fn block_on<T>(work: impl Future<Output = T>) -> Outcome<T> {
    let runtime = Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    let runtime = runtime.map_err(Failure::failed)?;
    let value = runtime.block_on(work);
    // A thread may still be waiting for a line of input.
    runtime.shutdown_timeout(std::time::Duration::from_millis(200));
    Ok(value)
}
