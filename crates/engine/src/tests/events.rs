//! Event tasks and sleeps.

use pinard_types::EventKind::{MergeConflict, MrClosed, MrMerged};
use serde_json::json;

use super::fixture::{Fixture, failure_of, result_of};

#[tokio::test]
async fn an_event_task_takes_the_oldest_event_of_its_types_and_leaves_the_others() {
    let fixture = Fixture::new(
        "return [(await ctx.task(next, {types: ['mr_merged', 'mr_closed']})).id, (await ctx.task(next, {})).id];",
    )
    .await;
    for (id, kind) in [("e1", MergeConflict), ("e2", MrClosed), ("e3", MrMerged)] {
        fixture.host.queue(id, kind);
    }
    assert_eq!(fixture.result().await, json!(["e2", "e1"]));
    assert_eq!(fixture.host.queued(), ["e3"]);
}

#[tokio::test]
async fn an_event_that_the_journal_holds_is_not_given_twice_when_the_inbox_kept_it() {
    let fixture = Fixture::new("for (;;) await ctx.task(next, {});").await;
    for _ in 0..2 {
        fixture.host.queue("e1", MrMerged);
        let summary = fixture.drive().await;
        assert_eq!((summary.steps.len(), summary.taken_events), (2, ["e1".into()].into()));
        assert!(fixture.host.queued().is_empty());
    }
}

#[tokio::test]
async fn a_timeout_is_milliseconds_or_a_text_and_counts_from_the_first_request() {
    for timeout in ["7200000", "'2h'", "'1h 60m'", "'7200000'"] {
        let fixture = Fixture::new(&format!("return ctx.task(next, {{timeout: {timeout}}});")).await;
        for _ in 0..2 {
            assert_eq!(fixture.drive().await.wake_at.unwrap().to_string(), "2026-03-01T14:00:00Z");
            fixture.pass(3600);
        }
        assert_eq!(fixture.result().await, json!({"type": "timeout"}));
    }
    assert_eq!(result_of("return ctx.task(next, {timeout: 0});").await, json!({"type": "timeout"}));
    assert!(failure_of("await ctx.task(next, {timeout: 'soon'});").await.contains("its timeout is \"soon\"; give"));
}

#[tokio::test]
async fn a_run_that_is_woken_late_gets_its_event_and_not_the_timeout() {
    let fixture = Fixture::new("return (await ctx.task(next, {timeout: '1m'})).type;").await;
    fixture.drive().await;
    fixture.host.queue("e1", MrMerged);
    fixture.pass(3600);
    assert_eq!(fixture.result().await, "mr_merged");
}

#[tokio::test]
async fn events_and_sleeps_end_while_a_task_runs() {
    let fixture = Fixture::new(
        "const work = ctx.task(echo, {hold: 'a'});
         await ctx.task(next, {}); await ctx.sleepUntil(Date.now() + 1000); await work;",
    )
    .await;
    let (drive, _) = fixture.start();
    fixture.host.has_started(1).await;
    fixture.host.queue("e1", MrMerged);
    fixture.engine.nudge(&fixture.dir);
    fixture.host.has_finished(2).await;
    fixture.pass(1);
    fixture.host.has_finished(3).await;
    fixture.host.release("a");
    assert!(drive.await.unwrap().summary.ending.is_some());
}

