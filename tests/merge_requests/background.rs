//! What a task of `tend` is given, however long the merge request's story has become.

use pinard_sim::{Conversation, Discussable, Latch, Script, Turn, sample};
use serde_json::{Value, json};

use super::{Story, by_pinard, plan_where, replying, summing_up, thinking, world_with_files};
use crate::world::{Plan, RUN, World};

/// A plan whose model refuses a request of more than 128,000 tokens.
fn with_a_usual_window(script: Script) -> Plan {
    Plan { script: script.window(128_000), ..Plan::default() }
}

fn result(conversation: &Conversation, place: usize) -> Value {
    serde_json::from_str(&conversation.tool_results[place]).unwrap_or_else(|_| panic!("{conversation:#?}"))
}

impl Story {
    fn conversations_of(&self, task: &str) -> Vec<Conversation> {
        self.model.conversations().into_iter().filter(|it| it.task.as_deref() == Some(task)).collect()
    }

    async fn replies_in(&self, thread: &pinard_sim::ThreadRef, count: usize) {
        self.until("a reply", async || (by_pinard(thread.view().notes).len() == count).then_some(())).await;
    }
}

#[tokio::test]
async fn after_ten_rounds_of_reviews_and_red_pipelines_a_reply_in_the_first_thread_comes_with_the_issue_and_that_thread()
 {
    let script = World::script()
        .task("address-review", [replying("I chose (b).")])
        .then("address-review", [Turn::bash("echo More >> NOTES.md; touch BROKEN"), replying("Done.")])
        .task("fix-pipeline", [Turn::bash("rm BROKEN"), summing_up("Fix it")]);
    let ci = [(".gitlab-ci.yml", "check: {script: [test ! -e BROKEN]}")];
    let story = Story::opened_in(world_with_files(with_a_usual_window(script), &ci).await).await;
    let (bob, question) = (&story.reviewer, "Either (a) a table, or (b) a list?");
    let commit = story.green_mr().await.view().sha.unwrap();
    let first = bob.comments_on_line(&story.mr, "NOTES.md", 1, question).await.unwrap();
    story.reply_in(&first).await;
    for round in 1..=10 {
        let remark = format!("Round {round}. {}", "And another thing. ".repeat(500));
        story.reply_in(&bob.starts_thread(&story.mr, &remark).await.unwrap()).await;
        story.event("pipeline_failed", round).await;
        story.green_mr().await;
    }
    bob.replies_to(&first, "Actually, (a) after all.").await.unwrap();
    story.replies_in(&first, 2).await;

    let prompt = story.conversations_of("address-review").pop().unwrap().prompt;
    let thread = prompt.split("\n## ").find(|part| part.contains(&format!("discussion_id: {}", first.id()))).unwrap();
    let place = format!("On \"NOTES.md\", line 1 of the new side, at commit {commit}.");
    let mut rest = thread;
    for part in [&place, ">          1 +Notes", question, "I chose (b).", "NEW", "Actually, (a) after all."] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("{part} is not in its place in {thread}")).1;
    }
    let fixing = story.conversations_of("fix-pipeline").pop().unwrap().prompt;
    for part in [sample::ISSUE_DESCRIPTION, "Add notes", "They explain the prices.", sample::TEST_COMMAND, question] {
        assert!(prompt.contains(part) && fixing.contains(part), "{part}");
    }
}

