//! From what GitLab sends to the neutral records.

use pinard_forge::{
    Edit, EditHistory, Issue, LabelEvent, Line, MergeRequest, Mergeability, MrState, Note, PipelineStatus, Role, User,
};
use pinard_types::ItemRef;
use serde_json::{Value, json};

use super::*;
use crate::{notes::reply_command, records};

#[test]
fn a_bot_is_known_by_its_name_or_by_gitlabs_word() {
    let is_bot = |name: &str| User::from(wire::User { username: name.into(), ..user("bob") }).is_bot;
    assert!([TOKEN, "group_3_bot_ab", "project_3_bot2", "service_account_group_1_f"].into_iter().all(is_bot));
    assert!(!["project_lead", "project_x_bot", "talbot"].into_iter().any(is_bot));
    assert!(User::from(wire::User { bot: true, ..user("bob") }).is_bot);
}

#[test]
fn an_access_level_is_the_highest_role_that_it_reaches() {
    let roles = [Role::Guest, Role::Planner, Role::Reporter, Role::Developer, Role::Maintainer, Role::Owner];
    assert_eq!([10, 15, 20, 30, 40, 50].map(records::role), roles.map(Some));
    assert_eq!([0, 5, 25].map(records::role), [None, None, Some(Role::Reporter)]);
}

#[test]
fn a_comment_that_was_touched_may_have_been_edited_by_a_maintainer() {
    let written = comment(1, "alice", "@pinard approve");
    assert_eq!(Note::from(written.clone()).edit, Edit::Never);
    assert_eq!(Note::from(wire::Note { updated_at: at(99), ..written }).edit, Edit::Unknown(Role::Maintainer));
}

#[test]
fn an_issue_has_its_state_its_labels_events_and_a_history_of_edits() {
    for (state, is_open) in [("opened", true), ("closed", false)] {
        let issue = Issue::from(wire::Issue { state: state.into(), ..wire::Issue::default() });
        assert_eq!((issue.is_open, issue.edit_history), (is_open, EditHistory::Known));
    }
    for (action, is_added) in [("add", true), ("remove", false)] {
        let event = wire::LabelEvent { id: 7, action: action.into(), label: Some(wire::Label { name: "a".into() }) };
        assert_eq!(LabelEvent::from(event), LabelEvent { id: 7, is_added, label: Some("a".into()) });
    }
}

#[test]
fn an_inline_comments_range_is_read_in_each_shape_that_clients_send() {
    let end = |kind: &str, code: &str| json!({"type": kind, "line_code": code});
    let numbered = json!({"type": null, "old_line": 6, "new_line": "6"});
    for (old_line, new_line, line_range, expected) in [
        (Some(7), None, Value::Null, Some([Line::Old(7); 2])),
        (None, Some(4), Value::Null, Some([Line::New(4); 2])),
        (None, Some(8), json!({"start": numbered, "end": end("new", "f_8_8")}), Some([Line::New(6), Line::New(8)])),
        (
            None,
            Some(7),
            json!({"start": end("old", "f_7_7"), "end": end("new", "f_8_7")}),
            Some([Line::Old(7), Line::New(7)]),
        ),
        (None, None, Value::Null, None),
    ] {
        let (new_path, head_sha) = (Some("a.rs".into()), Some("c0ffee".into()));
        let position =
            Some(wire::Position { new_path, old_line, new_line, head_sha, line_range, ..Default::default() });
        let position = Note::from(wire::Note { position, ..comment(1, "alice", "Here") }).position.unwrap();
        assert_eq!((position.range, &*position.paths[1], &*position.head), (expected, "a.rs", "c0ffee"));
    }
}

#[test]
fn the_merged_commit_depends_on_the_merge_method() {
    for (merge, squash, merged_as) in
        [(Some("M"), Some("S"), Some("M")), (None, Some("S"), Some("S")), (None, None, None)]
    {
        let (merge_commit_sha, squash_commit_sha) = (merge.map(Into::into), squash.map(Into::into));
        let mr =
            wire::MergeRequest { state: "merged".into(), merge_commit_sha, squash_commit_sha, ..Default::default() };
        let mr = MergeRequest::from(mr);
        assert_eq!((mr.state, mr.merged_as.as_deref()), (MrState::Merged, merged_as));
    }
}

#[test]
fn only_a_merge_request_that_gitlab_calls_mergeable_is_so() {
    for (status, has_conflicts, expected) in [
        ("mergeable", false, Mergeability::Mergeable),
        ("", false, Mergeability::Mergeable),
        ("checking", true, Mergeability::Checking),
        ("need_rebase", false, Mergeability::Conflict),
        ("draft_status", true, Mergeability::Conflict),
        ("commits_status", true, Mergeability::Blocked),
        ("ci_must_pass", false, Mergeability::NoGreenPipeline),
        ("ci_still_running", false, Mergeability::Blocked),
        ("a_status_of_the_future", false, Mergeability::Blocked),
    ] {
        let mr = wire::MergeRequest { detailed_merge_status: status.into(), has_conflicts, ..Default::default() };
        assert_eq!(MergeRequest::from(mr).mergeability, expected, "{status}");
    }
}

#[test]
fn only_success_is_green_and_an_unknown_status_is_waited_for() {
    for (words, expected) in [
        (&["success"][..], PipelineStatus::Passed),
        (&["pending", "running"], PipelineStatus::Running),
        (&["failed"], PipelineStatus::Failed),
        (&["canceled"], PipelineStatus::Cancelled),
        (&["skipped", "manual"], PipelineStatus::Stopped),
        (&["scheduled", "a_status_of_the_future"], PipelineStatus::Waiting),
    ] {
        assert!(words.iter().all(|word| records::status(word) == expected), "{words:?}");
    }
}

#[test]
fn a_thread_is_answered_in_place_and_a_plain_comment_by_another() {
    let command = |url, individual_note| {
        reply_command(url, 7, ItemRef::Mr(3), &wire::Discussion { id: "d1".into(), individual_note, notes: vec![] })
    };
    assert_eq!(
        command("https://gitlab.example.com", false),
        "glab api --hostname gitlab.example.com -X POST projects/7/merge_requests/3/discussions/d1/notes -f body='<reply>'"
    );
    assert_eq!(
        command("http://127.0.0.1:8080", true),
        "glab api -X POST projects/7/merge_requests/3/notes -f body='<reply>'"
    );
}
