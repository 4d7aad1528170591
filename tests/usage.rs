//! Every call of a model is on record once, with its model and its kinds of tokens.

use pinard_sim::{Latch, Script, Turn};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::{
    control_room::act,
    restarts::{attempt_reaches, working},
    world::{Plan, RUN, World},
};

const KINDS: [&str; 4] = ["uncached_input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"];

/// Each model with its calls.
pub fn calls(by_model: &Value) -> Vec<(&str, u64)> {
    let sums = by_model.as_array().unwrap().iter();
    sums.map(|sum| (sum["model"].as_str().unwrap(), sum["calls"].as_u64().unwrap())).collect()
}

pub fn tokens(by_model: &Value) -> u64 {
    by_model.as_array().unwrap().iter().flat_map(|sum| KINDS.map(|kind| sum[kind].as_u64().unwrap())).sum()
}

pub async fn shown(world: &World) -> Value {
    world.aoc(&["runs", "show", RUN, "--json"]).await.succeeds().json()
}

/// A story may run over midnight.
async fn spent_by_model(world: &World) -> Value {
    let spending = act(world, "get_spending", json!({"days": 2})).await;
    spending["days"].as_array().unwrap().iter().flat_map(|day| day["by_model"].as_array().unwrap().clone()).collect()
}

#[tokio::test]
async fn the_calls_of_a_killed_a_failed_and_a_stopped_attempt_all_count_and_outlast_the_run() {
    let (latch, work) = (Latch::new(), || Turn::bash("true"));
    let mut world = working([]).await;
    let script = Script::new()
        .task("work", [work(), work(), work().held_by(&latch)])
        .then("work", [work(), Turn::error(400, None)])
        .then("work", [work(), work().held_by(&latch)]);
    world.model.set_script(script);
    world.start().await;
    attempt_reaches(&world, &latch, 1).await;
    world.kill().await;
    assert_eq!(calls(&shown(&world).await["by_model"]), [("scripted", 2)]);

    world.start().await;
    let run = world.run_shows(RUN, "state", "failed").await;
    let finished = world.journal(RUN).records("finished").next().unwrap().clone();
    assert_eq!(
        (calls(&finished["by_model"]), &run["tokens"]),
        (vec![("scripted", 3)], &json!(tokens(&finished["by_model"])))
    );
    assert_eq!(shown(&world).await["steps"][0]["by_model"], finished["by_model"]);

    world.aoc(&["answer", RUN, "Retry"]).await.succeeds();
    attempt_reaches(&world, &latch, 2).await;
    world.aoc(&["stop", RUN]).await.succeeds();
    let run = world.run_shows(RUN, "state", "stopped").await;
    let by_model = shown(&world).await["by_model"].take();
    assert_eq!((calls(&by_model), &run["tokens"]), (vec![("scripted", 4)], &json!(tokens(&by_model))));
    let text = world.aoc(&["runs", "show", RUN]).await.succeeds().stdout;
    let row = ["scripted".into(), "4".into()].into_iter().chain(KINDS.map(|kind| by_model[0][kind].to_string()));
    assert!(text.lines().any(|line| line.split_whitespace().eq(row.clone())), "{text}");

    world.settle().await;
    world.aoc(&["gc", "--older-than", "0s"]).await.succeeds();
    world.aoc(&["runs", "show", RUN]).await.fails_with(2);
    assert_eq!(tokens(&spent_by_model(&world).await), tokens(&by_model));
}

#[tokio::test]
async fn aoc_run_counts_by_model_what_a_kill_and_a_rewind_have_voided() {
    const TWO: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const work = defineTask('work', ({ model }) => ({ kind: 'agent', agent: { prompt: 'Work', model } }));
export const process = (inputs, ctx) => ctx.task(work, { model: 'big' }).then(() => ctx.task(work, {}));";
    let (latch, done) = (Latch::new(), || Turn::submit(json!({})));
    let script = Script::new().task("work", [Turn::bash("true"), done().held_by(&latch)]).then("work", [done()]);
    let mut world = World::not_started(Plan { script, ..Plan::default() }).await;
    world.home.write("../elsewhere/two.js", TWO);
    world.home.set("OPENAI_API_KEY", world.model.api_key());
    world.home.set("OPENAI_BASE_URL", &world.model.base_url());
    let command = |words: &str| {
        let mut command = world.home.command(&words.split(' ').collect::<Vec<_>>());
        command.current_dir(world.home.path("../elsewhere"));
        command
    };
    let aoc = async |words| world.home.finish(command(words)).await.succeeds();
    let run = "run two.js --run-id r --model small --sandbox none";

    let mut killed = command(run).stderr(std::process::Stdio::null()).spawn().unwrap();
    attempt_reaches(&world, &latch, 1).await;
    killed.kill().await.unwrap();
    for words in [run, "runs rewind r --to 2", run] {
        aoc(words).await;
    }
    let shown = aoc("runs show r --json").await.json();
    assert_eq!(calls(&shown["by_model"]), [("big", 2), ("small", 2)]);
    assert_eq!(calls(&shown["steps"][0]["by_model"]), [("big", 2)]);
}

#[tokio::test]
async fn the_conductors_calls_count_towards_the_day_also_if_the_daemon_has_gone() {
    let latch = Latch::new();
    let turns = [Turn::call("get_spending", json!({"days": "2"})), Turn::say("Little.").held_by(&latch)];
    let mut world = World::with(Plan { script: Script::new().task("conductor", turns), ..Plan::default() }).await;
    let mut command = world.home.command(&["conductor"]);
    let streams = std::process::Stdio::piped;
    let mut conductor = command.stdin(streams()).stdout(streams()).stderr(streams()).spawn().unwrap();
    conductor.stdin.take().unwrap().write_all(b"What have we spent?\n").await.unwrap();
    world.reaches(&latch).await;
    world.stop().await;
    latch.release();
    let said = conductor.wait_with_output().await.unwrap();
    assert_eq!(String::from_utf8_lossy(&said.stdout).trim(), "Little.", "{said:?}");
    assert!(world.model.conversations()[0].tool_results[0].contains("by_model"));

    world.start().await;
    let (by_model, days) = (spent_by_model(&world).await, act(&world, "get_spending", json!({"days": 2})).await);
    let days = days["days"].as_array().unwrap();
    assert_eq!(calls(&by_model).iter().map(|(_, calls)| calls).sum::<u64>(), 2);
    assert_eq!(days.iter().map(|day| day["conductor"].as_u64().unwrap()).sum::<u64>(), tokens(&by_model));
    assert_eq!((&days[1]["by_vigne"], &days[1]["conductor"]), (&json!({}), &world.status().await["tokens_today"]));
}
