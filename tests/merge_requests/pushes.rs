//! A push drops nobody's change and brings none back, whatever an agent does with git. The rules themselves are tested
//! in `crates/workspace`.

use pinard_sim::{Latch, State, Turn};
use serde_json::json;

use super::{BRANCH, Story, by_pinard, plan_where, replying, summing_up, thinking};
use crate::world::{Plan, RUN, World, audit::Rule};

fn files(story: &Story, names: &[&str]) -> String {
    names.iter().map(|name| story.on_branch(name).unwrap_or("-\n".into())).collect()
}

#[tokio::test]
async fn an_agent_that_stays_on_the_target_costs_nobody_a_commit() {
    let detour = Turn::bash("git checkout -q origin/main; echo New >NEW");
    let story = Story::green(plan_where("address-review", [detour, replying("Done.")])).await;
    let bobs = story.bob_pushes("MORE", "More\n").await;
    story.reply_in(&story.reviewer.starts_thread(&story.mr, "How is it on main?").await.unwrap()).await;
    assert_eq!(files(&story, &["NOTES.md", "MORE", "NEW"]), "Notes\nMore\nNew\n");
    assert_eq!(story.project.commits(BRANCH)[0].parents, [bobs]);
}

#[tokio::test]
async fn a_commit_that_is_taken_off_while_the_agent_amends_it_stays_off() {
    let working = Latch::new();
    let amend = Turn::bash("echo Better >NOTES.md; git commit -qa --amend --no-edit");
    let story = Story::green(plan_where("address-review", [amend, thinking(&working), replying("Done.")])).await;
    story.bob_pushes("KEY", "Secret\n").await;
    let thread = story.reviewer.starts_thread(&story.mr, "Say it better").await.unwrap();
    story.reaches(&working).await;
    story.bob_rewrites("git reset -q --hard HEAD^").await;
    working.release();
    story.reply_in(&thread).await;
    assert_eq!(files(&story, &["NOTES.md", "KEY"]), "Better\n-\n");
}

#[tokio::test]
async fn a_conflict_with_an_amend_that_the_agent_aborts_comes_back_to_it() {
    let working = Latch::new();
    let script = World::script()
        .task("address-review", [Turn::write("NOTES.md", "Better\n"), thinking(&working), replying("Done.")])
        .task("resolve-conflict", [Turn::bash("git merge --abort"), summing_up("Too hard")])
        .then("resolve-conflict", [Turn::write("NOTES.md", "Both\n"), summing_up("Keep both")]);
    let story = Story::green(Plan { script, ..Plan::default() }).await;
    let thread = story.reviewer.starts_thread(&story.mr, "Say it better").await.unwrap();
    story.reaches(&working).await;
    let amended = story.bob_rewrites("echo Censored >NOTES.md && git commit -qa --amend --no-edit").await;
    working.release();
    story.reply_in(&thread).await;
    assert_eq!(files(&story, &["NOTES.md"]), "Both\n");
    assert_eq!(story.project.commits(BRANCH)[0].parents, [amended]);
}

#[tokio::test]
async fn a_binary_conflict_is_not_pushed_until_the_agent_has_chosen() {
    let change = Turn::submit(json!({"title": "Add a label", "summary": "A label."}));
    let script = World::script()
        .task("implement", [Turn::bash(r"echo Notes >NOTES.md; printf 'ours\0' >label"), change])
        .task("resolve-conflict", [Turn::bash("git add -A"), summing_up("No marker is left")])
        .then("resolve-conflict", [Turn::bash("git merge --abort"), summing_up("Too hard")])
        .then("resolve-conflict", [Turn::bash("git checkout --theirs label"), summing_up("Take theirs")]);
    let story = Story::green(Plan { script, ..Plan::default() }).await;
    let first = story.project.tip(BRANCH);
    story.main_gets("label", "theirs\0").await;
    story.until("a push", async || (story.project.tip(BRANCH) != first).then_some(())).await;
    assert_eq!((files(&story, &["label"]).as_str(), story.later_tasks().len()), ("theirs\0", 3));
}

