//! What a hook or GitLab refuses is repaired, with what people say at the gates, and teaches a lesson only if it works.

use pinard_sim::{Discussable, Turn, Work};
use serde_json::{Value, json};

use super::{BRANCH, Story, replying, summing_up, world_with_files};
use crate::world::{Plan, RUN, World};

fn retitling(title: &str) -> Turn {
    Turn::submit(json!({"summary": "The message was wrong.", "title": title}))
}

fn learning(lesson: &str) -> Turn {
    Turn::submit(json!({"summary": format!("Try {lesson}"), "lesson": lesson}))
}

async fn lessons(world: &World) -> Vec<Value> {
    let entries = world.aoc(&["memory", "list", "--json"]).await.succeeds().json();
    entries.as_array().unwrap().iter().map(|entry| entry["title"].clone()).collect()
}

#[tokio::test]
async fn a_commit_msg_hook_gets_the_title_that_it_wants_for_the_change_a_review_and_a_merge() {
    let script = World::script()
        .task("fix-tests", [retitling("feat: add notes")])
        .task("address-review", [Turn::write("NOTES.md", "Better\n"), replying("Done.")])
        .task("resolve-conflict", [Turn::write("NOTES.md", "Both\n"), summing_up("Keep both")])
        .task("fix-pipeline", [retitling("feat: follow the review")])
        .then("fix-pipeline", [retitling("feat: take in main")]);
    let vigne = "setup: 'mkdir -p .git/hooks && install -m 755 hook.sh .git/hooks/commit-msg'";
    let hook = "#!/bin/sh\ngrep -q '^feat: ' \"$1\" || { echo Begin with feat:; exit 1; }\n";
    let world = world_with_files(Plan { script, vigne, ..Plan::default() }, &[("hook.sh", hook)]).await;
    let story = Story::opened_in(world).await;
    assert!(story.last_prompt().contains("Begin with feat:") && story.last_prompt().contains("```\nAdd notes\n```"));
    assert_eq!(story.mr.view().title, "feat: add notes");

    story.reply_in(&story.reviewer.starts_thread(&story.mr, "Say it better").await.unwrap()).await;
    story.main_gets("NOTES.md", "Ours\n").await;
    story.branch_gets("NOTES.md", "Both\n").await;
    let titles: Vec<_> = story.project.commits(BRANCH).iter().map(|it| it.title().to_owned()).collect();
    let own: Vec<_> = titles.iter().filter(|title| title.starts_with("feat")).collect();
    assert_eq!(own, ["feat: take in main", "feat: follow the review", "feat: add notes"]);
    assert_eq!(
        story.later_tasks(),
        ["fix-tests", "address-review", "fix-pipeline", "resolve-conflict", "fix-pipeline"]
    );
}

#[tokio::test]
async fn a_response_at_a_push_gate_goes_to_a_repair_and_to_every_later_task() {
    let script = World::script()
        .task("fix-tests", [retitling("WINE-7 Add notes")])
        .task("address-review", [Turn::bash("echo Better > NOTES.md; git commit -qam Mine"), replying("Done.")])
        .task("fix-pipeline", [retitling("WINE-8 Say it better")]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    world.project.configure(|settings| settings.commit_message_regex = Some("^WINE-[0-9]+ ".into()));
    let issue = world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "does not follow the pattern").await;
    let internal = json!({"body": "@pinard answer Retry\nThe customer is bankrupt", "internal": true});
    world.settle().await;
    world.owner.api("POST", &format!("{}/notes", issue.api_path()), internal).await;
    world.settle().await;
    assert!(issue.view().comments().pop().unwrap().body.contains("which reads no internal note"));
    world.aoc(&["answer", RUN, "Retry", "--response", "The ticket is WINE-7"]).await.succeeds();
    let story = Story { mr: world.green_mr().await, issue, world };
    assert!(story.last_prompt().contains("alice chose Retry and wrote:\nThe ticket is WINE-7"));

    story.reviewer.starts_thread(&story.mr, "Say it better").await.unwrap();
    story.waits_for("does not follow the pattern").await;
    assert!(story.last_prompt().contains("The ticket is WINE-7"));
    story.aoc(&["answer", RUN, "Retry", "--response", "Now it is WINE-8"]).await.succeeds();
    story.branch_gets("NOTES.md", "Better\n").await;
    assert!(story.last_prompt().contains("Now it is WINE-8"));
    assert_eq!(story.project.commits(BRANCH)[0].title(), "WINE-8 Say it better");
}

#[tokio::test]
async fn a_response_at_the_gate_of_a_failed_run_reaches_the_next_task() {
    let script = World::script().task("analyze-work", [Turn::errors(1, 400, None)]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    world.owners_issue().await;
    world.run_shows(RUN, "state", "failed").await;
    world.model.set_script(World::script());
    world.aoc(&["answer", RUN, "Retry", "--response", "Look only at price.sh"]).await.succeeds();
    world.green_mr().await;

    let planning = world.model.conversations().into_iter().rfind(|it| it.task.as_deref() == Some("analyze-work"));
    assert!(planning.unwrap().prompt.contains("alice chose Retry and wrote:\nLook only at price.sh"));
}

#[tokio::test]
async fn only_the_fix_that_makes_the_tests_or_the_pipeline_pass_leaves_its_lesson() {
    let change = Turn::submit(json!({"title": "Add notes", "summary": "Notes."}));
    let script = World::script()
        .task("implement", [Turn::bash("touch NOTES.md BROKEN; mv test.sh away"), change])
        .task("fix-tests", [learning("a guess at the tests")])
        .then("fix-tests", [Turn::bash("mv away test.sh"), learning("the cure for the tests")])
        .task("fix-pipeline", [Turn::write("GUESS", ""), learning("a guess at the pipeline")])
        .then("fix-pipeline", [Turn::bash("rm BROKEN"), learning("the cure for the pipeline")]);
    let ci = [(".gitlab-ci.yml", "check: {script: [test ! -e BROKEN]}")];
    let world = world_with_files(Plan { script, ..Plan::default() }, &ci).await;
    let second_fix = world.gitlab.on("GET", "/projects/*/jobs/*/trace").skip(1).hang_before();
    let story = Story::opened_in(world).await;
    story.reaches(&second_fix).await;
    story.gitlab.hold(Work::Jobs);
    second_fix.release();
    story.until("the cure", async || story.on_branch("BROKEN").is_none().then_some(())).await;
    story.waits_for("the pipeline").await;
    assert_eq!(lessons(&story).await, ["the cure for the tests"]);
    assert!(story.last_prompt().contains("- Try a guess at the pipeline"));

    story.gitlab.release(Work::Jobs);
    let saved = story.until("a second lesson", async || Some(lessons(&story).await).filter(|it| it.len() > 1)).await;
    assert_eq!(saved, ["the cure for the pipeline", "the cure for the tests"]);
}
