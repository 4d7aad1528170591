//! What `git`, `glab`, `gh` and `aoc` can do inside the sandbox.

mod gh;
mod git;
mod glab;

use pinard_sim::{Script, Turn};
use serde_json::json;

use crate::world::{RUN, World};

pub const BRANCH: &str = "pinard/pricing-swe-1";

/// The usual script, with an `implement` that takes these turns and then reports success.
pub fn implementing(turns: impl IntoIterator<Item = Turn>) -> Script {
    let done = Turn::submit(json!({"title": "Add notes", "summary": "Done."}));
    World::script().task("implement", turns.into_iter().chain([done]))
}

/// What the tools told the newest agent with that task.
pub fn told(world: &World, task: &str) -> Vec<String> {
    world.model.conversations().into_iter().rfind(|it| it.task.as_deref() == Some(task)).unwrap().tool_results
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[tokio::test]
async fn aoc_acts_for_the_run_and_never_for_an_operator() {
    let commands = [
        "aoc notify 'Halfway there'".into(),
        format!("aoc stop {RUN}"),
        "aoc spawn --project pricing".into(),
        "echo $(ls $PINARD_SOCKETS/bin)".into(),
    ];
    let script = implementing(commands.iter().map(|it: &String| Turn::bash(it)).chain([Turn::write("NOTES.md", "x")]));
    let world = World::with(crate::world::Plan { script, ..Default::default() }).await;
    world.owners_issue().await;
    world.green_mr().await;

    let notified = &world.events_of("notification").await[0];
    assert_eq!([&notified["message"], &notified["run"]], ["Halfway there", RUN]);
    let told = told(&world, "implement");
    assert_has(&told[1], "there is no action \"kill_worker\" here");
    assert_has(&told[2], "there is no action \"start_run\" here");
    // Only on GitHub does it also stand in for gh.
    assert_has(&told[3], "aoc git-remote-pinard glab");
}
