//! What one run's agent finds of another's.

use pinard_sim::{Discussable, Turn};
use serde_json::json;

use crate::{
    broker::{implementing, told},
    world::{Plan, RUN, World},
};

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_confidential_runs_unpushed_change_is_in_no_other_runs_object_store_and_outlasts_its_own_worktree() {
    let script = implementing([Turn::write("NOTES.md", "Embargoed words\n")]);
    let world = World::with(Plan { script, sandbox: "bubblewrap", ..Plan::default() }).await;
    let secret = world.owner.opens_issue(&world.project, "A hole", "Fix it").await.unwrap();
    assert_eq!(world.owner.api("PUT", &secret.api_path(), json!({"confidential": true})).await.0, 200);
    world.owner.assigns(&secret, &world.pinard).await.unwrap();
    world.run_shows(RUN, "waiting_for", "This issue is confidential").await;

    let mirror = world.home.path(".state/mirrors/pricing.git");
    let look = format!(
        "for dir in .git {0} {0}/published.git; do git --git-dir $dir cat-file --batch-all-objects --batch; done 2>&1 |
         grep -ac Embargoed; git log --format=%s origin/main | wc -l",
        mirror.display()
    );
    world.model.set_script(implementing([Turn::bash(&look)]));
    world.owners_issue().await;
    world.run_shows("pricing-swe-2", "state", "completed").await;
    assert_eq!(told(&world, "implement")[0], format!("0\n{}\n", world.project.commits("main").len()));

    world.home.sh(&format!("rm -rf .state/worktrees/{RUN}")).await;
    world.aoc(&["answer", RUN, "Approve"]).await.succeeds();
    let branch = world.green_mr().await.view().source_branch;
    assert_eq!(world.project.file(&branch, "NOTES.md").unwrap(), "Embargoed words\n");
}
