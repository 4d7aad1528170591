//! Nothing waits for a neighbour.

use super::{answering, is_answered, next_mr, opening};
use crate::world::Plan;

#[tokio::test]
async fn a_comment_is_answered_while_other_merge_requests_and_a_fetch_hang() {
    let mut world = opening(Plan { script: answering([]), ..Plan::default() }).await;
    world.start().await;
    let (unreadable, fetching, free) = (next_mr(&world).await, next_mr(&world).await, next_mr(&world).await);
    let route = format!("/projects/*/merge_requests/{}/discussions", unreadable.iid());
    let reading = world.gitlab.on("GET", &route).always().hang_before();
    world.reviewer.comments_on(&unreadable, "Why?").await.unwrap();
    world.reaches(&reading).await;
    let fetch = world.gitlab.on("GET", "**/info/refs").hang_before();
    world.reviewer.comments_on(&fetching, "Why?").await.unwrap();
    world.reaches(&fetch).await;

    world.reviewer.comments_on(&free, "Why?").await.unwrap();
    is_answered(&world, &free).await;
    // Neither has timed out and been tried again.
    assert_eq!((world.model.tasks().len(), reading.arrivals()), (1, 1));
    [reading, fetch].iter().for_each(|latch| latch.release());
    is_answered(&world, &unreadable).await;
    is_answered(&world, &fetching).await;
}
