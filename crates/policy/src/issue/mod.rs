//! Watching an issue: its comments, the owner gate, and when its run starts and stops.

mod comments;
mod live;
mod lost;
mod owner_gate;
mod waiting;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use jiff::Timestamp;
use pinard_forge::{Change, EditHistory, Issue, LabelEvent, LastEdit, Note, Roles, User};
use pinard_types::{
    EventKind, VigneName,
    action::{Comment, IssueState},
    text::bounded,
};

use crate::{
    Effect, Ending, Gates, IssueChange, IssueWatch, Origin, People, Requester, Run, Urgency, Write, labels,
    recovery::Traces,
    route::{Parcelle, Route},
    visible,
};

/// The most bytes of comments in one result, so that it stays within what a process can take.
const ALL_COMMENTS: usize = 2 << 20;

/// An issue as the forge shows it now.
#[derive(Debug, Clone, Default)]
pub struct Observation {
    pub issue: Issue,
    /// Oldest first.
    pub notes: Vec<Note>,
    pub label_events: Vec<LabelEvent>,
    pub last_edit: LastEdit,
    /// The roles of [`Observation::people_who_matter`].
    pub roles: Roles,
    /// The run's merge request is merged, or is being merged.
    pub merged: bool,
    /// The live run's, if [`Observation::has_answers`].
    pub gates: Gates,
    /// The id of the comment that the run wants a reply to, once the forge has it.
    pub question: Option<u64>,
    /// The run of a [request](crate::request) on this issue waits at a gate.
    pub a_request_asks: bool,
    pub traces: Traces,
}

/// What else a decision depends on.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    pub vigne: &'a VigneName,
    pub repo: &'a str,
    pub people: &'a People,
    pub parcelles: &'a [Parcelle],
    /// The issue's newest run, live or not.
    pub run: Option<&'a Run>,
    pub now: Timestamp,
}

/// What to do about an issue.
#[derive(Debug)]
pub struct Decision {
    watch: IssueWatch,
    effects: Vec<Effect>,
    origin: Origin,
    /// A run may start on this route. The caller goes on with [`Decision::start`] or [`Decision::hold`].
    pub ready: Option<Route>,
    pub urgency: Urgency,
    /// A new comment is one that no agent may read.
    pub withholds: bool,
}

/// Decides about an issue; `watch` is none when it is seen for the first time.
pub fn decide(watch: Option<&IssueWatch>, observed: &Observation, context: Context) -> Decision {
    let Observation { issue, roles, .. } = observed;
    let live = context.run.filter(|run| run.is_live());
    let mut decision = Decision::new(watch, issue, context);
    if watch.is_none() {
        let kind = EventKind::IssuesNew {
            author: issue.author.username.clone(),
            trusted: context.people.is_trusted(&issue.author, roles),
            body: visible::description(&issue.description),
        };
        let message = format!("{}#{} is assigned: {}", context.repo, issue.iid, visible::line(&issue.title));
        decision.effects.push(Effect::Log(decision.origin.event("", kind, message)));
    }

    if decision.notice_lost_work(observed, context) {
        return decision;
    }
    // New comments wait for the run that goes on.
    let holds_comments = decision.unfinished().is_some();
    if !holds_comments {
        decision.read_comments(watch, observed, context);
    }
    let was_discarded = |watch: &IssueWatch| {
        let new = observed.label_events.iter().filter(|event| event.id > watch.last_label_event && event.is_added);
        new.filter_map(|event| event.label.as_ref()).any(|label| label.eq_ignore_ascii_case(labels::DISCARDED))
    };
    let discarded = labels::has(&issue.labels, labels::DISCARDED) || watch.is_some_and(was_discarded);
    decision.watch.retry |= discarded;
    decision.watch.gate.notice_edits(observed, decision.watch.last_note, decision.watch.lost.is_some(), context.people);

    match live {
        Some(run) => decision.follow(run, observed, discarded, context.people),
        None => decision.consider(observed, context),
    }

    let watch = &mut decision.watch;
    watch.assigned = is_assigned(issue, context.people);
    watch.is_reopening &= !issue.is_open;
    if !holds_comments {
        watch.last_note = observed.notes.iter().map(|note| note.id).fold(watch.last_note, u64::max);
    }
    if live.is_some() && !Effect::ends_a_run(&decision.effects) {
        watch.last_note_of_a_run = watch.last_note;
    }
    watch.last_label_event = observed.label_events.iter().map(|event| event.id).fold(watch.last_label_event, u64::max);
    decision
}

