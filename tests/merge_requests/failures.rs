//! Failures that a pipeline's status hides, and failures that are not the change's.

use pinard_sim::{CannedReply, Role, State, Turn, Work};
use serde_json::{Value, json};

use super::{BRANCH, Story, plan_where, summing_up, world_with_files};
use crate::world::{Plan, RUN, World};

const NEEDS_A_FIX: &str = "unit: {script: [test ! -e NOTES.md || test -e FIX]}";

fn fixing() -> Plan {
    plan_where("fix-pipeline", [Turn::write("FIX", "1\n"), summing_up("Fix it")])
}

impl Story {
    /// Says that an agent was sent once, and gives its prompt.
    async fn sends_an_agent(&self) -> String {
        self.settle().await;
        assert_eq!(self.later_tasks(), ["fix-pipeline"]);
        self.last_prompt()
    }

    /// Says that no agent was sent, and gives what the owner was told.
    async fn sends_no_agent(&self) -> String {
        self.settle().await;
        assert_eq!((self.later_tasks().len(), self.events_of("notification").await.len()), (0, 1));
        self.call_to_the_owner().await
    }
}

#[tokio::test]
async fn a_pipeline_two_plain_triggers_down_counts_when_it_is_red_and_while_it_runs() {
    let files = [
        (".gitlab-ci.yml", "child: {trigger: {include: child.yml}}"),
        ("child.yml", "grandchild: {trigger: {include: grandchild.yml}}"),
        ("grandchild.yml", NEEDS_A_FIX),
    ];
    let story = Story::opened_in(world_with_files(fixing(), &files).await).await;
    assert!(story.sends_an_agent().await.contains("\"unit\": script_failure"));

    story.gitlab.hold(Work::Jobs);
    let job = story.project.pipelines().pop().unwrap().jobs[0].id;
    let retry = format!("/projects/{}/jobs/{job}/retry", story.project.id());
    assert_eq!(story.owner.api("POST", &retry, Value::Null).await.0, 201);
    story.reviewer.approves(&story.mr).await.unwrap();
    story.stays_open_for("the pipeline").await;
    story.gitlab.release(Work::Jobs);
    story.ends_merged().await;
}

#[tokio::test]
async fn a_job_that_is_run_again_between_the_reading_of_the_pipeline_and_of_the_approvals_is_waited_for() {
    let story = Story::green(Plan::default()).await;
    story.waits_for("an approval").await;
    let reading = story.gitlab.on("GET", "/projects/*/merge_requests/*/approvals").hang_before();
    story.stranger.comments_on(&story.mr, "This has the merge request read").await.unwrap();
    story.reaches(&reading).await;

    story.gitlab.hold(Work::Jobs);
    let job = story.project.pipelines().pop().unwrap().jobs[0].id;
    let retry = format!("/projects/{}/jobs/{job}/retry", story.project.id());
    assert_eq!(story.owner.api("POST", &retry, Value::Null).await.0, 201);
    story.reviewer.approves(&story.mr).await.unwrap();
    reading.release();
    story.stays_open_for("the pipeline").await;
    story.gitlab.release(Work::Jobs);
    story.ends_merged().await;
}

#[tokio::test]
async fn a_red_pipeline_in_another_project_behind_a_plain_trigger_blocks_the_merge() {
    let world = World::with(plan_where("fix-pipeline", [summing_up("Not my doing")])).await;
    let other =
        world.gitlab.add_project("cellar/e2e", &[(".gitlab-ci.yml", "e2e: {script: ['false']}")]).await.unwrap();
    other.add_member(&world.pinard, Role::Developer);
    let ci = [(".gitlab-ci.yml", "e2e: {trigger: cellar/e2e, except: [main]}")];
    world.owner.pushes_to(&world.project, "main", &ci, "Test from end to end").await.unwrap();
    let story = Story::opened_in(world).await;
    story.reviewer.approves(&story.mr).await.unwrap();

    assert!(story.sends_an_agent().await.contains("\"e2e\": script_failure"));
    assert_eq!(story.mr.view().state, State::Opened);
}

