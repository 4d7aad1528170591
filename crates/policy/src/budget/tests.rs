use std::time::Duration;

use pinard_types::{RunId, model::UNTIL_FURTHER_NOTICE};

use super::*;
use crate::{
    Effect, Stage,
    examples::{at, outline, people, run, watch},
};

fn ledger(tokens: u64, tokens_today: u64, rounds: u64) -> Ledger {
    let budgets = Budgets { tokens_per_run: 100, tokens_per_day: 1000, review_rounds: 2, ..Budgets::default() };
    let now = "2026-03-01T23:59:59Z".parse().unwrap();
    Ledger {
        run: Run { tokens, ..run() },
        budgets,
        rounds,
        tokens_today,
        cost_today: 1.0.into(),
        vignes_cost_today: 0.5.into(),
        paused: false,
        capsule: None,
        now,
    }
}

fn agent() -> Need {
    Need::Agent { provider: "any".into() }
}

fn id(name: &str) -> RunId {
    name.parse().unwrap()
}

#[test]
fn each_limit_holds_only_what_would_spend_it() {
    let held = |ledger: Ledger| [agent(), Need::Shell, Need::Comments].map(|need| ledger.hold(&need).is_some());
    assert_eq!(held(ledger(99, 999, 1)), [false, false, false]);
    assert_eq!(held(ledger(100, 100, 0)), [true, false, false]);
    assert_eq!(held(ledger(0, 1000, 0)), [true, false, false]);
    assert_eq!(held(ledger(0, 0, 2)), [false, false, true]);
    assert_eq!(held(Ledger { paused: true, ..ledger(0, 0, 0) }), [true, true, false]);
    assert_eq!(Ledger { paused: true, ..ledger(0, 0, 0) }.out_of_budget(), None);
}

#[test]
fn a_spent_day_needs_no_answer_and_ends_at_midnight() {
    let hold = ledger(0, 1000, 0).hold(&agent()).unwrap();
    assert_eq!((hold.gate(&Account::default()), hold.until()), (None, "2026-03-02T00:00:00Z".parse().ok()));
}

#[test]
fn more_gives_a_whole_budget_from_where_the_run_stands_and_only_the_one_that_was_asked_for() {
    let mut ledger = ledger(350, 0, 2);
    ledger.run.account.held = Some(agent());
    ledger.run.account = ledger.topped_up();
    ledger.run.tokens = 449;
    assert_eq!(ledger.hold(&agent()), None);
    ledger.run.tokens = 450;
    assert_eq!(ledger.hold(&agent()), Some(Hold::RunTokens { spent: 450, limit: 100 }));
    assert_eq!(ledger.hold(&Need::Comments), Some(Hold::ReviewRounds { had: 2, limit: 2 }));
}

#[test]
fn a_gate_is_announced_for_each_run_and_what_holds_all_runs_for_one() {
    let told = |hold: &Hold, name| {
        let run = Run { id: id(name), ..run() };
        hold.announce(&run, &run.origin(None, at(0)), &people())
    };
    let key = |effects: Vec<Effect>| match effects.last() {
        Some(Effect::Write(intent)) => intent.key.clone(),
        other => panic!("{other:?}"),
    };
    let outage = |retry_after| Hold::Provider(Outage::after_failure(None, &id("a"), "no", retry_after, at(0)));
    let gate = Hold::RunTokens { spent: 1, limit: 1 };
    assert_eq!(outline(&told(&gate, "a")), ["log budget_exhausted", "log breakpoint", "note"]);
    assert_ne!(key(told(&gate, "a")), key(told(&gate, "b")));
    for hold in [ledger(0, 1000, 0).hold(&agent()).unwrap(), outage(Some(UNTIL_FURTHER_NOTICE))] {
        assert_eq!(outline(&told(&hold, "a")), ["log budget_exhausted", "note"]);
        assert_eq!(key(told(&hold, "a")), key(told(&hold, "b")));
    }
    assert_eq!([told(&Hold::Paused, "a"), told(&outage(None), "a")], [[], []]);
}

#[test]
fn a_providers_second_refusal_of_a_day_is_a_new_event_and_no_new_note() {
    let [first, again, later] = [0, 1, 3600].map(|second| {
        let hold = Hold::Provider(Outage::after_failure(None, &id("a"), "no", Some(UNTIL_FURTHER_NOTICE), at(second)));
        match &hold.announce(&run(), &run().origin(None, at(second)), &people())[..] {
            [Effect::Log(event), Effect::Write(note)] => (event.id.clone(), note.key.clone()),
            other => panic!("{other:?}"),
        }
    });
    assert!(first == again && first.0 != later.0 && first.1 == later.1, "{first:?} {again:?} {later:?}");
}