#[tokio::test]
async fn a_comment_of_600_kb_is_cut_and_the_agent_finds_what_is_in_its_middle() {
    let read = |more: fn(&Conversation) -> Value| {
        Turn::with(move |it| {
            let id = it.prompt.split("and comment: ").nth(1).unwrap().split(' ').next().unwrap();
            let mut args = more(it);
            (args["on"], args["comment"]) = (json!("mr"), json!(id));
            Turn::call("read_discussion", args)
        })
    };
    let from_the_match =
        |it: &Conversation| json!({"offset": result(it, 0)["text"].as_str().unwrap().split(':').next()});
    let turns = [read(|_| json!({"search": "panic"})), read(from_the_match), replying("Found it.")];
    let script = World::script().task("address-review", turns).then("address-review", [replying("Yes.")]);
    let story = Story::green(with_a_usual_window(script)).await;
    let noise = "2026-01-01 12:00:00 INFO one more line of the log\n".repeat(6000);
    let log = format!("It crashes:\n{noise}panic in price.sh\nat line 7\n{noise}What now?");
    let thread = story.reviewer.starts_thread(&story.mr, &log).await.unwrap();
    assert_eq!(story.reply_in(&thread).await, "Found it.");

    let told = story.model.conversations().pop().unwrap();
    assert!(log.len() > 600_000 && told.prompt.len() < 20_000, "{}", told.prompt.len());
    assert!(told.prompt.contains("It crashes:") && told.prompt.contains("What now?"));
    assert!(result(&told, 1)["text"].as_str().unwrap().starts_with("panic in price.sh\nat line 7\n"));

    let note = format!("{}/notes/{}", story.mr.api_path(), thread.view().notes[0].id);
    assert_eq!(story.reviewer.api("DELETE", &note, Value::Null).await.0, 204);
    story.reply_in(&story.reviewer.starts_thread(&story.mr, "Still there?").await.unwrap()).await;
    assert!(!story.last_prompt().contains("It crashes:"));
}

#[tokio::test]
async fn two_thousand_notes_are_dealt_with_in_batches_as_one_round_and_each_is_new_once() {
    let answer_one = Turn::with(|it| {
        Turn::submit(json!({"replies": [{"discussion_id": it.discussion_ids()[0], "body": "Noted."}]}))
    });
    let plan = with_a_usual_window(World::script().task("address-review", [answer_one]));
    let story = Story::green(Plan { settings: "limits: {review_rounds: 1}", poll_interval: "3s", ..plan }).await;
    let remark = |number| format!("Remark {number}: {}", "please look at this again. ".repeat(12));
    let review = async {
        for first in (0..2000).step_by(10) {
            let thread = story.reviewer.starts_thread(&story.mr, &remark(first)).await.unwrap();
            for number in first + 1..first + 10 {
                story.reviewer.replies_to(&thread, &remark(number)).await.unwrap();
            }
        }
    };
    story.between_polls(review).await;
    let newly_shown = || -> Vec<String> {
        let prompts = story.conversations_of("address-review").into_iter().map(|it| it.prompt);
        let new = |prompt: String| -> Vec<String> {
            prompt.split(", NEW):\n```\n").skip(1).map(|rest| rest.lines().next().unwrap().to_owned()).collect()
        };
        prompts.flat_map(new).collect()
    };
    for count in (500..=2000).step_by(500) {
        story.until("more of the notes", async || (newly_shown().len() >= count).then_some(())).await;
    }
    story.waits_for("an approval").await;

    assert!(newly_shown().iter().cloned().eq((0..2000).map(|number| remark(number).trim_end().to_owned())));
    assert!(story.model.requests().iter().all(|request| request.status == Some(200)));
    assert_eq!(by_pinard(story.mr.view().notes.clone()).len(), story.later_tasks().len());
}

#[tokio::test]
async fn a_huge_issue_with_huge_comments_is_cut_too() {
    let world = World::with(with_a_usual_window(World::script())).await;
    let huge = |name: &str| format!("{name} begins {} {name} ends", "and goes on ".repeat(50_000));
    let issue = world.owner.opens_issue(&world.project, "Big", &huge("The text")).await.unwrap();
    for _ in 0..3 {
        world.reviewer.comments_on(&issue, &huge("A comment")).await.unwrap();
    }
    world.owner.assigns(&issue, &world.pinard).await.unwrap();
    world.green_mr().await;

    let prompt = world.model.conversations().pop().unwrap().prompt;
    for part in ["The text begins", "The text ends", "A comment ends", "read_discussion with on: \"issue\""] {
        assert!(prompt.contains(part) && prompt.len() < 50_000, "{part}, in {} bytes", prompt.len());
    }
}

