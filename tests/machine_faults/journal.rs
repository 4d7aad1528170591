//! Somebody moves a run's folder away.

use super::{RUN, answer, checked, staged, tally};

#[tokio::test]
async fn a_run_whose_journal_is_gone_does_not_begin_again_and_goes_on_when_it_is_back() {
    let mut world = staged("cat work.txt").await;
    world.start().await;
    world.owners_issue().await;
    checked(&world, 0).await;
    world.stop().await;
    world.home.sh(&format!("mv parcelles/pricing/runs/{RUN} ~/aside")).await;
    world.start().await;
    world.run_shows(RUN, "waiting_for", "is missing; put it back, or stop the run").await;

    world.home.sh(&format!("mv ~/aside parcelles/pricing/runs/{RUN}")).await;
    answer(&world, "Retry").await;
    checked(&world, 0).await;
    answer(&world, "Approve").await;
    checked(&world, 1).await;
    assert_eq!(tally(&world), "write check");
}
