//! What a run keeps when its worker, its daemon or NATS goes away.

use pinard_sim::{Latch, Turn};
use rustix::process::Signal;

use super::{AWAY, away, implementing};
use crate::world::{
    Plan, RUN, World,
    audit::processes,
    fleet::{Machine, Nats},
};

/// `implement` adds a line, is held, and adds another. So each attempt shows in the file.
async fn held_halfway(nats: &Nats, latch: &Latch) -> (World, Machine) {
    let script =
        implementing([Turn::bash("echo begun >>NOTES.md"), Turn::bash("echo ended >>NOTES.md").held_by(latch)]);
    let world = World::on(nats, away(script), "").await;
    let worker = nats.worker(&world, "first", "").await;
    world.owners_issue().await;
    world.reaches(latch).await;
    (world, worker)
}

async fn notes(world: &World) -> String {
    world.project.file(&world.green_mr().await.view().source_branch, "NOTES.md").unwrap()
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_worker_that_is_stopped_hands_its_unfinished_work_to_another() {
    let (nats, latch) = (Nats::start().await, Latch::new());
    let (world, mut first) = held_halfway(&nats, &latch).await;
    first.signal(Signal::TERM);
    first.end().await.succeeds();
    world.run_shows(RUN, "waiting_for", "a free worker").await;
    latch.release();

    let _second = nats.worker(&world, "second", "").await;
    assert_eq!(notes(&world).await, "begun\nbegun\nended\n");
    assert_eq!(world.status().await["runs"][0]["worker"], "second");
    assert_eq!(world.model.tasks(), ["analyze-work", "implement", "implement"]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_run_stays_on_its_worker_through_a_kill_of_the_daemon_with_its_worktree_as_it_was() {
    let (nats, latch) = (Nats::start().await, Latch::new());
    let (mut world, first) = held_halfway(&nats, &latch).await;
    let second = nats.worker(&world, "second", "").await;
    world.kill().await;
    world.start().await;
    world.until("a second attempt", async || (latch.arrivals() == 2).then_some(())).await;
    first.says("refuses this attempt").await;
    latch.release();

    assert_eq!(notes(&world).await, "begun\nbegun\nended\n");
    assert!(!second.log().contains(RUN), "{}", second.log());
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_task_goes_on_where_it_was_when_nats_comes_back_with_nothing() {
    let (mut nats, latch) = (Nats::start().await, Latch::new());
    let (world, _worker) = held_halfway(&nats, &latch).await;
    nats.kill().await;
    nats.wipe();
    latch.release();
    nats.resume().await;
    assert_eq!(notes(&world).await, "begun\nended\n");
    assert_eq!(world.model.tasks(), ["analyze-work", "implement"]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn stop_ends_a_remote_task_keeps_its_work_and_clears_the_worker() {
    let nats = Nats::start().await;
    let world = World::on(&nats, away(implementing([Turn::bash("echo begun >NOTES.md; sleep 600")])), "").await;
    let worker = nats.worker(&world, "first", "").await;
    world.owners_issue().await;
    world.until("the task", async || worker.worktrees().join(RUN).join("NOTES.md").exists().then_some(())).await;

    world.aoc(&["stop", RUN]).await.succeeds();
    world.run_shows(RUN, "state", "stopped").await;
    assert_eq!(world.unpushed(RUN, "NOTES.md").await, "begun\n");
    assert!(worker.is_left_with_no_worktree().await);
    assert_eq!(processes::lasting_in(&worker.worktrees()).await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_rewind_takes_the_worktree_on_a_worker_back_too() {
    let nats = Nats::start().await;
    let plan = Plan { vigne: "process: stages", ..away(World::script()) };
    let world = World::on(&nats, plan, "").await;
    world.home.write("vignes/pricing/processes/stages.js", include_str!("../processes/stages.js"));
    let _worker = nats.worker(&world, "first", "").await;
    let (issue, run) = (world.owners_issue().await, "pricing-stages-1");
    world.run_shows(run, "waiting_for", "comment").await;
    world.owner.comments_on(&issue, "@pinard there is more to add").await.unwrap();
    world.run_shows(run, "waiting_for", "Files: first second;").await;

    world.aoc(&["runs", "rewind", run, "--to", "3"]).await.succeeds();
    let gates = async || world.events_of("breakpoint").await.get(1).cloned();
    assert_eq!(world.until("the gate again", gates).await["question"], "Files: first second;");
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_task_under_which_three_workers_die_opens_a_gate_and_spares_the_fourth() {
    let (nats, latch) = (Nats::start().await, Latch::new());
    let script = implementing([Turn::write("NOTES.md", "Notes\n").held_by(&latch)]);
    let world = World::on(&nats, away(script), "worker_timeout: 6s").await;
    world.owners_issue().await;
    for (before, name) in ["first", "second", "third"].into_iter().enumerate() {
        let worker = nats.worker(&world, name, "").await;
        world.until("the task", async || (latch.arrivals() > before).then_some(())).await;
        worker.signal(Signal::KILL);
    }
    let gate = "3 times: the worker first is gone; then the worker second is gone; then the worker third is gone";
    let _fourth = nats.worker(&world, "fourth", "").await;
    world.run_shows(RUN, "waiting_for", gate).await;
    latch.release();
    world.aoc(&["answer", RUN, "retry"]).await.succeeds();
    assert_eq!(notes(&world).await, "Notes\n");
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_task_that_was_killed_with_the_daemon_takes_its_work_along_when_it_has_to_move() {
    let (nats, latch) = (Nats::start().await, Latch::new());
    let script =
        implementing([Turn::bash("echo begun >>NOTES.md"), Turn::bash("echo ended >>NOTES.md").held_by(&latch)]);
    let mut world = World::on(&nats, Plan { script, ..Plan::default() }, "").await;
    world.owners_issue().await;
    world.reaches(&latch).await;
    world.kill().await;
    latch.release();

    world.home.write("vignes.yaml", &format!("{AWAY}\n{}", world.home.read("vignes.yaml")));
    world.start().await;
    let _worker = nats.worker(&world, "first", "").await;
    assert_eq!(notes(&world).await, "begun\nbegun\nended\n");
    assert_eq!(world.status().await["runs"][0]["worker"], "first");
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_reply_that_a_worker_gets_while_the_daemon_is_dead_is_still_counted() {
    let (nats, latch) = (Nats::start().await, Latch::new());
    let script = implementing([Turn::write("NOTES.md", "Notes\n").held_by(&latch)]);
    let mut world = World::on(&nats, away(script), "").await;
    let _worker = nats.worker(&world, "only", "").await;
    world.owners_issue().await;
    world.reaches(&latch).await;
    world.kill().await;
    latch.release();
    world.model.until(|| world.model.requests().iter().all(|it| it.status.is_some()).then_some(())).await;
    world.start().await;
    assert_eq!(notes(&world).await, "Notes\n");
    let by_model = crate::usage::shown(&world).await["by_model"].take();
    assert_eq!(crate::usage::calls(&by_model), [("scripted", world.model.requests().len() as u64)]);
}
