//! Only the change that was tested and approved is merged.

use pinard_sim::{CannedReply, Discussable, Edition, State, Work};
use serde_json::json;

use super::{Story, plan_where, replying};
use crate::world::{Plan, RUN, World};

const NEWEST_CHANGE: &str = "an approval of the newest change";
const NO_PIPELINE: &str = "a pipeline for the newest commit";

fn on_ee() -> Plan {
    Plan { gitlab: |options| options.edition = Edition::Ee, ..Plan::default() }
}

#[tokio::test]
async fn a_commit_whose_pipeline_is_late_is_not_merged_until_it_is_green_and_approved() {
    let story = Story::green(Plan::default()).await;
    let first = story.event("needs_approval", 1).await;
    story.gitlab.hold(Work::MrRefresh);
    story.gitlab.hold(Work::PipelineCreation);
    let late = story.bob_pushes("MORE", "1\n").await;
    story.reviewer.approves(&story.mr).await.unwrap();
    story.is_held_up_by("GitLab to catch up with the last push").await;
    story.gitlab.release(Work::MrRefresh);
    story.is_held_up_by(NO_PIPELINE).await;
    story.gitlab.release(Work::PipelineCreation);
    story.is_held_up_by(NEWEST_CHANGE).await;

    story.bob_approves_again().await;
    story.ends_merged().await;
    let asked: Vec<_> = story.events_of("needs_approval").await.iter().map(|event| event["sha"].clone()).collect();
    assert_eq!(asked, [first["sha"].clone(), json!(late)]);
}

#[tokio::test]
async fn on_ce_an_approval_and_a_push_between_two_polls_merge_nothing() {
    let story = Story::green(Plan::default()).await;
    let approval_and_push = async {
        story.owner.approves(&story.mr).await.unwrap();
        story.bob_pushes("MORE", "1\n").await;
        story.green_mr().await;
    };
    story.between_polls(approval_and_push).await;

    story.is_held_up_by(NEWEST_CHANGE).await;
    assert_eq!(story.mr.view().approvals.len(), 1);
}

#[tokio::test]
async fn a_discard_just_before_the_merge_stops_it_though_the_issue_changes_again_while_it_is_read() {
    let story = Story::green(Plan::default()).await;
    story.is_held_up_by("an approval").await;
    let evidence = story.gitlab.on("GET", &format!("{}/reviewers", story.mr.api_path())).hang_before();
    story.reviewer.approves(&story.mr).await.unwrap();
    story.reaches(&evidence).await;

    story.owner.labels(&story.issue, "pinard:discarded").await.unwrap();
    let last_look = story.gitlab.on("GET", &story.issue.api_path()).hang_after();
    evidence.release();
    story.reaches(&last_look).await;
    story.owner.edits_description(&story.issue, "Not needed after all").await.unwrap();
    last_look.release();

    assert_eq!(story.ending().await, "the issue was discarded");
    assert_eq!(story.mr.view().state, State::Opened);
}

#[tokio::test]
async fn on_ee_approved_with_no_approver_is_no_approval_nor_is_the_bots_own_and_every_required_one_is_awaited() {
    let story = Story::green(on_ee()).await;
    story.is_held_up_by("an approval").await;
    story.project.configure(|settings| settings.merge_requests_author_approval = true);
    story.pinard.approves(&story.mr).await.unwrap();
    story.is_held_up_by("an approval").await;
    story.pinard.unapproves(&story.mr).await.unwrap();

    story.project.configure(|settings| settings.approvals_required = 2);
    story.reviewer.approves(&story.mr).await.unwrap();
    story.is_held_up_by("1 more approval").await;
    story.owner.approves(&story.mr).await.unwrap();
    story.ends_merged().await;
}

#[tokio::test]
async fn with_no_ci_nothing_is_merged_the_reason_is_shown_and_the_wait_after_a_persons_merge_ends() {
    let world = World::new().await;
    world.project.configure(|settings| settings.jobs_enabled = false);
    let story = Story::opened_in(world).await;
    story.reviewer.approves(&story.mr).await.unwrap();
    story.is_held_up_by(NO_PIPELINE).await;
    assert!(story.mr.head_pipeline().is_none() && story.status_note(&story.issue).contains(NO_PIPELINE));

    story.owner.merges(&story.mr).await.unwrap();
    story.ends_merged().await;
}

