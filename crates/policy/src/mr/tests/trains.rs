//! Riding a merge train.

use pinard_forge::Car;

use super::*;

/// Joins the train at that second, if it may.
fn join(watch: &mut MrWatch, observed: &Observation, second: i64) -> (bool, Vec<String>) {
    let mut decision = with_context(true, second, |context| decide(watch, observed, context));
    let permit = decision.permit.take().inspect(|permit| decision.joined_train(permit));
    *watch = decision.watch.clone();
    let effects = outline(&decision.into_effects());
    (permit.is_some(), effects.into_iter().filter(|it| it != "log pipeline_passed").collect())
}

fn request_changes(observed: &mut Observation) {
    observed.view.discussions.push(thread([record(1, "bob", Change::ChangesRequested)]));
    evidence(observed).change_requests.push(change_request("bob", 1));
}

fn riding() -> MrWatch {
    let mut watch = watch();
    assert!(join(&mut watch, &ready(), 0).0);
    watch
}

#[test]
fn pinard_takes_its_own_car_off_as_soon_as_a_condition_fails() {
    let spoilers: [fn(&mut Observation); 6] = [
        |observed| evidence(observed).change_approved = false,
        |observed| evidence(observed).paused = true,
        request_changes,
        |observed| observed.view.discussions.push(thread([comment(1, "bob", "Wait")])),
        |observed| observed.view.pipelines[0].status = Running,
        |observed| observed.tip = Some("C".into()),
    ];
    let leaves = |observed: &Observation| join(&mut riding(), observed, 1).1.contains(&"leave_train".into());
    for (number, spoil) in spoilers.into_iter().enumerate() {
        let mut observed = ready();
        observed.view.car = Some(Car { id: 1, user: user("pinard") });
        observed.view.mr.mergeability = Mergeability::Blocked;
        assert!(!leaves(&observed));
        spoil(&mut observed);
        assert!(leaves(&observed), "spoiler {number}");
        observed.view.car = Some(Car { id: 1, user: user("alice") });
        assert!(!leaves(&observed));
    }
}

#[test]
fn a_car_that_the_forge_keeps_dropping_joins_ever_more_slowly_and_the_owner_is_told() {
    let (mut watch, mut observed, mut joins, mut notes) = (watch(), ready(), 0, 0);
    let dropped = Change::LeftTrain(Some("the pipeline did not succeed".into()));
    for second in 1..2000 {
        let (has_joined, effects) = join(&mut watch, &observed, second);
        observed
            .view
            .discussions
            .extend(has_joined.then(|| thread([record(second as u64, "pinard", dropped.clone())])));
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
    let mut objection = ready();
    request_changes(&mut objection);
    assert_eq!(join(&mut watch, &objection, 304), (false, vec!["leave_train".into()]));
}

#[test]
fn a_request_to_join_that_never_arrived_is_made_again_at_once() {
    let permit = with_context(true, 0, |context| decide(&watch(), &ready(), context)).permit.unwrap();
    assert_eq!(join(&mut watch().joining(&permit), &ready(), 0), (true, vec![]));
}

#[test]
fn a_commit_whose_train_is_red_gets_one_agent_and_one_more_ride() {
    let (mut watch, red) = (riding(), |job| Observation { train_failure: Some(failure(job, Cause::Code)), ..ready() });
    assert_eq!(join(&mut watch, &red(1), 1), (false, vec!["deliver pipeline_failed".into()]));
    assert!(join(&mut watch, &ready(), 2).0);
    assert_eq!(join(&mut watch, &red(2), 3), (false, vec!["note".into(), "log notification".into()]));
    assert!(!join(&mut watch, &ready(), 9999).0);

    let mut observed = ready_with([record(1, "bob", Change::Approved)]);
    evidence(&mut observed).approved_by.push(approval("bob", 1));
    assert!(join(&mut watch, &observed, 9999).0);
}

#[test]
fn five_commits_that_are_green_alone_and_red_on_the_train_trip_the_breaker() {
    let mut watch = watch();
    for job in 1..=5 {
        let mut observed = Observation { tip: Some(job.to_string().into()), ..ready() };
        observed.view.mr.sha = job.to_string().into();
        assert!(join(&mut watch, &observed, 0).0);
        let (_, effects) =
            join(&mut watch, &Observation { train_failure: Some(failure(job, Cause::Code)), ..observed }, 0);
        assert_eq!(effects.contains(&"reap Breaker".into()), job == 5);
    }
}

#[test]
fn a_car_that_a_person_took_off_joins_again_only_on_an_approval_that_was_given_since() {
    let removed = record(5, "alice", Change::LeftTrain(None));
    let notes = [removed, record(9, "bob", Change::Approved)];
    for (second, joins) in [(4, false), (6, true)] {
        let mut observed = ready_with(notes.clone());
        evidence(&mut observed).approved_by.push(Review { given_at: Some(at(second)), ..approval("bob", 9) });
        assert_eq!(join(&mut riding(), &observed, 10).0, joins);
    }
}
