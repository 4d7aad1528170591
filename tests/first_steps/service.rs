//! The daemon in the background.

use std::fs;

use rustix::process::{Pid, Signal, getsid, kill_process};
use serde_json::Value;

use super::Background;
use crate::world::{Estate, Plan};

async fn daemon(estate: &Estate, verb: &str) -> Value {
    estate.aoc(&["daemon", verb, "--json"]).await.succeeds().json()
}

fn pid(state: &Value) -> Pid {
    Pid::from_raw(state["pid"].as_i64().unwrap() as i32).unwrap()
}

#[tokio::test]
async fn the_daemon_starts_restarts_and_stops() {
    let estate = Estate::not_started(Plan::default()).await;
    let _daemon = Background(&estate.home);
    assert!(estate.aoc(&["daemon", "status"]).await.fails_with(1).contains("`aoc daemon start`"));

    let started = estate.aoc(&["daemon", "start", "--json"]).await.succeeds();
    assert!(started.stderr.contains("warning: the sandbox is off for pricing"), "{started:?}");
    let first = started.json();
    assert_eq!(first["ready"], true);
    assert_eq!(getsid(Some(pid(&first))), Ok(pid(&first)), "it has left the terminal's session");
    assert_eq!(daemon(&estate, "start").await, first);

    let second = daemon(&estate, "restart").await;
    assert_ne!(second["pid"], first["pid"]);
    assert_eq!(daemon(&estate, "status").await, second);

    assert_eq!(daemon(&estate, "stop").await["running"], false);
    assert_eq!(estate.home.read("logs/daemon.log").matches("stopped; unfinished runs go on").count(), 2);
    assert_eq!(estate.status().await["daemon"], false);
    assert_eq!(daemon(&estate, "stop").await["running"], false);
}

#[tokio::test]
async fn a_start_that_fails_gives_the_daemons_own_error() {
    let mut estate = Estate::not_started(Plan::default()).await;
    estate.home.set("PINARD_GITLAB_TOKEN", "not-the-token");
    let _daemon = Background(&estate.home);
    let error = estate.aoc(&["daemon", "start"]).await.fails_with(2);
    assert_eq!(error, estate.aoc(&["daemon"]).await.fails_with(2));
    assert!(estate.home.read("logs/daemon.log").contains("ERROR the token in PINARD_GITLAB_TOKEN does not work"));
}

#[tokio::test]
async fn a_restart_with_a_broken_file_leaves_the_daemon_running() {
    let estate = Estate::not_started(Plan::default()).await;
    let _daemon = Background(&estate.home);
    let (first, settings) = (daemon(&estate, "start").await, estate.home.read("vignes.yaml"));
    estate.home.edit("vignes.yaml", "250ms", "soon");
    assert!(estate.aoc(&["daemon", "restart"]).await.fails_with(2).contains("is not a duration"));
    assert_eq!(daemon(&estate, "status").await, first);
    estate.home.write("vignes.yaml", &settings);
}

#[tokio::test]
async fn a_daemon_in_the_background_sees_edits_of_the_env_file() {
    let mut estate = Estate::not_started(Plan::default()).await;
    let key = estate.home.variables.remove("MODEL_KEY").unwrap();
    estate.home.write("../.config/pinard/env", &format!("MODEL_KEY={key}\n"));
    let _daemon = Background(&estate.home);
    daemon(&estate, "start").await;
    estate.home.write("../.config/pinard/env", "");
    let misses_key = async || estate.status().await["problems"].to_string().contains("key is missing").then_some(());
    estate.until("the key to be missed", misses_key).await;
}

#[tokio::test]
async fn the_number_that_a_killed_daemon_left_is_never_signalled() {
    let estate = Estate::not_started(Plan::default()).await;
    let _daemon = Background(&estate.home);
    kill_process(pid(&daemon(&estate, "start").await), Signal::KILL).unwrap();
    estate.until("its end", async || (estate.aoc(&["daemon", "status"]).await.code == 1).then_some(())).await;

    let mut heir = estate.home.program("sleep", &["600"]).spawn().unwrap();
    estate.home.write(".state/daemon.pid", &heir.id().unwrap().to_string());
    daemon(&estate, "stop").await;
    assert_eq!(daemon(&estate, "start").await["ready"], true);
    assert_eq!(heir.try_wait().unwrap(), None);
    heir.kill().await.unwrap();
}

#[tokio::test]
async fn a_full_log_is_rotated_and_the_oldest_one_goes() {
    let estate = Estate::not_started(Plan::default()).await;
    let _daemon = Background(&estate.home);
    (1..=4).for_each(|age| estate.home.write(&format!("logs/daemon.log.{age}"), &format!("was {age}")));
    fs::File::create(estate.home.path("logs/daemon.log")).unwrap().set_len(10 << 20).unwrap();
    daemon(&estate, "start").await;

    assert_eq!(fs::read_dir(estate.home.path("logs")).unwrap().count(), 5);
    assert_eq!([2, 3, 4].map(|age| estate.home.read(&format!("logs/daemon.log.{age}"))), ["was 1", "was 2", "was 3"]);
    assert_eq!(fs::metadata(estate.home.path("logs/daemon.log.1")).unwrap().len(), 10 << 20);
    assert!(estate.home.read("logs/daemon.log").contains("watching 1 vigne"));
}
