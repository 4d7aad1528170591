use jiff::Timestamp;
use pinard_forge::{Change, Edit, ReviewVerdict, User};
use serde_json::{Value, json};

use crate::{
    accounts::Accounts,
    timeline::notes::{History, Reader},
    wire::Activity,
};

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn who(login: &str) -> Value {
    json!({"__typename": "User", "login": login, "databaseId": login.len()})
}

fn list(nodes: impl Into<Value>) -> Value {
    json!({"nodes": nodes.into(), "pageInfo": {"hasNextPage": false}})
}

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn event(kind: &str, by: &str, second: i64) -> Value {
    json!({"__typename": kind, "actor": who(by), "createdAt": at(second)})
}

fn comment(id: u64, by: &str, second: i64) -> Value {
    json!({"__typename": "IssueComment", "fullDatabaseId": id.to_string(), "author": who(by), "createdAt": at(second), "body": "Words"})
}

fn review(id: u64, by: &str, second: i64, state: &str) -> Value {
    let more = json!({"__typename": "PullRequestReview", "state": state, "submittedAt": at(second), "body": "",
                      "authorCanPushToRepository": by != "mallory", "commit": {"oid": "abc"}});
    with(comment(id, by, 0), more)
}

/// Of an item that carol has opened at second 0.
fn read(entries: Vec<Value>, more: Value) -> History {
    read_with(entries, more, &[])
}

/// Each push is its second and its commit.
fn read_with(entries: Vec<Value>, more: Value, pushes: &[(i64, &str)]) -> History {
    let push = |&(second, after): &(i64, &str)| Activity {
        before: String::new(),
        after: after.into(),
        timestamp: at(second),
        actor: None,
    };
    let item = with(json!({"author": who("carol"), "createdAt": at(0), "timelineItems": list(entries)}), more);
    let app = Some(User { id: 99, username: "pinard".into(), is_bot: true, ..User::default() });
    let accounts = Accounts { app, label: Some("pinard".into()) };
    Reader::new(&accounts, "o/r", at(0), 1)
        .read(serde_json::from_value(item).unwrap(), &Vec::from_iter(pushes.iter().map(push)))
}

fn story(history: &History) -> Vec<(String, Option<Change>)> {
    history.notes().into_iter().map(|note| (note.author.username, note.change)).collect()
}

#[test]
fn an_edit_in_the_second_of_an_approval_comes_after_it_and_the_first_version_is_no_edit() {
    let edits = [(5, "bob"), (0, "carol")].map(|(second, by)| json!({"editedAt": at(second), "editor": who(by)}));
    let history = read(
        vec![event("RenamedTitleEvent", "carol", 5), comment(9_000_000_000, "alice", 5), comment(7, "alice", 6)],
        json!({"userContentEdits": list(edits), "lastEditedAt": at(5), "editor": who("bob")}),
    );
    let edited = Some(Change::Edited);
    assert_eq!(
        story(&history),
        [("alice".into(), None), ("carol".into(), edited.clone()), ("bob".into(), edited), ("alice".into(), None)]
    );
    assert!(history.notes().iter().all(|note| note.id < 1 << 53));
}

#[test]
fn the_last_edit_counts_though_the_list_of_edits_is_withheld_and_a_comment_names_its_editor() {
    let rewritten = with(comment(1, "alice", 1), json!({"lastEditedAt": at(2), "editor": who("bob")}));
    let history = read(vec![rewritten], json!({"userContentEdits": null, "lastEditedAt": at(3), "editor": null}));
    assert_eq!(story(&history), [("alice".into(), None), ("ghost".into(), Some(Change::Edited))]);
    assert!(matches!(&history.notes()[0].edit, Edit::By(editor) if editor.is("bob")));
}

#[test]
fn the_apps_label_is_an_assignment_and_no_other_is() {
    let label = |kind, name| with(event(kind, "alice", 1), json!({"label": {"name": name}}));
    let history = read(
        vec![label("LabeledEvent", "bug"), label("LabeledEvent", "Pinard"), label("UnlabeledEvent", "pinard")],
        json!({}),
    );
    let changes: Vec<_> = history.notes().into_iter().filter_map(|note| note.change).collect();
    let bot = || vec!["pinard".to_owned()];
    assert_eq!(
        changes,
        [Change::Assigned { added: bot(), removed: vec![] }, Change::Assigned { added: vec![], removed: bot() }]
    );
}

#[test]
fn each_writers_last_verdict_stands_unless_it_is_dismissed_and_covers_no_commit_after_a_change_of_target() {
    let verdicts = |entries| {
        let verdicts = read(entries, json!({})).verdicts.into_iter();
        Vec::from_iter(
            verdicts.map(|it| (it.author.username, it.verdict == ReviewVerdict::Approve, it.commit.is_some())),
        )
    };
    // A review has its id from its first comment on, and is submitted later.
    let (first, last) = (review(2, "bob", 1, "CHANGES_REQUESTED"), review(1, "bob", 2, "APPROVED"));
    let bobs = |covers| [("bob".to_owned(), true, covers)];
    assert_eq!(
        verdicts(vec![
            last.clone(),
            first.clone(),
            review(3, "bob", 3, "COMMENTED"),
            review(4, "mallory", 3, "APPROVED")
        ]),
        bobs(true)
    );
    for change in ["BaseRefChangedEvent", "AutomaticBaseChangeSucceededEvent"] {
        assert_eq!(verdicts(vec![event(change, "alice", 2), last.clone()]), bobs(false));
    }
    assert_eq!(verdicts(vec![last, review(5, "bob", 4, "DISMISSED"), review(6, "alice", 4, "PENDING")]), []);
}

#[test]
fn a_comment_on_a_line_dates_from_the_submission_of_its_review() {
    let on_a_line = with(comment(3, "bob", 1), json!({"publishedAt": at(9), "state": "SUBMITTED"}));
    let thread = json!({"id": "T", "isResolved": true, "path": "a", "diffSide": "RIGHT", "originalLine": 4, "comments": list([on_a_line])});
    let history = read(vec![comment(8, "alice", 5)], json!({"reviewThreads": list([thread])}));
    assert_eq!(story(&history), [("alice".into(), None), ("bob".into(), None)]);
    assert_eq!((&*history.discussions[1].id, history.discussions[1].notes[0].resolved), ("3", true));
}

#[test]
fn an_approval_that_github_has_moved_to_a_later_push_stays_with_the_head_of_its_time() {
    let covered =
        |pushes| read_with(vec![review(1, "bob", 5, "APPROVED")], json!({}), pushes).verdicts.remove(0).commit;
    assert_eq!(covered(&[(1, "abc"), (3, "unseen"), (7, "later")]), Some("abc".into()));
    assert_eq!(covered(&[(1, "seen"), (5, "abc")]), Some("seen".into()));
    assert_eq!(covered(&[(1, "abc"), (2, "seen"), (7, "abc")]), Some("seen".into()));
    assert_eq!(covered(&[(1, "the push of abc is not listed yet")]), None);
}

#[test]
fn a_label_that_was_renamed_to_the_apps_is_not_the_owners_assignment() {
    let labelled = |updated| {
        with(event("LabeledEvent", "alice", 5), json!({"label": {"name": "pinard", "updatedAt": at(updated)}}))
    };
    assert_eq!([5, 6].map(|updated| story(&read(vec![labelled(updated)], json!({}))).remove(0).0), ["alice", "ghost"]);
}
