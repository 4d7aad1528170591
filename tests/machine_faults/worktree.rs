//! Somebody deletes a run's worktree.

use super::{RUN, WAIT, answer, checked, reaches_check, staged, tally};

#[tokio::test]
async fn a_deleted_worktree_comes_back_and_a_task_that_lost_it_has_no_result() {
    let mut world = staged(&format!("{WAIT}; cat work.txt")).await;
    let delete = format!("rm -rf .state/worktrees/{RUN}");
    world.start().await;
    world.owners_issue().await;
    checked(&world, 0).await;

    world.home.sh(&delete).await;
    answer(&world, "Approve").await;
    reaches_check(&world, 1).await;
    world.home.sh(&format!("cat .state/worktrees/{RUN}/work.txt && {delete} && touch ~/go")).await;
    world.run_shows(RUN, "waiting_for", "the worktree was deleted during the task").await;

    answer(&world, "Retry").await;
    checked(&world, 1).await;
    assert_eq!(tally(&world), "write check check");
}
