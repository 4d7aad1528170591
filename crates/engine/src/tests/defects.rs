//! Faults of the SDK that process files were written for. None may occur here.

use pinard_types::{EventKind, TaskError};
use serde_json::json;

use super::fixture::{Fixture, process};
use crate::{EngineError, StepWork};

#[tokio::test]
async fn parallel_branches_that_call_one_task_twice_keep_their_own_results_on_replay() {
    let fixture = Fixture::new(
        "const branch = async (name) => [await ctx.task(echo, {hold: name}), await ctx.task(echo, {after: name})];
         const results = await ctx.parallel.all([() => branch('a'), () => branch('b')]);
         await ctx.breakpoint('Go?');
         return results;",
    )
    .await;
    let (drive, _) = fixture.start();
    fixture.host.release("b");
    fixture.host.has_finished(3).await;
    fixture.host.release("a");
    drive.await.unwrap();
    fixture.answer("Approve").await;
    assert_eq!(fixture.result().await, json!([[{"hold": "a"}, {"after": "a"}], [{"hold": "b"}, {"after": "b"}]]));
}

#[tokio::test]
async fn a_result_that_does_not_fit_the_output_schema_never_reaches_the_process() {
    let fixture = Fixture::new(
        "const outputSchema = {type: 'object', properties: {score: {type: 'number', maximum: 10}}};
         return once(ctx, {kind: 'agent', agent: {prompt: 'Rate it', outputSchema}});",
    )
    .await;
    fixture.host.will_give([Ok(json!({"score": 11}))]);
    let failure = fixture.failure().await;
    assert!(failure.ends_with("fit its outputSchema: result/score: 11 is greater than the maximum of 10"), "{failure}");
}

#[tokio::test]
async fn the_expected_exit_code_reaches_whoever_runs_the_command() {
    let fixture =
        Fixture::new("await once(ctx, {kind: 'shell', shell: {command: 'grep x', expectedExitCode: 1}});").await;
    assert!(matches!(fixture.work().await, StepWork::Shell(spec) if spec.expected_exit_code == 1));
}

#[tokio::test]
async fn the_time_is_the_same_on_every_replay_so_a_sleep_of_an_hour_ends() {
    let fixture = Fixture::new(
        "const start = ctx.now();
         await ctx.sleepUntil(start.getTime() + 3600_000);
         return [start.toISOString(), ctx.now() - start];",
    )
    .await;
    for _ in 0..2 {
        assert_eq!(fixture.drive().await.wake_at.unwrap().to_string(), "2026-03-01T13:00:00Z");
        fixture.pass(1800);
    }
    assert_eq!(fixture.result().await, json!(["2026-03-01T12:00:00.000Z", 3_600_000]));
}

#[tokio::test]
async fn a_call_whose_arguments_changed_does_not_get_the_old_result() {
    for padding in [0, 5000] {
        let body =
            |to| format!("await ctx.task(echo, {{to: '{to}', x: 'x'.repeat({padding})}}); await ctx.task(next);");
        let fixture = Fixture::new(&body("staging")).await;
        fixture.drive().await;
        let refusal = fixture.engine.upgrade(&fixture.dir, process(&body("production"))).await.unwrap_err();
        assert!(matches!(refusal, EngineError::Diverged { step: 1, .. }));
        assert_eq!(refusal.to_string().ends_with(r#"to was "staging" and is "production""#), padding == 0);
    }
}

#[tokio::test]
async fn waiting_is_no_exception_so_neither_catch_nor_finally_sees_it() {
    let fixture = Fixture::new(
        "try { await ctx.breakpoint('Go?'); await ctx.task(next, {}); }
         catch { ctx.log('caught'); }
         finally { ctx.log('finally'); }",
    )
    .await;
    assert_eq!(fixture.drive().await.logs, []);
    fixture.answer("Approve").await;
    assert_eq!(fixture.drive().await.logs, []);
    fixture.host.queue("e1", EventKind::MrMerged);
    assert_eq!(fixture.drive().await.logs.iter().map(|line| &line.message).collect::<Vec<_>>(), ["finally"]);
}

#[tokio::test]
async fn promise_all_over_tasks_overlaps_them_and_leaves_a_journal_that_replays() {
    let fixture = Fixture::new(
        "const order = [];
         await Promise.all(['a', 'b', 'c'].map((hold) => ctx.task(echo, {hold}).then(() => order.push(hold))));
         await ctx.breakpoint('Go?');
         return order;",
    )
    .await;
    let (drive, _) = fixture.start();
    fixture.host.has_started(3).await;
    for (name, step) in [("c", 3), ("a", 1), ("b", 2)] {
        fixture.host.release(name);
        fixture.host.has_finished(step).await;
    }
    drive.await.unwrap();
    fixture.answer("Approve").await;
    assert_eq!(fixture.result().await, json!(["c", "a", "b"]));
}

#[tokio::test]
async fn a_step_does_not_read_the_journal_again() {
    let fixture =
        Fixture::new("await ctx.task(echo, {hold: 'a'}); await ctx.task(echo, {}); await ctx.task(echo, {});").await;
    fixture.host.will_give([Ok(json!(1)), Ok(json!(2)), Err(TaskError::blocked("enough"))]);
    let (drive, _) = fixture.start();
    fixture.host.has_started(1).await;
    fixture.set_journal("what no reader would accept\n");
    fixture.host.release("a");
    assert_eq!(drive.await.unwrap().summary.steps[1].result, Some(Ok(json!(2))));
}
