//! Dry runs.

use pinard_types::{Event, EventKind, action::Entry, action::Role};
use serde_json::{Value, json};

use super::fixture::{Fixture, new_run, process};
use crate::{Ending, NewRun};

/// What the process returns, or why it fails.
async fn dry(body: &str, answers: Value) -> Value {
    let (fixture, answers) = (Fixture::empty(), serde_json::from_value(answers).unwrap());
    match fixture.engine.dry_run(new_run(process(body)), answers, drop, Default::default()).await.unwrap().ending {
        Some(Ending::Completed(result)) => result,
        Some(Ending::Failed(message)) => message.into(),
        other => panic!("{other:?}"),
    }
}

const RATE: &str = "const rate = defineTask('rate', () => ({kind: 'agent', agent: {prompt: 'Rate', outputSchema: \
    {type: 'object', required: ['score'], properties: {score: {type: 'number'}}}}}));";

#[tokio::test]
async fn a_dry_run_makes_up_every_result_and_waits_for_nothing() {
    let body = format!(
        "{RATE} const start = Date.now();
         const {{approved, option}} = await ctx.breakpoint({{question: '?', options: ['Abort', 'Go']}});
         await ctx.sleepUntil(start + 86_400_000);
         const first = await Promise.race([ctx.sleepUntil(Date.now() + 1000), ctx.task(rate)]);
         return [approved, option, Date.now() - start, first, await once(ctx, {{kind: 'shell', shell: {{}}}})];"
    );
    let shell = json!({"success": true, "exitCode": 0, "stdout": "", "stderr": ""});
    assert_eq!(dry(&body, json!({})).await, json!([true, "Abort", 86_400_000, {"score": 100}, shell]));
}

#[tokio::test]
async fn an_event_task_takes_its_types_in_turn() {
    let body = "const seen = [];
        for (const types of ['ab', 'c', 'ab', 'ab']) seen.push((await ctx.task(next, {types: [...types]})).type);
        return seen.join('');";
    assert_eq!(dry(body, json!({})).await, "acba");
}

#[tokio::test]
async fn every_made_up_event_has_the_fields_of_a_real_one() {
    let events = dry("return Promise.all(Array.from({length: 15}, () => ctx.task(next, {})));", json!({})).await;
    let events: Vec<Event> = serde_json::from_value(events).unwrap();
    assert_eq!(events.iter().map(|event| event.kind.name()).collect::<Vec<_>>(), EventKind::FOR_RUNS);
}

#[tokio::test]
async fn an_action_is_checked_as_in_a_real_run_and_gives_a_result_of_its_shape() {
    let call =
        |name: &str, args| format!("return once(ctx, {{kind: 'action', action: {{name: '{name}', args: {args}}}}});");
    for entry in Entry::all(Role::Run) {
        let args = "{title: 't', discussion_id: 'd', body: 'b', message: 'm', on: 'mr', url: 'u', job: 1}";
        let result = dry(&call(entry.name, args), json!({})).await;
        assert!(jsonschema::is_valid(&(entry.output_schema)(), &result), "{}: {result}", entry.name);
    }
    let opened = dry(&call("open_mr", "{}"), json!({"once": [{"status": "conflict"}]})).await;
    assert_eq!((&opened["iid"], &opened["status"]), (&json!(100), &json!("conflict")));
    assert!(dry(&call("merge", "{}"), json!({})).await.to_string().contains("there is no action"));
    assert!(dry(&call("reply", "{}"), json!({})).await.to_string().contains("wrong arguments for reply"));
}

#[tokio::test]
async fn answers_come_first_and_can_take_any_branch() {
    let body = format!(
        "{RATE} const test = () => once(ctx, {{kind: 'shell', shell: {{command: 'test'}}}});
         const times = (n, work) => ctx.parallel.map(Array(n), work, {{maxConcurrency: 1}});
         return [
           await times(4, () => ctx.task(rate).then((it) => it.score, (error) => error.message.slice(18, 41))),
           await times(3, () => test().then((it) => [it.success, it.exitCode])),
           await times(4, () => ctx.breakpoint('?').then((it) => [it.approved, it.option, it.feedback])),
           await times(3, () => ctx.task(next, {{types: ['mr_merged']}}).then((it) => it.jobs?.length ?? it.type)),
         ];"
    );
    let answers = json!({
        "rate": [{"score": 3}, {"$error": "no quota"}, {}],
        "once": [{"exitCode": 2}, {"success": false}],
        "breakpoint": ["reject", {"approved": false, "response": "why"}, true],
        "next": ["pipeline_failed", {"type": "timeout"}],
    });
    let expected = json!([
        [3, "no quota", "its result does not fit", 100],
        [[false, 2], [false, 1], [true, 0]],
        [[false, "Reject", ""], [false, "Reject", "why"], [true, "Approve", ""], [true, "Approve", ""]],
        [1, "timeout", "mr_merged"],
    ]);
    assert_eq!(dry(&body, answers).await, expected);
}

#[tokio::test]
async fn a_dry_run_with_a_folder_resumes_where_it_was_cut() {
    let fixture = Fixture::empty();
    let body = "const seen = [];
        while (seen.length < 4) seen.push((await ctx.task(next, {types: ['a', 'b', 'c']})).type);
        return seen.join('');";
    fixture.engine.create(&fixture.dir, NewRun { dry_run: true, ..new_run(process(body)) }).await.unwrap();
    for lines in [1, 5, 3] {
        fixture.set_journal(fixture.journal().split_inclusive('\n').take(lines).collect::<String>());
        let answers = [("next".into(), vec![json!("z")])].into();
        let driven = fixture.engine.drive_dry(&fixture.dir, answers, drop, Default::default()).await.unwrap();
        assert_eq!(driven.summary.ending, Some(Ending::Completed(json!("zabc"))));
    }
}

#[tokio::test]
async fn a_dry_run_never_goes_on_as_a_real_one_nor_the_reverse() {
    let real = Fixture::new("await ctx.task(echo);").await;
    let refusal = real.engine.drive_dry(&real.dir, Default::default(), drop, Default::default()).await.unwrap_err();
    assert!(refusal.to_string().contains("is a real run and cannot go on as a dry one"));

    let dry = Fixture::empty();
    dry.engine.create(&dry.dir, NewRun { dry_run: true, ..new_run(process("await ctx.task(echo);")) }).await.unwrap();
    assert!(dry.try_drive().await.unwrap_err().to_string().contains("is a dry run and cannot go on as a real one"));
    assert_eq!(dry.host.attempts(), []);
}

#[tokio::test]
async fn a_dry_run_fills_in_a_schema_on_a_shell_task_or_on_an_unknown_kind() {
    let body = "const outputSchema = {type: 'object', properties: {failing: {type: 'array'}}};
        const shell = await once(ctx, {kind: 'shell', shell: {command: 'x'}, agent: {outputSchema}});
        return [shell.failing, shell.exitCode, await ctx.task(defineTask('odd', () => ({kind: 'odd', outputSchema})))];";
    assert_eq!(dry(body, json!({})).await, json!([["x"], 0, {"failing": ["x"]}]));
}
