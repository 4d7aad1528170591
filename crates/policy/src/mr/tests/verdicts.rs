//! Whose approvals count, bots, and requests for changes.

use pinard_forge::{Role, User};

use super::*;
use crate::examples::{TOKEN, edited};

/// The commits that an approval counts for, on a merge request by `author`.
fn covered(approval: Review, author: &str) -> Vec<Sha> {
    let mr = MergeRequest { author: user(author), ..MergeRequest::default() };
    MergeEvidence { approved_by: vec![approval], ..MergeEvidence::default() }.approved_commits(&mr, &people())
}

#[test]
fn an_approval_counts_only_with_its_commit_and_from_a_person_other_than_the_author() {
    assert_eq!(covered(approval("bob", 1), "pinard"), ["B"]);
    assert_eq!(covered(Review { commit: None, ..approval("bob", 1) }, "pinard"), [""; 0]);
    for (by, author) in [("pinard", "pinard"), ("pinard", "bob"), ("bob", "bob")] {
        assert_eq!(covered(approval(by, 1), author), [""; 0], "{by} {author}");
    }
}

#[test]
fn a_bot_approves_nothing_and_is_trusted_only_by_name() {
    for bot in [user(TOKEN), User { is_bot: true, ..user("bob") }] {
        assert_eq!(covered(Review { author: bot.clone(), ..approval("bob", 1) }, "pinard"), [""; 0]);
        let by_role = People { approver_role: Some(Role::Developer), ..people() };
        assert!(!by_role.is_trusted(&bot, &roles()), "{bot:?}");
        let by_name = People { trusted_bots: vec![bot.username.to_uppercase()], ..people() };
        assert!(by_name.is_trusted(&bot, &roles()) && !by_name.is_approver(&bot, &roles()));
    }
    assert!(people().is_person(&user("bob")));
}

#[test]
fn a_trusted_or_invited_request_for_changes_stands_until_an_approver_overrides_it() {
    let bobs = || vec![change_request("bob", 5)];
    let invited = |note| vec![Review { is_invited: true, ..change_request("mallory", note) }];
    let order = |id, by| comment(id, by, "@pinard override");
    let bypass = |id, by, is_on| record(id, by, Change::ReviewsBypassed(is_on));
    let cases = [
        (bobs(), vec![], true),
        (vec![], vec![record(5, "bob", Change::ChangesRequested)], false),
        (vec![change_request("mallory", 5), change_request(TOKEN, 6)], vec![], false),
        (invited(0), vec![], true),
        (invited(0), vec![order(6, "alice")], false),
        (invited(7), vec![order(6, "alice")], true),
        (bobs(), vec![record(7, "alice", Change::Approved)], true),
        (bobs(), vec![comment(6, "alice", "@Pinard override.")], false),
        (bobs(), vec![order(4, "alice")], true),
        (bobs(), vec![order(6, "bob")], true),
        (bobs(), vec![comment(6, "alice", "Do not @pinard override")], true),
        (bobs(), vec![edited(order(6, "alice"))], true),
        (bobs(), vec![bypass(6, "alice", true)], false),
        (bobs(), vec![bypass(6, "bob", true)], true),
        (bobs(), vec![bypass(6, "alice", true), bypass(7, "bob", false)], true),
    ];
    for (requests, notes, stands) in cases {
        let (mut watch, mut observed) = (watch(), ready_with(notes.clone()));
        evidence(&mut observed).change_requests.clone_from(&requests);
        poll(&mut watch, &observed);
        assert_eq!(watch.waiting_for.unwrap().contains("who requested changes"), stands, "{requests:#?} {notes:#?}");
    }
}

#[test]
fn a_permit_is_outdated_by_a_request_for_changes_that_comes_while_the_evidence_is_read() {
    let permit = with_context(true, 0, |context| decide(&watch(), &ready(), context)).permit.unwrap();
    assert!(permit.is_outdated_by(&[thread([record(1, "bob", Change::ChangesRequested)])]));
    assert!(!permit.is_outdated_by(&[thread([record(1, "bob", Change::Other)])]));
}
