//! Somebody deletes a run's worktree.

use super::{RUN, WAIT, answer, checked, reaches_check, staged, tally};

#[tokio::test]
async fn a_deleted_worktree_comes_back_and_a_task_that_lost_it_has_no_result() {
    let mut estate = staged(&format!("{WAIT}; cat work.txt")).await;
    let delete = format!("rm -rf .state/worktrees/{RUN}");
    estate.start().await;
    estate.owners_issue().await;
    checked(&estate, 0).await;

    estate.home.sh(&delete).await;
    answer(&estate, "Approve").await;
    reaches_check(&estate, 1).await;
    estate.home.sh(&format!("cat .state/worktrees/{RUN}/work.txt && {delete} && touch ~/go")).await;
    estate.run_shows(RUN, "waiting_for", "the worktree was deleted during the task").await;

    answer(&estate, "Retry").await;
    checked(&estate, 1).await;
    assert_eq!(tally(&estate), "write check check");
}
