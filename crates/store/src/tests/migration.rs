//! A database of format 5, opened by this version.

use pinard_policy::{GateKind, budget::Hold};
use pinard_types::RunId;
use serde_json::Value;

use super::*;

fn opened(change: &str) -> (tempfile::TempDir, Store) {
    let dir = tempfile::tempdir().unwrap();
    let (path, schema) = (dir.path().join("state.db"), crate::open::MIGRATIONS[..5].concat());
    let script = [&schema, include_str!("format_5.sql"), change, "PRAGMA user_version = 5;"].join("\n");
    Connection::open(&path).unwrap().execute_batch(&script).unwrap();
    let store = Store::open(&path).unwrap();
    (dir, store)
}

fn id(name: &str) -> RunId {
    name.parse().unwrap()
}

#[test]
fn each_gate_gets_its_kind_and_keeps_its_id_and_the_key_of_its_note() {
    let (_dir, store) = opened("");
    let runs = store.read(|state| state.runs()).unwrap();
    let gates: Vec<_> = runs.iter().filter_map(|run| Some((run, run.activity().gate.as_ref()?))).collect();
    let found: Vec<_> =
        gates.iter().map(|(run, open)| (open.kind.clone(), run.gate_id(open), run.gate_note_key(open))).collect();
    let expected = [
        // Its question begins as a failure's does.
        (GateKind::Process(7), "7", "process/gate/7.0."),
        (GateKind::Failure, "g979be8", "failure/gate/failed.1."),
        (GateKind::Clearance, "g89bae8", "clearance/gate/waiting.0."),
        (GateKind::Objections, "g857e27", "objections/gate/push.2"),
        (GateKind::Budget("tokens.0.10".into()), "g53a198", "budget/gate/tokens.0.10"),
    ];
    assert_eq!(found, expected.map(|(kind, id, key)| (kind, id.into(), key.into())));
    assert_eq!(gates[0].1.awaited, ["branch_moved"]);
    assert!(runs[5].activity().gate.is_none() && runs[5].placement().is_some());
}

#[test]
fn a_run_that_comes_to_its_gate_again_logs_and_posts_nothing_new() {
    let (_dir, store) = opened("");
    let run = |name| store.read(|state| state.run(&id(name))).unwrap().unwrap();
    let gate = run("process").activity().gate.clone().unwrap().gate;
    let is_news = |name, shown| {
        let input = progress(&run(name), shown);
        let (_, changes) = store.write(|state| state.transition(&id(name), input)).unwrap();
        [!changes.events.is_empty(), changes.has_new_writes]
    };
    for (name, shown) in [
        ("process", Progress::GateOpened(7, gate.clone())),
        ("failure", Progress::Failed { cause: "no disk".into(), is_private: false }),
        ("clearance", Progress::AskingAboutPush),
        ("objections", Progress::AskingAboutPush),
        ("budget", Progress::Held(Hold::RunTokens { spent: 12, limit: 10 })),
    ] {
        assert_eq!(is_news(name, shown), [false; 2], "{name}");
    }
    assert_eq!(is_news("process", Progress::GateOpened(8, gate)), [true; 2]);
}

#[test]
fn what_gitlabs_adapter_remembered_of_a_merge_request_becomes_its_memo() {
    // The field was optional in format 5.
    let (_dir, store) =
        opened("UPDATE merge_requests SET record = json_remove(record, '$.undated_approvals') WHERE iid = 4;");
    let watches = store.read(|state| state.mrs_of(&id("idle"))).unwrap();
    let memos: Vec<Value> = watches.iter().map(|watch| watch.last_read().memo.read().unwrap()).collect();
    assert_eq!(
        memos,
        [
            json!({
                "retargeted_at_note": 9,
                "approved_heads": {"4": null, "20": "A"},
                "undated_approvals": {"1": {"after_note": 3, "head": "A"}},
            }),
            json!({"retargeted_at_note": 0, "approved_heads": {}, "undated_approvals": {}}),
        ]
    );
    assert_eq!((watches[0].head(), watches[0].fail_count), (Some(&"A".into()), 2));
}

#[test]
fn a_bound_project_is_gitlabs_and_not_the_one_with_its_number_on_another_forge() {
    let (_dir, store) = opened("");
    let bound = Binding { vigne: "api".into(), forge: "gitlab".into(), project: 7, repo: "g/api".into() };
    let binds = |binding| store.write(|state| state.bind(binding)).unwrap().0;
    let on_gitea = Binding { forge: "gitea".into(), ..bound.clone() };
    assert_eq!([binds(&on_gitea), binds(&bound)], [false, true]);
    assert_eq!(store.read(|state| state.bindings()).unwrap(), [bound]);
}

#[test]
fn the_outbox_keeps_what_was_sent_and_what_is_still_to_be() {
    let (_dir, store) = opened("");
    let sent = store.read(|state| state.entry("process/gate/7.0.")).unwrap().unwrap();
    assert_eq!((sent.pending, sent.receipt.unwrap().id), (false, Some(41)));
    let pending = store.read(|state| state.pending_entries()).unwrap();
    let subjects: Vec<_> = pending.iter().map(|entry| entry.write.subject()).collect();
    assert_eq!(subjects, [2, 3, 4, 5].map(|iid| Some(ItemRef::Issue(iid))));
    // An entry stays pending if its record is not written back byte for byte.
    store.write(|state| pending.iter().try_for_each(|entry| state.settle(entry, Ok(Receipt::default())))).unwrap();
    assert_eq!(store.read(|state| state.pending_entries()).unwrap(), []);
}
