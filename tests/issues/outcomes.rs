//! The ways in which `swe` does not go straight to a merge request.

use pinard_sim::{Discussable, State, Turn};
use serde_json::json;

use crate::world::{Estate, Plan, RUN};

fn outcome(outcome: &str, summary: &str) -> Turn {
    Turn::submit(json!({"outcome": outcome, "summary": summary}))
}

#[tokio::test]
async fn a_question_waits_for_a_trusted_reply() {
    let script = Estate::script()
        .task("analyze-work", [outcome("question", "How many bottles make a case?")])
        .then("analyze-work", [outcome("question", "And for magnums?")])
        .then("analyze-work", [outcome("change", "Add notes")]);
    let estate = Estate::with(Plan { script, ..Plan::default() }).await;
    let issue = estate.owners_issue().await;
    estate.settle().await;
    estate.stranger.comments_on(&issue, "One bottle is a case to me").await.unwrap();
    estate.settle().await;
    assert_eq!(estate.model.tasks(), ["analyze-work"]);
    insta::assert_snapshot!(estate.said_on(&issue).join("\n"), @r"
    @alice I have a question before I go on.

    How many bottles make a case?

    Answer in a comment here.
    ");
    assert!(estate.status_note(&issue).contains("Waiting for: a trusted person's comment"));
    assert_eq!(estate.gitlab.notified().iter().filter(|name| *name == "alice").count(), 1);

    estate
        .between_polls(async {
            estate.reviewer.comments_on(&issue, "Twelve").await.unwrap();
            estate.reviewer.comments_on(&issue, "Or six, for champagne").await.unwrap();
        })
        .await;
    estate.settle().await;
    assert_eq!(estate.model.tasks(), ["analyze-work"; 2], "what was said before a question does not answer it");
    estate.owner.comments_on(&issue, "Three").await.unwrap();
    estate.green_mr().await;
    let told = estate.model.conversations().pop().unwrap().prompt;
    assert!(["Twelve", "for champagne", "Three"].iter().all(|answer| told.contains(answer)), "{told}");
}

#[tokio::test]
async fn no_change_and_an_empty_diff_end_with_the_finding_and_no_mr() {
    let script = Estate::script()
        .task("analyze-work", [outcome("no_change", "The option is there already.")])
        .then("analyze-work", [outcome("change", "Look again")])
        .task("implement", [Turn::submit(json!({"title": "Nothing", "summary": "It was right after all."}))]);
    let estate = Estate::with(Plan { script, ..Plan::default() }).await;
    for finding in ["The option is there already.", "It was right after all."] {
        let issue = estate.owners_issue().await;
        estate.settle().await;
        assert_eq!(estate.said_on(&issue), [format!("I found nothing to change.\n\n{finding}")]);
        assert_eq!((issue.view().state, issue.view().labels.len()), (State::Opened, 0));
        assert!(matches!(&estate.runs_on(&issue).await[..], [run] if run["state"] == "completed"));
    }
    assert_eq!((estate.project.merge_requests().len(), estate.project.branches()), (0, vec!["main".into()]));
}

#[tokio::test]
async fn tests_that_stay_red_get_three_fixes_and_then_a_gate_that_an_approver_answers_on_the_issue() {
    let result = Turn::submit(json!({"title": "Break the tests", "summary": "They fail."}));
    let script = Estate::script()
        .task("implement", [Turn::write("test.sh", "echo the cork is stuck; exit 1\n"), result])
        .task("fix-tests", [Turn::submit(json!({"summary": "I tried"}))])
        .task("fix-pipeline", [Turn::submit(json!({"summary": "I tried"}))]);
    let estate = Estate::with(Plan { script, ..Plan::default() }).await;
    let issue = estate.owners_issue().await;
    estate.run_shows(RUN, "waiting_for", "still fail").await;
    estate.reviewer.comments_on(&issue, "@pinard answer Abort").await.unwrap();
    estate.owner.comments_on(&issue, "@pinard answer perhaps").await.unwrap();
    estate.settle().await;
    assert_eq!(estate.model.tasks()[2..], ["fix-tests"; 3]);
    assert!(estate.model.conversations()[4].prompt.contains("the cork is stuck"));
    assert_eq!(estate.project.branches(), ["main"]);
    insta::assert_snapshot!(estate.said_on(&issue).join("\n=====\n"), @r#"
    @alice I need a decision.

    The tests still fail after 3 fixes.

    Options: Retry · Skip tests · Abort

    Comment `@pinard answer <option> --step 15`, or run `aoc answer pricing-swe-1 <option> --step 15`.
    =====
    I could not use that answer: "perhaps" is not one of this gate's options; answer with one of: Retry, Skip tests, Abort.
    "#);

    estate.owner.comments_on(&issue, "@pinard answer skip tests").await.unwrap();
    let mr = estate.until("the merge request", async || estate.project.merge_request(1)).await;
    assert!(mr.view().description.contains("Tests before the push: failing."));
}

#[tokio::test]
async fn a_confidential_issue_needs_a_gate_before_the_push_and_its_text_stays_out_of_sight() {
    const SECRET: &str = "Margaux";
    let said = format!("Hide the price of {SECRET}");
    let result = Turn::submit(json!({"title": said, "summary": said}));
    let script = Estate::script().task("implement", [Turn::write("NOTES.md", "Notes\n"), result]);
    let estate = Estate::with(Plan { script, ..Plan::default() }).await;
    let issue = estate.owner.opens_issue(&estate.project, &said, &said).await.unwrap();
    estate.owner.api("PUT", &issue.api_path(), json!({"confidential": true})).await;
    estate.owner.assigns(&issue, &estate.pinard).await.unwrap();
    estate.settle().await;
    assert!(estate.said_on(&issue)[0].contains("This issue is confidential"));
    assert_eq!(estate.project.branches(), ["main"]);

    estate.owner.comments_on(&issue, "@pinard answer approve").await.unwrap();
    let mr = estate.green_mr().await;
    estate.approve_and_finish(&mr, &issue).await;
    let public = format!("{:?} {:?}", mr.view(), estate.project.commits("main"));
    assert!(!public.contains(SECRET), "{public}");
    assert_eq!(estate.model.tasks(), ["analyze-work", "implement"]);
}

#[tokio::test]
async fn an_agents_own_commit_does_not_give_a_confidential_issue_away() {
    let commit = Turn::bash("echo Notes > NOTES.md && git add . && git commit -m 'Hide the price of Margaux'");
    let script = Estate::script().task("implement", [commit, Turn::submit(json!({"title": "x", "summary": "x"}))]);
    let estate = Estate::with(Plan { script, ..Plan::default() }).await;
    let issue = estate.owner.opens_issue(&estate.project, "Hide the price of Margaux", "").await.unwrap();
    estate.owner.api("PUT", &issue.api_path(), json!({"confidential": true})).await;
    estate.owner.assigns(&issue, &estate.pinard).await.unwrap();
    estate.settle().await;
    estate.owner.comments_on(&issue, "@pinard answer approve").await.unwrap();
    let commits = estate.project.commits(&estate.green_mr().await.view().source_branch);
    assert_eq!(commits[0].message.trim(), "Address confidential issue 1");
    assert!(!commits.iter().any(|commit| commit.message.contains("Margaux")), "{:?}", commits[0].message);
}

#[tokio::test]
async fn a_review_of_a_confidential_change_is_answered_on_the_issue() {
    let answering = Turn::with(|conversation| {
        Turn::submit(json!({"replies": [{"discussion_id": conversation.discussion_ids()[0], "body": "For Margaux."}]}))
    });
    let estate =
        Estate::with(Plan { script: Estate::script().task("address-review", [answering]), ..Plan::default() }).await;
    let issue = estate.owners_issue().await;
    let mr = estate.green_mr().await;
    estate.owner.api("PUT", &issue.api_path(), json!({"confidential": true})).await;
    let thread = estate.reviewer.starts_thread(&mr, "Why?").await.unwrap();
    estate.run_shows(RUN, "waiting_for", "confidential").await;
    estate.aoc(&["answer", RUN, "approve"]).await.succeeds();

    let reply = estate.until("the reply", async || thread.view().notes.get(1).cloned()).await;
    assert!(reply.body.starts_with("I have answered on the issue"), "{}", reply.body);
    assert!(issue.view().comments().iter().any(|note| note.body.contains("For Margaux.")));
}

#[tokio::test]
async fn a_failed_run_is_reaped_once_a_person_has_merged_its_change() {
    let script = Estate::script().task("address-review", [Turn::say("No"), Turn::say("No"), Turn::say("No")]);
    let estate = Estate::with(Plan { script, ..Plan::default() }).await;
    let issue = estate.owners_issue().await;
    let mr = estate.green_mr().await;
    estate.reviewer.comments_on(&mr, "Why?").await.unwrap();
    estate.run_shows(RUN, "state", "failed").await;
    assert_eq!(estate.events_of("process_failed").await.len(), 1);

    estate.owner.merges(&mr).await.unwrap();
    estate.until("the issue to be closed", async || (issue.view().state == State::Closed).then_some(())).await;
    assert_eq!(issue.view().labels, ["done"]);
}
