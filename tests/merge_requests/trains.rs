//! Joining the project's merge train, and following it.

use pinard_sim::{Change, Discussable, Edition, State, Turn, Work};
use serde_json::Value;

use super::{Story, plan_where, replying, summing_up, world_with_files};
use crate::world::{Plan, RUN};

/// NOTES.md does not go with RIVAL, until there is an index.
const CI: &str = "check: {script: ['test ! -e RIVAL || test -e INDEX.md'], only: [merge_requests]}";
const JOIN: &str = "/projects/*/merge_trains/merge_requests/*";

/// A green merge request, in a project whose trains stand still.
async fn at_the_station(plan: Plan) -> Story {
    let plan = Plan { gitlab: |options| options.edition = Edition::Ee, ..plan };
    let world = world_with_files(plan, &[(".gitlab-ci.yml", CI)]).await;
    world.project.configure(|it| (it.merge_pipelines_enabled, it.merge_trains_enabled) = (true, true));
    world.gitlab.hold(Work::Trains);
    let story = Story::opened_in(world).await;
    story.waits_for("an approval").await;
    story
}

impl Story {
    fn rides(&self) -> usize {
        self.gitlab.history().iter().filter(|event| matches!(event.change, Change::JoinedTrain { .. })).count()
    }

    /// Waits until it is on the train for the `nth` time.
    async fn boards(&self, nth: usize) {
        let has_gone = async || (self.rides() == nth || self.mr.view().state == State::Merged).then_some(());
        self.until("the merge request to join the train", has_gone).await;
        assert_eq!(self.rides(), nth, "it was merged past the train");
    }

    async fn leaves_the_train(&self) {
        self.until("the car to be gone", async || self.mr.view().car.is_none().then_some(())).await;
    }
}

#[tokio::test]
async fn the_train_is_joined_once_though_the_reply_is_lost_and_the_daemon_killed() {
    let mut story = at_the_station(Plan::default()).await;
    let reply = story.gitlab.on("POST", JOIN).hang_after();
    story.reviewer.approves(&story.mr).await.unwrap();
    story.boards(1).await;
    story.kill().await;
    reply.release();
    story.start().await;
    story.stays_open_for("the merge train").await;

    story.gitlab.release(Work::Trains);
    story.ends_merged().await;
    assert_eq!((story.rides(), story.events_of("auto_merged").await.len()), (1, 1));
}

#[tokio::test]
async fn the_train_is_left_when_a_condition_stops_holding_or_the_run_is_stopped() {
    let story = at_the_station(plan_where("address-review", [replying("It is.")])).await;
    story.reviewer.approves(&story.mr).await.unwrap();
    story.boards(1).await;
    let thread = story.reviewer.starts_thread(&story.mr, "Wait, is this safe?").await.unwrap();
    story.leaves_the_train().await;
    story.reply_in(&thread).await;
    story.reviewer.resolves(&thread).await.unwrap();
    story.boards(2).await;

    story.aoc(&["stop", RUN]).await.succeeds();
    story.leaves_the_train().await;
    story.gitlab.release(Work::Trains);
    story.settle().await;
    assert_eq!(story.mr.view().state, State::Opened);
}

#[tokio::test]
async fn a_car_that_a_person_takes_off_the_train_stays_off_and_one_that_a_runner_fails_joins_again() {
    let story = at_the_station(Plan::default()).await;
    story.reviewer.approves(&story.mr).await.unwrap();
    story.boards(1).await;
    let cancel = format!("{}/cancel_merge_when_pipeline_succeeds", story.mr.api_path());
    assert_eq!(story.owner.api("POST", &cancel, Value::Null).await.0, 201);
    story.stays_open_for("a new approval, since alice took it off the merge train").await;

    story.gitlab.fail_next_job("runner_interrupted");
    story.gitlab.release(Work::Trains);
    story.bob_approves_again().await;
    story.ends_merged().await;
    assert_eq!((story.rides(), story.later_tasks().len()), (3, 0));
}

#[tokio::test]
async fn a_car_that_a_runner_fails_joins_again_in_a_project_that_wants_a_green_pipeline() {
    let story = at_the_station(Plan::default()).await;
    story.project.configure(|it| it.only_allow_merge_if_pipeline_succeeds = true);
    story.reviewer.approves(&story.mr).await.unwrap();
    story.boards(1).await;
    story.gitlab.fail_next_job("runner_interrupted");
    story.gitlab.release(Work::Trains);
    story.ends_merged().await;
    assert_eq!((story.rides(), story.later_tasks().len()), (2, 0));
}

#[tokio::test]
async fn a_trains_red_pipeline_goes_to_an_agent_that_has_the_target_in_its_worktree() {
    let fix = [Turn::bash("cp RIVAL INDEX.md"), summing_up("Add the index")];
    let story = at_the_station(plan_where("fix-pipeline", fix)).await;
    story.main_gets("RIVAL", "Rival\n").await;
    story.reviewer.approves(&story.mr).await.unwrap();
    story.boards(1).await;
    story.gitlab.release(Work::Trains);
    story.branch_gets("INDEX.md", "Rival\n").await;
    assert!(
        story.last_prompt().contains("The merge train's pipeline") && story.last_prompt().contains("test ! -e RIVAL")
    );
    story.stays_open_for("an approval").await;

    story.bob_approves_again().await;
    story.ends_merged().await;
    assert_eq!(story.rides(), 2);
}
