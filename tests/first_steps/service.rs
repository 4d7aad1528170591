//! The daemon in the background.

use std::fs;

use rustix::process::{Pid, Signal, getsid, kill_process};
use serde_json::Value;

use super::Background;
use crate::world::{Plan, World};

async fn daemon(world: &World, verb: &str) -> Value {
    world.aoc(&["daemon", verb, "--json"]).await.succeeds().json()
}

fn pid(state: &Value) -> Pid {
    Pid::from_raw(state["pid"].as_i64().unwrap() as i32).unwrap()
}

#[tokio::test]
async fn the_daemon_starts_restarts_and_stops() {
    let world = World::not_started(Plan::default()).await;
    let _daemon = Background(&world.home);
    assert!(world.aoc(&["daemon", "status"]).await.fails_with(1).contains("`aoc daemon start`"));

    let started = world.aoc(&["daemon", "start", "--json"]).await.succeeds();
    assert!(started.stderr.contains("warning: the sandbox is off for pricing"), "{started:?}");
    let first = started.json();
    assert_eq!(first["ready"], true);
    assert_eq!(getsid(Some(pid(&first))), Ok(pid(&first)), "it has left the terminal's session");
    assert_eq!(daemon(&world, "start").await, first);

    let second = daemon(&world, "restart").await;
    assert_ne!(second["pid"], first["pid"]);
    assert_eq!(daemon(&world, "status").await, second);

    assert_eq!(daemon(&world, "stop").await["running"], false);
    assert_eq!(world.home.read("logs/daemon.log").matches("stopped; unfinished runs go on").count(), 2);
    assert_eq!(world.status().await["daemon"], false);
    assert_eq!(daemon(&world, "stop").await["running"], false);
}

#[tokio::test]
async fn a_start_that_fails_gives_the_daemons_own_error() {
    let mut world = World::not_started(Plan::default()).await;
    world.home.set("PINARD_GITLAB_TOKEN", "not-the-token");
    let _daemon = Background(&world.home);
    let error = world.aoc(&["daemon", "start"]).await.fails_with(2);
    assert_eq!(error, world.aoc(&["daemon"]).await.fails_with(2));
    assert!(world.home.read("logs/daemon.log").contains("ERROR the token in PINARD_GITLAB_TOKEN does not work"));
}

#[tokio::test]
async fn a_restart_with_a_broken_file_leaves_the_daemon_running() {
    let world = World::not_started(Plan::default()).await;
    let _daemon = Background(&world.home);
    let (first, settings) = (daemon(&world, "start").await, world.home.read("vignes.yaml"));
    world.home.edit("vignes.yaml", "250ms", "soon");
    assert!(world.aoc(&["daemon", "restart"]).await.fails_with(2).contains("is not a duration"));
    assert_eq!(daemon(&world, "status").await, first);
    world.home.write("vignes.yaml", &settings);
}

#[tokio::test]
async fn a_daemon_in_the_background_sees_edits_of_the_env_file() {
    let mut world = World::not_started(Plan::default()).await;
    let key = world.home.variables.remove("MODEL_KEY").unwrap();
    world.home.write("../.config/pinard/env", &format!("MODEL_KEY={key}\n"));
    let _daemon = Background(&world.home);
    daemon(&world, "start").await;
    world.home.write("../.config/pinard/env", "");
    let misses_key = async || world.status().await["problems"].to_string().contains("key is missing").then_some(());
    world.until("the key to be missed", misses_key).await;
}

#[tokio::test]
async fn the_number_that_a_killed_daemon_left_is_never_signalled() {
    let world = World::not_started(Plan::default()).await;
    let _daemon = Background(&world.home);
    kill_process(pid(&daemon(&world, "start").await), Signal::KILL).unwrap();
    world.until("its end", async || (world.aoc(&["daemon", "status"]).await.code == 1).then_some(())).await;

    let mut heir = world.home.program("sleep", &["600"]).spawn().unwrap();
    world.home.write(".state/daemon.pid", &heir.id().unwrap().to_string());
    daemon(&world, "stop").await;
    assert_eq!(daemon(&world, "start").await["ready"], true);
    assert_eq!(heir.try_wait().unwrap(), None);
    heir.kill().await.unwrap();
}

#[tokio::test]
async fn a_full_log_is_rotated_and_the_oldest_one_goes() {
    let world = World::not_started(Plan::default()).await;
    let _daemon = Background(&world.home);
    (1..=4).for_each(|age| world.home.write(&format!("logs/daemon.log.{age}"), &format!("was {age}")));
    fs::File::create(world.home.path("logs/daemon.log")).unwrap().set_len(10 << 20).unwrap();
    daemon(&world, "start").await;

    assert_eq!(fs::read_dir(world.home.path("logs")).unwrap().count(), 5);
    assert_eq!([2, 3, 4].map(|age| world.home.read(&format!("logs/daemon.log.{age}"))), ["was 1", "was 2", "was 3"]);
    assert_eq!(fs::metadata(world.home.path("logs/daemon.log.1")).unwrap().len(), 10 << 20);
    assert!(world.home.read("logs/daemon.log").contains("watching 1 vigne"));
}

#[tokio::test]
async fn the_status_comes_from_the_database_if_the_daemon_ends_while_it_is_asked() {
    let world = World::not_started(Plan::default()).await;
    let _daemon = Background(&world.home);
    daemon(&world, "start").await;
    let mut address: Value = serde_json::from_str(&world.home.read(".state/control.json")).unwrap();
    daemon(&world, "stop").await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    address["url"] = format!("http://{}", listener.local_addr().unwrap()).into();
    world.home.write(".state/control.json", &address.to_string());

    for args in [&["status"][..], &["status", "--json"]] {
        let lock = fs::File::open(world.home.path(".state/daemon.lock")).unwrap();
        lock.lock().unwrap();
        let end = async {
            let _unanswered = listener.accept().await.unwrap();
            lock.unlock().unwrap();
        };
        let (ran, ()) = tokio::join!(world.aoc(args), end);
        assert_eq!(ran.succeeds().stdout, world.aoc(args).await.succeeds().stdout);
    }
}
