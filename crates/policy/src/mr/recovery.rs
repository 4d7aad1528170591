//! Telling a run at a gate that a person has dealt with what it asks about.
//!
//! These events go only to a process that waits for them by name: one that nothing reads would hold up the merge.

use pinard_types::EventKind;

use super::{Decision, Observation};
use crate::{Ci, Run};

impl Observation {
    /// Whether the run would want to know that the head is not its own. The branch's tip is needed to be sure of that.
    pub fn may_have_moved_under(&self, run: &Run) -> bool {
        let is_awaited = run.activity.gate.as_ref().is_some_and(|open| open.awaits(&EventKind::BranchMoved));
        is_awaited && run.branch == self.view.mr.source_branch && run.published.as_ref() != Some(&self.view.mr.sha)
    }
}

impl Decision {
    pub(super) fn notice_recovery(&mut self, observed: &Observation, run: &Run) {
        let (iid, Some(open)) = (observed.view.mr.iid, &run.activity.gate) else { return };
        if observed.may_have_moved_under(run) {
            if observed.is_current() {
                self.deliver(&observed.view.mr.sha, EventKind::BranchMoved, format!("Someone has pushed to !{iid}"));
            }
        } else if self.watch.ci == Some(Ci::Green) && open.awaits(&EventKind::PipelineRecovered) {
            let message = format!("The pipeline of !{iid} has passed after all");
            self.deliver(run.gate_id(open), EventKind::PipelineRecovered, message);
        }
    }
}
