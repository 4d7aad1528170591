//! Pinard as a teammate: it answers whoever asks, works on people's merge requests, and shows its evidence.
//!
//! Each story here runs on every forge and ends in [`audit`]. Text that must reach no model has the word UNAUTHORISED.

mod assisting;
mod evidence;
mod instructions;
mod orders;
mod questions;
mod reviews;
mod simulated;

use std::collections::BTreeSet;

use pinard_sim::Turn;
use pinard_types::ItemRef;
use serde_json::json;

use crate::world::{
    Team,
    forge::{PINARD, TestForge},
};

on_every_forge! {
    questions::an_approver_is_answered_a_member_is_told_who_can_ask_and_nobody_else_gets_a_word
    instructions::an_instruction_on_any_issue_becomes_a_reviewed_merge_request_with_its_evidence
    reviews::a_review_comments_on_lines_once_and_after_a_push_only_on_what_is_new
    reviews::a_strangers_fork_is_reviewed_as_it_was_seen_with_no_secret_and_gets_no_push
    assisting::a_persons_merge_request_gets_tested_commits_on_top_and_its_threads_get_replies
    assisting::nothing_is_pushed_where_it_could_pass_unseen
    orders::orders_on_the_bots_own_merge_request_stop_continue_and_retry_its_run
    orders::a_gate_is_answered_on_the_merge_request_and_a_hint_goes_on_after_the_circuit_breaker
    evidence::an_idle_test_is_unproven_and_a_review_fix_is_not_pushed_until_the_operators_tests_pass
}

fn answers(words: &str) -> [Turn; 1] {
    [Turn::submit(json!({"answer": words}))]
}

/// Waits until no run is at work, and none has come of the last polls.
async fn rests<F: TestForge>(team: &Team<F>) {
    team.polls().await;
    let is_at_rest =
        async || team.home.status().await["runs"].as_array()?.iter().all(|run| run["state"] != "running").then_some(());
    team.home.until("the runs to rest", is_at_rest).await;
}

/// What holds after any story, about these items among others.
async fn audit<F: TestForge>(team: &Team<F>, items: &[ItemRef]) {
    rests(team).await;
    assert_eq!(team.intrusions().await, [""; 0]);
    assert!(!team.model_input().contains("UNAUTHORISED"), "{:#?}", team.model.conversations());
    assert_eq!(team.home.status().await["problems"], json!([]));
    for item in items {
        let mut markers = BTreeSet::new();
        for comment in team.comments_under(*item).await.into_iter().filter(|comment| comment.author == PINARD) {
            let (_, marker) = comment.body.rsplit_once("<!-- pinard:").unwrap();
            assert!(markers.insert(marker.to_owned()), "{item} has this twice: {}", comment.body);
        }
    }
}

/// A comment of the bot's without the mention that a plain answer begins with.
fn said(comment: &str) -> &str {
    comment
        .strip_prefix('@')
        .and_then(|rest| rest.split_once(char::is_whitespace))
        .map_or(comment, |(_, words)| words.trim())
}
