use axum::{Json, Router, extract::Path, routing::get};
use pinard_forge::{
    Cause,
    PipelineStatus::{self, Failed, Passed, Running, Stopped, Waiting},
    Pipelines, Project, Scope, User,
};
use serde_json::{from_value, json};

use crate::{ci::verdicts, merging, repo::RepoClient, rules::Rules, wire};

fn status(conclusion: &str) -> &str {
    if conclusion.is_empty() { "in_progress" } else { "completed" }
}

/// From the branch `b` of the repository 1.
fn run(id: usize, workflow: u64, conclusion: &str) -> wire::WorkflowRun {
    from_value(json!({"id": id, "workflow_id": workflow, "event": "pull_request", "head_sha": "a", "head_branch": "b",
        "head_repository": {"id": 1}, "html_url": "", "status": status(conclusion), "conclusion": conclusion,
        "created_at": "2026-01-01T00:00:00Z"}))
    .unwrap()
}

/// Each run is a workflow with a conclusion, and each check run says whether it is a job's.
fn statuses(runs: &[(u64, &str)], checks: &[(bool, &str)]) -> Vec<PipelineStatus> {
    let run = |(id, (workflow, conclusion)): (usize, &(u64, &str))| run(id, *workflow, conclusion);
    let check = |(is_a_job, conclusion): &(bool, &str)| {
        let url = if *is_a_job { "https://h/o/r/actions/runs/1/job/7" } else { "https://h/o/r/runs/7" };
        let check = json!({"id": 7, "name": "", "status": status(conclusion), "conclusion": conclusion, "output": {},
                           "details_url": url, "app": {"slug": "github-actions"}});
        from_value::<wire::CheckRun>(check).unwrap().into()
    };
    let (runs, checks): (Vec<_>, Vec<_>) =
        (runs.iter().enumerate().map(run).collect(), checks.iter().map(check).collect());
    verdicts::pipelines(&"a".into(), "b", &runs, &checks).into_iter().map(|it| it.status).collect()
}

#[test]
fn a_workflows_last_run_that_did_something_counts() {
    assert_eq!(statuses(&[(1, "cancelled"), (2, ""), (1, "success"), (3, "skipped")], &[]), [Passed, Running]);
    assert_eq!(statuses(&[(1, "failure"), (1, "skipped")], &[]), [Failed]);
    assert_eq!(statuses(&[(1, "success"), (2, "action_required"), (3, "a new word")], &[]), [Passed, Waiting, Waiting]);
}

#[test]
fn nothing_is_green_where_nothing_has_passed() {
    assert_eq!(statuses(&[], &[]), []);
    assert_eq!(statuses(&[(1, "skipped")], &[(false, "neutral")]), [Stopped, Stopped]);
}

#[test]
fn a_job_that_may_fail_is_passed_over_and_a_report_that_a_job_has_made_is_not() {
    assert_eq!(statuses(&[(1, "success")], &[(true, "failure"), (false, "neutral")]), [Passed]);
    assert_eq!(statuses(&[(1, "success")], &[(false, "failure"), (false, "success")]), [Passed, Failed]);
}

#[test]
fn a_job_is_blamed_on_the_code_only_if_one_of_its_own_steps_has_failed_or_never_ended() {
    let causes = |jobs: &[(&str, &[(&str, &str)])]| {
        let job = |(conclusion, steps): &(&str, &[(&str, &str)])| {
            let steps: Vec<_> = steps.iter().map(|(name, end)| json!({"name": name, "conclusion": end})).collect();
            from_value(json!({"id": 1, "run_id": 1, "name": "", "conclusion": conclusion, "steps": steps})).unwrap()
        };
        Vec::from_iter(verdicts::failed_jobs(jobs.iter().map(job).collect(), 1).into_iter().map(|job| job.cause))
    };
    assert_eq!(causes(&[("failure", &[("Test", "failure")]), ("cancelled", &[]), ("success", &[])]), [Cause::Code]);
    assert_eq!(causes(&[("cancelled", &[("Test", "cancelled")])]), [Cause::Code]);
    assert_eq!(
        causes(&[("failure", &[]), ("failure", &[("Set up job", "success")])]),
        [Cause::Account, Cause::Infrastructure]
    );
}

