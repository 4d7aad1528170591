//! The pipelines on the merged commit.

use pinard_sim::{CannedReply, MergeMethod, Pipeline, SquashOption, State, Turn, Work};
use serde_json::json;

use super::{Story, by_pinard, plan_where, summing_up, world_with_files};
use crate::{
    dashboard::{Visitor, needs},
    world::{Plan, RUN, World},
};

/// NOTES.md breaks `main` alone, until there is an index.
const RED_ON_MAIN: &str = "check: {script: ['true']}\n\
                           publish: {script: ['test ! -e NOTES.md || test -e INDEX.md'], only: [main]}";

/// alice merges, and the target's pipeline is left pending.
async fn alice_merges(story: &Story) -> Pipeline {
    story.gitlab.hold(Work::Jobs);
    story.owner.merges(&story.mr).await.unwrap();
    story.waits_for("the pipelines after the merge").await;
    story.project.pipelines().pop().unwrap()
}

#[tokio::test]
async fn the_pipelines_of_the_target_and_its_tags_are_watched_though_the_merge_closed_the_issue() {
    let ci = "check: {script: ['test \"$CI_COMMIT_TAG\" != broken']}";
    let story = Story::opened_in(world_with_files(Plan::default(), &[(".gitlab-ci.yml", ci)]).await).await;
    story.green_mr().await;
    story.owner.edits_description(&story.mr, "Closes #1").await.unwrap();
    alice_merges(&story).await;
    for tag in ["v1", "broken"] {
        story.owner.tags(&story.project, tag, "main").await.unwrap();
    }
    story.settle().await;
    assert_eq!((story.issue.view().state, story.events_of("reaped").await.len()), (State::Closed, 0));

    story.gitlab.release(Work::Jobs);
    assert_eq!(story.ending().await, "its change is merged, but a pipeline did not pass afterwards");
    assert_eq!(story.event("main_pipeline_passed", 1).await["sha"], story.project.tip("main").unwrap());
    assert_eq!(story.event("tag_pipeline_passed", 1).await["tag"], "v1");
    let failed = story.event("tag_pipeline_failed", 1).await;
    assert_eq!((&failed["tag"], &failed["jobs"][0]["name"]), (&json!("broken"), &json!("check")));
    assert_eq!(story.later_tasks().len(), 0);
}

#[tokio::test]
async fn a_squashed_fast_forward_into_a_cuvee_is_watched_at_its_own_commit_and_not_started_again() {
    let world = World::new().await;
    world
        .project
        .configure(|it| (it.merge_method, it.squash_option) = (MergeMethod::FastForward, SquashOption::Always));
    let issue = world.owner.opens_issue(&world.project, "Notes", "Please").await.unwrap();
    world.owner.labels(&issue, "target:cuvee/autumn").await.unwrap();
    world.owner.assigns(&issue, &world.pinard).await.unwrap();
    let story = Story { mr: world.green_mr().await, issue, world };
    // A single commit that is squashed within the second of its making comes out as the same commit.
    story.bob_pushes("INDEX.md", "Notes\n").await;
    story.green_mr().await;
    story.settle().await;
    story.reviewer.approves(&story.mr).await.unwrap();
    story.ends_merged().await;

    let (mr, tip) = (story.mr.view(), story.project.tip("cuvee/autumn"));
    assert!(mr.squash_commit_sha == tip && mr.sha != tip);
    assert_eq!(story.event("main_pipeline_passed", 1).await["sha"], tip.unwrap());
    story.owner.reopens(&story.issue).await.unwrap();
    story.settle().await;
    assert_eq!((story.later_tasks().len(), story.project.merge_requests().len()), (0, 1));
}

#[tokio::test]
async fn when_the_next_merge_cancels_the_targets_pipeline_the_next_one_is_followed() {
    let story = Story::green(Plan::default()).await;
    let ours = alice_merges(&story).await;
    story.main_gets("OTHER.md", "Other\n").await;
    story.gitlab.idle().await;
    story.alice_presses("cancel", ours.id).await;
    story.settle().await;
    story.gitlab.release(Work::Jobs);

    story.ends_merged().await;
    let next = story.project.pipelines().pop().unwrap().id;
    assert!(story.event("main_pipeline_passed", 1).await["url"].as_str().unwrap().ends_with(&format!("/{next}")));
}

