//! Upgrade, rewind and retry.

use pinard_types::EventKind;
use serde_json::json;

use super::fixture::{Fixture, process};
use crate::EngineError;

const TWO_STEPS: &str = "await ctx.task(echo, {a: 1, b: 2}); await ctx.breakpoint('Go?');";

#[tokio::test]
async fn an_upgrade_that_replays_is_adopted_even_if_tasks_are_reworded() {
    let body = |prompt, args, rest| {
        format!(
            "await ctx.task(defineTask('t', () => ({{kind: 'agent', agent: {{prompt: {prompt}}}}})), {args});
             await ctx.task(echo, {{luck: Math.random(), file: import.meta.url}}); await ctx.breakpoint('Go?'); {rest}"
        )
    };
    let old = body("'Do it'", "{a: 1, b: 2}", "");
    let fixture = Fixture::new(&old).await;
    fixture.drive().await;
    let journal = fixture.journal();
    assert!(!fixture.engine.upgrade(&fixture.dir, process(&old)).await.unwrap());
    assert_eq!(fixture.journal(), journal);

    let new = body("`Do it ${Math.random()}`", "{b: 2, a: 1}", "return ctx.task(echo, {added: true});");
    assert!(fixture.engine.upgrade(&fixture.dir, process(&new)).await.unwrap());
    assert!(std::fs::read_to_string(fixture.dir.process_path().unwrap()).unwrap().contains("added"));
    fixture.answer("Approve").await;
    assert_eq!(fixture.result().await, json!({"added": true}));
    assert_eq!(fixture.host.attempts(), [(1, 1), (2, 1), (4, 1)]);
}

#[tokio::test]
async fn an_upgrade_that_does_not_replay_is_refused_with_the_first_step_that_differs() {
    let fixture = Fixture::new(TWO_STEPS).await;
    fixture.drive().await;
    let journal = fixture.journal();
    let first = "await ctx.task(echo, {a: 1, b: 2});";
    let at_the_gate = "step 2 differs: the journal has breakpoint, but the process now";
    for (body, said) in [
        (format!("{first} await ctx.task(echo); await ctx.breakpoint('Go?');"), format!("{at_the_gate} asks for echo")),
        (
            format!("{first} await ctx.breakpoint('Delete?');"),
            format!("{at_the_gate} gives it other arguments: question"),
        ),
        (first.into(), format!("{at_the_gate} ends before it")),
        (format!("{first} nope();"), format!("{at_the_gate} fails before it: process.js:2:")),
        (format!("{first} ctx.breakpoint('Go?'); nope();"), "the run would fail at once with that source".into()),
    ] {
        let refusal = fixture.engine.upgrade(&fixture.dir, process(&body)).await.unwrap_err().to_string();
        assert!(refusal.starts_with(&said), "{refusal}");
    }
    assert_eq!(fixture.journal(), journal);
}

#[tokio::test]
async fn a_rewind_reruns_from_a_step_with_the_repaired_source_and_keeps_the_old_journal() {
    let body = |command| {
        format!(
            "await ctx.task(echo, {{}});
             const check = await once(ctx, {{kind: 'action', action: {{name: 'check', args: {{ran: '{command}'}}}}}});
             return [check.ran, (await ctx.task(next, {{}})).id];"
        )
    };
    let fixture = Fixture::new(&body("broken")).await;
    fixture.host.queue("e1", EventKind::MrMerged);
    assert_eq!(fixture.result().await, json!(["broken", "e1"]));
    fixture.engine.upgrade(&fixture.dir, process(&body("repaired"))).await.unwrap();

    for round in 1..=2 {
        let journal = fixture.journal();
        let rewound = fixture.engine.rewind(&fixture.dir, 2).await.unwrap();
        assert_eq!(rewound.old_journal, fixture.dir.path().join(format!("journal.{round}.jsonl")));
        assert_eq!(std::fs::read_to_string(rewound.old_journal).unwrap(), journal);
        assert_eq!(rewound.snapshot.unwrap().head, "1.1");
        *fixture.host.inbox.lock().unwrap() = rewound.events;
        assert_eq!(fixture.result().await, json!(["repaired", "e1"]));
    }
    assert_eq!(fixture.host.attempts(), [(1, 1), (2, 1), (2, 2), (2, 3)]);
    assert_eq!(fixture.drive().await.usage.total(), 44, "voided steps were still paid for");
}

#[tokio::test]
async fn a_rewind_goes_only_to_a_point_where_no_task_was_running() {
    let fixture = Fixture::new("await ctx.task(echo); await Promise.all([ctx.task(echo), ctx.task(echo)]);").await;
    fixture.result().await;
    let overlap = fixture.engine.rewind(&fixture.dir, 3).await.unwrap_err().to_string();
    assert!(overlap.starts_with("step 2 was still running") && overlap.ends_with("rewind to step 2 instead"));
    assert!(fixture.engine.rewind(&fixture.dir, 4).await.unwrap_err().to_string().starts_with("the run has no step 4"));
    assert_eq!(fixture.engine.rewind(&fixture.dir, 1).await.unwrap().snapshot, None);
    assert_eq!(fixture.dir.summary().unwrap().steps, []);
}

