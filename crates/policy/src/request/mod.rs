//! Requests in comments, on any issue or merge request: whose are taken, and what comes of each.
//!
//! The comments for a live run of the item's own are left to the rules for issues and for merge requests.

mod authority;
mod pushing;
mod schedule;
mod taking;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use pinard_forge::{Change, Discussion, Issue, LastEdit, MergeRequest, Note, Roles, User};
use pinard_types::{EventKind, ItemRef, ReviewNote, VigneName};
pub use pushing::{Branch, HAS_CHANGED};

use crate::{
    Conversation, Effect, Gates, IssueWatch, MrWatch, Origin, People, Request, RequestKind, Requester, Run, Write, ask,
    instruction, state::StandingReview, texts,
};

/// What the requests stand under.
#[derive(Debug, Clone)]
pub enum Item {
    Issue(Issue, LastEdit),
    Mr(MergeRequest),
}

/// An item as the forge shows it now.
#[derive(Debug, Clone)]
pub struct Observation {
    pub item: Item,
    pub discussions: Vec<Discussion>,
    /// The roles of [`Observation::people_who_matter`].
    pub roles: Roles,
    /// Those of the [run that asks](Context::asking_run).
    pub gates: Gates,
}

/// What else a decision depends on.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    pub people: &'a People,
    /// What was written before this is never answered.
    pub since: Timestamp,
    /// The runs that requests here have started, oldest first.
    pub requests: &'a [Run],
    /// The newest run that has had the item as its own issue or merge request, with what it remembers of that.
    pub own_run: Option<&'a Run>,
    pub issue_watch: Option<&'a IssueWatch>,
    /// For an issue, that of its run's merge request.
    pub mr_watch: Option<&'a MrWatch>,
    pub now: Timestamp,
}

/// A run to start.
#[derive(Debug, Clone)]
pub struct Ready {
    pub start: Start,
    /// The request. One that stands in an issue's description has the id 0.
    pub note: Note,
    /// What it says, without what its author could not see. Empty if it says no more than its order.
    pub words: String,
    pub discussion: Option<String>,
    pub requester: Requester,
    /// The head that the merge request showed at this note is the one to work on.
    pub seen: Note,
    /// It is a `continue`, whose words say how to go on and ask for nothing of their own.
    pub is_a_hint: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Request(RequestKind),
    /// The vigne's process, on the issue.
    Work,
    /// The own run's merge request is taken up again.
    Continue,
    /// The own run is made afresh.
    Retry,
}

/// What to do about an item.
#[derive(Debug)]
pub struct Decision {
    conversation: Conversation,
    effects: Vec<Effect>,
    origin: Origin,
    /// The caller goes on with [`Decision::started`] or [`Decision::refuse`], and then decides again.
    pub ready: Option<Ready>,
}

/// Deals with the new notes in their order, up to the first that starts a run.
pub fn decide(conversation: &Conversation, observed: &Observation, context: Context) -> Decision {
    let origin = Origin {
        scope: format!("{}{}", conversation.vigne, conversation.on),
        vigne: conversation.vigne.clone(),
        now: context.now,
        ..Origin::default()
    };
    let conversation = Conversation { is_due: false, ..conversation.clone() };
    let mut decision = Decision { conversation, effects: vec![], origin, ready: None };
    decision.conversation.notice_text(observed);
    for (thread, note) in decision.conversation.new_requests(observed, context) {
        if decision.ready.is_none() {
            decision.take(thread, &note, observed, context);
        }
    }
    if decision.ready.is_none() {
        decision.follow_pushes(observed, context);
        decision.conversation.last_note = observed.last_note();
    }
    decision.conversation.is_due |= decision.ready.is_some();
    decision
}

impl Conversation {
    pub fn new(vigne: VigneName, on: ItemRef) -> Self {
        let (handled, counts, sent_back) = Default::default();
        Self {
            vigne,
            on,
            serial: 0,
            is_due: false,
            active_at: None,
            handled,
            last_note: 0,
            text: None,
            counts,
            sent_back,
            review: None,
        }
    }

    /// The newest note when it was last read.
    pub fn last_note(&self) -> u64 {
        self.last_note
    }

