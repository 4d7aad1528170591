//! However a task ends, its processes end with it.

use pinard_sim::Turn;

use crate::{
    broker::implementing,
    world::{Estate, Plan, RUN, audit::processes},
};

/// A grandchild, and one that has left the process group, which only the sandbox can still reach.
const FAMILY: &str = "(sleep 600 &); setsid sleep 600 & echo Half >half.txt; sleep 600";

async fn at_work(settings: &'static str) -> Estate {
    let script = implementing([Turn::bash(FAMILY)]).then("implement", [Turn::bash("touch again.txt; sleep 600")]);
    let estate = Estate::with(Plan { script, sandbox: "bubblewrap", settings, ..Plan::default() }).await;
    estate.owners_issue().await;
    estate.until("three sleepers", async || (sleepers(&estate).len() == 3).then_some(())).await;
    estate
}

fn sleepers(estate: &Estate) -> Vec<String> {
    let all = processes::working_in(&estate.home.path(".state/worktrees"));
    all.into_iter().filter(|process| process.ends_with("(sleep 600)")).collect()
}

async fn assert_none_is_left(estate: &Estate) {
    assert_eq!(processes::lasting_in(&estate.home.path(".state/worktrees")).await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_timeout_leaves_no_process() {
    let estate = at_work("limits: {task_timeout: 10s}").await;
    estate.run_shows(RUN, "waiting_for", "implement timed out").await;
    assert_none_is_left(&estate).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_stop_leaves_no_process_and_no_folder_and_keeps_the_work() {
    let estate = at_work("").await;
    estate.aoc(&["stop", RUN]).await.succeeds();
    estate.run_shows(RUN, "state", "stopped").await;
    assert_none_is_left(&estate).await;
    assert_eq!(estate.home.sh("find .state/worktrees .state/homes -mindepth 1").await, "");
    assert_eq!(estate.unpushed(RUN, "half.txt").await, "Half\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn after_a_kill_of_the_daemon_the_worktree_has_one_writer() {
    let mut estate = at_work("").await;
    estate.kill().await;
    assert_none_is_left(&estate).await;

    estate.start().await;
    let again = estate.home.path(format!(".state/worktrees/{RUN}/again.txt"));
    estate.until("the task again", async || (again.exists() && !sleepers(&estate).is_empty()).then_some(())).await;
    assert_eq!(sleepers(&estate).len(), 1);
}
