use super::*;
use crate::{
    MrWatch, Stage, clearance_gate,
    examples::{at, outline, people, run, watch},
};

fn show(run: &mut Run, progress: Progress) -> Vec<String> {
    let audience = Audience { origin: run.origin(None, at(0)), people: Some(people()), forge: "Gitea" };
    outline(&run.transition(Input::Progress(progress, audience.into())))
}

fn apply(run: &mut Run, input: impl Into<Input>) {
    assert_eq!(run.transition(input.into()), []);
}

fn answer(run: &mut Run, option: &str) -> Meaning {
    let open = run.activity.gate.clone().unwrap();
    let verdict = open.gate.verdict(option, "", "alice").unwrap();
    apply(run, Input::Answered(GivenAnswer { step: open.step(), gate_id: Some(run.gate_id(&open)), verdict }));
    run.waiting_answer().unwrap().1
}

fn take(run: &mut Run) {
    apply(run, Input::AnswerTaken { now: at(1), topped_up: None });
}

fn failure() -> Progress {
    Progress::Failed { cause: "no disk".into(), is_private: true }
}

#[test]
fn a_failed_run_rests_until_it_is_answered_or_the_daemon_restarts() {
    let mut run = run();
    assert_eq!(show(&mut run, failure()), ["log process_failed", "log breakpoint", "note"]);
    assert_eq!([run.next(None, false), run.next(None, true)], [Next::Rest, Next::Drive]);
    assert_eq!(run.next(Some(&MrWatch { stage: Stage::Closed, ..watch() }), false), Next::Reap(Ending::MrClosed));
    assert_eq!(answer(&mut run.clone(), "abort"), Meaning::Abort(Ending::Stopped { by: "alice".into() }));
    assert_eq!(answer(&mut run, "retry"), Meaning::GoOn { tops_up: false, response: None });
    take(&mut run);
    assert_eq!((run.next(None, false), run.activity.gate), (Next::Drive, None));
}

#[test]
fn a_process_cannot_clear_a_push_by_asking_the_daemons_question() {
    let mut run = run();
    apply(&mut run, Input::NeedsClearance);
    show(&mut run, Progress::GateOpened(3, clearance_gate().gate));
    assert_eq!(answer(&mut run, "approve"), Meaning::ForProcess(3));
    take(&mut run);
    assert!(!run.is_cleared());

    show(&mut run, Progress::AskingAboutPush);
    answer(&mut run, "approve");
    take(&mut run);
    assert!(run.is_cleared() && run.push_gate().is_none());
}

#[test]
fn an_answer_overrules_only_the_objections_that_it_was_given_for() {
    let object = |run: &mut Run, reason: &str| {
        apply(run, BranchChange::Objected { reasons: vec![reason.into()], tip: None, head: None });
        show(run, Progress::AskingAboutPush);
    };
    let mut run = run();
    object(&mut run, "old");
    answer(&mut run, "continue");
    object(&mut run, "new");
    assert_eq!(run.waiting_answer().unwrap().1, Meaning::Stale);
    take(&mut run);
    answer(&mut run, "continue");
    take(&mut run);
    assert_eq!(run.branch_log.overruled, ["new"]);
}

#[test]
fn the_first_ending_stands_and_an_ended_run_asks_nothing() {
    let mut run = run();
    assert_eq!(show(&mut run, Progress::Reaped), [""; 0]);
    apply(&mut run, Input::Reap(Ending::Breaker));
    apply(&mut run, Input::Reap(Ending::Merged));
    assert_eq!(show(&mut run, failure()), [""; 0]);
    assert_eq!(show(&mut run, Progress::Reaped), [r#"labels +[] -["in-progress"]"#, "log reaped"]);
    assert_eq!(run.phase, Phase::Reaped(Ending::Breaker));
}
