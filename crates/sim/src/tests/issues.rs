use super::*;
use crate::{Role, State};

#[tokio::test]
async fn the_instance_wide_list_shows_only_ones_own_issues_unless_asked() {
    let b = Fixture::ce().await;
    b.alice.assigns(&b.issue().await, &b.bot).await.unwrap();
    assert_eq!(b.get("/issues").await, json!([]));
    assert_eq!(column(&b.get("/issues?scope=assigned_to_me&state=opened").await, "iid"), json!([1]));
    b.project.configure(|settings| settings.archived = true);
    assert_eq!(b.get("/issues?scope=assigned_to_me").await, json!([]));
}

#[tokio::test]
async fn assignment_notes_name_only_the_difference() {
    let b = Fixture::ee().await;
    let issue = b.issue().await;
    b.alice.assigns(&issue, &b.bot).await.unwrap();
    b.alice.assigns(&issue, &b.bot).await.unwrap();
    b.send(&b.alice, "PUT", "issues/1", json!({ "assignee_ids": [b.alice.id(), b.bob.id(), b.carol.id()] })).await;
    b.send(&b.alice, "PUT", "issues/1", json!({ "assignee_ids": [0] })).await;
    let expected = [
        "assigned to @pinard",
        "assigned to @alice, @bob, and @carol and unassigned @pinard",
        "unassigned @alice, @bob, and @carol",
    ];
    assert_eq!(system_notes(&issue), expected);
}

#[tokio::test]
async fn what_the_edition_or_the_role_does_not_allow_is_dropped_silently() {
    let b = Fixture::ce().await;
    let body = json!({ "title": "x", "labels": "a", "assignee_ids": [b.bot.id(), b.bob.id()] });
    let (_, by_member) = b.send(&b.alice, "POST", "issues", body.clone()).await;
    assert_eq!(column(&by_member["assignees"], "username"), json!(["pinard"]));
    assert_eq!(b.get("issues/1/notes").await[0]["author"]["username"], "alice");
    let (status, by_stranger) = b.send(&b.carol, "POST", "issues", body).await;
    assert_eq!((status, &by_stranger["assignees"], &by_stranger["labels"]), (201, &json!([]), &json!([])));
    let (_, note) = b.send(&b.carol, "POST", "issues/2/notes", json!({ "body": "x", "internal": true })).await;
    assert_eq!(note["internal"], false);
}

#[tokio::test]
async fn a_note_within_a_minute_never_moves_updated_at() {
    let b = Fixture::ce().await;
    let issue = b.issue().await;
    let created = issue.view().updated_at;
    b.pass(59);
    b.alice.comments_on(&issue, "soon").await.unwrap();
    b.pass(600);
    assert_eq!(issue.view().updated_at, created);
    b.alice.comments_on(&issue, "late").await.unwrap();
    assert_eq!(b.get("issues/1").await["updated_at"], "2027-01-15T08:10:59.000Z");
    b.pass(1);
    b.alice.edits_title(&issue, "<b>").await.unwrap();
    assert_eq!(b.get("issues?updated_after=2027-01-15T08:11:00Z").await[0]["user_notes_count"], 2);
    assert!(system_notes(&issue)[0].ends_with("to <code class=\"idiff\">&lt;b&gt;</code></p>"));
}

#[tokio::test]
async fn an_edit_that_ticks_a_box_hides_the_rest_and_labels_leave_events_not_notes() {
    let b = Fixture::ce().await;
    let issue = b.issue().await;
    b.bob.edits_description(&issue, "- [x] box\n\nsomething else").await.unwrap();
    b.bob.edits_description(&issue, "- [x] box").await.unwrap();
    b.bob.labels(&issue, "blocked").await.unwrap();
    b.alice.unlabels(&issue, "blocked").await.unwrap();
    b.bob.closes(&issue).await.unwrap();
    assert_eq!(system_notes(&issue), ["marked the checklist item **box** as completed", "changed the description"]);
    assert_eq!(column(&b.get("issues/1/resource_label_events").await, "action"), json!(["add", "remove"]));
}

