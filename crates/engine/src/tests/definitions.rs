//! The forms of `defineTask`, and the kinds of task.

use std::time::Duration;

use pinard_types::{AgentSpec, ShellSpec};
use serde_json::json;

use super::fixture::{Fixture, failure_of, module, result_of};
use crate::StepWork;

async fn agent(call: &str) -> AgentSpec {
    match Fixture::new(&format!("await {call};")).await.work().await {
        StepWork::Agent(spec) => *spec,
        other => panic!("{call} gave {other:?}"),
    }
}

async fn shell(definition: &str) -> ShellSpec {
    match Fixture::new(&format!("await once(ctx, {definition});")).await.work().await {
        StepWork::Shell(spec) => spec,
        other => panic!("{definition} gave {other:?}"),
    }
}

#[tokio::test]
async fn every_form_of_define_task_gives_its_prompt_and_schema() {
    let (schema, built) = ("{type: 'object', title: 'S'}", "({kind: 'agent', agent: {prompt: `Do ${args.n}`}})");
    for (form, prompt) in [
        (format!("' t ', (args) => ({{...{built}, outputSchema: {schema}}})"), "Do 1"),
        (format!("'t', async (args) => {built}, {{kind: 'node', labels: ['a'], outputSchema: {schema}}}"), "Do 1"),
        (format!("{{id: 't', outputs: {schema}, run: (args) => {built}}}"), "Do 1"),
        (
            format!("{{name: 't', outputs: {schema}, run: (args, it) => it.agent({{prompt: `Do ${{args.n}}`}})}}"),
            "Do 1",
        ),
        (format!("{{id: 't', kind: 'agent', agent: {{prompt: 'Do'}}, outputs: {schema}}}"), "Do\n\n## Arguments"),
        (format!("{{name: 't', agent: {{prompt: 'Do'}}, outputs: {schema}}}"), "Do\n\n## Arguments"),
        (format!("{{id: 't', prompt: 'Do', actions: ['bash'], outputs: {schema}}}"), "Do\n\n## Arguments"),
        (format!("'t', {{kind: 'agent', agent: {{prompt: 'Do', outputSchema: {schema}}}}}"), "Do\n\n## Arguments"),
    ] {
        let fixture = Fixture::new(&format!("await ctx.task(defineTask({form}), {{n: 1}});")).await;
        let StepWork::Agent(spec) = fixture.work().await else { panic!("{form}") };
        assert_eq!(spec.prompt.split("\n```").next(), Some(prompt), "{form}");
        assert_eq!((&spec.output_schema["title"], &*fixture.host.requests()[0].task), (&json!("S"), "t"), "{form}");
    }
    assert_eq!(
        agent("ctx.task({id: 'own', build: () => ({kind: 'agent', agent: {prompt: 'Do'}})})").await.prompt,
        "Do"
    );
}

#[tokio::test]
async fn a_task_may_be_named_by_its_id_or_written_into_the_call() {
    let below = module(
        "import { defineTask } from '@a5c-ai/babysitter-sdk';
         export const process = (_, ctx) => ctx.task('plan', {n: 1});
         export const plan = defineTask('plan', (args) => ({kind: 'action', action: {name: 'echo', args}}));",
    );
    assert_eq!(Fixture::of(below).await.result().await, json!({"n": 1}));
    assert!(
        agent("ctx.task({kind: 'agent', title: 'Draft', prompt: ['One', 'Two']})").await.prompt.starts_with("One\nTwo")
    );
}

#[tokio::test]
async fn a_repeated_id_is_no_error_and_neither_is_the_way_around_one() {
    let repeated =
        "return [await ctx.task(defineTask('echo', () => ({action: {name: 'n', args: 2}}))), await ctx.task(echo)];";
    assert_eq!(result_of(repeated).await, json!([2, {}]));
    let around = module(
        "import { defineTask, globalTaskRegistry as registry } from '@a5c-ai/babysitter-sdk';
         const task = defineTask('t', () => ({}));
         export const process = () => [registry.hasTask('t'), registry.definitions.delete('t'), Object.isFrozen(task)];",
    );
    assert_eq!(Fixture::of(around).await.result().await, json!([true, true, true]));
}

#[tokio::test]
async fn a_prompt_in_parts_becomes_readable_text() {
    let spec = agent(
        "once(ctx, {kind: 'agent', title: 'Review', labels: ['a'], io: {outputJsonPath: 'x'}, skill: {name: 'rust'},
           execution: {model: 'large'},
           agent: {name: 'reviewer', skills: ['git'], maxTurns: 5, timeoutMs: 1500, provider: 'any', prompt: {
             role: 'A careful reviewer', task: 'Review the change.', context: {files: ['a.rs'], none: undefined},
             instructions: ['Read it', false, null, 'Say why,\\nbriefly'], notes: [], outputFormat: 'JSON'}}})",
    )
    .await;
    insta::assert_snapshot!("prompt", spec.prompt);
    assert_eq!((spec.name.unwrap(), spec.model.unwrap(), spec.max_turns), ("reviewer".into(), "large".into(), Some(5)));
    assert_eq!((spec.timeout, spec.output_schema), (Some(Duration::from_millis(1500)), json!({"type": "object"})));
}