#[tokio::test]
async fn a_green_merged_results_pipeline_counts_only_for_the_head_that_it_was_built_from() {
    let ci = "check: {script: ['true'], only: [merge_requests]}";
    let world = super::world_with_files(on_ee(), &[(".gitlab-ci.yml", ci)]).await;
    world.project.configure(|settings| settings.merge_pipelines_enabled = true);
    let story = Story::opened_in(world).await;
    story.waits_for("an approval").await;
    story.gitlab.hold(Work::PipelineCreation);
    let head = story.bob_pushes("MORE", "1\n").await;
    story.gitlab.idle().await;
    story.reviewer.approves(&story.mr).await.unwrap();
    story.is_held_up_by(NO_PIPELINE).await;

    story.gitlab.release(Work::PipelineCreation);
    story.ends_merged().await;
    let pipeline = story.mr.head_pipeline().unwrap();
    assert!(pipeline.source_sha == head && pipeline.sha != head);
}

#[tokio::test]
async fn no_answer_to_the_merge_is_believed_until_the_merge_request_reads_as_merged() {
    let story = Story::green(Plan::default()).await;
    let merge = || story.gitlab.on("PUT", "/projects/*/merge_requests/*/merge");
    let still_open = json!({"id": 1, "iid": 1, "state": "opened", "merge_error": "the hook said no"});
    let answers = [
        (401.into(), "pinard may not merge into main"),
        (405.into(), "405"),
        (409.into(), "409"),
        (422.into(), "422"),
        (CannedReply::status(200).json(still_open), "the hook said no"),
    ];
    for (answer, reason) in answers {
        let refusal = merge().always().reply(answer);
        story.bob_approves_again().await;
        story.waits_for("refused to merge").await;
        story.waits_for(reason).await;
        // Each commit starts with the shortest pause.
        story.bob_pushes("MORE", reason).await;
        story.waits_for(NEWEST_CHANGE).await;
        refusal.release();
    }
    assert_eq!((story.mr.view().state, story.events_of("auto_merged").await.len()), (State::Opened, 0));

    let _merged_all_the_same = merge().replace_reply(405);
    story.bob_approves_again().await;
    story.ends_merged().await;
    assert_eq!(story.events_of("auto_merged").await.len(), 1);
}

#[tokio::test]
async fn a_strangers_open_thread_on_a_later_page_blocks_the_merge_whatever_gitlab_sums_up() {
    let story = Story::green(plan_where("address-review", [replying("Yes.")])).await;
    story.gitlab.set_max_page_size(2);
    for words in ["First", "Second"] {
        story.stranger.comments_on(&story.mr, words).await.unwrap();
    }
    let thread = story.stranger.starts_thread(&story.mr, "Third").await.unwrap();
    story.reviewer.approves(&story.mr).await.unwrap();
    story.is_held_up_by("1 thread(s) to be resolved").await;

    story.reviewer.resolves(&thread).await.unwrap();
    story.ends_merged().await;
}

#[tokio::test]
async fn a_refused_merge_is_told_with_the_reason_that_gitlab_leaves_in_the_merge_request() {
    let story = Story::green(Plan::default()).await;
    story.project.configure(|settings| settings.merge_hook_error = Some("main is frozen until Monday".into()));
    story.reviewer.approves(&story.mr).await.unwrap();

    let status = story.run_shows(RUN, "waiting_for", "refused to merge").await;
    assert!(status["waiting_for"].as_str().unwrap().contains("main is frozen until Monday"), "{status}");
}

#[tokio::test]
async fn a_scheduled_pipeline_on_the_branch_does_not_make_a_red_head_green() {
    let ci =
        "unit: {script: ['test ! -e NOTES.md'], except: [schedules]}\nnightly: {script: ['true'], only: [schedules]}";
    let world = super::world_with_files(Plan::default(), &[(".gitlab-ci.yml", ci)]).await;
    world.gitlab.hold(Work::Jobs);
    let story = Story::opened_in(world).await;
    story.owner.schedule_fires(&story.project, super::BRANCH);
    story.reviewer.approves(&story.mr).await.unwrap();
    story.settle().await;
    story.aoc(&["pause"]).await.succeeds();
    story.gitlab.release(Work::Jobs);

    story.settle().await;
    assert_eq!(
        (story.events_of("pipeline_passed").await.len(), story.events_of("pipeline_failed").await.len()),
        (0, 1)
    );
}

#[tokio::test]
async fn nothing_is_merged_while_the_trigger_jobs_cannot_be_read() {
    let world = World::new().await;
    let refusal = world.gitlab.on("GET", "/projects/*/pipelines/*/bridges").always().reply(403);
    let story = Story::opened_in(world).await;
    story.reviewer.approves(&story.mr).await.unwrap();
    story.stays_open_for("the right to read its pipelines").await;
    assert!(story.call_to_the_owner().await.contains("I will not merge it"));

    refusal.release();
    story.ends_merged().await;
}
