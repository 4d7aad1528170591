//! Running, waiting, stopping and resuming.

use pinard_types::{EventKind, TaskError};
use serde_json::json;

use super::fixture::{Fixture, failure_of, process, result_of};
use crate::{Ending, EngineError, Progress};

#[tokio::test]
async fn a_run_waits_at_a_gate_and_for_an_event_and_repeats_no_step() {
    let fixture = Fixture::new(
        "const plan = await ctx.task(echo, {project: inputs.project});
         const verdict = await ctx.breakpoint({question: 'Go?', options: ['Go', 'Abort']});
         ctx.log('info', 'answered', {by: verdict.respondedBy});
         const event = await ctx.task(next, {types: ['mr_merged']});
         return [plan, verdict.option, event.type];",
    )
    .await;
    assert_eq!(fixture.drive().await.gates[0].1.question, "Go?");
    fixture.pass(60);
    fixture.answer("go").await;
    assert_eq!(fixture.drive().await.awaited, [["mr_merged"]]);
    fixture.host.queue("e1", EventKind::MrMerged);
    assert_eq!(fixture.result().await, json!([{"project": "api"}, "Go", "mr_merged"]));
    assert_eq!(fixture.host.attempts(), [(1, 1)]);
    assert!(fixture.host.queued().is_empty());

    let varying = regex::Regex::new(r#""(crc|seed|sha256|dir)":"[^"]+""#).unwrap();
    let journal = varying.replace_all(&fixture.journal(), r#""$1":"…""#).replace("2026-03-01T", "");
    insta::assert_snapshot!("journal", journal);
}

#[tokio::test]
async fn a_failed_task_is_an_error_that_the_process_can_catch() {
    let body = "try { await ctx.task(echo, {fail: true}); } catch (e) { return [e instanceof Error, e.message]; }";
    assert_eq!(result_of(body).await, json!([true, "task echo failed: it broke"]));
}

#[tokio::test]
async fn an_uncaught_error_names_its_file_line_and_column() {
    let failed_task = failure_of("await ctx.task(echo, {});\n  await ctx.task(echo, {fail: true});").await;
    assert_eq!(failed_task, "process.js:3:18: task echo failed: it broke");
    let slip = failure_of("const plan = await ctx.task(echo, {});\nreturn plan.files.length;").await;
    assert_eq!(slip, "process.js:3:8: TypeError: cannot read property 'length' of undefined");
    assert_eq!(failure_of("throw 'a text';").await, "process.js: a text");
}

#[tokio::test]
async fn a_failure_that_nothing_ever_awaits_fails_the_run() {
    let forgotten = "ctx.task(echo, {fail: true}); await ctx.task(echo, {}); return 1;";
    assert!(failure_of(forgotten).await.ends_with("task echo failed: it broke"));
    let awaited_late = "const a = ctx.task(echo, {fail: true}); await ctx.task(echo, {}); return a.catch(() => 1);";
    assert_eq!(result_of(awaited_late).await, 1);
}

#[tokio::test]
async fn an_interrupted_step_starts_again_with_a_higher_attempt() {
    let fixture = Fixture::new("await ctx.task(echo, {}); return ctx.task(echo, {hold: 'a'});").await;
    for started in [2, 3] {
        let (drive, cancel) = fixture.start();
        fixture.host.has_started(started).await;
        let attempt = fixture.dir.summary().unwrap().steps[1].attempts;
        assert_eq!(attempt as usize, started - 1, "the attempt is in the journal before it begins");
        cancel.cancel();
        assert_eq!(drive.await.unwrap().summary.ending, None);
    }
    fixture.host.release("a");
    fixture.result().await;
    assert_eq!(fixture.host.attempts(), [(1, 1), (2, 1), (2, 2), (2, 3)]);
}

#[tokio::test]
async fn a_task_that_finishes_despite_a_cancel_is_kept_and_nothing_starts_after_it() {
    let fixture =
        Fixture::new("await ctx.task(echo, {hold: 'a', stubborn: true}); ctx.log('after'); await ctx.task(echo, {});")
            .await;
    let (drive, cancel) = fixture.start();
    fixture.host.has_started(1).await;
    cancel.cancel();
    assert_eq!(drive.await.unwrap().summary.steps.len(), 1);
    assert_eq!(fixture.drive().await.logs.len(), 1);
    assert_eq!(fixture.host.attempts(), [(1, 1), (2, 1)]);
}

#[tokio::test]
async fn a_blocked_task_stops_the_others_and_is_tried_again_by_the_next_drive() {
    let fixture = Fixture::new("return Promise.all([ctx.task(echo, {hold: 'a'}), ctx.task(echo, {})]);").await;
    fixture.host.will_give([Err(TaskError::blocked("the key was refused"))]);
    let driven = fixture.try_drive().await.unwrap();
    assert_eq!(driven.blocked.as_deref(), Some("the key was refused"));
    assert!(driven.summary.steps.iter().all(|step| step.is_pending()));
    fixture.host.release("a");
    assert_eq!(fixture.result().await, json!([{"hold": "a"}, {}]));
}

#[tokio::test]
async fn a_postponed_task_lets_the_others_finish_and_none_start() {
    let first = "ctx.task(echo, {hold: 'a'}).then(() => ctx.task(echo, {n: 3}))";
    let fixture = Fixture::new(&format!("return Promise.all([{first}, ctx.task(echo, {{}})]);")).await;
    fixture.host.will_give([Err(TaskError::postponed("the quota is spent", None))]);
    let (drive, _cancel) = fixture.start();
    fixture.host.has_started(2).await;
    fixture.host.release("a");
    let driven = drive.await.unwrap();
    assert_eq!(driven.blocked.as_deref(), Some("the quota is spent"));
    assert_eq!(driven.summary.steps.iter().map(|step| step.is_pending()).collect::<Vec<_>>(), [false, true]);
    assert_eq!(fixture.result().await, json!([{"n": 3}, {}]));
}

#[tokio::test]
async fn the_end_of_a_process_cancels_the_tasks_that_it_leaves_running() {
    let fixture = Fixture::new("return Promise.race([ctx.task(echo, {hold: 'a'}), ctx.task(echo, {n: 2})]);").await;
    assert_eq!(fixture.result().await, json!({"n": 2}));
    assert!(fixture.drive().await.steps[0].cancelled);
}

#[tokio::test]
async fn a_step_is_given_the_inputs_the_variables_and_the_newest_snapshot() {
    let fixture = Fixture::new("await ctx.task(echo, {}); await ctx.task(echo, {}, {label: 'Second'});").await;
    assert_eq!(fixture.drive().await.usage.total(), 22);
    let [first, second] = fixture.host.requests().try_into().unwrap();
    assert_eq!((first.snapshot, second.snapshot.unwrap().head), (None, "1.1".into()));
    assert_eq!((second.title.unwrap(), &second.inputs["project"]), ("Second".into(), &json!("api")));
    assert_eq!((&*second.env["COLOUR"], &*second.env["BABYSITTER_RUN_ID"]), ("red", "api-test-1"));
    assert_eq!(fixture.dir.process_path().unwrap().to_str().unwrap(), second.env["BABYSITTER_PROCESS_PATH"]);
    assert!(std::fs::read_to_string(fixture.dir.process_path().unwrap()).unwrap().contains("'Second'"));
}

#[tokio::test]
async fn an_agent_is_given_a_bounded_digest_of_earlier_results() {
    let fixture = Fixture::new(
        "for (let n = 0; n < 40; n++) await ctx.task(echo, {n, text: 'é'.repeat(n * 100)});
         await once(ctx, {kind: 'agent', agent: {prompt: 'Live'}});
         await ctx.breakpoint('Go?');
         await once(ctx, {kind: 'agent', agent: {prompt: 'Resumed'}});",
    )
    .await;
    fixture.drive().await;
    fixture.answer("Approve").await;
    fixture.result().await;
    let requests = fixture.host.requests();
    assert!(requests[39].earlier.is_empty());
    assert!(requests[40].earlier.last().unwrap().result.starts_with(r#"{"n":39,"#));
    assert_eq!(requests[41].earlier.last().unwrap().task, "breakpoint");
    for request in &requests[40..] {
        assert!((8_000..=16_000).contains(&request.earlier.iter().map(|it| it.result.len()).sum::<usize>()));
    }
}

#[tokio::test]
async fn a_replay_tells_no_progress_and_logs_nothing_twice() {
    let fixture =
        Fixture::new("ctx.log('one'); await ctx.task(echo, {}); console.log('two'); await ctx.breakpoint('Go?');");
    let fixture = fixture.await;
    fixture.drive().await;
    let (told, journal) = (fixture.host.progress(), fixture.journal());
    assert!(matches!(
        told[..],
        [
            Progress::Log { .. },
            Progress::Started { step: 1, .. },
            Progress::Finished { step: 1, ok: true, .. },
            Progress::Log { .. },
            Progress::Started { step: 2, .. },
            Progress::GateOpened { step: 2, .. },
        ]
    ));
    fixture.drive().await;
    assert_eq!((fixture.host.progress(), fixture.journal()), (told, journal));
}

#[tokio::test]
async fn another_process_takes_over_a_completed_run_by_one_record() {
    let fixture = Fixture::new("await ctx.task(echo, {first: true}); await ctx.breakpoint('Go?');").await;
    let tend = || process("await ctx.task(echo, inputs); ctx.log('tending'); return (await ctx.task(next, {})).id;");
    fixture.drive().await;
    let early = fixture.engine.hand_over(&fixture.dir, "tend", tend(), json!({})).await;
    assert!(matches!(early, Err(EngineError::Refused(_))));
    fixture.answer("Approve").await;
    fixture.result().await;

    let lines = fixture.journal().lines().count();
    fixture.engine.hand_over(&fixture.dir, "tend", tend(), json!({"mr": 7})).await.unwrap();
    assert_eq!(fixture.journal().lines().count(), lines + 1);
    let summary = fixture.drive().await;
    assert_eq!((&*summary.process, summary.handed_over, summary.ending), ("tend", true, None));
    assert_eq!(summary.steps[2].result, Some(Ok(json!({"mr": 7}))));
    fixture.host.queue("e1", EventKind::MrClosed);
    assert_eq!(fixture.result().await, "e1");
    assert_eq!(fixture.host.attempts(), [(1, 1), (3, 1)]);
    assert_eq!(fixture.drive().await.logs.len(), 1);
}

#[tokio::test]
async fn a_run_is_stopped_once_and_then_waits_for_nothing() {
    let fixture = Fixture::new("await ctx.breakpoint('Go?');").await;
    fixture.drive().await;
    fixture.engine.stop(&fixture.dir, "unassigned").await.unwrap();
    fixture.engine.stop(&fixture.dir, "closed").await.unwrap();
    let summary = fixture.drive().await;
    assert_eq!((summary.ending, summary.gates), (Some(Ending::Stopped("unassigned".into())), vec![]));
}
