use super::*;
use crate::{Pipeline, Status};

impl Fixture {
    async fn run_ci(&self, yaml: &str) -> Pipeline {
        let sha = self.push("ci", ".gitlab-ci.yml", yaml).await;
        self.project.pipelines().into_iter().find(|pipeline| pipeline.sha == sha).unwrap()
    }

    async fn job_statuses(&self, pipeline: &Pipeline) -> Value {
        column(&self.get(&format!("pipelines/{}/jobs", pipeline.id)).await, "status")
    }
}

#[tokio::test]
async fn a_script_really_runs_and_its_failure_skips_the_later_stages() {
    let b = Fixture::ce().await;
    let yaml = r#"
variables: {WINE: Morgon}
before_script: [export YEAR=2021]
lint: {stage: build, script: exit 1, allow_failure: true}
unit:
  script:
    - echo "it's $WINE $YEAR on $CI_COMMIT_BRANCH ${CARGO_MANIFEST_DIR:-alone}" >&2
    - sh -c 'exit 3'
    - echo unreachable
ship: {stage: deploy, script: echo}"#;
    let pipeline = b.run_ci(yaml).await;
    assert_eq!(
        (pipeline.status, b.job_statuses(&pipeline).await),
        (Status::Failed, json!(["skipped", "failed", "failed"]))
    );
    let failed = b.get(&format!("pipelines/{}/jobs?scope[]=failed", pipeline.id)).await;
    assert_eq!(column(&failed, "allow_failure"), json!([false, true]));
    assert_eq!(failed[0]["failure_reason"], "script_failure");
    let trace = b.get(&format!("jobs/{}/trace", failed[0]["id"])).await.as_str().unwrap().to_owned();
    for part in
        ["it's Morgon 2021 on ci alone\n", "\x1b[32;1m$ sh -c 'exit 3'", "section_start:", "Job failed: exit code 3"]
    {
        assert!(trace.contains(part), "{part:?} is not in {trace:?}");
    }
    assert!(!trace.contains("unreachable"));
    assert!(trace.lines().all(|line| matches!(&line[26..32], "Z 01O " | "Z 01O+")) && trace.contains(" 01O+"));
}

#[tokio::test]
async fn a_retry_keeps_the_pipelines_id_and_runs_what_was_skipped() {
    let b = Fixture::ce().await;
    b.gitlab.fail_next_job("runner_system_failure");
    let pipeline = b.run_ci("a: {script: echo}\nb: {stage: deploy, script: echo}").await;
    assert_eq!(pipeline.jobs[0].failure_reason.as_deref(), Some("runner_system_failure"));
    let (status, retried) = b.send(&b.bot, "POST", &format!("pipelines/{}/retry", pipeline.id), json!({})).await;
    assert_eq!((status, &retried["id"], &retried["status"]), (201, &json!(pipeline.id), &json!("running")));
    b.gitlab.idle().await;
    assert_eq!(b.job_statuses(&pipeline).await, json!(["success", "success"]));
    assert_eq!(b.get(&format!("pipelines/{}/jobs?include_retried=true", pipeline.id)).await[2]["status"], "failed");
}

#[tokio::test]
async fn invalid_yaml_fails_with_no_jobs_and_skip_ci_skips() {
    let b = Fixture::ce().await;
    let pipeline = b.run_ci("a: [").await;
    assert_eq!((pipeline.status, pipeline.jobs.len(), pipeline.refusal.is_some()), (Status::Failed, 0, true));
    assert_eq!(b.get(&format!("pipelines/{}", pipeline.id)).await["yaml_errors"], Value::Null);
    b.alice.pushes_to(&b.project, "main", &[("a", "a")], "Tidy [skip ci]").await.unwrap();
    b.gitlab.idle().await;
    assert_eq!(b.get("pipelines?ref=main").await[0]["status"], "skipped");
}