#[tokio::test]
async fn a_race_cancels_the_event_task_that_it_leaves_pending() {
    let slow = "defineTask('slow', async () => ({kind: 'event', event: {}}))";
    for race in [
        "Promise.race([ctx.task(next, {}), ctx.task(echo, {})])".into(),
        "Promise.any([ctx.task(echo, {}), ctx.task(next, {})])".into(),
        "Promise.race([ctx.task(next, {}).then((event) => event.id), ctx.task(echo, {})])".into(),
        "Promise.race([(async () => (await ctx.task(next, {})).id)(), ctx.task(echo, {})])".into(),
        "Promise.race([ctx.task(next, {}), 'at once'])".into(),
        format!("Promise.race([ctx.task({slow}), ctx.task(echo, {{}})])"),
    ] {
        let body = format!("await {race}; await ctx.breakpoint('?'); return (await ctx.task(next)).id;");
        let fixture = Fixture::new(&body).await;
        assert!(fixture.drive().await.awaited.is_empty(), "{race}");
        fixture.host.queue("e1", MrMerged);
        fixture.drive().await;
        assert_eq!(fixture.host.queued(), ["e1"], "{race}");
        fixture.answer("Approve").await;
        assert_eq!(fixture.result().await, "e1", "{race}");
    }
}

#[tokio::test]
async fn a_race_leaves_other_event_tasks_alone() {
    let fixture = Fixture::new(
        "const work = async (n) => ctx.task(echo, {n});
         const first = work(1);
         const listener = (async () => (await ctx.task(next, {})).id)();
         await Promise.race([first, work(2)]);
         return listener;",
    )
    .await;
    fixture.drive().await;
    fixture.host.queue("e1", MrMerged);
    assert_eq!(fixture.result().await, "e1");
}

#[tokio::test]
async fn of_two_racing_event_tasks_only_one_takes_an_event() {
    let fixture = Fixture::new(
        "const wait = (type) => ctx.task(next, {types: [type]});
         const event = await Promise.race([wait('mr_merged'), wait('mr_closed')]);
         await ctx.task(echo, {});
         return event.id;",
    )
    .await;
    fixture.host.queue("e1", MrClosed);
    fixture.host.queue("e2", MrMerged);
    assert_eq!((fixture.result().await, fixture.host.queued()), (json!("e1"), vec!["e2".into()]));
}

#[tokio::test]
async fn an_event_task_that_lost_a_race_waits_again_when_it_is_awaited_again() {
    for waiter in ["ctx.task(next, {})", "(async () => await ctx.task(next, {}))()"] {
        let body = format!(
            "const event = {waiter};
             await Promise.race([event, ctx.task(echo, {{}})]);
             await ctx.breakpoint('?');
             return (await event).id;"
        );
        let fixture = Fixture::new(&body).await;
        fixture.drive().await;
        fixture.answer("Approve").await;
        assert_eq!(fixture.drive().await.awaited.len(), 1);
        fixture.host.queue("e1", MrMerged);
        assert_eq!(fixture.result().await, "e1");
    }
}

#[tokio::test]
async fn an_event_that_nothing_reads_stays_in_the_inbox() {
    let fixture = Fixture::new("ctx.task(next, {}); await ctx.task(echo, {}); await ctx.task(echo, {});").await;
    fixture.host.queue("e1", MrMerged);
    fixture.result().await;
    assert_eq!(fixture.host.queued(), ["e1"]);
}

#[tokio::test]
async fn a_sleep_takes_a_date_a_text_or_a_number_and_one_in_the_past_is_no_step() {
    let fixture = Fixture::new(
        "await ctx.sleepUntil('2020-01-01T00:00:00Z');
         await Promise.all([
           ctx.sleepUntil(new Date(Date.now() + 3000)),
           ctx.sleepUntil('2026-03-01T12:00:02Z', {label: 'Cool down'}),
           once(ctx, {kind: 'sleep', sleep: {iso: '2026-03-01T13:00:01+01:00'}}),
           new Promise((resolve) => setTimeout(resolve, 4000)),
         ]);",
    )
    .await;
    for second in 1..=4 {
        let summary = fixture.drive().await;
        assert_eq!((summary.steps.len(), summary.wake_at.unwrap().as_second() % 60), (4, second));
        fixture.pass(1);
    }
    fixture.result().await;
    assert!(
        failure_of("await ctx.sleepUntil('soon');").await.contains("InvalidSleepTargetError: ctx.sleepUntil takes")
    );
}
