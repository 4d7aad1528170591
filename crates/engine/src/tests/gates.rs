//! Breakpoints and their verdicts.

use std::sync::Arc;

use pinard_types::Gate;
use serde_json::json;

use super::fixture::Fixture;
use crate::{Ending, Engine, EngineError};

#[tokio::test]
async fn every_way_to_write_a_breakpoint_gives_its_question_and_options() {
    let gate = |title: Option<&str>, question, options: &[&str]| {
        Gate::new(title.map(Into::into), question, options.iter().map(|&option| option.into()).collect())
    };
    let usual = "{title: 'Plan', question: 'Good?', context: {files: []}, expert: 'owner', tags: ['a'], \
        previousFeedback: undefined, attempt: 1, breakpointId: 'plan'}, {strategy: 'single'}";
    for (call, expected) in [
        (format!("ctx.breakpoint({usual})"), gate(Some("Plan"), "Good?", &[])),
        ("ctx.breakpoint('Good?')".into(), gate(None, "Good?", &[])),
        ("ctx.breakpoint('Good?', {options: ['Yes', 'No']})".into(), gate(None, "Good?", &["Yes", "No"])),
        ("ctx.breakpoint('plan', {question: 'Good?'})".into(), gate(Some("plan"), "Good?", &[])),
        ("ctx.breakpoint('plan', 'Good?')".into(), gate(Some("plan"), "Good?", &[])),
        ("ctx.breakpoint({message: 'Which?', options: [{label: 'A'}, 2]})".into(), gate(None, "Which?", &["A", "2"])),
        ("ctx.breakpoint({title: 'Review'})".into(), gate(None, "Review", &[])),
        ("ctx.breakpoint()".into(), gate(None, "May the run go on?", &[])),
        (
            "once(ctx, {kind: 'breakpoint', breakpoint: {payload: {question: 'Good?'}}})".into(),
            gate(None, "Good?", &[]),
        ),
        ("once(ctx, {kind: 'breakpoint', title: 'T', breakpoint: {question: 'Q'}})".into(), gate(Some("T"), "Q", &[])),
    ] {
        assert_eq!(Fixture::new(&format!("await {call};")).await.drive().await.gates, [(1, expected)], "{call}");
    }
}

#[tokio::test]
async fn a_verdict_has_all_its_fields_and_a_refusal_is_an_ordinary_value() {
    let fixture = Fixture::new("return ctx.breakpoint({question: 'Still red', options: ['Retry', 'Abort']});").await;
    fixture.drive().await;
    let wrong = fixture.engine.answer(&fixture.dir, None, "maybe", "", "alice").await.unwrap_err();
    assert!(wrong.to_string().ends_with("answer with one of: Retry, Abort"));
    fixture.engine.answer(&fixture.dir, None, "abort", "too risky", "alice").await.unwrap();
    let verdict = json!({"approved": false, "option": "Abort", "response": "too risky", "feedback": "too risky", "respondedBy": "alice"});
    assert_eq!(fixture.result().await, verdict);
}

#[tokio::test]
async fn a_refusal_that_is_never_read_stops_the_run_before_its_next_step_or_its_end() {
    for rest in ["await ctx.task(echo, {});", "try { await ctx.task(echo, {}); } catch {}", "return 'shipped';"] {
        let fixture = Fixture::new(&format!("const unused = await ctx.breakpoint('Ship?');\n{rest}")).await;
        fixture.drive().await;
        fixture.answer("Reject").await;
        let Some(Ending::Halted { reason, .. }) = fixture.drive().await.ending else { panic!("{rest} went on") };
        assert!(reason.starts_with("process.js:2:") && reason.contains("alice answered \"Reject\""), "{reason}");
        assert_eq!(fixture.host.attempts(), []);
    }
}

#[tokio::test]
async fn a_refusal_that_is_read_in_any_way_lets_the_run_go_on_and_replay() {
    for reading in [
        "if (!verdict.approved) await ctx.task(echo, {});",
        "const {feedback} = verdict; await ctx.task(echo, {});",
        "await ctx.task(echo, {verdict});",
        "await once(ctx, {kind: 'agent', agent: {prompt: {context: verdict}}});",
    ] {
        let body = format!("const verdict = await ctx.breakpoint('Ship?'); {reading} await ctx.breakpoint('Now?');");
        let fixture = Fixture::new(&body).await;
        for option in ["Reject", "Approve"] {
            fixture.drive().await;
            fixture.answer(option).await;
        }
        assert_eq!((fixture.result().await, fixture.host.attempts()), (json!(null), vec![(2, 1)]), "{reading}");
    }
}

#[tokio::test]
async fn a_gate_is_answered_through_the_live_drive_while_a_task_runs() {
    let fixture = Fixture::new(
        "const work = ctx.task(echo, {hold: 'a'}); await ctx.breakpoint('Go?'); await ctx.task(echo, {}); await work;",
    )
    .await;
    let (drive, _) = fixture.start();
    fixture.host.has_started(1).await;
    fixture.answer("Approve").await;
    fixture.host.has_finished(3).await;
    fixture.host.release("a");
    assert!(matches!(drive.await.unwrap().summary.ending, Some(Ending::Completed(_))));
}

