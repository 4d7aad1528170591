//! Approvals whose notes are late, bots, and requests for changes.

use pinard_types::gitlab::User;

use super::*;
use crate::examples::TOKEN;

const APPROVED: &str = "approved this merge request";
const REQUESTED: &str = "requested changes";

fn approval(by: &str, second: Option<i64>) -> Approval {
    Approval { user: user(by), approved_at: second.map(at) }
}

/// B is pushed at second 10.
fn covered(watch: &MrWatch, approval: Approval, notes: &[Note]) -> Vec<String> {
    let versions =
        [("A", 0), ("B", 10)].map(|(sha, second)| Version { head_commit_sha: sha.into(), created_at: at(second) });
    let seen = Observation { discussions: vec![thread(notes.to_vec())], ..ready() };
    approved_commits(
        watch,
        &seen,
        &Approvals { approved_by: vec![approval], approvals_left: None },
        &versions,
        &people(),
    )
}

#[test]
fn an_approval_is_dated_by_the_earlier_of_its_own_time_and_its_note() {
    let (pushed, late) = (system(10, "bob", "added 1 commit"), system(20, "bob", APPROVED));
    let retargeted = system(15, "bob", "changed target branch from `main` to `next`");
    for (second, notes, expected) in [
        (5, vec![pushed.clone(), late.clone()], &["A"][..]),
        (10, vec![pushed.clone(), late.clone()], &[]),
        (11, vec![pushed.clone(), late.clone()], &["B"]),
        (11, vec![system(5, "bob", APPROVED), pushed.clone()], &["A"]),
        (11, vec![pushed.clone(), retargeted.clone(), late.clone()], &[]),
        (16, vec![pushed, retargeted, late], &["B"]),
    ] {
        assert_eq!(covered(&watch(), approval("bob", Some(second)), &notes), expected, "{second} {notes:#?}");
    }
}

#[test]
fn an_approval_with_no_time_is_no_later_than_the_poll_that_first_saw_it() {
    let (mut watch, mut seen) = (watch(), ready());
    seen.evidence = Some(MergeEvidence { approved_by: vec![approval("bob", None)], ..MergeEvidence::default() });
    for head in ["A", "B"] {
        seen.mr.sha = head.into();
        poll(&mut watch, &seen);
    }
    let notes = [system(10, "bob", "added 1 commit"), system(20, "bob", APPROVED), system(30, "bob", APPROVED)];
    assert_eq!(covered(&watch, approval("bob", None), &notes[..2]), [""; 0]);
    assert_eq!(covered(&watch, approval("bob", None), &notes), ["B"], "he has approved again");
}

#[test]
fn a_bot_is_known_by_its_name_or_by_gitlabs_word_and_trusted_only_by_name() {
    let named = |name: &str| User { username: name.into(), ..user("bob") };
    let bots = [
        user(TOKEN),
        named("group_3_bot_ab"),
        named("project_3_bot2"),
        named("service_account_group_1_f"),
        User { bot: true, ..user("bob") },
    ];
    for bot in bots {
        assert_eq!(covered(&watch(), Approval { user: bot.clone(), approved_at: Some(at(11)) }, &[]), [""; 0]);
        let by_role = People { approver_role: Some(crate::Role::Developer), ..people() };
        assert!(!by_role.is_trusted(&bot, &roles()), "{bot:?}");
        let by_name = People { trusted_bots: vec![bot.username.to_uppercase()], ..people() };
        assert!(by_name.is_trusted(&bot, &roles()) && !by_name.is_approver(&bot, &roles()));
    }
    assert!(["project_lead", "project_x_bot", "talbot"].iter().all(|name| people().is_person(&named(name))));
}

#[test]
fn a_request_for_changes_stands_until_its_author_approves_or_an_approver_overrides_it() {
    let request = || system(5, "bob", REQUESTED);
    let bypass = |id, by| system(id, by, "bypassed reviews on this merge request");
    let edited = Note { updated_at: at(99), ..comment(6, "alice", "@pinard override") };
    let cases = [
        (vec![request()], None, true),
        (vec![system(5, "mallory", REQUESTED), system(6, TOKEN, REQUESTED)], None, false),
        (vec![request(), system(6, "bob", "left review comments"), system(7, "alice", APPROVED)], None, true),
        (vec![request()], Some(6), false),
        (vec![request(), system(6, "bob", APPROVED)], Some(4), true),
        // The note of an approval that the request took back.
        (vec![request(), system(6, "bob", APPROVED)], None, true),
        (
            vec![request(), system(6, "bob", APPROVED), system(7, "pinard", "reset approvals from @bob by pushing")],
            None,
            false,
        ),
        (vec![request(), system(6, "bob", APPROVED), system(7, "bob", REQUESTED)], None, true),
        (vec![request(), comment(6, "alice", "@Pinard override.")], None, false),
        (vec![comment(4, "alice", "@pinard override"), request()], None, true),
        (vec![request(), comment(6, "bob", "@pinard override")], None, true),
        (vec![request(), comment(6, "alice", "Do not @pinard override")], None, true),
        (vec![request(), edited], None, true),
        (vec![request(), bypass(6, "alice")], None, false),
        (vec![request(), bypass(6, "bob")], None, true),
        (vec![request(), bypass(6, "alice"), system(7, "bob", "removed the bypass on this merge request")], None, true),
    ];
    for (notes, bob_approved_at, stands) in cases {
        let (mut watch, mut seen) = (watch(), Observation { discussions: vec![thread(notes.clone())], ..ready() });
        seen.evidence.as_mut().unwrap().approved_by.extend(bob_approved_at.map(|second| approval("bob", Some(second))));
        poll(&mut watch, &seen);
        assert_eq!(watch.waiting_for.unwrap().contains("who requested changes"), stands, "{notes:#?}");
    }
}

#[test]
fn a_bots_approval_takes_back_its_own_request_for_changes() {
    let mut seen = Observation { discussions: vec![thread([system(5, "bob", REQUESTED)])], ..ready() };
    seen.evidence.as_mut().unwrap().approved_by_bots.push(approval("bob", Some(6)));
    assert!(with_context(true, 9, |context| decide(&watch(), &seen, context)).permit.is_some());
}

#[test]
fn a_permit_is_outdated_by_a_request_for_changes_that_comes_while_the_evidence_is_read() {
    let permit = with_context(true, 0, |context| decide(&watch(), &ready(), context)).permit.unwrap();
    assert!(permit.is_outdated_by(&[thread([system(1, "bob", REQUESTED)])]));
    assert!(!permit.is_outdated_by(&[thread([system(1, "bob", "mentioned in issue #4")])]));
}