#[tokio::test]
async fn a_red_job_beside_a_blocking_manual_one_is_a_failure() {
    let ci = format!("{NEEDS_A_FIX}\nreview: {{script: ['true'], rules: [{{when: manual}}]}}");
    let story = Story::opened_in(world_with_files(fixing(), &[(".gitlab-ci.yml", &ci)]).await).await;

    assert!(story.sends_an_agent().await.contains("\"unit\": script_failure"));
    story.waits_for("needs a manual job").await;
}

#[tokio::test]
async fn a_red_job_beside_a_blocking_manual_one_is_found_in_a_child_that_keeps_its_parent_running() {
    let child = format!("{NEEDS_A_FIX}\nreview: {{script: ['true'], rules: [{{when: manual}}]}}");
    let files = [(".gitlab-ci.yml", "child: {trigger: {include: child.yml, strategy: depend}}"), ("child.yml", &child)];
    let story = Story::opened_in(world_with_files(fixing(), &files).await).await;

    assert!(story.sends_an_agent().await.contains("\"unit\": script_failure"));
}

#[tokio::test]
async fn a_failed_external_status_is_named_and_not_taken_for_an_error_in_the_ci_configuration() {
    let story = Story::green(fixing()).await;
    let route = format!("/projects/{}/statuses/{}", story.project.id(), story.project.tip(BRANCH).unwrap());
    let status = json!({"state": "failed", "name": "sonar", "ref": BRANCH, "description": "Two new bugs"});
    assert_eq!(story.reviewer.api("POST", &route, status).await.0, 201);

    let prompt = story.sends_an_agent().await;
    assert!(prompt.contains("\"sonar\": external_status") && prompt.contains("Two new bugs"), "{prompt}");
    assert!(!prompt.contains("config_error"));
}

#[tokio::test]
async fn a_pipeline_that_an_unverified_account_cannot_start_is_the_owners_to_fix() {
    let world = World::with(fixing()).await;
    world.pinard.set_verified(false);
    let story = Story::opened_in(world).await;
    assert!(story.sends_no_agent().await.contains("Identity verification is required"));
    story.waits_for("Identity verification is required").await;

    story.pinard.set_verified(true);
    let route = format!("/projects/{}/pipeline", story.project.id());
    assert_eq!(story.owner.api("POST", &route, json!({"ref": BRANCH})).await.0, 201);
    story.reviewer.approves(&story.mr).await.unwrap();
    story.ends_merged().await;
}

#[tokio::test]
async fn without_graphql_a_dry_run_tells_why_a_pipeline_could_not_start() {
    let world = World::with(fixing()).await;
    world.pinard.set_verified(false);
    let _missing = world.gitlab.on("POST", "/api/graphql").always().reply(CannedReply::status(404));
    let story = Story::opened_in(world).await;
    assert!(story.sends_no_agent().await.contains("Identity verification is required"));
}

#[tokio::test]
async fn a_ci_configuration_that_was_broken_before_is_the_owners_to_fix() {
    let story = Story::opened_in(world_with_files(fixing(), &[(".gitlab-ci.yml", "a: {stage: test}")]).await).await;
    assert!(story.sends_no_agent().await.contains("should implement the script"));
}

#[tokio::test]
async fn a_ci_configuration_that_the_branch_broke_goes_to_an_agent_with_gitlabs_words() {
    let fix = [Turn::write(".gitlab-ci.yml", "a: {script: ['true']}"), summing_up("Add the script")];
    let story = Story::green(plan_where("fix-pipeline", fix)).await;
    story.bob_pushes(".gitlab-ci.yml", "a: {stage: test}").await;

    assert!(story.sends_an_agent().await.contains("should implement the script"));
    story.waits_for("It changes the CI configuration").await;
    story.aoc(&["answer", RUN, "Continue"]).await.succeeds();
    story.waits_for("an approval").await;
}

#[tokio::test]
async fn an_interrupted_runner_is_retried_and_a_spent_quota_is_the_owners_to_fix() {
    let world = world_with_files(fixing(), &[(".gitlab-ci.yml", "check: {script: ['true']}")]).await;
    ["runner_interrupted", "ci_quota_exceeded"].iter().for_each(|reason| world.gitlab.fail_next_job(reason));
    let story = Story::opened_in(world).await;

    assert!(story.sends_no_agent().await.contains("the job `check` ended with `ci_quota_exceeded`"));
}
