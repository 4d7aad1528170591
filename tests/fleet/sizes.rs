//! What is larger than a NATS message.

use pinard_sim::{Script, Turn};
use serde_json::json;

use super::{away, implementing};
use crate::world::{Plan, RUN, World, fleet::Nats};

const PROCESS: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const look = defineTask('look', () => ({
  kind: 'shell', shell: { command: 'cksum <large; head -c 5000000 /dev/urandom >made; cksum <made' },
}));
const write = defineTask('write', () => ({
  kind: 'agent', agent: { prompt: 'Write a lot.', outputSchema: { type: 'object' } },
}));
export async function process(inputs, ctx) {
  return { sums: (await ctx.task(look)).stdout, length: (await ctx.task(write)).text.length };
}";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs nats-server"]
async fn a_repository_of_50_mb_and_a_result_of_5_mb_pass_a_server_that_takes_1_mb() {
    let nats = Nats::start().await;
    let script = Script::new().task("write", [Turn::submit(json!({"text": "grape ".repeat(900_000)}))]);
    // The worker has to be given this setting, or the model cuts its reply off.
    let provider = "openai, max_output_tokens: 2000000";
    let world = World::on(&nats, Plan { provider, ..away(script) }, "").await;
    let url = world.url_for(&world.owner);
    let pushing = format!(
        "git clone -q {url} ../clone && cd ../clone && head -c 52500000 /dev/urandom >large && git add large && \
         git -c user.name=alice -c user.email=alice@example.com commit -qm Large && git push -q && cksum <large"
    );
    let sent = world.home.sh(&pushing).await;
    let _worker = nats.worker(&world, "far", "").await;
    world.spawn_own(PROCESS).await;

    let result = world.own_result().await;
    world.run_shows("own", "state", "completed").await;
    let kept = world.home.sh("git -C .state/mirrors/pricing.git show refs/pinard/own/unpushed:made | cksum").await;
    assert_eq!(result, json!({"sums": sent + &kept, "length": 5_400_000}));
    assert_eq!(nats.client("listener").await.max_payload(), 1 << 20);
    assert!(!nats.log().contains("Violation"), "{}", nats.log());
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_snapshot_that_jetstream_has_no_room_for_opens_a_gate_keeps_its_worktree_and_holds_up_nobody_else() {
    let nats =
        Nats::start_with(&Nats::configuration().replace("jetstream {", "jetstream { max_file_store: 4MB,")).await;
    let script = implementing([Turn::bash(
        "echo Notes >NOTES.md; [ $BABYSITTER_RUN_ID != pricing-swe-1 ] || head -c 6000000 /dev/urandom >large",
    )]);
    let world = World::on(&nats, away(script), "").await;
    let worker = nats.worker(&world, "far", "").await;
    world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "check that JetStream has room").await;

    world.aoc(&["stop", RUN]).await.succeeds();
    let refuses = async || world.status().await["problems"].to_string().contains("stop the worker far").then_some(());
    world.until("the stop to be held up", refuses).await;
    let worktree = worker.worktrees().join(RUN);
    std::fs::remove_file(worktree.join("large")).unwrap();
    world.run_shows(RUN, "state", "stopped").await;
    assert_eq!(world.unpushed(RUN, "NOTES.md").await, "Notes\n");

    world.owners_issue().await;
    world.green_mr().await;
    assert!(!world.log().contains("is gone"), "{}", world.log());
}

const CHURN: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const make = defineTask('make', () => ({ kind: 'shell', shell: { command: 'head -c 1500000 /dev/urandom >made' } }));
export async function process(inputs, ctx) {
  for (let round = 0; round < 5; round++) await ctx.task(make);
  return 'made';
}";

#[tokio::test]
#[ignore = "needs nats-server"]
async fn the_room_that_a_transfer_took_is_free_for_the_next() {
    let nats =
        Nats::start_with(&Nats::configuration().replace("jetstream {", "jetstream { max_file_store: 5MB,")).await;
    let world = World::on(&nats, away(World::script()), "").await;
    let _worker = nats.worker(&world, "far", "").await;
    world.spawn_own(CHURN).await;
    assert_eq!(world.own_result().await, "made");
}
