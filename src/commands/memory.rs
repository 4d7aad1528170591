//! `aoc memory`

use pinard_api::action::{Action, Done, Forget};

use super::Context;
use crate::{failure::Outcome, link, output};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Remove an entry
    Forget {
        /// The entry's number
        id: u64,
    },
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let Self::Forget { id } = self;
        let done: Done = link::act(environment, Action::Forget(Forget { id })).await?;
        output::report(json, &done, format!("Forgot {id}"));
        Ok(())
    }
}
