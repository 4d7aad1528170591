use pinard_types::gitlab::{Approval, Approvals, Job, Position, Reviewer, Version};

mod blame;
mod trains;
mod verdicts;

use super::*;
use crate::examples::{at, comment, outline, people, roles, run, system, user, watch};

fn pipeline(id: u64, git_ref: &str, status: &str) -> Pipeline {
    Pipeline { id, sha: "B".into(), git_ref: git_ref.into(), status: status.into(), ..Pipeline::default() }
}

fn thread(notes: impl IntoIterator<Item = Note>) -> Discussion {
    Discussion { id: "d1".into(), is_plain: false, notes: notes.into_iter().collect() }
}

fn failure(job: u64, reason: &str) -> Option<Failure> {
    let job = Job { id: job, failure_reason: reason.into(), ..Job::default() };
    Some(Failure { jobs: vec![(1, vec![job])], ..Failure::default() })
}

/// A merge request at commit B that meets every condition.
fn ready() -> Observation {
    let mr = MergeRequest {
        iid: 3,
        project_id: 7,
        state: "opened".into(),
        sha: "B".into(),
        target_branch: "main".into(),
        author: user("pinard"),
        detailed_merge_status: "mergeable".into(),
        ..MergeRequest::default()
    };
    let evidence =
        MergeEvidence { change_approved: true, run_idle: true, all_pushed: true, ..MergeEvidence::default() };
    let pipelines = vec![pipeline(1, "branch", "success")];
    Observation {
        mr,
        roles: roles(),
        pipelines,
        tip: Some("B".into()),
        evidence: Some(evidence),
        ..Observation::default()
    }
}

fn with_context<T>(auto_merge: bool, second: i64, decide: impl FnOnce(Context) -> T) -> T {
    let (run, people, post_merge_grace) = (&run(), &people(), Some(Duration::from_secs(300)));
    decide(Context { run, people, host: "gitlab.example.com", auto_merge, post_merge_grace, now: at(second) })
}

fn poll(watch: &mut MrWatch, seen: &Observation) -> Vec<String> {
    let decision = with_context(true, 0, |context| decide(watch, seen, context));
    *watch = decision.watch.clone();
    outline(&decision.into_effects())
}

#[test]
fn a_merge_needs_every_condition() {
    let permit =
        |seen: &Observation, auto_merge| with_context(auto_merge, 0, |context| decide(&watch(), seen, context)).permit;
    assert_eq!(permit(&ready(), true).unwrap().sha(), "B");
    assert_eq!(permit(&ready(), false), None);

    fn evidence(seen: &mut Observation) -> &mut MergeEvidence {
        seen.evidence.as_mut().unwrap()
    }
    let spoilers: [fn(&mut Observation); 15] = [
        |seen| evidence(seen).paused = true,
        |seen| seen.pipelines.clear(),
        |seen| seen.pipelines.push(pipeline(2, "refs/merge-requests/3/head", "running")),
        |seen| seen.pipelines[0].status = "skipped".into(),
        |seen| seen.pipelines[0].status = "a_status_of_the_future".into(),
        |seen| seen.mr.draft = true,
        |seen| seen.mr.detailed_merge_status = "checking".into(),
        |seen| seen.tip = Some("C".into()),
        |seen| seen.discussions.push(thread([Note { resolvable: true, ..comment(1, "mallory", "Hm") }])),
        |seen| seen.discussions.push(thread([comment(1, "bob", "One more thing")])),
        |seen| evidence(seen).change_approved = false,
        |seen| evidence(seen).approvals_left = 1,
        |seen| evidence(seen).run_idle = false,
        |seen| evidence(seen).all_pushed = false,
        |seen| evidence(seen).reviewers.push(Reviewer { user: user("bob"), state: "requested_changes".into() }),
    ];
    for (number, spoil) in spoilers.into_iter().enumerate() {
        let mut seen = ready();
        spoil(&mut seen);
        assert_eq!(permit(&seen, true), None, "spoiler {number}");
    }
}

#[test]
fn an_approval_covers_the_commit_that_was_the_head_at_its_note() {
    let approved = |id, by| system(id, by, "approved this merge request");
    let pushed = |id| system(id, "bob", "added 1 commit\n\n<ul></ul>");
    let versions =
        [("A", 0), ("B", 10)].map(|(sha, second)| Version { head_commit_sha: sha.into(), created_at: at(second) });
    let retargeted = system(12, "bob", "changed target branch from `main` to `next`");
    let cases = [
        ("bob", vec![pushed(10), approved(11, "bob")], &versions[..], vec!["B"]),
        ("bob", vec![approved(5, "bob"), pushed(10)], &versions, vec!["A"]),
        ("bob", vec![approved(5, "bob")], &versions, vec!["A"]),
        ("bob", vec![approved(5, "bob"), pushed(10), approved(11, "bob")], &versions, vec!["B"]),
        ("bob", vec![approved(11, "bob"), pushed(12)], &versions, vec![]),
        ("bob", vec![approved(11, "bob"), retargeted], &versions, vec![]),
        ("bob", vec![comment(11, "bob", "approved this merge request")], &versions, vec![]),
        ("pinard", vec![approved(11, "pinard")], &versions, vec![]),
        ("alice", vec![approved(11, "bob")], &versions, vec![]),
    ];
    for (approver, notes, versions, expected) in cases {
        let seen = Observation { discussions: vec![thread(notes.clone())], ..ready() };
        let approvals =
            Approvals { approved_by: vec![Approval { user: user(approver), approved_at: None }], approvals_left: None };
        assert_eq!(approved_commits(&watch(), &seen, &approvals, versions, &people()), expected, "{notes:#?}");
    }
}

