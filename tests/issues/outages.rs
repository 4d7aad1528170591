//! GitLab is unwell, or the token stops working, while a run is at work.

use std::sync::atomic::{AtomicI64, Ordering};

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use pinard_sim::{CannedReply, Latch, Options, Turn};
use serde_json::json;

use crate::world::{Plan, RUN, World};

/// A world whose run is held in `implement`, just before it needs GitLab again.
async fn at_work(gitlab: fn(&mut Options)) -> (World, Latch) {
    let mid_task = Latch::new();
    let result = Turn::submit(json!({"title": "Add notes", "summary": "Notes."})).held_by(&mid_task);
    let script = World::script().task("implement", [Turn::write("NOTES.md", "Notes\n"), result]);
    let world = World::with(Plan { script, gitlab, ..Plan::default() }).await;
    world.owners_issue().await;
    world.reaches(&mid_task).await;
    (world, mid_task)
}

async fn status_says(world: &World, words: &str) -> String {
    let problem = async || {
        let problems = world.status().await["problems"].take();
        problems.as_array()?.iter().filter_map(|it| it.as_str()).find(|it| it.contains(words)).map(str::to_owned)
    };
    world.until(&format!("status to say {words:?}"), problem).await
}

async fn the_run_needs_gitlab(world: &World, mid_task: &Latch) {
    mid_task.release();
    world.until("the push", async || world.journal(RUN).starts().contains(&"open-mr").then_some(())).await;
}

async fn nothing_is_lost(world: &World) {
    world.run_shows(RUN, "waiting_for", "an approval").await;
    world.settle().await;
    assert_eq!(world.model.tasks(), ["analyze-work", "implement"]);
    assert!(world.status_note(&world.project.issues()[0]).contains("Merge request: !1"));
    assert_eq!(world.status().await["problems"], json!([]));
}

async fn an_outage_is_waited_out(reply: CannedReply, why: &str) {
    let (world, mid_task) = at_work(|_| {}).await;
    let outage = world.gitlab.on("*", "**").always().reply(reply);
    the_run_needs_gitlab(&world, &mid_task).await;
    let meanwhile = world.assigned_issue(&world.reviewer, "Assigned meanwhile").await;
    assert!(!status_says(&world, why).await.contains('<'));

    outage.release();
    nothing_is_lost(&world).await;
    assert_eq!(world.said_on(&meanwhile).len(), 1);
}

#[tokio::test]
async fn a_429_with_no_retry_after_is_waited_out() {
    an_outage_is_waited_out(CannedReply::status(429), "rate limit").await;
}

#[tokio::test]
async fn a_proxys_502_page_is_waited_out() {
    an_outage_is_waited_out(CannedReply::status(502).html(), "502: Bad Gateway").await;
}

#[tokio::test]
async fn one_retry_after_holds_back_every_caller() {
    let (mut world, mid_task) = at_work(|_| {}).await;
    world.polls(2).await;
    world.gitlab.on("GET", "/issues").reply(CannedReply::status(429).retry_after(3600));
    status_says(&world, "rate limit").await;
    let requests = world.gitlab.requests().len();
    the_run_needs_gitlab(&world, &mid_task).await;
    world.stop().await;
    let since = &world.gitlab.requests()[requests..];
    assert!(since.is_empty(), "{since:#?}");

    world.start().await;
    nothing_is_lost(&world).await;
}

#[tokio::test]
async fn work_waits_for_a_new_token_when_one_is_revoked_and_when_one_expires() {
    static DAYS_AHEAD: AtomicI64 = AtomicI64::new(0);
    let days = |count: i64| SignedDuration::from_hours(24 * count);
    let (mut world, mid_task) = at_work(|options| {
        let ahead = || SignedDuration::from_hours(24 * DAYS_AHEAD.load(Ordering::Relaxed));
        options.now = std::sync::Arc::new(move || Timestamp::now() + ahead());
    })
    .await;
    let renew = async |world: &mut World, lasts| {
        let last_day = (Timestamp::now() + days(lasts)).to_zoned(TimeZone::UTC).date();
        let token = world.pinard.with_token(&["api"], Some(last_day));
        world.stop().await;
        world.home.set("PINARD_GITLAB_TOKEN", token.token());
        world.start().await;
    };
    world.pinard.revoke_token();
    the_run_needs_gitlab(&world, &mid_task).await;
    assert!(status_says(&world, "the token in PINARD_GITLAB_TOKEN does not work").await.contains("make a new one"));
    renew(&mut world, 2).await;
    nothing_is_lost(&world).await;

    DAYS_AHEAD.store(3, Ordering::Relaxed);
    status_says(&world, "expired").await;
    world.reviewer.approves(&world.green_mr().await).await.unwrap();
    renew(&mut world, 30).await;
    world.run_shows(RUN, "ending", "its change is merged").await;
}
