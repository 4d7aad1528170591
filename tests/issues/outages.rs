//! GitLab is unwell, or the token stops working, while a run is at work.

use std::sync::atomic::{AtomicI64, Ordering};

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use pinard_sim::{CannedReply, Latch, Options, Turn};
use serde_json::json;

use crate::world::{Estate, Plan, RUN};

/// An estate whose run is held in `implement`, just before it needs GitLab again.
async fn at_work(gitlab: fn(&mut Options)) -> (Estate, Latch) {
    let mid_task = Latch::new();
    let result = Turn::submit(json!({"title": "Add notes", "summary": "Notes."})).held_by(&mid_task);
    let script = Estate::script().task("implement", [Turn::write("NOTES.md", "Notes\n"), result]);
    let estate = Estate::with(Plan { script, gitlab, ..Plan::default() }).await;
    estate.owners_issue().await;
    estate.reaches(&mid_task).await;
    (estate, mid_task)
}

async fn status_says(estate: &Estate, words: &str) -> String {
    let problem = async || {
        let problems = estate.status().await["problems"].take();
        problems.as_array()?.iter().filter_map(|it| it.as_str()).find(|it| it.contains(words)).map(str::to_owned)
    };
    estate.until(&format!("status to say {words:?}"), problem).await
}

async fn the_run_needs_gitlab(estate: &Estate, mid_task: &Latch) {
    mid_task.release();
    estate.until("the push", async || estate.journal(RUN).starts().contains(&"open-mr").then_some(())).await;
}

async fn nothing_is_lost(estate: &Estate) {
    estate.run_shows(RUN, "waiting_for", "an approval").await;
    estate.settle().await;
    assert_eq!(estate.model.tasks(), ["analyze-work", "implement"]);
    assert!(estate.status_note(&estate.project.issues()[0]).contains("Merge request: !1"));
    assert_eq!(estate.status().await["problems"], json!([]));
}

async fn an_outage_is_waited_out(reply: CannedReply, why: &str) {
    let (estate, mid_task) = at_work(|_| {}).await;
    let outage = estate.gitlab.on("*", "**").always().reply(reply);
    the_run_needs_gitlab(&estate, &mid_task).await;
    let meanwhile = estate.assigned_issue(&estate.reviewer, "Assigned meanwhile").await;
    assert!(!status_says(&estate, why).await.contains('<'));

    outage.release();
    nothing_is_lost(&estate).await;
    assert_eq!(estate.said_on(&meanwhile).len(), 1);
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
    let (mut estate, mid_task) = at_work(|_| {}).await;
    estate.polls(2).await;
    estate.gitlab.on("GET", "/issues").reply(CannedReply::status(429).retry_after(3600));
    status_says(&estate, "rate limit").await;
    let requests = estate.gitlab.requests().len();
    the_run_needs_gitlab(&estate, &mid_task).await;
    estate.stop().await;
    let since = &estate.gitlab.requests()[requests..];
    assert!(since.is_empty(), "{since:#?}");

    estate.start().await;
    nothing_is_lost(&estate).await;
}

#[tokio::test]
async fn work_waits_for_a_new_token_when_one_is_revoked_and_when_one_expires() {
    static DAYS_AHEAD: AtomicI64 = AtomicI64::new(0);
    let days = |count: i64| SignedDuration::from_hours(24 * count);
    let (mut estate, mid_task) = at_work(|options| {
        let ahead = || SignedDuration::from_hours(24 * DAYS_AHEAD.load(Ordering::Relaxed));
        options.now = std::sync::Arc::new(move || Timestamp::now() + ahead());
    })
    .await;
    let renew = async |estate: &mut Estate, lasts| {
        let last_day = (Timestamp::now() + days(lasts)).to_zoned(TimeZone::UTC).date();
        let token = estate.pinard.with_token(&["api"], Some(last_day));
        estate.stop().await;
        estate.home.set("PINARD_GITLAB_TOKEN", token.token());
        estate.start().await;
    };
    estate.pinard.revoke_token();
    the_run_needs_gitlab(&estate, &mid_task).await;
    assert!(status_says(&estate, "the token in PINARD_GITLAB_TOKEN does not work").await.contains("make a new one"));
    renew(&mut estate, 2).await;
    nothing_is_lost(&estate).await;

    DAYS_AHEAD.store(3, Ordering::Relaxed);
    status_says(&estate, "expired").await;
    estate.reviewer.approves(&estate.green_mr().await).await.unwrap();
    renew(&mut estate, 30).await;
    estate.run_shows(RUN, "ending", "its change is merged").await;
}