#[tokio::test]
async fn undoing_a_persons_commit_is_put_to_a_person_who_can_have_it_fixed_or_agree() {
    let script = World::script()
        .task("address-review", [Turn::bash("git reset -q --hard HEAD^"), replying("Done.")])
        .task("fix-pipeline", [summing_up("It was asked for")]);
    let mut story = Story::green(Plan { script, ..Plan::default() }).await;
    story.excused.push(Rule::NoChangeUndone);
    let bobs = story.bob_pushes("MORE", "More\n").await;
    let thread = story.reviewer.starts_thread(&story.mr, "Take that out again").await.unwrap();
    let reason = format!("It undoes the commit {} `Write MORE by hand` by `bob`, in `MORE`.", &bobs[..8]);
    story.waits_for(&reason).await;
    story.settle().await;
    assert_eq!((story.project.tip(BRANCH), thread.view().notes.len()), (Some(bobs.clone()), 1));

    story.owner.comments_on(&story.issue, "@pinard answer Fix\nIs that what bob meant?").await.unwrap();
    story.event("breakpoint", 2).await;
    assert!([&reason, "Is that what bob meant?"].iter().all(|words| story.last_prompt().contains(words)));
    story.kill().await;
    story.start().await;
    story.aoc(&["answer", RUN, "Continue"]).await.succeeds();
    story.reply_in(&thread).await;
    assert_eq!(files(&story, &["NOTES.md", "MORE"]), "Notes\n-\n");
    assert_eq!(story.project.commits(BRANCH)[0].parents, [bobs]);
}

#[tokio::test]
async fn the_question_about_a_push_is_withdrawn_when_a_person_settles_it_by_pushing() {
    let story =
        Story::green(plan_where("address-review", [Turn::bash("rm MORE; echo New >NEW"), replying("Done.")])).await;
    story.bob_pushes("MORE", "More\n").await;
    let thread = story.reviewer.starts_thread(&story.mr, "Take that out again").await.unwrap();
    story.waits_for("It undoes the commit").await;
    story.bob_rewrites("git reset -q --hard HEAD^").await;
    story.reply_in(&thread).await;
    assert_eq!(files(&story, &["MORE", "NEW"]), "-\nNew\n");
}

#[tokio::test]
async fn earlier_work_that_a_push_drops_is_named_on_the_merge_request() {
    let anew = Turn::bash("git reset -q --hard origin/main; echo New >NEW");
    let story = Story::green(plan_where("address-review", [anew, replying("Done.")])).await;
    story.reply_in(&story.reviewer.starts_thread(&story.mr, "Try again").await.unwrap()).await;
    let notes = by_pinard(story.mr.view().comments());
    let said = "**Some of my earlier work is no longer in this change**, in `NOTES.md`.";
    assert!(notes.iter().any(|note| note.starts_with(said)), "{notes:?}");
}

#[tokio::test]
async fn an_agents_commit_message_closes_no_other_issue() {
    let change = Turn::submit(json!({"title": "Add notes", "summary": "Notes."}));
    let commit = Turn::bash("echo Notes >NOTES.md; git add -A; git commit -qm 'Add notes' -m 'Fixes #2'");
    let story = Story::green(plan_where("implement", [commit, change])).await;
    let other = story.owner.opens_issue(&story.project, "Another", "Still to do").await.unwrap();
    story.reviewer.approves(&story.mr).await.unwrap();
    story.ends_merged().await;
    assert_eq!(other.view().state, State::Opened);
}

#[tokio::test]
async fn a_branch_name_that_another_branch_is_in_the_way_of_is_refused_in_the_servers_words() {
    let world = World::new().await;
    world.owner.pushes_to(&world.project, "pinard", &[("OTHER.md", "Other\n")], "Begin").await.unwrap();
    world.owners_issue().await;
    let run = world.run_shows(RUN, "waiting_for", "an answer to: The branch could not be pushed (rejected)").await;
    assert!(run["waiting_for"].as_str().unwrap().contains("'refs/heads/pinard' exists"), "{run}");
}
