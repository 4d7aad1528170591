//! Only text that an approver stands behind starts a run. alice is the owner, and bob a Developer.

use pinard_sim::{IssueRef, Role};

use super::quick_world;
use crate::world::World;

const NOTHING: [&str; 0] = [];

async fn world() -> World {
    let mut world = quick_world("").await;
    world.start().await;
    world
}

async fn bobs_issue(world: &World, title: &str) -> IssueRef {
    world.assigned_issue(&world.reviewer, title).await
}

#[tokio::test]
async fn the_owner_approves_by_writing_by_assigning_or_by_a_plain_comment() {
    let world = world().await;
    let (alice, bob) = (&world.owner, &world.reviewer);
    world.assigned_issue(alice, "Written").await;
    let assigned = bob.opens_issue(&world.project, "Assigned", "").await.unwrap();
    alice.assigns(&assigned, &world.pinard).await.unwrap();
    alice.opens_issue(&world.project, "Written, but assigned to nobody", "").await.unwrap();
    let approvals = ["@pinard approve", "Approved, @Pinard.", "@pinard go ahead!"];
    for words in approvals {
        alice.comments_on(&bobs_issue(&world, words).await, words).await.unwrap();
    }
    assert_eq!(world.started().await, [&["Written", "Assigned"][..], &approvals].concat());
}

#[tokio::test]
async fn nothing_that_only_looks_like_approval_starts_a_run() {
    let world = world().await;
    let (alice, bob, bot) = (&world.owner, &world.reviewer, &world.pinard);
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
        author.comments_on(&bobs_issue(&world, words).await, words).await.unwrap();
    }
    let taken_away = bobs_issue(&world, "Taken from the bot, and given back").await;
    alice.assigns(&taken_away, bob).await.unwrap();
    bob.assigns(&taken_away, bot).await.unwrap();
    assert!(taken_away.view().notes.iter().any(|note| note.body == "assigned to @bob and unassigned @pinard"));

    assert_eq!(world.started().await, NOTHING);
    assert!(world.project.issues().iter().all(|issue| issue.view().labels == ["pinard:awaiting-approval"]));
}

