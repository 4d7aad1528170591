//! Makes notes of comments, reviews, events, edits and pushes.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use pinard_forge::{Car, Change, Discussion, Edit, LabelEvent, Line, Note, Position, Review, ReviewVerdict, User};

use pinard_types::Sha;

use super::{
    ids::{Kind, NoteId},
    wire::{Actor, Entry, Item, List, Thread},
};
use crate::{
    accounts::{Accounts, ghost},
    wire::Activity,
};

#[derive(Debug, Default)]
pub(crate) struct History {
    /// By their first notes.
    pub discussions: Vec<Discussion>,
    pub label_events: Vec<LabelEvent>,
    /// Each person's last verdict, unless it was dismissed.
    pub verdicts: Vec<Review>,
    /// By the target's rules.
    pub needs_a_review: bool,
    pub has_queue: bool,
    pub car: Option<Car>,
    /// When it last joined the merge queue.
    pub queued_at: Option<Timestamp>,
    /// The commit that the queue was testing when it left.
    pub queued_as: Option<Sha>,
}

impl History {
    pub fn notes(&self) -> Vec<Note> {
        let mut notes: Vec<_> = self.discussions.iter().flat_map(|thread| thread.notes.clone()).collect();
        notes.sort_by_key(|note| note.id);
        notes
    }
}

pub(crate) struct Reader<'a> {
    accounts: &'a Accounts,
    repository: &'a str,
    /// When the repository was made. What is older was written elsewhere.
    since: Timestamp,
    number: u64,
    serials: Serials,
    /// By reviewer. None for one that was dismissed, or that does not count.
    verdicts: BTreeMap<u64, (u64, Option<Review>)>,
    history: History,
}

/// Gives ids to what has none, by its place in its second.
#[derive(Default)]
pub(crate) struct Serials(HashMap<(Timestamp, Kind), u64>);

impl Serials {
    pub fn next(&mut self, time: Timestamp, kind: Kind) -> u64 {
        NoteId::new(time, kind, *self.0.entry((time, kind)).and_modify(|count| *count += 1).or_default()).0
    }
}

impl<'a> Reader<'a> {
    pub fn new(accounts: &'a Accounts, repository: &'a str, since: Timestamp, number: u64) -> Self {
        let (serials, verdicts, history) = Default::default();
        Self { accounts, repository, since, number, serials, verdicts, history }
    }

    pub fn read(mut self, mut item: Item, pushes: &[Activity]) -> History {
        self.edits(&mut item);
        item.timeline_items.into_rows().for_each(|entry| self.entry(entry));
        item.review_threads.into_iter().flat_map(List::into_rows).for_each(|thread| self.thread(thread));
        for push in pushes.iter().filter(|push| push.timestamp >= item.created_at) {
            self.record(Kind::Push, push.timestamp, self.accounts.of(push.actor.clone()), Change::Pushed);
        }
        let car = item
            .merge_queue_entry
            .map(|entry| Car { id: entry.enqueued_at.as_second().cast_unsigned(), user: self.user(entry.enqueuer) });
        let mut history = History {
            needs_a_review: item.review_decision.as_deref() == Some("REVIEW_REQUIRED"),
            has_queue: item.is_merge_queue_enabled,
            car,
            verdicts: self.verdicts.into_values().filter_map(|(_, review)| review).collect(),
            ..self.history
        };
        history.discussions.sort_by_key(|thread| thread.notes.first().map(|note| note.id));
        let retargeted_at = history.notes().iter().rfind(|it| it.records(&Change::Retargeted)).map_or(0, |it| it.id);
        for review in &mut history.verdicts {
            review.commit = commit_seen(review, pushes).filter(|_| review.note > retargeted_at);
        }
        history
    }

    /// Once a description is edited, the list also has its first version. GitHub may shorten the list.
    fn edits(&mut self, item: &mut Item) {
        let listed = item.user_content_edits.take().into_iter().flat_map(List::into_rows);
        let mut edits: Vec<_> = listed.map(|edit| (edit.edited_at, self.user(edit.editor))).collect();
        let first = (item.created_at, self.user(item.author.take()));
        if let Some(at) = edits.iter().position(|edit| *edit == first) {
            edits.remove(at);
        }
        let last = item.last_edited_at.map(|time| (time, self.user(item.editor.take())));
        edits.extend(last.filter(|last| !edits.contains(last)));
        edits.sort_by_key(|(time, editor)| (*time, editor.id));
        for (time, editor) in edits {
            self.record(Kind::Edit, time, editor, Change::Edited);
        }
    }

