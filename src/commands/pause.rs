//! `aoc pause` and `aoc resume`

use pinard_config::Vignoble;
use pinard_daemon::Offline;
use pinard_types::action::{Action, Done, Pause, Resume};

use super::Context;
use crate::{failure::Outcome, link, output};

pub(super) async fn pause(context: Context<'_>) -> Outcome {
    set(context, true, "Paused: tasks under way finish, and nothing more starts or is merged until `aoc resume`").await
}

pub(super) async fn resume(context: Context<'_>) -> Outcome {
    set(context, false, "Resumed").await
}

async fn set(Context { environment, json }: Context<'_>, paused: bool, words: &str) -> Outcome {
    let vignoble = Vignoble::find(environment)?;
    if pinard_daemon::is_running(&vignoble) {
        let action = if paused { Action::Pause(Pause {}) } else { Action::Resume(Resume {}) };
        link::act_in::<Done>(&vignoble, action).await?;
    } else {
        Offline::set_paused(&vignoble, paused).await?;
        output::tell("No daemon is running; this holds for the next one.");
    }
    output::report(json, &Done {}, words);
    Ok(())
}
