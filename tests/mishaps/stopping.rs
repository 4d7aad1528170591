//! SIGTERM while GitLab does not answer.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::world::{Estate, Plan};

#[tokio::test]
async fn sigterm_is_clean_while_gitlab_hangs_at_the_start_in_a_push_and_in_a_write() {
    let mut estate = Estate::not_started(Plan::default()).await;
    let sign_in = estate.gitlab.on("GET", "/user").hang_before();
    let mut starting = estate.home.command(&["daemon"]).stderr(Stdio::null()).spawn().unwrap();
    sign_in.reached().await;
    kill_process(Pid::from_raw(starting.id().unwrap().cast_signed()).unwrap(), Signal::TERM).unwrap();
    assert_eq!(starting.wait().await.unwrap().code(), Some(0));

    let push = estate.gitlab.on_push().hang_before();
    let opening = estate.gitlab.on("POST", "/projects/*/merge_requests").hang_after();
    estate.owners_issue().await;
    for hanging in [push, opening] {
        estate.start().await;
        estate.reaches(&hanging).await;
        estate.stop().await;
    }
    estate.start().await;
    estate.run_shows(crate::world::RUN, "waiting_for", "an approval").await;
    assert_eq!(estate.model.tasks(), ["analyze-work", "implement"]);
}
