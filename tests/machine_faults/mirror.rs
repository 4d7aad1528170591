//! The mirror is damaged under a run whose work is not pushed.

use super::{RUN, answer, checked, staged};
use crate::world::World;

/// It reads every file of the base commit, which only the mirror has.
const CHECK: &str = "git archive HEAD >/dev/null && cat work.txt";

async fn damage(world: &World, how: &str) {
    world.home.sh(&format!("cd .state/mirrors/pricing.git && chmod -R u+w . && {how}")).await;
}

async fn with_unpushed_work() -> World {
    let mut world = staged(CHECK).await;
    world.start().await;
    world.owners_issue().await;
    checked(&world, 0).await;
    world
}

async fn stop_and_find_the_work(world: &World) {
    world.aoc(&["stop", RUN]).await.succeeds();
    world.run_shows(RUN, "state", "stopped").await;
    assert_eq!(world.unpushed(RUN, "work.txt").await, "unpushed\n");
}

#[tokio::test]
async fn a_mirror_that_is_damaged_under_the_daemon_is_rebuilt_with_nobodys_help() {
    let world = with_unpushed_work().await;
    let blob = "objects/$(git rev-parse origin/main:price.sh | sed 's,..,&/,')";
    let harms = [
        &format!("blob={blob} && test -f $blob && echo junk >$blob"),
        "echo junk >refs/remotes/origin/main && echo junk >packed-refs",
        "git repack -adq && rm -f objects/pack/*.pack",
        "rm -rf ../pricing.git",
    ];
    for (before, harm) in harms.into_iter().enumerate() {
        damage(&world, harm).await;
        answer(&world, "Approve").await;
        checked(&world, before + 1).await;
    }
    assert_eq!(world.events_of("process_failed").await.len(), 0);
    world.home.sh("test -d .state/mirrors/pricing.git.damaged-3/objects").await;
    stop_and_find_the_work(&world).await;
}

#[tokio::test]
async fn work_survives_in_a_mirror_with_a_broken_config_and_in_the_worktree_of_an_emptied_one() {
    let mut world = with_unpushed_work().await;
    world.stop().await;
    damage(&world, &format!("echo '[junk' >config && rm -rf ../../worktrees/{RUN}")).await;
    world.start().await;
    answer(&world, "Approve").await;
    checked(&world, 1).await;

    world.stop().await;
    damage(&world, "rm -rf ./*").await;
    world.start().await;
    stop_and_find_the_work(&world).await;
}

#[tokio::test]
async fn a_stop_keeps_the_work_when_the_mirror_has_its_commit_and_not_its_files() {
    let world = with_unpushed_work().await;
    let blob = "objects/$(echo unpushed | git hash-object --stdin | sed 's,..,&/,')";
    damage(&world, &format!("blob={blob} && test -f $blob && echo junk >$blob")).await;
    stop_and_find_the_work(&world).await;
}
