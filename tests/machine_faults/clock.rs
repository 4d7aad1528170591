//! The daemon's clock is set forwards and back, while GitLab's stays right.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use pinard_sim::{CannedReply, Script, Turn};
use pinard_types::{
    Clock, ManualClock,
    action::{Action, Collect},
};
use serde_json::json;

use crate::world::{Clocked, Plan, RUN, World, eventually};

const WORK: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const work = defineTask('work', () => ({ kind: 'agent', agent: { prompt: 'Work', outputSchema: { type: 'object' } } }));
export const process = (inputs, ctx) => ctx.task(work);";

/// Lets time pass until the status says `text`, for much less long than the clock is ever set back.
async fn soon_shows(daemon: &Clocked, clock: &ManualClock, text: &str) {
    let mut steps = 0..3000;
    let shown = eventually(async || {
        let status = daemon.control.status().await.unwrap();
        let shows = json!(status).to_string().contains(text);
        steps.next().filter(|_| !shows).inspect(|_| clock.advance(Duration::from_secs(2)));
        shows.then_some(())
    });
    assert!(shown.await.is_some(), "waited in vain for {text}: {:#?}", daemon.control.status().await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_clock_set_back_prolongs_no_pause_and_one_set_forwards_ages_no_run() {
    let script = Script::new().task("work", [Turn::errors(usize::MAX, 402, None)]);
    let world = World::not_started(Plan { script, ..Plan::default() }).await;
    let (clock, back) = (ManualClock::new(Timestamp::now()), SignedDuration::from_hours(-5));
    world.owners_issue().await;
    let daemon = Clocked::start(&world.home, &clock, |_| Some(WORK)).await;
    let waits =
        async || daemon.control.status().await.unwrap().runs.pop()?.waiting_for.filter(|it| it.contains("quota"));
    eventually(waits).await.unwrap();

    world.gitlab.on("GET", "/issues").reply(CannedReply::status(429).retry_after(60));
    soon_shows(&daemon, &clock, "rate limit").await;
    clock.jump(back);
    world.model.set_script(Script::new().task("work", [Turn::submit(json!({}))]));
    soon_shows(&daemon, &clock, "\"completed\"").await;
    world.owners_issue().await;
    soon_shows(&daemon, &clock, "pricing-swe-2").await;

    clock.jump(SignedDuration::from_hours(366 * 24));
    let collect = async |args| daemon.control.act(Action::Collect(args)).await.unwrap()["runs"].take();
    let could_go = eventually(async || {
        clock.advance(Duration::from_secs(2));
        (collect(Collect { dry_run: true, older_than_seconds: Some(0) }).await[0]["id"] == RUN).then_some(())
    });
    could_go.await.unwrap();
    assert_eq!(collect(Collect::default()).await, json!([]));
    assert!(world.journal(RUN).result().is_some());
    daemon.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_is_given_time_to_land_from_the_end_of_its_request_however_long_that_hung() {
    let (world, clock) = (World::not_started(Plan::default()).await, ManualClock::new(Timestamp::now()));
    let issue = world.reviewer.opens_issue(&world.project, "Add notes", "").await.unwrap();
    world.reviewer.assigns(&issue, &world.pinard).await.unwrap();
    let note = world.gitlab.on("POST", "/projects/*/issues/*/notes").hang_before();
    let daemon = Clocked::start(&world.home, &clock, |_| Some(WORK)).await;
    note.reached().await;
    clock.advance(Duration::from_secs(20));
    daemon.stop().await;

    let (gone_at, daemon) = (clock.now(), Clocked::start(&world.home, &clock, |_| Some(WORK)).await);
    let posted = eventually(async || {
        clock.advance(Duration::from_millis(100));
        issue.view().comments().len().eq(&1).then(|| clock.now())
    });
    assert!(posted.await.unwrap().duration_since(gone_at) >= SignedDuration::from_secs(5));
    daemon.stop().await;
}
