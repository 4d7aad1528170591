//! `git fetch` and `git push`.

use pinard_sim::{Latch, Turn};

use super::{BRANCH, assert_has, implementing, told};
use crate::world::{Plan, World};

const COMMIT: &str = "echo Notes >>NOTES.md && git add NOTES.md && git commit -qm 'Add notes'";

async fn a_task_pushes_its_own_branch_and_nothing_else(sandbox: &'static str) {
    let script = implementing([
        Turn::bash(&format!("{COMMIT} && echo Later >later.txt && git push && git status -sb")),
        Turn::bash("git push origin HEAD:main"),
        Turn::bash("git push origin HEAD:refs/heads/other"),
        Turn::bash(&format!("git push origin :{BRANCH}")),
        Turn::bash("git tag v1 && git push origin v1"),
        Turn::bash("git commit -q --amend -m 'Add the notes' && git push --force-with-lease; rm later.txt"),
    ]);
    let world = World::with(Plan { script, sandbox, ..Plan::default() }).await;
    let main = world.project.tip("main");
    world.owners_issue().await;
    world.green_mr().await;

    let told = told(&world, "implement");
    assert_has(&told[0], &format!("## {BRANCH}...origin/{BRANCH}\n?? later.txt"));
    told[1..3].iter().for_each(|text| assert_has(text, &format!("this run can push only to {BRANCH}")));
    told[3..5].iter().for_each(|text| assert_has(text, "neither push tags nor delete branches"));
    assert_has(&told[5], "forced update");
    assert_eq!((world.project.branches(), world.project.tip("main")), (vec!["main".into(), BRANCH.into()], main));
    assert_eq!(world.project.commits(BRANCH)[0].message.trim(), "Add the notes");
}

#[tokio::test]
async fn with_no_sandbox_a_task_pushes_its_own_branch_and_nothing_else() {
    a_task_pushes_its_own_branch_and_nothing_else("none").await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn with_no_network_a_task_pushes_its_own_branch_and_nothing_else() {
    a_task_pushes_its_own_branch_and_nothing_else("{network: false}").await;
}

#[tokio::test]
async fn a_task_fetches_a_persons_commit_and_cannot_force_over_it() {
    let pushed = Latch::new();
    let script = implementing([
        Turn::bash(&format!("{COMMIT} && git push -u origin HEAD")),
        Turn::bash(&format!("{COMMIT} && git fetch && git push --force")).held_by(&pushed),
        Turn::bash("git pull --rebase && git push && cat theirs.txt"),
    ]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    world.owners_issue().await;
    world.reaches(&pushed).await;
    world.reviewer.pushes_to(&world.project, BRANCH, &[("theirs.txt", "By bob\n")], "Help").await.unwrap();
    pushed.release();
    world.green_mr().await;

    let told = told(&world, "implement");
    assert_has(&told[1], "others have changed the branch");
    assert_has(&told[2], "By bob");
    let files = ["theirs.txt", "NOTES.md"].map(|file| world.project.file(BRANCH, file).unwrap());
    assert_eq!(files, ["By bob\n", "Notes\nNotes\n"]);
}