    /// Leaves the notes up to that one to a lost state, which has dealt with them.
    pub fn pass_over(&mut self, discussions: &[Discussion], up_to: u64, people: &People) {
        let notes = discussions
            .iter()
            .flat_map(|thread| &thread.notes)
            .filter(|note| note.id <= up_to && people.is_person(&note.author));
        // A request in an issue's description has the id 0.
        self.handled.extend(notes.map(|note| note.id).chain([0]));
        self.review.iter_mut().for_each(|review| review.note = review.note.max(up_to));
    }

    /// The notes that are meant for the bot and have not been dealt with, oldest first, each with its thread.
    fn new_requests<'a>(&self, observed: &'a Observation, context: Context) -> Vec<(Option<&'a Discussion>, Note)> {
        let people = context.people;
        let is_new = |note: &Note| {
            !self.handled.contains(&note.id)
                && note.created_at >= context.since
                && !note.imported
                && people.is_person(&note.author)
        };
        let in_threads =
            observed.discussions.iter().flat_map(|thread| thread.notes.iter().map(move |note| (thread, note)));
        let mut found: Vec<_> = in_threads
            .filter(|(thread, note)| is_new(note) && self.is_for_the_bot(thread, note, observed, context))
            .map(|(thread, note)| (note.is_comment().then_some(thread), note.clone()))
            .collect();
        if let Item::Issue(issue, _) = &observed.item {
            let Issue { author, description, created_at, imported, .. } = issue.clone();
            let opening = Note { author, body: description, created_at, imported, ..Note::default() };
            found.extend(
                (is_new(&opening) && instruction::mentions(&opening.body, &people.bot)).then_some((None, opening)),
            );
        }
        found.sort_by_key(|(_, note)| note.id);
        found
    }

    fn is_for_the_bot(&self, thread: &Discussion, note: &Note, observed: &Observation, context: Context) -> bool {
        let people = context.people;
        match &note.change {
            Some(Change::ReviewRequested(names)) => names.iter().any(|name| name.eq_ignore_ascii_case(&people.bot)),
            Some(_) => false,
            // Another Pinard's, under an account that nothing shows to be a bot's.
            None if texts::is_a_pinards(&note.body) => false,
            None if instruction::mentions(&note.body, &people.bot) => true,
            None => {
                let earlier = |it: &&Note| it.is_comment() && it.id < note.id;
                let in_the_thread = thread.notes.iter().rfind(earlier);
                let plain =
                    observed.discussions.iter().filter(|it| it.is_plain && thread.is_plain).flat_map(|it| &it.notes);
                let before = in_the_thread.or_else(|| plain.filter(earlier).max_by_key(|it| it.id));
                let follows_a_request = context.requests.iter().filter_map(Run::request).any(|it| it.note < note.id);
                follows_a_request
                    && before.is_some_and(|it| people.is_bot(&it.author) && !texts::is_routine(&it.body))
                    && ask::is_a_follow_up(&note.body)
            }
        }
    }
}

impl Observation {
    pub fn notes(&self) -> impl Iterator<Item = &Note> {
        self.discussions.iter().flat_map(|thread| &thread.notes)
    }

    fn last_note(&self) -> u64 {
        self.notes().map(|note| note.id).max().unwrap_or(0)
    }

    /// Whose roles a decision needs.
    pub fn people_who_matter(&self, conversation: &Conversation, context: Context) -> Vec<User> {
        let requests = conversation.new_requests(self, context);
        if requests.is_empty() && conversation.new_pushes(self).next().is_none() {
            return vec![];
        }
        let (Item::Issue(Issue { author, .. }, _) | Item::Mr(MergeRequest { author, .. })) = &self.item;
        let changers = self.notes().filter(|note| note.records(&Change::Pushed) || note.records(&Change::Edited));
        let writers = requests.iter().map(|(_, note)| note).chain(changers).map(|note| &note.author);
        writers.chain([author]).cloned().collect()
    }

