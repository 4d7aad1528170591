//! Runs that end another way than by their own merge, and runs side by side.

use pinard_sim::{Role, State, Turn, sample};
use serde_json::json;

use super::{BRANCH, Story, by_pinard, replying};
use crate::world::{Plan, RUN, World};

const OPENING: &str = "/projects/*/merge_requests";

#[tokio::test]
async fn a_closed_merge_request_discards_its_issue() {
    let story = Story::green(Plan::default()).await;
    story.reviewer.closes(&story.mr).await.unwrap();

    assert_eq!(story.ending().await, "its merge request was closed");
    let issue = story.issue.view();
    assert_eq!((issue.state, issue.assignees, issue.labels), (State::Opened, vec![], vec!["pinard:discarded".into()]));
    assert!(story.project.tip(BRANCH).is_some());
}

#[tokio::test]
async fn a_merge_request_that_is_merged_between_a_kill_at_its_creation_and_the_restart_is_followed_to_the_end() {
    let world = World::new().await;
    let created = world.gitlab.on("POST", OPENING).hang_after();
    let mut story = Story::opened_in(world).await;
    story.reaches(&created).await;
    story.kill().await;
    story.green_mr().await;
    story.owner.merges(&story.mr).await.unwrap();
    story.gitlab.idle().await;
    story.start().await;

    story.ends_merged().await;
    assert_eq!((story.project.merge_requests().len(), story.project.branches()), (1, vec!["main".into()]));
    assert_eq!(story.events_of("main_pipeline_passed").await.len(), 1);
}

#[tokio::test]
async fn a_stop_during_an_outage_leaves_no_merge_request_behind() {
    let world = World::new().await;
    let outage = world.gitlab.on("POST", OPENING).always().reply(503);
    world.owners_issue().await;
    world.reaches(&outage).await;
    world.aoc(&["stop", RUN]).await.succeeds();
    world.run_shows(RUN, "state", "stopped").await;
    outage.release();

    world.settle().await;
    world.until("the outbox to give up", async || world.status().await["problems"][0].is_null().then_some(())).await;
    assert_eq!(world.project.merge_requests().len(), 0);
}

#[tokio::test]
async fn issues_1_and_12_and_merge_requests_with_one_number_in_two_projects_are_never_confused() {
    let own_file = Turn::bash("echo 1 > $BABYSITTER_RUN_ID");
    let script = World::script()
        .task("implement", [own_file, Turn::submit(json!({"title": "Add a file", "summary": "One."}))])
        .task("address-review", [Turn::bash("echo 2 >> $BABYSITTER_RUN_ID"), replying("Done.")]);
    let mut world = World::not_started(Plan { script, ..Plan::default() }).await;
    let labels = world.gitlab.add_project("cellar/labels", sample::FILES).await.unwrap();
    for person in [&world.owner, &world.reviewer, &world.pinard] {
        labels.add_member(person, Role::Developer);
    }
    let vignes = world.home.read("vignes.yaml") + "  labels: {repo: cellar/labels}\n";
    world.home.write("vignes.yaml", &vignes);
    world.start().await;
    let (alice, bob, pricing) = (&world.owner, &world.reviewer, &world.project);
    for project in std::iter::repeat_n(pricing, 12).chain([&labels]) {
        alice.opens_issue(project, "Add a file", "Please").await.unwrap();
    }
    let mut work = vec![];
    for (project, iid, mr) in [(pricing, 1, 1), (pricing, 12, 2), (&labels, 1, 1)] {
        let issue = project.issue(iid).unwrap();
        alice.assigns(&issue, &world.pinard).await.unwrap();
        work.push((issue, world.until("its merge request", async || project.merge_request(mr)).await));
    }

    bob.starts_thread(&work[2].1, "Add a line").await.unwrap();
    world.run_shows(RUN, "waiting_for", "an approval").await;
    world.approve_and_finish(&work[0].1, &work[0].0).await;
    world.settle().await;
    let outcomes: Vec<_> =
        work.iter().map(|(issue, mr)| (issue.view().state, by_pinard(mr.view().comments()).len())).collect();
    assert_eq!(outcomes, [(State::Closed, 0), (State::Opened, 0), (State::Opened, 1)]);
    assert_eq!(["pricing-swe-1", "pricing-swe-12"].map(|run| pricing.file("main", run)), [Some("1\n".into()), None]);
    assert_eq!(labels.file("pinard/labels-swe-1", "labels-swe-1").unwrap(), "1\n2\n");
    world.run_shows("pricing-swe-12", "waiting_for", "an approval").await;
}
