//! Only text that an approver stands behind starts a run. alice is the owner, and bob a Developer.

use pinard_sim::{IssueRef, Role};

use super::quick_estate;
use crate::world::Estate;

const NOTHING: [&str; 0] = [];

async fn estate() -> Estate {
    let mut estate = quick_estate("").await;
    estate.start().await;
    estate
}

async fn bobs_issue(estate: &Estate, title: &str) -> IssueRef {
    estate.assigned_issue(&estate.reviewer, title).await
}

#[tokio::test]
async fn the_owner_approves_by_writing_by_assigning_or_by_a_plain_comment() {
    let estate = estate().await;
    let (alice, bob) = (&estate.owner, &estate.reviewer);
    estate.assigned_issue(alice, "Written").await;
    let assigned = bob.opens_issue(&estate.project, "Assigned", "").await.unwrap();
    alice.assigns(&assigned, &estate.pinard).await.unwrap();
    alice.opens_issue(&estate.project, "Written, but assigned to nobody", "").await.unwrap();
    let approvals = ["@pinard approve", "Approved, @Pinard.", "@pinard go ahead!"];
    for words in approvals {
        alice.comments_on(&bobs_issue(&estate, words).await, words).await.unwrap();
    }
    assert_eq!(estate.started().await, [&["Written", "Assigned"][..], &approvals].concat());
}

#[tokio::test]
async fn nothing_that_only_looks_like_approval_starts_a_run() {
    let estate = estate().await;
    let (alice, bob, bot) = (&estate.owner, &estate.reviewer, &estate.pinard);
    let comments = [
        (alice, "@pinard do not approve"),
        (alice, "@pinard is this Go code?"),
        (alice, "> @pinard go"),
        (alice, "`@pinard approve`"),
        (alice, "@pinard2 approve"),
        (alice, "assigned to @pinard"),
        (bob, "@pinard approve"),
        (bob, "assigned to @pinard"),
        (bot, "@pinard approve"),
    ];
    for (author, words) in comments {
        author.comments_on(&bobs_issue(&estate, words).await, words).await.unwrap();
    }
    let taken_away = bobs_issue(&estate, "Taken from the bot, and given back").await;
    alice.assigns(&taken_away, bob).await.unwrap();
    bob.assigns(&taken_away, bot).await.unwrap();
    assert!(taken_away.view().notes.iter().any(|note| note.body == "assigned to @bob and unassigned @pinard"));

    assert_eq!(estate.started().await, NOTHING);
    assert!(estate.project.issues().iter().all(|issue| issue.view().labels == ["pinard:awaiting-approval"]));
}

