//! The members of `ctx`, and of a builder's context.

use serde_json::json;

use super::fixture::{Fixture, failure_of, module, result_of};
use crate::{Ending, Summary};

fn logs(summary: &Summary) -> Vec<&str> {
    summary.logs.iter().map(|line| line.message.as_str()).collect()
}

#[tokio::test]
async fn parallel_takes_thunks_promises_and_values_and_keeps_their_order() {
    let all = "return ctx.parallel.all([() => ctx.task(echo, {n: 1}), ctx.task(echo, {n: 2}), 3, () => {}]);";
    assert_eq!(result_of(all).await, json!([{"n": 1}, {"n": 2}, 3, null]));
    let map = "return ctx.parallel.map(new Set('ab'), (item, i) => ctx.task(echo, {item, i}), {maxConcurrency: 1});";
    assert_eq!(result_of(map).await, json!([{"item": "a", "i": 0}, {"item": "b", "i": 1}]));
    let named = "return ctx.parallel.all({a: () => ctx.task(echo, {n: 1}), b: ctx.task(echo, {n: 2}), c: null});";
    assert_eq!(result_of(named).await, json!({"a": {"n": 1}, "b": {"n": 2}, "c": null}));
    assert_eq!(result_of("return ctx.parallel.all([]);").await, json!([]));
}

#[tokio::test]
async fn max_concurrency_bounds_the_tasks_that_run_at_once() {
    let fixture =
        Fixture::new("await ctx.parallel.map([...'abc'], (hold) => ctx.task(echo, {hold}), {maxConcurrency: 2});");
    let fixture = fixture.await;
    let (drive, _) = fixture.start();
    fixture.host.has_started(2).await;
    assert_eq!(fixture.dir.summary().unwrap().steps.len(), 2);
    fixture.host.release("b");
    fixture.host.has_started(3).await;
    fixture.host.release("a");
    fixture.host.release("c");
    assert!(drive.await.unwrap().summary.ending.is_some());
}

#[tokio::test]
async fn a_failure_in_parallel_starts_no_more_of_the_work() {
    let fixture = Fixture::new(
        "const work = (fail) => ctx.task(echo, {fail});
         await ctx.parallel.map([true, false, false], work, {maxConcurrency: 2}).catch(() => work(false));",
    )
    .await;
    assert_eq!(fixture.drive().await.steps.len(), 3);
}

#[tokio::test]
async fn calls_of_one_task_with_one_key_share_one_step() {
    let fixture = Fixture::new(
        "const first = await ctx.task(echo, {n: 1}, {key: 'k'});
         return [first, await ctx.task(echo, {n: 1}, {stableKey: 'k'}), await ctx.task(echo, {n: 2}, {key: 'l'})];",
    )
    .await;
    assert_eq!(fixture.result().await, json!([{"n": 1}, {"n": 1}, {"n": 2}]));
    assert_eq!(fixture.host.attempts().len(), 2);
}

#[tokio::test]
async fn a_retry_loop_sees_each_exit_code_and_goes_on() {
    let fixture = Fixture::new(
        "const codes = [];
         do codes.push((await once(ctx, {kind: 'shell', shell: {command: 'make test'}})).exitCode);
         while (codes.at(-1) !== 0);
         return codes;",
    )
    .await;
    fixture.host.will_give([2, 1, 0].map(|code| Ok(json!({"success": code == 0, "exitCode": code}))));
    assert_eq!(fixture.result().await, json!([2, 1, 0]));
}

#[tokio::test]
async fn log_keeps_every_argument_whatever_it_is() {
    let fixture = Fixture::new(
        "const loop = {}; loop.self = loop;
         ctx.log('Plain'); ctx.log('info', 'Two'); ctx.log('warn', {n: 1}, [2], undefined, 3n);
         ctx.log(loop, new RangeError('far'), '😀'.slice(0, 1)); await ctx.checkpoint({phase: 1});",
    )
    .await;
    let expected = [
        "Plain",
        "info Two",
        r#"warn {"n":1} [2] undefined 3"#,
        "[object Object] RangeError: far �",
        r#"checkpoint {"phase":1}"#,
    ];
    assert_eq!(logs(&fixture.drive().await), expected);
}

#[tokio::test]
async fn ctx_names_the_run_and_its_folders() {
    let fixture = Fixture::new(
        "const {runId, runDir, artifactsDir, repoRoot, getBreakpointData} = ctx;
         const {env} = globalThis.process;
         return [runId, runDir, artifactsDir, repoRoot, getBreakpointData(), process.env.BABYSITTER_PROCESS_PATH, env.COLOUR];",
    )
    .await;
    let (dir, file) = (fixture.dir.path(), fixture.dir.process_path().unwrap());
    assert_eq!(fixture.result().await, json!(["api-test-1", dir, dir.join("artifacts"), ".", null, file, "red"]));
    assert!(dir.join("artifacts").is_dir());
}

