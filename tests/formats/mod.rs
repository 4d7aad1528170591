//! What each release has stored opens whole, and its runs go on.
//!
//! An archive here is a vignoble as that release left it when it was killed. It is never made again or edited: a change
//! that fails these tests needs a migration.

mod freeze;

use std::fs;

use pinard_sim::{IssueRef, MrRef, Script, State, Turn};
use serde_json::{Value, json};

use crate::world::{Plan, World, audit::Rule};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats");
const SETTINGS: &str = "retention: forever";
/// What the commands gave before the archive was made, by command.
const SHOWN: &str = "shown.json";

const MERGED: &str = "pricing-swe-1";
const IN_REVIEW: &str = "pricing-swe-2";
const UNFUNDED: &str = "pricing-swe-3";
const ON_A_WORKER: &str = "pricing-swe-4";
const AT_A_GATE: &str = "pricing-stages-5";
const ISSUES: usize = 6;

fn script() -> Script {
    let answering = Turn::with(|conversation| {
        Turn::submit(json!({"replies": [{"discussion_id": conversation.discussion_ids()[0], "body": "Because."}]}))
    });
    let result = Turn::submit(json!({"title": "Add notes", "summary": "They explain the prices."}));
    let implement = [Turn::bash("echo Notes >$BABYSITTER_RUN_ID.md"), result];
    World::script().task("implement", implement).task("address-review", [answering])
}

/// All but the last are the owner's, and the last waits for approval.
async fn open_issues(world: &World) -> Vec<IssueRef> {
    let mut issues = vec![];
    for iid in 1..=ISSUES {
        let author = if iid < ISSUES { &world.owner } else { &world.reviewer };
        issues.push(author.opens_issue(&world.project, &format!("Task {iid}"), "As the title says").await.unwrap());
    }
    issues
}

/// Every field of `old` is in `new`, with the same value. A later release may add others.
#[track_caller]
fn assert_kept(old: &Value, new: &Value, path: &str) {
    match (old, new) {
        (Value::Object(old), _) => {
            old.iter().for_each(|(key, old)| assert_kept(old, &new[key], &format!("{path}.{key}")))
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_kept(old, new, path));
        }
        _ => assert_eq!(old, new, "{path}"),
    }
}

async fn show(world: &World, command: &str) -> Value {
    let words: Vec<_> = command.split(' ').chain(["--json"]).collect();
    let text = world.aoc(&words).await.succeeds().stdout;
    text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

/// The simulator keeps nothing, so people and the bot do again what GitLab had seen.
async fn restore_gitlab(world: &World, last_id: u64) -> (Vec<IssueRef>, MrRef) {
    let issues = open_issues(world).await;
    world.project.configure(|settings| settings.protected_branches[0].allow_force_push = true);
    let url = world.url_for(&world.owner);
    world.home.sh(&format!("git clone -q --mirror gitlab.bundle ../copy && git -C ../copy push -qf --all {url}")).await;
    world.pinard.pushes_to(&world.project, "first", &[("first", "")], "Take the first number").await.unwrap();
    let first = world.pinard.opens_mr(&world.project, "first", "main", "Take the first number").await.unwrap();
    world.pinard.closes(&first).await.unwrap();
    world.owner.closes(&issues[0]).await.unwrap();
    for issue in &issues[1..] {
        world.reviewer.assigns(issue, &world.pinard).await.unwrap();
    }
    let mr = world.pinard.opens_mr(&world.project, &format!("pinard/{IN_REVIEW}"), "main", "Add notes").await.unwrap();
    // Ids only rise, and what is new has to be newer than all that the daemon remembers.
    while world.owner.comments_on(&first, "Time passes").await.unwrap().view().notes[0].id <= last_id {}
    (issues, mr)
}

async fn opens_and_resumes(archive: &str) {
    let mut world = World::not_started(Plan { script: script(), settings: SETTINGS, ..Plan::default() }).await;
    // The approvals and the bot's notes are in a history that this GitLab has not had.
    world.excused.extend([Rule::NoUnapprovedRun, Rule::NoNoteLost]);
    world.home.sh(&format!("tar -xzof '{archive}'")).await;
    let shown: Value = serde_json::from_str(&world.home.read(SHOWN)).unwrap();
    for (command, old) in shown["commands"].as_object().unwrap() {
        assert_kept(old, &show(&world, command).await, command);
    }

    let (issues, mr) = restore_gitlab(&world, shown["last_id"].as_u64().unwrap()).await;
    world.start().await;
    assert_kept(&shown["capsules"], &show(&world, "capsule list").await, "capsules");
    let thread = world.reviewer.starts_thread(&mr, "Why?").await.unwrap();
    world.until("the reply", async || thread.view().notes.get(1).map(drop)).await;
    world.reviewer.resolves(&thread).await.unwrap();
    world.settle().await;
    world.approve_and_finish(&mr, &issues[1]).await;

    let branch = format!("pinard/{ON_A_WORKER}");
    world.until("the moved run's push", async || world.project.file(&branch, &format!("{ON_A_WORKER}.md"))).await;
    world.run_shows(UNFUNDED, "waiting_for", "an accepted funder").await;
    world.aoc(&["capsule", "cancel", "work/pricing/3"]).await.succeeds();
    world.run_shows(UNFUNDED, "mr_state", "opened").await;

    world.aoc(&["answer", AT_A_GATE, "approve"]).await.succeeds();
    world.run_shows(AT_A_GATE, "state", "completed").await;
    assert_eq!(world.unpushed(AT_A_GATE, "words.txt").await, "first\nsecond\n");

    world.settle().await;
    let mut tasks = world.model.tasks();
    tasks.sort();
    assert_eq!(tasks, ["address-review", "implement", "implement"], "no finished task may run again");
    // The calls of 0.1.0 have no model on record, and all later ones have.
    let by_model = show(&world, &format!("runs show {IN_REVIEW}")).await[0]["by_model"].take();
    let models: Value = by_model.as_array().unwrap().iter().map(|it| it["model"].clone()).collect();
    assert_eq!(
        models,
        if archive.ends_with("/0.1.0.tar.gz") { json!([null, "scripted"]) } else { json!(["scripted"]) }
    );
    let all = world.aoc(&["status", "--all", "--json"]).await.succeeds().json()["runs"].take();
    let run = all.as_array().unwrap().iter().find(|it| it["id"] == IN_REVIEW);
    assert_eq!(run.unwrap()["tokens"], crate::usage::tokens(&by_model));
    assert_eq!(world.status().await["issues"][0]["iid"], ISSUES);
    assert_eq!((issues[0].view().state, world.journal(MERGED).result().is_some()), (State::Closed, true));
}

#[tokio::test]
async fn what_each_release_stored_reads_as_it_did_and_its_runs_go_on() {
    let files = fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().path().display().to_string());
    let archives: Vec<_> = files.filter(|file| file.ends_with(".tar.gz")).collect();
    assert!(!archives.is_empty());
    for archive in archives {
        opens_and_resumes(&archive).await;
    }
}
