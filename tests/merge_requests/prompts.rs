//! Each built-in task's whole prompt, as the model gets it.

use pinard_sim::{Conversation, Script, Turn, sample};
use serde_json::json;

use super::{Story, replying, summing_up, world_with_files};
use crate::world::{Plan, RUN, World};

/// Keeps a conversation's tools and prompt as a snapshot, less what differs from run to run.
fn snapshot(world: &World, name: &str, conversation: &Conversation) {
    let text = format!("TOOLS {}\n\n{}", conversation.tools.join(" "), conversation.prompt);
    let text = text.replace(world.gitlab.url().trim_start_matches("http://"), "gitlab.example.com");
    let varying = [
        ("[0-9a-f]{40}", "ID"),
        ("(Checking out|I have pushed) [0-9a-f]{8}", "$1 ID"),
        ("(?m)^- [0-9a-f]{7,} ", "- ID "),
        ("(comment|Job) [0-9]{4}", "$1 N"),
    ];
    let steady = |text: String, (pattern, name)| regex::Regex::new(pattern).unwrap().replace_all(&text, name).into();
    insta::assert_snapshot!(name, varying.into_iter().fold(text, steady));
}

#[tokio::test]
async fn the_tasks_of_swe_and_tend() {
    let plan = |outcome, summary| Turn::submit(json!({"outcome": outcome, "summary": summary}));
    let change = json!({"title": "Add a case discount", "summary": "## Why\n\nFull cases should cost less."});
    let option = "sed -i 's/^        [*]) fail/        --case-discount) shift 2 ;;\\n&/' price.sh";
    let retitle = |title| Turn::submit(json!({"summary": "Fix the message", "title": title}));
    let script = sample::script()
        .task("analyze-work", [plan("question", "Is a case 6 or 12 bottles?")])
        .then("analyze-work", [plan("change", "Add the option to price.sh, and a test to test.sh.")])
        .task("implement", [Turn::bash(&format!("{option}; echo 'echo Cheers' >>price.sh")), Turn::submit(change)])
        .task("fix-tests", [Turn::bash("sed -i '$d' price.sh"), summing_up("Remove a stray line")])
        .then("fix-tests", [retitle("feat: add a case discount")])
        .task(
            "fix-pipeline",
            [Turn::bash("echo '`--case-discount PERCENT`' >>README.md"), summing_up("Describe the option")],
        )
        .then("fix-pipeline", [retitle("docs: describe the option")])
        .then("fix-pipeline", [summing_up("The target was red before")])
        .task("address-review", [replying("It is refused now.")])
        .task(
            "resolve-conflict",
            [Turn::bash("git checkout --ours README.md; git commit -qam 'chore: merge'"), summing_up("Merge")],
        );
    let vigne = "setup: 'mkdir -p .git/hooks && install -m 755 hook.sh .git/hooks/commit-msg'";
    let files = [
        (
            "hook.sh",
            "#!/bin/sh\ngrep -q '^[a-z]*: ' \"$1\" || { echo 'Begin the message with a type, as in feat:'; exit 1; }\n",
        ),
        ("AGENTS.md", "Write POSIX sh.\n"),
        (".gitlab/merge_request_templates/Default.md", "## Why\n"),
    ];
    let world = world_with_files(Plan { script, vigne, auto_merge: false, ..Plan::default() }, &files).await;
    world.aoc(&["memory", "add", "Prices are rounded to whole cents"]).await.succeeds();
    let issue = world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "comment on the issue").await;
    world.owner.comments_on(&issue, "Twelve.").await.unwrap();
    let story = Story { mr: world.green_mr().await, issue, world };
    story.settle().await;

    let comment = story.reviewer.comments_on_line(&story.mr, "price.sh", 14, sample::REVIEW_COMMENT).await.unwrap();
    story.reply_in(&comment).await;
    story.reviewer.comments_on(&story.issue, "@pinard does this hold for magnums too?").await.unwrap();
    story.settle().await;
    let readme = story.project.file("main", "README.md").unwrap();
    story.main_gets("README.md", &format!("{readme}Cheers!\n")).await;
    story
        .until("the conflict's task", async || story.later_tasks().contains(&"resolve-conflict".into()).then_some(()))
        .await;
    story.settle().await;
    story.gitlab.fail_next_job("script_failure");
    story.owner.merges(&story.mr).await.unwrap();
    story.ending().await;

    let names = [
        "plan",
        "plan_after_an_answer",
        "implement",
        "fix_tests",
        "fix_what_was_refused",
        "fix_pipeline",
        "fix_what_was_refused_later",
        "address_review",
        "address_message",
        "resolve_conflict",
        "fix_target",
    ];
    let conversations = story.model.conversations();
    assert_eq!(conversations.len(), names.len(), "{:?}", story.model.tasks());
    insta::assert_snapshot!("system", conversations[0].system);
    names.iter().zip(&conversations).for_each(|(name, conversation)| snapshot(&story, name, conversation));
}

#[tokio::test]
async fn the_tasks_of_prompt_and_review() {
    let script = Script::new()
        .task("implement", [Turn::submit(json!({"title": "Nothing", "summary": "All is well."}))])
        .task("review", [Turn::submit(json!({"verdict": "approve", "summary": "Fine.", "findings": []}))]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    world.reviewer.pushes_to(&world.project, "notes", &[("NOTES.md", "Notes\n")], "Add notes").await.unwrap();
    for (process, prompt) in [("prompt", "Update the README's examples"), ("review", "Spelling")] {
        let args = if process == "review" { r#"{"branch": "notes"}"# } else { "{}" };
        let spawn = ["spawn", "--project", "pricing", "--run-id", process, "--process", process];
        world.aoc(&[&spawn[..], &["--prompt", prompt, "--args", args]].concat()).await.succeeds();
        world.run_shows(process, "state", "completed").await;
        snapshot(&world, process, &world.model.conversations().pop().unwrap());
    }
}

#[tokio::test]
async fn the_planner_can_change_nothing_in_gitlab_even_from_its_shell() {
    let push = "git commit -q --allow-empty -m Early && git push origin HEAD";
    let done = Turn::submit(json!({"outcome": "no_change", "summary": "All is well."}));
    let turns = [Turn::call("open_mr", json!({})), Turn::write("NOTES.md", ""), Turn::bash(push), done];
    let world = World::with(super::plan_where("analyze-work", turns)).await;
    world.owners_issue().await;
    world.run_shows(RUN, "state", "completed").await;

    let told = world.model.conversations().pop().unwrap().tool_results;
    assert!(told[0].contains("there is no tool") && told[1].contains("there is no tool"), "{told:#?}");
    assert!(told[2].contains("this task only reads"), "{told:#?}");
    assert_eq!(world.project.branches(), ["main"]);
}
