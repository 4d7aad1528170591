//! `aoc pause` and `aoc resume`

use pinard_api::action::{Action, Done, Pause, Resume};

use super::Context;
use crate::{failure::Outcome, link, output};

pub(super) async fn pause(Context { environment, json }: Context<'_>) -> Outcome {
    let done: Done = link::act(environment, Action::Pause(Pause {})).await?;
    output::report(json, &done, "Paused: tasks under way finish, and no more start until `aoc resume`");
    Ok(())
}

pub(super) async fn resume(Context { environment, json }: Context<'_>) -> Outcome {
    let done: Done = link::act(environment, Action::Resume(Resume {})).await?;
    output::report(json, &done, "Resumed");
    Ok(())
}
