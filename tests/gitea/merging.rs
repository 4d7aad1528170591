//! Gitea's own rules for a merge, and its kinds of account.

use pinard_sim::{Turn, sample};
use serde_json::json;

use crate::world::{
    World,
    forge::{ALICE, BOB, PINARD, TestForge},
};

#[tokio::test]
#[ignore = "needs gitea"]
async fn a_protected_branch_gets_its_approvals_and_a_branch_that_is_up_to_date() {
    let (team, issue, mr) = super::with_a_green_mr(World::script()).await;
    team.pushes(ALICE, "main", "more.txt", "More\n").await;
    team.api(ALICE, "PATCH", "", json!({"has_pull_requests": true, "default_merge_style": "squash"})).await;
    let rule = json!({"rule_name": "main", "required_approvals": 2, "block_on_outdated_branch": true});
    team.api(ALICE, "POST", "branch_protections", rule).await;
    assert!(team.approves(BOB, mr.number).await);
    team.is_held_up_by("1 more approval(s)").await;

    assert!(team.approves(ALICE, mr.number).await);
    let has_caught_up = async || team.file(&mr.branch, "more.txt").await;
    team.home.until("the branch to take in its target", has_caught_up).await;
    team.approve_and_finish(issue).await;
    let merge = team.read("commits?sha=main&limit=1").await.unwrap();
    assert_eq!(merge[0]["parents"].as_array().unwrap().len(), 1, "it is not squashed: {merge}");
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn neither_a_bots_approval_counts_nor_a_dismissed_one_nor_one_for_another_target() {
    let (mut team, issue, mr) = super::with_a_green_mr(World::script()).await;
    team.kill().await;
    let (reviews, pull) = (format!("pulls/{}/reviews", mr.number), format!("pulls/{}", mr.number));
    team.server.admin("user create --username renovate --email renovate@example.com --user-type bot");
    team.server.admin("user must-change-password --unset renovate");
    let token = team.server.admin("user generate-access-token --username renovate --raw --scopes write:repository");
    team.api(ALICE, "PUT", "collaborators/renovate", json!({"permission": "write"})).await;
    let approval = team.server.http.post(format!("{}/api/v1/repos/{}/{reviews}", team.url(), sample::PROJECT));
    approval
        .bearer_auth(token.trim())
        .json(&json!({"event": "APPROVED"}))
        .send()
        .await
        .unwrap()
        .error_for_status()
        .unwrap();

    team.api(ALICE, "POST", "branches", json!({"new_branch_name": "trial"})).await;
    team.api(BOB, "PATCH", &pull, json!({"base": "trial"})).await;
    assert!(team.approves(ALICE, mr.number).await);
    team.api(BOB, "PATCH", &pull, json!({"base": "main"})).await;

    let review = team.api(BOB, "POST", &reviews, json!({"event": "APPROVED"})).await;
    team.api(ALICE, "POST", &format!("{reviews}/{}/dismissals", review["id"]), json!({"message": "Too hasty"})).await;
    team.start().await;
    team.is_held_up_by("an approval").await;
    team.approve_and_finish(issue).await;
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn a_fast_forward_only_repository_gets_a_rebased_branch() {
    let mut team = super::team_on(async |gitea| {
        gitea.add_repository("pricing", false, &[]).await;
        let style = json!({"has_pull_requests": true, "allow_fast_forward_only_merge": true, "default_merge_style": "fast-forward-only"});
        gitea.api(ALICE, "PATCH", "", style).await;
    })
    .await;
    team.start().await;
    let issue = team.owners_issue().await;
    let mr = team.mr_whose_ci(true).await;
    team.pushes(ALICE, "main", "more.txt", "More\n").await;
    team.home.until("the rebase", async || team.file(&mr.branch, "more.txt").await).await;
    let mr = team.mr_whose_ci(true).await;
    team.approve_and_finish(issue).await;
    assert_eq!(team.tip("main").await, Some(mr.head));
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn a_branch_takes_in_a_target_that_has_renamed_a_file_which_it_edits() {
    let edit = [Turn::bash("echo More >>README.md"), Turn::submit(json!({"title": "Say more", "summary": "More"}))];
    let (team, issue, mr) = super::with_a_green_mr(World::script().task("implement", edit)).await;
    let readme = team.read("contents/README.md").await.unwrap();
    let rename = json!({"from_path": "README.md", "sha": readme["sha"], "content": readme["content"]});
    team.pushes(ALICE, "main", "check-docs.sh", "true\n").await;
    team.api(ALICE, "PUT", "contents/MANUAL.md", rename).await;
    team.home.until("the branch to take in its target", async || team.file(&mr.branch, "MANUAL.md").await).await;
    team.approve_and_finish(issue).await;
    assert!(team.file("main", "MANUAL.md").await.unwrap().ends_with("More\n"));
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn a_second_pull_request_from_the_runs_branch_is_closed() {
    let (team, _, mr) = super::with_a_green_mr(World::script()).await;
    team.api(ALICE, "POST", "branches", json!({"new_branch_name": "trial"})).await;
    let second = team.api(PINARD, "POST", "pulls", json!({"head": mr.branch, "base": "trial", "title": "Again"})).await;
    team.polls().await;
    assert!(team.mrs().await.iter().all(|mr| mr.is_open));

    // Only two requests at the same moment get past Gitea's check.
    let database = rusqlite::Connection::open(team.server.database()).unwrap();
    database.execute("UPDATE pull_request SET base_branch = 'main' WHERE id = ?", [second["id"].as_i64()]).unwrap();
    team.home.until("the second to be closed", async || team.mrs().await.pop().filter(|mr| !mr.is_open)).await;
    assert!(team.mrs().await[0].is_open);
}
