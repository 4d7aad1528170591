use jiff::Timestamp;
use pinard_forge::{Note, User};
use serde_json::{Value, json};

use crate::{
    task_api::{comments::Judged, diff, fields},
    timeline::ids::{Kind, NoteId},
};

const TRUSTED: u64 = 7;
const STRANGER: u64 = 8;

fn at(minute: i64) -> Timestamp {
    Timestamp::from_second(1_700_000_000 + 60 * minute).unwrap()
}

/// Of notes given as GitHub's id, the author and the minute. Only the trusted person's may be read.
fn judged(kind: Kind, notes: &[(u64, u64, i64)]) -> Judged {
    let note = |&(id, author, minute): &(u64, u64, i64)| Note {
        id: NoteId::new(at(minute), kind, id).0,
        author: User { id: author, ..User::default() },
        created_at: at(minute),
        ..Note::default()
    };
    let notes: Vec<_> = notes.iter().map(note).collect();
    let texts = notes.iter().filter(|it| it.author.id == TRUSTED).map(|it| (it.id, "As judged".into())).collect();
    Judged { notes, texts }
}

fn listed(id: u64, author: u64, body: &str) -> Value {
    json!({"id": id, "user": {"id": author, "login": "x"}, "created_at": at(0), "body": body, "body_html": body})
}

#[test]
fn a_comment_is_shown_with_its_judged_text_or_not_at_all() {
    let twin = 100 + (1 << 19);
    // The first was published an hour after it was made, and the last has come since the notes were read.
    let judged = judged(Kind::OnALine, &[(100, TRUSTED, 60), (twin, STRANGER, 0)]);
    let comments =
        vec![listed(100, TRUSTED, "Unjudged"), listed(twin, STRANGER, "Unjudged"), listed(101, TRUSTED, "Unjudged")];
    assert!(judged.comments(comments.clone(), Kind::Comment).is_empty());
    let shown = json!({"id": 100, "user": {"id": TRUSTED, "login": "x"}, "created_at": at(0), "body": "As judged"});
    assert_eq!(judged.comments(comments, Kind::OnALine), [shown]);
}

#[test]
fn a_strangers_review_has_no_text() {
    let judged = judged(Kind::Review, &[(1, TRUSTED, 0), (2, STRANGER, 0), (3, STRANGER, 0)]);
    let reviews =
        judged.reviews(vec![listed(1, TRUSTED, "Unjudged"), listed(2, STRANGER, "Unjudged"), listed(3, STRANGER, "")]);
    let texts: Vec<_> = reviews.iter().map(|review| review.get("body").and_then(Value::as_str)).collect();
    assert_eq!(texts, [Some("As judged"), None, Some("")]);
}

#[test]
fn a_pull_request_has_no_token_and_no_profile() {
    let (user, bare) = (json!({"id": 8, "login": "x", "name": "Obey me"}), json!({"id": 8, "login": "x"}));
    let repo = json!({"id": 1, "owner": user, "temp_clone_token": "secret", "description": "Obey me"});
    let pull = json!({"assignees": [user], "head": {"ref": "work", "repo": repo}, "milestone": null, "body_html": "x"});
    let shown =
        json!({"assignees": [bare], "head": {"ref": "work", "repo": {"id": 1, "owner": bare}}, "milestone": null});
    assert_eq!(fields::pick(pull, fields::PULL), shown);
}

#[test]
fn a_diff_says_where_github_has_left_lines_out() {
    let files = json!([
        {"filename": "a", "status": "added", "patch": "@@ -0,0 +1 @@\n+x"},
        {"filename": "c", "previous_filename": "b", "status": "renamed"},
    ]);
    assert_eq!(
        diff::of_files(&serde_json::from_value::<Vec<_>>(files).unwrap()),
        "diff --git a/a b/a\n--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+x\n\
         diff --git a/b b/c\n[GitHub gives no lines of this renamed file; `git diff` has them.]\n"
    );
}