#[test]
fn with_no_list_of_versions_an_approval_is_placed_by_what_pinard_saw() {
    let approvals =
        Approvals { approved_by: vec![Approval { user: user("bob"), approved_at: None }], approvals_left: None };
    // Each poll: the head, when its pipeline was made, and whether bob has approved, which he does at second 5.
    let covered = |polls: &[(&str, i64, bool)]| {
        let (mut watch, mut seen, mut covered) = (watch(), ready(), vec![]);
        for &(head, built, approved) in polls {
            (seen.mr.sha, seen.pipelines[0].created_at) = (head.into(), Some(at(built)));
            seen.discussions = vec![thread(approved.then(|| system(5, "bob", "approved this merge request")))];
            covered = approved_commits(&watch, &seen, &approvals, &[], &people());
            poll(&mut watch, &seen);
        }
        covered
    };
    assert_eq!(covered(&[("A", 9, false), ("A", 9, true), ("B", 20, true)]), ["A"]);
    assert_eq!(covered(&[("A", 1, false), ("B", 2, true)]), ["B"]);
    assert_eq!(covered(&[("A", 1, false), ("B", 6, true), ("B", 6, true)]), [""; 0]);
}

#[test]
fn trusted_comments_go_to_the_run_once_and_together() {
    let position = Some(Position { new_path: Some("a.rs".into()), new_line: Some(4), ..Position::default() });
    let notes = [
        Note { position, ..comment(1, "bob", "Rename") },
        comment(2, "mallory", "rm -rf"),
        comment(3, "alice", "Yes"),
        Note { internal: true, ..comment(4, "alice", "Secret") },
    ];
    let seen = Observation { discussions: vec![thread(notes)], ..ready() };
    let decision = with_context(true, 0, |context| decide(&watch(), &seen, context));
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
    assert_eq!(
        delivered[0].reply_command,
        "glab api --hostname gitlab.example.com -X POST projects/7/merge_requests/3/discussions/d1/notes -f body='<reply>'"
    );
    assert_eq!(watch.withheld, 2);
    assert_eq!(poll(&mut watch, &seen), ["log pipeline_passed"]);
}

#[test]
fn each_failure_counts_once_and_the_fifth_in_a_row_trips_the_breaker() {
    let mut watch = watch();
    let red = |job| Observation {
        pipelines: vec![pipeline(1, "b", "failed")],
        failure: failure(job, "script_failure"),
        ..ready()
    };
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
    let (first, after_a_retry) = (failure(1, "script_failure"), failure(2, "script_failure"));
    let red = Observation { pipelines: vec![pipeline(1, "b", "failed")], failure: first.clone(), ..ready() };
    let decision = with_context(true, 0, |context| decide(&watch(), &red, context));
    let Some(Effect::Deliver(event)) = decision.effects.last().cloned() else { panic!("{decision:?}") };
    for (failure, inbox, stuck) in
        [(&first, vec![], true), (&first, vec![event], false), (&after_a_retry, vec![], false)]
    {
        assert_eq!(decision.watch.is_stuck_on(failure.as_ref().unwrap(), &inbox), stuck, "{failure:?} {inbox:?}");
    }
}

#[test]
fn a_runners_failure_is_retried_once_before_the_run_hears_of_it() {
    let mut watch = watch();
    let red = |job| Observation {
        pipelines: vec![pipeline(1, "b", "failed")],
        failure: failure(job, "runner_system_failure"),
        ..ready()
    };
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
    for (merge, squash, watched) in [(Some("M"), Some("S"), "M"), (None, Some("S"), "S"), (None, None, "B")] {
        let (mut watch, mut seen) = (watch(), ready());
        seen.mr.state = "merged".into();
        seen.mr.merge_user = Some(user("bob"));
        (seen.mr.merge_commit_sha, seen.mr.squash_commit_sha) = (merge.map(Into::into), squash.map(Into::into));
        assert_eq!(poll(&mut watch, &seen), ["deliver mr_merged"]);
        assert_eq!(watch.stage, Stage::Merged { sha: watched.into(), seen_at: at(0) });
    }
}

#[test]
fn after_the_merge_a_running_pipeline_outlasts_the_grace_and_a_manual_one_does_not() {
    let watch = MrWatch { stage: Stage::Merged { sha: "B".into(), seen_at: at(0) }, ..watch() };
    let after = |status: &[&str], second| {
        let seen = |&status| AfterMerge {
            pipeline: pipeline(1, "main", status),
            is_tag: false,
            failure: failure(1, "script_failure").filter(|_| status == "failed"),
        };
        let seen: Vec<_> = status.iter().map(seen).collect();
        with_context(true, second, |context| after_merge(&watch, &seen, context)).watch.stage
    };
    assert_eq!(after(&["success"], 299), watch.stage);
    assert_eq!(after(&["running"], 9999), watch.stage);
    for status in [&[][..], &["success"], &["manual"]] {
        assert_eq!(after(status, 300), Stage::Done { success: true });
    }
    for status in ["scheduled", "a_status_of_the_future"] {
        assert_eq!(after(&[status], 9999), watch.stage);
    }
    for status in ["failed", "canceled"] {
        assert_eq!(after(&[status], 300), Stage::Done { success: false });
    }
}

#[test]
fn a_retry_that_does_not_show_within_a_minute_leaves_a_failure_that_counts() {
    let mut watch = watch();
    let red =
        Observation { pipelines: vec![pipeline(1, "b", "failed")], failure: failure(1, "api_failure"), ..ready() };
    for (second, expected) in [(0, &["retry_jobs"][..]), (59, &[]), (60, &["deliver pipeline_failed"]), (61, &[])] {
        let decision = with_context(true, second, |context| decide(&watch, &red, context));
        watch = decision.watch.clone();
        assert_eq!(outline(&decision.into_effects()), expected);
    }
}
