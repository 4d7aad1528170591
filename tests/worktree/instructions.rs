//! Instruction files and templates that are not what they should be.

use pinard_sim::IssueRef;

use crate::{
    broker::assert_has,
    world::{RUN, World},
};

fn comments_with(issue: &IssueRef, words: &str) -> usize {
    issue
        .view()
        .comments()
        .iter()
        .filter(|note| note.body.contains(words) && !note.body.starts_with("**Pinard"))
        .count()
}

#[tokio::test]
async fn people_are_told_once_of_an_instruction_file_that_is_not_utf8_and_the_work_goes_on() {
    let world = World::new().await;
    world.owner_commits(r"printf 'Caf\351 rules\n' >AGENTS.md; printf '\357\273\277Be\r\nbrief.\r\n' >CLAUDE.md").await;
    let issue = world.owners_issue().await;
    world.green_mr().await;
    world.settle().await;

    let message = "`AGENTS.md` is not UTF-8 text, so the agent works without it. Save it as UTF-8.";
    assert_eq!(comments_with(&issue, message), 1);
    assert_has(&format!("{:?}", world.events_of("notification").await), message);
    assert_eq!(world.model.tasks(), ["analyze-work", "implement"]);
    for conversation in world.model.conversations() {
        assert_has(&conversation.prompt, "## CLAUDE.md\n\nBe\nbrief.\n");
        assert!(!conversation.prompt.contains("Caf"));
    }
}

#[tokio::test]
async fn a_template_or_the_vignobles_instructions_in_another_encoding_hold_the_run_until_they_are_fixed() {
    let world = World::new().await;
    let (template, own) = (".gitlab/merge_request_templates/Default.md", "vignes/pricing/VIGNE.md");
    world.owner_commits(&format!(r"mkdir -p $(dirname {template}); printf '## R\351sum\351\n' >{template}")).await;
    world.home.sh(&format!(r"mkdir -p vignes/pricing; printf '\377\376B\0e\0' >{own}")).await;
    let issue = world.owners_issue().await;
    let is_asked = async |words| world.until(words, async || (comments_with(&issue, words) > 0).then_some(())).await;

    is_asked("Default.md` is not UTF-8 text; save it as UTF-8 and push it to `main`").await;
    world.owner_commits(&format!(r"printf '\357\273\277## Résumé\r\n' >{template}")).await;
    world.aoc(&["answer", RUN, "Retry"]).await.succeeds();
    world.run_shows(RUN, "waiting_for", "VIGNE.md: this is not UTF-8 text; save it as UTF-8").await;
    assert_eq!(world.model.requests().len(), 0);
    world.home.write(own, "\u{feff}Be\r\nbrief.\r\n");
    world.aoc(&["answer", RUN, "Retry"]).await.succeeds();

    assert_has(&world.green_mr().await.view().description, "\n\n## Résumé\n\n");
    assert_has(&world.model.conversations()[0].prompt, "\nBe\nbrief.");
}
