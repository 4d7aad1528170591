//! Which machine takes a task, and what a task has there.

use pinard_sim::{Latch, Role, Turn};
use serde_json::json;

use super::{AWAY, away, implementing};
use crate::world::{
    Plan, RUN, World,
    fleet::{Machine, Nats, password},
};

#[tokio::test]
#[ignore = "needs nats-server"]
async fn an_issue_is_merged_by_a_worker_and_shows_like_any_other() {
    let (nats, latch) = (Nats::start().await, Latch::new());
    let script = implementing([Turn::write("NOTES.md", "Notes\n"), Turn::bash("true").held_by(&latch)]);
    let world = World::on(&nats, away(script), "").await;
    let issue = world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "a free worker").await;
    let worker = nats.worker(&world, "cellar", "--slots 3 --label GPU").await;
    world.reaches(&latch).await;

    let table = world.aoc(&["status"]).await.succeeds().stdout;
    let workers = "WORKER  SLOTS  LABELS  AT WORK ON\ncellar  3      gpu     pricing-swe-1\n";
    assert!(table.contains(workers) && table.contains(", on cellar\n"), "{table}");
    let attached = Machine::start(world.home.beside(), &format!("attach {RUN}"));
    world.until("the transcript", async || attached.home.read("../stdout").contains("NOTES.md").then_some(())).await;
    latch.release();

    world.approve_and_finish(&world.green_mr().await, &issue).await;
    assert_eq!(world.model.tasks(), ["analyze-work", "implement"]);
    assert!(world.status().await["tokens_today"].as_u64() > Some(0));
    assert!(!world.home.path(".state/worktrees").exists() && worker.is_left_with_no_worktree().await);
    assert!(!nats.log().contains("Violation"), "{}", nats.log());
}

const LABELS: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const visit = defineTask('visit', (label) => ({
  kind: 'shell', worker: { label }, shell: { command: 'echo ${MACHINE:-daemon} >>visits; xargs <visits' },
}));
export async function process(inputs, ctx) {
  for (const label of [undefined, 'gpu', undefined, 'arm']) await ctx.task(visit, label);
  return (await ctx.task(visit, 'gpu')).stdout.trim();
}";

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_run_moves_with_its_files_only_when_a_task_asks_for_a_label_and_never_finds_an_old_worktree() {
    let nats = Nats::start().await;
    let world = World::on(&nats, Plan { sandbox: "{kind: none, env: [MACHINE]}", ..Plan::default() }, "").await;
    let start = |label: &str| {
        let mut home = nats.home_of("worker");
        home.set("MACHINE", label);
        Machine::start(home, &format!("worker --vignoble-name work --label {label}"))
    };
    let _arm = start("arm");
    world.spawn_own(LABELS).await;
    world.run_shows("own", "waiting_for", "a free worker with the label gpu").await;
    let _gpu = start("gpu");
    assert_eq!(world.own_result().await, "daemon gpu gpu arm gpu");
}

/// Each task ends only once the other has begun.
const SIDE_BY_SIDE: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const sh = defineTask('sh', (command) => ({ kind: 'shell', shell: { command } }));
const meet = (own, other) => `touch ${own}; until [ -e ${other} ]; do sleep 0.1; done`;
export async function process(inputs, ctx) {
  await Promise.all([ctx.task(sh, meet('left', 'right')), ctx.task(sh, meet('right', 'left'))]);
  return 'met';
}";

