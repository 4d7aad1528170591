//! A GitHub App as the bot.

use pinard_sim::{Turn, sample};
use pinard_types::ItemRef;
use serde_json::json;

use crate::world::{
    Team, World,
    forge::{ALICE, BOB, CAROL, PINARD, SimulatedGitHub, TestForge},
};

async fn team() -> Team<SimulatedGitHub> {
    let (github, app) = SimulatedGitHub::with_app(&SimulatedGitHub::PERMISSIONS).await;
    let mut team = Team::not_started(github, World::script()).await;
    super::sign_in_as(&app, &mut team.home, team.forge.url());
    team.start().await;
    team
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn its_label_passes_the_gate_as_an_assignment_does() {
    let team = team().await;
    let issue = team.opens_issue(CAROL, sample::ISSUE_TITLE, sample::ISSUE_DESCRIPTION).await;
    let (item, on) = (team.issue_ref(issue), ItemRef::Issue(issue));
    team.person(BOB).labels(&item, "pinard").await.unwrap();
    team.bot_says(on, "`@pinard approve`", 1).await;
    assert!(team.model.tasks().is_empty());

    team.person(ALICE).unlabels(&item, "pinard").await.unwrap();
    team.person(ALICE).labels(&item, "pinard").await.unwrap();
    let mr = team.mr_whose_ci(true).await;
    let author = team.sample.project.commits(&mr.head).swap_remove(0).author_email;
    assert_eq!(author, format!("{}+pinard[bot]@users.noreply.127.0.0.1", team.sample.pinard.id()));
    assert!(team.approves(BOB, mr.number).await);
    team.home.until("the issue to be closed", async || (!team.issue(issue).await.is_open).then_some(())).await;
    assert_eq!(team.mrs().await[0].merged_by.as_deref(), Some(PINARD));
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn a_mention_starts_its_work_and_taking_the_label_off_stops_it() {
    let team = team().await;
    team.polls().await;
    let issue = team.opens_issue(ALICE, sample::ISSUE_TITLE, sample::ISSUE_DESCRIPTION).await;
    team.comments(ALICE, ItemRef::Issue(issue), "@pinard please fix this").await;
    team.waits_for("an approval").await;
    assert!(team.issue(issue).await.labels.contains(&"pinard".into()));

    team.person(ALICE).unlabels(&team.issue_ref(issue), "pinard").await.unwrap();
    let reaped = async || team.home.events().await.into_iter().find(|event| event["type"] == "reaped");
    let reaped = team.home.until("the end of the run", reaped).await;
    assert!(reaped["message"].as_str().unwrap().contains("unassigned"), "{reaped}");
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn a_task_can_neither_take_its_label_off_nor_give_it_to_another_issue() {
    let (team, issues) = (team().await, format!("repos/{}/issues", sample::PROJECT));
    let turns = [
        Turn::call("update_issue", json!({"remove_labels": ["Pinard"]})),
        Turn::bash(&format!("aoc api {issues} -f title=More -f labels=pinard")),
        Turn::write("NOTES.md", "Notes\n"),
        Turn::submit(json!({"title": "Add notes", "summary": "They explain the prices."})),
    ];

    team.model.set_script(World::script().task("implement", turns));
    let issue = team.opens_issue(ALICE, sample::ISSUE_TITLE, sample::ISSUE_DESCRIPTION).await;
    team.person(ALICE).labels(&team.issue_ref(issue), "pinard").await.unwrap();
    assert_eq!(team.mr_whose_ci(true).await.number, issue + 1);
    let told = team.model.conversations().pop().unwrap().tool_results;
    assert!(told[..2].iter().all(|it| it.contains("the label pinard") && it.contains("only a person")), "{told:#?}");
}