impl IssueWatch {
    /// When the text of its run was approved. None if an operator started the run.
    pub fn approved_at(&self) -> Option<Timestamp> {
        self.gate.approved_at
    }

    /// Lets an issue whose run has ended start again, once it passes the gate.
    pub fn for_a_retry(self) -> Self {
        Self { retry: true, ..self }
    }
}

impl Decision {
    fn new(watch: Option<&IssueWatch>, issue: &Issue, context: Context) -> Self {
        let origin = Origin {
            scope: format!("{}#{}", context.vigne, issue.iid),
            vigne: context.vigne.clone(),
            repo: context.repo.to_owned(),
            run: context.run.filter(|run| run.is_live()).map(|run| run.id.clone()),
            mr: None,
            iid: Some(issue.iid),
            url: Some(issue.web_url.clone()),
            sha: None,
            now: context.now,
        };
        let known = watch.cloned().unwrap_or_default();
        let watch = IssueWatch {
            vigne: context.vigne.clone(),
            iid: issue.iid,
            title: issue.title.clone(),
            url: issue.web_url.clone(),
            waiting_for: None,
            ..known
        };
        Self { watch, effects: vec![], origin, ready: None, urgency: Urgency::Settled, withholds: false }
    }

    /// Starts `run`, and closes the merge request of the run before it.
    pub fn start(&mut self, run: Run, previous: Option<&Run>) {
        let origin = run.origin(None, self.origin.now);
        let change = IssueChange::labels(&[labels::IN_PROGRESS], &[labels::AWAITING_APPROVAL, labels::DONE]);
        let close = previous.map(|previous| run.close_mr_of(previous, self.origin.now));
        self.effects.push(Effect::Start(Box::new(run)));
        self.effects.push(origin.write("start", Write::UpdateIssue { iid: self.watch.iid, change }));
        self.effects.extend(close);
        self.watch.waiting_label = self.watch.waiting_label.next_multiple_of(2);
        self.watch.waiting_for = None;
        self.watch.retry = false;
        self.watch.last_note_of_a_run = self.watch.last_note;
        self.watch.sent_back.clear();
        self.leave_lost_run();
    }

    /// Starts `run` at an approver's word in a comment, which has approved the issue's text as it is.
    ///
    /// A closed issue is reopened, and one that is nobody's becomes the bot's.
    pub fn start_on_request(&mut self, run: Run, previous: Option<&Run>, issue: &Issue, people: &People) {
        let change = IssueChange {
            state: (!issue.is_open).then_some(IssueState::Opened),
            assignee: issue.assignees.is_empty().then(|| people.bot.clone()),
            ..IssueChange::default()
        };
        if change != IssueChange::default() {
            self.effects
                .push(run.origin(None, self.origin.now).write("take", Write::UpdateIssue { iid: issue.iid, change }));
        }
        if run.issue.as_ref().is_some_and(|approved| approved.has_text_of(issue)) {
            self.watch.gate.approved_text = Some(Write::text_of(issue));
        }
        self.watch.is_reopening = !issue.is_open;
        self.start(run, previous);
    }

    /// Everything to commit.
    pub fn into_effects(self) -> Vec<Effect> {
        std::iter::once(Effect::WatchIssue(self.watch)).chain(self.effects).collect()
    }
}

/// The decision for an issue that an operator starts a run on: no gate, and its past holds no news.
pub fn take_over(watch: Option<&IssueWatch>, observed: &Observation, context: Context) -> Decision {
    let mut decided = decide(watch, observed, context);
    decided.watch.gate.approved_at = None;
    let waiting_label = watch.map_or(0, |watch| watch.waiting_label);
    let effects = decided.effects.into_iter().filter(|effect| matches!(effect, Effect::Log(_))).collect();
    Decision { watch: IssueWatch { waiting_label, ..decided.watch }, effects, ..decided }
}

