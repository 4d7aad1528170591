use fastrand::Rng;
use pinard_forge::Cause;

use super::{
    cause,
    selection::{tests_of_head, with_downstream},
};
use crate::wire::Pipeline;

fn pipeline(id: u64, git_ref: &str, status: &str) -> Pipeline {
    Pipeline { id, git_ref: git_ref.into(), status: status.into(), ..Pipeline::default() }
}

#[test]
fn only_pipelines_that_test_the_head_count() {
    let counted = |sources: &[&str]| {
        let all =
            (1..).zip(sources).map(|(id, &source)| Pipeline { source: source.into(), ..pipeline(id, "b", "success") });
        tests_of_head(all).iter().map(|it| it.id).collect::<Vec<_>>()
    };
    assert_eq!(counted(&["push", "schedule", "trigger", "webide", "security_orchestration_policy"]), [1]);
    assert_eq!(counted(&["push", "web"]), [2]);
    assert_eq!(counted(&["external", "push"]), [2, 1]);
    assert_eq!(counted(&["trigger", "schedule"]), [1]);
    assert_eq!(counted(&["schedule"]), [0; 0]);
    assert_eq!(tests_of_head([pipeline(1, "refs/merge-requests/3/train", "running")]), []);
}

#[test]
fn in_any_history_the_newest_pipeline_of_a_push_on_each_ref_counts_and_no_scheduled_one_does() {
    for seed in 0..1000 {
        let (rng, mut all, mut newest) = (&mut Rng::with_seed(seed), vec![], [None, None]);
        for id in 0..rng.u64(..10) {
            let (on, source) = (rng.usize(..2), rng.choice(["", "push", "schedule"]).unwrap());
            let status = rng.choice(["success", "failed", "canceled", "manual", "running"]).unwrap();
            all.push(Pipeline { source: source.into(), ..pipeline(id, ["branch", "v1"][on], status) });
            if source != "schedule" {
                newest[on] = all.last().cloned();
            }
        }
        rng.shuffle(&mut all);
        assert_eq!(tests_of_head(all), Vec::from_iter(newest.into_iter().flatten()), "seed {seed}");
    }
}

#[test]
fn a_pipeline_is_no_greener_than_those_that_it_started() {
    for (statuses, expected) in [
        (&["success", "success", "skipped"][..], "success"),
        (&["success", "success", "failed"], "failed"),
        (&["success", "failed", "pending"], "running"),
        (&["success", "canceled"], "canceled"),
        (&["success", "manual"], "manual"),
        (&["manual", "failed"], "failed"),
        (&["success", "a_status_of_the_future"], "a_status_of_the_future"),
    ] {
        let all: Vec<_> = statuses.iter().map(|status| pipeline(1, "b", status)).collect();
        assert_eq!(with_downstream(&all), expected);
    }
}

#[test]
fn a_jobs_reason_points_to_its_cause() {
    for (reason, expected) in [
        ("script_failure", Cause::Code),
        ("server_timeout_running", Cause::Code),
        ("runner_system_failure", Cause::Infrastructure),
        ("api_failure", Cause::Infrastructure),
        ("stuck_pending_with_matching_runners", Cause::Infrastructure),
        ("no_updates_running", Cause::Infrastructure),
        ("no_updates_canceling", Cause::Infrastructure),
        ("runner_external_dependency_failure", Cause::Infrastructure),
        ("job_router_failure", Cause::Infrastructure),
        ("stuck_pending_no_matching_runners", Cause::NoRunner),
        ("runner_configuration_error", Cause::Settings),
        ("insufficient_bridge_permissions", Cause::Settings),
        ("downstream_bridge_project_not_found", Cause::Settings),
        ("protected_environment_failure", Cause::Settings),
        ("ci_quota_exceeded", Cause::Account),
    ] {
        assert_eq!(cause::of(reason), expected, "{reason}");
    }
}
