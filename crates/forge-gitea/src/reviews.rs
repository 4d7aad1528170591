//! Which verdicts on a pull request stand.

use std::collections::BTreeMap;

use pinard_forge::{Review, ReviewVerdict};

use crate::wire;

/// Each person's last one, unless it was dismissed. An approval counts only if Gitea calls it official, as it does a
/// writer's until they are asked to review again.
pub(crate) fn standing(mut reviews: Vec<wire::Review>, timeline: &[wire::TimelineEntry]) -> Vec<Review> {
    let last_of = |kind: &str, is_it: &dyn Fn(&wire::TimelineEntry) -> bool| {
        let entries = timeline.iter().filter(|entry| entry.kind.as_deref() == Some(kind) && is_it(entry));
        entries.map(|entry| entry.id).max().unwrap_or(0)
    };
    let note_of = |review: &wire::Review| last_of("review", &|entry| entry.review_id == review.id);
    let retargeted_at = last_of("change_target_branch", &|_| true);
    reviews.retain(|review| matches!(review.state.as_str(), "APPROVED" | "REQUEST_CHANGES"));
    // A review has its id from its first comment on, and is submitted later. One with no note yet is the newest.
    reviews.sort_by_key(|review| (note_of(review) == 0, note_of(review), review.id));
    let last: BTreeMap<_, _> = reviews.iter().filter_map(|review| Some((review.user.as_ref()?.id, review))).collect();
    let verdict = |review: &wire::Review| {
        let (is_approval, note) = (review.state == "APPROVED", note_of(review));
        if review.dismissed || (is_approval && !review.official) {
            return None;
        }
        Some(Review {
            author: review.user.clone()?.into(),
            verdict: if is_approval { ReviewVerdict::Approve } else { ReviewVerdict::RequestChanges },
            commit: (note > retargeted_at && !review.commit_id.is_empty()).then(|| review.commit_id.as_str().into()),
            note: if note == 0 && !is_approval { u64::MAX } else { note },
            given_at: review.submitted_at,
            // Gitea has vouched for their right to review.
            is_invited: review.official,
        })
    };
    last.into_values().filter_map(verdict).collect()
}
