//! An answer counts for the question that the person saw, and for no other.

use std::process::Stdio;

use pinard_sim::{CannedReply, IssueRef, Latch, Turn};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::{
    dashboard::Visitor,
    world::{Plan, World},
};

const RUN: &str = "pricing-batches-1";

/// bob is an approver too.
async fn in_batches() -> World {
    let world = World::with(Plan { vigne: "process: batches", settings: "approvers: [bob]", ..Plan::default() }).await;
    world.home.write("vignes/pricing/processes/batches.js", include_str!("../processes/batches.js"));
    world
}

async fn asks(world: &World, issue: &IssueRef, batch: usize) {
    let asked = || world.said_on(issue).iter().filter(|note| note.contains("Deploy the next batch?")).count();
    world.until(&format!("the question about batch {batch}"), async || (asked() >= batch).then_some(())).await;
}

fn answers_taken(world: &World) -> usize {
    world.journal(RUN).records("finished").count()
}

#[tokio::test]
async fn a_second_persons_comment_on_one_batch_does_not_approve_the_next() {
    let world = in_batches().await;
    let issue = world.owners_issue().await;
    asks(&world, &issue, 1).await;
    let first = issue.view().comments().into_iter().find(|note| note.body.contains("I need a decision")).unwrap();
    world.owner.comments_on(&issue, "@pinard answer Approve").await.unwrap();
    asks(&world, &issue, 2).await;

    let in_its_thread =
        format!("{}/discussions/{}/notes", pinard_sim::Discussable::api_path(&issue), first.discussion_id);
    world.reviewer.comments_on(&issue, "@pinard answer Approve").await.unwrap();
    world.reviewer.comments_on(&issue, "@pinard answer Approve --step 1").await.unwrap();
    assert_eq!(world.reviewer.api("POST", &in_its_thread, json!({"body": "@pinard answer Approve"})).await.0, 201);
    world.settle().await;
    assert_eq!(answers_taken(&world), 1);
    insta::assert_snapshot!(world.said_on(&issue)[1..].join("\n=====\n"), @r"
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

    assert!(world.aoc(&["status"]).await.stdout.contains("<Approve | Reject> --step 2"));
    assert_ne!(world.aoc(&["answer", RUN, "approve", "--step", "1"]).await.code, 0);
    world.reviewer.comments_on(&issue, "@pinard answer Approve --step 2").await.unwrap();
    asks(&world, &issue, 3).await;
    world.aoc(&["answer", RUN, "reject"]).await.succeeds();
    world.run_shows(RUN, "state", "completed").await;
    assert_eq!(world.journal(RUN).result(), Some(&json!(["alice", "bob"])));
}

#[tokio::test]
async fn a_page_and_a_model_that_were_shown_one_batch_do_not_approve_the_next() {
    let world = in_batches().await;
    let issue = world.owners_issue().await;
    asks(&world, &issue, 1).await;
    let visitor = Visitor::with(world.aoc(&["dashboard"]).await.succeeds().stdout.trim());
    let page = visitor.view("/").await;
    let mut mcp = world.home.command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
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

    world.reviewer.comments_on(&issue, "@pinard answer Approve").await.unwrap();
    asks(&world, &issue, 2).await;
    let from_the_page = visitor.answers(&page, RUN, "Approve").await;
    world.settle().await;
    let from_the_model = request("tools/call", approve.clone()).await;
    world.settle().await;
    assert_eq!((from_the_page, &from_the_model["isError"], answers_taken(&world)), (409, &json!(true), 1));

    request("tools/call", look).await;
    request("tools/call", approve).await;
    asks(&world, &issue, 3).await;
    assert_eq!(visitor.answers(&visitor.view("/").await, RUN, "Reject").await, 200);
    world.run_shows(RUN, "state", "completed").await;
}

#[tokio::test]
async fn a_gates_note_outlasts_a_block_of_the_account_and_a_token_that_may_not_write_it() {
    let world = in_batches().await;
    let issue = world.owners_issue().await;
    asks(&world, &issue, 1).await;
    world.settle().await;
    let next = async { _ = world.aoc(&["answer", RUN, "approve"]).await.succeeds() };
    world.blocked_at("/projects/*/issues/*/notes", next).await;
    world.settle().await;
    assert_eq!(world.said_on(&issue).len(), 2);

    for (batch, error) in [(3, "insufficient_granular_scope"), (4, "insufficient_scope")] {
        let answer = CannedReply::status(403).json(json!({"error": error}));
        let refusal = world.gitlab.on("POST", "/projects/*/issues/*/notes").always().reply(answer);
        world.aoc(&["answer", RUN, "approve"]).await.succeeds();
        let is_reported = async || world.status().await["problems"].to_string().contains(error).then_some(());
        world.until("the token to be blamed", is_reported).await;
        refusal.release();
        asks(&world, &issue, batch).await;
    }
}

#[tokio::test]
async fn a_terminal_answers_the_gate_that_it_showed_and_no_other() {
    let world = in_batches().await;
    let issue = world.owners_issue().await;
    asks(&world, &issue, 1).await;
    let mut attach = world.home.command(&["attach", RUN]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut input, mut screen) = (attach.stdin.take().unwrap(), BufReader::new(attach.stderr.take().unwrap()).lines());
    let mut shows = async |text: &str| loop {
        let line = screen.next_line().await.unwrap().unwrap();
        if line.contains(text) {
            return line;
        }
    };
    shows("Gate 1:").await;
    world.aoc(&["answer", RUN, "approve"]).await.succeeds();
    shows("Gate 2:").await;
    input.write_all(b"/answer Approve\n/answer Reject\n").await.unwrap();
    assert!(shows("Answered").await.contains("Reject"));
    world.run_shows(RUN, "state", "completed").await;
    assert_eq!(answers_taken(&world), 2);
}

#[tokio::test]
async fn a_comment_from_before_a_question_is_not_its_answer_though_it_is_read_afterwards() {
    let planning = Latch::new();
    let outcome = |outcome, summary| Turn::submit(json!({"outcome": outcome, "summary": summary}));
    let script = World::script()
        .task("analyze-work", [outcome("question", "Which currency?").held_by(&planning)])
        .then("analyze-work", [outcome("no_change", "It is in euros already.")]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    let issue = world.owners_issue().await;
    world.reaches(&planning).await;
    let crossing = async {
        world.reviewer.comments_on(&issue, "@pinard mind the rounding").await.unwrap();
        planning.release();
        world.until("the question", async || world.said_on(&issue).pop()).await;
    };
    world.between_polls(crossing).await;
    world.settle().await;
    assert_eq!(world.model.tasks(), ["analyze-work"]);

    world.owner.comments_on(&issue, "Euros").await.unwrap();
    world.run_shows(crate::world::RUN, "state", "completed").await;
    assert!(world.model.conversations()[1].prompt.contains("mind the rounding\n\nEuros"));
}

#[tokio::test]
async fn an_emoji_voids_no_approval_and_hides_no_edit() {
    let mut world = super::quick_world("").await;
    let dave = world.gitlab.add_user("dave");
    world.project.add_member(&dave, pinard_sim::Role::Maintainer);
    for (title, first_words) in [("Liked", "@pinard approve"), ("Rewritten", "Let me think")] {
        let issue = world.assigned_issue(&world.reviewer, title).await;
        let comment = world.owner.comments_on(&issue, first_words).await.unwrap();
        dave.edits_comment(&comment, "@pinard approve").await.unwrap();
        world.reviewer.reacts_to(&comment).await.unwrap();
    }
    world.start().await;
    assert_eq!(world.started().await, ["Liked"]);
}
