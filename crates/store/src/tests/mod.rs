mod migration;

use pinard_policy::{
    Effect, Ending, Intent, Origin, People, Run, Write,
    run::{Audience, Input, Progress},
};
use pinard_types::{Attempt, EventKind, ItemRef, ModelCall, ModelUsage, Usage};
use serde_json::json;

use super::*;

fn run(id: &str) -> Run {
    let issue = json!({"iid": 12, "title": "", "description": "", "url": "", "confidential": false});
    let record = json!({
        "id": id, "vigne": "api", "repo": "g/api", "parcelle": "api", "process": "swe", "issue": issue, "prompt": "",
        "process_from": "name", "args": {}, "branch": "b", "target": "main", "created_at": "2026-01-01T00:00:00Z", "phase": "live",
        "activity": {}, "clearance": "not_asked", "failures": 0, "asked": false, "released_issue": false, "withheld": 0, "tokens": 0,
    });
    serde_json::from_value(record).unwrap()
}

fn with_run() -> (tempfile::TempDir, Store, Run) {
    let dir = tempfile::tempdir().unwrap();
    let (store, run) = (Store::open(&dir.path().join("state.db")).unwrap(), run("api-swe-12"));
    apply(&store, [Effect::Start(Box::new(run.clone()))]).unwrap();
    (dir, store, run)
}

fn apply(store: &Store, effects: impl IntoIterator<Item = Effect>) -> Result<Changes> {
    store.write(|state| state.apply(effects)).map(|((), changes)| changes)
}

fn deliver(run: &Run, kind: EventKind, sha: &str) -> Effect {
    Effect::Deliver(Origin { sha: Some(sha.into()), ..run.origin(None, run.created_at()) }.event(sha, kind, ""))
}

fn progress(run: &Run, progress: Progress) -> Input {
    let people = People {
        bot: "pinard".into(),
        owner: Some("alice".into()),
        approvers: vec![],
        approver_role: None,
        trusted_role: "developer".to_owned().try_into().unwrap(),
        trusted_bots: vec![],
        requester: None,
        shown_until: None,
    };
    let audience = Audience { origin: run.origin(None, run.created_at()), people: Some(people), forge: "GitLab" };
    Input::Progress(progress, audience.into())
}

fn note(body: &str) -> Intent {
    Intent { key: "k".into(), vigne: "api".into(), write: Write::Note { on: ItemRef::Issue(12), body: body.into() } }
}

#[test]
fn an_event_that_is_seen_again_is_not_delivered_again() {
    let (_dir, store, run) = with_run();
    let event = apply(&store, [deliver(&run, EventKind::MrMerged, "A")]).unwrap().events.remove(0);
    store.write(|state| state.take_event(run.id(), &event.id)).unwrap();
    assert!(apply(&store, [deliver(&run, EventKind::MrMerged, "A")]).unwrap().woken.is_empty());
    assert_eq!(store.read(|state| state.inbox(run.id())).unwrap(), []);
    assert_eq!(store.read(|state| state.events(0)).unwrap().events, [event]);
}

#[test]
fn a_new_head_drops_only_the_events_about_an_old_one() {
    let (_dir, store, run) = with_run();
    let review = EventKind::ReviewComment { notes: vec![] };
    let events = [(EventKind::MergeConflict, "A"), (review, "A"), (EventKind::PipelineCancelled, "B")];
    apply(&store, events.map(|(kind, sha)| deliver(&run, kind, sha))).unwrap();
    apply(&store, [Effect::DropStale { run: run.id().clone(), head: "B".into() }]).unwrap();
    let left = store.read(|state| state.inbox(run.id())).unwrap();
    assert_eq!(
        left.iter().map(|event| event.kind.name()).collect::<Vec<_>>(),
        ["review_comment", "pipeline_cancelled"]
    );
}

#[test]
fn an_issue_has_one_run_at_a_time_and_a_refused_commit_leaves_nothing() {
    let (_dir, store, first) = with_run();
    let second = || [Effect::Write(note("started")), Effect::Start(Box::new(run("api-swe-12-2")))];
    assert!(apply(&store, second()).is_err());
    assert_eq!(store.read(|state| state.pending_entries()).unwrap(), []);
    for input in [Input::Reap(Ending::Finished), progress(&first, Progress::Reaped)] {
        store.write(|state| state.transition(first.id(), input)).unwrap();
    }
    apply(&store, second()).unwrap();
    assert_eq!(store.read(|state| state.run_of_issue("api", 12)).unwrap().unwrap().id().as_str(), "api-swe-12-2");
}

