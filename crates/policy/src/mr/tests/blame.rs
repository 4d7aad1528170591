//! Which pipelines count, and whose failure a red one is.

use super::*;

const AGENT: &[&str] = &["deliver pipeline_failed"];
const PERSON: &[&str] = &["note", "log notification"];
const RETRY: &[&str] = &["retry_jobs"];

fn red(failure: Failure) -> Observation {
    Observation { pipelines: vec![pipeline(1, "b", "failed")], failure: Some(failure), ..ready() }
}

fn change(file: &str, errors_before: Option<&[&str]>) -> ConfigChange {
    let errors_before = errors_before.map(|errors| errors.iter().map(|&error| error.into()).collect());
    ConfigChange { changed_files: vec![file.into()], errors_before, ..ConfigChange::default() }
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
fn a_jobs_reason_decides_who_hears_of_it_first_and_if_it_comes_again() {
    for (reason, file, first, second) in [
        ("script_failure", "a.rs", AGENT, AGENT),
        ("server_timeout_running", "a.rs", AGENT, AGENT),
        ("stuck_pending_with_matching_runners", "a.rs", RETRY, AGENT),
        ("no_updates_running", "a.rs", RETRY, AGENT),
        ("no_updates_canceling", "a.rs", RETRY, AGENT),
        ("runner_external_dependency_failure", "a.rs", RETRY, AGENT),
        ("job_router_failure", "a.rs", RETRY, AGENT),
        ("stuck_pending_no_matching_runners", "a.rs", RETRY, PERSON),
        ("stuck_pending_no_matching_runners", ".gitlab-ci.yml", RETRY, AGENT),
        ("runner_configuration_error", "a.rs", PERSON, PERSON),
        ("runner_configuration_error", "ci/build.yml", AGENT, AGENT),
        ("runner_configuration_error", "deploy/values.yaml", PERSON, PERSON),
        ("insufficient_bridge_permissions", "a.rs", PERSON, PERSON),
        ("downstream_bridge_project_not_found", "a.rs", PERSON, PERSON),
        ("protected_environment_failure", "a.rs", PERSON, PERSON),
        ("ci_quota_exceeded", ".gitlab-ci.yml", PERSON, PERSON),
    ] {
        let mut watch = watch();
        let mut fails =
            |job| poll(&mut watch, &red(Failure { change: change(file, None), ..failure(job, reason).unwrap() }));
        assert_eq!([fails(1), fails(2)], [first, second], "{reason} {file}");
    }
}

#[test]
fn a_pipeline_that_could_not_start_is_the_changes_failure_only_if_that_broke_the_configuration() {
    let error = "Local file `ci/a.yml` does not exist!";
    for (is_config_error, change, expected) in [
        (false, change(".gitlab-ci.yml", Some(&[])), PERSON),
        (true, change("a.rs", Some(&[])), PERSON),
        (true, change(".gitlab-ci.yml", Some(&[error])), PERSON),
        (true, change("compose.yml", None), PERSON),
        (true, change(".gitlab-ci.yml", Some(&["Please provide content of .gitlab-ci.yml"])), AGENT),
        (true, change("ci/b.yml", Some(&[])), AGENT),
        (true, change("ci/a.yml", None), AGENT),
    ] {
        let not_started = vec![NotStarted { error: Some(error.into()), is_config_error, ..NotStarted::default() }];
        let seen = red(Failure { jobs: vec![(1, vec![])], not_started, change, ..Failure::default() });
        let mut watch = watch();
        assert_eq!(poll(&mut watch, &seen), expected, "{seen:#?}");
        assert_eq!((poll(&mut watch, &seen), watch.fail_count), (vec![], u32::from(expected == AGENT)));
    }
}

#[test]
fn hidden_pipelines_are_told_of_only_if_that_lasts_and_are_never_done() {
    let merged = Stage::Merged { sha: "B".into(), seen_at: at(0) };
    let mut watch = MrWatch { stage: merged.clone(), ..watch() };
    for (second, expected) in [(900, &[][..]), (959, &[]), (960, PERSON), (99_999, PERSON)] {
        let decision = with_context(true, second, |context| hidden_after_merge(&watch, "403", context));
        watch = decision.watch.clone();
        assert_eq!(outline(&decision.into_effects()), expected);
        assert_eq!(watch.stage, merged);
    }
}
