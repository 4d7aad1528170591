//! The ways from the daemon to GitLab and its repositories: SSH, TLS, proxies, and git at an address of its own.

mod contents;
mod front;
mod ssh;
mod submodules;
mod web;

use std::{fs, os::unix::fs::PermissionsExt};

use pinard_sim::{Script, Turn, sample};
use serde_json::json;

use crate::world::{RUN, World};

/// The model's change is what this command does.
fn implementing(command: &str) -> Script {
    let result = json!({"title": "Add notes", "summary": "They explain the prices."});
    sample::script().task("implement", [Turn::bash(command), Turn::submit(result)])
}

/// Writes credentials.yaml anew, with these keys under `gitlab`.
fn set_gitlab(world: &World, keys: &str) {
    world.home.write("../.config/pinard/credentials.yaml", &format!("owner: alice\ngitlab: {{{keys}}}\n"));
}

/// Puts a script in the place of a program, for a daemon that has not started yet. `$real` is that program.
async fn wrap(world: &mut World, program: &str, script: &str) {
    let real = world.home.sh(&format!("command -v {program}")).await;
    let file = format!("../bin/{program}");
    world.home.write(&file, &format!("#!/bin/sh\nreal='{}'\n{script}\n", real.trim()));
    fs::set_permissions(world.home.path(file), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:{}", world.home.root().display(), world.home.variables["PATH"]);
    world.home.set("PATH", &path);
}

async fn merge_an_issue(world: &World) {
    let issue = world.owners_issue().await;
    world.approve_and_finish(&world.green_mr().await, &issue).await;
}

/// Waits until the run's status has `text` anywhere, and gives that status.
async fn run_says(world: &World, text: &str) -> String {
    let says = async || Some(world.status().await.to_string()).filter(|it| it.contains(RUN) && it.contains(text));
    world.until(&format!("the status to say: {text}"), says).await
}
