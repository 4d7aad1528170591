//! Reviews, their comments on the diff, and requests for them.

use serde_json::json;

use super::comments::{check_body, check_length};
use crate::error::{Failure, Outcome, require};
use crate::world::{
    Target, World,
    access::unique_hex,
    ids::Table,
    timeline::{Anchor, Happening},
};
use crate::{Approval, Change, Note, Review, Verdict};

const COMMENT: &str = "PullRequestReviewComment";

/// A comment that is to start a thread.
pub(crate) struct LineComment {
    pub body: String,
    pub path: String,
    /// `None` for the whole file.
    pub line: Option<u64>,
    pub start_line: Option<u64>,
    pub is_left: bool,
}

pub(crate) struct NewReview {
    pub verdict: Verdict,
    pub body: String,
    /// By default the head.
    pub commit: Option<String>,
    pub comments: Vec<LineComment>,
}

impl World {
    /// Anyone who can read the pull request may review it. Only a writer's verdict counts for a rule.
    pub fn review(&mut self, user: &str, target: Target, new: NewReview) -> Outcome<Review> {
        let (mr, NewReview { verdict, body, commit, comments }) = (self.mr(target), new);
        self.check_unlocked(user, target)?;
        check_length("PullRequestReview", &body)?;
        require(mr.author != user || verdict == Verdict::Commented, || {
            let verb = if verdict == Verdict::Approved { "approve" } else { "request changes on" };
            Failure::unprocessable_entity(&format!("Review Can not {verb} your own pull request"))
        })?;
        require(verdict == Verdict::Approved || !body.trim().is_empty() || !comments.is_empty(), || {
            Failure::unprocessable_entity("Review You need to leave a comment indicating the requested changes.")
        })?;
        let commit = commit.or(mr.sha.clone()).unwrap_or_default();
        require(mr.versions.iter().flat_map(|version| &version.commits).any(|it| it.sha == commit), || {
            Failure::unprocessable(
                COMMENT,
                "pull_request_review_thread.end_commit_oid",
                "is not part of the pull request",
            )
        })?;
        let anchors: Vec<_> = comments.iter().map(|it| self.anchor(target, &commit, it)).collect::<Outcome<_>>()?;

        let review = self.store_review(user, target, verdict, body, commit);
        for (comment, anchor) in comments.into_iter().zip(anchors) {
            let (old_line, new_line) = if anchor.is_left { (comment.line, None) } else { (None, comment.line) };
            let position = json!({
                "head_sha": anchor.original_commit, "new_path": comment.path,
                "old_line": old_line, "new_line": new_line,
            });
            let note = Note { author: user.into(), body: comment.body, position: Some(position), ..Note::default() };
            let anchor = Some(Anchor { review: review.text.id, ..anchor });
            self.publish(target, Note { threaded: true, anchor, ..note });
        }
        self.move_anchors(target)?;
        Ok(review)
    }

    fn store_review(&mut self, user: &str, target: Target, verdict: Verdict, body: String, commit: String) -> Review {
        let (id, now, Target { project, kind, iid }) = (self.new_id(Table::Review), self.now(), target);
        let text = Note { id, author: user.into(), body, created_at: now, updated_at: now, ..Note::default() };
        let review = Review { text, verdict, commit: commit.clone() };
        let mr = self.mr_mut(target);
        mr.reviews.push(review.clone());
        // A review of any kind answers the request for it.
        mr.reviewers.iter_mut().filter(|(name, _)| name == user).for_each(|entry| entry.1 = "reviewed");
        if !review.text.body.is_empty() {
            let (body, discussion_id) = (review.text.body.clone(), unique_hex(id));
            self.record(
                project,
                user,
                Change::NoteAdded { kind, iid, note_id: id, discussion_id, body, system: false },
            );
            self.announce(user, target, "", &review.text.body, false);
        }
        if verdict != Verdict::Commented {
            self.withdraw_verdict(user, user, target);
        }
        if verdict == Verdict::Approved {
            self.mr_mut(target).approvals.push(Approval { user: user.into(), sha: Some(commit.clone()), at: now });
            self.record(project, user, Change::Approved { iid, sha: Some(commit) });
        } else if verdict == Verdict::ChangesRequested {
            self.mr_mut(target).requested_changes.push(user.into());
            self.record(project, user, Change::ChangesRequested { iid });
        }
        self.log_event(user, target, Happening::Review(id));
        self.run_auto_merges(project);
        review
    }

    fn withdraw_verdict(&mut self, actor: &str, user: &str, target: Target) {
        self.mr_mut(target).requested_changes.retain(|other| other != user);
        if self.has_approved(user, target) {
            self.mr_mut(target).approvals.retain(|approval| approval.user != user);
            self.record(target.project, actor, Change::Unapproved { iid: target.iid, user: user.into() });
        }
    }

    /// Only a line that the diff shows can be commented on.
    fn anchor(&self, target: Target, commit: &str, comment: &LineComment) -> Outcome<Anchor> {
        check_body(COMMENT, &comment.body)?;
        let unresolved = |field| {
            Failure::unprocessable(COMMENT, &format!("pull_request_review_thread.{field}"), "could not be resolved")
        };
        let repo = &self.projects[target.project].repo;
        let base = self.mr(target).versions.last().and_then(|version| repo.merge_base(&version.start_sha, commit));
        let files = repo.diff(&base.ok_or_else(|| unresolved("path"))?, commit)?;
        let file = files.iter().find(|file| file.path == comment.path).ok_or_else(|| unresolved("path"))?;
        let locate = |line| file.locate(line, comment.is_left).ok_or_else(|| unresolved("line"));
        let (position, hunk) = comment.line.map(locate).transpose()?.unwrap_or((1, String::new()));
        comment.start_line.map(locate).transpose()?;
        let span = comment.start_line.zip(comment.line).map(|(start, end)| end.saturating_sub(start));
        require(span != Some(0), || unresolved("start_line"))?;
        Ok(Anchor {
            review: 0,
            path: comment.path.clone(),
            is_left: comment.is_left,
            original_commit: commit.into(),
            original_line: comment.line,
            span,
            position,
            hunk,
            commit: commit.into(),
            line: comment.line,
        })
    }

