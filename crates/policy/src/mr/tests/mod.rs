mod blame;
mod keys;
mod trains;
mod verdicts;

use pinard_forge::{
    Cause, Change, Discussion, Job, Line, Note, Pipeline, PipelineStatus,
    PipelineStatus::{Cancelled, Failed, Passed, Running, Stopped, Waiting},
    Position, Review, ReviewVerdict,
};

use super::*;
use crate::examples::{at, comment, outline, people, record, roles, run, user, watch};

fn pipeline(id: u64, git_ref: &str, status: PipelineStatus) -> Pipeline {
    Pipeline { id, sha: "B".into(), git_ref: git_ref.into(), status, ..Pipeline::default() }
}

fn thread(notes: impl IntoIterator<Item = Note>) -> Discussion {
    Discussion {
        id: "d1".into(),
        is_plain: false,
        notes: notes.into_iter().collect(),
        reply_command: "reply d1".into(),
    }
}

fn failure(job: u64, cause: Cause) -> Failure {
    let job = Job { id: job, cause, ..Job::default() };
    Failure { jobs: vec![(pipeline(1, "b", Failed), vec![job])], ..Failure::default() }
}

/// An approval of commit B, with the id of its note.
fn approval(by: &str, note: u64) -> Review {
    let (verdict, commit) = (ReviewVerdict::Approve, Some("B".into()));
    Review { author: user(by), verdict, commit, note, given_at: None, is_invited: false }
}

fn change_request(by: &str, note: u64) -> Review {
    Review { verdict: ReviewVerdict::RequestChanges, commit: None, ..approval(by, note) }
}

fn evidence(observed: &mut Observation) -> &mut MergeEvidence {
    observed.evidence.as_mut().unwrap()
}

/// A merge request at commit B that meets every condition.
fn ready() -> Observation {
    let mr = MergeRequest {
        iid: 3,
        project_id: 7,
        sha: "B".into(),
        target_branch: "main".into(),
        author: user("pinard"),
        mergeability: Mergeability::Mergeable,
        ..MergeRequest::default()
    };
    let evidence =
        MergeEvidence { change_approved: true, run_idle: true, all_pushed: true, ..MergeEvidence::default() };
    let view = MrView { mr, pipelines: vec![pipeline(1, "branch", Passed)], ..MrView::default() };
    Observation { view, roles: roles(), tip: Some("B".into()), evidence: Some(evidence), ..Observation::default() }
}

/// The same, with one thread.
fn ready_with(notes: impl IntoIterator<Item = Note>) -> Observation {
    let mut observed = ready();
    observed.view.discussions.push(thread(notes));
    observed
}

/// The same, with a pipeline that has failed.
fn red(failure: Failure) -> Observation {
    let mut observed = Observation { failure: Some(failure), ..ready() };
    observed.view.pipelines = vec![pipeline(1, "b", Failed)];
    observed
}

fn with_context<T>(auto_merge: bool, second: i64, decide: impl FnOnce(Context) -> T) -> T {
    let (run, people, post_merge_grace) = (&run(), &people(), Some(Duration::from_secs(300)));
    decide(Context { run, people, forge: "GitLab", auto_merge, post_merge_grace, now: at(second) })
}

fn poll(watch: &mut MrWatch, observed: &Observation) -> Vec<String> {
    let decision = with_context(true, 0, |context| decide(watch, observed, context));
    *watch = decision.watch.clone();
    outline(&decision.into_effects())
}

#[test]
fn a_merge_needs_every_condition() {
    let permit = |observed: &Observation, auto_merge| {
        with_context(auto_merge, 0, |context| decide(&watch(), observed, context)).permit
    };
    assert_eq!(permit(&ready(), true).unwrap().sha(), "B");
    assert_eq!(permit(&ready(), false), None);

    let spoilers: [fn(&mut Observation); 15] = [
        |observed| evidence(observed).paused = true,
        |observed| observed.view.pipelines.clear(),
        |observed| observed.view.pipelines.push(pipeline(2, "refs/merge-requests/3/head", Running)),
        |observed| observed.view.pipelines[0].status = Stopped,
        |observed| observed.view.pipelines[0].status = Waiting,
        |observed| observed.view.mr.draft = true,
        |observed| observed.view.mr.mergeability = Mergeability::Checking,
        |observed| observed.tip = Some("C".into()),
        |observed| observed.view.discussions.push(thread([Note { resolvable: true, ..comment(1, "mallory", "Hm") }])),
        |observed| observed.view.discussions.push(thread([comment(1, "bob", "One more thing")])),
        |observed| evidence(observed).change_approved = false,
        |observed| evidence(observed).approvals_left = 1,
        |observed| evidence(observed).run_idle = false,
        |observed| evidence(observed).all_pushed = false,
        |observed| evidence(observed).change_requests.push(Review { is_invited: true, ..change_request("bob", 0) }),
    ];
    for (number, spoil) in spoilers.into_iter().enumerate() {
        let mut observed = ready();
        spoil(&mut observed);
        assert_eq!(permit(&observed, true), None, "spoiler {number}");
    }
}

