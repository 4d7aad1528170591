//! The keys of writes and the ids of events. Stored databases have them, so another spelling would post a note again.

use pinard_forge::NotStarted;

use super::*;
use crate::examples::keys;

fn keys_of(watch: &MrWatch, observed: &Observation) -> Vec<String> {
    let all = keys(&with_context(true, 0, |context| decide(watch, observed, context)).into_effects());
    all.iter().map(|key| key.strip_prefix("api-swe-12!3/").unwrap().to_owned()).collect()
}

#[test]
fn an_open_merge_requests_keys_are_those_of_the_last_release() {
    let mut observed = ready_with([comment(4, "bob", "Rename")]);
    observed.view.pipelines.push(pipeline(2, "other", Passed));
    observed.view.mr.mergeability = Mergeability::Conflict;
    evidence(&mut observed).change_approved = false;
    assert_eq!(
        keys_of(&watch(), &observed),
        ["review_comment/4", "pipeline_passed/1+2", "merge_conflict/B/main", "needs_approval/B"]
    );
}

#[test]
fn a_failures_keys_are_those_of_the_last_release() {
    // The digests of "job 7" and of "pipeline 1".
    let (job, jobless) = ("9baabbff386ff3aa5450a1bdb3a43f10", "c38341e3e67d2e9922333901c96e00b5");
    assert_eq!(keys_of(&watch(), &red(failure(7, Cause::Code))), [format!("pipeline_failed/{job}")]);
    assert_eq!(keys_of(&watch(), &red(failure(7, Cause::Infrastructure))), [format!("retry/1/{job}")]);
    let no_jobs = Failure { jobs: vec![(pipeline(1, "b", Failed), vec![])], ..Failure::default() };
    assert_eq!(keys_of(&watch(), &red(no_jobs)), [format!("pipeline_failed/{jobless}")]);
    let at_the_limit = MrWatch { fail_count: 4, ..watch() };
    assert_eq!(keys_of(&at_the_limit, &red(failure(7, Cause::Code))), ["circuit_breaker", "breaker"]);

    // This key depends on the words of the reason, which name the forge.
    let mut not_started = Failure { jobs: vec![(pipeline(1, "b", Failed), vec![])], ..Failure::default() };
    not_started.diagnosis.not_started.push(NotStarted {
        url: "u".into(),
        error: Some("no".into()),
        is_config_error: false,
    });
    let which = "failure/B/379fdfed6ed3562364297dde0e998c20";
    assert_eq!(keys_of(&watch(), &red(not_started)), [which.into(), format!("notification/{which}")]);
}

#[test]
fn the_keys_of_an_end_are_those_of_the_last_release() {
    for (state, key) in [(MrState::Merged, "auto_merged"), (MrState::Closed, "mr_closed")] {
        let mut observed = ready();
        observed.view.mr.state = state;
        assert_eq!(keys_of(&watch(), &observed), [key]);
    }
    let watch = MrWatch { stage: Stage::Merged { sha: "B".into(), seen_at: at(0) }, ..watch() };
    let red =
        [AfterMerge { pipeline: pipeline(9, "main", Failed), is_tag: false, failure: Some(failure(7, Cause::Code)) }];
    assert_eq!(
        keys(&with_context(true, 300, |context| after_merge(&watch, &red, context)).into_effects()),
        ["api-swe-12!3/main_pipeline_failed/9", "api-swe-12!3/red/9", "api-swe-12!3/post_merge_done"]
    );
}
