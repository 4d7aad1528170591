//! The disk fills up. It is a small tmpfs that only the daemon's mount namespace has.

use std::{fs, io::Write};

use pinard_sim::IssueRef;

use super::{RUN, WAIT, checked, reaches_check, shows_problem, staged, tally};
use crate::world::World;

const MEBIBYTES: usize = 16;

/// The links lead through /proc, so they work from both sides.
async fn start_on_a_small_disk(world: &mut World) {
    let script = format!(
        "mkdir ~/mount && mount -t tmpfs -o size={MEBIBYTES}m disk ~/mount && disk=/proc/$$/root$HOME/mount && \
         mkdir $disk/.state $disk/parcelles && ln -s $disk/.state $disk/parcelles . && ln -s $disk ~/disk && \
         exec \"$0\" daemon"
    );
    let command = world.home.program("unshare", &["-rm", "sh", "-c", &script, env!("CARGO_BIN_EXE_aoc")]);
    world.start_as(command).await;
}

fn fill(world: &World) {
    let mut filler = fs::File::create(world.home.path("../disk/filler")).unwrap();
    let error = filler.write_all(&vec![1; MEBIBYTES << 20]).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
}

fn free(world: &World) {
    fs::remove_file(world.home.path("../disk/filler")).unwrap();
}

/// Answers that gate on the issue, since `aoc answer` cannot resolve a path into another namespace.
async fn approve(world: &World, issue: &IssueRef, gate: usize) {
    let asked = || issue.view().comments().iter().filter(|note| note.body.starts_with("@alice")).count();
    world.until("the question", async || (asked() == gate).then_some(())).await;
    world.owner.comments_on(issue, "@pinard answer Approve").await.unwrap();
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn a_full_disk_holds_a_run_up_and_costs_it_no_finished_task() {
    let mut world = staged(&format!("{WAIT}; rm HOME/go; if [ -e HOME/big ]; then seq 99999 >big.txt; fi")).await;
    start_on_a_small_disk(&mut world).await;

    // Before the database's commit.
    fill(&world);
    let issue = world.owners_issue().await;
    shows_problem(&world, "disk").await;
    free(&world);
    checked(&world, 0).await;

    // Between a task's end and the journal's append.
    approve(&world, &issue, 1).await;
    reaches_check(&world, 1).await;
    fill(&world);
    world.home.sh("touch ~/go; while [ -e ~/go ]; do sleep 0.05; done").await;
    shows_problem(&world, "has no room left").await;
    free(&world);
    checked(&world, 1).await;
    assert_eq!(tally(&world), "write check");

    // In a task, which fails of it.
    approve(&world, &issue, 2).await;
    reaches_check(&world, 2).await;
    fill(&world);
    world.home.sh("touch ~/big ~/go; while [ -e ~/go ]; do sleep 0.05; done").await;
    world.until("the round to end", async || (!is_locked(&world)).then_some(())).await;
    world.polls(2).await;
    shows_problem(&world, "has no room left").await;
    free(&world);
    world.home.sh("touch ~/go").await;
    checked(&world, 2).await;
    assert_eq!(tally(&world), "write check check check");
    assert_eq!(world.events_of("process_failed").await.len(), 0);
}

fn is_locked(world: &World) -> bool {
    let lock = fs::File::open(world.home.path(format!("parcelles/pricing/runs/{RUN}/.lock"))).unwrap();
    lock.try_lock_shared().is_err()
}
