//! The English of GitLab's system notes.

use pinard_forge::{Change, Note};

use super::*;

fn assigned(added: &[&str], removed: &[&str]) -> Change {
    let [added, removed] = [added, removed].map(|names| names.iter().map(|&name| name.into()).collect());
    Change::Assigned { added, removed }
}

#[test]
fn a_system_note_is_read_by_its_beginning_and_a_comment_records_nothing() {
    let dropped =
        "removed this merge request from the merge train because the pipeline did not succeed. [Learn more](x).";
    for (body, change) in [
        ("assigned to @pinard", assigned(&["pinard"], &[])),
        ("assigned to @pinard2", assigned(&["pinard2"], &[])),
        ("assigned to @bob, @carol, and @Pinard", assigned(&["bob", "carol", "Pinard"], &[])),
        ("assigned to @bob and unassigned @pinard", assigned(&["bob"], &["pinard"])),
        ("unassigned @pinard", assigned(&[], &["pinard"])),
        ("changed the description", Change::Edited),
        ("changed title from **a** to **assigned to @pinard**", Change::Edited),
        ("<p>changed title from <code>a</code> to <code>b</code></p>", Change::Edited),
        ("marked the checklist item **x** as completed", Change::Edited),
        ("cloned from group/api#1", Change::Copied),
        ("moved from group/api#1", Change::Copied),
        (APPROVED, Change::Approved),
        ("unapproved this merge request", Change::Unapproved),
        ("reset approvals from @bob by pushing", Change::ApprovalsReset(vec!["bob".into()])),
        (REQUESTED, Change::ChangesRequested),
        ("bypassed reviews on this merge request", Change::ReviewsBypassed(true)),
        ("removed the bypass on this merge request", Change::ReviewsBypassed(false)),
        ("removed this merge request from the merge train", Change::LeftTrain(None)),
        (dropped, Change::LeftTrain(Some("the pipeline did not succeed".into()))),
        (PUSHED, Change::Pushed),
        ("added 12 commits", Change::Pushed),
        (RETARGETED, Change::Retargeted),
        ("added 1 design", Change::Other),
        ("left review comments", Change::Other),
        ("mentioned in issue #4", Change::Other),
    ] {
        assert_eq!(Note::from(system(1, "bob", body)).change, Some(change), "{body}");
        let said = Note::from(comment(1, "bob", body));
        assert_eq!((said.change, &*said.body), (None, body));
    }
}
