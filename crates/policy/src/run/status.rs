//! What people and programs are told of a run.

use jiff::Timestamp;
use pinard_types::{EventKind, ItemRef, RunState, RunStatus, action::IssueState};

use crate::{
    Activity, Effect, Ending, Intent, IssueChange, MrWatch, Origin, People, Phase, Run, Write, labels,
    placement::Placement, texts,
};

impl Run {
    /// The origin of the run's own events and writes.
    pub fn origin(&self, mr: Option<&MrWatch>, now: Timestamp) -> Origin {
        Origin {
            scope: self.id.to_string(),
            vigne: self.vigne.clone(),
            repo: self.repo.clone(),
            run: Some(self.id.clone()),
            mr: mr.map(|mr| mr.iid),
            iid: self.issue.as_ref().map(|issue| issue.iid),
            url: mr.map(|mr| mr.url.clone()).or(self.issue.as_ref().map(|issue| issue.url.clone())),
            sha: None,
            now,
        }
    }

    /// The run in brief, with its newest merge request.
    pub fn status(&self, mr: Option<&MrWatch>) -> RunStatus {
        let (ended, ending) = match &self.phase {
            Phase::Reaped(ending) => (Some(ending.state()), Some(texts::ending(ending))),
            Phase::Reaping(_) => (Some(RunState::Running), None),
            Phase::Live => (None, None),
        };
        let activity = ended.map_or_else(|| self.activity.clone(), |state| Activity { state, ..Activity::default() });
        let from_mr = mr.filter(|_| activity.idle).and_then(|mr| mr.waiting_for.clone());
        RunStatus {
            id: self.id.clone(),
            state: activity.state,
            project: self.vigne.to_string(),
            parcelle: self.parcelle.clone(),
            process: self.process.clone(),
            issue: self.issue.as_ref().map(|issue| issue.iid),
            issue_url: self.issue.as_ref().map(|issue| issue.url.clone()),
            title: self
                .issue
                .as_ref()
                .map_or(self.prompt.lines().next().unwrap_or_default(), |issue| &issue.title)
                .into(),
            started_at: self.created_at,
            branch: self.branch.to_string(),
            step: activity.step,
            waiting_for: from_mr.or(activity.waiting_for),
            gate_id: activity.gate.as_ref().map(|open| self.gate_id(open)),
            gate: activity.gate.map(|open| open.gate),
            mr: mr.map(|mr| mr.iid),
            mr_url: mr.map(|mr| mr.url.clone()),
            mr_state: mr.map(|mr| mr.state().into()),
            pipeline: mr.and_then(|mr| mr.ci).map(|ci| ci.as_str().into()),
            tokens: self.tokens,
            worker: self
                .placement
                .as_ref()
                .and_then(Placement::assignment)
                .map(|assignment| assignment.worker.name.clone()),
            refused_hosts: self.refused_hosts.clone(),
            ending,
        }
    }

    /// Brings the issue's one status note up to date.
    pub fn status_note(&self, mr: Option<&MrWatch>, people: &People) -> Option<Effect> {
        let iid = self.issue.as_ref()?.iid;
        let write = Write::Note { on: ItemRef::Issue(iid), body: texts::status(self, mr, people) };
        Some(Effect::Rewrite(Intent { key: format!("{}#{iid}/status", self.vigne), vigne: self.vigne.clone(), write }))
    }

    /// What the forge and the log are told when the run has been reaped.
    pub(crate) fn farewell(&self, ending: &Ending, origin: &Origin) -> Vec<Effect> {
        let in_progress = [labels::IN_PROGRESS];
        let change = match ending {
            Ending::Merged => {
                IssueChange { state: Some(IssueState::Closed), ..IssueChange::labels(&[labels::DONE], &in_progress) }
            }
            Ending::MrClosed => {
                IssueChange { unassign_bot: true, ..IssueChange::labels(&[labels::DISCARDED], &in_progress) }
            }
            _ => IssueChange::labels(&[], &in_progress),
        };
        let update = origin.iid.map(|iid| origin.write("reap", Write::UpdateIssue { iid, change }));
        let reaped = origin.event("", EventKind::Reaped, format!("{} was reaped: {}", self.id, texts::ending(ending)));
        update.into_iter().chain([Effect::Log(reaped)]).collect()
    }
}

impl Ending {
    fn state(&self) -> RunState {
        match self {
            Self::Merged | Self::MergedButRed | Self::MrClosed | Self::Finished => RunState::Completed,
            _ => RunState::Stopped,
        }
    }
}