#[test]
fn a_held_run_ends_with_its_merge_request_unless_its_task_comes_after_that() {
    let ending = |need: Need, stage, unread: &[EventKind]| {
        let mut mr = watch();
        mr.stage = stage;
        let origin = run().origin(Some(&mr), at(0));
        overtaken(&need, &mr, &unread.iter().map(|kind| origin.event("", kind.clone(), "")).collect::<Vec<_>>())
    };
    let news = [EventKind::MrMerged, EventKind::PostMergeDone { success: true }];
    assert_eq!(ending(agent(), Stage::Done { success: true }, &news), Some(Ending::Merged));
    assert_eq!(ending(agent(), Stage::Closed, &[EventKind::MrClosed]), Some(Ending::MrClosed));
    assert_eq!(ending(Need::Comments, Stage::Done { success: true }, &[]), Some(Ending::Merged));
    assert_eq!(ending(Need::Comments, Stage::Open, &[]), None);
    assert_eq!(ending(agent(), Stage::Merged { sha: "A".into(), seen_at: at(0) }, &news), None);
    assert_eq!(ending(agent(), Stage::Done { success: false }, &news), None);
    assert_eq!(ending(agent(), Stage::Done { success: true }, &news[1..]), None);
    assert_eq!(ending(agent(), Stage::Closed, &[]), None);
}

#[test]
fn one_run_at_a_time_tries_a_provider_and_ever_more_rarely() {
    let (a, b) = (id("a"), id("b"));
    let fail = |before, run, now| Outage::after_failure(before, run, "no", Some(UNTIL_FURTHER_NOTICE), now);
    let (mut outage, mut now, mut pauses) = (fail(Some(fail(None, &a, at(0))), &b, at(0)), at(0), vec![]);
    for _ in 0..8 {
        assert!(!outage.admits(&a, now) && !outage.admits(&b, now));
        pauses.push(outage.next_try.duration_since(now).as_secs());
        now = outage.next_try;
        assert!(outage.admits(&b, now) && !outage.admits(&a, now) && outage.admits(&b, now));
        outage = fail(Some(outage), &b, now);
    }
    assert_eq!(pauses, [5, 10, 20, 40, 80, 160, 300, 300]);
}

#[test]
fn retry_after_is_honoured_and_a_scout_that_never_returns_is_replaced() {
    let mut outage = Outage::after_failure(None, &id("a"), "no", Some(Duration::from_hours(1)), at(0));
    assert!(!outage.admits(&id("a"), at(3599)) && outage.admits(&id("a"), at(3600)));
    assert!(!outage.admits(&id("b"), at(3899)) && outage.admits(&id("b"), at(3900)));
}

#[test]
fn a_vigne_with_fifty_tasks_takes_turns_with_one_that_has_few() {
    let mut queue = Queue::default();
    let busy: Vec<_> = (0..50).map(|_| queue.join("busy")).collect();
    assert_eq!([queue.admit(1), queue.admit(1)], [Some(busy[0]), None]);
    let quiet = [queue.join("quiet"), queue.join("quiet")];
    let mut last = busy[0];
    for next in [quiet[0], busy[1], quiet[1], busy[2], busy[3]] {
        queue.leave(std::mem::replace(&mut last, next));
        assert_eq!(queue.admit(1), Some(next));
    }
}

#[test]
fn the_vigne_with_fewer_at_work_goes_first_and_a_new_limit_holds_at_once() {
    let mut queue = Queue::default();
    let (long, short) = (queue.join("a"), queue.join("b"));
    assert_eq!([queue.admit(2), queue.admit(2)], [Some(long), Some(short)]);
    let (gone, a, b) = (queue.join("b"), queue.join("a"), queue.join("b"));
    queue.leave(gone);
    queue.leave(short);
    assert_eq!([queue.admit(1), queue.admit(2), queue.admit(2), queue.admit(3)], [None, Some(b), None, Some(a)]);
}

#[test]
fn a_cost_holds_a_run_at_its_own_limit_the_days_and_its_vignes() {
    let mut ledger = ledger(0, 0, 0);
    (ledger.run.cost, ledger.run.account.held) = (0.3.into(), Some(agent()));
    let limits = |ledger: &mut Ledger, limits: [f64; 3]| {
        let Budgets { cost_per_run, cost_per_day, vignes_cost_per_day, .. } = &mut ledger.budgets;
        [*cost_per_run, *cost_per_day, *vignes_cost_per_day] = limits.map(|limit| Some(limit.into()));
        ledger.hold(&agent()).map(|hold| hold.waiting_for()).unwrap_or_default()
    };
    assert_eq!(limits(&mut ledger, [0.31, 1.01, 0.51]), "");
    assert_eq!(limits(&mut ledger, [9.0, 1.0, 9.0]), "midnight UTC, since today's budget of $1.00 is spent");
    assert_eq!(limits(&mut ledger, [9.0, 9.0, 0.5]), "midnight UTC, since today's budget of $0.50 for api is spent");
    assert_eq!(limits(&mut ledger, [0.3, 9.0, 9.0]), "More or Stop, since its budget of $0.30 is spent");
    ledger.run.account = ledger.topped_up();
    assert_eq!(ledger.hold(&agent()), None);
}
