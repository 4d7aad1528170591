//! Who gets a worker, and for how long.

use pinard_sim::{Latch, Role, Script};

use super::{WORK, done, limited};
use crate::world::{Plan, RUN, World};

#[tokio::test]
async fn a_vigne_with_a_queue_does_not_starve_one_with_a_single_task() {
    let first_task = Latch::new();
    let script = Script::new().task("work", [done().held_by(&first_task)]);
    let mut world = World::not_started(Plan { script, ..limited("limits: {workers: 1}") }).await;
    let other = world.gitlab.add_project("g/quiet", &[("README.md", "")]).await.unwrap();
    other.add_member(&world.pinard, Role::Developer);
    world.home.write("vignes.yaml", &(world.home.read("vignes.yaml") + "  quiet: {repo: g/quiet}\n"));
    for vigne in ["pricing", "quiet"] {
        world.home.write(&format!("vignes/{vigne}/processes/work.js"), WORK);
    }
    world.start().await;
    let runs = [("pricing", "busy-1"), ("pricing", "busy-2"), ("pricing", "busy-3"), ("quiet", "single")];
    for (vigne, run) in runs {
        world.aoc(&["spawn", "--project", vigne, "--process", "work", "--run-id", run]).await.succeeds();
        world.reaches(&first_task).await;
        if run != "busy-1" {
            world.run_shows(run, "waiting_for", "a free worker").await;
        }
    }
    assert_eq!(world.model.requests().len(), 1);

    first_task.release();
    world.run_shows("busy-3", "ending", "it finished").await;
    let whose = |prompt: &str| runs.iter().find(|(_, run)| prompt.contains(&format!("\"{run}\""))).unwrap().1;
    let order: Vec<_> = world.model.conversations().iter().map(|it| whose(&it.prompt)).collect();
    assert_eq!(order, ["busy-1", "single", "busy-2", "busy-3"]);
}

#[tokio::test]
async fn a_task_that_outlasts_the_task_timeout_fails_with_the_remedy() {
    let script = World::script().task("analyze-work", [done().held_by(&Latch::new())]);
    let world = World::with(Plan { script, ..limited("limits: {task_timeout: 1s}") }).await;
    world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "timed out after 1s; raise its timeout or limits.task_timeout").await;
}