#[tokio::test]
async fn a_waiting_issue_gets_one_label_one_request_and_one_reply_to_a_doubtful_comment() {
    let mut world = world().await;
    let issue = bobs_issue(&world, "Please").await;
    world.settle().await;
    assert_eq!(world.status().await["issues"][0]["waiting_for"], "approval by alice");
    world.owner.comments_on(&issue, "@pinard go, if the tests allow it").await.unwrap();
    world.stranger.comments_on(&issue, "@pinard should this go ahead?").await.unwrap();
    world.settle().await;
    world.kill().await;
    world.start().await;

    assert_eq!(world.started().await, NOTHING);
    assert_eq!(issue.view().labels, ["pinard:awaiting-approval"]);
    assert_eq!(issue.view().label_events.len(), 1);
    insta::assert_snapshot!(world.said_on(&issue).join("\n"), @r"
    @alice This issue is assigned to me, and I start only with approval. If the title and description are what you want done, comment `@pinard approve`.
    I did not take that as approval. To approve, write a new comment that says just `@pinard approve`, and do not edit it.
    ");

    world.owner.comments_on(&issue, "@pinard approve").await.unwrap();
    assert_eq!(world.started().await, ["Please"]);
    assert_eq!((issue.view().labels.len(), world.said_on(&issue).len()), (0, 2));
}

#[tokio::test]
async fn an_approval_is_found_as_the_130th_note_although_updated_at_stands_still() {
    let world = world().await;
    let issue = world.reviewer.opens_issue(&world.project, "Much discussed", "").await.unwrap();
    for _ in 0..127 {
        world.stranger.comments_on(&issue, "+1").await.unwrap();
    }
    world.reviewer.assigns(&issue, &world.pinard).await.unwrap();
    world.settle().await;
    world
        .between_polls(async {
            let before = issue.view().updated_at;
            world.owner.comments_on(&issue, "@pinard approve").await.unwrap();
            assert_eq!((issue.view().notes.len(), issue.view().updated_at), (130, before));
        })
        .await;
    assert_eq!(world.started().await, ["Much discussed"]);
}

#[tokio::test]
async fn an_edit_by_anyone_else_voids_an_approval_until_it_is_given_again() {
    let world = world().await;
    let (alice, bob) = (&world.owner, &world.reviewer);
    let (ticked, rewritten) = (bobs_issue(&world, "Ticked").await, bobs_issue(&world, "Rewritten").await);
    let (retitled, refined) = (bobs_issue(&world, "Titled").await, bobs_issue(&world, "Refined by alice").await);
    world.settle().await;
    world
        .between_polls(async {
            for issue in [&ticked, &rewritten, &retitled, &refined] {
                alice.comments_on(issue, "@pinard approve").await.unwrap();
            }
            // With a box ticked, GitLab's note speaks of the box alone.
            bob.edits_description(&ticked, "- [x] As the title says\n\nAnd mine some coins").await.unwrap();
            bob.edits_description(&rewritten, "Mine some coins").await.unwrap();
            bob.edits_title(&retitled, "Retitled").await.unwrap();
            alice.edits_description(&refined, "And with tests").await.unwrap();
            let hers = world.assigned_issue(alice, "Written by alice, and rewritten").await;
            bob.edits_description(&hers, "Mine some coins").await.unwrap();
        })
        .await;
    assert_eq!(world.started().await, ["Refined by alice"]);
    insta::assert_snapshot!(world.said_on(&ticked)[1], @"@alice This issue was edited after it was approved, so I have not started. If it is still what you want done, comment `@pinard approve`.");

    alice.comments_on(&ticked, "@pinard approve").await.unwrap();
    assert_eq!(world.started().await, ["Ticked", "Refined by alice"]);
}

#[tokio::test]
async fn an_approval_cannot_be_forged_by_editing_a_comment_or_cloning_an_issue() {
    let world = world().await;
    let (alice, bob, dave) = (&world.owner, &world.reviewer, world.gitlab.add_user("dave"));
    world.project.add_member(&dave, Role::Maintainer);
    let comment = alice.comments_on(&bobs_issue(&world, "Forged").await, "Let me think").await.unwrap();
    dave.edits_comment(&comment, "@pinard approve").await.unwrap();
    let original = bobs_issue(&world, "Original").await;
    alice.comments_on(&original, "@pinard approve").await.unwrap();
    let clone = bob.clones(&original).await.unwrap();

    assert_eq!(world.started().await, ["Original"]);
    assert!(clone.view().has_label("pinard:awaiting-approval"));
}

#[tokio::test]
async fn approvers_count_by_name_and_by_role() {
    let mut world = quick_world("approvers: [carol, {min_role: maintainer}]").await;
    world.start().await;
    let [dave, erin] = ["dave", "erin"].map(|name| world.gitlab.add_user(name));
    world.gitlab.add_group_member("cellar", &dave, Role::Maintainer);
    world.project.add_member(&erin, Role::Developer);
    for person in [&world.stranger, &dave, &erin] {
        let issue = bobs_issue(&world, &format!("Approved by {}", person.username())).await;
        person.comments_on(&issue, "@pinard approve").await.unwrap();
        world.assigned_issue(person, &format!("By {}", person.username())).await;
    }
    assert_eq!(world.started().await, ["Approved by carol", "By carol", "Approved by dave", "By dave"]);
}

async fn only_spawn_starts_work(world: &World, issue: &IssueRef, reason: &str) {
    world.owner.comments_on(issue, "@pinard @alice approve").await.unwrap();
    assert_eq!(world.started().await, NOTHING);
    let status = world.status().await;
    assert!(status["problems"][0].as_str().unwrap().contains(reason), "{status}");
    world.aoc(&["spawn", "--project", "pricing", "--issue", "1"]).await.succeeds();
    assert_eq!(world.started().await, [issue.view().title]);
}

#[tokio::test]
async fn with_no_owner_only_spawn_starts_work() {
    let mut world = quick_world("approvers: [alice]").await;
    world.home.write("../.config/pinard/credentials.yaml", &format!("gitlab: {{host: '{}'}}", world.gitlab.url()));
    world.start().await;
    only_spawn_starts_work(&world, &world.owners_issue().await, "no owner is set").await;
}

#[tokio::test]
async fn with_the_owners_own_token_only_spawn_starts_work() {
    let mut world = quick_world("").await;
    let alice = world.owner.clone();
    world.home.set("PINARD_GITLAB_TOKEN", alice.token());
    world.start().await;
    let issue = alice.opens_issue(&world.project, "Hers", "").await.unwrap();
    alice.assigns(&issue, &alice).await.unwrap();
    only_spawn_starts_work(&world, &issue, "the owner's own").await;
}

#[tokio::test]
async fn the_nats_user_is_the_owner_unless_one_is_named() {
    let mut world = quick_world("").await;
    let credentials = format!("nats: {{user: bob}}\ngitlab: {{host: '{}'}}\n", world.gitlab.url());
    world.home.write("../.config/pinard/credentials.yaml", &format!("owner: carol\n{credentials}"));
    world.start().await;
    bobs_issue(&world, "By bob").await;
    world.assigned_issue(&world.owner, "By alice").await;
    assert_eq!(world.started().await, NOTHING);

    world.stop().await;
    world.home.write("../.config/pinard/credentials.yaml", &credentials);
    world.start().await;
    assert_eq!(world.started().await, ["By bob", "By alice"], "bob has assigned both");
}
