//! An operator's everyday jobs in headless Chromium. What they do and see is in jobs.js.

use pinard_sim::{Latch, Script, Turn};
use serde_json::json;

use super::in_a_browser;
use crate::world::{Plan, World};

/// What the processes here begin with.
const TASKS: &str = "import { defineTask } from '@a5c-ai/babysitter-sdk';
const sh = defineTask('sh', (command) => ({ kind: 'shell', shell: { command } }));
const agent = defineTask('work', (prompt) => ({ kind: 'agent', agent: { prompt, outputSchema: { type: 'object' } } }));";

const ASKS: &str = "return ctx.breakpoint({ question: 'Go on?', options: ['Approve', 'Abort'] });";

fn write_process(world: &World, name: &str, body: &str) {
    let source = format!("{TASKS}\nexport async function process(inputs, ctx) {{ {body} }}");
    world.home.write(&format!("vignes/pricing/processes/{name}.js"), &source);
}

/// Starts a run of a process with that body, and waits until it is in that state.
async fn run(world: &World, id: &str, body: &str, state: &str) {
    write_process(world, id, body);
    world.aoc(&["spawn", "--project", "pricing", "--process", id, "--run-id", id]).await.succeeds();
    world.run_shows(id, "state", state).await;
}

async fn with(script: Script) -> World {
    World::with(Plan { script, poll_interval: "1s", ..Plan::default() }).await
}

async fn does(world: &World, job: &str) {
    in_a_browser(world, "jobs.js", json!({"job": job, "aoc": env!("CARGO_BIN_EXE_aoc")})).await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_click_acts_only_on_what_the_person_saw() {
    let world = with(Script::new()).await;
    for id in ["a", "b", "c", "d"] {
        run(&world, id, ASKS, "waiting").await;
    }
    does(&world, "clicks").await;
    let options = ["a", "b", "c"].map(|id| world.journal(id).result().unwrap()["option"].clone());
    assert_eq!(options, ["Approve", "Abort", "Approve"]);
    let status = world.status().await;
    assert_eq!((&status["needs"][0]["run"], &status["paused"]), (&json!("d"), &json!(true)));
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_command_that_fails_is_red_and_opens_at_its_error() {
    let world = with(Script::new()).await;
    let test = "seq -f 'line %g of what the tests print' 200; echo 'error: the sum is wrong' >&2; exit 1";
    run(&world, "r", &format!("await ctx.task(sh, {test:?});"), "completed").await;
    does(&world, "output").await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_diff_names_and_counts_every_file_and_leads_to_every_line() {
    let latch = Latch::new();
    let world = with(Script::new().task("work", [Turn::write("new.c", ""), Turn::say("").held_by(&latch)])).await;
    let change = "seq -f 'package number %g of a long lock file' 20000 > a.lock; mkdir src; \
                  echo 'int main(void) { return 0; }' > src/main.c";
    run(&world, "r", &format!("await ctx.task(sh, {change:?}); {ASKS}"), "waiting").await;
    run(&world, "editing", "await ctx.task(agent, 'Edit');", "running").await;
    world.reaches(&latch).await;
    does(&world, "diff").await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_message_during_the_last_call_reaches_every_agent_at_work() {
    let latch = Latch::new();
    let turns = [Turn::submit(json!({"heard": false})).held_by(&latch), Turn::submit(json!({"heard": true}))];
    let world = with(Script::new().task("work", turns)).await;
    run(&world, "r", "return Promise.all(['Left', 'Right'].map((side) => ctx.task(agent, side)));", "running").await;
    world.until("both agents", async || (latch.arrivals() == 2).then_some(())).await;
    let answers_then = async {
        world.until("the message", async || world.events_of("issues_comment").await.pop()).await;
        latch.release();
    };
    tokio::join!(does(&world, "message"), answers_then);
    assert_eq!(world.journal("r").result().unwrap(), &json!([{"heard": true}, {"heard": true}]));
    assert_eq!(world.model.requests().iter().filter(|it| it.body.to_string().contains("Mind the VAT")).count(), 2);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_retry_runs_the_failed_check_again_and_nothing_that_had_passed() {
    let world = with(Script::new()).await;
    let (key, log) = (world.home.path("key").display().to_string(), world.home.path("log").display().to_string());
    let body = format!(
        "await ctx.task(sh, 'echo handled >> {log}; false');
         const checks = await Promise.all(['test -f {key}', 'echo passed >> {log}', 'ls {key}'].map((it) => ctx.task(sh, it)));
         if (checks.some((check) => !check.success)) throw new Error('the key is missing');"
    );
    run(&world, "r", &body, "failed").await;
    does(&world, "retry").await;
    assert_eq!(world.home.read("log"), "handled\npassed\n");
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn typed_text_and_the_place_in_the_list_are_kept() {
    let world = with(Script::new()).await;
    for id in ["a", "b", "c", "d"] {
        run(&world, id, ASKS, "waiting").await;
    }
    does(&world, "typing").await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn the_filter_finds_a_run_by_its_issue_its_repository_and_its_branch() {
    let world = with(Script::new()).await;
    for _ in 0..30 {
        world.owner.opens_issue(&world.project, "Work", "").await.unwrap();
    }
    write_process(&world, "ask", ASKS);
    for issue in ["3", "30"] {
        world.aoc(&["spawn", "--project", "pricing", "--process", "ask", "--issue", issue]).await.succeeds();
    }
    run(&world, "plain", "", "completed").await;
    does(&world, "filter").await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn long_runs_questions_refusals_and_wrong_addresses_can_be_read() {
    let long = Turn::write("long.txt", &format!("{}the last words", "words\n".repeat(10_000)));
    let work = [long].into_iter().chain((0..12).map(|line| Turn::write("short.txt", &line.to_string())));
    let question = Turn::submit(json!({"outcome": "question", "summary": "Which currency?"}));
    let world =
        with(Script::new().task("work", work.chain([Turn::submit(json!({}))])).task("analyze-work", [question])).await;
    world.owners_issue().await;
    run(&world, "asking", ASKS, "waiting").await;
    let body = "for (let step = 0; step < 214; step++) await ctx.sleepUntil(Date.now() + 1);
                await ctx.task(agent, 'Write');
                throw new Error('it gave up');";
    run(&world, "long", body, "failed").await;
    does(&world, "reading").await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn the_run_of_an_acp_agent_can_be_followed() {
    let mut world = World::not_started(Plan { poll_interval: "1s", ..Plan::default() }).await;
    let root = env!("CARGO_MANIFEST_DIR");
    world.home.set("PATH", &format!("{root}/target/tools/node/bin:{}", world.home.variables["PATH"]));
    world.home.edit(
        "vignes.yaml",
        "sandbox:",
        &format!("agent: {{command: ['{root}/tests/acp/fake-agent.mjs', work, sloppy]}}\nsandbox:"),
    );
    world.start().await;
    tokio::join!(does(&world, "acp"), run(&world, "r", "return ctx.task(agent, 'Look');", "completed"));
}