async fn merged_into_a_red_target(plan: Plan) -> Story {
    let story = Story::opened_in(world_with_files(plan, &[(".gitlab-ci.yml", RED_ON_MAIN)]).await).await;
    story.green_mr().await;
    alice_merges(&story).await;
    story.gitlab.release(Work::Jobs);
    story
}

#[tokio::test]
async fn a_red_target_gets_one_follow_up_on_its_own_branch() {
    let plan = plan_where("fix-pipeline", [Turn::write("INDEX.md", "Notes\n"), summing_up("Add the index")]);
    let story = merged_into_a_red_target(plan).await;
    let follow_up = story.until("the follow-up", async || story.project.merge_request(2)).await;
    story.event("post_merge_done", 1).await;
    story.is_follow_up_waiting().await;
    let view = follow_up.view();
    assert_eq!([&view.title, &view.source_branch], ["Add the index", "pinard/pricing-swe-1-followup"]);
    assert_eq!(view.versions[0].changed_files, ["INDEX.md"]);

    story.reviewer.approves(&follow_up).await.unwrap();
    story.ends_merged().await;
    assert_eq!((story.later_tasks().len(), story.project.merge_requests().len()), (1, 2));
}

#[tokio::test]
async fn a_follow_up_that_leaves_the_target_red_gets_no_second_one() {
    let plan = plan_where("fix-pipeline", [Turn::bash("echo again >> NOTES.md"), summing_up("Try this")]);
    let story = merged_into_a_red_target(plan).await;
    let follow_up = story.until("the follow-up", async || story.project.merge_request(2)).await;
    story.is_follow_up_waiting().await;
    story.gitlab.hold(Work::Jobs);
    story.reviewer.approves(&follow_up).await.unwrap();
    story.waits_for("the pipelines after the merge").await;
    story.gitlab.release(Work::Jobs);

    assert_eq!(story.ending().await, "its change is merged, but a pipeline did not pass afterwards");
    assert_eq!((story.later_tasks().len(), story.project.merge_requests().len()), (1, 2));
}

impl Story {
    async fn is_follow_up_waiting(&self) {
        assert_eq!(self.run_shows(RUN, "waiting_for", "an approval").await["mr"], 2);
        assert_eq!(self.issue.view().state, State::Opened);
    }
}

#[tokio::test]
async fn a_target_stays_a_need_when_its_follow_up_is_closed_until_a_later_merge_leaves_it_green() {
    let plan = plan_where("fix-pipeline", [Turn::bash("echo again >> NOTES.md"), summing_up("Try this")]);
    let story = merged_into_a_red_target(Plan { settings: needs::NOTIFY, ..plan }).await;
    story.is_follow_up_waiting().await;
    story.owner.closes(&story.project.merge_request(2).unwrap()).await.unwrap();
    needs::is_needed_for(&story, "red_target", "After the merge of !1").await;

    story
        .owner
        .pushes_to(&story.project, "main", &[(".gitlab-ci.yml", "test: {script: ':'}"), ("NOTES.md", "")], "Mend it")
        .await
        .unwrap();
    story.owners_issue().await;
    story.run_shows("pricing-swe-2", "waiting_for", "an approval").await;
    story.reviewer.approves(&story.project.merge_request(3).unwrap()).await.unwrap();
    story.run_shows("pricing-swe-2", "ending", "its change is merged").await;
    assert_eq!(story.status().await["needs"], serde_json::json!([]));
}

#[tokio::test]
async fn a_red_target_that_the_change_did_not_cause_gets_no_follow_up_and_the_owner_is_told() {
    let story = merged_into_a_red_target(Plan {
        settings: needs::NOTIFY,
        ..plan_where("fix-pipeline", [summing_up("Not my doing")])
    })
    .await;

    assert_eq!(story.ending().await, "its change is merged, but a pipeline did not pass afterwards");
    assert_eq!((story.project.branches(), story.project.merge_requests().len()), (vec!["main".into()], 1));
    let issue = story.issue.view();
    assert!(by_pinard(issue.comments())[1].starts_with("@alice !1 is merged, but the pipeline of `main` has failed"));
    assert!(by_pinard(issue.comments())[2].contains("nothing to change: Not my doing"));
    assert_eq!((issue.state, issue.labels.len(), story.later_tasks().len()), (State::Opened, 0, 1));

    needs::is_needed_for(&story, "red_target", "After the merge of !1").await;
    assert_eq!(Visitor::of(&story).await.acts("dismiss_need", serde_json::json!({"run": RUN})).await, 200);
    assert_eq!(story.status().await["needs"], serde_json::json!([]));
}

