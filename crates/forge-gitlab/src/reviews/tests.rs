use pinard_forge::{Discussion, LastRead, Memo, MergeRequest, Pipeline};
use pinard_types::BranchName;
use serde_json::json;

use super::*;
use crate::{
    records::all,
    tests::{APPROVED, PUSHED, REQUESTED, RETARGETED, TOKEN, at, comment, system, user},
    wire::{Approval, Approvals, Reviewer, Version},
};

/// What the daemon keeps of a merge request between two polls.
#[derive(Clone)]
pub(super) struct Kept {
    head: Option<Sha>,
    target: BranchName,
    memo: Memo,
}

impl Kept {
    pub fn new() -> Self {
        Self { head: None, target: "main".into(), memo: Memo::default() }
    }

    /// One poll. It gives the verdicts that stand.
    pub fn read(&mut self, view: &MrView, sent: &Verdicts) -> Vec<Review> {
        let Self { head, target, memo } = self;
        let mut remembered: Remembered = memo.read().unwrap();
        remembered.notice(view, LastRead { head: head.as_ref(), target, memo, may_have_a_car: false });
        let reviews = remembered.reviews(view, sent);
        (*head, *target, *memo) = (Some(view.mr.sha.clone()), view.mr.target_branch.clone(), Memo::of(&remembered));
        reviews.standing
    }

    fn covered(&mut self, view: &MrView, sent: &Verdicts) -> Vec<Sha> {
        self.read(view, sent).into_iter().filter_map(|review| review.commit).collect()
    }
}

pub(super) fn view(head: &str, notes: &[wire::Note]) -> MrView {
    let mr = MergeRequest { sha: head.into(), target_branch: "main".into(), ..MergeRequest::default() };
    MrView {
        mr,
        discussions: vec![Discussion { notes: all(notes.to_vec()), ..Discussion::default() }],
        ..MrView::default()
    }
}

/// One approval, on a merge request that got A at second 0 and B at second 10.
fn approved(by: &str, second: Option<i64>) -> Verdicts {
    let versions = [("A", 0), ("B", 10)].map(|(sha, second)| Version {
        head_commit_sha: sha.into(),
        created_at: at(second),
        ..Version::default()
    });
    let approved_by = vec![Approval { user: user(by), approved_at: second.map(at) }];
    Verdicts {
        approvals: Approvals { approved_by, approvals_left: None },
        versions: versions.into(),
        reviewers: vec![],
    }
}

/// Bob's approval, on a GitLab that neither dates it nor lists the versions.
fn approved_on_an_old_gitlab() -> Verdicts {
    Verdicts { versions: vec![], ..approved("bob", None) }
}

#[test]
fn an_approval_covers_the_commit_that_was_the_head_at_its_note() {
    let (noted, pushed) = (|id| system(id, "bob", APPROVED), |id| system(id, "bob", PUSHED));
    for (approver, notes, expected) in [
        ("bob", vec![pushed(10), noted(11)], &["B"][..]),
        ("bob", vec![noted(5), pushed(10)], &["A"]),
        ("bob", vec![noted(5)], &["A"]),
        ("bob", vec![noted(5), pushed(10), noted(11)], &["B"]),
        ("bob", vec![noted(11), pushed(12)], &[]),
        ("bob", vec![noted(11), system(12, "bob", RETARGETED)], &[]),
        ("bob", vec![comment(11, "bob", APPROVED)], &[]),
        ("alice", vec![noted(11)], &[]),
    ] {
        assert_eq!(Kept::new().covered(&view("B", &notes), &approved(approver, None)), expected, "{notes:#?}");
    }
}

#[test]
fn with_no_list_of_versions_an_approval_is_placed_by_what_pinard_saw() {
    // Each poll: the head, when its pipeline was made, and whether bob has approved, which he does at second 5.
    let covered = |polls: &[(&str, i64, bool)]| {
        let (mut kept, mut covered) = (Kept::new(), vec![]);
        for &(head, built, is_approved) in polls {
            let mut view = view(head, is_approved.then(|| system(5, "bob", APPROVED)).as_slice());
            view.pipelines.push(Pipeline { created_at: Some(at(built)), ..Pipeline::default() });
            covered = kept.covered(&view, &if is_approved { approved_on_an_old_gitlab() } else { Verdicts::default() });
        }
        covered
    };
    assert_eq!(covered(&[("A", 9, false), ("A", 9, true), ("B", 20, true)]), ["A"]);
    assert_eq!(covered(&[("A", 1, false), ("B", 2, true)]), ["B"]);
    assert_eq!(covered(&[("A", 1, false), ("B", 6, true), ("B", 6, true)]), [""; 0]);
}

#[test]
fn an_approval_is_dated_by_the_earlier_of_its_own_time_and_its_note() {
    let (pushed, late) = (system(10, "bob", PUSHED), system(20, "bob", APPROVED));
    let retargeted = system(15, "bob", RETARGETED);
    for (second, notes, expected) in [
        (5, vec![pushed.clone(), late.clone()], &["A"][..]),
        (10, vec![pushed.clone(), late.clone()], &[]),
        (11, vec![pushed.clone(), late.clone()], &["B"]),
        (11, vec![system(5, "bob", APPROVED), pushed.clone()], &["A"]),
        (11, vec![pushed.clone(), retargeted.clone(), late.clone()], &[]),
        (16, vec![pushed, retargeted, late], &["B"]),
    ] {
        let covered = Kept::new().covered(&view("B", &notes), &approved("bob", Some(second)));
        assert_eq!(covered, expected, "{second} {notes:#?}");
    }
}

