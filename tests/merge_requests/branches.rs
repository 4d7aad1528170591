//! A target that moves, and people who push to the run's branch.

use pinard_sim::{Latch, MergeMethod, Turn, Work};
use serde_json::json;

use super::{BRANCH, Story, plan_where, replying, summing_up, thinking};
use crate::world::{Plan, World};

#[tokio::test]
async fn a_conflict_with_the_target_goes_to_an_agent_until_no_marker_is_left() {
    let script = World::script()
        .task("resolve-conflict", [summing_up("Nothing yet")])
        .then("resolve-conflict", [Turn::write("NOTES.md", "Theirs\nNotes\n"), summing_up("Keep both")]);
    let story = Story::green(Plan { script, ..Plan::default() }).await;
    story.main_gets("NOTES.md", "Theirs\n").await;
    story.reviewer.approves(&story.mr).await.unwrap();
    story.branch_gets("NOTES.md", "Theirs\nNotes\n").await;
    story.is_held_up_by("an approval of the newest change").await;
    assert_eq!(story.later_tasks(), ["resolve-conflict"; 2]);

    story.bob_approves_again().await;
    story.ends_merged().await;
    assert_eq!(story.events_of("merge_conflict").await.len(), 1);
}

#[tokio::test]
async fn on_a_fast_forward_project_a_needed_rebase_takes_no_model_and_keeps_the_approval() {
    let story = Story::green(Plan::default()).await;
    story.project.configure(|settings| settings.merge_method = MergeMethod::FastForward);
    story.alice_updates_the_mr(json!({"title": "Draft: Add notes"})).await;
    story.reviewer.approves(&story.mr).await.unwrap();
    story.is_held_up_by("the draft to be marked as ready").await;
    story.main_gets("OTHER.md", "Other\n").await;
    story.alice_updates_the_mr(json!({"title": "Add notes"})).await;

    story.ends_merged().await;
    let commits = story.project.commits("main");
    assert_eq!([commits[0].title(), commits[1].title()], ["Add notes", "Move on"]);
    assert_eq!((commits[0].parents.len(), story.later_tasks().len()), (1, 0));
    let passed = story.events_of("main_pipeline_passed").await;
    let on_main = story.project.pipelines().pop().unwrap();
    assert!(on_main.ref_name == "main" && passed.len() == 1 && passed[0]["sha"] == commits[0].sha);
    assert!(passed[0]["url"].as_str().unwrap().ends_with(&format!("/{}", on_main.id)));
}

#[tokio::test]
async fn an_approval_does_not_survive_a_new_target() {
    let world = World::new().await;
    world.gitlab.hold(Work::Jobs);
    let story = Story::opened_in(world).await;
    story.gitlab.idle().await;
    story.reviewer.approves(&story.mr).await.unwrap();
    story.owner.pushes_to(&story.project, "next", &[("OTHER.md", "Other\n")], "Begin next").await.unwrap();
    story.alice_updates_the_mr(json!({"target_branch": "next"})).await;
    story.gitlab.release(Work::Jobs);
    story.is_held_up_by("an approval of the newest change").await;

    story.bob_approves_again().await;
    story.ends_merged().await;
    assert!(story.project.file("next", "NOTES.md").is_some() && story.project.file("main", "NOTES.md").is_none());
}

/// Lets `meanwhile` happen while the agent turns NOTES.md into "Better".
async fn during_the_agents_turn(meanwhile: impl AsyncFnOnce(&Story) -> String) -> (Story, String) {
    let working = Latch::new();
    let script = World::script()
        .task("address-review", [Turn::write("NOTES.md", "Better\n"), thinking(&working), replying("Done.")])
        .then("address-review", [replying("I saw it.")])
        .task("resolve-conflict", [Turn::write("NOTES.md", "Both\n"), summing_up("Keep both")]);
    let story = Story::green(Plan { script, ..Plan::default() }).await;
    let thread = story.reviewer.starts_thread(&story.mr, "Say it better").await.unwrap();
    story.reaches(&working).await;
    let bobs = meanwhile(&story).await;
    working.release();
    story.reply_in(&thread).await;
    assert!(story.project.commits(BRANCH).iter().any(|commit| commit.sha == bobs), "bob's commit is lost");
    (story, bobs)
}

fn titles(story: &Story) -> Vec<String> {
    let mut commits = story.project.commits(BRANCH);
    commits.truncate(commits.len() - story.project.commits("main").len());
    commits.iter().rev().map(|commit| commit.title().into()).collect()
}

#[tokio::test]
async fn a_reviewers_push_during_an_agents_turn_survives_and_the_agent_is_told() {
    let (story, _) = during_the_agents_turn(async |story| story.bob_pushes("MORE", "1\n").await).await;
    assert_eq!(titles(&story), ["Add notes", "Write MORE by hand", "Follow the review"]);

    story.reply_in(&story.reviewer.starts_thread(&story.mr, "Did you see mine?").await.unwrap()).await;
    assert!(story.last_prompt().contains("bob: Write MORE by hand"), "{}", story.last_prompt());
}

#[tokio::test]
async fn a_reviewers_push_that_conflicts_with_the_agents_work_is_resolved() {
    let (story, _) = during_the_agents_turn(async |story| story.bob_pushes("NOTES.md", "Bob's\n").await).await;
    assert_eq!(story.on_branch("NOTES.md").unwrap(), "Both\n");
    assert_eq!(story.later_tasks(), ["address-review", "resolve-conflict"]);
    assert!(story.last_prompt().contains("bob: Write NOTES.md by hand"), "{}", story.last_prompt());
}

#[tokio::test]
async fn a_persons_rewrite_of_the_branch_stands() {
    let reword = async |story: &Story| story.bob_rewrites("git commit -q --amend -m 'Add the notes'").await;
    let (story, _) = during_the_agents_turn(reword).await;
    assert_eq!(titles(&story), ["Add the notes", "Follow the review"]);

    let taken_back = story.bob_rewrites("git reset -q --hard HEAD^").await;
    story.reply_in(&story.reviewer.starts_thread(&story.mr, "I took that back").await.unwrap()).await;
    assert_eq!(story.project.tip(BRANCH), Some(taken_back));
    assert!(story.last_prompt().contains("taken off the branch: Follow the review"), "{}", story.last_prompt());
}

#[tokio::test]
async fn a_rewrite_that_conflicts_with_the_agents_work_does_not_bring_back_what_it_removed() {
    let amend = "echo Censored > NOTES.md && git commit -qa --amend -m 'Add harmless notes'";
    let (story, _) = during_the_agents_turn(async |story| story.bob_rewrites(amend).await).await;
    assert_eq!(story.on_branch("NOTES.md").unwrap(), "Both\n");
    assert!(!titles(&story).contains(&"Add notes".into()), "{:?}", titles(&story));
}

#[tokio::test]
async fn a_branch_with_a_merge_in_it_takes_in_a_moved_target_with_no_model() {
    let story = Story::green(plan_where("resolve-conflict", [])).await;
    story.main_gets("FIRST.md", "1\n").await;
    let merged = story.bob_rewrites("git merge -q --no-edit origin/main").await;
    story.project.configure(|settings| settings.merge_method = MergeMethod::SemiLinear);
    story.main_gets("SECOND.md", "2\n").await;

    story.branch_gets("SECOND.md", "2\n").await;
    assert_eq!((&story.project.commits(BRANCH)[0].parents[0], story.later_tasks().len()), (&merged, 0));
}
