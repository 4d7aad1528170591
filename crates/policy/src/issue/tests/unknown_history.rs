//! The owner gate, on a forge that keeps no history of an issue's description.

use pinard_forge::{EditHistory, LastEdit};

use super::*;

const ASKS_AGAIN: &str = "I cannot tell whether its text is the one that was approved";

fn opened_by(author: &str) -> Story {
    let mut story = Story::by(author);
    story.observed.issue.edit_history = EditHistory::Unknown(Role::Developer);
    story
}

/// An issue that Pinard has read, and has asked an approval for.
fn waiting(author: &str) -> Story {
    let mut story = opened_by(author);
    assert!(!story.starts());
    story
}

fn approval(id: u64) -> Note {
    comment(id, "alice", "@pinard approve")
}

impl Story {
    /// Adds a note, which moves the issue's time of update as an edit does.
    fn gets(&mut self, note: Note) -> &mut Self {
        self.observed.issue.updated_at = note.created_at;
        self.then([note])
    }

    fn is_rewritten(&mut self, second: i64, description: &str) -> &mut Self {
        (self.observed.issue.description, self.observed.issue.updated_at) = (description.into(), at(second));
        self
    }

    /// Whether the next poll starts nothing, and says why an approval has not counted.
    fn asks_again(&mut self) -> bool {
        let is_the_request = |effect: &Effect| matches!(effect, Effect::Write(Intent { write: Write::Note { body, .. }, .. }) if body.contains(ASKS_AGAIN));
        let effects = self.effects();
        self.run.is_none() && effects.iter().any(is_the_request)
    }
}

#[test]
fn at_the_first_reading_an_approval_counts_only_if_the_issue_has_not_changed_since() {
    for given in [approval(10), record(10, "alice", assigned(&["pinard"], &[]))] {
        let approved = || {
            let mut story = opened_by("bob");
            story.is_rewritten(5, "Harmless").gets(given.clone());
            story
        };
        assert!(approved().starts());
        assert!(approved().is_rewritten(11, "Harmful").asks_again());
        assert!(approved().gets(comment(11, "bob", "Nice")).asks_again(), "the comment may hide an edit");
    }
}

#[test]
fn at_the_first_reading_of_a_strangers_issue_the_forge_has_to_rule_out_an_edit_in_the_approvals_second() {
    for (last_edit, starts) in [
        (LastEdit::Never, true),
        (LastEdit::At(at(9)), true),
        (LastEdit::At(at(10)), false),
        (LastEdit::Unknown, false),
    ] {
        let mut story = opened_by("mallory");
        story.gets(approval(10)).observed.last_edit = last_edit;
        assert!(
            if starts { story.starts() } else { story.asks_again() && story.gets(approval(20)).starts() },
            "{last_edit:?}"
        );
    }
}

#[test]
fn an_owners_own_issue_starts_only_if_it_has_not_changed_since_it_was_written() {
    assert!(opened_by("alice").starts());
    let mut story = opened_by("alice");
    assert!(!story.is_rewritten(1, "Any writer can have done this").starts());
    assert!(story.gets(approval(2)).starts());
}

#[test]
fn an_approval_of_a_text_that_was_read_before_it_outlasts_later_comments() {
    for (author, commenter, last_edit) in [
        ("mallory", "bob", LastEdit::Never),
        ("mallory", "mallory", LastEdit::At(at(9))),
        ("bob", "mallory", LastEdit::Unknown),
    ] {
        let mut story = waiting(author);
        story.observed.last_edit = last_edit;
        assert!(story.gets(approval(10)).gets(comment(20, commenter, "Nice")).starts(), "{author} {commenter}");
    }
}

#[test]
fn a_text_that_is_new_to_pinard_needs_an_approval_after_it_has_been_read() {
    // An approval moves the time of update itself, so an edit in the same second cannot be placed.
    for second in [5, 10, 15] {
        let mut story = waiting("mallory");
        story.gets(approval(10)).is_rewritten(second.max(10), &format!("Written at {second}"));
        assert!(story.asks_again() && !story.starts(), "{second}");
        assert!(story.gets(approval(20)).starts());
    }
}

