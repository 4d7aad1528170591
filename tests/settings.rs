//! Editing the settings while the daemon runs.

use pinard_sim::{Latch, ModelServer, State, Turn, sample};

use crate::{
    broker::{assert_has, implementing},
    world::{Plan, RUN, World},
};

fn edit(world: &World, old: &str, new: &str) {
    let text = world.home.read("vignes.yaml");
    assert_has(&text, old);
    world.home.write("vignes.yaml", &text.replace(old, new));
}

async fn problem(world: &World, part: &str) -> String {
    let is_it = |problem: &&str| problem.contains(part);
    let found = async || {
        world.status().await["problems"].as_array()?.iter().filter_map(|it| it.as_str()).find(is_it).map(str::to_owned)
    };
    world.until("a problem", found).await
}

async fn no_problem(world: &World) {
    world.until("no problem", async || world.status().await["problems"][0].is_null().then_some(())).await;
}

#[tokio::test]
async fn an_edit_is_in_force_without_a_restart_and_spares_the_task_in_hand() {
    let mid_task = Latch::new();
    let script = implementing([Turn::write("NOTES.md", "Notes\n").held_by(&mid_task)]);
    let world = World::with(Plan { script, auto_merge: false, ..Plan::default() }).await;
    let issue = world.owners_issue().await;
    world.reaches(&mid_task).await;

    edit(&world, "auto_merge: false", "auto_merge: true");
    world.until("the edit", async || world.log().contains("the edited settings are in force").then_some(())).await;
    mid_task.release();
    world.approve_and_finish(&world.green_mr().await, &issue).await;
    assert_eq!(world.model.tasks(), ["analyze-work", "implement"]);
}

#[tokio::test]
async fn a_broken_edit_is_reported_and_the_old_settings_go_on_working() {
    let world = World::new().await;
    edit(&world, "auto_merge: true", "auto_merge: perhaps");
    assert_has(&problem(&world, "the old ones stay in force").await, "vignes.yaml:3:13: expected true or false");
    let issue = world.owners_issue().await;
    world.approve_and_finish(&world.green_mr().await, &issue).await;

    edit(&world, "perhaps", "false");
    no_problem(&world).await;
}

#[tokio::test]
async fn a_new_vigne_is_watched_and_an_old_one_cannot_become_another_project() {
    let world = World::new().await;
    let other = world.gitlab.add_project("cellar/labels", sample::FILES).await.unwrap();
    other.add_member(&world.owner, pinard_sim::Role::Maintainer);
    other.add_member(&world.pinard, pinard_sim::Role::Developer);
    world.owners_issue().await;
    world.green_mr().await;

    edit(&world, sample::PROJECT, "cellar/labels");
    problem(&world, "give that one a new vigne name").await;
    edit(&world, "cellar/labels", sample::PROJECT);
    world.aoc(&["add", "vigne", "labels", "--repo", "cellar/labels"]).await.succeeds();
    world.owner.assigns(&world.owner.opens_issue(&other, "Notes", "").await.unwrap(), &world.pinard).await.unwrap();
    world.until("its merge request", async || other.merge_requests().pop()).await;
}

#[tokio::test]
async fn a_new_token_and_a_fixed_model_take_effect_by_themselves() {
    let mut world = World::not_started(Plan::default()).await;
    let (first, model) = (world.pinard.with_token(&["api"], None), ModelServer::start(World::script()).await.unwrap());
    let keys = |token: &str, key: &str| format!("PINARD_GITLAB_TOKEN={token}\nMODEL_KEY={key}\n");
    world.home.variables.retain(|name, _| name != "PINARD_GITLAB_TOKEN" && name != "MODEL_KEY");
    world.home.write("../.config/pinard/env", &keys(first.token(), "wrong"));
    world.start().await;
    let issue = world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "refused the API key").await;
    first.revoke_token();
    problem(&world, "does not work").await;

    edit(&world, world.model.url(), model.url());
    world.home.write("../.config/pinard/env", &keys(world.pinard.token(), model.api_key()));
    world.approve_and_finish(&world.green_mr().await, &issue).await;
    assert_eq!((issue.view().state, model.tasks().len()), (State::Closed, 2));
    no_problem(&world).await;
}

#[tokio::test]
async fn another_gitlab_or_account_takes_a_restart() {
    let world = World::new().await;
    let file = "../.config/pinard/credentials.yaml";
    let credentials = world.home.read(file);
    world.home.write(file, &credentials.replace(world.gitlab.url(), world.model.url()));
    problem(&world, "GitLab's address cannot change while the daemon runs").await;

    world.home.write("../.config/pinard/env", &format!("OTHER={}\n", world.reviewer.token()));
    world.home.write(file, &format!("{credentials}  token_env: OTHER\n"));
    problem(&world, "the bot's account cannot change while the daemon runs").await;
}

#[tokio::test]
async fn a_vigne_keeps_its_name_and_its_project_whatever_becomes_of_the_projects_path() {
    let mut world = World::new().await;
    world.owners_issue().await;
    world.green_mr().await;

    edit(&world, " pricing:", " prices:");
    problem(&world, "which it would repeat as prices; call it pricing again").await;
    world.stop().await;
    assert_has(&world.aoc(&["daemon"]).await.fails_with(2), "call it pricing again");
    edit(&world, " prices:", " pricing:");

    world.project.rename("cellar/prices");
    let heir = world.gitlab.add_project(sample::PROJECT, sample::FILES).await.unwrap();
    heir.add_member(&world.pinard, pinard_sim::Role::Developer);
    edit(&world, sample::PROJECT, "cellar/prices");
    world.start().await;
    world.owners_issue().await;
    world.run_shows("pricing-swe-2", "waiting_for", "an approval").await;
    edit(&world, "cellar/prices", sample::PROJECT);
    problem(&world, "give that one a new vigne name").await;
}

#[tokio::test]
async fn an_edit_that_removes_a_vigne_takes_effect_by_itself_once_its_runs_have_ended() {
    let world = World::new().await;
    let other = world.gitlab.add_project("cellar/labels", sample::FILES).await.unwrap();
    other.add_member(&world.pinard, pinard_sim::Role::Developer);
    world.owners_issue().await;
    world.green_mr().await;

    let text = world.home.read("vignes.yaml").replace(sample::PROJECT, "cellar/labels");
    world.home.write("vignes.yaml", &text.replace(" pricing:", " labels:"));
    problem(&world, "its run pricing-swe-1 has not ended").await;
    world.aoc(&["stop", RUN]).await.succeeds();
    world.until("the edit", async || world.log().contains("the edited settings are in force").then_some(())).await;
}
