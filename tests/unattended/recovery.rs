//! Old backups, and a state that is lost.

use pinard_sim::{
    Latch, Turn,
    sample::{self, review},
};
use pinard_types::ItemRef;
use serde_json::json;

use super::{answering, asks_before_opening, is_answered, next_mr, opening};
use crate::world::{
    Plan, Team, World,
    forge::{ALICE, BOB, TestForge},
};

/// Each merge request's head, and how many comments the bot has under each item.
async fn traces<F: TestForge>(team: &Team<F>, items: &[ItemRef]) -> (Vec<String>, Vec<usize>, usize) {
    let (mut heads, mut comments) = (vec![], vec![]);
    for mr in team.mrs().await {
        heads.push(team.tip(&mr.branch).await.unwrap());
    }
    for item in items {
        comments.push(team.bots_comments(*item).await.len());
    }
    (heads, comments, team.model.tasks().len())
}

async fn rests<F: TestForge>(team: &Team<F>, run: &str) {
    team.home.run_shows(run, "waiting_for", "an approval").await;
    team.polls().await;
}

pub async fn an_old_backup_and_a_lost_state_give_no_second_merge_request_note_or_push<F: TestForge>() {
    let latch = Latch::new();
    let implement = [
        Turn::write("NOTES.md", "Notes\n").held_by(&latch),
        Turn::submit(json!({"title": "Add notes", "summary": "Notes"})),
    ];
    let script = answering([Turn::bash("echo More >>NOTES.md")]).task("implement", implement);
    let mut team = Team::<F>::new(script).await;
    let backup = async |team: &Team<F>, name| team.home.aoc(&["backup", name]).await.succeeds();
    backup(&team, "../empty").await;
    let issue = team.owners_issue().await;
    team.home.until("the work", async || (latch.arrivals() > 0).then_some(())).await;
    backup(&team, "../at-work").await;
    latch.release();
    rests(&team, "pricing-swe-1").await;
    backup(&team, "../opened").await;
    let mr = team.mr_whose_ci(true).await;
    team.comments_on_line(BOB, mr.number, "NOTES.md", 1, "Say more").await;
    team.bot_says(ItemRef::Mr(mr.number), "Done.", 1).await;
    team.pushes(BOB, &mr.branch, "bob.txt", "By bob\n").await;
    team.mr_whose_ci(true).await;
    team.resolves(BOB, mr.number).await;
    rests(&team, "pricing-swe-1").await;
    let items = [ItemRef::Issue(issue), ItemRef::Mr(mr.number)];
    let before = traces(&team, &items).await;
    assert!(team.home.aoc(&["restore", "../opened"]).await.fails_with(2).contains("stop it first"));

    for backup in [Some("../at-work"), Some("../opened"), Some("../empty"), None] {
        team.kill().await;
        match backup {
            Some(file) => _ = team.home.aoc(&["restore", file]).await.succeeds(),
            None => _ = team.home.sh("rm -rf .state parcelles").await,
        }
        team.start().await;
        let taken_up = async || {
            team.home.status().await["runs"]
                .as_array()?
                .iter()
                .find(|run| run["process"] == "tend" && run["id"] != "pricing-swe-1")
                .cloned()
        };
        let run = team.home.until("a run that takes it up", taken_up).await;
        rests(&team, run["id"].as_str().unwrap()).await;
        assert_eq!(traces(&team, &items).await, before, "after {backup:?}\n{}", team.home.log());
    }

    team.comments_on_line(BOB, mr.number, "bob.txt", 1, "And more").await;
    team.bot_says(ItemRef::Mr(mr.number), "Done.", 2).await;
    team.resolves(BOB, mr.number).await;
    team.approve_and_finish(issue).await;
    assert_eq!(team.file("main", "NOTES.md").await.unwrap(), "Notes\nMore\nMore\n");
    assert_eq!(team.file("main", "bob.txt").await.unwrap(), "By bob\n");
}

pub async fn a_review_is_not_made_again_after_a_restore_and_a_new_question_is_answered<F: TestForge>() {
    let answers = |words: &str| sample::script().task("answer", [Turn::submit(json!({"answer": words}))]);
    let mut team = Team::<F>::new(answers("The first.")).await;
    let mr = team.opens_mr(BOB, review::BRANCH, "main", review::FILE).await;
    let items = [ItemRef::Mr(mr), ItemRef::Issue(team.opens_issue(BOB, "Prices", "").await)];
    team.polls().await;
    team.home.aoc(&["backup", "../before"]).await.succeeds();
    team.asks_the_bot_to_review(ALICE, mr).await;
    team.comments(ALICE, items[1], "@pinard why is that?").await;
    team.bot_says(items[0], "I have reviewed", 1).await;
    team.bot_says(items[1], "The first.", 1).await;
    team.polls().await;
    let before = traces(&team, &items).await;

    team.kill().await;
    team.home.aoc(&["restore", "../before"]).await.succeeds();
    team.start().await;
    team.polls().await;
    assert_eq!(traces(&team, &items).await, before);
    assert_eq!(team.home.status().await["runs"], json!([]));
    team.model.set_script(answers("The second."));
    team.comments(ALICE, items[1], "@pinard and why that?").await;
    team.bot_says(items[1], "The second.", 1).await;
    team.bot_says(items[1], "The first.", 1).await;
}