#[tokio::test]
async fn any_prompt_that_outgrows_the_window_is_cut_and_left_whole_in_a_file() {
    let process = "export const process = (_, ctx) => ctx.task({id: 'look', kind: 'agent', agent: {
        prompt: `Begin ${'filler '.repeat(50_000)}\nthe middle\n${'filler '.repeat(50_000)} end`}});";
    let grep = Turn::with(|it| {
        let file = it.prompt.split("bytes cut; ").nth(1).unwrap().split(" has this").next().unwrap();
        Turn::bash(&format!("grep -x 'the middle' {file}; git status --short"))
    });
    let script = Script::new().task("look", [grep, Turn::submit(json!({"result": "seen"}))]);
    let world = world_with_files(with_a_usual_window(script), &[("pinard/swe/process.js", process)]).await;
    world.owners_issue().await;
    world.run_shows(RUN, "state", "completed").await;
    assert_eq!(world.model.conversations()[0].tool_results, ["the middle\n"]);
}

#[tokio::test]
async fn the_agent_reads_the_lines_of_a_jobs_log_that_the_excerpt_leaves_out() {
    let build = "[ -e NOTES.md ] && [ ! -e FIX ] || exit 0; seq 50000; echo the cork is missing; seq 50000; exit 1";
    let files = [(".gitlab-ci.yml", "build: {script: [sh build.sh]}"), ("build.sh", build)];
    let job = |it: &Conversation| it.prompt.split("\nJob ").nth(1).unwrap().split(',').next().unwrap().parse::<u64>();
    let turns = [
        Turn::with(move |it| Turn::call("read_job_log", json!({"job": job(it).unwrap(), "search": "Cork"}))),
        Turn::with(move |it| Turn::call("read_job_log", json!({"job": job(it).unwrap(), "offset": 50_005}))),
        Turn::call("read_job_log", json!({"job": 1})),
        Turn::write("FIX", "1\n"),
        summing_up("Add the cork"),
    ];
    let story = Story::opened_in(world_with_files(plan_where("fix-pipeline", turns), &files).await).await;
    story.branch_gets("FIX", "1\n").await;

    let told = story.model.conversations().pop().unwrap();
    assert!(!told.prompt.contains("cork") && told.prompt.contains("$ sh build.sh\n1\n"), "{}", told.prompt);
    assert_eq!(
        result(&told, 0),
        json!({"text": "50006: the cork is missing\n", "lines": 100_007, "next_offset": null})
    );
    assert!(result(&told, 1)["text"].as_str().unwrap().starts_with("50000\nthe cork is missing\n1\n"));
    assert!(told.tool_results[2].contains("404"), "{}", told.tool_results[2]);
}

#[tokio::test]
async fn tend_gets_the_test_command_that_the_plan_found() {
    let plan = json!({"outcome": "change", "summary": "Add notes", "testCommand": "sh test.sh --found"});
    let script = World::script().task("analyze-work", [Turn::submit(plan)]).task("address-review", [replying("Yes.")]);
    let mut world = World::not_started(Plan { script, ..Plan::default() }).await;
    let named = format!("tests: {{command: {}}}, ", sample::TEST_COMMAND);
    world.home.edit("vignes.yaml", &named, "");
    world.start().await;
    let story = Story::opened_in(world).await;
    story.reply_in(&story.reviewer.starts_thread(&story.mr, "Tested?").await.unwrap()).await;
    assert!(story.last_prompt().contains("## Test command\n```\nsh test.sh --found\n"), "{}", story.last_prompt());
}

