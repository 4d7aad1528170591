//! One run's tokens.

use pinard_sim::{Script, Turn};
use serde_json::json;

use super::{WORK, assert_nothing_failed, calls_for_the_owner, done, limited};
use crate::world::{Plan, RUN, World};

fn spent_by_each_call(world: &World) -> Vec<u64> {
    let folder = world.home.path(format!("parcelles/pricing/runs/{RUN}/transcripts"));
    let mut files: Vec<_> = std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    let text: String = files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
    let entries = text.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    entries
        .filter_map(|it| Some(it["usage"]["input_tokens"].as_u64()? + it["usage"]["output_tokens"].as_u64()?))
        .collect()
}

#[tokio::test]
async fn a_runaway_task_is_stopped_at_the_limit_and_goes_on_from_its_files_after_more() {
    let runaway = std::iter::repeat_n(Turn::write("NOTES.md", "Notes\n"), 150);
    let script = World::script().task("implement", runaway).then("implement", [done()]);
    let world = World::with(Plan { script, ..limited("limits: {tokens_per_run: 40k}") }).await;
    let issue = world.owners_issue().await;
    let run = world.run_shows(RUN, "waiting_for", "its budget of tokens is spent").await;
    world.settle().await;

    let (calls, total) = (spent_by_each_call(&world), run["tokens"].as_u64().unwrap());
    assert_eq!((calls.len(), calls.iter().sum()), (world.model.requests().len(), total));
    assert!((total - calls.last().unwrap()..=total).contains(&40_000), "{calls:?}");
    assert_eq!((&run["state"], &run["gate"]["options"]), (&json!("waiting"), &json!(["More", "Stop"])));
    assert_eq!(world.status().await["tokens_today"], total);
    assert_eq!(world.events_of("budget_exhausted").await.len(), 1);
    assert!(matches!(&calls_for_the_owner(&world)[..], [note] if note.contains("May it spend another 40000?")));
    assert!(world.status_note(&issue).contains("Waiting for: More or Stop"));

    world.owner.comments_on(&issue, "@pinard answer more").await.unwrap();
    let mr = world.green_mr().await;
    assert_eq!(world.project.file(&mr.view().source_branch, "NOTES.md").unwrap(), "Notes\n");
    assert_nothing_failed(&world, RUN);
    assert_eq!(world.events_of("process_failed").await.len(), 0);
}

#[tokio::test]
async fn the_result_that_crosses_the_limit_is_kept_and_a_higher_limit_closes_the_gate() {
    let mut world = World::not_started(limited("limits: {tokens_per_run: 1}")).await;
    let twice = WORK.replace("ctx.task(work)", "ctx.task(work).then(() => ctx.task(work))");
    world.home.write("vignes/pricing/processes/swe.js", &twice);
    world.model.set_script(Script::new().task("work", [done()]));
    world.start().await;
    world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "More or Stop").await;
    assert_eq!(world.journal(RUN).records("finished").next().unwrap()["result"]["title"], "Add notes");

    world.kill().await;
    world.start().await;
    world.settle().await;
    assert_eq!((world.model.requests().len(), calls_for_the_owner(&world).len()), (1, 1));

    world.stop().await;
    world.home.edit("vignes.yaml", "per_run: 1}", "per_run: 1M}");
    world.start().await;
    world.run_shows(RUN, "ending", "it finished").await;
    assert_eq!(world.model.requests().len(), 2);
}

#[tokio::test]
async fn stop_ends_a_held_run_as_an_answer_as_a_comment_and_as_a_command() {
    let world = World::with(limited("limits: {tokens_per_run: 1}")).await;
    let issues = [world.owners_issue().await, world.owners_issue().await, world.owners_issue().await];
    let runs = [RUN, "pricing-swe-2", "pricing-swe-3"];
    for run in runs {
        world.run_shows(run, "waiting_for", "More or Stop").await;
    }
    assert_eq!(world.aoc(&["answer", RUN, "stop", "--json"]).await.succeeds().json()["approved"], false);
    world.owner.comments_on(&issues[1], "@pinard stop").await.unwrap();
    world.aoc(&["stop", runs[2]]).await.succeeds();
    for run in runs {
        world.run_shows(run, "ending", "alice stopped it").await;
    }
    assert_eq!(world.model.requests().len(), 3);
}

#[tokio::test]
async fn aoc_run_ends_at_a_spent_quota_and_says_how_to_go_on() {
    let script = Script::new().task("work", [Turn::error(402, None), done()]);
    let mut world = World::not_started(Plan { script, ..Plan::default() }).await;
    world.home.write("../elsewhere/work.js", WORK);
    world.home.set("OPENAI_API_KEY", world.model.api_key());
    world.home.set("OPENAI_BASE_URL", &world.model.base_url());
    world.home.set("PINARD_MODEL_PROVIDER", "openai_resp");
    let run = async || {
        let mut command = world.home.command(&["run", "work.js", "--run-id", "mine", "--sandbox", "none"]);
        command.current_dir(world.home.path("../elsewhere"));
        world.home.finish(command).await
    };
    let message = run().await.fails_with(2);
    assert!(
        message.contains("is spent") && message.contains("Top up") && message.contains("--run-id mine"),
        "{message}"
    );
    run().await.succeeds();
}