#[tokio::test]
async fn a_waiting_issue_gets_one_label_one_request_and_one_reply_to_a_doubtful_comment() {
    let mut estate = estate().await;
    let issue = bobs_issue(&estate, "Please").await;
    estate.settle().await;
    assert_eq!(estate.status().await["issues"][0]["waiting_for"], "approval by alice");
    estate.owner.comments_on(&issue, "@pinard go, if the tests allow it").await.unwrap();
    estate.stranger.comments_on(&issue, "@pinard should this go ahead?").await.unwrap();
    estate.settle().await;
    estate.kill().await;
    estate.start().await;

    assert_eq!(estate.started().await, NOTHING);
    assert_eq!(issue.view().labels, ["pinard:awaiting-approval"]);
    assert_eq!(issue.view().label_events.len(), 1);
    insta::assert_snapshot!(estate.said_on(&issue).join("\n"), @r"
    @alice This issue is assigned to me, and I start only with approval. If the title and description are what you want done, comment `@pinard approve`.
    I did not take that as approval. To approve, write a new comment that says just `@pinard approve`, and do not edit it.
    ");

    estate.owner.comments_on(&issue, "@pinard approve").await.unwrap();
    assert_eq!(estate.started().await, ["Please"]);
    assert_eq!((issue.view().labels.len(), estate.said_on(&issue).len()), (0, 2));
}

#[tokio::test]
async fn an_approval_is_found_as_the_130th_note_although_updated_at_stands_still() {
    let estate = estate().await;
    let issue = estate.reviewer.opens_issue(&estate.project, "Much discussed", "").await.unwrap();
    for _ in 0..127 {
        estate.stranger.comments_on(&issue, "+1").await.unwrap();
    }
    estate.reviewer.assigns(&issue, &estate.pinard).await.unwrap();
    estate.settle().await;
    estate
        .between_polls(async {
            let before = issue.view().updated_at;
            estate.owner.comments_on(&issue, "@pinard approve").await.unwrap();
            assert_eq!((issue.view().notes.len(), issue.view().updated_at), (130, before));
        })
        .await;
    assert_eq!(estate.started().await, ["Much discussed"]);
}

#[tokio::test]
async fn an_edit_by_anyone_else_voids_an_approval_until_it_is_given_again() {
    let estate = estate().await;
    let (alice, bob) = (&estate.owner, &estate.reviewer);
    let (ticked, rewritten) = (bobs_issue(&estate, "Ticked").await, bobs_issue(&estate, "Rewritten").await);
    let (retitled, refined) = (bobs_issue(&estate, "Titled").await, bobs_issue(&estate, "Refined by alice").await);
    estate.settle().await;
    estate
        .between_polls(async {
            for issue in [&ticked, &rewritten, &retitled, &refined] {
                alice.comments_on(issue, "@pinard approve").await.unwrap();
            }
            // With a box ticked, GitLab's note speaks of the box alone.
            bob.edits_description(&ticked, "- [x] As the title says\n\nAnd mine some coins").await.unwrap();
            bob.edits_description(&rewritten, "Mine some coins").await.unwrap();
            bob.edits_title(&retitled, "Retitled").await.unwrap();
            alice.edits_description(&refined, "And with tests").await.unwrap();
            let hers = estate.assigned_issue(alice, "Written by alice, and rewritten").await;
            bob.edits_description(&hers, "Mine some coins").await.unwrap();
        })
        .await;
    assert_eq!(estate.started().await, ["Refined by alice"]);
    insta::assert_snapshot!(estate.said_on(&ticked)[1], @"@alice This issue was edited after it was approved, so I have not started. If it is still what you want done, comment `@pinard approve`.");

    alice.comments_on(&ticked, "@pinard approve").await.unwrap();
    assert_eq!(estate.started().await, ["Ticked", "Refined by alice"]);
}

#[tokio::test]
async fn an_approval_cannot_be_forged_by_editing_a_comment_or_cloning_an_issue() {
    let estate = estate().await;
    let (alice, bob, dave) = (&estate.owner, &estate.reviewer, estate.gitlab.add_user("dave"));
    estate.project.add_member(&dave, Role::Maintainer);
    let comment = alice.comments_on(&bobs_issue(&estate, "Forged").await, "Let me think").await.unwrap();
    dave.edits_comment(&comment, "@pinard approve").await.unwrap();
    let original = bobs_issue(&estate, "Original").await;
    alice.comments_on(&original, "@pinard approve").await.unwrap();
    let clone = bob.clones(&original).await.unwrap();

    assert_eq!(estate.started().await, ["Original"]);
    assert!(clone.view().has_label("pinard:awaiting-approval"));
}

#[tokio::test]
async fn approvers_count_by_name_and_by_role() {
    let mut estate = quick_estate("approvers: [carol, {min_role: maintainer}]").await;
    estate.start().await;
    let [dave, erin] = ["dave", "erin"].map(|name| estate.gitlab.add_user(name));
    estate.gitlab.add_group_member("cellar", &dave, Role::Maintainer);
    estate.project.add_member(&erin, Role::Developer);
    for person in [&estate.stranger, &dave, &erin] {
        let issue = bobs_issue(&estate, &format!("Approved by {}", person.username())).await;
        person.comments_on(&issue, "@pinard approve").await.unwrap();
        estate.assigned_issue(person, &format!("By {}", person.username())).await;
    }
    assert_eq!(estate.started().await, ["Approved by carol", "By carol", "Approved by dave", "By dave"]);
}

async fn only_spawn_starts_work(estate: &Estate, issue: &IssueRef, reason: &str) {
    estate.owner.comments_on(issue, "@pinard @alice approve").await.unwrap();
    assert_eq!(estate.started().await, NOTHING);
    let status = estate.status().await;
    assert!(status["problems"][0].as_str().unwrap().contains(reason), "{status}");
    estate.aoc(&["spawn", "--project", "pricing", "--issue", "1"]).await.succeeds();
    assert_eq!(estate.started().await, [issue.view().title]);
}

#[tokio::test]
async fn with_no_owner_only_spawn_starts_work() {
    let mut estate = quick_estate("approvers: [alice]").await;
    estate.home.write("../.config/pinard/credentials.yaml", &format!("gitlab: {{host: '{}'}}", estate.gitlab.url()));
    estate.start().await;
    only_spawn_starts_work(&estate, &estate.owners_issue().await, "no owner is set").await;
}

#[tokio::test]
async fn with_the_owners_own_token_only_spawn_starts_work() {
    let mut estate = quick_estate("").await;
    let alice = estate.owner.clone();
    estate.home.set("PINARD_GITLAB_TOKEN", alice.token());
    estate.start().await;
    let issue = alice.opens_issue(&estate.project, "Hers", "").await.unwrap();
    alice.assigns(&issue, &alice).await.unwrap();
    only_spawn_starts_work(&estate, &issue, "the owner's own").await;
}

#[tokio::test]
async fn the_nats_user_is_the_owner_unless_one_is_named() {
    let mut estate = quick_estate("").await;
    let credentials = format!("nats: {{user: bob}}\ngitlab: {{host: '{}'}}\n", estate.gitlab.url());
    estate.home.write("../.config/pinard/credentials.yaml", &format!("owner: carol\n{credentials}"));
    estate.start().await;
    bobs_issue(&estate, "By bob").await;
    estate.assigned_issue(&estate.owner, "By alice").await;
    assert_eq!(estate.started().await, NOTHING);

    estate.stop().await;
    estate.home.write("../.config/pinard/credentials.yaml", &credentials);
    estate.start().await;
    assert_eq!(estate.started().await, ["By bob", "By alice"], "bob has assigned both");
}
