//! What one run's agent finds of another's.

use pinard_sim::{Discussable, Turn};
use serde_json::json;

use crate::{
    broker::{implementing, told},
    world::{Estate, Plan, RUN},
};

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_confidential_runs_unpushed_change_is_in_no_other_runs_object_store_and_outlasts_its_own_worktree() {
    let script = implementing([Turn::write("NOTES.md", "Embargoed words\n")]);
    let estate = Estate::with(Plan { script, sandbox: "bubblewrap", ..Plan::default() }).await;
    let secret = estate.owner.opens_issue(&estate.project, "A hole", "Fix it").await.unwrap();
    assert_eq!(estate.owner.api("PUT", &secret.api_path(), json!({"confidential": true})).await.0, 200);
    estate.owner.assigns(&secret, &estate.pinard).await.unwrap();
    estate.run_shows(RUN, "waiting_for", "This issue is confidential").await;

    let mirror = estate.home.path(".state/mirrors/pricing.git");
    let look = format!(
        "for dir in .git {0} {0}/published.git; do git --git-dir $dir cat-file --batch-all-objects --batch; done 2>&1 |
         grep -ac Embargoed; git log --format=%s origin/main | wc -l",
        mirror.display()
    );
    estate.model.set_script(implementing([Turn::bash(&look)]));
    estate.owners_issue().await;
    estate.run_shows("pricing-swe-2", "state", "completed").await;
    assert_eq!(told(&estate, "implement")[0], format!("0\n{}\n", estate.project.commits("main").len()));

    estate.home.sh(&format!("rm -rf .state/worktrees/{RUN}")).await;
    estate.aoc(&["answer", RUN, "Approve"]).await.succeeds();
    let branch = estate.green_mr().await.view().source_branch;
    assert_eq!(estate.project.file(&branch, "NOTES.md").unwrap(), "Embargoed words\n");
}