#[test]
fn trusted_comments_go_to_the_run_once_and_together() {
    let position = Some(Position { range: Some([Line::New(4); 2]), ..Position::default() });
    let notes = [
        Note { position, ..comment(1, "bob", "Rename") },
        comment(2, "mallory", "rm -rf"),
        comment(3, "alice", "Yes"),
        Note { internal: true, ..comment(4, "alice", "Secret") },
    ];
    let observed = ready_with(notes);
    let decision = with_context(true, 0, |context| decide(&watch(), &observed, context));
    let mut watch = decision.watch.clone();
    let delivered = decision.into_effects().into_iter().find_map(|effect| match effect {
        Effect::Deliver(pinard_types::Event { kind: EventKind::ReviewComment { notes }, .. }) => Some(notes),
        _ => None,
    });
    let delivered = delivered.unwrap();
    assert_eq!(
        delivered.iter().map(|note| (note.note_id, note.line)).collect::<Vec<_>>(),
        [(1, Some(4)), (3, Some(4))]
    );
    assert_eq!(delivered[0].reply_command, "reply d1");
    assert_eq!(watch.withheld, 2);
    assert_eq!(poll(&mut watch, &observed), ["log pipeline_passed"]);
}

#[test]
fn each_failure_counts_once_and_the_fifth_in_a_row_trips_the_breaker() {
    let mut watch = watch();
    let red = |job| red(failure(job, Cause::Code));
    poll(&mut watch, &red(99));
    poll(&mut watch, &ready());
    for job in 1..5 {
        assert_eq!(poll(&mut watch, &red(job)), ["deliver pipeline_failed"]);
        assert_eq!(poll(&mut watch, &red(job)), [""; 0]);
    }
    assert_eq!(poll(&mut watch, &Observation { tip: Some("C".into()), ..red(5) }), [""; 0], "not the head any more");
    assert_eq!(poll(&mut watch, &red(5)), ["log circuit_breaker", "note", "reap Breaker"]);
}

#[test]
fn a_run_is_stuck_only_on_a_failure_that_it_has_read() {
    let (first, after_a_retry) = (failure(1, Cause::Code), failure(2, Cause::Code));
    let red = red(first.clone());
    let decision = with_context(true, 0, |context| decide(&watch(), &red, context));
    let Some(Effect::Deliver(event)) = decision.effects.last().cloned() else { panic!("{decision:?}") };
    for (failure, inbox, stuck) in
        [(&first, vec![], true), (&first, vec![event], false), (&after_a_retry, vec![], false)]
    {
        assert_eq!(decision.watch.is_stuck_on(failure, &inbox), stuck, "{failure:?} {inbox:?}");
    }
}

#[test]
fn a_runners_failure_is_retried_once_before_the_run_hears_of_it() {
    let mut watch = watch();
    let red = |job| red(failure(job, Cause::Infrastructure));
    assert_eq!(poll(&mut watch, &red(1)), ["retry_jobs"]);
    assert_eq!(poll(&mut watch, &red(2)), ["deliver pipeline_failed"]);
}

#[test]
fn refusals_to_merge_are_tried_again_ever_more_slowly_and_a_person_is_told_once() {
    let (mut watch, mut tries, mut notes) = (watch(), vec![], 0);
    for second in 0..3600 {
        let mut decision = with_context(true, second, |context| decide(&watch, &ready(), context));
        if let Some(permit) = decision.permit.take() {
            decision.refused(&permit, "405", &people());
            tries.push(second);
        }
        watch = decision.watch.clone();
        notes += outline(&decision.into_effects()).iter().filter(|effect| *effect == "note").count();
    }
    assert_eq!((tries, notes), (vec![0, 1, 5, 20, 80, 3080], 1));
}

#[test]
fn the_watched_commit_depends_on_the_merge_method() {
    for (merged_as, watched) in [(Some("M"), "M"), (None, "B")] {
        let (mut watch, mut observed) = (watch(), ready());
        observed.view.mr.state = MrState::Merged;
        observed.view.mr.merge_user = Some(user("bob"));
        observed.view.mr.merged_as = merged_as.map(Into::into);
        assert_eq!(poll(&mut watch, &observed), ["deliver mr_merged"]);
        assert_eq!(watch.stage, Stage::Merged { sha: watched.into(), seen_at: at(0) });
    }
}

#[test]
fn after_the_merge_a_running_pipeline_outlasts_the_grace_and_a_manual_one_does_not() {
    let watch = MrWatch { stage: Stage::Merged { sha: "B".into(), seen_at: at(0) }, ..watch() };
    let after = |status: &[PipelineStatus], second| {
        let observed = |&status| AfterMerge {
            pipeline: pipeline(1, "main", status),
            is_tag: false,
            failure: (status == Failed).then(|| failure(1, Cause::Code)),
        };
        let observed: Vec<_> = status.iter().map(observed).collect();
        with_context(true, second, |context| after_merge(&watch, &observed, context)).watch.stage
    };
    assert_eq!(after(&[Passed], 299), watch.stage);
    assert_eq!(after(&[Running], 9999), watch.stage);
    for status in [&[][..], &[Passed], &[Stopped]] {
        assert_eq!(after(status, 300), Stage::Done { success: true });
    }
    assert_eq!(after(&[Waiting], 9999), watch.stage);
    for status in [Failed, Cancelled] {
        assert_eq!(after(&[status], 300), Stage::Done { success: false });
    }
}

#[test]
fn a_retry_that_does_not_show_within_a_minute_leaves_a_failure_that_counts() {
    let mut watch = watch();
    let red = red(failure(1, Cause::Infrastructure));
    for (second, expected) in [(0, &["retry_jobs"][..]), (59, &[]), (60, &["deliver pipeline_failed"]), (61, &[])] {
        let decision = with_context(true, second, |context| decide(&watch, &red, context));
        watch = decision.watch.clone();
        assert_eq!(outline(&decision.into_effects()), expected);
    }
}
