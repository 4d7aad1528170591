//! Writing a process, trying it offline, and the built-in ones in a local repository.

use pinard_sim::{ModelServer, Script, Turn, sample};
use serde_json::json;

use crate::world::Home;

/// A checkout of the sample project, and a model that only two variables tell of.
async fn repository(script: Script) -> (Home, ModelServer) {
    let (mut home, model) = (Home::new(), ModelServer::start(script).await.unwrap());
    home.set("ANTHROPIC_API_KEY", model.api_key());
    home.set("ANTHROPIC_BASE_URL", model.url());
    sample::FILES.iter().for_each(|(path, text)| home.write(path, text));
    home.sh("git init -q && git add . && git -c user.name=alice -c user.email=alice@example.com commit -qm Start")
        .await;
    (home, model)
}

async fn swe_changes_and_tests_a_local_repository(sandbox: &[&str]) {
    let plan = json!({"outcome": "change", "summary": "Add the option.", "testCommand": "sh test.sh && test -f fixed"});
    let script = sample::script()
        .task("analyze-work", [Turn::submit(plan)])
        .task("fix-tests", [Turn::bash("touch fixed"), Turn::submit(json!({"summary": "Fixed."}))]);
    let (home, model) = repository(script).await;
    let result =
        home.aoc(&[&["run", "swe", "--prompt", sample::ISSUE_DESCRIPTION], sandbox].concat()).await.succeeds().json();

    assert_eq!((&result["status"], &result["tests"]), (&json!("changed"), &json!("passed")));
    assert_eq!(model.tasks(), ["analyze-work", "implement", "fix-tests"]);
    assert!(model.conversations()[0].prompt.contains("12 bottles"));
    assert_eq!(home.sh("git status --short").await, " M price.sh\n M test.sh\n?? fixed\n");
}

