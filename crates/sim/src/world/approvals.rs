//! Reviewers and approvals, which differ between the editions.

use super::{Target, World, deferred::Deferred, text};
use crate::{
    Approval, Change, Role, State,
    error::{Failure, Outcome, require},
};

impl World {
    pub fn has_approved(&self, user: &str, target: Target) -> bool {
        self.mr(target).approvals.iter().any(|approval| approval.user == user)
    }

    pub fn may_approve(&self, user: &str, target: Target) -> bool {
        let mr = self.mr(target);
        let authors_may = !self.is_ee() || self.projects[target.project].settings.merge_requests_author_approval;
        self.manages(user, target)
            && mr.state != State::Merged
            && !self.has_approved(user, target)
            && (authors_may || mr.author != user)
    }

    pub fn approvals_required(&self, project: usize) -> usize {
        if self.is_ee() { self.projects[project].settings.approvals_required } else { 0 }
    }

    pub fn approvals_left(&self, target: Target) -> usize {
        self.approvals_required(target.project).saturating_sub(self.mr(target).approvals.len())
    }

    pub fn approve(&mut self, user: &str, target: Target, sha: Option<&str>) -> Outcome<()> {
        require(self.is_at_least(user, target.project, Role::Developer), Failure::forbidden)?;
        self.check_sha(target, sha)?;
        require(self.may_approve(user, target), Failure::unauthorized)?;
        let (sha, at) = (self.mr(target).sha.clone(), self.now());
        self.mr_mut(target).approvals.push(Approval { user: user.into(), sha: sha.clone(), at });
        self.set_review_state(user, target, "approved");
        self.record(target.project, user, Change::Approved { iid: target.iid, sha });
        self.mr_mut(target).requested_changes.retain(|other| other != user);
        self.deferred.push_back(Deferred::NoteApproval { target, user: user.into() });
        Ok(())
    }

    pub fn unapprove(&mut self, user: &str, target: Target) -> Outcome<()> {
        require(self.has_approved(user, target), Failure::not_found)?;
        self.drop_approval(user, user, target);
        self.system_note(user, target, "unapproved this merge request");
        Ok(())
    }

    fn drop_approval(&mut self, actor: &str, user: &str, target: Target) {
        self.mr_mut(target).approvals.retain(|approval| approval.user != user);
        self.set_review_state(user, target, "unapproved");
        self.record(target.project, actor, Change::Unapproved { iid: target.iid, user: user.into() });
    }

    /// EE removes the approvals of any other patch than the present one. CE never does.
    pub fn reset_approvals(&mut self, pusher: &str, target: Target) {
        let mr = self.mr(target);
        let patch_at = |sha: &Option<String>| {
            mr.versions.iter().rfind(|version| Some(&version.head_sha) == sha.as_ref()).map(|version| &version.patch_id)
        };
        let outdated = mr.approvals.iter().filter(|approval| patch_at(&approval.sha) != patch_at(&mr.sha));
        let users: Vec<_> = outdated.map(|approval| approval.user.clone()).collect();
        if users.is_empty() || mr.state != State::Opened {
            return;
        }
        for user in &users {
            self.drop_approval(pusher, user, target);
        }
        let names = text::sentence(&users.iter().collect::<Vec<_>>());
        self.system_note(pusher, target, format!("reset approvals from {names} by pushing to the branch"));
    }

    pub fn submit_review(&mut self, user: &str, target: Target, verdict: &str) -> Outcome<()> {
        require(self.manages(user, target), Failure::forbidden)?;
        let (has_many_slots, reviewers) = (self.is_ee(), &mut self.mr_mut(target).reviewers);
        // Without a licence there is one slot, and anyone else's review leaves only its note.
        if (has_many_slots || reviewers.is_empty()) && !reviewers.iter().any(|(reviewer, _)| reviewer == user) {
            reviewers.push((user.into(), "unreviewed"));
        }
        match verdict {
            "approve" => return self.approve(user, target, None),
            "requested_changes" => {
                if self.has_approved(user, target) {
                    self.drop_approval(user, user, target);
                }
                self.set_review_state(user, target, "requested_changes");
                self.mr_mut(target).requested_changes.push(user.into());
                self.record(target.project, user, Change::ChangesRequested { iid: target.iid });
                self.system_note(user, target, "requested changes");
            }
            _ => {
                self.set_review_state(user, target, "reviewed");
                self.system_note(user, target, "left review comments");
            }
        }
        Ok(())
    }

    fn set_review_state(&mut self, user: &str, target: Target, state: &'static str) {
        self.mr_mut(target)
            .reviewers
            .iter_mut()
            .filter(|(reviewer, _)| reviewer == user)
            .for_each(|entry| entry.1 = state);
    }

    pub fn set_reviewers(&mut self, user: &str, target: Target, wanted: Vec<String>) {
        let (old, new) = (self.mr(target).reviewers.clone(), self.assignable(target, wanted));
        let state_of = |name: &String| old.iter().find(|(reviewer, _)| reviewer == name).map(|(_, state)| *state);
        let reviewers: Vec<_> = new.iter().map(|name| (name.clone(), state_of(name).unwrap_or("unreviewed"))).collect();
        if reviewers == old {
            return;
        }
        self.mr_mut(target).reviewers = reviewers;
        self.mark_updated(target);
        let added: Vec<_> = new.iter().filter(|name| state_of(name).is_none()).collect();
        if !added.is_empty() {
            self.system_note(user, target, format!("requested review from {}", text::sentence(&added)));
        }
        let title = self.mr(target).title.clone();
        for reviewer in added {
            self.add_todo(reviewer, user, target, "review_requested", &title);
        }
    }
}