#[tokio::test]
async fn a_backup_brings_a_run_with_its_unpushed_work_to_a_new_machine_and_a_broken_one_changes_nothing() {
    let mut world = World::not_started(Plan { vigne: "process: slow", ..Plan::default() }).await;
    world.home.write("vignes/pricing/processes/slow.js", &asks_before_opening());
    world.start().await;
    world.owners_issue().await;
    world.run_shows("pricing-slow-1", "waiting_for", "Go on?").await;
    world.aoc(&["backup", "../saved.tar.gz"]).await.succeeds();
    world.kill().await;

    world.home.sh("head -c -9 ../saved.tar.gz >../cut.tar.gz").await;
    for file in ["../cut.tar.gz", "vignes.yaml"] {
        assert!(world.aoc(&["restore", file]).await.fails_with(2).contains("nothing is changed"));
    }
    assert_eq!(world.status().await["runs"][0]["id"], "pricing-slow-1");
    world.home.sh("find . -mindepth 1 -delete").await;
    world.aoc(&["restore", "../saved.tar.gz"]).await.succeeds();
    world.start().await;
    world.aoc(&["answer", "pricing-slow-1", "Approve"]).await.succeeds();
    let branch = world.green_mr().await.view().source_branch;
    assert_eq!(
        (branch.as_str(), world.project.file(&branch, "pricing-slow-1.txt")),
        ("pinard/pricing-slow-1", Some("work\n".into()))
    );
}

#[tokio::test]
async fn with_no_state_a_stopped_run_stays_stopped_and_people_are_asked_about_a_closed_merge_request() {
    let mut world = opening(Plan { script: answering([]), ..Plan::default() }).await;
    // The audit reads the records that this story loses.
    world.is_audited = false;
    world.start().await;
    let (_, closed) = (next_mr(&world).await, next_mr(&world).await);
    world.aoc(&["stop", "pricing-open-1"]).await.succeeds();
    world.settle().await;
    world.kill().await;
    world.home.sh("rm -rf .state parcelles").await;
    world.reviewer.closes(&closed).await.unwrap();

    world.start().await;
    world.settle().await;
    let (status, issue) = (world.status().await, world.project.issue(2).unwrap());
    assert_eq!((&status["runs"], &status["needs"][0]["issue"]), (&json!([]), &json!(2)));
    assert!(issue.view().comments()[1].body.contains("It has left !2, which is closed."));
    world.owner.comments_on(&issue, "@pinard retry").await.unwrap();
    world.run_shows("pricing-open-2-2", "waiting_for", "an approval").await;
    let mr = world.project.merge_request(3).unwrap();
    world.reviewer.comments_on(&mr, "Why?").await.unwrap();
    is_answered(&world, &mr).await;
}

#[tokio::test]
async fn with_no_state_a_run_with_no_issue_files_no_second_issue_and_its_merge_request_can_be_continued() {
    let mut world = opening(Plan { script: answering([]), ..Plan::default() }).await;
    world.is_audited = false;
    let files = super::OPEN.replace("'open_mr'", "'create_issue'");
    world.home.write("vignes/pricing/processes/files.js", &files);
    world.start().await;
    let spawn = async |world: &World, name| {
        world.aoc(&["spawn", "--project", "pricing", "--process", name, "--run-id", name]).await.succeeds();
    };
    spawn(&world, "files").await;
    spawn(&world, "open").await;
    world.run_shows("files", "state", "completed").await;
    world.run_shows("open", "waiting_for", "an approval").await;
    world.kill().await;
    world.home.sh("rm -rf .state parcelles").await;

    world.start().await;
    spawn(&world, "files").await;
    world.run_shows("files", "state", "completed").await;
    assert!(world.project.issue(1).is_some() && world.project.issue(2).is_none());
    let mr = world.project.merge_request(1).unwrap();
    world.owner.comments_on(&mr, "@pinard continue").await.unwrap();
    let is_tended = async || world.status().await["runs"].to_string().contains("an approval").then_some(());
    world.until("the run that goes on", is_tended).await;
    world.reviewer.comments_on(&mr, "Why?").await.unwrap();
    is_answered(&world, &mr).await;
}