/// The effects for an issue that was deleted.
pub fn vanished(watch: Option<IssueWatch>, run: Option<&Run>) -> Vec<Effect> {
    let forget = watch.map(|watch| Effect::WatchIssue(IssueWatch { waiting_for: None, ..watch }));
    forget.into_iter().chain(run.map(|run| Effect::Reap { run: run.id.clone(), ending: Ending::IssueClosed })).collect()
}

impl Observation {
    /// Whether the issue is open and assigned to the bot.
    pub fn asks_for_work(&self, people: &People) -> bool {
        self.issue.is_open && is_assigned(&self.issue, people)
    }

    /// Who has assigned the bot, or else the issue's author if they may authorise work.
    pub fn requester(&self, people: &People) -> Option<Requester> {
        let assigns = |note: &&Note| match &note.change {
            Some(Change::Assigned { added, .. }) => added.iter().any(|name| name.eq_ignore_ascii_case(&people.bot)),
            _ => false,
        };
        let assigner = self.notes.iter().rfind(assigns).map(|note| &note.author);
        let author = Some(&self.issue.author).filter(|author| people.is_approver(author, &self.roles));
        assigner
            .into_iter()
            .chain(author)
            .find(|user| people.is_person(user))
            .map(|user| people.as_requester(user, &self.roles))
    }

    /// Whether the issue's own fields speak against a live run, or show an assignment whose end would stop it.
    pub fn may_stop_its_run(&self, watch: Option<&IssueWatch>, people: &People) -> bool {
        let newly_assigned = !watch.is_some_and(|watch| watch.assigned);
        !self.asks_for_work(people) || newly_assigned || labels::has(&self.issue.labels, labels::DISCARDED)
    }

    /// Whether a later reading of the issue agrees with this one in all that starts, routes or stops a run.
    pub fn still_holds(&self, now: &Issue) -> bool {
        fn essence(issue: &Issue) -> impl PartialEq {
            let assignees: BTreeSet<_> = issue.assignees.iter().map(|user| user.id).collect();
            let labels: BTreeSet<_> = issue.labels.iter().filter(|label| !labels::is_status(label)).collect();
            // An edit that was undone between the two readings shows in nothing else.
            let updated_at = (issue.edit_history != EditHistory::Known).then_some(issue.updated_at);
            (&issue.title, &issue.description, issue.is_open, labels, assignees, updated_at)
        }
        essence(&self.issue) == essence(now)
    }

    /// Whose roles a decision needs.
    pub fn people_who_matter(&self, watch: Option<&IssueWatch>, context: Context) -> Vec<User> {
        let everyone = context.people.approver_role.is_some() && !context.run.is_some_and(Run::is_live);
        let mut notes: Vec<_> =
            if everyone { self.notes.iter().collect() } else { self.new_comments(watch, context).collect() };
        // With no history of edits, the owner gate asks who could have edited and who has left a trace.
        let is_a_new_trace = |note: &&Note| {
            self.issue.edit_history != EditHistory::Known && watch.is_some_and(|watch| note.id > watch.last_note)
        };
        let traces: Vec<_> = self.notes.iter().filter(is_a_new_trace).collect();
        let author = (everyone || watch.is_none() || !traces.is_empty()).then_some(&self.issue.author);
        notes.extend(traces);
        author.into_iter().chain(notes.into_iter().flat_map(Note::writers)).cloned().collect()
    }
}

/// The comments that an agent may read, and how many were left out.
pub fn readable_comments(notes: &[Note], people: &People, roles: &Roles) -> (Vec<Comment>, u64) {
    let comments = notes.iter().filter(|note| note.is_comment() && !people.is_bot(&note.author));
    let (trusted, withheld): (Vec<_>, Vec<_>) = comments.partition(|note| people.may_show(note, roles));
    let is_too_much = trusted.iter().map(|note| note.body.len()).sum::<usize>() > ALL_COMMENTS;
    let share = if is_too_much { ALL_COMMENTS / trusted.len() } else { usize::MAX };
    let comment = |note: &Note| Comment {
        author: note.author.username.clone(),
        body: bounded(&visible::comment(&note.body), share),
    };
    (trusted.into_iter().map(comment).collect(), withheld.len() as u64)
}

fn is_assigned(issue: &Issue, people: &People) -> bool {
    issue.assignees.iter().any(|user| people.is_bot(user))
}