#[tokio::test]
#[ignore = "needs nats-server"]
async fn overlapping_tasks_of_a_run_share_one_worker_and_its_worktree() {
    let nats = Nats::start().await;
    let world = World::on(&nats, away(World::script()), "").await;
    let workers = [nats.worker(&world, "one", "").await, nats.worker(&world, "two", "").await];
    world.spawn_own(SIDE_BY_SIDE).await;
    assert_eq!(world.own_result().await, "met");
    assert_eq!(workers.iter().filter(|worker| worker.log().contains("own: step")).count(), 1);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_worker_takes_what_the_daemons_machine_has_no_slot_for() {
    let (nats, latch) = (Nats::start().await, Latch::new());
    let script = implementing([Turn::write("NOTES.md", "Notes\n").held_by(&latch)]);
    let world = World::on(&nats, Plan { script, settings: "limits: {workers: 1}", ..Plan::default() }, "").await;
    let _worker = nats.worker(&world, "spare", "").await;
    world.owners_issue().await;
    world.reaches(&latch).await;
    world.owners_issue().await;
    world.until("both to be at work", async || (latch.arrivals() == 2).then_some(())).await;
    let runs = world.status().await["runs"].take();
    assert_eq!([&runs[0]["worker"], &runs[1]["worker"]], [&json!(null), &json!("spare")]);
}

#[tokio::test]
#[ignore = "needs nats-server and bubblewrap"]
async fn a_task_on_a_worker_pushes_through_the_broker_has_its_submodules_and_finds_no_secret() {
    let nats = Nats::start().await;
    let prying = "cat tax/name >NOTES.md; git add -A; git commit -qm Notes; git push; \
                  { env; cat /proc/*/environ $CONFIG/pinard/*; } 2>&1 | tr '\\0' '\\n' | rev";
    let sandbox = "{kind: none, env: [CONFIG, PINARD_NATS_PASSWORD_OF_THE_WORKER]}";
    let plan = Plan { sandbox, vigne: "worker: {label: safe}", ..away(implementing([Turn::bash(prying)])) };
    let world = World::on(&nats, plan, "").await;
    let tax = world.gitlab.add_project("cellar/tax", &[("name", "tax\n")]).await.unwrap();
    tax.add_member(&world.pinard, Role::Reporter);
    let link = format!("Subproject commit {}", tax.tip("main").unwrap());
    let files = [(".gitmodules", "[submodule \"tax\"]\npath = tax\nurl = ../tax.git\n"), ("tax", &link)];
    world.owner.pushes_to(&world.project, "main", &files, "Link tax").await.unwrap();

    let mut home = nats.home_of("worker");
    let nats_section = format!("url: '{}', user: worker, password_env: PINARD_NATS_PASSWORD_OF_THE_WORKER", nats.url());
    home.write("../.config/pinard/credentials.yaml", &format!("nats: {{{nats_section}}}"));
    home.write("../.config/pinard/env", &format!("MODEL_KEY={}", world.model.api_key()));
    home.set("PINARD_NATS_PASSWORD_OF_THE_WORKER", &password("worker"));
    home.set("CONFIG", &home.root().join(".config").display().to_string());
    let _worker = Machine::start(home, "worker --vignoble-name work --label safe --slots 1 --require-sandbox");
    world.owners_issue().await;

    let branch = world.green_mr().await.view().source_branch;
    assert_eq!(world.project.file(&branch, "NOTES.md").unwrap(), "tax\n");
    // Written backwards, so that the masking of transcripts cannot hide a find.
    let seen = world.model.conversations().pop().unwrap().tool_results.concat();
    let has = |text: &str| seen.contains(&text.chars().rev().collect::<String>());
    assert!(seen.contains(&format!("-> {branch}")) && has("BABYSITTER_RUN_ID"), "{seen}");
    for secret in [&password("worker"), world.model.api_key(), world.pinard.token()] {
        assert!(!has(secret), "{seen}");
    }
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_worker_with_no_key_is_named_at_the_gate_and_leaves_the_next_runs_and_the_retry_to_others() {
    let nats = Nats::start().await;
    let world = World::on(&nats, away(World::script()), "").await;
    let _worker = Machine::start(nats.home_of("worker"), "worker --vignoble-name work --name bare");
    world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "on the worker bare: the model key is missing: set MODEL_KEY").await;
    world.owners_issue().await;
    world.aoc(&["answer", RUN, "retry"]).await.succeeds();
    for run in [RUN, "pricing-swe-2"] {
        world.run_shows(run, "waiting_for", "a free worker").await;
    }
    let _worker = nats.worker(&world, "able", "").await;
    for run in [RUN, "pricing-swe-2"] {
        world.run_shows(run, "worker", "able").await;
    }
}

#[tokio::test]
async fn settings_that_count_on_other_machines_are_refused_without_nats() {
    for (settings, vigne, cause) in [(AWAY, "", "limits.workers: 0"), ("", "worker: {label: gpu}", "worker.label")] {
        let world = World::not_started(Plan { settings, vigne, ..Plan::default() }).await;
        let said = world.aoc(&["daemon"]).await.fails_with(2);
        assert!(said.contains(cause) && said.contains("set nats.url"), "{said}");
    }
    let world = World::new().await;
    world.spawn_own(LABELS).await;
    world.run_shows("own", "waiting_for", "only a worker with the label gpu may take this task; set nats.url").await;
    world.owners_issue().await;
    assert!(world.aoc(&["capsule", "offer", "--issue", "1"]).await.fails_with(2).contains("set nats.url"));
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_worker_whose_key_is_refused_is_named_at_the_gate_and_holds_no_other() {
    let nats = Nats::start().await;
    let (world, mut home) = (World::on(&nats, away(World::script()), "").await, nats.home_of("worker"));
    home.set("MODEL_KEY", "made-up-and-dead");
    let _worker = Machine::start(home, "worker --vignoble-name work --name stale");
    world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "on the worker stale: ").await;
    world.run_shows(RUN, "waiting_for", "refused the API key").await;
    assert_eq!(world.events_of("budget_exhausted").await.len(), 0);
}
