//! A process that a repository brings, under the daemon.

use pinard_sim::{IssueRef, Turn, sample};
use serde_json::{Value, json};

use crate::world::{Plan, World};

const RUN: &str = "pricing-chore-1";

/// A turn that submits one field of the last tool's result under another name.
fn passing_on(field: &'static str, name: &'static str) -> Turn {
    Turn::with(move |conversation| {
        let result: Value = serde_json::from_str(conversation.last_result().unwrap()).unwrap();
        Turn::submit(json!({name: result[field]}))
    })
}

async fn chore_whose_check_is(good: bool) -> (World, IssueRef) {
    let script = World::script()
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
    let world = World::with(Plan { script, vigne: "process: chore", ..Plan::default() }).await;
    let files = [("pinard/chore/process.js", include_str!("processes/chore.js"))];
    world.owner.pushes_to(&world.project, "main", &files, "Add a process").await.unwrap();
    let issue = world.owners_issue().await;
    (world, issue)
}

#[tokio::test]
async fn when_it_returns_its_merge_request_is_tended_to_the_end() {
    let (world, issue) = chore_whose_check_is(true).await;
    let mr = world.green_mr().await;
    let thread = world.reviewer.starts_thread(&mr, "Is this needed?").await.unwrap();
    world.until("the reply", async || thread.view().notes.get(1).cloned()).await;
    world.reviewer.resolves(&thread).await.unwrap();
    world.approve_and_finish(&mr, &issue).await;

    assert!(world.model.conversations()[1].prompt.contains(sample::ISSUE_TITLE));
    let journal = world.journal(RUN);
    assert_eq!(journal.result(), Some(&json!({"proposed": 1})));
    assert_eq!(journal.records("handed_over").count(), 1);
}

#[tokio::test]
async fn its_gate_waits_across_a_restart_for_aoc_answer() {
    let (mut world, issue) = chore_whose_check_is(false).await;
    let run = world.run_shows(RUN, "waiting_for", "The check is red.").await;
    assert_eq!((&run["state"], &run["gate"]["options"]), (&json!("waiting"), &json!(["Go on anyway", "Abort"])));
    world.kill().await;
    world.start().await;

    let wrong = world.aoc(&["answer", RUN, "perhaps"]).await.fails_with(2);
    insta::assert_snapshot!(wrong, @r#"error: "perhaps" is not one of this gate's options; answer with one of: Go on anyway, Abort"#);
    world.aoc(&["answer", RUN, "go on"]).await.succeeds();
    world.green_mr().await;
    assert_eq!(
        issue.view().comments().iter().filter(|note| note.body.starts_with("@alice I need a decision")).count(),
        1
    );
    assert_eq!(world.model.tasks(), ["look", "edit", "verify", "propose"]);
}

#[tokio::test]
async fn an_answer_given_while_no_daemon_runs_is_acted_on_at_the_next_start() {
    let (mut world, _) = chore_whose_check_is(false).await;
    world.run_shows(RUN, "waiting_for", "The check is red.").await;
    world.stop().await;
    world.aoc(&["answer", RUN, "Abort"]).await.succeeds();
    world.start().await;

    world.run_shows(RUN, "state", "completed").await;
    assert_eq!(world.journal(RUN).result(), Some(&json!({"proposed": null})));
    assert_eq!(world.unpushed(RUN, "NOTES.md").await, "Notes\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn its_tasks_can_write_artifacts_and_what_setup_leaves_is_not_committed() {
    let vigne = "process: report, setup: 'mkdir -p built && touch built/lib \"odd[1]\"'";
    let world = World::with(Plan { sandbox: "bubblewrap", vigne, ..Plan::default() }).await;
    let process = "export async function process(inputs, ctx) {
        await ctx.task({kind: 'shell', shell: {command: `echo Fine | tee NOTES.md > ${ctx.artifactsDir}/report`}});
        await ctx.task({kind: 'action', action: {name: 'open_mr'}});
    }";
    world.home.write("vignes/pricing/processes/report.js", process);
    world.owners_issue().await;
    let branch = world.green_mr().await.view().source_branch;
    assert_eq!(world.home.read("parcelles/pricing/runs/pricing-report-1/artifacts/report"), "Fine\n");
    assert_eq!(
        ["NOTES.md", "built/lib", "odd[1]"].map(|file| world.project.file(&branch, file).is_some()),
        [true, false, false]
    );
}
