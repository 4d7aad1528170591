//! `aoc gc` on a mirror that a run is using.

use pinard_sim::{Latch, Turn};

use super::{answering, is_answered, next_mr, opening};
use crate::world::{Plan, World};

const LOOK: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
export const process = (inputs, ctx) => ctx.task(defineTask('look', () => ({ kind: 'shell', shell: { command: 'true' } })));";

async fn kilobytes(world: &World, path: &str) -> u64 {
    world.home.sh(&format!("du -sk {path} | cut -f1")).await.trim().parse().unwrap()
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_mirror_shrinks_to_its_repository_under_a_task_which_keeps_what_it_was_shown() {
    let latch = Latch::new();
    let use_it = Turn::bash("git fsck --connectivity-only && git show origin/dropped:kept.txt >from-dropped.txt");
    let script = answering([Turn::bash("true").held_by(&latch), use_it]);
    let mut world = opening(Plan { script, sandbox: "bubblewrap", ..Plan::default() }).await;
    let (url, git) = (world.url_for(&world.owner), "git -c user.name=a -c user.email=a@example.com");
    let in_the_clone =
        async |world: &World, script: &str| world.home.sh(&format!("set -e; cd ../clone; {script}")).await;
    let commit = |file: &str, bytes: u32| {
        format!("head -c {bytes} /dev/urandom >{file}; git add .; {git} commit -qm '[skip ci]'")
    };
    world.home.sh(&format!("git clone -q {url} ../clone")).await;
    in_the_clone(
        &world,
        &format!(
            "{}; git push -q; echo Kept >kept.txt; {}; git push -q origin HEAD:dropped",
            commit("data", 2_000_000),
            commit("small", 9)
        ),
    )
    .await;
    world.start().await;
    let mr = next_mr(&world).await;
    world.reviewer.comments_on(&mr, "Take it from the other branch").await.unwrap();
    world.reaches(&latch).await;

    in_the_clone(&world, "git push -q origin :dropped").await;
    world.home.write("vignes/pricing/processes/look.js", LOOK);
    for number in 0..3 {
        in_the_clone(
            &world,
            &format!(
                "git reset -q --hard origin/main; {}; git push -qf origin HEAD:scratch",
                commit("junk", 4_000_000)
            ),
        )
        .await;
        let run = format!("look-{number}");
        world.aoc(&["spawn", "--project", "pricing", "--process", "look", "--run-id", &run]).await.succeeds();
        world.run_shows(&run, "state", "completed").await;
    }
    in_the_clone(&world, "git push -q origin :scratch").await;
    world.aoc(&["spawn", "--project", "pricing", "--process", "look", "--run-id", "last"]).await.succeeds();
    world.run_shows("last", "state", "completed").await;
    world.home.sh(&format!("git clone -q --bare --template= {url} ../packed.git && git -C ../packed.git gc -q")).await;
    let (packed, mirror) = (kilobytes(&world, "../packed.git").await, ".state/mirrors/pricing.git");
    let before = kilobytes(&world, mirror).await;

    assert_eq!(world.aoc(&["gc", "--json"]).await.succeeds().json()["mirrors"][0]["is_pruned"], true);
    let after = kilobytes(&world, mirror).await;
    println!("the mirror: {before} kB before, {after} kB after; its packed repository: {packed} kB");
    assert!(before > 10 * packed && after < 2 * packed);
    latch.release();
    is_answered(&world, &mr).await;
    assert_eq!(world.project.file(&mr.view().source_branch, "from-dropped.txt").unwrap(), "Kept\n");
}
