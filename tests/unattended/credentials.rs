//! Tokens and keys that die while the daemon runs.

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use serde_json::Value;

use super::{answering, is_answered, next_mr, opening, problems_with};
use crate::world::{Plan, World};

const ENV: &str = "../.config/pinard/env";
const NOTIFY: &str = "notify: {command: 'cat >>notified'}";

/// Waits for the first with these words, and gives all of them.
async fn notified(world: &World, words: &str) -> Vec<Value> {
    let lines = async || {
        let text = std::fs::read_to_string(world.home.path("notified")).ok()?;
        Some(text.lines().filter(|it| it.contains(words)).flat_map(serde_json::from_str).collect::<Vec<_>>())
            .filter(|it| !it.is_empty())
    };
    world.until(words, lines).await
}

#[tokio::test]
async fn a_token_is_warned_of_and_a_dead_one_is_one_event_and_is_renewed_in_the_env_file_though_it_was_exported() {
    let mut world = opening(Plan { script: answering([]), settings: NOTIFY, ..Plan::default() }).await;
    let soon = Timestamp::now().to_zoned(TimeZone::UTC).date() + 10.days();
    let old = world.pinard.with_token(&["api"], Some(soon));
    world.home.set("PINARD_GITLAB_TOKEN", old.token());
    world.start().await;
    let mr = next_mr(&world).await;
    let warning = format!("the token in PINARD_GITLAB_TOKEN expires on {soon}");
    assert_eq!(notified(&world, &warning).await.len(), 1);
    assert!(world.aoc(&["status"]).await.stdout.contains(&format!("warning: {warning}")));

    old.revoke_token();
    problems_with(&world.home, "does not work").await;
    world.reviewer.comments_on(&mr, "Why?").await.unwrap();
    world.home.write(ENV, &format!("PINARD_GITLAB_TOKEN={}\n", world.pinard.token()));
    is_answered(&world, &mr).await;
    world.settle().await;
    assert_eq!(notified(&world, "does not work").await.len(), 1);
    assert_eq!(world.status().await["needs"].to_string().matches("token").count(), 0);

    // The dead one is still exported.
    world.kill().await;
    world.start().await;
    world.polls(1).await;
    assert_eq!(world.events_of("process_failed").await.len(), 0);
}

#[tokio::test]
async fn a_dead_model_key_is_one_event_and_holds_the_runs_until_the_env_file_has_a_new_one() {
    let mut world = opening(Plan { script: answering([]), settings: NOTIFY, ..Plan::default() }).await;
    world.start().await;
    let mrs = [next_mr(&world).await, next_mr(&world).await];
    world.model.renew_key("made-up-new-key");
    for mr in &mrs {
        world.reviewer.comments_on(mr, "Why?").await.unwrap();
        world.run_shows(&format!("pricing-open-{}", mr.iid()), "waiting_for", "refused the API key").await;
    }
    world.home.write(ENV, "MODEL_KEY=made-up-new-key\n");
    for mr in &mrs {
        is_answered(&world, mr).await;
    }

    // The dead one is still exported.
    world.kill().await;
    world.start().await;
    let third = next_mr(&world).await;
    world.reviewer.comments_on(&third, "Why?").await.unwrap();
    is_answered(&world, &third).await;
    assert_eq!(notified(&world, "refused the API key").await.len(), 1);
    assert_eq!(world.events_of("process_failed").await.len(), 0);
}
