//! What people and programs are told of a run.

use jiff::Timestamp;
use pinard_types::{Cost, Event, EventKind, ItemRef, RunState, RunStatus, action::IssueState};

use crate::{
    Activity, Effect, Ending, Intent, IssueChange, MrWatch, Origin, People, Phase, Run, Write, ask, ask::Ask, labels,
    placement::Placement, texts,
};

const FAREWELL: &str = "reap";

impl Run {
    /// The origin of the run's own events and writes.
    pub fn origin(&self, mr: Option<&MrWatch>, now: Timestamp) -> Origin {
        Origin {
            scope: self.id.to_string(),
            vigne: self.vigne.clone(),
            repo: self.repo.clone(),
            run: Some(self.id.clone()),
            mr: self.mr_number(mr),
            iid: self.issue.as_ref().map(|issue| issue.iid),
            url: self.mr_url(mr).or(self.issue.as_ref().map(|issue| issue.url.clone())),
            sha: None,
            now,
        }
    }

    fn title(&self) -> String {
        match (self.assigned_issue(), self.prompt.lines().next(), self.request()) {
            (Some(issue), ..) => issue.title.clone(),
            (None, None, Some(request)) => format!("Review {}", request.on),
            (None, line, _) => line.unwrap_or_default().into(),
        }
    }

    fn mr_number(&self, own: Option<&MrWatch>) -> Option<u64> {
        own.map(|mr| mr.iid).or(self.requested_mr().map(|(iid, _)| iid))
    }

    fn mr_url(&self, own: Option<&MrWatch>) -> Option<String> {
        own.map(|mr| &mr.url).or(self.request().filter(|it| it.mr.is_some()).map(|it| &it.url)).cloned()
    }

    /// The run in brief, with its newest merge request.
    pub fn status(&self, mr: Option<&MrWatch>) -> RunStatus {
        let (ended, ending) = match &self.phase {
            Phase::Reaped(Ending::Finished) if self.request().is_some_and(|request| request.is_answered) => {
                (Some(RunState::Completed), Some("it has answered".into()))
            }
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
            repo: self.repo.clone(),
            parcelle: self.parcelle.clone(),
            process: self.process.clone(),
            issue: self.issue.as_ref().map(|issue| issue.iid),
            issue_url: self.issue.as_ref().map(|issue| issue.url.clone()),
            title: self.title(),
            started_at: self.created_at,
            branch: self.branch.to_string(),
            step: activity.step,
            waiting_for: from_mr.or(activity.waiting_for),
            gate_id: activity.gate.as_ref().map(|open| self.gate_id(open)),
            gate: activity.gate.map(|open| open.gate),
            mr: self.mr_number(mr),
            mr_url: self.mr_url(mr),
            mr_state: mr.map(|mr| mr.state().into()),
            pipeline: mr.and_then(|mr| mr.ci).map(|ci| ci.as_str().into()),
            tokens: self.tokens,
            cost: Cost::new(self.cost, self.tokens, self.priced_tokens),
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
    pub fn status_note(&self, mr: Option<&MrWatch>, people: &People, dashboard: Option<&str>) -> Option<Effect> {
        let iid = self.assigned_issue().filter(|_| !self.is_superseded())?.iid;
        let write = Write::Note { on: ItemRef::Issue(iid), body: texts::status(self, mr, people, dashboard) };
        Some(Effect::Rewrite(Intent { key: self.status_key()?, vigne: self.vigne.clone(), write }))
    }

    /// The outbox's key for the status note, which all runs of an issue share.
    pub fn status_key(&self) -> Option<String> {
        self.assigned_issue().map(|issue| format!("{}#{}/status", self.vigne, issue.iid))
    }

    /// The outbox's key for what the run's end changes on its issue.
    pub fn farewell_key(&self) -> Option<String> {
        self.assigned_issue().map(|_| format!("{}/{FAREWELL}", self.id))
    }

    /// Closes the merge request of the run that this one takes the place of.
    pub fn close_mr_of(&self, previous: &Self, now: Timestamp) -> Effect {
        self.origin(None, now).write("close-previous", Write::CloseMr { branch: previous.branch.clone() })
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
        let update = match self.request() {
            _ if *ending == Ending::Superseded => {
                let mr = origin.mr.filter(|_| self.issue.is_none() && self.request.is_none());
                let remedy = mr
                    .map(|iid| format!(". To have !{iid} tended again, tell the bot there to `continue`"))
                    .unwrap_or_default();
                let message = format!("{} has ended: {}{remedy}", self.id, texts::ending(ending));
                Some(Effect::Log(origin.event("superseded", EventKind::Notification, message)))
            }
            None => origin.iid.map(|iid| origin.write(FAREWELL, Write::UpdateIssue { iid, change })),
            Some(request) => {
                (!request.is_answered).then(|| origin.write(FAREWELL, request.answer(texts::unanswered(ending))))
            }
        };
        let reaped = origin.event("", EventKind::Reaped, format!("{} was reaped: {}", self.id, texts::ending(ending)));
        update.into_iter().chain([Effect::Log(reaped)]).collect()
    }
}

impl Origin {
    /// Tells those who have written to the bot, on the issue or in a message, that the run has ended without reading it.
    pub fn unread_comments(&self, inbox: &[Event], people: &People) -> Vec<Effect> {
        let note = |event: &Event| match &event.kind {
            EventKind::IssuesComment { author, body, note_id: Some(id), .. }
                if ask::read(body, &people.bot) > Ask::Remark =>
            {
                self.note(format!("unread/{id}"), texts::unread_comment(author))
            }
            EventKind::IssuesComment { author, body, note_id: None, .. } => {
                let message = format!("The run ended before any agent got this message of {author}'s: {body}");
                Some(Effect::Log(self.event(format!("unread/{}", event.id), EventKind::Notification, message)))
            }
            _ => None,
        };
        inbox.iter().filter_map(note).collect()
    }
}

impl Ending {
    pub fn state(&self) -> RunState {
        match self {
            Self::Merged | Self::MergedButRed | Self::MrClosed | Self::Finished => RunState::Completed,
            _ => RunState::Stopped,
        }
    }
}
