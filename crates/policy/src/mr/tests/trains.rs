//! Riding a merge train.

use super::*;

const DROPPED: &str =
    "removed this merge request from the merge train because the pipeline did not succeed. [Learn more](x).";

/// Joins the train at that second, if it may.
fn join(watch: &mut MrWatch, seen: &Observation, second: i64) -> (bool, Vec<String>) {
    let mut decision = with_context(true, second, |context| decide(watch, seen, context));
    let permit = decision.permit.take().inspect(|permit| decision.joined_train(permit));
    *watch = decision.watch.clone();
    let effects = outline(&decision.into_effects());
    (permit.is_some(), effects.into_iter().filter(|it| it != "log pipeline_passed").collect())
}

fn riding() -> MrWatch {
    let mut watch = watch();
    assert!(join(&mut watch, &ready(), 0).0);
    watch
}

#[test]
fn pinard_takes_its_own_car_off_as_soon_as_a_condition_fails() {
    let spoilers: [fn(&mut Observation); 6] = [
        |seen| seen.evidence.as_mut().unwrap().change_approved = false,
        |seen| seen.evidence.as_mut().unwrap().paused = true,
        |seen| seen.discussions.push(thread([system(1, "bob", "requested changes")])),
        |seen| seen.discussions.push(thread([comment(1, "bob", "Wait")])),
        |seen| seen.pipelines[0].status = "running".into(),
        |seen| seen.tip = Some("C".into()),
    ];
    let leaves = |seen: &Observation| join(&mut riding(), seen, 1).1.contains(&"leave_train".into());
    for (number, spoil) in spoilers.into_iter().enumerate() {
        let mut seen = Observation { car: Some(Car { id: 1, user: user("pinard") }), ..ready() };
        seen.mr.detailed_merge_status = "ci_still_running".into();
        assert!(!leaves(&seen));
        spoil(&mut seen);
        assert!(leaves(&seen), "spoiler {number}");
        assert!(!leaves(&Observation { car: Some(Car { id: 1, user: user("alice") }), ..seen }));
    }
}

#[test]
fn a_car_that_gitlab_keeps_dropping_joins_ever_more_slowly_and_the_owner_is_told() {
    let (mut watch, mut seen, mut joins, mut notes) = (watch(), ready(), 0, 0);
    for second in 1..2000 {
        let (has_joined, effects) = join(&mut watch, &seen, second);
        seen.discussions.extend(has_joined.then(|| thread([system(second as u64, "pinard", DROPPED)])));
        (joins, notes) = (joins + u8::from(has_joined), notes + effects.iter().filter(|it| *it == "note").count());
    }
    assert_eq!((joins, notes), (5, 1));
    assert!(watch.waiting_for.unwrap().ends_with("dropped from the merge train because the pipeline did not succeed"));
}

#[test]
fn a_car_that_is_gone_with_no_note_yet_is_still_taken_off_and_joins_again_only_after_a_while() {
    let mut watch = riding();
    for (second, joins) in [(1, false), (300, false), (301, false), (303, true)] {
        assert_eq!(join(&mut watch, &ready(), second), (joins, vec![]), "at {second}");
    }
    let objection = Observation { discussions: vec![thread([system(1, "bob", "requested changes")])], ..ready() };
    assert_eq!(join(&mut watch, &objection, 304), (false, vec!["leave_train".into()]));
}

#[test]
fn a_request_to_join_that_never_arrived_is_made_again_at_once() {
    let permit = with_context(true, 0, |context| decide(&watch(), &ready(), context)).permit.unwrap();
    assert_eq!(join(&mut watch().joining(&permit), &ready(), 0), (true, vec![]));
}

#[test]
fn a_commit_whose_train_is_red_gets_one_agent_and_one_more_ride() {
    let (mut watch, red) = (riding(), |job| Observation { train_failure: failure(job, "script_failure"), ..ready() });
    assert_eq!(join(&mut watch, &red(1), 1), (false, vec!["deliver pipeline_failed".into()]));
    assert!(join(&mut watch, &ready(), 2).0);
    assert_eq!(join(&mut watch, &red(2), 3), (false, vec!["note".into(), "log notification".into()]));
    assert!(!join(&mut watch, &ready(), 9999).0);

    let mut seen =
        Observation { discussions: vec![thread([system(1, "bob", "approved this merge request")])], ..ready() };
    seen.evidence.as_mut().unwrap().approved_by.push(Approval { user: user("bob"), approved_at: None });
    assert!(join(&mut watch, &seen, 9999).0);
}

#[test]
fn five_commits_that_are_green_alone_and_red_on_the_train_trip_the_breaker() {
    let mut watch = watch();
    for job in 1..=5 {
        let mut seen = Observation { tip: Some(job.to_string()), ..ready() };
        seen.mr.sha = job.to_string();
        assert!(join(&mut watch, &seen, 0).0);
        let (_, effects) = join(&mut watch, &Observation { train_failure: failure(job, "script_failure"), ..seen }, 0);
        assert_eq!(effects.contains(&"reap Breaker".into()), job == 5);
    }
}

#[test]
fn a_car_that_a_person_took_off_joins_again_only_on_an_approval_that_was_given_since() {
    let removed = system(5, "alice", "removed this merge request from the merge train");
    let notes = [removed, system(9, "bob", "approved this merge request")];
    for (second, joins) in [(4, false), (6, true)] {
        let mut seen = Observation { discussions: vec![thread(notes.clone())], ..ready() };
        seen.evidence.as_mut().unwrap().approved_by.push(Approval { user: user("bob"), approved_at: Some(at(second)) });
        assert_eq!(join(&mut riding(), &seen, 10).0, joins);
    }
}