    fn entry(&mut self, entry: Entry) {
        let (time, actor) = (entry.created_at, self.user(entry.author.clone()));
        let named = || Vec::from_iter(entry.assignee.clone().map(|it| self.user(Some(it)).username));
        let (kind, change) = match &*entry.kind {
            "IssueComment" => return self.plain(self.comment(Kind::Comment, time, &entry)),
            "PullRequestReview" => return self.review(&entry),
            "LabeledEvent" | "UnlabeledEvent" => return self.label(entry, actor),
            "AssignedEvent" => (Kind::Event, Change::Assigned { added: named(), removed: vec![] }),
            "UnassignedEvent" => (Kind::Event, Change::Assigned { added: vec![], removed: named() }),
            "ReviewRequestedEvent" => (Kind::Event, Change::ReviewRequested(named())),
            "AddedToMergeQueueEvent" => {
                (self.history.queued_at, self.history.queued_as) = (Some(time), None);
                (Kind::Event, Change::Other)
            }
            "RemovedFromMergeQueueEvent" => {
                self.history.queued_as = entry.commit.as_ref().map(|commit| commit.oid.as_str().into());
                (Kind::VoidingEvent, self.removal(&actor, entry.reason.as_deref()))
            }
            "RenamedTitleEvent" => (Kind::VoidingEvent, Change::Edited),
            "TransferredEvent" => (Kind::VoidingEvent, Change::Copied),
            "ReviewDismissedEvent" => (Kind::VoidingEvent, Change::Unapproved),
            "BaseRefChangedEvent" | "AutomaticBaseChangeSucceededEvent" => (Kind::VoidingEvent, Change::Retargeted),
            _ => return,
        };
        self.record(kind, time, actor, change);
    }

    /// The reason is free text. GitHub itself acts as a bot, or as nobody.
    fn removal(&self, actor: &User, reason: Option<&str>) -> Change {
        let is_the_bot = self.accounts.app.as_ref().is_some_and(|app| app.id == actor.id);
        match reason.unwrap_or_default().to_lowercase().replace('_', " ") {
            reason if reason == "merged" || reason == "merge" => Change::Other,
            reason if reason == "manual" || !actor.is_bot || is_the_bot => Change::LeftTrain(None),
            reason => Change::LeftTrain(Some(format!("GitHub says \"{reason}\""))),
        }
    }

    /// An event shows a label as it is now. Any writer can rename one that the owner has used, so then it is nobody's act.
    fn label(&mut self, entry: Entry, actor: User) {
        let has_changed = entry.label.as_ref().is_some_and(|it| it.updated_at.is_some_and(|at| at > entry.created_at));
        let actor = if has_changed { ghost() } else { actor };
        let (is_added, label) = (entry.kind == "LabeledEvent", entry.label.map(|label| label.name));
        let id = match label.as_deref().and_then(|label| self.accounts.assigned_by(label)) {
            Some(app) => {
                let names = vec![app.username.clone()];
                let (added, removed) = if is_added { (names, vec![]) } else { (vec![], names) };
                self.record(Kind::Event, entry.created_at, actor, Change::Assigned { added, removed })
            }
            None => self.serials.next(entry.created_at, Kind::Event),
        };
        self.history.label_events.push(LabelEvent { id, is_added, label });
    }

    /// In a public repository anybody may approve, and GitHub counts only those who may write.
    fn review(&mut self, entry: &Entry) {
        let Some(time) = entry.submitted_at.filter(|_| entry.state != "PENDING") else { return };
        let note = self.comment(Kind::Review, time, entry);
        let (verdict, change) = match &*entry.state {
            "APPROVED" => {
                (Some(ReviewVerdict::Approve).filter(|_| entry.author_can_push_to_repository), Change::Approved)
            }
            "CHANGES_REQUESTED" => (Some(ReviewVerdict::RequestChanges), Change::ChangesRequested),
            _ => (None, Change::Other),
        };
        let review = verdict.map(|verdict| Review {
            author: note.author.clone(),
            verdict,
            commit: entry.commit.as_ref().filter(|_| !note.imported).map(|commit| commit.oid.as_str().into()),
            note: note.id,
            given_at: Some(time),
            is_invited: entry.author_can_push_to_repository,
        });
        if entry.state != "COMMENTED" && self.verdicts.get(&note.author.id).is_none_or(|(id, _)| *id < note.id) {
            self.verdicts.insert(note.author.id, (note.id, review));
        }
        self.plain(if note.body.trim().is_empty() { Note { change: Some(change), ..note } } else { note });
    }

