//! Comments that belong together, and which of them give way when there is no room for all.

use std::cmp::Reverse;

use pinard_forge::{Discussion, Edit, Note, Roles};
use pinard_types::text::{bounded_with, fenced};

use super::{Anchor, Extent, paragraphs};
use crate::{People, description, visible};

/// The most bytes of one comment in a prompt. processes/tend.js sizes its batches by this.
const COMMENT: usize = 12_000;
/// About what the headings take.
const COMMENT_OVERHEAD: usize = 50;
const THREAD_OVERHEAD: usize = 100;
/// What is set aside for a hunk, which is read only once its thread is chosen.
const HUNK: usize = 1000;

/// A thread of a merge request, or all comments on an issue.
#[derive(Debug, Default)]
pub struct Thread {
    id: String,
    /// None for a plain comment.
    is_resolved: Option<bool>,
    /// The task may answer in it, though it has no new comment.
    may_be_answered: bool,
    pub anchor: Option<Anchor>,
    /// Oldest first.
    pub comments: Vec<Comment>,
    withheld: usize,
}

/// A comment that an agent may read.
#[derive(Debug)]
pub struct Comment {
    id: u64,
    /// None for the bot's own.
    author: Option<String>,
    body: String,
    is_edited: bool,
    is_new: bool,
    is_left_out: bool,
}

impl Thread {
    pub(super) fn of_notes<'a>(notes: impl Iterator<Item = &'a Note>, people: &People, roles: &Roles) -> Self {
        let mut thread = Self::default();
        for note in notes.filter(|note| note.is_comment()) {
            let (author, body) = if people.may_show(note, roles) {
                (Some(note.author.username.clone()), visible::comment(&note.body))
            } else if people.is_bot(&note.author) && !note.internal && people.trusts_editor(note, roles) {
                (None, description::without_marker(&note.body).to_owned())
            } else {
                thread.withheld += 1;
                continue;
            };
            let is_edited = matches!(note.edit, Edit::By(_));
            thread.comments.push(Comment { id: note.id, author, body, is_edited, is_new: false, is_left_out: false });
        }
        thread
    }

    pub(super) fn of_discussion(discussion: &Discussion, people: &People, roles: &Roles) -> Self {
        let notes = &discussion.notes;
        let resolvable = || notes.iter().filter(|note| note.resolvable);
        Self {
            id: discussion.id.clone(),
            is_resolved: resolvable().next().map(|_| resolvable().all(|note| note.resolved)),
            may_be_answered: people.shown_until.is_some() && resolvable().any(|note| !note.resolved),
            anchor: notes.iter().find_map(|note| note.position.as_ref().map(Anchor::of)),
            ..Self::of_notes(notes.iter(), people, roles)
        }
    }

    /// Cuts and marks each comment for a prompt, or leaves the one that was asked for.
    pub(super) fn shorten(&mut self, on: &str, extent: Extent) {
        match extent {
            Extent::Whole => {}
            Extent::Comment(id) => self.comments.retain(|comment| comment.id == id),
            Extent::Prompt(new) => self.comments.iter_mut().for_each(|comment| {
                let hint = format!("read_discussion with on: \"{on}\" and comment: {} has them", comment.id);
                (comment.body, comment.is_new) =
                    (bounded_with(&comment.body, COMMENT, &hint), new.contains(&comment.id));
            }),
        }
    }

    /// Leaves comments out until the rest fit in `room`. The new ones stay, and then the first and the latest.
    pub(super) fn fit(&mut self, room: usize) {
        let mut room = room.saturating_sub(self.size_of(|comment| comment.is_new));
        let Some((first, later)) = self.comments.split_first_mut() else { return };
        for comment in [first].into_iter().chain(later.iter_mut().rev()).filter(|comment| !comment.is_new) {
            comment.is_left_out = comment.size() > room;
            room -= if comment.is_left_out { 0 } else { comment.size() };
        }
    }

    fn size_of(&self, counts: impl Fn(&Comment) -> bool) -> usize {
        let comments: usize = self.comments.iter().filter(|comment| counts(comment)).map(Comment::size).sum();
        THREAD_OVERHEAD + self.anchor.as_ref().map_or(0, |_| HUNK) + comments
    }

    fn is_new(&self) -> bool {
        self.comments.iter().any(|comment| comment.is_new)
    }

    pub(super) fn heading(&self) -> String {
        let kind = match self.is_resolved {
            None => "Plain comment",
            Some(true) => "Resolved thread",
            Some(false) => "Open thread",
        };
        // A thread that asks for no answer does not show the id that an answer needs.
        let id =
            if self.is_new() || self.may_be_answered { format!(", discussion_id: {}", self.id) } else { String::new() };
        paragraphs([Some(format!("## {kind}{id}")), self.anchor.as_ref().map(Anchor::render)])
    }

    pub(super) fn render(&self, on: &str) -> String {
        let runs = self.comments.chunk_by(|a, b| a.is_left_out && b.is_left_out).map(|run| match run {
            [comment] if !comment.is_left_out => comment.render(),
            _ => format!("[Comments left out here: {}. read_discussion with on: \"{on}\" has them.]", run.len()),
        });
        let withheld = (self.withheld > 0).then(|| {
            format!("[Comments withheld, as internal or by bots or people without a trusted role: {}]", self.withheld)
        });
        paragraphs(runs.map(Some).chain([withheld]))
    }
}

/// About how many bytes a note takes in a prompt.
pub(crate) fn size_in_prompt(note: &Note) -> usize {
    if note.is_comment() { note.body.len().min(COMMENT) + COMMENT_OVERHEAD } else { 0 }
}

impl Comment {
    fn size(&self) -> usize {
        self.body.len() + COMMENT_OVERHEAD
    }

    fn render(&self) -> String {
        let (author, new) = (self.author.as_deref().unwrap_or("You"), if self.is_new { ", NEW" } else { "" });
        // It may stand above a reply to its earlier text.
        let edited = if self.is_new && self.is_edited { ", as edited" } else { "" };
        format!("{author} wrote (comment {}{new}{edited}):\n{}", self.id, fenced(&self.body))
    }
}

/// The threads that `room` holds. Those with a new comment stay, and share it. Of the others, the open
/// ones go before the rest, and then the latest.
pub(super) fn fit_all(threads: Vec<Thread>, mut room: usize) -> Vec<Thread> {
    let (mut kept, mut others): (Vec<_>, Vec<_>) = threads.into_iter().enumerate().partition(|(_, it)| it.is_new());
    // The short ones first, so that what they leave of their share goes to the long ones.
    kept.sort_by_cached_key(|(_, thread)| thread.size_of(|comment| !comment.is_new));
    room = room.saturating_sub(kept.iter().map(|(_, thread)| thread.size_of(|comment| comment.is_new)).sum());
    for (waiting, (_, thread)) in (1..=kept.len()).rev().zip(&mut kept) {
        let least = thread.size_of(|comment| comment.is_new);
        thread.fit(least + room / waiting);
        room -= thread.size_of(|comment| !comment.is_left_out) - least;
    }
    others.sort_by_key(|(_, it)| Reverse((it.is_resolved == Some(false), it.comments.last().map(|last| last.id))));
    for (place, thread) in others {
        if let Some(left) = room.checked_sub(thread.size_of(|_| true)) {
            room = left;
            kept.push((place, thread));
        }
    }
    // A prompt that is still too long for its model keeps its start and its end.
    kept.sort_by_key(|(place, thread)| (thread.is_new(), *place));
    kept.into_iter().map(|(_, thread)| thread).collect()
}