#[test]
fn a_text_that_is_swapped_for_the_approval_and_put_back_starts_nothing() {
    for cover in [None, Some("mallory"), Some("bob"), Some("alice")] {
        for (second, last_edit) in [(15, LastEdit::Unknown), (15, LastEdit::At(at(15))), (10, LastEdit::At(at(10)))] {
            let mut story = waiting("mallory");
            story.is_rewritten(5, "Harmless").gets(approval(10)).is_rewritten(second, "").observed.last_edit =
                last_edit;
            cover.into_iter().for_each(|author| _ = story.gets(comment(16, author, "Thanks")));
            assert!(story.asks_again(), "{cover:?} {last_edit:?}");
        }
    }
}

#[test]
fn an_approval_that_has_been_read_with_its_text_waits_out_a_block_whatever_is_said_meanwhile() {
    let mut story = waiting("mallory");
    story.observed.issue.labels.push("blocked".into());
    assert!(!story.gets(approval(10)).starts());
    assert!(!story.gets(comment(20, "mallory", "Any news?")).starts());
    story.observed.issue.labels.clear();
    assert!(story.starts());
}

#[test]
fn a_retry_does_not_approve_a_text_that_was_rewritten_during_the_run() {
    let mut story = opened_by("alice");
    assert!(story.starts());
    story.is_rewritten(5, "Something else").poll();
    story.reaped();
    assert!(!story.gets(comment(10, "alice", "@pinard retry")).starts());
    assert!(story.gets(approval(20)).starts());
}

#[test]
fn a_reading_is_dropped_if_the_issue_was_touched_while_its_notes_were_read() {
    for (story, holds) in [(opened_by("mallory"), false), (Story::by("mallory"), true)] {
        assert!(story.observed.still_holds(&story.observed.issue));
        assert_eq!(story.observed.still_holds(&Issue { updated_at: at(9), ..story.observed.issue.clone() }), holds);
    }
}

#[test]
fn the_roles_that_place_an_approval_are_asked_for() {
    let mut story = waiting("mallory");
    let names = |story: &Story| {
        let users = story.observed.people_who_matter(story.watch.as_ref(), story.context());
        users.into_iter().map(|user| user.username).collect::<BTreeSet<_>>()
    };
    assert!(names(&story).is_empty());
    story.gets(approval(10)).gets(record(20, "bob", Change::Other));
    assert_eq!(names(&story), ["alice", "bob", "mallory"].map(String::from).into());
}

fn by_any_writer(id: u64, body: &str) -> Note {
    Note { edit: Edit::Unknown(Role::Developer), ..comment(id, "alice", body) }
}

#[test]
fn a_comment_that_any_writer_may_have_edited_approves_answers_and_retries_nothing() {
    assert!(!waiting("bob").gets(by_any_writer(1, "@pinard approve")).starts());

    let mut story = opened_by("alice");
    assert!(story.starts());
    story.asks(failure_gate("no disk"), 1);
    for (id, order) in [(2, "@pinard answer abort"), (3, "@pinard retry")] {
        assert_eq!(story.gets(by_any_writer(id, order)).poll(), ["note", "log issues_comment"]);
    }
    story.reaped();
    assert!(!story.gets(by_any_writer(4, "@pinard retry")).starts());
    assert!(story.gets(comment(5, "alice", "@pinard retry")).starts());
}

#[test]
fn such_a_comment_reaches_the_run_only_if_every_writer_is_trusted() {
    for (trusted_role, effect) in
        [(Role::Developer, "deliver issues_comment"), (Role::Maintainer, "log issues_comment")]
    {
        let mut story = opened_by("alice");
        story.people.trusted_role = trusted_role;
        assert!(story.starts());
        assert_eq!(story.gets(by_any_writer(1, "@pinard use tabs")).poll(), [effect]);
    }
}
