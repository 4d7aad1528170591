//! Red pipelines on the merge request.

use pinard_sim::{Latch, State, Status, Turn, Work};
use serde_json::json;

use super::{BRANCH, Story, by_pinard, plan_where, replying, summing_up, thinking, world_with_files};
use crate::world::{Plan, RUN, World};

const ONE_JOB: (&str, &str) = (".gitlab-ci.yml", "check: {script: [test ! -e BROKEN]}");
const WITH_A_CHILD: &str = "child: {trigger: {include: child.yml, strategy: depend}}";

/// A story whose first jobs fail for these reasons. Its pipeline has one job.
async fn failing(plan: Plan, reasons: &[&str]) -> Story {
    let world = world_with_files(plan, &[ONE_JOB]).await;
    reasons.iter().for_each(|reason| world.gitlab.fail_next_job(reason));
    Story::opened_in(world).await
}

async fn attempts(story: &Story) -> Vec<String> {
    let events = story.events_of("pipeline_failed").await;
    events.iter().map(|event| format!("{}/{}", event["attempt"], event["max"])).collect()
}

#[tokio::test]
async fn green_resets_the_attempts_and_the_fifth_failure_in_a_row_trips_the_breaker() {
    let plan = plan_where("fix-pipeline", [Turn::bash("echo again >> NOTES.md"), summing_up("Try again")]);
    let story = failing(plan, &["script_failure"]).await;
    story.event("pipeline_passed", 1).await;
    story.bob_pushes("BROKEN", "for good\n").await;

    assert_eq!(story.ending().await, "its pipeline kept failing");
    assert_eq!(attempts(&story).await, ["1/5", "1/5", "2/5", "3/5", "4/5"]);
    assert!(story.last_prompt().contains("4 of 5"));
    assert_eq!(story.event("circuit_breaker", 1).await["fail_count"], 5);
    assert_eq!((story.mr.view().state, story.on_branch("NOTES.md").unwrap().lines().count()), (State::Opened, 6));
    let issue = story.issue.view();
    assert!(by_pinard(issue.comments())[1].starts_with("@alice The pipeline of !1 has failed 5 times in a row"));
    assert_eq!((issue.labels.len(), story.status().await["runs"].as_array().unwrap().len()), (0, 1));
}

#[tokio::test]
async fn a_runners_failure_is_retried_with_no_model_call_but_only_once_for_a_commit() {
    let plan = plan_where("fix-pipeline", [Turn::submit(json!({"summary": "The runner", "retry": true}))]);
    let story = failing(plan, &["runner_system_failure"]).await;
    story.waits_for("an approval").await;
    assert_eq!((story.later_tasks().len(), story.mr.current_pipeline().unwrap().jobs.len()), (0, 2));

    (0..2).for_each(|_| story.gitlab.fail_next_job("runner_system_failure"));
    story.bob_pushes("MORE", "1\n").await;
    story.event("pipeline_passed", 2).await;
    assert_eq!(story.later_tasks(), ["fix-pipeline"]);
    assert_eq!(story.mr.current_pipeline().unwrap().jobs.len(), 3);
}

#[tokio::test]
async fn a_runners_failure_in_a_child_pipeline_is_retried_too() {
    let files = [(".gitlab-ci.yml", WITH_A_CHILD), ("child.yml", "check: {script: ['true']}")];
    let world = world_with_files(Plan::default(), &files).await;
    world.gitlab.fail_next_job("runner_system_failure");
    let story = Story::opened_in(world).await;

    story.settle().await;
    assert_eq!((story.mr.current_pipeline().unwrap().status, story.later_tasks()), (Status::Success, vec![]));
}

#[tokio::test]
async fn a_pipeline_that_a_person_retries_while_its_failure_is_being_read_is_no_failure() {
    let world = World::new().await;
    world.gitlab.fail_next_job("script_failure");
    let reading = world.gitlab.on("GET", "/projects/*/pipelines/*/jobs").hang_before();
    let story = Story::opened_in(world).await;
    story.reaches(&reading).await;
    story.alice_presses("retry", story.mr.current_pipeline().unwrap().id).await;
    reading.release();

    story.waits_for("an approval").await;
    assert_eq!(attempts(&story).await, [""; 0]);
}