#[test]
fn the_way_to_merge_is_one_that_the_repository_and_every_rule_allow() {
    let methods = |allows_squash: bool, rules, wants_squash| {
        let repository = json!({"id": 1, "node_id": "", "full_name": "o/r", "owner": {"id": 1, "login": "o", "type": "User"},
            "private": false, "clone_url": "", "ssh_url": "", "archived": false, "has_issues": true, "allow_squash_merge": allows_squash});
        merging::methods(&from_value(repository).unwrap(), &from_value::<Rules>(rules).unwrap(), wants_squash).join(" ")
    };
    assert_eq!(methods(true, json!([]), Some(true)), "squash merge rebase");
    assert_eq!(methods(true, json!([{"type": "required_linear_history"}]), Some(false)), "rebase squash");
    let only = json!([{"type": "pull_request", "parameters": {"allowed_merge_methods": ["squash", "rebase"]}}]);
    assert_eq!(methods(false, only, Some(true)), "rebase");
}

#[test]
fn a_system_that_waits_for_an_approval_hides_no_red_workflow_and_does_not_run_for_ever() {
    assert_eq!(statuses(&[(1, "failure")], &[(false, "")]), [Failed, Waiting]);
    let pending = json!({"id": 1, "context": "policy", "state": "pending", "created_at": "2026-01-01T00:00:00Z"});
    let at = |time: &str| {
        verdicts::Report::from(from_value::<wire::Status>(pending.clone()).unwrap())
            .seen_at(time.parse().unwrap())
            .status
    };
    assert_eq!([at("2026-01-01T00:59:00Z"), at("2026-01-01T01:01:00Z")], [Running, Waiting]);
}

#[test]
fn a_pushs_run_that_has_given_way_to_the_pull_requests_does_not_count() {
    let of_the_push = wire::WorkflowRun { event: "push".into(), ..run(1, 1, "cancelled") };
    let count = |other| verdicts::pipelines(&"a".into(), "b", &[of_the_push.clone(), other], &[]).len();
    assert_eq!([count(run(2, 1, "success")), count(run(2, 2, "success"))], [1, 2]);
}

#[test]
fn a_forks_run_of_the_same_commit_is_not_the_pull_requests_and_code_scanning_is() {
    let mr = pinard_forge::MergeRequest { iid: 7, project_id: 1, source_branch: "b".into(), ..Default::default() };
    let counts = |(id, branch): (u64, &str)| {
        let (head_repository, head_branch) = (Some(wire::Id { id }), Some(branch.into()));
        verdicts::is_for(&wire::WorkflowRun { head_repository, head_branch, ..run(1, 1, "") }, &mr)
    };
    let places = [(1, "b"), (1, "refs/pull/7/head"), (2, "b"), (2, "refs/pull/7/head"), (1, "refs/pull/77/head")];
    assert_eq!(places.map(counts), [true, true, false, false, false]);
}

#[test]
fn a_workflow_of_the_head_before_is_waited_for_and_for_longer_if_none_has_started() {
    let earlier = [run(1, 1, "success"), run(2, 2, "success")];
    let is_late = |started, minutes| {
        verdicts::is_a_run_late(&earlier[..started], &earlier, jiff::SignedDuration::from_mins(minutes))
    };
    assert_eq!(
        [is_late(2, 0), is_late(1, 4), is_late(1, 6), is_late(0, 170), is_late(0, 190)],
        [false, true, false, true, false]
    );
}

#[tokio::test]
async fn no_agent_gets_the_log_of_a_run_that_a_review_has_started() {
    let run = |Path(id): Path<usize>| async move {
        let event = ["pull_request", "pull_request_review", "pull_request_review_comment"][id];
        Json(json!({"id": id, "workflow_id": 1, "event": event, "head_sha": "a", "head_branch": "b", "html_url": "",
            "head_repository": {"id": 1}, "status": "completed", "conclusion": "failure",
            "created_at": "2026-01-01T00:00:00Z"}))
    };
    let routes = Router::new()
        .route("/api/v3/repositories/1/actions/runs/{id}", get(run))
        .route("/api/v3/repositories/1/actions/jobs/7/logs", get("The comment"));
    let project = Project { id: 1, ..Project::default() };
    let repo = RepoClient::new(&super::client_of(routes).await, &project, &User::default());
    let (scope, mut seen) = (Scope { branch: "b".into(), ..Scope::default() }, vec![]);
    for id in 0..3 {
        let job = from_value(json!({"id": 7, "run_id": id, "name": "", "conclusion": "failure", "steps": []})).unwrap();
        let failed = vec![((&self::run(id, 1, "failure")).into(), verdicts::failed_jobs(vec![job], 1))];
        let excerpt = repo.diagnose(&failed, &scope.branch).await.unwrap().unwrap().reports.remove(0).excerpt;
        seen.push((excerpt.contains("The comment"), repo.is_in_scope(id as u64, &scope).await.unwrap()));
    }
    assert_eq!(seen, [(true, true), (false, false), (false, false)]);
}
