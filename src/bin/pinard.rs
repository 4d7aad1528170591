//! `pinard`: another name for `aoc conductor`.

use std::{
    env,
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

fn main() -> ExitCode {
    let own = env::current_exe().and_then(|own| own.canonicalize());
    let aoc = own.map(|own| own.with_file_name("aoc")).ok().filter(|aoc| aoc.is_file()).unwrap_or("aoc".into());
    let error = Command::new(&aoc).arg("conductor").args(env::args_os().skip(1)).exec();
    eprintln!("error: cannot run {}: {error}; install aoc beside pinard", aoc.display());
    ExitCode::FAILURE
}
