//! The daemon is killed at a bad moment, and started again.

use pinard_sim::{Latch, Turn};
use serde_json::json;

use crate::world::{Plan, RUN, World, audit::processes, without_marker};

async fn two_kills_give_one_whole_mr(sandbox: &'static str) {
    let mid_task = Latch::new();
    let result = Turn::submit(json!({"title": "Add two files", "summary": "Both."}));
    let script = World::script()
        .task("implement", [Turn::write("first.txt", "1\n"), Turn::say("never heard").held_by(&mid_task)])
        .then("implement", [Turn::write("second.txt", "2\n"), result]);
    let mut world = World::with(Plan { script, sandbox, ..Plan::default() }).await;
    let after_push = world.gitlab.on_push().hang_after();
    let issue = world.owners_issue().await;

    for moment in [&mid_task, &after_push] {
        world.until("the moment to kill", async || (moment.arrivals() > 0).then_some(())).await;
        world.kill().await;
        moment.release();
        world.start().await;
    }
    let mr = world.green_mr().await;
    world.approve_and_finish(&mr, &issue).await;

    assert_eq!(world.project.merge_requests().len(), 1);
    assert_eq!(["first.txt", "second.txt"].map(|file| world.project.file("main", file).unwrap()), ["1\n", "2\n"]);
    assert_eq!(world.model.tasks(), ["analyze-work", "implement", "implement"]);
    assert!(world.model.conversations()[2].prompt.contains("interrupted"));
    let starts = [
        "fetch-issue",
        "analyze-work",
        "implement",
        "implement",
        "tidy",
        "run-tests",
        "check-tests",
        "open-mr",
        "open-mr",
    ];
    assert_eq!(world.journal(RUN).starts()[..9], starts);
}

#[tokio::test]
async fn a_kill_during_implement_and_one_after_the_push_give_one_whole_mr() {
    two_kills_give_one_whole_mr("none").await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_same_two_kills_lose_nothing_in_the_sandbox() {
    two_kills_give_one_whole_mr("bubblewrap").await;
}

#[tokio::test]
async fn a_kill_after_the_first_note_the_opening_and_the_merge_repeats_none() {
    let mut world = World::new().await;
    let writes = [
        ("POST", "/projects/*/issues/*/notes"),
        ("POST", "/projects/*/merge_requests"),
        ("PUT", "/projects/*/merge_requests/*/merge"),
    ];
    let [note, opening, merge] = writes.map(|(method, route)| world.gitlab.on(method, route).hang_after());
    let issue = world.owners_issue().await;

    for write in [&note, &opening] {
        world.until("the write", async || (write.arrivals() > 0).then_some(())).await;
        world.kill().await;
        world.start().await;
    }
    world.reviewer.approves(&world.green_mr().await).await.unwrap();
    world.until("the merge", async || (merge.arrivals() > 0).then_some(())).await;
    world.kill().await;
    world.start().await;
    world.run_shows(RUN, "state", "completed").await;

    assert_eq!((world.project.merge_requests().len(), issue.view().comments().len()), (1, 1));
    assert_eq!(world.events().await.iter().filter(|event| event["type"] == "auto_merged").count(), 1);
}

#[tokio::test]
async fn sigterm_ends_a_task_cleanly_and_a_lost_worktree_comes_back_from_its_snapshot() {
    let mid_task = Latch::new();
    let script = World::script()
        .task("implement", [Turn::write("first.txt", "1\n"), Turn::say("never heard").held_by(&mid_task)])
        .then("implement", [Turn::submit(json!({"title": "Add a file", "summary": "One."}))]);
    let mut world = World::with(Plan { script, ..Plan::default() }).await;
    world.owners_issue().await;
    world.until("the task", async || (mid_task.arrivals() > 0).then_some(())).await;
    world.stop().await;
    std::fs::remove_dir_all(world.home.path(".state/worktrees").join(RUN)).unwrap();

    world.start().await;
    let branch = world.green_mr().await.view().source_branch;
    assert_eq!(world.project.file(&branch, "first.txt").as_deref(), Some("1\n"));
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn the_daemons_own_git_does_not_outlive_it() {
    let mut world = World::new().await;
    let push = world.gitlab.on_push().hang_before();
    world.owners_issue().await;
    world.reaches(&push).await;
    assert!(processes::working_in(&world.home.path("")).iter().any(|process| process.contains("git push")));

    world.kill().await;
    assert_eq!(processes::lasting_in(&world.home.path("")).await, [""; 0]);
}

#[tokio::test]
async fn an_interrupted_agent_is_told_when_its_comment_may_repeat_one_and_can_still_add_another() {
    let (mid_task, comment) = (Latch::new(), |text| Turn::call("update_issue", json!({"comment": text})));
    let script = World::script().task("implement", [comment("First"), Turn::say("never heard").held_by(&mid_task)]);
    let script = script.then("implement", [comment("Second"), comment("Second"), Turn::bash("sleep 600")]);
    let mut world = World::with(Plan { script, ..Plan::default() }).await;
    let issue = world.owners_issue().await;
    world.reaches(&mid_task).await;
    world.kill().await;
    world.start().await;

    let told = async || world.model.conversations().get(2).map(|it| it.tool_results.clone()).filter(|it| it.len() == 2);
    let told = world.until("both answers", told).await;
    assert!(told[0].contains("this was not sent") && told[0].ends_with("You commented: First"), "{told:?}");
    let comments = issue.view().comments().into_iter().map(|note| without_marker(&note.body).to_owned());
    assert_eq!(comments.filter(|body| !body.starts_with("**Pinard")).collect::<Vec<_>>(), ["First", "Second"]);
}

#[tokio::test]
async fn a_comment_that_an_agent_was_told_is_done_is_posted_although_its_run_ends_first() {
    let (mid_task, comment) = (Latch::new(), Turn::call("update_issue", json!({"comment": "Begun"})));
    let result = Turn::submit(json!({"title": "Add notes", "summary": "Done."}));
    let script = World::script()
        .task("implement", [comment.held_by(&mid_task)])
        .then("implement", [Turn::write("NOTES.md", "Notes\n"), result]);
    let mut world = World::with(Plan { script, ..Plan::default() }).await;
    let issue = world.owners_issue().await;
    world.reaches(&mid_task).await;
    world.until("the status note", async || issue.view().comments().pop()).await;
    let outage = world.gitlab.on("POST", "/projects/*/issues/*/notes").always().reply(503);
    mid_task.release();
    world.reaches(&outage).await;
    world.kill().await;
    world.start().await;

    world.reviewer.approves(&world.green_mr().await).await.unwrap();
    world.run_shows(RUN, "state", "completed").await;
    outage.release();
    world.until("the issue to be done", async || issue.view().has_label("done").then_some(())).await;
    assert_eq!(issue.view().comments().iter().filter(|note| note.body.starts_with("Begun")).count(), 1);
}
