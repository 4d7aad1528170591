//! One run's tokens.

use pinard_sim::{Script, Turn};
use serde_json::json;

use super::{WORK, assert_nothing_failed, calls_for_the_owner, done, limited};
use crate::world::{Estate, Plan, RUN};

fn spent_by_each_call(estate: &Estate) -> Vec<u64> {
    let folder = estate.home.path(format!("parcelles/pricing/runs/{RUN}/transcripts"));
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
    let script = Estate::script().task("implement", runaway).then("implement", [done()]);
    let estate = Estate::with(Plan { script, ..limited("limits: {tokens_per_run: 40k}") }).await;
    let issue = estate.owners_issue().await;
    let run = estate.run_shows(RUN, "waiting_for", "its budget of tokens is spent").await;
    estate.settle().await;

    let (calls, total) = (spent_by_each_call(&estate), run["tokens"].as_u64().unwrap());
    assert_eq!((calls.len(), calls.iter().sum()), (estate.model.requests().len(), total));
    assert!((total - calls.last().unwrap()..=total).contains(&40_000), "{calls:?}");
    assert_eq!((&run["state"], &run["gate"]["options"]), (&json!("waiting"), &json!(["More", "Stop"])));
    assert_eq!(estate.status().await["tokens_today"], total);
    assert_eq!(estate.events_of("budget_exhausted").await.len(), 1);
    assert!(matches!(&calls_for_the_owner(&estate)[..], [note] if note.contains("May it spend another 40000?")));
    assert!(estate.status_note(&issue).contains("Waiting for: More or Stop"));

    estate.owner.comments_on(&issue, "@pinard answer more").await.unwrap();
    let mr = estate.green_mr().await;
    assert_eq!(estate.project.file(&mr.view().source_branch, "NOTES.md").unwrap(), "Notes\n");
    assert_nothing_failed(&estate, RUN);
    assert_eq!(estate.events_of("process_failed").await.len(), 0);
}

#[tokio::test]
async fn the_result_that_crosses_the_limit_is_kept_and_a_higher_limit_closes_the_gate() {
    let mut estate = Estate::not_started(limited("limits: {tokens_per_run: 1}")).await;
    let twice = WORK.replace("ctx.task(work)", "ctx.task(work).then(() => ctx.task(work))");
    estate.home.write("vignes/pricing/processes/swe.js", &twice);
    estate.model.set_script(Script::new().task("work", [done()]));
    estate.start().await;
    estate.owners_issue().await;
    estate.run_shows(RUN, "waiting_for", "More or Stop").await;
    assert_eq!(estate.journal(RUN).records("finished").next().unwrap()["result"]["title"], "Add notes");

    estate.kill().await;
    estate.start().await;
    estate.settle().await;
    assert_eq!((estate.model.requests().len(), calls_for_the_owner(&estate).len()), (1, 1));

    estate.stop().await;
    estate.home.edit("vignes.yaml", "per_run: 1}", "per_run: 1M}");
    estate.start().await;
    estate.run_shows(RUN, "ending", "it finished").await;
    assert_eq!(estate.model.requests().len(), 2);
}

#[tokio::test]
async fn stop_ends_a_held_run_as_an_answer_as_a_comment_and_as_a_command() {
    let estate = Estate::with(limited("limits: {tokens_per_run: 1}")).await;
    let issues = [estate.owners_issue().await, estate.owners_issue().await, estate.owners_issue().await];
    let runs = [RUN, "pricing-swe-2", "pricing-swe-3"];
    for run in runs {
        estate.run_shows(run, "waiting_for", "More or Stop").await;
    }
    assert_eq!(estate.aoc(&["answer", RUN, "stop", "--json"]).await.succeeds().json()["approved"], false);
    estate.owner.comments_on(&issues[1], "@pinard stop").await.unwrap();
    estate.aoc(&["stop", runs[2]]).await.succeeds();
    for run in runs {
        estate.run_shows(run, "ending", "alice stopped it").await;
    }
    assert_eq!(estate.model.requests().len(), 3);
}

#[tokio::test]
async fn aoc_run_ends_at_a_spent_quota_and_says_how_to_go_on() {
    let script = Script::new().task("work", [Turn::error(402, None), done()]);
    let mut estate = Estate::not_started(Plan { script, ..Plan::default() }).await;
    estate.home.write("../elsewhere/work.js", WORK);
    estate.home.set("OPENAI_API_KEY", estate.model.api_key());
    estate.home.set("OPENAI_BASE_URL", &estate.model.base_url());
    estate.home.set("PINARD_MODEL_PROVIDER", "openai_resp");
    let run = async || {
        let mut command = estate.home.command(&["run", "work.js", "--run-id", "mine", "--sandbox", "none"]);
        command.current_dir(estate.home.path("../elsewhere"));
        estate.home.finish(command).await
    };
    let message = run().await.fails_with(2);
    assert!(
        message.contains("is spent") && message.contains("Top up") && message.contains("--run-id mine"),
        "{message}"
    );
    run().await.succeeds();
}