#[tokio::test]
async fn the_other_kinds_that_a_model_carries_out_become_agent_tasks() {
    for (call, prompt) in [
        ("once(ctx, {kind: 'skill', skill: {name: 'lint', prompt: 'Lint'}})", "Lint\n\n## Skills\nlint"),
        ("once(ctx, {kind: 'skill', skill: {name: 'lint', context: 'src'}})", "## Context\nsrc\n\n## Skills\nlint"),
        ("once(ctx, {kind: 'orchestrator_task', orchestratorTask: {payload: {goal: 'Plan'}}})", "## Goal\nPlan"),
        ("once(ctx, {kind: 'orchestrator_task', metadata: {payload: 'Plan'}})", "Plan"),
        ("ctx.orchestratorTask('Plan')", "Plan"),
        ("once(ctx, {kind: 'node', title: 'Count'}, ['a'])", "## Task\nCount\n\n## Arguments\n- a"),
        ("once(ctx, {kind: 'node', title: 'Count', script() {}, node: {run() {}}})", "## Task\nCount"),
        ("once(ctx, {kind: 'analysis', agent: {prompt: ['One', 'Two']}})", "One\nTwo"),
        ("once(ctx, {kind: 'agent', agent: 'planner', prompt: 42})", "42"),
    ] {
        assert_eq!(agent(call).await.prompt, prompt, "{call}");
    }
    let skill = agent("once(ctx, {kind: 'skill', skill: {name: 'lint', outputSchema: {title: 'S'}}})").await;
    assert_eq!(skill.output_schema, json!({"title": "S"}));
}

#[tokio::test]
async fn a_shell_task_keeps_its_settings_and_a_node_script_becomes_one() {
    let whole = "{kind: 'shell', shell: {command: 'make', args: ['-j', 2, undefined], cwd: 'api', timeout: '2m', \
        env: {CI: true, NONE: undefined}, expectedExitCode: 2, outputPath: 'x'}}";
    let expected = ShellSpec {
        command: "make".into(),
        args: Some(vec!["-j".into(), "2".into()]),
        cwd: Some("api".into()),
        env: [("CI".into(), "true".into())].into(),
        timeout: Some(Duration::from_secs(120)),
        expected_exit_code: 2,
    };
    assert_eq!(shell(whole).await, expected);
    for line in ["shell: {command: 'a && b', args: []}", "command: 'a && b'", "shell: 'a && b'"] {
        let expected = ShellSpec { command: "a && b".into(), ..ShellSpec::default() };
        assert_eq!(shell(&format!("{{kind: 'shell', {line}}}")).await, expected);
    }
    let node = shell("{kind: 'node', node: {entry: 'count.js', args: ['-v'], timeoutMs: 1000}}").await;
    assert_eq!((&*node.command, node.args.unwrap().join(" ")), ("node", "count.js -v".into()));
    assert_eq!(node.timeout, Some(Duration::from_secs(1)));
}

#[tokio::test]
async fn a_definition_that_cannot_be_used_fails_with_its_place_and_the_remedy() {
    let place = regex::Regex::new(r"^process.js:\d+:\d+: ").unwrap();
    for (call, said) in [
        ("once(ctx, {kind: 'shel'})", "its kind is \"shel\"; use one of agent, shell,"),
        ("once(ctx, {kind: 'shell', shell: {}})", "it has no command"),
        ("once(ctx, {kind: 'action'})", "it needs `action: {name, args}`"),
        ("once(ctx, {kind: 'agent', agent: {prompt: 'x', timeout: 'long'}})", "its timeout is \"long\""),
        ("once(ctx, undefined)", "the builder of task once must return a definition"),
        ("ctx.task('ecko')", "no task has the id \"ecko\"; define it with defineTask"),
        ("ctx.task(undefined)", "ctx.task takes what defineTask returned, not undefined"),
        ("defineTask(' ', () => ({}))", "defineTask needs an id"),
        ("ctx.task(defineTask('t', (args) => args.a.b))", "TypeError: cannot read property 'b' of undefined"),
    ] {
        let failure = failure_of(&format!("await {call};")).await;
        assert!(place.is_match(&failure), "{failure}");
        assert!(failure.contains(said), "{failure}");
    }
}
