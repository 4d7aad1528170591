//! An answer counts for the question that the person saw, and for no other.

use std::process::Stdio;

use pinard_sim::{CannedReply, IssueRef, Latch, Turn};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::{
    dashboard::Visitor,
    world::{Estate, Plan},
};

const RUN: &str = "pricing-batches-1";

/// bob is an approver too.
async fn in_batches() -> Estate {
    let estate =
        Estate::with(Plan { vigne: "process: batches", settings: "approvers: [bob]", ..Plan::default() }).await;
    estate.home.write("vignes/pricing/processes/batches.js", include_str!("../processes/batches.js"));
    estate
}

async fn asks(estate: &Estate, issue: &IssueRef, batch: usize) {
    let asked = || estate.said_on(issue).iter().filter(|note| note.contains("Deploy the next batch?")).count();
    estate.until(&format!("the question about batch {batch}"), async || (asked() >= batch).then_some(())).await;
}

fn answers_taken(estate: &Estate) -> usize {
    estate.journal(RUN).records("finished").count()
}

#[tokio::test]
async fn a_second_persons_comment_on_one_batch_does_not_approve_the_next() {
    let estate = in_batches().await;
    let issue = estate.owners_issue().await;
    asks(&estate, &issue, 1).await;
    let first = issue.view().comments().into_iter().find(|note| note.body.contains("I need a decision")).unwrap();
    estate.owner.comments_on(&issue, "@pinard answer Approve").await.unwrap();
    asks(&estate, &issue, 2).await;

    let in_its_thread =
        format!("{}/discussions/{}/notes", pinard_sim::Discussable::api_path(&issue), first.discussion_id);
    estate.reviewer.comments_on(&issue, "@pinard answer Approve").await.unwrap();
    estate.reviewer.comments_on(&issue, "@pinard answer Approve --step 1").await.unwrap();
    assert_eq!(estate.reviewer.api("POST", &in_its_thread, json!({"body": "@pinard answer Approve"})).await.0, 201);
    estate.settle().await;
    assert_eq!(answers_taken(&estate), 1);
    insta::assert_snapshot!(estate.said_on(&issue)[1..].join("\n=====\n"), @r"
    @alice I need a decision.

    Deploy the next batch?

    Options: Approve · Reject

    Comment `@pinard answer <option> --step 2`, or run `aoc answer pricing-batches-1 <option> --step 2`.
    =====
    I could not use that answer: alice has just answered the question before this one; if you mean the one that is open now, comment `@pinard answer Approve --step 2`.
    =====
    I could not use that answer: the question that it answers is no longer open.
    =====
    I could not use that answer: the question that it answers is no longer open.
    ");

    assert!(estate.aoc(&["status"]).await.stdout.contains("<Approve | Reject> --step 2"));
    assert_ne!(estate.aoc(&["answer", RUN, "approve", "--step", "1"]).await.code, 0);
    estate.reviewer.comments_on(&issue, "@pinard answer Approve --step 2").await.unwrap();
    asks(&estate, &issue, 3).await;
    estate.aoc(&["answer", RUN, "reject"]).await.succeeds();
    estate.run_shows(RUN, "state", "completed").await;
    assert_eq!(estate.journal(RUN).result(), Some(&json!(["alice", "bob"])));
}

#[tokio::test]
async fn a_page_and_a_model_that_were_shown_one_batch_do_not_approve_the_next() {
    let estate = in_batches().await;
    let issue = estate.owners_issue().await;
    asks(&estate, &issue, 1).await;
    let visitor = Visitor::with(estate.aoc(&["dashboard"]).await.succeeds().stdout.trim());
    let page = visitor.view("/").await;
    let mut mcp = estate.home.command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (mcp.stdin.take().unwrap(), BufReader::new(mcp.stdout.take().unwrap()).lines());
    let mut request = async |method: &str, params: Value| {
        let mut lines = format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        if method == "initialize" {
            lines += "{\"jsonrpc\": \"2.0\", \"method\": \"notifications/initialized\"}\n";
        }
        input.write_all(lines.as_bytes()).await.unwrap();
        serde_json::from_str::<Value>(&output.next_line().await.unwrap().unwrap()).unwrap()["result"].take()
    };
    let client = json!({"name": "story", "version": "1"});
    request("initialize", json!({"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": client})).await;
    let look = json!({"name": "inspect_run", "arguments": {"run": RUN}});
    let approve = json!({"name": "answer_breakpoint", "arguments": {"run": RUN, "option": "Approve"}});
    request("tools/call", look.clone()).await;

    estate.reviewer.comments_on(&issue, "@pinard answer Approve").await.unwrap();
    asks(&estate, &issue, 2).await;
    let from_the_page = visitor.answers(&page, RUN, "Approve").await;
    estate.settle().await;
    let from_the_model = request("tools/call", approve.clone()).await;
    estate.settle().await;
    assert_eq!((from_the_page, &from_the_model["isError"], answers_taken(&estate)), (409, &json!(true), 1));

    request("tools/call", look).await;
    request("tools/call", approve).await;
    asks(&estate, &issue, 3).await;
    assert_eq!(visitor.answers(&visitor.view("/").await, RUN, "Reject").await, 200);
    estate.run_shows(RUN, "state", "completed").await;
}

#[tokio::test]
async fn a_gates_note_outlasts_a_block_of_the_account_and_a_token_that_may_not_write_it() {
    let estate = in_batches().await;
    let issue = estate.owners_issue().await;
    asks(&estate, &issue, 1).await;
    estate.settle().await;
    let next = async { _ = estate.aoc(&["answer", RUN, "approve"]).await.succeeds() };
    estate.blocked_at("/projects/*/issues/*/notes", next).await;
    estate.settle().await;
    assert_eq!(estate.said_on(&issue).len(), 2);

    for (batch, error) in [(3, "insufficient_granular_scope"), (4, "insufficient_scope")] {
        let answer = CannedReply::status(403).json(json!({"error": error}));
        let refusal = estate.gitlab.on("POST", "/projects/*/issues/*/notes").always().reply(answer);
        estate.aoc(&["answer", RUN, "approve"]).await.succeeds();
        let is_reported = async || estate.status().await["problems"].to_string().contains(error).then_some(());
        estate.until("the token to be blamed", is_reported).await;
        refusal.release();
        asks(&estate, &issue, batch).await;
    }
}

#[tokio::test]
async fn a_terminal_answers_the_gate_that_it_showed_and_no_other() {
    let estate = in_batches().await;
    let issue = estate.owners_issue().await;
    asks(&estate, &issue, 1).await;
    let mut attach =
        estate.home.command(&["attach", RUN]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut input, mut screen) = (attach.stdin.take().unwrap(), BufReader::new(attach.stderr.take().unwrap()).lines());
    let mut shows = async |text: &str| loop {
        let line = screen.next_line().await.unwrap().unwrap();
        if line.contains(text) {
            return line;
        }
    };
    shows("Gate 1:").await;
    estate.aoc(&["answer", RUN, "approve"]).await.succeeds();
    shows("Gate 2:").await;
    input.write_all(b"/answer Approve\n/answer Reject\n").await.unwrap();
    assert!(shows("Answered").await.contains("Reject"));
    estate.run_shows(RUN, "state", "completed").await;
    assert_eq!(answers_taken(&estate), 2);
}

#[tokio::test]
async fn a_comment_from_before_a_question_is_not_its_answer_though_it_is_read_afterwards() {
    let planning = Latch::new();
    let outcome = |outcome, summary| Turn::submit(json!({"outcome": outcome, "summary": summary}));
    let script = Estate::script()
        .task("analyze-work", [outcome("question", "Which currency?").held_by(&planning)])
        .then("analyze-work", [outcome("no_change", "It is in euros already.")]);
    let estate = Estate::with(Plan { script, ..Plan::default() }).await;
    let issue = estate.owners_issue().await;
    estate.reaches(&planning).await;
    let crossing = async {
        estate.reviewer.comments_on(&issue, "@pinard mind the rounding").await.unwrap();
        planning.release();
        estate.until("the question", async || estate.said_on(&issue).pop()).await;
    };
    estate.between_polls(crossing).await;
    estate.settle().await;
    assert_eq!(estate.model.tasks(), ["analyze-work"]);

    estate.owner.comments_on(&issue, "Euros").await.unwrap();
    estate.run_shows(crate::world::RUN, "state", "completed").await;
    assert!(estate.model.conversations()[1].prompt.contains("mind the rounding\n\nEuros"));
}

#[tokio::test]
async fn an_emoji_voids_no_approval_and_hides_no_edit() {
    let mut estate = super::quick_estate("").await;
    let dave = estate.gitlab.add_user("dave");
    estate.project.add_member(&dave, pinard_sim::Role::Maintainer);
    for (title, first_words) in [("Liked", "@pinard approve"), ("Rewritten", "Let me think")] {
        let issue = estate.assigned_issue(&estate.reviewer, title).await;
        let comment = estate.owner.comments_on(&issue, first_words).await.unwrap();
        dave.edits_comment(&comment, "@pinard approve").await.unwrap();
        estate.reviewer.reacts_to(&comment).await.unwrap();
    }
    estate.start().await;
    assert_eq!(estate.started().await, ["Liked"]);
}
