//! Only the agent's change is pushed. The rules themselves are tested in `crates/workspace`.

use pinard_sim::{Latch, Turn};
use serde_json::json;

use crate::world::{Plan, RUN, World};

const BRANCH: &str = "pinard/pricing-swe-1";

fn done() -> Turn {
    Turn::submit(json!({"title": "Add notes", "summary": "Notes."}))
}

impl World {
    /// The files that any commit of the run's branch changes.
    async fn touched(&self) -> String {
        let log = format!("git -C '{}' log --format= --name-only main..{BRANCH}", self.project.git_dir().display());
        self.home.sh(&format!("{log} | sort -u | xargs")).await.trim().into()
    }
}

async fn what_setup_and_planning_leave_is_neither_tested_nor_pushed(sandbox: &'static str) {
    let working = Latch::new();
    let planning = "mkdir -p py/lib; touch py/pyvenv.cfg py/lib/a; echo Idea | tee scratch >draft";
    let work = r"echo 2 >>lock; echo Notes >>draft; mkdir __pycache__; touch __pycache__/a.pyc
        printf '\177ELF\2\1\1\0\0\0\0\0\0\0\0\0\4\0' >core; git add -A; git commit -qm All";
    let script = World::script()
        .task("analyze-work", [Turn::bash(planning), Turn::submit(json!({"outcome": "change", "summary": "Go"}))])
        .task("implement", [Turn::bash("true").held_by(&working), Turn::bash(work), done()]);
    let mut world =
        World::not_started(Plan { script, sandbox, vigne: "setup: 'echo 2 >>lock'", ..Plan::default() }).await;
    let tests = "(cat lock; ls -d py scratch core) >~/tested 2>/dev/null; echo 3 >lock; touch report";
    world.owner_commits(&format!("echo 1 >lock; echo '{tests}' >test.sh")).await;
    world.start().await;
    world.owners_issue().await;
    world.reaches(&working).await;
    world.kill().await;
    working.release();
    world.start().await;

    let description = world.green_mr().await.view().description.clone();
    assert_eq!(world.touched().await, "draft");
    assert_eq!(world.home.read(&format!(".state/homes/{RUN}/home/tested")), "1\ncore\npy\n");
    let left_out = "Left out, as no part of the change: `__pycache__/`, `core`, `lock`, `py/`, `scratch`.";
    assert!(description.contains(left_out), "{description}");
}

#[tokio::test]
async fn with_no_sandbox_what_setup_and_planning_leave_is_neither_tested_nor_pushed() {
    what_setup_and_planning_leave_is_neither_tested_nor_pushed("none").await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn in_the_sandbox_what_setup_and_planning_leave_is_neither_tested_nor_pushed() {
    what_setup_and_planning_leave_is_neither_tested_nor_pushed("bubblewrap").await;
}

#[tokio::test]
async fn an_untouched_picture_is_not_pushed_and_a_nested_repository_is_pushed_as_its_files() {
    let nested = "git init -q lib; cd lib; touch a; git add a; git -c user.name=a -c user.email=a@invalid commit -qm A";
    let script = World::script().task("implement", [Turn::bash(&format!("touch label.png; {nested}")), done()]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    world.owner_commits(r"printf '\211PNG\r\n\032\n\0' >label.png").await;
    world.owner.pushes_to(&world.project, "main", &[(".gitattributes", "* text eol=lf\n")], "Use LF").await.unwrap();
    world.owners_issue().await;
    world.green_mr().await;
    assert_eq!(world.touched().await, "lib/a");
}

#[tokio::test]
async fn a_change_of_implausible_size_stops_at_a_gate_where_it_can_be_sent_back() {
    let work = "echo Notes >NOTES.md; head -c 11000000 /dev/zero >dump; git add -A; git commit -qm All";
    let script = World::script()
        .task("implement", [Turn::bash(work), done()])
        .task("fix-tests", [Turn::bash("rm dump"), Turn::submit(json!({"summary": "Removed"}))]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "It writes 11 MB, with files of over 10 MB: `dump`.").await;
    assert_eq!(world.project.branches(), ["main"]);
    world.aoc(&["answer", RUN, "Fix"]).await.succeeds();
    world.green_mr().await;
    assert_eq!(world.touched().await, "NOTES.md");
}
