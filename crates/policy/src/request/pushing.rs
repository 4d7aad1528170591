//! When commits may be added to a person's merge request. It is asked before the work, and again before the push.

use pinard_forge::{MergeRequest, MrState};
use pinard_types::{BranchName, Sha};

pub const HAS_CHANGED: &str = "this merge request has changed since you wrote; look at it, and ask me again";

/// A merge request's source branch, as the forge shows it now.
#[derive(Debug, Clone, Default)]
pub struct Branch {
    /// None for a fork's.
    pub tip: Option<Sha>,
    pub is_default: bool,
    pub is_protected: bool,
    /// An open merge request has it as its target.
    pub is_a_target: bool,
    pub has_auto_merge: bool,
}

impl Branch {
    /// Why nothing may be pushed on top of `head`, as a clause.
    pub fn refusal(&self, mr: &MergeRequest, head: &Sha, target: &BranchName) -> Option<String> {
        let why = if mr.state != MrState::Open {
            "this merge request is no longer open"
        } else if mr.is_from_fork {
            "the branch is in a fork, and I never push to one"
        } else if self.is_default {
            "the source is the default branch, and I never push to that"
        } else if self.is_protected {
            "the branch is protected, and I never push to such a branch"
        } else if self.is_a_target || crate::route::is_cuvee(&mr.source_branch) {
            "other merge requests go into this branch, and I never push to such a branch"
        } else if self.has_auto_merge {
            "this merge request is set to merge by itself, so my commit could be merged unseen; cancel that, and ask me again"
        } else if self.tip.as_ref() != Some(head) || mr.target_branch != *target {
            HAS_CHANGED
        } else {
            return None;
        };
        Some(why.into())
    }
}
