//! Somebody moves a run's folder away.

use super::{RUN, answer, checked, staged, tally};

#[tokio::test]
async fn a_run_whose_journal_is_gone_does_not_begin_again_and_goes_on_when_it_is_back() {
    let mut estate = staged("cat work.txt").await;
    estate.start().await;
    estate.owners_issue().await;
    checked(&estate, 0).await;
    estate.stop().await;
    estate.home.sh(&format!("mv parcelles/pricing/runs/{RUN} ~/aside")).await;
    estate.start().await;
    estate.run_shows(RUN, "waiting_for", "is missing; put it back, or stop the run").await;

    estate.home.sh(&format!("mv ~/aside parcelles/pricing/runs/{RUN}")).await;
    answer(&estate, "Retry").await;
    checked(&estate, 0).await;
    answer(&estate, "Approve").await;
    checked(&estate, 1).await;
    assert_eq!(tally(&estate), "write check");
}
