//! New and edited comments on an issue: which are orders, and which go to its run.

use pinard_forge::Note;
use pinard_types::EventKind;

use super::{Context, Decision, Observation};
use crate::{Effect, IssueWatch, ask, instruction, instruction::Instruction};

impl Observation {
    /// Whether a new comment may answer a gate.
    pub fn has_answers(&self, watch: Option<&IssueWatch>, context: Context) -> bool {
        let mut said = self.new_comments(watch, context).map(|note| instruction::read(&note.body, &context.people.bot));
        said.any(|it| it.is_some_and(|it| it.may_answer_a_gate()))
    }

    /// People's comments that were written or edited since the last poll.
    pub(super) fn new_comments(&self, watch: Option<&IssueWatch>, context: Context) -> impl Iterator<Item = &Note> {
        let is_new = move |note: &&Note| {
            // Paging can show an older note after a newer one.
            let was_missed = |it: &IssueWatch| it.has_every_comment && !it.comments.has(note);
            watch.is_some_and(|it| note.id > it.last_note || was_missed(it) || it.comments.is_edited(note))
        };
        self.comments(context).filter(is_new)
    }

    fn comments(&self, context: Context) -> impl Iterator<Item = &Note> {
        self.notes.iter().filter(move |note| note.is_comment() && !context.people.is_bot(&note.author))
    }
}

impl Decision {
    pub(super) fn read_comments(&mut self, watch: Option<&IssueWatch>, observed: &Observation, context: Context) {
        for note in observed.new_comments(watch, context) {
            self.comment(note, observed, context);
        }
        observed.comments(context).for_each(|note| self.watch.comments.record(note, false));
        self.watch.has_every_comment = true;
    }

    /// Logs a comment, and acts on it or passes it on.
    fn comment(&mut self, note: &Note, observed: &Observation, context: Context) {
        let (people, roles) = (context.people, &observed.roles);
        let live = context.run.filter(|run| run.is_live());
        let (edited, instruction) = (self.watch.comments.is_edited(note), instruction::read(&note.body, &people.bot));
        let is_order = instruction.as_ref().is_some_and(|it| it.is_order(live));
        let is_bare_approval = instruction == Some(Instruction::Approve) && note.body.split_whitespace().count() <= 4;
        let addresses_it = instruction::mentions(&note.body, &people.bot) && !is_bare_approval;
        let corrects = edited && self.watch.comments.was_passed_on(note) && !is_bare_approval;
        // What was written before the bot asked is no reply to it.
        let replies = live.is_some_and(|run| run.asked)
            && observed.question.is_some_and(|question| note.id > question)
            // A name alone may be the answer.
            && (note.body.split_whitespace().count() == 1 || !ask::only_calls_others(&note.body, &people.bot));
        let may_show = people.may_show(note, roles);
        let run = live.filter(|_| {
            may_show && !is_order && !Effect::ends_a_run(&self.effects) && (addresses_it || corrects || replies)
        });
        self.withholds |= !may_show;
        self.watch.comments.record(note, run.is_some());

        // An old stop whose wording is fixed, or an old order that shows only now, was meant for an old run.
        let is_old = if edited { instruction == Some(Instruction::Stop) } else { note.id < self.watch.last_note };
        let is_stale = is_old && live.is_none_or(|it| note.created_at < it.created_at);
        let is_for_a_request = |order: &Instruction| {
            observed.a_request_asks && order.may_answer_a_gate() && live.is_none_or(|run| run.activity.gate.is_none())
        };
        let order = instruction.filter(|order| is_order && !is_stale && !is_for_a_request(order));
        if let Some(order) = order.filter(|_| people.is_approver(&note.author, roles)) {
            self.obey(order, note, observed, context);
        }

        let trusted = people.is_trusted(&note.author, roles) && people.trusts_editor(note, roles);
        let (author, did) = (note.author.username.clone(), if edited { "has a changed comment" } else { "commented" });
        let message = format!("{author} {did} on {}#{}", context.repo, self.watch.iid);
        let kind = EventKind::IssuesComment {
            author,
            trusted,
            body: crate::visible::comment(&note.body),
            note_id: Some(note.id),
            edited,
        };
        let event = self.origin.event(self.watch.comments.version(note.id), kind, message);
        self.effects.push(if run.is_some() { Effect::Deliver(event) } else { Effect::Log(event) });
        if let Some(run) = run.filter(|_| replies) {
            self.effects.push(Effect::Replied { run: run.id.clone(), question: run.question.clone() });
        }
    }
}