#[tokio::test]
async fn process_env_works_while_a_file_that_exports_process_is_loading() {
    let text = "const colour = process.env.COLOUR; export function process() { return [colour, Object.env]; }";
    assert_eq!(Fixture::of(module(text)).await.result().await, json!(["red", null]));
}

#[tokio::test]
async fn halt_ends_the_run_even_when_it_is_caught() {
    let fixture =
        Fixture::new("try { ctx.halt('no budget', {left: 0}); } catch {} await ctx.task(echo, {}); return 1;").await;
    let halted = Ending::Halted { reason: "no budget".into(), payload: json!({"left": 0}) };
    assert_eq!((fixture.drive().await.ending, fixture.host.attempts()), (Some(halted), vec![]));
    let old_way = Fixture::new("return {halt: true, reason: 'enough'};").await.drive().await.ending;
    assert!(matches!(old_way, Some(Ending::Halted { reason, .. }) if reason == "enough"));
}

#[tokio::test]
async fn cleanups_run_last_first_at_every_ending_but_not_while_the_run_waits() {
    for end in ["return 1", "throw new Error('no')", "ctx.halt('stop')"] {
        let fixture = Fixture::new(&format!(
            "ctx.onCleanup(async () => ctx.log(await ctx.task(echo, {{tidy: true}})));
             ctx.onCleanup(() => new Promise(() => {{}}));
             ctx.onCleanup(() => {{ throw new Error('oops'); }});
             await ctx.breakpoint('Go?'); {end};"
        ))
        .await;
        assert_eq!(fixture.drive().await.logs, []);
        fixture.answer("Approve").await;
        let summary = fixture.drive().await;
        let given_up = "A cleanup was given up, since it waits for nothing that can come.";
        assert_eq!(logs(&summary), ["A cleanup failed: Error: oops", given_up, r#"{"tidy":true}"#], "{end}");
        assert_eq!(matches!(summary.ending.unwrap(), Ending::Completed(_)), end == "return 1");
    }
}

#[tokio::test]
async fn subprocess_and_hook_say_that_they_are_not_supported() {
    for name in ["subprocess", "hook"] {
        assert!(
            failure_of(&format!("await ctx.{name}({{}});")).await.contains(&format!("ctx.{name} is not supported;"))
        );
    }
}

#[tokio::test]
async fn a_builders_context_is_whole_and_the_same_on_a_second_attempt() {
    let fixture = Fixture::new(
        "const task = defineTask('look', async (args, it) => ({kind: 'action', action: {name: 'echo', args: {
           ...it, ...args, luck: Math.random(), time: Date.now(), frozen: Object.isFrozen(it),
           path: it.toTaskRelativePath('out/a.md'), blob: await it.createBlobRef('plan.json', {steps: 2}),
         }}}));
         return [await ctx.task(task, {hold: 'a'}, {label: 'Look'}), await ctx.task(task)];",
    )
    .await;
    let (drive, cancel) = fixture.start();
    fixture.host.has_started(1).await;
    cancel.cancel();
    drive.await.unwrap();
    fixture.pass(60);
    fixture.host.release("a");
    let result = fixture.result().await;
    assert_eq!(fixture.host.requests()[0].work, fixture.host.requests()[1].work);

    let (seen, id) = (&result[0], result[0]["effectId"].as_str().unwrap());
    assert!(id.len() == 26 && result[1]["effectId"] != id);
    let fields = json!([seen["taskId"], seen["runId"], seen["labels"], seen["frozen"], seen["path"], seen["taskDir"]]);
    let task_dir = fixture.dir.path().join("tasks").join(id);
    assert_eq!(fields, json!(["look", "api-test-1", ["Look"], true, format!("tasks/{id}/out/a.md"), task_dir]));
    let blob = std::fs::read_to_string(fixture.dir.path().join(seen["blob"].as_str().unwrap())).unwrap();
    assert_eq!(blob, r#"{"steps":2}"#);
    let escape = failure_of("await ctx.task(defineTask('t', (_, it) => it.createBlobRef('../../../x', '')));").await;
    assert!(escape.contains("must be a relative path"));
}

#[tokio::test]
async fn the_process_may_be_the_default_export_and_need_not_be_async() {
    for text in ["export default (inputs) => inputs.project;", "export default {process: async (it) => it.project};"] {
        assert_eq!(Fixture::of(module(text)).await.result().await, "api");
    }
    assert!(Fixture::of(module("export const other = 1;")).await.failure().await.contains("it exports no process"));
    let at_load = Fixture::of(module("\nnull.x;")).await.failure().await;
    assert!(at_load.starts_with("process.js:2:1: TypeError"), "{at_load}");
}

#[tokio::test]
async fn arguments_are_what_json_keeps_of_them() {
    let body = "return ctx.task(echo, {gone: undefined, f() {}, at: ctx.now(), cut: '😀'.slice(0, 1), n: NaN, u: '\\\\ud83d'});";
    assert_eq!(result_of(body).await, json!({"at": "2026-03-01T12:00:00.000Z", "cut": "�", "n": null, "u": "\\ud83d"}));
}
