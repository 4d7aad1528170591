//! `repo: group/*`, and adding and removing vignes.

use pinard_sim::{Project, Role, sample};

use crate::world::{
    Plan, Team, World,
    forge::{ALICE, Gitea, TestForge},
};

const WAIT: &str =
    "export async function process(inputs, ctx) { await ctx.breakpoint({ question: `In ${inputs.repo}?` }); }";

async fn add(world: &World, path: &str) -> Project {
    world.gitlab.add_project(path, &[("README.md", "Hello")]).await.unwrap()
}

async fn assign(world: &World, project: &Project) {
    world.owner.assigns(&world.owner.opens_issue(project, "Work", "").await.unwrap(), &world.pinard).await.unwrap();
}

async fn logs(world: &World, words: &str) {
    world.until(words, async || world.log().contains(words).then_some(())).await;
}

#[tokio::test]
async fn a_group_covers_its_projects_as_they_come_and_go_but_for_those_excluded() {
    let mut world = World::not_started(Plan::default()).await;
    world.gitlab.add_group_member("acme", &world.pinard, Role::Developer);
    world.gitlab.add_group_member("acme", &world.owner, Role::Maintainer);
    let (api, legacy, old) =
        (add(&world, "acme/api").await, add(&world, "acme/legacy/a").await, add(&world, "acme/old").await);
    for project in [&api, &legacy, &old] {
        assign(&world, project).await;
    }
    old.configure(|settings| settings.archived = true);
    let before = world.home.read("vignes.yaml");
    for repo in ["acme/none", "nobody/*"] {
        assert!(
            world
                .aoc(&["add", "vigne", "x", "--repo", repo])
                .await
                .fails_with(2)
                .contains(&format!("cannot see {repo}"))
        );
    }
    let added = world.aoc(&["add", "vigne", "acme", "--repo", "acme/*", "--exclude", "legacy"]).await.succeeds();
    assert!(added.stdout.contains("covers 1 of the group's 3 project(s)"), "{added:?}");
    world.home.write("vignes/acme/processes/swe.js", WAIT);
    let doctor = world.aoc(&["doctor"]).await.stdout;
    assert!(doctor.contains("acme/* covers: acme-api\n") && !doctor.contains("acme-api: role"), "{doctor}");
    assert!(doctor.contains(" of 2 vigne(s) are well"), "{doctor}");

    world.start().await;
    world.run_shows("acme-api-swe-1", "waiting_for", "In acme/api?").await;
    let web = add(&world, "acme/apps/web").await;
    assign(&world, &web).await;
    world.run_shows("acme-apps-web-swe-1", "waiting_for", "In acme/apps/web?").await;
    web.rename("acme/site");
    logs(&world, "a group now covers acme-apps-web (acme/site)").await;
    world.polls(2).await;
    assert_eq!(world.status().await["runs"].as_array().unwrap().len(), 2);

    assert!(world.aoc(&["remove", "vigne", "acme"]).await.fails_with(1).contains("aoc stop acme-api-swe-1"));
    assert!(world.aoc(&["remove", "vigne", "acme-api"]).await.fails_with(2).contains("`exclude`"));
    world.home.edit("vignes.yaml", "legacy", "legacy, site");
    logs(&world, "the edited settings are in force").await;
    assign(&world, &web).await;
    let is_held = async || world.status().await["issues"].to_string().contains("acme/site is excluded").then_some(());
    world.until("the second issue to wait", is_held).await;
    for run in ["acme-api-swe-1", "acme-apps-web-swe-1"] {
        world.aoc(&["stop", run]).await.succeeds();
        world.run_shows(run, "state", "stopped").await;
    }
    world.settle().await;
    api.configure(|settings| settings.archived = true);
    logs(&world, "no group covers acme-api (acme/api) any more").await;
    world.aoc(&["remove", "vigne", "acme"]).await.succeeds();
    assert_eq!(world.home.read("vignes.yaml"), before);
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn an_organisation_on_a_real_gitea_is_a_group() {
    let mut team = Team::not_started(Gitea::start().await, sample::script()).await;
    for name in ["private", "old"] {
        team.add_repository(name, true, &[]).await;
    }
    team.server.api(ALICE, "PATCH", "repos/cellar/old", serde_json::json!({"archived": true})).await;
    team.home.edit("vignes.yaml", "pricing: {repo: cellar/pricing", "all: {repo: cellar/*");
    team.home.write("vignes/all/processes/swe.js", WAIT);
    let doctor = team.home.aoc(&["doctor"]).await.stdout;
    assert!(doctor.contains("cellar/* covers: all-pricing, all-private\n"), "{doctor}");
    team.start().await;
    team.owners_issue().await;
    team.home.run_shows("all-pricing-swe-1", "waiting_for", "In cellar/pricing?").await;
}
