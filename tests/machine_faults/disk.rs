//! The disk fills up. It is a small tmpfs that only the daemon's mount namespace has.

use std::{fs, io::Write};

use pinard_sim::IssueRef;

use super::{RUN, WAIT, checked, reaches_check, shows_problem, staged, tally};
use crate::world::{World, eventually};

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

/// The daemon, and then each command, has the disk at the vignoble's own path.
#[tokio::test]
#[ignore = "needs user namespaces"]
async fn the_run_that_has_filled_the_disk_is_named_and_stopping_it_frees_the_space_also_after_a_restart() {
    let fill = "mkdir build; echo small >build/a.c; head -c 9000000 /dev/urandom >build/a.o; cat /dev/urandom >~/cache; until false; do sleep 1; done";
    let mut world = staged(fill).await;
    world.is_audited = false;
    let mount = format!(
        "cp -r . ../files && mount -t tmpfs -o size={}m disk \"$PWD\" && cp -r ../files/. \"$PWD\" && touch ../mounted && exec sleep 600",
        2 * MEBIBYTES
    );
    let holder = world.home.program("unshare", &["-rm", "sh", "-c", &mount]).spawn().unwrap();
    eventually(async || world.home.path("../mounted").exists().then_some(())).await.unwrap();
    let (pid, folder) = (holder.id().unwrap().to_string(), world.home.path("").display().to_string());
    let command = |words: &str| {
        let script = format!("cd {folder} && exec \"$0\" {words}");
        world.home.program(
            "nsenter",
            &["-t", &pid, "-U", "-m", "--preserve-credentials", "sh", "-c", &script, env!("CARGO_BIN_EXE_aoc")],
        )
    };
    let shows = async |words: &str, text: &str| {
        let said = async || Some(world.home.finish(command(words)).await.stdout).filter(|said| said.contains(text));
        eventually(said).await.unwrap_or_else(|| panic!("`aoc {words}` never said {text}\n{}", world.log()))
    };
    let mut daemon = world.home.spawn_daemon(command("daemon"));
    approve(&world, &world.owners_issue().await, 1).await;
    shows("status", &format!("`aoc stop {RUN}` ends that run and removes its worktree")).await;
    shows("events", "has no room left").await;

    daemon.kill().await.unwrap();
    assert!(shows("status --disk", "reserve").await.lines().nth(1).unwrap().ends_with(&format!("run {RUN}")));
    let _daemon = world.home.spawn_daemon(command("daemon"));
    shows("status", &format!("{RUN} takes")).await;
    world.home.finish(command(&format!("stop {RUN}"))).await.succeeds();
    shows("status --json", r#""problems":[]"#).await;
    shows("status", "alice stopped it").await;
    let free = world.home.finish(command("status --disk --json")).await.json()["free"].as_u64().unwrap();
    assert!(free > 15 << 20, "{free}");
    let kept = format!(
        "git -C {folder}/.state/mirrors/pricing.git show refs/pinard/{RUN}/unpushed:work.txt refs/pinard/{RUN}/unpushed:build/a.c"
    );
    let inside = format!("nsenter -t {pid} -U -m --preserve-credentials {kept}");
    assert_eq!(world.home.sh(&inside).await, "unpushed\nsmall\n");
}