#[test]
fn an_approval_with_no_time_is_no_later_than_the_poll_that_first_saw_it() {
    let (mut kept, sent) = (Kept::new(), approved("bob", None));
    for head in ["A", "B"] {
        kept.read(&view(head, &[]), &sent);
    }
    let notes = [system(10, "bob", PUSHED), system(20, "bob", APPROVED), system(30, "bob", APPROVED)];
    assert_eq!(kept.covered(&view("B", &notes[..2]), &sent), [""; 0]);
    assert_eq!(kept.covered(&view("B", &notes), &sent), ["B"], "he has approved again");
}

#[test]
fn the_note_of_an_approval_that_was_taken_back_does_not_place_the_next_one() {
    let (taken_back, noted) = (system(11, "bob", "unapproved this merge request"), |id| system(id, "bob", APPROVED));
    let notes = [noted(5), system(10, "bob", PUSHED), taken_back, noted(13)];
    let covered = |notes| Kept::new().covered(&view("B", notes), &approved("bob", Some(12)));
    assert_eq!(covered(&notes[..3]), [""; 0]);
    assert_eq!(covered(&notes), ["B"]);
}

#[test]
fn a_new_target_voids_an_approval_even_if_no_note_tells_of_it() {
    let (mut kept, mut view, sent) =
        (Kept::new(), view("B", &[system(11, "bob", APPROVED)]), approved("bob", Some(11)));
    assert_eq!(kept.covered(&view, &sent), ["B"]);
    view.mr.target_branch = "next".into();
    assert_eq!([kept.covered(&view, &sent), kept.covered(&view, &sent)], [[""; 0]; 2]);
}

/// The store's migration 6 writes this shape.
#[test]
fn each_part_of_a_migrated_memo_still_places_an_approval() {
    let view = view("B", &[system(10, "bob", PUSHED), system(20, "bob", APPROVED)]);
    let covered = |memo, sent| Kept { memo: Memo::of(&memo), ..Kept::new() }.covered(&view, &sent);
    let memo = |retargeted, heads, undated| json!({"retargeted_at_note": retargeted, "approved_heads": heads, "undated_approvals": undated});
    assert_eq!(covered(memo(0, json!({}), json!({})), approved("bob", None)), ["B"]);
    assert_eq!(covered(memo(20, json!({}), json!({})), approved("bob", None)), [""; 0]);
    assert_eq!(covered(memo(0, json!({"20": "A", "4": null}), json!({})), approved_on_an_old_gitlab()), ["A"]);
    assert_eq!(
        covered(memo(0, json!({}), json!({"1": {"after_note": 3, "head": "A"}})), approved("bob", None)),
        [""; 0]
    );
}

/// The note of each request for changes that stands, and whether its author is a listed reviewer.
fn requests(notes: &[wire::Note], sent: &Verdicts) -> Vec<(u64, bool)> {
    let standing = Kept::new().read(&view("B", notes), sent).into_iter();
    standing.filter(|it| it.verdict == ReviewVerdict::RequestChanges).map(|it| (it.note, it.is_invited)).collect()
}

#[test]
fn a_request_for_changes_stands_until_its_author_approves() {
    let (request, noted) = (|| system(5, "bob", REQUESTED), || system(6, "bob", APPROVED));
    for (notes, bob_approved_at, stands) in [
        (vec![request()], None, true),
        (vec![request(), system(6, "bob", "left review comments"), system(7, "alice", APPROVED)], None, true),
        (vec![request()], Some(6), false),
        (vec![request(), noted()], Some(4), true),
        // The note of an approval that the request took back.
        (vec![request(), noted()], None, true),
        (vec![request(), noted(), system(7, "pinard", "reset approvals from @bob by pushing")], None, false),
        (vec![request(), noted(), system(7, "bob", "unapproved this merge request")], None, false),
        (vec![request(), noted(), system(7, "bob", REQUESTED)], None, true),
    ] {
        let sent = bob_approved_at.map(|second| approved("bob", Some(second))).unwrap_or_default();
        assert_eq!(!requests(&notes, &sent).is_empty(), stands, "{notes:#?}");
    }
}

#[test]
fn a_bots_approval_takes_back_its_own_request_for_changes() {
    let notes = [system(5, TOKEN, REQUESTED)];
    assert_eq!(requests(&notes, &Verdicts::default()), [(5, false)]);
    assert_eq!(requests(&notes, &approved(TOKEN, Some(6))), []);
}

#[test]
fn a_listed_reviewers_request_is_an_invited_one_with_or_without_its_note() {
    let listed = |state: &str| Verdicts {
        reviewers: vec![Reviewer { user: user("bob"), state: state.into() }],
        ..Verdicts::default()
    };
    assert_eq!(requests(&[], &listed("requested_changes")), [(0, true)]);
    assert_eq!(requests(&[system(5, "bob", REQUESTED)], &listed("requested_changes")), [(5, false), (5, true)]);
    assert_eq!(requests(&[], &listed("reviewed")), []);
}
