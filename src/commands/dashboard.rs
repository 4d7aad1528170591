//! `aoc dashboard`

use pinard_config::Vignoble;

use super::Context;
use crate::{failure::Outcome, link};

#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub(super) async fn run(self, Context { environment, .. }: Context<'_>) -> Outcome {
        link::running(&Vignoble::find(environment)?).await.map(drop)
    }
}
