//! Whose approval counts, for which commit, and who can stand in its way.

use pinard_sim::{Person, Role, Work};
use serde_json::json;

use super::{Story, plan_where, replying};
use crate::world::Plan;

fn member(story: &Story, name: &str, role: Role) -> Person {
    let person = story.gitlab.add_user(name);
    story.project.add_member(&person, role);
    person
}

/// bob has the one reviewer's slot and approves. dave has requested changes before.
async fn over_daves_objection() -> (Story, Person) {
    let story = Story::green(Plan::default()).await;
    story.alice_updates_the_mr(json!({"reviewer_ids": [story.reviewer.id()]})).await;
    let dave = member(&story, "dave", Role::Developer);
    dave.requests_changes(&story.mr).await.unwrap();
    story.reviewer.approves(&story.mr).await.unwrap();
    story.stays_open_for("dave, who requested changes").await;
    (story, dave)
}

#[tokio::test]
async fn a_request_for_changes_by_someone_who_is_not_the_reviewer_stands_until_they_approve() {
    let (story, dave) = over_daves_objection().await;
    dave.comments_on(&story.mr, "/submit_review").await.unwrap();
    story.owner.approves(&story.mr).await.unwrap();
    story.stays_open_for("dave, who requested changes").await;

    dave.approves(&story.mr).await.unwrap();
    story.ends_merged().await;
}

#[tokio::test]
async fn an_approver_overrides_a_request_for_changes_at_no_cost_in_tasks() {
    let (story, _) = over_daves_objection().await;
    story.owner.comments_on(&story.mr, "@pinard override").await.unwrap();

    story.ends_merged().await;
    assert_eq!(story.later_tasks().len(), 0);
}

#[tokio::test]
async fn an_approval_whose_note_is_written_after_the_next_push_does_not_cover_that_push() {
    let story = Story::green(Plan::default()).await;
    story.gitlab.hold(Work::ApprovalNotes);
    let approval_push_and_note = async {
        story.owner.approves(&story.mr).await.unwrap();
        story.bob_pushes("MORE", "1\n").await;
        story.gitlab.idle().await;
        story.gitlab.release(Work::ApprovalNotes);
        story.gitlab.idle().await;
    };
    story.between_polls(approval_push_and_note).await;

    story.stays_open_for("an approval of the newest change").await;
}

#[tokio::test]
async fn no_bot_approves_and_only_a_named_ones_comments_reach_an_agent() {
    let plan = Plan { settings: "trusted_bots: [linter]", ..plan_where("address-review", [replying("Fixed.")]) };
    let story = Story::green(plan).await;
    let bots = ["project_7_bot_5f3a", "coverage", "linter"].map(|name| member(&story, name, Role::Maintainer));
    let [token, service_account, linter] = &bots;
    bots.iter().for_each(Person::set_bot);
    for bot in [token, service_account] {
        bot.comments_on(&story.mr, "Coverage has fallen to 81 per cent").await.unwrap();
    }
    story.settle().await;
    assert_eq!(story.later_tasks().len(), 0);

    linter.comments_on(&story.mr, "A line is too long").await.unwrap();
    for bot in &bots {
        bot.approves(&story.mr).await.unwrap();
    }
    story.stays_open_for("an approval").await;
    assert_eq!(story.later_tasks(), ["address-review"]);
}

#[tokio::test]
async fn a_tokens_approval_merges_nothing() {
    let story = Story::green(Plan::default()).await;
    let token = member(&story, "group_3_bot_77c1", Role::Developer);
    token.set_bot();
    token.approves(&story.mr).await.unwrap();
    story.stays_open_for("an approval").await;

    story.reviewer.approves(&story.mr).await.unwrap();
    story.ends_merged().await;
}
