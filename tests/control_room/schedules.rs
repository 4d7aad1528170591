//! Schedules.

use std::time::Duration;

use pinard_types::{Clock, EventKind, ManualClock, action::Action};
use serde_json::json;

use crate::{
    broker::assert_has,
    world::{Clocked, Plan, World, eventually},
};

const HOUR: Duration = Duration::from_hours(1);

#[tokio::test]
async fn the_commands_keep_comments_and_a_schedule_starts_its_run_once() {
    let world = World::new().await;
    world.home.write("schedules.yaml", "# Our chores\nschedules:\n");
    let add = async |name, cron| {
        world
            .aoc(&["schedule", "add", name, "--project", "pricing", "--cron", cron, "--process", "count", "--once"])
            .await
    };
    world.home.write("vignes/pricing/processes/count.js", include_str!("../processes/count.js"));
    assert_has(&add("wrong", "daily").await.fails_with(2), "is not a cron expression");
    add("soon", "* * * * * *").await.succeeds();

    let gate = world.until("its run", async || world.events_of("breakpoint").await.pop()).await;
    let listed = world.until("the firing", async || {
        let listed = world.aoc(&["schedule", "list", "--json"]).await.succeeds().json()["schedules"][0].take();
        listed["next"].is_null().then_some(listed)
    });
    assert_eq!(listed.await["last_run"], gate["run"]);
    world.aoc(&["schedule", "remove", "soon"]).await.succeeds();
    assert_eq!(world.home.read("schedules.yaml"), "# Our chores\nschedules:\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn missed_firings_are_caught_up_with_once_and_one_that_would_overlap_is_reported() {
    let world = World::not_started(Plan::default()).await;
    world.home.write(
        "schedules.yaml",
        "schedules:\n  dawn: {project: pricing, cron: 0 6 * * *, timezone: Asia/Tokyo, process: count}",
    );
    let clock = ManualClock::new("2027-01-01T12:00Z".parse().unwrap());
    let start = async || Clocked::start(&world.home, &clock, |_| Some(include_str!("../processes/count.js"))).await;
    // The daemon looks each second, and may only just be beginning its wait when the clock moves.
    let next_is = async |daemon: &Clocked, time: &str| {
        let probe = async || {
            clock.advance(Duration::from_secs(1));
            let listed = daemon.control.act(Action::GetSchedules(Default::default())).await.unwrap();
            (listed["schedules"][0]["next"] == time).then_some(())
        };
        assert!(eventually(probe).await.is_some(), "{time} is not next at {}", clock.now());
    };
    let daemon = start().await;
    clock.advance(8 * HOUR);
    next_is(&daemon, "2027-01-01T21:00:00Z").await;
    let store = rusqlite::Connection::open(world.home.path(".state/state.db")).unwrap();
    eventually(async || store.prepare("SELECT 1 FROM schedules").unwrap().exists([]).unwrap().then_some(()))
        .await
        .unwrap();
    daemon.stop().await;

    clock.advance(72 * HOUR);
    let daemon = start().await;
    next_is(&daemon, "2027-01-04T21:00:00Z").await;
    clock.advance(2 * HOUR);
    next_is(&daemon, "2027-01-05T21:00:00Z").await;

    let runs = daemon.control.status().await.unwrap().runs;
    assert_eq!(json!(runs.iter().map(|run| &run.id).collect::<Vec<_>>()), json!(["pricing-dawn-20270101-210000"]));
    let events = daemon.control.events(0, Duration::ZERO).await.unwrap().events;
    let reports: Vec<_> = events.iter().filter(|it| it.kind == EventKind::Notification).map(|it| &it.message).collect();
    assert_eq!(
        reports,
        [&format!("The schedule dawn skipped its firing of 2027-01-04T21:00:00Z, since {} has not ended", runs[0].id)]
    );
    daemon.stop().await;
}
