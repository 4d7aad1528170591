//! A process that goes over a limit fails its own run, and no other.

use std::time::Duration;

use serde_json::{Value, json};

use super::fixture::{Fixture, failure_of, new_run, process, result_of, tree};
use crate::{Ending, Limits, MAX_VALUE_BYTES, RunDir};

async fn limited(limits: Limits, body: &str) -> Fixture {
    let mut fixture = Fixture::new(body).await;
    fixture.engine = fixture.engine.clone().with_limits(limits);
    fixture
}

#[tokio::test]
async fn every_kind_of_endless_loop_is_stopped() {
    let limits = Limits { compute_time: Duration::from_millis(50), ..Limits::default() };
    for body in [
        "while (true) {}",
        "await ctx.task(echo); for (;;) { try { while (true) {} } catch {} finally { continue; } }",
        "while (true) await null;",
        "const spin = () => void Promise.resolve().then(spin); spin(); await ctx.breakpoint('?');",
        "const start = Date.now(); while (Date.now() < start + 1000) ctx.log('waiting');",
        "/(a+)+$/.test('a'.repeat(100) + 'b');",
        "for (;;) new Promise(() => { for (;;) {} });",
        "for (;;) await new Promise((resolve) => resolve());",
        "for (;;) await { then() { for (;;) {} } };",
        "for (;;) await (async function* () { for (;;) {} })().next().catch(() => {});",
        "ctx.onCleanup(() => { for (;;) {} });",
        "await ctx.task(defineTask('t', () => { for (;;) {} }));",
    ] {
        let failure = limited(limits, body).await.failure().await;
        assert!(failure.contains("computed for more than 50ms without waiting for a step"), "{body}: {failure}");
    }
    assert!(
        limited(limits, "let n = 0;\nn = Math.abs(n); while (n >= 0) n = Math.abs(n);")
            .await
            .failure()
            .await
            .starts_with("process.js:3:")
    );
}

#[tokio::test]
async fn other_runs_go_on_while_one_spins() {
    let fixture = limited(
        Limits { compute_time: Duration::from_secs(2), ..Limits::default() },
        "await ctx.task(echo); for (;;);",
    );
    let fixture = fixture.await;
    let other = RunDir::new(fixture.folder.path().join("other"));
    fixture.engine.create(&other, new_run(process("return ctx.task(echo, {fine: true});"))).await.unwrap();
    let (spinning, _) = fixture.start();
    fixture.host.has_started(1).await;
    let driven = fixture.engine.drive(&other, fixture.host.clone(), Default::default()).await.unwrap();
    assert_eq!(driven.summary.ending, Some(Ending::Completed(json!({"fine": true}))));
    assert!(!spinning.is_finished());
    assert!(matches!(spinning.await.unwrap().summary.ending, Some(Ending::Failed(_))));
}

#[tokio::test]
async fn runaway_memory_fails_the_run_wherever_the_heap_fills() {
    for body in [
        "const all = []; for (;;) all.push({n: all.length});",
        "globalThis.all = []; for (;;) all.push({n: all.length, text: `${all.length}`.repeat(9)});",
        "let text = 'x'; for (;;) text = (text + text).toUpperCase();",
        "globalThis.list = null; for (;;) { list = {list}; await null; }",
        "for (;;) ctx.task(echo, {text: 'x'.repeat(1000)});",
    ] {
        for extra in 0..4 {
            let limits = Limits { memory_bytes: (3 << 20) + extra * 7919, ..Limits::default() };
            let failure = limited(limits, body).await.failure().await;
            assert!(failure.contains("ran out of memory (it has 3 MiB)"), "{body}: {failure}");
        }
    }
}

#[tokio::test]
async fn a_process_can_compile_no_code() {
    for call in [
        "eval('1')",
        "(0, eval)('1')",
        "new Function('')",
        "Object.constructor('')",
        "process.constructor('')",
        "(function* () {}).constructor('')",
        "(async function* () {}).constructor('')",
        "Object.getPrototypeOf(process.constructor)('') ?? Function('')",
    ] {
        let failure = failure_of(&format!("{call};")).await;
        assert!(failure.starts_with("process.js:2:") && failure.contains("compiles no code"), "{call}: {failure}");
    }
    let kinds = "return [process instanceof Function, process.constructor.name, Function.prototype.call.length];";
    assert_eq!(result_of(kinds).await, json!([true, "AsyncFunction", 1]));
}

#[tokio::test]
async fn an_import_at_a_full_heap_harms_at_most_its_own_run() {
    let function =
        |n| format!("export function f{n}(a) {{ for (const b of a) try {{ break; }} finally {{ a = b; }} }}");
    let functions: String = (0..20).map(function).collect();
    let mut endings = [0, 0];
    for (rooms, is_before) in [((0..60_000).step_by(499), true), ((0..8_000).step_by(97), false)] {
        for room in rooms {
            let fill = format!(
                "let room = new ArrayBuffer({room}); globalThis.list = null;
                 try {{ for (;;) list = {{list}}; }} catch {{ room = null; }}"
            );
            let (before, during) = if is_before { (&*fill, "") } else { ("", &*fill) };
            let entry =
                format!("export default async () => {{ {before} await import('./late.js'); await import('fs'); }};");
            let late = format!("{functions} {during}");
            let mut fixture = Fixture::of(tree(&[("process.js", &entry), ("late.js", &late)]).unwrap()).await;
            fixture.engine = fixture.engine.clone().with_limits(Limits { memory_bytes: 1 << 20, ..Limits::default() });
            let ending = fixture.drive().await.ending.unwrap();
            if let Ending::Failed(failure) = &ending {
                assert!(failure.contains("ran out of memory"), "{room}: {failure}");
            }
            endings[usize::from(matches!(ending, Ending::Failed(_)))] += 1;
        }
    }
    assert!(!endings.contains(&0), "the rooms must span the edge: {endings:?}");
}

