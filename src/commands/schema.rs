//! `aoc schema`

use crate::{failure::Outcome, output};

pub(super) fn run() -> Outcome {
    output::print(pinard_config::vignes_schema().trim_end());
    Ok(())
}