#[tokio::test]
async fn with_monitor_post_merge_off_the_run_ends_at_the_merge() {
    let story = Story::green(Plan { vigne: "monitor_post_merge: false", ..Plan::default() }).await;
    story.gitlab.hold(Work::Jobs);
    story.reviewer.approves(&story.mr).await.unwrap();

    story.ends_merged().await;
    assert!(!story.project.pipelines().pop().unwrap().status.is_finished());
}

const MERGED_BUT_RED: &str = "its change is merged, but a pipeline did not pass afterwards";

/// A schedule runs `nightly` alone on `main`, right after the push has started `publish` there.
async fn merged_before_a_schedule(publish: &str, nightly: &str) -> Story {
    let ci = format!(
        "publish: {{script: ['{publish}'], only: [main], except: [schedules]}}\n\
         nightly: {{script: ['{nightly}'], only: [schedules]}}\ncheck: {{script: ['true'], except: [main]}}"
    );
    let plan = plan_where("fix-pipeline", [summing_up("Not my doing")]);
    let story = Story::opened_in(world_with_files(plan, &[(".gitlab-ci.yml", &ci)]).await).await;
    story.green_mr().await;
    alice_merges(&story).await;
    story.owner.schedule_fires(&story.project, "main");
    story.gitlab.idle().await;
    story.gitlab.release(Work::Jobs);
    story
}

#[tokio::test]
async fn a_green_scheduled_pipeline_does_not_hide_a_red_target() {
    let story = merged_before_a_schedule("test ! -e NOTES.md", "true").await;
    assert_eq!(story.ending().await, MERGED_BUT_RED);
    assert_eq!(story.issue.view().state, State::Opened);
}

#[tokio::test]
async fn a_red_scheduled_pipeline_sends_no_agent_after_a_sound_merge() {
    let story = merged_before_a_schedule("true", "false").await;
    story.ends_merged().await;
    assert_eq!(story.later_tasks().len(), 0);
}

#[tokio::test]
async fn a_red_target_is_found_though_gitlab_rebased_at_the_merge() {
    let plan = plan_where("fix-pipeline", [summing_up("Not my doing")]);
    let world = world_with_files(plan, &[(".gitlab-ci.yml", RED_ON_MAIN)]).await;
    world.project.configure(|it| (it.merge_method, it.automatic_rebase_enabled) = (MergeMethod::FastForward, true));
    let story = Story::opened_in(world).await;
    story.green_mr().await;
    story.main_gets("OTHER.md", "Other\n").await;
    story.reviewer.approves(&story.mr).await.unwrap();

    assert_eq!(story.ending().await, MERGED_BUT_RED);
    let tip = story.project.tip("main").unwrap();
    assert_ne!(story.mr.view().merged_sha(), Some(tip.as_str()));
    assert_eq!(story.event("main_pipeline_failed", 1).await["sha"], tip);
}

#[tokio::test]
async fn a_merge_whose_pipelines_the_token_may_not_list_is_not_done_until_it_may() {
    let story = Story::green(Plan::default()).await;
    let answer = CannedReply::status(403).json(json!({"error": "insufficient_granular_scope"}));
    let refusal = story.gitlab.on("GET", "/projects/*/pipelines").always().reply(answer);
    story.reviewer.approves(&story.mr).await.unwrap();
    let outcome =
        async || story.events().await.into_iter().find(|it| it["type"] == "notification" || it["type"] == "reaped");
    assert_eq!(story.until("the grace to end", outcome).await["type"], "notification");
    assert!(story.call_to_the_owner().await.contains("insufficient_granular_scope"));
    story.settle().await;
    assert_eq!(story.issue.view().state, State::Opened);

    refusal.release();
    story.ends_merged().await;
}

#[tokio::test]
async fn a_targets_pipeline_that_could_not_start_is_not_done_and_sends_no_agent() {
    let story = Story::green(plan_where("fix-pipeline", [summing_up("Not my doing")])).await;
    story.pinard.set_verified(false);
    story.reviewer.approves(&story.mr).await.unwrap();

    assert_eq!((story.ending().await.as_str(), story.later_tasks().len()), (MERGED_BUT_RED, 0));
    assert!(story.call_to_the_owner().await.contains("Identity verification is required"));
}