    /// A comment follows its line to the head, and is outdated once that line has changed.
    pub(super) fn move_anchors(&mut self, target: Target) -> Outcome<()> {
        let (repo, mr) = (self.projects[target.project].repo.clone(), self.mr_mut(target));
        let Some(head) = mr.sha.clone() else { return Ok(()) };
        let anchors = mr.issuable.notes.iter_mut().filter_map(|note| note.anchor.as_mut());
        for anchor in anchors.filter(|anchor| anchor.commit != head && !anchor.is_outdated()) {
            let files = repo.diff(&anchor.commit, &head)?;
            if let Some(file) = files.iter().find(|file| file.path == anchor.path && !anchor.is_left) {
                anchor.line = anchor.line.and_then(|line| file.follow(line));
            }
            if !anchor.is_outdated() {
                anchor.commit = head.clone();
            }
        }
        Ok(())
    }

    /// A reply comes in a review of its own, with no body. A resolved thread stays resolved.
    pub fn reply(&mut self, user: &str, target: Target, to: u64, body: &str) -> Outcome<Note> {
        self.check_unlocked(user, target)?;
        check_body(COMMENT, body)?;
        let notes = &self.item(target).notes;
        // A reply to a reply is refused, with the only status that the route's description has for it.
        let is_first = |note: &Note| !notes.iter().any(|it| it.discussion_id == note.discussion_id && it.id < to);
        let first = notes.iter().find(|note| note.id == to && note.threaded && is_first(note)).cloned();
        let first = first.ok_or_else(|| Failure::message(404, "Parent comment not found"))?;
        let head = self.mr(target).sha.clone().unwrap_or_default();
        let review = self.store_review(user, target, Verdict::Commented, String::new(), head).text.id;
        let Note { discussion_id, position, anchor, resolved_by, resolved_at, .. } = first;
        let note = Note { author: user.into(), body: body.into(), threaded: true, ..Note::default() };
        let anchor = anchor.map(|anchor| Anchor { review, ..anchor });
        Ok(self.publish(target, Note { discussion_id, position, anchor, resolved_by, resolved_at, ..note }))
    }

    pub fn find_review(&self, target: Target, id: u64) -> Option<&Review> {
        self.mr(target).reviews.iter().find(|review| review.text.id == id)
    }

    pub fn edit_review(&mut self, user: &str, target: Target, id: u64, body: &str) -> Outcome<()> {
        let old = self.find_review(target, id).ok_or_else(Failure::absent)?;
        self.check_may_change(user, target, &old.text)?;
        check_body("PullRequestReview", body)?;
        let (now, reviews) = (self.now(), &mut self.mr_mut(target).reviews);
        reviews.iter_mut().filter(|it| it.text.id == id).for_each(|it| it.text.rewrite(user, body, now));
        let edited = Change::NoteEdited { kind: target.kind, iid: target.iid, note_id: id, body: body.into() };
        self.record(target.project, user, edited);
        Ok(())
    }

    /// Each reviewer's last review that was more than a comment.
    pub fn last_verdicts(&self, target: Target) -> Vec<&Review> {
        let mut last: Vec<&Review> = Vec::new();
        for review in self.mr(target).reviews.iter().filter(|review| review.verdict != Verdict::Commented) {
            last.retain(|other| other.text.author != review.text.author);
            last.push(review);
        }
        last
    }

    /// The review itself changes its state, so only the event tells what it was.
    pub fn dismiss_review(&mut self, user: &str, target: Target, id: u64, message: Option<String>) -> Outcome<()> {
        let review = self.find_review(target, id).ok_or_else(Failure::absent)?;
        let (was, author) = (review.verdict, review.text.author.clone());
        require(matches!(was, Verdict::Approved | Verdict::ChangesRequested), || {
            Failure::unprocessable_entity(&format!(
                "Can not dismiss a {} pull request review",
                was.name().to_lowercase()
            ))
        })?;
        if self.last_verdicts(target).iter().any(|review| review.text.id == id) {
            self.withdraw_verdict(user, &author, target);
        }
        let reviews = &mut self.mr_mut(target).reviews;
        reviews.iter_mut().filter(|review| review.text.id == id).for_each(|review| review.verdict = Verdict::Dismissed);
        self.log_event(user, target, Happening::ReviewDismissed { review: id, was, message });
        Ok(())
    }

    pub fn requested_reviewers(&self, target: Target) -> Vec<&String> {
        self.mr(target).reviewers.iter().filter(|(_, state)| *state == "unreviewed").map(|(name, _)| name).collect()
    }

    pub fn request_review(&mut self, user: &str, target: Target, reviewer: &str, is_wanted: bool) {
        if self.requested_reviewers(target).iter().any(|name| *name == reviewer) == is_wanted {
            return;
        }
        let reviewers = &mut self.mr_mut(target).reviewers;
        reviewers.retain(|(name, _)| name != reviewer);
        reviewers.extend(is_wanted.then(|| (reviewer.into(), "unreviewed")));
        let event = if is_wanted { Happening::ReviewRequested } else { Happening::ReviewRequestRemoved };
        self.log_event(user, target, event(reviewer.into()));
    }
}