#[tokio::test]
async fn a_fix_that_does_nothing_opens_a_gate_and_a_job_that_fails_again_in_the_same_pipeline_counts_once() {
    let story = failing(plan_where("fix-pipeline", [summing_up("Not my doing")]), &["script_failure"; 2]).await;
    story.is_held_up_by("The pipeline failed, and I changed nothing: Not my doing").await;
    assert_eq!(attempts(&story).await, ["1/5"]);

    story.aoc(&["answer", RUN, "Run the jobs again"]).await.succeeds();
    story.event("breakpoint", 2).await;
    story.settle().await;
    assert_eq!(attempts(&story).await, ["1/5", "2/5"]);
    assert_eq!(story.project.pipelines().iter().filter(|it| it.ref_name == BRANCH).count(), 1);

    story.owner.comments_on(&story.issue, "@pinard answer Run the jobs again").await.unwrap();
    story.waits_for("an approval").await;
    assert_eq!(story.later_tasks(), ["fix-pipeline"; 2]);
}

#[tokio::test]
async fn an_agent_that_retries_or_pushes_by_itself_gets_no_gate() {
    let failed_again = Latch::new();
    let retry = || Turn::call("retry_jobs", json!({}));
    let script = World::script()
        .task("fix-pipeline", [retry(), thinking(&failed_again), summing_up("Flaky")])
        .then("fix-pipeline", [Turn::write("FIX", "1\n"), Turn::call("push", json!({})), summing_up("Fixed")])
        .then("fix-pipeline", [retry(), summing_up("Flaky after all")]);
    let world = world_with_files(Plan { script, ..Plan::default() }, &[ONE_JOB]).await;
    world.home.offer_more_actions();
    (0..3).for_each(|_| world.gitlab.fail_next_job("script_failure"));
    let story = Story::opened_in(world).await;
    story.event("pipeline_failed", 2).await;
    failed_again.release();

    story.is_held_up_by("an approval").await;
    assert_eq!(attempts(&story).await, ["1/5", "2/5", "3/5"]);
    assert_eq!(story.events_of("breakpoint").await.len(), 0);
}

#[tokio::test]
async fn the_error_in_the_middle_of_a_20_mb_coloured_log_of_a_child_pipeline_reaches_the_prompt() {
    let build = r#"[ -e NOTES.md ] && [ ! -e FIX ] || exit 0
        noise() { yes "$(printf '\033[32mCompiling\033[0m %0100000d' 0)" | head -n 100; }
        noise; printf '\033[1;31merror\033[0m: the cork is missing\n'; noise; exit 1"#;
    let files =
        [(".gitlab-ci.yml", WITH_A_CHILD), ("child.yml", "build: {script: [sh build.sh]}"), ("build.sh", build)];
    let plan = plan_where("fix-pipeline", [Turn::write("FIX", "1\n"), summing_up("Add the cork")]);
    let story = Story::opened_in(world_with_files(plan, &files).await).await;
    story.branch_gets("FIX", "1\n").await;

    assert!(story.project.pipelines().iter().flat_map(|it| &it.jobs).any(|job| job.trace().len() > 20_000_000));
    let prompt = story.last_prompt();
    assert!(prompt.contains("error: the cork is missing") && !prompt.contains("[0m"), "{prompt}");
    assert!(prompt.len() < 32_000, "{}", prompt.len());
}

#[tokio::test]
async fn a_cancelled_pipeline_is_reported_once_and_left_to_people() {
    let world = World::new().await;
    world.gitlab.hold(Work::Jobs);
    let story = Story::opened_in(world).await;
    let pipeline = story.until("a pipeline", async || story.mr.current_pipeline()).await.id;
    story.alice_presses("cancel", pipeline).await;
    story.gitlab.release(Work::Jobs);
    story.reviewer.approves(&story.mr).await.unwrap();
    story.is_held_up_by("the cancelled pipeline to run again").await;

    story.alice_presses("retry", pipeline).await;
    story.ends_merged().await;
    assert_eq!((story.events_of("pipeline_cancelled").await.len(), story.later_tasks().len()), (1, 0));
}

#[tokio::test]
async fn a_queued_failure_of_a_commit_that_is_no_longer_the_head_is_dropped() {
    let busy = Latch::new();
    let story = Story::green(plan_where("address-review", [thinking(&busy), replying("Because.")])).await;
    story.reviewer.starts_thread(&story.mr, "Why?").await.unwrap();
    story.reaches(&busy).await;
    story.gitlab.fail_next_job("script_failure");
    story.bob_pushes("MORE", "wrong\n").await;
    story.event("pipeline_failed", 1).await;
    let fixed = story.bob_pushes("MORE", "right\n").await;
    let is_green = async || story.events_of("pipeline_passed").await.into_iter().find(|it| it["sha"] == fixed);
    story.until("the fixed commit to pass", is_green).await;
    busy.release();

    story.settle().await;
    assert_eq!(story.later_tasks(), ["address-review"]);
}