#[tokio::test]
async fn only_a_required_manual_job_blocks_its_pipeline() {
    let b = Fixture::ce().await;
    assert_eq!(b.run_ci("a: {script: echo}\nb: {script: echo, when: manual}").await.status, Status::Success);
    let pipeline = b.run_ci("a: {script: echo, rules: [{when: manual}]}\nb: {stage: deploy, script: echo}").await;
    assert_eq!((pipeline.status, b.job_statuses(&pipeline).await), (Status::Manual, json!(["created", "manual"])));
    b.send(&b.bob, "POST", &format!("jobs/{}/play", pipeline.jobs[0].id), json!({})).await;
    b.gitlab.idle().await;
    assert_eq!(b.job_statuses(&pipeline).await, json!(["success", "success"]));
}

#[tokio::test]
async fn a_child_pipeline_is_found_only_through_the_bridges() {
    let b = Fixture::ce().await;
    b.alice.pushes_to(&b.project, "ci", &[("child.yml", "inner: {script: echo}")], "Add [skip ci]").await.unwrap();
    b.gitlab.fail_next_job("script_failure");
    let parent = b.run_ci("outer: {trigger: {include: child.yml, strategy: depend}}").await;
    assert_eq!((parent.status, b.job_statuses(&parent).await), (Status::Failed, json!([])));
    assert_eq!(column(&b.get(&format!("pipelines?sha={}", parent.sha)).await, "id"), json!([parent.id]));
    let child = b.get(&format!("pipelines/{}/bridges", parent.id)).await[0]["downstream_pipeline"]["id"].clone();
    assert_eq!(b.get(&format!("pipelines/{child}/jobs")).await[0]["name"], "inner");
    b.send(&b.bot, "POST", &format!("pipelines/{child}/retry"), json!({})).await;
    b.gitlab.idle().await;
    assert_eq!(b.get(&format!("pipelines/{}", parent.id)).await["status"], "success");
}

#[tokio::test]
async fn a_merged_results_pipeline_runs_on_a_commit_whose_parent_is_the_head() {
    let b = Fixture::ee().await;
    b.project.configure(|settings| settings.merge_pipelines_enabled = true);
    let head = b.push("fix", ".gitlab-ci.yml", "a: {script: cat later.txt, only: [merge_requests]}").await;
    let tip = b.push("main", "later.txt", "x").await;
    let mr = b.bot.opens_mr(&b.project, "fix", "main", "Fix").await.unwrap();
    b.gitlab.idle().await;
    let pipeline = b.get(&mr.api_path()).await["head_pipeline"].clone();
    assert_eq!([&pipeline["ref"], &pipeline["status"]], ["refs/merge-requests/1/merge", "success"]);
    let commit = b.get(&format!("repository/commits/{}", pipeline["sha"].as_str().unwrap())).await;
    assert_eq!(commit["parent_ids"], json!([tip, head]));
    assert_eq!(column(&b.get("merge_requests/1/pipelines").await, "id"), json!([pipeline["id"]]));
}

#[tokio::test]
async fn a_blocking_manual_job_and_a_plain_trigger_each_hide_a_failure() {
    let b = Fixture::ce().await;
    assert_eq!(
        b.run_ci("a: {script: exit 1}\nb: {script: echo, rules: [{when: manual}]}").await.status,
        Status::Manual
    );
    b.alice.pushes_to(&b.project, "ci", &[("child.yml", "inner: {script: exit 1}")], "Add [skip ci]").await.unwrap();
    let parent = b.run_ci("outer: {trigger: {include: child.yml}}").await;
    let child = b.get(&format!("pipelines/{}/bridges", parent.id)).await[0]["downstream_pipeline"].clone();
    assert_eq!((parent.status, &child["status"]), (Status::Success, &json!("failed")));
}

#[tokio::test]
async fn an_external_status_fails_the_pipeline_and_is_not_among_its_jobs() {
    let b = Fixture::ce().await;
    let Pipeline { id, sha, .. } = b.run_ci("a: {script: echo}").await;
    let status = json!({"state": "failed", "name": "sonar"});
    assert_eq!(b.send(&b.bob, "POST", &format!("statuses/{sha}"), status).await.0, 201);
    assert_eq!(b.get(&format!("pipelines/{id}")).await["status"], "failed");
    assert_eq!(column(&b.get(&format!("pipelines/{id}/jobs")).await, "name"), json!(["a"]));
    assert_eq!(column(&b.get(&format!("repository/commits/{sha}/statuses")).await, "name"), json!(["a", "sonar"]));
}

