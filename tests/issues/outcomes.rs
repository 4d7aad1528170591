//! The ways in which `swe` does not go straight to a merge request.

use pinard_sim::{Discussable, State, Turn};
use serde_json::json;

use crate::world::{Plan, RUN, World};

fn outcome(outcome: &str, summary: &str) -> Turn {
    Turn::submit(json!({"outcome": outcome, "summary": summary}))
}

#[tokio::test]
async fn a_question_waits_for_a_trusted_reply() {
    let script = World::script()
        .task("analyze-work", [outcome("question", "How many bottles make a case?")])
        .then("analyze-work", [outcome("question", "And for magnums?")])
        .then("analyze-work", [outcome("change", "Add notes")]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    let issue = world.owners_issue().await;
    world.settle().await;
    world.stranger.comments_on(&issue, "One bottle is a case to me").await.unwrap();
    world.settle().await;
    assert_eq!(world.model.tasks(), ["analyze-work"]);
    insta::assert_snapshot!(world.said_on(&issue).join("\n"), @r"
    @alice I have a question before I go on.

    How many bottles make a case?

    Answer in a comment here.
    ");
    assert!(world.status_note(&issue).contains("Waiting for: a trusted person's comment"));
    assert_eq!(world.gitlab.notified().iter().filter(|name| *name == "alice").count(), 1);

    world
        .between_polls(async {
            world.reviewer.comments_on(&issue, "Twelve").await.unwrap();
            world.reviewer.comments_on(&issue, "Or six, for champagne").await.unwrap();
        })
        .await;
    world.settle().await;
    assert_eq!(world.model.tasks(), ["analyze-work"; 2], "what was said before a question does not answer it");
    world.owner.comments_on(&issue, "Three").await.unwrap();
    world.green_mr().await;
    let told = world.model.conversations().pop().unwrap().prompt;
    assert!(["Twelve", "for champagne", "Three"].iter().all(|answer| told.contains(answer)), "{told}");
}

#[tokio::test]
async fn no_change_and_an_empty_diff_end_with_the_finding_and_no_mr() {
    let script = World::script()
        .task("analyze-work", [outcome("no_change", "The option is there already.")])
        .then("analyze-work", [outcome("change", "Look again")])
        .task("implement", [Turn::submit(json!({"title": "Nothing", "summary": "It was right after all."}))]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    for finding in ["The option is there already.", "It was right after all."] {
        let issue = world.owners_issue().await;
        world.settle().await;
        assert_eq!(world.said_on(&issue), [format!("I found nothing to change.\n\n{finding}")]);
        assert_eq!((issue.view().state, issue.view().labels.len()), (State::Opened, 0));
        assert!(matches!(&world.runs_on(&issue).await[..], [run] if run["state"] == "completed"));
    }
    assert_eq!((world.project.merge_requests().len(), world.project.branches()), (0, vec!["main".into()]));
}

#[tokio::test]
async fn tests_that_stay_red_get_three_fixes_and_then_a_gate_that_an_approver_answers_on_the_issue() {
    let result = Turn::submit(json!({"title": "Break the tests", "summary": "They fail."}));
    let script = World::script()
        .task("implement", [Turn::write("test.sh", "echo the cork is stuck; exit 1\n"), result])
        .task("fix-tests", [Turn::submit(json!({"summary": "I tried"}))])
        .task("fix-pipeline", [Turn::submit(json!({"summary": "I tried"}))]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    let issue = world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "still fail").await;
    // The status shows the gate before its question is posted.
    world.settle().await;
    let answers = async {
        world.reviewer.comments_on(&issue, "@pinard answer Abort").await.unwrap();
        world.owner.comments_on(&issue, "@pinard answer perhaps").await.unwrap();
    };
    world.between_polls(answers).await;
    world.settle().await;
    assert_eq!(world.model.tasks()[2..], ["fix-tests"; 3]);
    assert!(world.model.conversations()[4].prompt.contains("the cork is stuck"));
    assert_eq!(world.project.branches(), ["main"]);
    insta::assert_snapshot!(world.said_on(&issue).join("\n=====\n"), @r#"
    @alice I need a decision.

    The tests still fail after 3 fixes.

    Options: Retry · Skip tests · Abort

    Comment `@pinard answer <option> --step 15`, or run `aoc answer pricing-swe-1 <option> --step 15`.
    =====
    I could not use that answer: "perhaps" is not one of this gate's options; answer with one of: Retry, Skip tests, Abort.
    =====
    Only alice can give me work here.
    "#);

    world.owner.comments_on(&issue, "@pinard answer skip tests").await.unwrap();
    let mr = world.until("the merge request", async || world.project.merge_request(1)).await;
    assert!(mr.view().description.contains("**`sh test.sh` failed**, and a person had me go on."));
}

#[tokio::test]
async fn a_confidential_issue_needs_a_gate_before_the_push_and_its_text_stays_out_of_sight() {
    const SECRET: &str = "Margaux";
    let said = format!("Hide the price of {SECRET}");
    let result = Turn::submit(json!({"title": said, "summary": said}));
    let script = World::script().task("implement", [Turn::write("NOTES.md", "Notes\n"), result]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    let issue = world.owner.opens_issue(&world.project, &said, &said).await.unwrap();
    world.owner.api("PUT", &issue.api_path(), json!({"confidential": true})).await;
    world.owner.assigns(&issue, &world.pinard).await.unwrap();
    world.settle().await;
    assert!(world.said_on(&issue)[0].contains("This issue is confidential"));
    assert_eq!(world.project.branches(), ["main"]);

    world.owner.comments_on(&issue, "@pinard answer approve").await.unwrap();
    let mr = world.green_mr().await;
    world.approve_and_finish(&mr, &issue).await;
    let public = format!("{:?} {:?}", mr.view(), world.project.commits("main"));
    assert!(!public.contains(SECRET), "{public}");
    assert_eq!(world.model.tasks(), ["analyze-work", "implement"]);
}

#[tokio::test]
async fn an_agents_own_commit_does_not_give_a_confidential_issue_away() {
    let commit = Turn::bash("echo Notes > NOTES.md && git add . && git commit -m 'Hide the price of Margaux'");
    let script = World::script().task("implement", [commit, Turn::submit(json!({"title": "x", "summary": "x"}))]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    let issue = world.owner.opens_issue(&world.project, "Hide the price of Margaux", "").await.unwrap();
    world.owner.api("PUT", &issue.api_path(), json!({"confidential": true})).await;
    world.owner.assigns(&issue, &world.pinard).await.unwrap();
    world.settle().await;
    world.owner.comments_on(&issue, "@pinard answer approve").await.unwrap();
    let commits = world.project.commits(&world.green_mr().await.view().source_branch);
    assert_eq!(commits[0].message.trim(), "Address confidential issue 1");
    assert!(!commits.iter().any(|commit| commit.message.contains("Margaux")), "{:?}", commits[0].message);
}

#[tokio::test]
async fn a_review_of_a_confidential_change_is_answered_on_the_issue() {
    let answering = Turn::with(|conversation| {
        Turn::submit(json!({"replies": [{"discussion_id": conversation.discussion_ids()[0], "body": "For Margaux."}]}))
    });
    let world =
        World::with(Plan { script: World::script().task("address-review", [answering]), ..Plan::default() }).await;
    let issue = world.owners_issue().await;
    let mr = world.green_mr().await;
    world.owner.api("PUT", &issue.api_path(), json!({"confidential": true})).await;
    let thread = world.reviewer.starts_thread(&mr, "Why?").await.unwrap();
    world.run_shows(RUN, "waiting_for", "confidential").await;
    world.aoc(&["answer", RUN, "approve"]).await.succeeds();

    let reply = world.until("the reply", async || thread.view().notes.get(1).cloned()).await;
    assert!(reply.body.starts_with("I have answered on the issue"), "{}", reply.body);
    assert!(issue.view().comments().iter().any(|note| note.body.contains("For Margaux.")));
}

#[tokio::test]
async fn a_failed_run_is_reaped_once_a_person_has_merged_its_change() {
    let script = World::script().task("address-review", [Turn::say("No"), Turn::say("No"), Turn::say("No")]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    let issue = world.owners_issue().await;
    let mr = world.green_mr().await;
    world.reviewer.comments_on(&mr, "Why?").await.unwrap();
    world.run_shows(RUN, "state", "failed").await;
    assert_eq!(world.events_of("process_failed").await.len(), 1);

    world.owner.merges(&mr).await.unwrap();
    world.until("the issue to be closed", async || (issue.view().state == State::Closed).then_some(())).await;
    assert_eq!(issue.view().labels, ["done"]);
}