    /// For an account that only a look at its profile shows to be no person's.
    pub fn mark_as_a_bot(&mut self, id: u64) {
        let opener = if let Item::Issue(issue, _) = &mut self.item { Some(&mut issue.author) } else { None };
        let authors = self.discussions.iter_mut().flat_map(|thread| &mut thread.notes).map(|note| &mut note.author);
        authors.chain(opener).for_each(|author| author.is_bot |= author.id == id);
    }

    /// Whether a merge request's code has come from trusted people alone.
    pub fn has_trusted_code(&self, people: &People) -> bool {
        let Item::Mr(mr) = &self.item else { return true };
        let pushers = self.notes().filter(|note| note.records(&Change::Pushed)).map(|note| &note.author);
        !mr.is_from_fork
            && pushers.chain([&mr.author]).all(|user| people.is_bot(user) || people.is_trusted(user, &self.roles))
    }
}

impl<'a> Context<'a> {
    /// The run of a request that waits at a gate, if it is the only one.
    pub fn asking_run(self) -> Option<&'a Run> {
        let mut asking = self.asking_runs();
        asking.next().filter(|_| asking.next().is_none())
    }

    fn asking_runs(self) -> impl Iterator<Item = &'a Run> {
        self.requests.iter().filter(|run| run.is_live() && run.activity.gate.is_some())
    }

    /// The newest request whose review has been posted.
    pub fn last_review(self) -> Option<&'a Request> {
        self.requests.iter().filter_map(Run::request).rfind(|it| it.kind == RequestKind::Review && it.is_answered)
    }
}

impl Ready {
    /// Hands the request to a run that tends a merge request, as a comment of the kind that it stands as.
    pub fn as_event(&self, origin: &Origin, on: ItemRef) -> Effect {
        let (author, body, note_id) = (self.requester.name.clone(), self.words.clone(), self.note.id);
        let message = format!("{author} commented on {on}");
        let kind = match (on, self.discussion.clone()) {
            (ItemRef::Mr(_), Some(discussion_id)) => EventKind::ReviewComment {
                notes: vec![ReviewNote { note_id, discussion_id, author, body, ..ReviewNote::default() }],
            },
            _ => EventKind::IssuesComment { author, trusted: true, body, note_id: Some(note_id), edited: false },
        };
        Effect::Deliver(origin.event(note_id, kind, message))
    }
}

impl Request {
    /// The write that answers it.
    pub fn answer(&self, body: String) -> Write {
        Write::Respond { on: self.on, discussion: self.discussion.clone(), body }
    }
}

impl Decision {
    /// Records that the run has started, with these `effects`.
    pub fn started(&mut self, ready: &Ready, effects: Vec<Effect>) {
        let Ready { start, note, requester, seen, .. } = ready;
        self.effects.extend(effects);
        self.conversation.handled.insert(note.id);
        *self.conversation.counts.entry(note.author.id).or_default() += 1;
        if let Start::Request(kind) = start {
            self.conversation.active_at = Some(self.origin.now);
            if *kind == RequestKind::Review {
                let review = StandingReview { requester: requester.clone(), user: note.author.id, note: seen.id };
                self.conversation.review = Some(review);
            }
        }
    }

    /// Says why the run cannot start. `why` is a clause.
    pub fn refuse(&mut self, ready: &Ready, why: &str) {
        self.conversation.review.take_if(|_| ready.note.records(&Change::Pushed));
        self.respond(ready.discussion.clone(), &ready.note, texts::cannot_take(why));
    }

    /// Deals with a note by one answer.
    fn respond(&mut self, discussion: Option<String>, note: &Note, body: String) {
        self.conversation.handled.insert(note.id);
        *self.conversation.counts.entry(note.author.id).or_default() += 1;
        self.say(format!("request/{}", note.id), discussion, body);
    }

    fn say(&mut self, which: String, discussion: Option<String>, body: String) {
        self.effects.push(self.origin.write(which, Write::Respond { on: self.conversation.on, discussion, body }));
    }

    /// What will be remembered.
    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    /// Everything to commit.
    pub fn into_effects(self) -> Vec<Effect> {
        std::iter::once(Effect::WatchConversation(self.conversation.into())).chain(self.effects).collect()
    }
}
