use jiff::Timestamp;
use pinard_forge::{ReviewVerdict, User};

use crate::{reviews::standing, threads::group, wire};

const BOT: i64 = 9;

fn user(id: i64) -> Option<wire::User> {
    Some(wire::User { id, login: format!("user{id}"), ..Default::default() })
}

fn review(id: u64, by: i64, state: &str) -> wire::Review {
    wire::Review {
        id,
        user: user(by),
        state: state.into(),
        commit_id: "abc".into(),
        official: true,
        ..Default::default()
    }
}

fn entry(id: u64, kind: &str, review_id: u64) -> wire::TimelineEntry {
    wire::TimelineEntry { id, kind: Some(kind.into()), review_id, ..Default::default() }
}

/// Each verdict's author, whether it approves, and whether it has a commit.
fn verdicts(reviews: &[wire::Review], timeline: &[wire::TimelineEntry]) -> Vec<(u64, bool, bool)> {
    let all = standing(reviews.to_vec(), timeline).into_iter();
    all.map(|it| (it.author.id, it.verdict == ReviewVerdict::Approve, it.commit.is_some())).collect()
}

#[test]
fn the_verdict_that_was_submitted_last_stands_whatever_its_id() {
    let reviews = [review(1, 2, "REQUEST_CHANGES"), review(2, 2, "APPROVED"), review(3, 2, "COMMENT")];
    let submitted =
        |order: [u64; 3]| (1..).zip(order).map(|(id, review)| entry(id, "review", review)).collect::<Vec<_>>();
    assert_eq!(verdicts(&reviews, &submitted([1, 2, 3])), [(2, true, true)]);
    assert_eq!(verdicts(&reviews, &submitted([2, 1, 3])), [(2, false, true)]);
}

#[test]
fn an_approval_that_is_unofficial_dismissed_or_for_another_target_covers_no_commit() {
    let (approval, noted) = (review(1, 2, "APPROVED"), entry(5, "review", 1));
    for void in
        [wire::Review { official: false, ..approval.clone() }, wire::Review { dismissed: true, ..approval.clone() }]
    {
        assert_eq!(verdicts(&[void], std::slice::from_ref(&noted)), []);
    }
    let approvals = [approval];
    assert_eq!(verdicts(&approvals, &[noted.clone(), entry(6, "change_target_branch", 0)]), [(2, true, false)]);
    assert_eq!(verdicts(&approvals, &[entry(4, "change_target_branch", 0), noted]), [(2, true, true)]);
    assert_eq!(verdicts(&approvals, &[]), [(2, true, false)]);
}

#[test]
fn the_bots_reply_joins_the_last_conversation_on_its_line_and_a_persons_review_begins_another() {
    let comment =
        |id, by, position| wire::ReviewComment { id, user: user(by), path: "a".into(), position, ..Default::default() };
    let reviews = vec![
        (
            review(1, 2, "COMMENT"),
            vec![wire::ReviewComment { resolver: user(2), ..comment(1, 2, 7) }, comment(2, 2, 8), comment(5, 3, 7)],
        ),
        (review(2, BOT, "COMMENT"), vec![comment(3, BOT, 7)]),
        (review(3, 3, "COMMENT"), vec![comment(4, 3, 8)]),
        (review(4, BOT, "COMMENT"), vec![wire::ReviewComment { resolver: user(2), ..comment(6, BOT, 8) }]),
    ];
    let threads =
        group(reviews, &User { id: BOT.cast_unsigned(), ..User::default() }, &"base".into(), Timestamp::UNIX_EPOCH);
    let ids: Vec<Vec<_>> = threads.iter().map(|notes| notes.iter().map(|note| note.id).collect()).collect();
    assert_eq!(ids, [vec![1, 3, 5], vec![2], vec![4, 6]]);
    assert_eq!(
        threads.iter().map(|notes| notes.iter().all(|note| note.resolved)).collect::<Vec<_>>(),
        [true, false, false]
    );
}
