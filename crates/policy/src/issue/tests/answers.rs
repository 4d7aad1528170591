//! Orders by comment: answers to gates, retries and stops.

use jiff::SignedDuration;

use super::*;
use crate::AskedGate;

#[test]
fn an_approver_can_answer_a_gate_and_stop_a_run() {
    let mut story = Story::running();
    story.asks(failure_gate("the disk is full"), 0);
    let mut says = |id, author, body| story.then([comment(id, author, body)]).poll()[0].clone();
    assert_eq!(says(1, "bob", "@pinard answer abort"), "log issues_comment");
    assert_eq!(says(2, "alice", "@pinard answer perhaps"), "note");
    assert_eq!(says(3, "alice", "@pinard answer abort"), "answer Abort");
    assert_eq!(says(4, "alice", "@pinard retry"), "answer Retry");
    assert_eq!(says(5, "alice", "@pinard stop"), r#"reap Stopped { by: "alice" }"#);
}

#[test]
fn an_edited_or_early_answer_is_sent_back_but_an_edited_stop_is_obeyed() {
    let mut story = Story::running();
    let edited = |id, body| edited(comment(id, "alice", body));
    assert_eq!(
        story.then([comment(1, "alice", "@pinard answer abort")]).asks(failure_gate("no disk"), 2).poll()[0],
        "note"
    );
    assert_eq!(story.then([edited(3, "@pinard retry")]).poll()[0], "note");
    assert_eq!(story.then([edited(4, "@pinard stop")]).poll()[0], r#"reap Stopped { by: "alice" }"#);
}

#[test]
fn an_answer_waits_for_its_gates_note_and_the_second_in_one_poll_is_told() {
    let mut story = Story::running();
    story.observed.gates.open.push(AskedGate { open: at_step(1), note: None });
    assert_eq!(story.says(1, "alice", "@pinard answer approve"), "note");
    assert_eq!(story.says(2, "alice", "@pinard answer approve --step 1"), "note");
    story.observed.gates.open.clear();
    let both = [comment(4, "alice", "@pinard answer approve"), comment(5, "alice", "@pinard answer reject")];
    let outcome = story.asks(at_step(1), 3).then(both).poll();
    assert_eq!(outcome, ["answer Approve", "log issues_comment", "note", "log issues_comment"]);
}

#[test]
fn of_several_open_gates_an_answer_names_one_or_stands_in_its_thread() {
    let mut story = Story::running();
    story.asks(at_step(1), 1).asks(at_step(2), 2);
    story.observed.gates.threads.insert(6, 2);
    assert_eq!(story.says(3, "alice", "@pinard answer approve"), "note");
    assert_eq!(story.says(4, "alice", "@pinard answer approve --step 3"), "note");
    assert_eq!(story.says(5, "alice", "@pinard answer approve --gate 2"), "answer Approve");
    assert_eq!(story.says(6, "alice", "@pinard answer reject"), "answer Reject");
}

#[test]
fn a_bare_answer_just_after_somebody_elses_is_sent_back_once_whatever_the_clocks_say() {
    let cases = [
        ("bob", "Approve", 0, false),
        ("alice", "Approve", 0, true),
        ("bob", "More", 0, true),
        ("bob", "Approve", -60, true),
    ];
    for ((by, option, second, counts), skew) in cases.into_iter().flat_map(|it| [(it, 0), (it, 300), (it, -300)]) {
        let mut story = Story::running();
        story.was_answered(by, &[option], second - skew).observed.gates.clock_skew = SignedDuration::from_secs(skew);
        assert_eq!(story.asks(at_step(2), 1).says(2, "alice", "@pinard answer reject") != "note", counts);
        assert_eq!(story.says(3, "alice", "@pinard answer reject"), "answer Reject");
    }
}

#[test]
fn a_retry_for_a_gate_that_somebody_else_has_answered_ends_no_run_until_it_is_repeated() {
    for (by, options, second, ends) in [
        ("bob", &["Retry", "Abort"], 0, false),
        ("bob", &["Continue", "Retry"], -600, false),
        ("bob", &["Continue", "Retry"], -3600, true),
        ("bob", &["Approve", "Reject"], 0, true),
        ("alice", &["Retry", "Abort"], 0, true),
    ] {
        let mut story = Story::running();
        assert_eq!(story.was_answered(by, options, second).says(1, "alice", "@pinard retry") != "note", ends);
        assert!(story.says(2, "alice", "@pinard retry").starts_with("reap"));
    }
}

#[test]
fn whoever_was_told_that_another_answered_first_may_answer_the_next_gate_at_once() {
    let mut story = Story::running();
    let verdict = at_step(1).gate.verdict("approve", "", "bob").unwrap();
    story.run.as_mut().unwrap().answer = Some(GivenAnswer { step: Some(1), gate_id: Some("1".into()), verdict });
    assert_eq!(story.asks(at_step(1), 1).says(2, "alice", "@pinard answer approve"), "note");
    story.was_answered("bob", &["Approve"], 2).asks(at_step(2), 3);
    assert_eq!(story.says(4, "alice", "@pinard answer approve"), "answer Approve");
}

#[test]
fn being_sent_back_excuses_no_answer_to_a_later_gate_nor_one_that_was_sent_twice() {
    let mut story = Story::running();
    let bob_answers = |story: &mut Story, step, note| {
        story.was_answered("bob", &["Approve"], note).asks(at_step(step), note as u64);
    };
    bob_answers(&mut story, 2, 1);
    assert_eq!(story.says(2, "alice", "@pinard answer approve"), "note");
    bob_answers(&mut story, 3, 3);
    let twice = [4, 5].map(|id| comment(id, "alice", "@pinard answer approve"));
    assert_eq!(story.then(twice).poll(), ["note", "log issues_comment", "note", "log issues_comment"]);
    assert_eq!(story.says(6, "alice", "@pinard answer approve"), "answer Approve");
}

#[test]
fn a_retry_that_comes_just_after_its_gate_was_withdrawn_ends_no_run_until_it_is_repeated() {
    let after = |option: &str, second| {
        let (mut story, gate) = (Story::running(), Gate::new(None, "Red?", vec![option.into()]));
        story.run.as_mut().unwrap().notice_withdrawal(Some(&OpenGate::new(GateKind::Process(7), gate)), at(second));
        story
    };
    let mut story = after("Retry", 0);
    assert_eq!(story.says(1, "alice", "@pinard retry"), "note");
    for mut story in [story, after("Retry", -3600), after("Deploy", 0)] {
        assert!(story.says(2, "alice", "@pinard retry").starts_with("reap"));
    }
}
