//! `aoc completions`

use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
use crate::{failure::Outcome, output};

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

impl Args {
    pub(super) fn run(self) -> Outcome {
        // Writing to a pipe itself, the generator would panic when the reader goes.
        let mut script = vec![];
        clap_complete::generate(self.shell, &mut Cli::command(), "aoc", &mut script);
        output::print(String::from_utf8_lossy(&script).trim_end());
        Ok(())
    }
}
