//! Editing the settings while the daemon runs.

use pinard_sim::{Latch, ModelServer, State, Turn, sample};

use crate::{
    broker::{assert_has, implementing},
    world::{Estate, Plan, RUN},
};

fn edit(estate: &Estate, old: &str, new: &str) {
    let text = estate.home.read("vignes.yaml");
    assert_has(&text, old);
    estate.home.write("vignes.yaml", &text.replace(old, new));
}

async fn problem(estate: &Estate, part: &str) -> String {
    let is_it = |problem: &&str| problem.contains(part);
    let found = async || {
        estate.status().await["problems"].as_array()?.iter().filter_map(|it| it.as_str()).find(is_it).map(str::to_owned)
    };
    estate.until("a problem", found).await
}

async fn no_problem(estate: &Estate) {
    estate.until("no problem", async || estate.status().await["problems"][0].is_null().then_some(())).await;
}

#[tokio::test]
async fn an_edit_is_in_force_without_a_restart_and_spares_the_task_in_hand() {
    let mid_task = Latch::new();
    let script = implementing([Turn::write("NOTES.md", "Notes\n").held_by(&mid_task)]);
    let estate = Estate::with(Plan { script, auto_merge: false, ..Plan::default() }).await;
    let issue = estate.owners_issue().await;
    estate.reaches(&mid_task).await;

    edit(&estate, "auto_merge: false", "auto_merge: true");
    estate.until("the edit", async || estate.log().contains("the edited settings are in force").then_some(())).await;
    mid_task.release();
    estate.approve_and_finish(&estate.green_mr().await, &issue).await;
    assert_eq!(estate.model.tasks(), ["analyze-work", "implement"]);
}

#[tokio::test]
async fn a_broken_edit_is_reported_and_the_old_settings_go_on_working() {
    let estate = Estate::new().await;
    edit(&estate, "auto_merge: true", "auto_merge: perhaps");
    assert_has(&problem(&estate, "the old ones stay in force").await, "vignes.yaml:2:13: expected true or false");
    let issue = estate.owners_issue().await;
    estate.approve_and_finish(&estate.green_mr().await, &issue).await;

    edit(&estate, "perhaps", "false");
    no_problem(&estate).await;
}

#[tokio::test]
async fn a_new_vigne_is_watched_and_an_old_one_cannot_become_another_project() {
    let estate = Estate::new().await;
    let other = estate.gitlab.add_project("cellar/labels", sample::FILES).await.unwrap();
    other.add_member(&estate.owner, pinard_sim::Role::Maintainer);
    other.add_member(&estate.pinard, pinard_sim::Role::Developer);
    estate.owners_issue().await;
    estate.green_mr().await;

    edit(&estate, sample::PROJECT, "cellar/labels");
    problem(&estate, "give that one a new vigne name").await;
    edit(&estate, "cellar/labels", sample::PROJECT);
    estate.aoc(&["add", "vigne", "labels", "--repo", "cellar/labels"]).await.succeeds();
    estate.owner.assigns(&estate.owner.opens_issue(&other, "Notes", "").await.unwrap(), &estate.pinard).await.unwrap();
    estate.until("its merge request", async || other.merge_requests().pop()).await;
}

#[tokio::test]
async fn a_new_token_and_a_fixed_model_take_effect_by_themselves() {
    let mut estate = Estate::not_started(Plan::default()).await;
    let (first, model) =
        (estate.pinard.with_token(&["api"], None), ModelServer::start(Estate::script()).await.unwrap());
    let keys = |token: &str, key: &str| format!("PINARD_GITLAB_TOKEN={token}\nMODEL_KEY={key}\n");
    estate.home.variables.retain(|name, _| name != "PINARD_GITLAB_TOKEN" && name != "MODEL_KEY");
    estate.home.write("../.config/pinard/env", &keys(first.token(), "wrong"));
    estate.start().await;
    let issue = estate.owners_issue().await;
    estate.run_shows(RUN, "waiting_for", "refused the API key").await;
    first.revoke_token();
    problem(&estate, "does not work").await;

    edit(&estate, estate.model.url(), model.url());
    estate.home.write("../.config/pinard/env", &keys(estate.pinard.token(), model.api_key()));
    estate.approve_and_finish(&estate.green_mr().await, &issue).await;
    assert_eq!((issue.view().state, model.tasks().len()), (State::Closed, 2));
    no_problem(&estate).await;
}

#[tokio::test]
async fn another_gitlab_or_account_takes_a_restart() {
    let estate = Estate::new().await;
    let file = "../.config/pinard/credentials.yaml";
    let credentials = estate.home.read(file);
    estate.home.write(file, &credentials.replace(estate.gitlab.url(), estate.model.url()));
    problem(&estate, "GitLab's address cannot change while the daemon runs").await;

    estate.home.write("../.config/pinard/env", &format!("OTHER={}\n", estate.reviewer.token()));
    estate.home.write(file, &format!("{credentials}  token_env: OTHER\n"));
    problem(&estate, "the bot's account cannot change while the daemon runs").await;
}

#[tokio::test]
async fn a_vigne_keeps_its_name_and_its_project_whatever_becomes_of_the_projects_path() {
    let mut estate = Estate::new().await;
    estate.owners_issue().await;
    estate.green_mr().await;

    edit(&estate, " pricing:", " prices:");
    problem(&estate, "which it would repeat as prices; call it pricing again").await;
    estate.stop().await;
    assert_has(&estate.aoc(&["daemon"]).await.fails_with(2), "call it pricing again");
    edit(&estate, " prices:", " pricing:");

    estate.project.rename("cellar/prices");
    let heir = estate.gitlab.add_project(sample::PROJECT, sample::FILES).await.unwrap();
    heir.add_member(&estate.pinard, pinard_sim::Role::Developer);
    edit(&estate, sample::PROJECT, "cellar/prices");
    estate.start().await;
    estate.owners_issue().await;
    estate.run_shows("pricing-swe-2", "waiting_for", "an approval").await;
    edit(&estate, "cellar/prices", sample::PROJECT);
    problem(&estate, "give that one a new vigne name").await;
}

#[tokio::test]
async fn an_edit_that_removes_a_vigne_takes_effect_by_itself_once_its_runs_have_ended() {
    let estate = Estate::new().await;
    let other = estate.gitlab.add_project("cellar/labels", sample::FILES).await.unwrap();
    other.add_member(&estate.pinard, pinard_sim::Role::Developer);
    estate.owners_issue().await;
    estate.green_mr().await;

    let text = estate.home.read("vignes.yaml").replace(sample::PROJECT, "cellar/labels");
    estate.home.write("vignes.yaml", &text.replace(" pricing:", " labels:"));
    problem(&estate, "its run pricing-swe-1 has not ended").await;
    estate.aoc(&["stop", RUN]).await.succeeds();
    estate.until("the edit", async || estate.log().contains("the edited settings are in force").then_some(())).await;
}