    fn thread(&mut self, thread: Thread) {
        let comments: Vec<_> = thread.comments.into_rows().filter(|comment| comment.state != "PENDING").collect();
        let Some(first) = comments.first() else { return };
        let line = |side: &str, number| if side == "LEFT" { Line::Old(number) } else { Line::New(number) };
        let range = thread.original_line.map(|last| {
            let start_side = thread.start_diff_side.as_ref().unwrap_or(&thread.diff_side);
            let (start, last) =
                (thread.original_start_line.map(|it| line(start_side, it)), line(&thread.diff_side, last));
            [start.unwrap_or(last), last]
        });
        let head = first.commit.as_ref().map(|commit| commit.oid.as_str().into()).unwrap_or_default();
        let position = Position { paths: [thread.path.clone(), thread.path], head, range, ..Position::default() };
        let note = |comment: &Entry| Note {
            resolvable: true,
            resolved: thread.is_resolved,
            position: Some(position.clone()),
            // It was made when its review was begun.
            ..self.comment(Kind::OnALine, comment.published_at.unwrap_or(comment.created_at), comment)
        };
        let mut notes: Vec<_> = comments.iter().map(note).collect();
        notes.sort_by_key(|note| note.id);
        let id = first.full_database_id.clone().unwrap_or_default();
        let reply_command = self.reply_command(&format!("pulls/{}/comments/{id}/replies", self.number));
        self.history.discussions.push(Discussion { id, is_plain: false, notes, reply_command });
    }

    fn comment(&self, kind: Kind, time: Timestamp, entry: &Entry) -> Note {
        let serial = entry.full_database_id.as_ref().and_then(|id| id.parse().ok()).unwrap_or_default();
        Note {
            id: NoteId::new(time, kind, serial).0,
            author: self.user(entry.author.clone()),
            created_at: time,
            updated_at: entry.last_edited_at.map_or(time, |edited| edited.max(time)),
            body: entry.body.clone(),
            edit: entry.last_edited_at.map_or(Edit::Never, |_| Edit::By(self.user(entry.editor.clone()))),
            imported: time < self.since,
            ..Note::default()
        }
    }

    fn record(&mut self, kind: Kind, time: Timestamp, author: User, change: Change) -> u64 {
        let (id, imported) = (self.serials.next(time, kind), time < self.since);
        let change = Some(change);
        self.plain(Note { id, author, created_at: time, updated_at: time, change, imported, ..Note::default() });
        id
    }

    fn plain(&mut self, note: Note) {
        let (id, reply_command) =
            (note.id.to_string(), self.reply_command(&format!("issues/{}/comments", self.number)));
        self.history.discussions.push(Discussion { id, is_plain: true, notes: vec![note], reply_command });
    }

    fn reply_command(&self, route: &str) -> String {
        format!("aoc api -X POST repos/{}/{route} -f body='<reply>'", self.repository)
    }

    fn user(&self, actor: Option<Actor>) -> User {
        let known = actor.and_then(|it| Some(self.accounts.named(&it.kind, it.database_id?, &it.login)));
        known.unwrap_or_else(ghost)
    }
}

/// After a forced push GitHub may report an approval as one of the new head, which its author has never seen.
fn commit_seen(review: &Review, pushes: &[Activity]) -> Option<Sha> {
    let (commit, time) = (review.commit.as_ref()?, review.given_at?);
    let (before, after) = pushes.split_at(pushes.partition_point(|push| push.timestamp < time));
    let has_it = |pushes: &[Activity]| pushes.iter().any(|push| *commit == *push.after);
    if has_it(after) {
        before.last().map(|push| push.after.as_str().into())
    } else {
        (has_it(before) || pushes.is_empty()).then(|| commit.clone())
    }
}