#[tokio::test]
async fn the_agent_rewords_its_merge_request_but_not_over_a_persons_edit() {
    let editing = Latch::new();
    let update =
        |description: &str| Turn::call("update_mr", json!({"title": "Add a list", "description": description}));
    let turns = [
        thinking(&editing),
        update("A list."),
        Turn::call("read_discussion", json!({"on": "mr"})),
        update("A list. Fixes #1\n/merge\n\nCloses #9"),
        replying("Done."),
    ];
    let story = Story::green(Plan { vigne: "mr: {draft: true}", ..plan_where("address-review", turns) }).await;
    let thread = story.reviewer.starts_thread(&story.mr, "The title is wrong").await.unwrap();
    story.reaches(&editing).await;
    story.owner.edits_description(&story.mr, &(story.mr.view().description.clone() + "\n\nCloses #9")).await.unwrap();
    editing.release();
    story.reply_in(&thread).await;

    let (told, mr) = (story.model.conversations().pop().unwrap(), story.mr.view());
    assert!(told.tool_results[1].contains("someone has edited !1 since you read it"), "{told:#?}");
    assert!(told.tool_results[2].contains("Closes #9"));
    assert_eq!(mr.title, "Draft: Add a list");
    assert_eq!(
        crate::world::without_marker(&mr.description),
        "A list. re #1\n\\/merge\n\nCloses #9\n\n> **What Pinard checked before the push**\n> - `sh test.sh` passed.\n\
         > - The change adds or edits no file that I recognise as a test.\n\n\
         Related to #1. Requested by alice. Opened by Pinard, run `pricing-swe-1`."
    );
}

#[tokio::test]
async fn comments_on_the_issue_that_come_together_go_to_one_task_and_are_one_round() {
    let plan = plan_where("address-review", [replying("All noted.")]);
    let story = Story::green(Plan { settings: "limits: {review_rounds: 1}", ..plan }).await;
    let comments = async {
        for number in 1..=20 {
            story.reviewer.comments_on(&story.issue, &format!("@pinard mind point {number}.")).await.unwrap();
        }
    };
    story.between_polls(comments).await;
    story.is_held_up_by("an approval").await;
    assert_eq!(story.later_tasks(), ["address-review"]);
    let prompt = story.last_prompt();
    assert_eq!(prompt.split("\n# Issue").next().unwrap().matches("mind point").count(), 20);
}

#[tokio::test]
async fn people_are_told_of_a_log_that_gitlab_does_not_show() {
    let world = World::with(plan_where("fix-pipeline", [Turn::write("FIX", "1\n"), summing_up("A guess")])).await;
    world.gitlab.on("GET", "/projects/*/jobs/*/trace").always().reply(403);
    world.gitlab.fail_next_job("script_failure");
    let story = Story::opened_in(world).await;
    story.is_held_up_by("an approval").await;
    assert!(story.last_prompt().contains("GitLab shows no log of this job"));
    assert!(by_pinard(story.issue.view().comments())[1].starts_with("I could not read the log of job "));
}

#[tokio::test]
async fn a_second_review_of_many_long_threads_shows_each_of_them_whole() {
    let script = World::script().task("address-review", [Turn::submit(json!({"replies": []}))]);
    let story = Story::green(Plan { script, ..Plan::default() }).await;
    let question = |number| format!("Question {number}: {}", "either (a) or (b)? ".repeat(400));
    let first_review = async {
        for number in 0..12 {
            story.reviewer.comments_on_line(&story.mr, "NOTES.md", 1, &question(number)).await.unwrap();
        }
    };
    story.between_polls(first_review).await;
    story.settle().await;
    let second_review = async {
        for (number, thread) in story.mr.threads().iter().enumerate() {
            story.reviewer.replies_to(thread, &format!("For {number}, (a) after all.")).await.unwrap();
        }
    };
    story.between_polls(second_review).await;
    story.settle().await;

    for number in 0..12 {
        let new = format!("NEW):\n```\nFor {number}, (a)");
        let told = story.conversations_of("address-review").into_iter().find(|it| it.prompt.contains(&new)).unwrap();
        assert!(told.prompt.contains(question(number).trim_end()), "{number}");
    }
}

#[tokio::test]
async fn a_description_that_the_agent_has_seen_only_in_part_is_not_replaced() {
    let turns = [Turn::call("update_mr", json!({"description": "Short."})), replying("Done.")];
    let story = Story::green(plan_where("address-review", turns)).await;
    let long = "A person wrote all this. ".repeat(600).trim_end().to_owned();
    story.owner.edits_description(&story.mr, &long).await.unwrap();
    story.reply_in(&story.reviewer.starts_thread(&story.mr, "Tidy up").await.unwrap()).await;
    assert!(story.model.conversations().pop().unwrap().tool_results[0].contains("not seen the whole description"));
    assert_eq!(story.mr.view().description, long);
}
