//! The time from a comment on a merge request to the model's first request about it.

use std::time::{Duration, Instant};

use pinard_sim::{MrRef, Script, Turn};
use serde_json::json;

use crate::{
    size,
    world::{Plan, World, free_port},
};

const LATENCY: Duration = Duration::from_millis(150);
const TARGET: Duration = Duration::from_secs(2);
/// Between one comment's arrival at the model and the next comment. It is no multiple of the poll interval.
const PAUSE: Duration = Duration::from_millis(1370);
const SECRET: &str = "made-up-webhook-secret";

const OPEN: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const step = defineTask('step', (definition) => definition);
export async function process(inputs, ctx) {
  await ctx.task(step, { kind: 'shell', shell: { command: `echo work >${inputs.runId}.txt` } });
  await ctx.task(step, { kind: 'action', action: { name: 'open_mr', args: { title: 'Work' } } });
}";

/// Each run has a worktree in the sandbox and a green merge request, and waits in `tend`.
async fn with_runs(aoc: &str, count: usize, poll_interval: &'static str, port: u16) -> (World, Vec<MrRef>) {
    let script = Script::new().task("address-review", [Turn::submit(json!({"replies": []}))]);
    let mut world = World::not_started(Plan {
        script,
        sandbox: "bubblewrap",
        poll_interval,
        vigne: "process: open",
        ..Plan::default()
    })
    .await;
    world.is_audited = false;
    world.home.write("vignes/pricing/processes/open.js", OPEN);
    world.home.edit(
        "vignes.yaml",
        "vignes:",
        &format!("webhooks: {{listen: {port}}}\nlimits: {{review_rounds: 100}}\nvignes:"),
    );
    world.home.set("PINARD_WEBHOOK_SECRET", SECRET);
    world.start_as(world.home.program(aoc, &["daemon"])).await;
    for _ in 0..count {
        world.owners_issue().await;
    }
    for ready in 1..=count {
        let waiting = async || {
            let runs = world.home.polling().await?.runs;
            (runs.iter().filter(|run| run.waiting_for.as_deref() == Some("an approval")).count() >= ready).then_some(())
        };
        world.until("another merge request", waiting).await;
    }
    let mrs = world.project.merge_requests();
    (world, mrs)
}

async fn time_of_a_comment(world: &World, mr: &MrRef) -> Duration {
    let (before, began) = (world.model.tasks().len(), Instant::now());
    world.reviewer.comments_on(mr, "Why?").await.unwrap();
    let arrival = world.model.until(|| (world.model.tasks().len() > before).then(|| began.elapsed()));
    let took =
        tokio::time::timeout(Duration::from_mins(2), arrival).await.unwrap_or_else(|_| panic!("{}", world.log()));
    tokio::time::sleep(PAUSE).await;
    took
}

pub async fn with_latency(aoc: &str) -> bool {
    let (port, count) = (free_port(), size("UNATTENDED_COMMENTS", 20));
    let (world, mrs) = with_runs(aoc, size("UNATTENDED_RUNS", 100), "5s", port).await;
    let (mut next, mut is_met) = (mrs.iter().cycle(), true);
    world.gitlab.set_latency(LATENCY);
    for (how, old, interval, target) in
        [("polling", "5s", "1s", TARGET + Duration::from_secs(1)), ("webhooks", "1s", "30s", TARGET)]
    {
        let settings = world
            .home
            .read("vignes.yaml")
            .replace(&format!("poll_interval: {old}"), &format!("poll_interval: {interval}"));
        let edits = world.log().matches("the edited settings are in force").count();
        world.home.write("vignes.yaml", &settings);
        world
            .until("the edit", async || {
                (world.log().matches("the edited settings are in force").count() > edits).then_some(())
            })
            .await;
        if how == "webhooks" {
            world.project.add_webhook(&format!("http://127.0.0.1:{port}/hooks/gitlab"), SECRET);
        }
        for hangs in [false, true] {
            let mut latches = vec![];
            if hangs {
                let mr = next.next().unwrap();
                for (route, times, mr) in [
                    (format!("/projects/*/merge_requests/{}/**", mr.iid()), usize::MAX, mr),
                    ("**/info/refs".into(), 1, next.next().unwrap()),
                ] {
                    // Whatever still fetches for an earlier comment would take the fault.
                    world
                        .until("the runs to rest", async || {
                            world.home.polling().await?.runs.iter().all(|run| run.waiting_for.is_some()).then_some(())
                        })
                        .await;
                    latches.push(world.gitlab.on("GET", &route).times(times).hang_before());
                    world.reviewer.comments_on(mr, "Why?").await.unwrap();
                    world.reaches(latches.last().unwrap()).await;
                }
            }
            let mut times = vec![];
            for mr in next.by_ref().take(count) {
                times.push(time_of_a_comment(&world, mr).await);
            }
            times.sort();
            let (median, slowest) = (times[count / 2], times[count - 1]);
            println!(
                "{how}, polls every {interval}, hangs {hangs}: median {median:.2?}, slowest {slowest:.2?} (target {target:?})"
            );
            is_met &= slowest <= target;
            let before = world.model.tasks().len();
            latches.iter().for_each(|latch| latch.release());
            world
                .until("the two late comments", async || {
                    (world.model.tasks().len() >= before + latches.len()).then_some(())
                })
                .await;
        }
    }
    is_met
}

/// Writes branches with a commit each straight into the simulator's repository.
async fn write_branches(world: &World, numbers: std::ops::Range<usize>, text: &str) {
    let main = world.project.tip("main").unwrap();
    let commit = |number| {
        format!(
            "commit refs/heads/topic/{number}\ncommitter A <a@example.com> 1700000000 +0000\ndata 4\nWork\nfrom {main}\n\
             M 644 inline topic.txt\ndata <<END\n{number} {text}\nEND\n\n"
        )
    };
    world.home.write("../stream", &numbers.map(commit).collect::<String>());
    let git = format!("git -C {}", world.project.git_dir().display());
    world.home.sh(&format!("{git} fast-import --quiet --force <../stream && {git} pack-refs --all")).await;
}

pub async fn with_branches(aoc: &str) -> bool {
    const COMMENTS: usize = 25;
    let mut worlds = vec![];
    for branches in [500, 5000] {
        let port = free_port();
        let (world, mrs) = with_runs(aoc, 1, "250ms", port).await;
        write_branches(&world, 0..branches, "").await;
        let first = time_of_a_comment(&world, &mrs[0]).await;
        worlds.push((world, mrs, first, vec![]));
    }
    // In turns, so that a slow period affects both alike.
    for round in 0..COMMENTS {
        for (world, mrs, _, times) in &mut worlds {
            write_branches(world, round..round + 1, "moved").await;
            times.push(time_of_a_comment(world, &mrs[0]).await);
            world.run_shows("pricing-open-1", "waiting_for", "an approval").await;
        }
    }
    worlds.iter_mut().for_each(|(.., times)| times.sort());
    let [(few, first_few), (many, first_many)] = [0, 1].map(|index| (worlds[index].3[COMMENTS / 2], worlds[index].2));
    let ratio = many.as_secs_f64() / few.as_secs_f64();
    println!("500 branches: {few:.2?}; 5,000: {many:.2?}; {ratio:.2} times as long (target 1.5)");
    println!("the first comment, which fetches them all: {first_few:.2?} and {first_many:.2?}");
    ratio <= 1.5
}