#[tokio::test]
async fn quick_actions_run_with_the_posters_rights_and_leave_the_text() {
    let b = Fixture::ce().await;
    let issue = b.issue().await;
    let (status, note) = b.send(&b.carol, "POST", "issues/1/notes", json!({ "body": "hi\n/close\n/usr/bin/x" })).await;
    assert_eq!((status, &note["body"], issue.view().state), (201, &json!("hi\n/usr/bin/x"), State::Opened));
    let (status, reply) =
        b.send(&b.bot, "POST", "issues/1/notes", json!({ "body": "/label ~\"a b\" ~c\n\r/Close" })).await;
    assert_eq!((status, reply.get("id"), issue.view().state), (202, None, State::Closed));
    assert_eq!(issue.view().labels, ["a b", "c"]);
    let other = b.alice.opens_issue(&b.project, "x", "text\n/assign @pinard").await.unwrap().view();
    assert_eq!((other.description.as_str(), other.assignees), ("text", vec!["pinard".into()]));
}

#[tokio::test]
async fn a_maintainer_rewrites_a_note_under_its_authors_name() {
    let b = Fixture::ce().await;
    let comment = b.bob.comments_on(&b.issue().await, "no").await.unwrap();
    assert!(b.bot.edits_comment(&comment, "yes").await.unwrap_err().to_string().contains("403"));
    b.alice.edits_comment(&comment, "yes @pinard").await.unwrap();
    let note = &b.get("issues/1/notes").await[0];
    assert_eq!([&note["body"], &note["author"]["username"]], ["yes @pinard", "bob"]);
    assert_ne!(note["updated_at"], note["created_at"]);
    assert!(b.gitlab.notified().is_empty());
}

#[tokio::test]
async fn a_clone_keeps_the_notes_authors_and_times() {
    let b = Fixture::ce().await;
    let issue = b.issue().await;
    b.alice.comments_on(&issue, "@pinard approve").await.unwrap();
    b.pass(100);
    let clone = b.bob.clones(&issue).await.unwrap();
    let view = clone.view();
    assert_eq!([&view.author, &view.notes[0].author], ["bob", "alice"]);
    assert!(view.notes[0].created_at < view.created_at);
    assert_eq!(system_notes(&clone), ["cloned from #1"]);
}

#[tokio::test]
async fn a_confidential_issue_and_its_mentions_are_hidden_below_planner() {
    let b = Fixture::ce().await;
    b.issue().await;
    b.project.add_member(&b.carol, Role::Guest);
    let body = json!({ "title": "x", "description": "as in #1, @all and `@bob`", "confidential": true });
    b.send(&b.alice, "POST", "issues", body).await;
    assert_eq!(b.get_as(&b.carol, "issues/2").await.status, 404);
    assert_eq!(b.get_as(&b.carol, "issues/1/notes").await.body, json!([]));
    assert_eq!(column(&b.get("issues/1/notes").await, "body"), json!(["mentioned in issue #2"]));
    assert_eq!(b.gitlab.notified(), ["bob", "pinard"]);
}

#[tokio::test]
async fn a_new_note_never_looks_edited_however_fast_the_clock_runs() {
    let ticks = std::sync::atomic::AtomicI64::new(1_800_000_000_000);
    let now =
        move || jiff::Timestamp::from_millisecond(ticks.fetch_add(1, std::sync::atomic::Ordering::SeqCst)).unwrap();
    let b = Fixture::with(|options| options.now = std::sync::Arc::new(now)).await;
    b.alice.comments_on(&b.issue().await, "@pinard approve").await.unwrap();
    let note = b.get("issues/1/notes").await[0].take();
    assert!(note["created_at"].is_string() && note["created_at"] == note["updated_at"], "{note}");
}
