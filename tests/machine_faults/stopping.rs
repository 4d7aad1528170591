//! SIGTERM while GitLab does not answer.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::world::{Plan, World};

#[tokio::test]
async fn sigterm_is_clean_while_gitlab_hangs_at_the_start_in_a_push_and_in_a_write() {
    let mut world = World::not_started(Plan::default()).await;
    let sign_in = world.gitlab.on("GET", "/user").hang_before();
    let mut starting = world.home.command(&["daemon"]).stderr(Stdio::null()).spawn().unwrap();
    sign_in.reached().await;
    kill_process(Pid::from_raw(starting.id().unwrap().cast_signed()).unwrap(), Signal::TERM).unwrap();
    assert_eq!(starting.wait().await.unwrap().code(), Some(0));

    let push = world.gitlab.on_push().hang_before();
    let opening = world.gitlab.on("POST", "/projects/*/merge_requests").hang_after();
    world.owners_issue().await;
    for hanging in [push, opening] {
        world.start().await;
        world.reaches(&hanging).await;
        world.stop().await;
    }
    world.start().await;
    world.run_shows(crate::world::RUN, "waiting_for", "an approval").await;
    assert_eq!(world.model.tasks(), ["analyze-work", "implement"]);
}