#[tokio::test]
async fn a_train_tests_each_car_on_top_of_the_one_ahead_and_drops_the_red_one() {
    let b = Fixture::ee().await;
    b.project.configure(|it| (it.merge_pipelines_enabled, it.merge_trains_enabled) = (true, true));
    // The third car is green with or without the second, or it would depend on which pipeline ends first.
    let ci = "a: {script: 'test ! -e one || test ! -e two || test -e three', only: [merge_requests]}";
    b.push("main", ".gitlab-ci.yml", ci).await;
    b.gitlab.hold(crate::Work::Trains);
    let mut mrs = vec![];
    for name in ["one", "two", "three"] {
        b.push(name, name, "x").await;
        let mr = b.bot.opens_mr(&b.project, name, "main", name).await.unwrap();
        let route = format!("merge_trains/merge_requests/{}", mr.iid());
        assert_eq!(b.send(&b.bot, "POST", &route, json!({})).await.0, 201);
        assert_eq!(b.send(&b.bot, "POST", &route, json!({})).await.0, 409);
        mrs.push(mr);
    }
    b.gitlab.release(crate::Work::Trains);
    b.gitlab.idle().await;
    let states: Vec<_> = mrs.iter().map(|mr| mr.view().state.to_string()).collect();
    assert_eq!(states, ["merged", "opened", "merged"]);
    assert!(system_notes(&mrs[1]).pop().unwrap().ends_with("because the pipeline did not succeed."));
    assert_eq!(b.get_as(&b.bot, "merge_trains/merge_requests/2").await.status, 404);
}

#[tokio::test]
async fn merges_and_tags_get_pipelines() {
    let b = Fixture::ce().await;
    let mr = b.mr().await;
    b.bob.merges(&mr).await.unwrap();
    b.alice.tags(&b.project, "v1", "main").await.unwrap();
    b.gitlab.idle().await;
    let pipelines = b.get(&format!("pipelines?status=success&sha={}", mr.view().merged_sha().unwrap())).await;
    assert_eq!(column(&pipelines, "ref"), json!(["v1", "main"]));
    assert_eq!(column(&b.get("pipelines?scope=tags").await, "ref"), json!(["v1"]));
}

#[tokio::test]
async fn an_endless_job_ends_at_the_time_limit() {
    let b = Fixture::with(|options| options.job_timeout = std::time::Duration::from_millis(100)).await;
    let pipeline = b.run_ci("a: {script: sleep 600}").await;
    assert_eq!(pipeline.jobs[0].failure_reason.as_deref(), Some("job_execution_timeout"));
}

#[tokio::test]
async fn cancelling_a_pipeline_ends_its_running_job() {
    let b = Fixture::ce().await;
    b.bot.pushes_to(&b.project, "ci", &[(".gitlab-ci.yml", "a: {script: sleep 600}")], "Wait").await.unwrap();
    let pipeline = b.gitlab.until(|| b.project.pipelines().pop().filter(|p| p.status == Status::Running)).await;
    b.send(&b.bot, "POST", &format!("pipelines/{}/cancel", pipeline.id), json!({})).await;
    b.gitlab.idle().await;
    assert_eq!(b.project.pipelines()[0].status, Status::Canceled);
    assert!(b.project.pipelines()[0].jobs[0].trace().contains("canceled"));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_confined_job_runs_the_tests_and_does_not_see_the_repositories() {
    let b = Fixture::with(|options| options.confine_jobs = true).await;
    let yaml = format!("a: {{script: [sh test.sh, test ! -e '{}']}}", b.project.git_dir().display());
    let pipeline = b.run_ci(&yaml).await;
    assert_eq!(pipeline.status, Status::Success, "{}", pipeline.jobs[0].trace());
}
