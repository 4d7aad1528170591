//! A process that a repository brings, under the daemon.

use pinard_sim::{IssueRef, Turn, sample};
use serde_json::{Value, json};

use crate::world::{Estate, Plan};

const RUN: &str = "pricing-chore-1";

/// A turn that submits one field of the last tool's result under another name.
fn passing_on(field: &'static str, name: &'static str) -> Turn {
    Turn::with(move |conversation| {
        let result: Value = serde_json::from_str(conversation.last_result().unwrap()).unwrap();
        Turn::submit(json!({name: result[field]}))
    })
}

async fn chore_whose_check_is(good: bool) -> (Estate, IssueRef) {
    let script = Estate::script()
        .task("look", [Turn::call("read_issue", json!({})), passing_on("title", "wish")])
        .task("edit", [Turn::write("NOTES.md", "Notes\n"), Turn::submit(json!({"files": ["NOTES.md"]}))])
        .task("verify", [Turn::submit(json!({"good": good}))])
        .task("propose", [Turn::call("open_mr", json!({"title": "Add notes"})), passing_on("iid", "number")])
        .task(
            "address-review",
            [Turn::with(|it| {
                Turn::submit(json!({"replies": [{"discussion_id": it.discussion_ids()[0], "body": "Yes."}]}))
            })],
        );
    let estate = Estate::with(Plan { script, vigne: "process: chore", ..Plan::default() }).await;
    let files = [("pinard/chore/process.js", include_str!("processes/chore.js"))];
    estate.owner.pushes_to(&estate.project, "main", &files, "Add a process").await.unwrap();
    let issue = estate.owners_issue().await;
    (estate, issue)
}

#[tokio::test]
async fn when_it_returns_its_merge_request_is_tended_to_the_end() {
    let (estate, issue) = chore_whose_check_is(true).await;
    let mr = estate.green_mr().await;
    let thread = estate.reviewer.starts_thread(&mr, "Is this needed?").await.unwrap();
    estate.until("the reply", async || thread.view().notes.get(1).cloned()).await;
    estate.reviewer.resolves(&thread).await.unwrap();
    estate.approve_and_finish(&mr, &issue).await;

    assert!(estate.model.conversations()[1].prompt.contains(sample::ISSUE_TITLE));
    let journal = estate.journal(RUN);
    assert_eq!(journal.result(), Some(&json!({"proposed": 1})));
    assert_eq!(journal.records("handed_over").count(), 1);
}

#[tokio::test]
async fn its_gate_waits_across_a_restart_for_aoc_answer() {
    let (mut estate, issue) = chore_whose_check_is(false).await;
    let run = estate.run_shows(RUN, "waiting_for", "The check is red.").await;
    assert_eq!((&run["state"], &run["gate"]["options"]), (&json!("waiting"), &json!(["Go on anyway", "Abort"])));
    estate.kill().await;
    estate.start().await;

    let wrong = estate.aoc(&["answer", RUN, "perhaps"]).await.fails_with(2);
    insta::assert_snapshot!(wrong, @r#"error: "perhaps" is not one of this gate's options; answer with one of: Go on anyway, Abort"#);
    estate.aoc(&["answer", RUN, "go on"]).await.succeeds();
    estate.green_mr().await;
    assert_eq!(
        issue.view().comments().iter().filter(|note| note.body.starts_with("@alice I need a decision")).count(),
        1
    );
    assert_eq!(estate.model.tasks(), ["look", "edit", "verify", "propose"]);
}

#[tokio::test]
async fn an_answer_given_while_no_daemon_runs_is_acted_on_at_the_next_start() {
    let (mut estate, _) = chore_whose_check_is(false).await;
    estate.run_shows(RUN, "waiting_for", "The check is red.").await;
    estate.stop().await;
    estate.aoc(&["answer", RUN, "Abort"]).await.succeeds();
    estate.start().await;

    estate.run_shows(RUN, "state", "completed").await;
    assert_eq!(estate.journal(RUN).result(), Some(&json!({"proposed": null})));
    assert_eq!(estate.unpushed(RUN, "NOTES.md").await, "Notes\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn its_tasks_can_write_artifacts_and_what_setup_leaves_is_not_committed() {
    let vigne = "process: report, setup: 'mkdir -p built && touch built/lib \"odd[1]\"'";
    let estate = Estate::with(Plan { sandbox: "bubblewrap", vigne, ..Plan::default() }).await;
    let process = "export async function process(inputs, ctx) {
        await ctx.task({kind: 'shell', shell: {command: `echo Fine | tee NOTES.md > ${ctx.artifactsDir}/report`}});
        await ctx.task({kind: 'action', action: {name: 'open_mr'}});
    }";
    estate.home.write("vignes/pricing/processes/report.js", process);
    estate.owners_issue().await;
    let branch = estate.green_mr().await.view().source_branch;
    assert_eq!(estate.home.read("parcelles/pricing/runs/pricing-report-1/artifacts/report"), "Fine\n");
    assert_eq!(
        ["NOTES.md", "built/lib", "odd[1]"].map(|file| estate.project.file(&branch, file).is_some()),
        [true, false, false]
    );
}