#[tokio::test(flavor = "multi_thread")]
async fn gates_answered_at_once_by_several_writers_leave_no_gap_no_repeat_and_one_ending() {
    let fixture = Arc::new(
        Fixture::new(
            "const verdicts = await ctx.parallel.map([1, 2, 3, 4, 5, 6], (n) => ctx.breakpoint(`Part ${n}?`));
             await ctx.task(echo, {});
             return verdicts.map((verdict) => verdict.respondedBy);",
        )
        .await,
    );
    fixture.drive().await;
    let mut writers = tokio::task::JoinSet::new();
    for (step, name) in (1..=6).flat_map(|step| [(step, "alice"), (step, "bob")]) {
        let fixture = fixture.clone();
        writers.spawn(async move {
            let engine = Engine::new(Arc::new(fixture.clock.clone()));
            let answered = engine.answer(&fixture.dir, Some(step), "Approve", "", name).await;
            assert!(matches!(answered, Ok(_) | Err(EngineError::Refused(_))), "{answered:?}");
            engine.drive(&fixture.dir, fixture.host.clone(), Default::default()).await.unwrap();
            answered.ok().map(|_| (step, name))
        });
    }
    let mut accepted: Vec<_> = writers.join_all().await.into_iter().flatten().collect();
    accepted.sort_unstable();
    assert_eq!(accepted.len(), 6);
    assert_eq!(fixture.result().await, json!(accepted.iter().map(|(_, name)| name).collect::<Vec<_>>()));
    assert_eq!(fixture.host.attempts(), [(7, 1)]);
    assert_eq!(fixture.journal().matches(r#""type":"ended""#).count(), 1);
}

#[tokio::test]
async fn auto_approve_passes_open_and_new_gates_with_an_option_that_is_no_refusal() {
    let mut fixture = Fixture::new(
        "const first = await ctx.breakpoint({question: '?', options: ['Abort', 'Skip tests']});
         return [first.option, (await ctx.breakpoint('?')).approved];",
    )
    .await;
    fixture.drive().await;
    fixture.engine = fixture.engine.clone().with_auto_approve(true);
    assert_eq!(fixture.result().await, json!(["Skip tests", true]));
}

#[tokio::test]
async fn auto_approve_does_not_retry_for_ever() {
    let mut fixture = Fixture::new(
        "while ((await ctx.breakpoint({question: 'Red', options: ['Retry', 'Skip']})).option === 'Retry');
         await ctx.breakpoint({question: 'Refused', options: ['Retry', 'Abort']});",
    )
    .await;
    fixture.engine = fixture.engine.clone().with_auto_approve(true);
    fixture.drive().await;
    assert_eq!(fixture.journal().matches(r#""option":"Retry""#).count(), 3);
    assert!(fixture.journal().contains(r#""option":"Skip""#) && !fixture.journal().contains(r#""type":"ended""#));
}

const TIMED_GATE: &str = "
    const first = await Promise.race([ctx.breakpoint('First?'), ctx.sleepUntil(Date.now() + 60_000)]);
    return [first?.option ?? 'expired', (await ctx.breakpoint('Second?')).option];";

#[tokio::test]
async fn a_gate_that_loses_a_race_is_closed_and_takes_no_answer() {
    let fixture = Fixture::new(TIMED_GATE).await;
    fixture.drive().await;
    fixture.pass(61);
    for _ in 0..2 {
        let questions: Vec<_> = fixture.drive().await.gates.into_iter().map(|(_, gate)| gate.question).collect();
        assert_eq!(questions, ["Second?"]);
    }
    fixture.answer("Reject").await;
    assert_eq!(fixture.result().await, json!(["expired", "Reject"]));
}

#[tokio::test]
async fn an_answer_after_the_time_limit_comes_too_late_though_nothing_ran_meanwhile() {
    let fixture = Fixture::new(TIMED_GATE).await;
    fixture.drive().await;
    fixture.pass(61);
    fixture.answer("Reject").await;
    fixture.drive().await;
    fixture.answer("Approve").await;
    assert_eq!(fixture.result().await, json!(["expired", "Approve"]));
}

#[tokio::test]
async fn a_gate_that_lost_a_race_opens_again_when_it_is_awaited() {
    let fixture = Fixture::new(
        "const asked = ctx.breakpoint('Well?');
         await Promise.race([asked, ctx.sleepUntil(Date.now() + 60_000)]);
         await ctx.task(echo);
         return (await asked).option;",
    )
    .await;
    fixture.drive().await;
    fixture.pass(61);
    assert_eq!(fixture.drive().await.gates.len(), 1);
    fixture.answer("Approve").await;
    assert_eq!(fixture.result().await, json!("Approve"));
}
