//! Git LFS, on a real Gitea.

use pinard_sim::{Turn, sample};
use serde_json::json;

use crate::world::{
    Home, Team,
    fleet::Nats,
    forge::{ALICE, Gitea, TestForge},
};

/// Its repository has label.bin in Git LFS, and its agent changes that, adds one and deletes one. The tests need the content.
async fn team() -> Team<Gitea> {
    let work = Turn::bash(
        "grep -q Morgon label.bin && [ -z \"$(git status -s)\" ] && git lfs pull && echo Chablis >>label.bin && echo Volnay >back.bin && rm old.bin",
    );
    let script =
        sample::script().task("implement", [work, Turn::submit(json!({"title": "Add labels", "summary": "Labels"}))]);
    let team = Team::not_started(Gitea::with_settings("[server]\nLFS_START_SERVER = true\n").await, script).await;
    team.home.edit("vignes.yaml", "sandbox: none", "sandbox: bubblewrap");
    team.home.edit("vignes.yaml", sample::TEST_COMMAND, "grep -q Chablis label.bin && grep -q Volnay back.bin");
    let add = "git lfs track '*.bin'; echo Morgon >label.bin; echo Old >old.bin; git add .; git -c user.name=a -c user.email=a@example.com commit -qm Label; git push -q";
    in_a_clone(&team, "main", add).await;
    team
}

async fn in_a_clone(team: &Team<Gitea>, branch: &str, script: &str) -> String {
    let url = team.url().replace("://", &format!("://{ALICE}:{}@", team.token(ALICE)));
    Home::new()
        .sh(&format!("set -e; git lfs install >&2; git clone -q -b {branch} {url}/{}.git .; {script}", sample::PROJECT))
        .await
}

async fn is_pushed(team: &Team<Gitea>) {
    let mr = team.mr_whose_ci(true).await;
    assert_eq!(
        in_a_clone(team, &mr.branch, "cat label.bin back.bin; ls *.bin").await,
        "Morgon\nChablis\nVolnay\nback.bin\nlabel.bin\n"
    );
    assert!(team.file(&mr.branch, "back.bin").await.unwrap().starts_with("version https://git-lfs"));
}

#[tokio::test]
#[ignore = "needs gitea and git-lfs"]
async fn tests_get_the_content_and_changes_are_pushed_also_after_the_worktree_is_lost() {
    let mut team = team().await;
    team.home.write("vignes/pricing/processes/swe.js", include_str!("../../processes/swe.js"));
    team.home.edit(
        "vignes/pricing/processes/swe.js",
        "work.change = ",
        "await ctx.breakpoint({ question: 'Go on?' }); work.change = ",
    );
    team.start().await;
    team.owners_issue().await;
    team.waits_for("Go on?").await;
    team.home.aoc(&["backup", "../saved"]).await.succeeds();
    team.kill().await;
    team.home.aoc(&["restore", "../saved"]).await.succeeds();
    team.start().await;
    team.home.aoc(&["answer", "pricing-swe-1", "Approve"]).await.succeeds();
    is_pushed(&team).await;
}

#[tokio::test]
#[ignore = "needs gitea, git-lfs and nats-server"]
async fn the_content_travels_to_a_worker_and_back() {
    let (nats, mut team) = (Nats::start().await, team().await);
    team.home.use_nats(&format!("url: '{}', user: daemon", nats.url()));
    team.home.edit("vignes.yaml", "vignes:", "limits: {workers: 0}\nvignes:");
    team.start().await;
    let _worker = nats.start_worker_for(&team.model, "one", "");
    team.owners_issue().await;
    is_pushed(&team).await;
}

#[tokio::test]
#[ignore = "needs gitea and git-lfs"]
async fn a_secret_in_the_content_stops_the_push() {
    let mut team = team().await;
    let work = format!("echo Chablis >>label.bin; echo Volnay glpat-{} >back.bin", "A1B2C3D4E5".repeat(2));
    let change = Turn::submit(json!({"title": "Add labels", "summary": "Labels"}));
    team.model.set_script(sample::script().task("implement", [Turn::bash(&work), change]));
    team.start().await;
    team.owners_issue().await;
    team.waits_for("`back.bin` holds what looks like a token").await;
}
