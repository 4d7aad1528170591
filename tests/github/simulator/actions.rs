//! Statuses, checks and GitHub Actions.

use jiff::SignedDuration;
use pinard_sim::{Access, Work, sample};
use serde_json::{Value, json};

use super::{Answer, Tour, column};
use crate::world::forge::{BOB, CAROL, TestForge};

const WORKFLOW: &str = "
on: pull_request
jobs:
  lint: {runs-on: ubuntu-latest, continue-on-error: true, steps: [{run: exit 3}]}
  build:
    runs-on: ubuntu-latest
    steps: [{run: echo Building}, {name: Look, run: ls missing}, {run: echo Built}]
  ship: {runs-on: ubuntu-latest, needs: build, steps: [{run: echo Shipped}]}
";

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn a_run_has_jobs_whose_logs_are_on_another_host() {
    let tour = Tour::start().await;
    assert_eq!(column(&tour.get("actions/workflows").await["workflows"], "/name"), json!(["CI"]));
    tour.server.hold(Work::Jobs);
    let head = tour.pull("fix", (sample::WORKFLOW.0, WORKFLOW)).await.view().sha.unwrap();
    let checks = async || tour.get(&format!("commits/{head}/check-runs")).await["check_runs"].take();
    assert_eq!(column(&checks().await, "/name"), json!(["build", "lint"]));
    tour.server.release(Work::Jobs);
    tour.server.idle().await;
    assert_eq!(column(&checks().await, "/conclusion"), json!(["skipped", "failure", "failure"]));

    let runs = tour.get(&format!("actions/runs?head_sha={head}&branch=fix&status=failure")).await;
    assert_eq!(column(&runs["workflow_runs"], "/pull_requests/0/number"), json!([1]));
    let build = &tour.get(&format!("actions/runs/{}/jobs", runs["workflow_runs"][0]["id"])).await["jobs"][1];
    let route = format!("actions/jobs/{}", build["id"]);
    assert_eq!(column(&tour.get(&route).await["steps"], "/conclusion"), json!(["success", "failure", "skipped"]));
    let annotations = tour.get(&format!("check-runs/{}/annotations", build["id"])).await;
    assert_eq!(column(&annotations, "/message"), json!(["Process completed with exit code 2."]));

    let redirect = tour.send(BOB, "GET", &format!("{route}/logs"), Value::Null).await;
    let address = redirect.header("location").unwrap();
    assert!(redirect.status == 302 && !address.starts_with(tour.url()));
    let log = Answer::to(tour.client.get(address)).await.is(200).to_string();
    assert!(log.contains("Z Building\\n") && log.contains("No such file") && !log.contains("Built"), "{log}");
    Answer::to(tour.client.get(address).bearer_auth(tour.token(BOB))).await.is(401);
    tour.pass(SignedDuration::from_secs(60));
    Answer::to(tour.client.get(address)).await.is(403);
    assert_eq!(
        tour.server.log_downloads().iter().map(|it| it.had_credentials).collect::<Vec<_>>(),
        [false, true, false]
    );
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn a_run_keeps_its_id_when_it_is_run_again_and_its_jobs_do_not() {
    let tour = Tour::start().await;
    tour.server.fail_next_job("runner_system_failure");
    tour.push("main", "a.txt", "a\n").await;
    let run = format!("actions/runs/{}", tour.get("actions/runs?event=push").await["workflow_runs"][0]["id"]);
    let jobs = async |query: &str| tour.get(&format!("{run}/jobs{query}")).await["jobs"].take();
    let post = async |who, what: &str| tour.send(who, "POST", &format!("{run}/{what}"), Value::Null).await;
    let first = jobs("").await;
    assert_eq!(column(&first, "/conclusion"), json!(["failure", "success"]));
    post(CAROL, "rerun-failed-jobs").await.is(403);
    post(BOB, "rerun-failed-jobs").await.is(201);
    tour.server.idle().await;
    let (shown, second) = (tour.get(&run).await, jobs("").await);
    assert_eq!([&shown["run_attempt"], &shown["conclusion"]], [&json!(2), &json!("success")]);
    assert!(second[0]["id"] != first[0]["id"] && second[1]["id"] != first[1]["id"]);
    assert_eq!(second[1]["started_at"], first[1]["started_at"]);

    tour.server.hold(Work::Jobs);
    post(BOB, "rerun").await.is(201);
    post(BOB, "rerun").await.refuses(403, "already running");
    post(BOB, "cancel").await.is(202);
    assert_eq!(column(&jobs("?filter=all").await, "/run_attempt"), json!([1, 1, 2, 2, 3, 3]));
    assert_eq!(tour.get(&run).await["conclusion"], "cancelled");
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn some_commits_get_a_run_with_no_jobs_or_none_at_all() {
    let tour = Tour::start().await;
    let conclusions = async |sha: &str| {
        column(&tour.get(&format!("actions/runs?head_sha={sha}")).await["workflow_runs"], "/conclusion")
    };
    let broken = tour.push("broken", sample::WORKFLOW.0, "on: [").await;
    assert_eq!(conclusions(&broken).await, json!(["failure"]));
    assert_eq!(tour.get("commits/broken/check-runs").await["total_count"], 0);

    tour.push("fix", "a.txt", "theirs\n").await;
    tour.push("main", "a.txt", "ours\n").await;
    assert_eq!(conclusions(&tour.pull("fix", ("b.txt", "b\n")).await.view().sha.unwrap()).await, json!([]));
    let strangers = tour.opens_mr_from_a_fork(CAROL, &[("c.txt", "c\n")]).await;
    tour.server.idle().await;
    assert_eq!(conclusions(&tour.mr_ref(strangers).view().sha.unwrap()).await, json!(["action_required"]));
    assert_eq!(tour.get(&format!("pulls/{strangers}")).await["head"]["label"], "carol:main");
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn statuses_and_check_runs_know_nothing_of_each_other() {
    let tour = Tour::start().await;
    let (sha, app) =
        (tour.push("main", "a.txt", "a\n").await, tour.server.add_app("linter", &[("checks", Access::Write)]).unwrap());
    app.install(&tour.sample.project);
    assert_eq!(tour.get("commits/main/status").await["state"], "pending");
    for (state, combined) in [("error", "failure"), ("success", "success")] {
        tour.send(BOB, "POST", &format!("statuses/{sha}"), json!({"state": state, "context": "deploy"})).await.is(201);
        assert_eq!(tour.get("commits/main/status").await["state"], combined);
    }
    assert_eq!(column(&tour.get("commits/main/statuses").await, "/state"), json!(["success", "error"]));

    let suites = async || column(&tour.get("commits/main/check-suites").await["check_suites"], "/conclusion");
    assert_eq!(suites().await, json!([null, "success"]));
    let (bot, new) = (app.bot(), json!({"name": "style", "head_sha": sha, "status": "in_progress"}));
    tour.send(BOB, "POST", "check-runs", new.clone()).await.refuses(403, "GitHub App");
    let route = format!("check-runs/{}", tour.send_with(bot.token(), "POST", "check-runs", new).await.is(201)["id"]);
    let annotation =
        json!({"path": "a.txt", "start_line": 1, "end_line": 1, "annotation_level": "failure", "message": "Short"});
    let end =
        json!({"conclusion": "failure", "output": {"title": "One fault", "summary": "", "annotations": [annotation]}});
    tour.send_with(bot.token(), "PATCH", &route, end).await.is(200);
    assert_eq!(tour.get(&route).await["status"], "completed");
    assert_eq!(column(&tour.get(&format!("{route}/annotations")).await, "/message"), json!(["Short"]));
    assert_eq!(
        column(&tour.get("commits/main/check-runs").await["check_runs"], "/app/slug"),
        json!(["linter", "github-actions", "github-actions"])
    );
    assert_eq!(
        (suites().await, &tour.get("commits/main/status").await["state"]),
        (json!(["failure", "success"]), &json!("success"))
    );
}
