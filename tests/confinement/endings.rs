//! However a task ends, its processes end with it.

use pinard_sim::Turn;

use crate::{
    broker::implementing,
    world::{Plan, RUN, World, audit::processes},
};

/// A grandchild, and one that has left the process group, which only the sandbox can still reach.
const FAMILY: &str = "(sleep 600 &); setsid sleep 600 & echo Half >half.txt; sleep 600";

async fn at_work(settings: &'static str) -> World {
    let script = implementing([Turn::bash(FAMILY)]).then("implement", [Turn::bash("touch again.txt; sleep 600")]);
    let world = World::with(Plan { script, sandbox: "bubblewrap", settings, ..Plan::default() }).await;
    world.owners_issue().await;
    world.until("three sleepers", async || (sleepers(&world).len() == 3).then_some(())).await;
    world
}

fn sleepers(world: &World) -> Vec<String> {
    let all = processes::working_in(&world.home.path(".state/worktrees"));
    all.into_iter().filter(|process| process.ends_with("(sleep 600)")).collect()
}

async fn assert_none_is_left(world: &World) {
    assert_eq!(processes::lasting_in(&world.home.path(".state/worktrees")).await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_timeout_leaves_no_process() {
    let world = at_work("limits: {task_timeout: 10s}").await;
    world.run_shows(RUN, "waiting_for", "implement timed out").await;
    assert_none_is_left(&world).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_stop_leaves_no_process_and_no_folder_and_keeps_the_work() {
    let world = at_work("").await;
    world.aoc(&["stop", RUN]).await.succeeds();
    world.run_shows(RUN, "state", "stopped").await;
    assert_none_is_left(&world).await;
    assert_eq!(world.home.sh("find .state/worktrees .state/homes -mindepth 1").await, "");
    assert_eq!(world.unpushed(RUN, "half.txt").await, "Half\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn after_a_kill_of_the_daemon_the_worktree_has_one_writer() {
    let mut world = at_work("").await;
    world.kill().await;
    assert_none_is_left(&world).await;

    world.start().await;
    let again = world.home.path(format!(".state/worktrees/{RUN}/again.txt"));
    world.until("the task again", async || (again.exists() && !sleepers(&world).is_empty()).then_some(())).await;
    assert_eq!(sleepers(&world).len(), 1);
}