#[tokio::test]
async fn swe_needs_no_gitlab_and_no_configuration() {
    swe_changes_and_tests_a_local_repository(&["--sandbox", "none"]).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn swe_works_on_the_current_folder_from_inside_the_sandbox() {
    swe_changes_and_tests_a_local_repository(&[]).await;
}

#[tokio::test]
async fn review_shows_its_agent_the_change_and_spends_nothing_on_none() {
    let verdict = json!({"verdict": "request_changes", "summary": "No.", "findings": [{"file": "README.md", "problem": "Empty."}]});
    let (home, model) = repository(Script::new().task("review", [Turn::submit(verdict.clone())])).await;
    let review = async |args| home.aoc(&["run", "review", "--sandbox", "none", "--args", args]).await;
    assert_eq!(review("{}").await.succeeds().json()["verdict"], "no_change");
    assert!(review(r#"{"base": "nope"}"#).await.fails_with(1).contains("check the inputs base and branch"));
    assert_eq!(model.tasks(), [""; 0]);

    home.write("README.md", "Gone\n");
    home.write("new.txt", "");
    assert_eq!(review("{}").await.succeeds().json(), verdict);
    let prompt = &model.conversations()[0].prompt;
    assert!(prompt.contains("+Gone") && prompt.contains("New file: new.txt"), "{prompt}");
}

#[tokio::test]
async fn hello_needs_no_model() {
    let args = ["run", "hello", "--sandbox", "none", "--args", r#"{"name": "$(vigne)"}"#];
    assert_eq!(Home::new().aoc(&args).await.succeeds().json(), json!({"greeting": "Hello, $(vigne)!"}));
}

#[tokio::test]
async fn a_new_process_works_as_it_is_written() {
    let (home, _model) =
        repository(Script::new().task("work", [Turn::submit(json!({"summary": "It prices wine."}))])).await;
    home.aoc(&["process", "new", "mine"]).await.succeeds();
    for built_in in ["hello", "prompt", "review", "swe", "tend"] {
        home.aoc(&["process", "new", &format!("my-{built_in}"), "--from", built_in]).await.succeeds();
    }
    assert_eq!(
        home.aoc(&["process", "check"]).await.succeeds().stdout.lines().filter(|line| line.starts_with('✓')).count(),
        6
    );
    assert!(home.read("pinard/mine/babysitter-sdk.d.ts").contains("export function defineTask"));
    assert_eq!(home.aoc(&["run", "mine", "--sandbox", "none"]).await.succeeds().json()["summary"], "It prices wine.");
    assert!(home.aoc(&["process", "new", "mine"]).await.fails_with(2).contains("exists"));
}

#[tokio::test]
async fn check_points_at_each_mistake() {
    let home = Home::new();
    let sdk = "import { defineTask } from '@a5c-ai/babysitter-sdk';\n";
    let calling = |definition: &str| {
        format!(
            "{sdk}const t = defineTask('t', () => ({definition}));\nexport const process = (_, ctx) => ctx.task(t).catch(() => 0);\n"
        )
    };
    home.write("pinard/a-syntax/process.js", "export function process() {\n  return 1 +;\n}\n");
    home.write(
        "pinard/b-throws/process.js",
        "import { deep } from '../shared.js';\nexport const process = (inputs) => deep(inputs);\n",
    );
    home.write("pinard/shared.js", "export function deep(inputs) {\n  return inputs.no.such;\n}\n");
    home.write("pinard/c-action/process.js", &calling("{kind: 'action', action: {name: 'merge'}}"));
    home.write("pinard/d-good/process.js", &calling("{kind: 'shell', shell: {command: 'touch ran'}}"));
    let checked = home.aoc(&["process", "check"]).await;
    insta::assert_snapshot!(checked.stdout);
    assert_eq!(checked.fails_with(1), "error: 3 of 4 did not pass");
    assert!(!home.path("ran").exists());
}

/// A file whose process has this body, from line 3 on. `sh` runs a script as a shell task.
fn process(body: &str) -> String {
    format!(
        "import {{ defineTask }} from '@a5c-ai/babysitter-sdk'; const t = defineTask('t', (it) => it);\n\
         export async function process(inputs, ctx) {{ \
         const sh = (command, more) => ctx.task(t, {{kind: 'shell', shell: {{command, ...more}}}});\n{body}\n}}\n"
    )
}

#[tokio::test]
async fn an_error_names_its_file_by_a_path_that_works_from_the_current_folder() {
    let home = Home::new();
    for (file, shown) in [("flows/deep/a.js", "flows/deep/a.js"), ("../b.js", "~/b.js")] {
        for body in ["1 +;", "await sh('true'); nope();"] {
            home.write(file, &process(body));
            let failure = home.aoc(&["run", file, "--sandbox", "none"]).await.fails_with(1);
            assert!(failure.contains(&format!(" {shown}:3:")), "{failure}");
        }
    }
}

#[tokio::test]
async fn a_file_that_exports_no_process_is_told_what_to_write() {
    let home = Home::new();
    home.write("tasks.js", "export function helper() {}\nexport const task = {};\n");
    let failure = home.aoc(&["run", "tasks.js", "--dry-run"]).await.fails_with(1);
    assert!(failure.contains("tasks.js: it exports no process; write `export async function process"), "{failure}");
}

#[tokio::test]
async fn a_result_of_megabytes_is_printed_whole() {
    let home = Home::new();
    home.write("big.js", &process("return Array.from({length: 50_000}, (_, n) => ({n, text: 'é'.repeat(50)}));"));
    assert_eq!(home.aoc(&["run", "big.js", "--dry-run"]).await.succeeds().json()[49_999]["n"], 49_999);
}

/// Opening a named pipe waits for its other end, so neither task can end unless both are running.
async fn parallel_tasks_overlap(sandbox: &[&str]) {
    let home = Home::new();
    let body = "await sh('mkfifo pipe');
        const pair = (word) => [() => sh('cat pipe'), () => sh(`printf ${word} > pipe`)];
        return [
          await ctx.parallel.all(pair('all')),
          await ctx.parallel.map(pair('map'), (start) => start(), {maxConcurrency: 2}),
          await Promise.all(pair('promise').map((start) => start())),
        ].map(([reader]) => reader.stdout);";
    home.write("meet.js", &process(body));
    let result = home.aoc(&[&["run", "meet.js"], sandbox].concat()).await.succeeds().json();
    assert_eq!(result, json!(["all", "map", "promise"]));
}

#[tokio::test]
async fn parallel_tasks_can_wait_for_each_other() {
    parallel_tasks_overlap(&["--sandbox", "none"]).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn parallel_tasks_can_wait_for_each_other_in_the_sandbox() {
    parallel_tasks_overlap(&[]).await;
}

#[tokio::test]
async fn a_real_commands_exit_code_is_judged_and_never_throws() {
    let home = Home::new();
    let body = "const seen = [await sh('exit 1', {expectedExitCode: 1}), await sh('true', {expectedExitCode: 1})];
        do seen.push(await sh('echo >> tries; exit $((3 - $(wc -l < tries)))')); while (!seen.at(-1).success);
        return seen.map((it) => [it.success, it.exitCode]);";
    home.write("codes.js", &process(body));
    let result = home.aoc(&["run", "codes.js", "--sandbox", "none"]).await.succeeds().json();
    assert_eq!(result, json!([[true, 1], [false, 0], [false, 2], [false, 1], [true, 0]]));
}

#[tokio::test]
async fn an_agent_is_told_what_is_wrong_with_its_result_and_has_three_tries() {
    let score = |score| Turn::submit(json!({"score": score}));
    let script = Script::new()
        .task("fixes", [score(11), Turn::say("Done."), score(7)])
        .task("never", [score(11), score(12), score(13), score(7)]);
    let (home, _model) = repository(script).await;
    let body = "const outputSchema = {type: 'object', properties: {score: {type: 'number', maximum: 10}}};
        const rate = (id) => ctx.task(defineTask(id, () => ({kind: 'agent', agent: {prompt: 'Rate', outputSchema}})));
        return [await rate('fixes'), await rate('never').catch((error) => error.message)];";
    home.write("rate.js", &process(body));
    let result = home.aoc(&["run", "rate.js", "--run-id", "r", "--sandbox", "none"]).await.succeeds().json();
    assert_eq!(result[0], json!({"score": 7}));
    assert!(result[1].as_str().is_some_and(|message| message.starts_with("task never failed")), "{result}");
    assert!(home.read(".pinard/runs/r/transcripts/1-1.jsonl").contains("maximum of 10"));
}

#[tokio::test]
async fn a_refusal_that_the_process_ignores_stops_it() {
    let home = Home::new();
    home.write("p.js", &process("await ctx.breakpoint('Go?');\nawait sh('touch went');"));
    let run = ["run", "p.js", "--run-id", "r", "--sandbox", "none"];
    home.aoc(&run).await.fails_with(3);
    home.aoc(&["answer", "r", "reject"]).await.succeeds();
    assert!(home.aoc(&run).await.fails_with(1).starts_with("error: r halted: p.js:3:"));
    assert!(!home.path("went").exists());
}

#[tokio::test]
async fn answers_take_a_dry_run_down_any_branch() {
    let home = Home::new();
    let red = json!({"success": false, "exitCode": 1});
    let cases = [
        (json!({}), json!("opened")),
        (json!({"analyze-work": [{"outcome": "no_change", "summary": "Done already."}]}), json!("no_change")),
        (json!({"run-tests": [red, red, red, red], "breakpoint": ["Abort"]}), json!("aborted")),
        (json!({"open-mr": [{"status": "unchanged", "iid": null}]}), json!("no_change")),
    ];
    for (answers, status) in cases {
        home.write("answers.json", &answers.to_string());
        let args = ["run", "swe", "--dry-run", "--answers", "answers.json", "--args", r#"{"issueId": "1"}"#];
        assert_eq!(home.aoc(&args).await.succeeds().json()["status"], status, "{answers}");
    }
    assert!(!home.path(".pinard").exists());
}

#[tokio::test]
async fn a_dry_journal_cannot_go_on_as_a_real_one() {
    let home = Home::new();
    let args = ["run", "hello", "--run-id", "a", "--runs-dir", "runs", "--sandbox", "none"];
    home.aoc(&[&args[..], &["--dry-run"]].concat()).await.succeeds();
    assert!(home.aoc(&args).await.fails_with(1).contains("is a dry run"));
}

#[tokio::test]
#[ignore = "needs script, from util-linux"]
async fn on_a_terminal_a_gate_is_asked_and_answered() {
    let home = Home::new();
    home.write("count.js", include_str!("processes/count.js"));
    home.write("typed", "perhaps\n1\nWhy not\n");
    let screen = home
        .sh(&format!("script -qec '{} run count.js --sandbox none' /dev/null < typed", env!("CARGO_BIN_EXE_aoc")))
        .await;
    for shown in ["Go on?", "2) Reject", "is not one of this gate's options", "\"response\": \"Why not\""] {
        assert!(screen.contains(shown), "{shown:?} is missing from:\n{screen}");
    }
}

#[tokio::test]
async fn an_endless_loop_over_a_costly_built_in_function_is_given_up() {
    let home = Home::new();
    home.write(
        "slow.js",
        "export function process() { const a = new Array(1e6).fill('x'); for (;;) JSON.stringify(a); }",
    );
    assert!(home.aoc(&["run", "slow.js"]).await.fails_with(1).contains("look for a loop that never ends"));
}

#[tokio::test]
async fn check_fails_on_what_a_dry_run_only_warns_of() {
    let home = Home::new();
    home.write("kind.js", "export const process = (_, ctx) => ctx.task({kind: 'shel'});");
    home.write("await.js", "export function process(_, ctx) { ctx.task({kind: 'shell', shell: {command: 'x'}}); }");
    let said = home.aoc(&["process", "check", "kind.js", "await.js"]).await.stdout;
    assert!(
        said.contains("its kind is \"shel\"") && said.contains("without awaiting it") && !said.contains('✓'),
        "{said}"
    );
}
