//! The owner gate, on a forge that records each edit.

use super::*;

#[test]
fn the_gate_opens_only_for_an_approvers_word_on_this_text() {
    let approve = |id| comment(id, "alice", "@pinard approve");
    let from_the_original = Note { created_at: at(-9), ..approve(1) };
    let assigns = |id, by| record(id, by, assigned(&["pinard"], &[]));
    let unassigns = |id, by| record(id, by, assigned(&[], &["pinard"]));
    let cases = [
        ("alice", vec![], true),
        ("bob", vec![], false),
        ("pinard", vec![], false),
        ("bob", vec![approve(1)], true),
        ("bob", vec![comment(1, "bob", "@pinard approve")], false),
        ("bob", vec![assigns(1, "alice")], true),
        ("bob", vec![record(1, "alice", assigned(&["bob", "carol", "Pinard"], &[]))], true),
        ("bob", vec![comment(1, "alice", "assigned to @pinard")], false),
        ("bob", vec![record(1, "alice", assigned(&["pinard2"], &[]))], false),
        ("bob", vec![record(1, "alice", assigned(&["bob"], &["pinard"])), assigns(2, "bob")], false),
        ("bob", vec![record(1, "alice", Change::Edited)], false),
        ("bob", vec![approve(1), record(2, "bob", Change::Edited)], false),
        ("bob", vec![approve(1), record(2, "alice", Change::Edited)], true),
        ("bob", vec![record(1, "bob", Change::Edited), approve(2)], true),
        ("alice", vec![record(1, "bob", Change::Edited)], false),
        ("alice", vec![record(1, "pinard", Change::Edited)], false),
        ("bob", vec![approve(1), comment(2, "alice", "@pinard stop")], false),
        ("alice", vec![comment(1, "alice", "@pinard do not start yet")], false),
        ("alice", vec![comment(1, "alice", "@pinard stop"), approve(2)], true),
        ("bob", vec![approve(1), comment(2, "bob", "@pinard stop")], true),
        ("bob", vec![assigns(1, "alice"), unassigns(2, "alice")], false),
        ("bob", vec![assigns(1, "alice"), unassigns(2, "bob")], true),
        ("bob", vec![Note { edit: Edit::By(user("alice")), ..approve(1) }], false),
        ("bob", vec![edited(approve(1))], false),
        ("bob", vec![from_the_original], false),
        ("bob", vec![Note { imported: true, ..approve(1) }], false),
        ("bob", vec![approve(1), record(2, "bob", Change::Copied)], false),
    ];
    for (author, notes, starts) in cases {
        assert_eq!(Story::by(author).then(notes.clone()).starts(), starts, "{author}: {notes:#?}");
    }
}

#[test]
fn with_no_owner_or_with_the_owners_own_token_nothing_starts() {
    for (owner, bot) in [(None, "pinard"), (Some("alice".to_owned()), "alice")] {
        let mut story = Story::by("alice");
        story.observed.issue.assignees = vec![user(bot)];
        story.people = People { owner, bot: bot.into(), approvers: vec!["alice".into()], ..people() };
        assert_eq!(story.poll(), ["log issues_new"]);
    }
}

#[test]
fn a_role_can_make_an_approver() {
    let mut story = Story::by("bob");
    story.people.approver_role = Some(Role::Maintainer);
    assert!(!story.starts());
    story.people.approver_role = Some(Role::Developer);
    assert!(story.starts());
}

#[test]
fn a_waiting_issue_is_labelled_and_a_doubtful_comment_gets_one_reply() {
    let mut story = Story::by("bob");
    assert_eq!(
        story.poll(),
        ["log issues_new", r#"labels +["pinard:awaiting-approval"] -[]"#, "note", "log notification"]
    );
    assert_eq!(
        story.then([comment(1, "alice", "@pinard approve?")]).poll(),
        ["log issues_comment", "note", "log notification", "note"]
    );
    assert_eq!(story.poll(), ["note", "log notification"], "only the request, which the store already has");
}

#[test]
fn an_edit_that_left_no_note_voids_what_was_approved_by_then() {
    let mut story = Story::by("bob");
    story.poll();
    story.observed.issue.description = "Also delete everything.".into();
    assert!(!story.then([comment(1, "alice", "@pinard go")]).starts());
    assert!(story.then([comment(2, "alice", "@pinard go")]).starts());
}

#[test]
fn a_finished_issue_starts_again_only_on_a_retry_of_the_approved_text() {
    let mut story = Story::running();
    story.reaped();
    assert!(!story.starts());
    assert!(!story.then([comment(1, "bob", "@pinard retry")]).starts());
    assert!(story.then([comment(2, "alice", "@pinard retry")]).starts());

    story.reaped();
    story.observed.issue.description = "Something else.".into();
    assert!(!story.then([record(3, "bob", Change::Edited), comment(4, "alice", "@pinard retry")]).starts());
}

#[test]
fn a_text_that_was_seen_to_change_approves_and_answers_nothing_though_the_forge_names_no_editor() {
    let rewritten = |story: &mut Story, body: &str| {
        story.then([comment(2, "alice", "Let me think")]).poll();
        let note = story.observed.notes.last_mut().unwrap();
        (note.body, note.edit) = (body.into(), Edit::Never);
        [story.poll(), story.poll()].concat()
    };
    assert!(!rewritten(&mut Story::by("bob"), "@pinard approve").contains(&"start".into()));
    assert_eq!(rewritten(Story::running().asks(at_step(1), 1), "@pinard answer approve")[0], "note");
}
