//! `aoc notify`

use pinard_types::action::{Action, Done, Notify};

use super::Context;
use crate::{failure::Outcome, link, output};

#[derive(clap::Args)]
pub struct Args {
    /// The message
    text: String,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let done: Done = link::act(environment, Action::Notify(Notify { message: self.text })).await?;
        output::report(json, &done, "Sent");
        Ok(())
    }
}
