//! The daemon is killed at a bad moment, and started again.

use pinard_sim::{Latch, Turn};
use serde_json::json;

use crate::world::{Estate, Plan, RUN, audit::processes, without_marker};

async fn two_kills_give_one_whole_mr(sandbox: &'static str) {
    let mid_task = Latch::new();
    let result = Turn::submit(json!({"title": "Add two files", "summary": "Both."}));
    let script = Estate::script()
        .task("implement", [Turn::write("first.txt", "1\n"), Turn::say("never heard").held_by(&mid_task)])
        .then("implement", [Turn::write("second.txt", "2\n"), result]);
    let mut estate = Estate::with(Plan { script, sandbox, ..Plan::default() }).await;
    let after_push = estate.gitlab.on_push().hang_after();
    let issue = estate.owners_issue().await;

    for moment in [&mid_task, &after_push] {
        estate.until("the moment to kill", async || (moment.arrivals() > 0).then_some(())).await;
        estate.kill().await;
        moment.release();
        estate.start().await;
    }
    let mr = estate.green_mr().await;
    estate.approve_and_finish(&mr, &issue).await;

    assert_eq!(estate.project.merge_requests().len(), 1);
    assert_eq!(["first.txt", "second.txt"].map(|file| estate.project.file("main", file).unwrap()), ["1\n", "2\n"]);
    assert_eq!(estate.model.tasks(), ["analyze-work", "implement", "implement"]);
    assert!(estate.model.conversations()[2].prompt.contains("interrupted"));
    let starts = ["fetch-issue", "analyze-work", "implement", "implement", "tidy", "run-tests", "open-mr", "open-mr"];
    assert_eq!(estate.journal(RUN).starts()[..8], starts);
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
    let mut estate = Estate::new().await;
    let writes = [
        ("POST", "/projects/*/issues/*/notes"),
        ("POST", "/projects/*/merge_requests"),
        ("PUT", "/projects/*/merge_requests/*/merge"),
    ];
    let [note, opening, merge] = writes.map(|(method, route)| estate.gitlab.on(method, route).hang_after());
    let issue = estate.owners_issue().await;

    for write in [&note, &opening] {
        estate.until("the write", async || (write.arrivals() > 0).then_some(())).await;
        estate.kill().await;
        estate.start().await;
    }
    estate.reviewer.approves(&estate.green_mr().await).await.unwrap();
    estate.until("the merge", async || (merge.arrivals() > 0).then_some(())).await;
    estate.kill().await;
    estate.start().await;
    estate.run_shows(RUN, "state", "completed").await;

    assert_eq!((estate.project.merge_requests().len(), issue.view().comments().len()), (1, 1));
    assert_eq!(estate.events().await.iter().filter(|event| event["type"] == "auto_merged").count(), 1);
}

#[tokio::test]
async fn sigterm_ends_a_task_cleanly_and_a_lost_worktree_comes_back_from_its_snapshot() {
    let mid_task = Latch::new();
    let script = Estate::script()
        .task("implement", [Turn::write("first.txt", "1\n"), Turn::say("never heard").held_by(&mid_task)])
        .then("implement", [Turn::submit(json!({"title": "Add a file", "summary": "One."}))]);
    let mut estate = Estate::with(Plan { script, ..Plan::default() }).await;
    estate.owners_issue().await;
    estate.until("the task", async || (mid_task.arrivals() > 0).then_some(())).await;
    estate.stop().await;
    std::fs::remove_dir_all(estate.home.path(".state/worktrees").join(RUN)).unwrap();

    estate.start().await;
    let branch = estate.green_mr().await.view().source_branch;
    assert_eq!(estate.project.file(&branch, "first.txt").as_deref(), Some("1\n"));
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn the_daemons_own_git_does_not_outlive_it() {
    let mut estate = Estate::new().await;
    let push = estate.gitlab.on_push().hang_before();
    estate.owners_issue().await;
    estate.reaches(&push).await;
    assert!(processes::working_in(&estate.home.path("")).iter().any(|process| process.contains("git push")));

    estate.kill().await;
    assert_eq!(processes::lasting_in(&estate.home.path("")).await, [""; 0]);
}

#[tokio::test]
async fn an_interrupted_agent_is_told_when_its_comment_may_repeat_one_and_can_still_add_another() {
    let (mid_task, comment) = (Latch::new(), |text| Turn::call("update_issue", json!({"comment": text})));
    let script = Estate::script().task("implement", [comment("First"), Turn::say("never heard").held_by(&mid_task)]);
    let script = script.then("implement", [comment("Second"), comment("Second"), Turn::bash("sleep 600")]);
    let mut estate = Estate::with(Plan { script, ..Plan::default() }).await;
    let issue = estate.owners_issue().await;
    estate.reaches(&mid_task).await;
    estate.kill().await;
    estate.start().await;

    let told =
        async || estate.model.conversations().get(2).map(|it| it.tool_results.clone()).filter(|it| it.len() == 2);
    let told = estate.until("both answers", told).await;
    assert!(told[0].contains("this was not sent") && told[0].ends_with("You commented: First"), "{told:?}");
    let comments = issue.view().comments().into_iter().map(|note| without_marker(&note.body).to_owned());
    assert_eq!(comments.filter(|body| !body.starts_with("**Pinard")).collect::<Vec<_>>(), ["First", "Second"]);
}

#[tokio::test]
async fn a_comment_that_an_agent_was_told_is_done_is_posted_although_its_run_ends_first() {
    let (mid_task, comment) = (Latch::new(), Turn::call("update_issue", json!({"comment": "Begun"})));
    let result = Turn::submit(json!({"title": "Add notes", "summary": "Done."}));
    let script = Estate::script()
        .task("implement", [comment.held_by(&mid_task)])
        .then("implement", [Turn::write("NOTES.md", "Notes\n"), result]);
    let mut estate = Estate::with(Plan { script, ..Plan::default() }).await;
    let issue = estate.owners_issue().await;
    estate.reaches(&mid_task).await;
    estate.until("the status note", async || issue.view().comments().pop()).await;
    let outage = estate.gitlab.on("POST", "/projects/*/issues/*/notes").always().reply(503);
    mid_task.release();
    estate.reaches(&outage).await;
    estate.kill().await;
    estate.start().await;

    estate.reviewer.approves(&estate.green_mr().await).await.unwrap();
    estate.run_shows(RUN, "state", "completed").await;
    outage.release();
    estate.until("the issue to be done", async || issue.view().has_label("done").then_some(())).await;
    assert_eq!(issue.view().comments().iter().filter(|note| note.body.starts_with("Begun")).count(), 1);
}