#[test]
fn a_write_keeps_its_first_words_unless_it_is_rewritten() {
    let (_dir, store, _) = with_run();
    let entry = || store.read(|state| state.entry("k")).unwrap().unwrap();
    apply(&store, [Effect::Write(note("first")), Effect::Write(note("second"))]).unwrap();
    let in_flight = entry();
    assert_eq!(in_flight.write, note("first").write);

    apply(&store, [Effect::Rewrite(note("third"))]).unwrap();
    let receipt = Receipt { id: Some(5), url: String::new() };
    store.write(|state| state.settle(&in_flight, Ok(receipt.clone()))).unwrap();
    assert_eq!((entry().pending, entry().receipt), (true, Some(receipt)));
}

#[test]
fn a_database_of_a_newer_format_is_refused_untouched() {
    let (dir, store, _) = with_run();
    let path = dir.path().join("state.db");
    drop(store);
    Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = std::fs::read(&path).unwrap();
    assert!(matches!(Store::open(&path), Err(StoreError::Newer { found: 99, .. })));
    assert_eq!(std::fs::read(&path).unwrap(), before);
}

#[test]
fn tokens_are_kept_by_day_and_no_report_overflows_them() {
    let (_dir, store, run) = with_run();
    let [evening, night] = ["2026-03-01T23:59:59Z", "2026-03-02T00:00:00Z"].map(|time| time.parse().unwrap());
    for (tokens, time) in [(3, evening), (4, evening), (u64::MAX, night), (u64::MAX, night)] {
        let (at, call) = (attempt(&run, 1), ModelCall::reported(None, Usage::new(tokens, 0)));
        store.write(|state| state.record_call(Caller::Task(&at), &call, &Default::default(), time)).unwrap();
    }
    let [first, last] = [evening, night].map(pinard_policy::budget::day);
    let days = store.read(|state| state.spending(first, last)).unwrap();
    assert_eq!(
        days[0],
        Spending {
            day: first,
            vigne: Some("api".into()),
            tokens: 7,
            cost: pinard_types::Cost { unpriced_tokens: 7, ..Default::default() }
        }
    );
    assert_eq!(store.read(|state| state.tokens_today(night)).unwrap(), 1 << 53);
    let days = store.read(|state| state.usage_by_day(first, last)).unwrap();
    let days: Vec<_> = days.iter().map(|(day, usage)| (*day, usage.uncached_input_tokens)).collect();
    assert_eq!(days, [(first, 7), (last, 1 << 54)]);
}

fn attempt(run: &Run, attempt: u32) -> Attempt {
    Attempt { run: run.id().clone(), step: 2, attempt }
}

#[test]
fn a_call_counts_once_for_whoever_paid_and_outlasts_its_run() {
    let (_dir, store, run) = with_run();
    let (now, first, second) = (run.created_at(), attempt(&run, 1), attempt(&run, 2));
    let usage = Usage { input_tokens: 100, output_tokens: 1, cache_read_tokens: 70, cache_write_tokens: 20 };
    let funded = Caller::FundedTask { at: &second, funder: "bob" };
    let callers = [(Caller::Task(&first), "a"), (Caller::Task(&second), "a"), (funded, "b"), (Caller::Conductor, "c")];
    for (caller, model) in callers {
        let call = ModelCall::reported(Some(model), usage);
        let record = || store.write(|state| state.record_call(caller, &call, &Default::default(), now)).unwrap().0;
        assert_eq!([record(), record()], [true, false]);
    }
    store.write(|state| state.remove_run(run.id())).unwrap();

    let sum = |model: &str, calls| ModelUsage {
        model: Some(model.into()),
        calls,
        estimated_calls: 0,
        uncached_input_tokens: 10 * calls,
        cache_read_tokens: 70 * calls,
        cache_write_tokens: 20 * calls,
        output_tokens: calls,
    };
    let day = pinard_policy::budget::day(now);
    assert_eq!(store.read(|state| state.usage_of_step(run.id(), 2)).unwrap(), [sum("a", 2), sum("b", 1)]);
    assert_eq!(store.read(|state| state.usage_by_day(day, day)).unwrap(), [(day, sum("a", 2)), (day, sum("c", 1))]);
    assert_eq!(store.read(|state| state.run(run.id())).unwrap().unwrap().tokens(), 303);
    assert_eq!(store.read(|state| state.tokens_today(now)).unwrap(), 303);
}
