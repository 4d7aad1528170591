//! Makes the archive of a release: `cargo test --test stories -- --ignored freeze_the_formats`.

use std::path::Path;

use pinard_sim::{Latch, ModelServer, Turn};
use rustix::process::Signal;
use serde_json::{Map, json};

use super::*;
use crate::world::fleet::{Machine, Nats};

const ANSWERED: &str = "pricing-answer-1";

#[tokio::test]
#[ignore = "needs nats-server; it writes an archive if this version has none"]
async fn freeze_the_formats_at_scale() {
    let archive = format!("{FOLDER}/{}.tar.gz", env!("CARGO_PKG_VERSION"));
    if Path::new(&archive).exists() {
        return opens_and_resumes(&archive).await;
    }
    let (nats, latch) = (Nats::start().await, Latch::new());
    let answering = script().task("answer", [Turn::submit(json!({"answer": "In the notes."}))]);
    let plan = Plan { script: answering, settings: "retention: forever\nlimits: {workers: 0}", ..Plan::default() };
    let mut world = World::on(&nats, plan, "").await;
    world.home.edit("vignes.yaml", "models: {", "models: {prices: {scripted: {input: 2, output: 10}}, ");
    let _worker = nats.worker(&world, "cellar", "--label gpu").await;
    let issues = open_issues(&world).await;
    let assign = async |index: usize| world.reviewer.assigns(&issues[index], &world.pinard).await.unwrap();
    let aoc = async |line: &str| world.aoc(&line.split('|').collect::<Vec<_>>()).await.succeeds();

    assign(0).await;
    world.approve_and_finish(&world.green_mr().await, &issues[0]).await;
    world.owner.comments_on(&issues[0], "@pinard where are the prices explained?").await.unwrap();
    world.run_shows(ANSWERED, "state", "completed").await;
    assign(1).await;
    world.run_shows(IN_REVIEW, "waiting_for", "approval").await;

    let held = script().task("implement", [Turn::bash("true").held_by(&latch)]);
    let (bobs_model, mut home) = (ModelServer::start(held.clone()).await.unwrap(), nats.home_of("bob"));
    home.set("OPENAI_API_KEY", bobs_model.api_key());
    home.set("OPENAI_BASE_URL", &bobs_model.base_url());
    aoc("capsule|offer|--issue|3").await;
    let mut bob = Machine::start(home, "capsule fund work/pricing/3 --tokens 1M");
    bob.says("Waiting for the owner's").await;
    aoc("capsule|accept|work/pricing/3|bob").await;
    world.reaches(&latch).await;
    bob.signal(Signal::INT);
    bob.end().await.succeeds();
    world.run_shows(UNFUNDED, "waiting_for", "an accepted funder").await;

    world.home.write("vignes/pricing/processes/stages.js", include_str!("../processes/stages.js"));
    assign(5).await;
    aoc("spawn|--project|pricing|--issue|5|--process|stages").await;
    world.run_shows(AT_A_GATE, "waiting_for", "comment").await;
    world.owner.comments_on(&issues[4], "@pinard there is more to add").await.unwrap();
    world.run_shows(AT_A_GATE, "waiting_for", "Files:").await;
    aoc("memory|add|Prices are in cents|Never use floats.|--project|pricing").await;
    aoc("schedule|add|leap|--project|pricing|--cron|0 3 29 2 *|--process|hello").await;
    world.settle().await;

    world.model.set_script(held);
    assign(3).await;
    world.until("the last task", async || (latch.arrivals() == 2).then_some(())).await;
    let capsules = show(&world, "capsule list").await;
    world.kill().await;

    let mut commands = Map::new();
    let runs = [MERGED, ANSWERED, IN_REVIEW, UNFUNDED, ON_A_WORKER, AT_A_GATE].map(|run| format!("runs show {run}"));
    for command in ["events", "memory list", "memory search floats", "status"].map(String::from).into_iter().chain(runs)
    {
        commands.insert(command.clone(), show(&world, &command).await);
    }
    commands["status"][0].as_object_mut().unwrap().retain(|key, _| !key.ends_with("_today"));
    let last_id = world.stranger.comments_on(&issues[0], "The end").await.unwrap().view().notes[0].id;
    world.home.write(SHOWN, &format!("{:#}", json!({"commands": commands, "capsules": capsules, "last_id": last_id})));
    let sim = world.project.git_dir();
    world.home.sh(&format!("git -C '{}' bundle create -q \"$PWD/gitlab.bundle\" --branches", sim.display())).await;
    // A schedule would fire on some later day, so only what the database remembers of it is kept.
    let files = format!("{SHOWN} gitlab.bundle parcelles .state/state.db .state/mirrors");
    world.home.sh(&format!("tar -czf '{archive}' --numeric-owner {files}")).await;
    opens_and_resumes(&archive).await;
}