#[tokio::test]
async fn a_process_that_outlives_its_full_heap_is_still_told_of_memory() {
    let limits = Limits { memory_bytes: 2 << 20, compute_time: Duration::from_secs(1), ..Limits::default() };
    let body = "const grow = async () => { await null; grow(); grow(); }; grow(); await ctx.breakpoint('?');";
    assert!(limited(limits, body).await.failure().await.contains("ran out of memory"));
}

#[tokio::test]
async fn recursion_goes_thousands_deep_and_endless_recursion_fails() {
    assert_eq!(result_of("const depth = (n) => (n ? 1 + depth(n - 1) : 0); return depth(5000);").await, 5000);
    for body in ["const f = () => f() + 1; f();", "const f = async () => await f(); await f();"] {
        let failure = failure_of(body).await;
        assert!(failure.starts_with("process.js:2:") && failure.contains("ran out of stack"), "{failure}");
    }
    let chain =
        "let list = null; for (let n = 0; n < 300_000; n++) list = {list}; globalThis.kept = list; return list;";
    assert!(failure_of(chain).await.contains("ran out of stack"));
}

#[tokio::test]
async fn a_promise_that_never_settles_fails_the_run() {
    for body in ["await new Promise(() => {});", "ctx.task(next); await ctx.task(echo); await Promise.race([]);"] {
        assert!(failure_of(body).await.ends_with("awaits a promise that nothing will settle: no step is pending"));
    }
}

#[tokio::test]
async fn a_cyclic_oversized_or_too_deep_value_fails_with_what_it_is() {
    let values = [
        ("const it = {}; it.self = it;", "cannot be written as JSON: circular reference"),
        ("const it = 'x'.repeat(17 << 20);", "cannot be larger than 16 MiB"),
        ("let it = []; for (let n = 0; n < 110; n++) it = [it];", "cannot be nested more than 100 levels"),
    ];
    for (value, said) in values {
        for (using, what) in [
            ("return it;", "the process's result"),
            ("await ctx.task(defineTask('t', () => ({kind: 'agent'})), it);", "arguments"),
            ("await once(ctx, {kind: 'agent', agent: {prompt: it}});", "its definition"),
        ] {
            let failure = failure_of(&format!("{value} {using}")).await;
            assert!(failure.contains(what) && failure.contains(said), "{failure}");
        }
    }
}

#[tokio::test]
async fn a_result_that_the_journal_cannot_hold_fails_its_task() {
    let deep = (0..200).fold(Value::Null, |inner, _| json!([inner]));
    for (result, said) in [(json!("x".repeat(MAX_VALUE_BYTES)), "be larger"), (deep, "be nested")] {
        let fixture = Fixture::new("await ctx.task(echo);").await;
        fixture.host.will_give([Ok(result)]);
        assert!(fixture.failure().await.contains(&format!("task echo failed: its result cannot {said}")));
    }
}

#[tokio::test]
async fn too_many_steps_fail_the_run_even_if_the_error_is_caught() {
    let limits = Limits { steps: 20, ..Limits::default() };
    for body in [
        "for (;;) await ctx.task(echo).catch(() => {});",
        "for (;;) try { await ctx.task(echo); } catch {}",
        "for (;;) ctx.task(echo);",
    ] {
        let fixture = limited(limits, body).await;
        let failure = fixture.failure().await;
        assert!(
            failure.starts_with("process.js:2:") && failure.contains("cannot have more than 20 steps"),
            "{failure}"
        );
        assert!(fixture.host.attempts().len() <= 20);
    }
    limited(limits, "for (let n = 0; n < 20; n++) await ctx.task(echo);").await.result().await;
}

#[tokio::test]
#[ignore = "needs half a minute"]
async fn a_run_may_have_100_000_steps() {
    let body = "const step = defineTask('t', () => ({kind: 'shell', shell: {command: 'true'}}));
        for (let n = 0; n < 100_000; n++) await ctx.task(step);";
    let summary =
        Fixture::empty().engine.dry_run(new_run(process(body)), Default::default(), drop, Default::default()).await;
    let summary = summary.unwrap();
    assert_eq!((summary.steps.len(), summary.ending), (100_000, Some(Ending::Completed(Value::Null))));
}

#[tokio::test]
async fn a_full_log_only_ends_the_logging() {
    let summary = Fixture::new("for (let n = 0; n < 2200; n++) ctx.log('x'.repeat(9000));").await.drive().await;
    assert_eq!(summary.logs.last().unwrap().message, "The log is full; later lines are left out.");
    assert_eq!(summary.ending, Some(Ending::Completed(Value::Null)));
}