#[tokio::test]
async fn a_rewind_to_before_a_hand_over_goes_back_to_the_first_process() {
    let fixture = Fixture::new("await ctx.task(echo); return 'first';").await;
    fixture.result().await;
    fixture.engine.hand_over(&fixture.dir, "tend", process("await ctx.task(next);"), json!({})).await.unwrap();
    fixture.engine.upgrade(&fixture.dir, process("await ctx.task(next); return 2;")).await.unwrap();
    fixture.drive().await;
    fixture.engine.rewind(&fixture.dir, 1).await.unwrap();
    assert_eq!(fixture.result().await, "first");
}

#[tokio::test]
async fn a_retry_tries_the_failed_step_again_and_no_other() {
    for failing in [
        "await ctx.task(echo, {fail: 1});",
        "try { await ctx.task(echo, {fail: 1}); } catch { throw new Error('my own words'); }",
    ] {
        let fixture = Fixture::new(&format!("await ctx.task(echo); {failing} await ctx.task(echo);")).await;
        assert!(matches!(fixture.engine.retry(&fixture.dir).await, Err(EngineError::Refused(_))));
        fixture.failure().await;
        let retried = fixture.engine.retry(&fixture.dir).await.unwrap();
        assert!(std::fs::read_to_string(retried.old_journal).unwrap().contains("it broke"));
        fixture.result().await;
        assert_eq!(fixture.host.attempts(), [(1, 1), (2, 1), (2, 2), (3, 1)]);
        assert_eq!(fixture.host.requests()[2].snapshot.as_ref().unwrap().head, "2.1", "the failed task's files stay");
    }
}

#[tokio::test]
async fn a_retry_voids_the_steps_that_handled_the_failure_and_keeps_a_parallel_branch() {
    let fixture = Fixture::new(
        "const failing = ctx.task(echo, {fail: 1}).catch(async (e) => { await ctx.task(echo, {sorry: true}); throw e; });
         const other = ctx.task(echo, {hold: 'a'}).then(() => ctx.task(echo, {more: true}));
         await Promise.allSettled([failing, other]);
         return [await failing, await other, await ctx.task(echo, {last: true})];",
    )
    .await;
    let (drive, _) = fixture.start();
    fixture.host.has_finished(3).await;
    fixture.host.release("a");
    drive.await.unwrap();
    fixture.engine.retry(&fixture.dir).await.unwrap();
    assert_eq!(fixture.result().await, json!([{"fail": 1}, {"more": true}, {"last": true}]));
    assert_eq!(fixture.host.attempts()[4..], [(1, 2), (5, 1)]);
}

#[tokio::test]
async fn a_retry_tries_again_every_task_that_failed_at_the_same_time() {
    let fixture = Fixture::new("await Promise.all([1, 2].map((n) => ctx.task(echo, {n, fail: 1})));").await;
    fixture.failure().await;
    fixture.engine.retry(&fixture.dir).await.unwrap();
    fixture.result().await;
}

#[tokio::test]
async fn a_retry_runs_the_commands_again_that_the_process_threw_over_and_no_others() {
    let cases: [(&str, &[bool], &[u64]); 7] = [
        ("const a = await sh(), b = await sh(); if (!a.success || !b.success) throw 'red';", &[false, true], &[1, 2]),
        ("const a = await sh(), b = await sh(); if (a.exitCode + b.exitCode) throw 'red';", &[false, false], &[1, 2]),
        ("await sh(); if (!(await sh()).success) throw 'red';", &[false, false], &[2]),
        ("try { if (!(await sh()).success) throw 'red'; } finally { await sh(); }", &[false, true], &[1, 2]),
        ("if (!(await sh()).success) { await sh('log'); throw 'red'; }", &[false, true], &[1]),
        ("await sh(); await sh('deploy'); throw 'a slip';", &[false, true], &[]),
        ("if (!(await sh()).success) await sh('make'); await sh('deploy'); throw 'a slip';", &[false, true, true], &[]),
    ];
    for (body, results, again) in cases {
        let sh = "const sh = (command = 'check') => ctx.task(shell, {command});";
        let shell = "const shell = defineTask('sh', (shell) => ({kind: 'shell', shell}));";
        let fixture = Fixture::new(&format!("{shell} {sh} {body}")).await;
        let result = |success: &bool| {
            Ok(json!({"success": success, "exitCode": i32::from(!success), "stdout": "", "stderr": ""}))
        };
        fixture.host.will_give(results.iter().chain(&[true; 2]).map(result));
        fixture.failure().await;
        fixture.engine.retry(&fixture.dir).await.unwrap();
        fixture.drive().await;
        let run_again: Vec<_> = fixture.host.attempts()[results.len()..].iter().map(|(step, _)| *step).collect();
        assert_eq!((run_again.len(), run_again.first()), (again.len(), again.first()), "{body}");
    }
}

#[tokio::test]
async fn a_slip_in_the_process_itself_is_fixed_by_an_upgrade_and_a_retry() {
    let fixture = Fixture::new("await ctx.task(echo); return nope;").await;
    fixture.failure().await;
    fixture.engine.upgrade(&fixture.dir, process("await ctx.task(echo); return 'fixed';")).await.unwrap();
    fixture.engine.retry(&fixture.dir).await.unwrap();
    assert_eq!((fixture.result().await, fixture.host.attempts()), (json!("fixed"), vec![(1, 1)]));
}
