//! What everything with a body has, and comments, reviews and threads.

use jiff::Timestamp;

use super::{Data, Execution, Object, Resolved, account, document::Field, leaf, optional, record};
use crate::github::node_id;
use crate::github::views::{self, time};
use crate::world::Target;
use crate::world::timeline::{Anchor, Edit, Edits};
use crate::{Kind, Note};

/// GitHub's interface `Comment`.
pub(super) struct Text<'a> {
    pub id: u64,
    pub author: &'a String,
    pub body: &'a str,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub edits: &'a Edits,
    pub by_email: bool,
}

impl<'a> From<&'a Note> for Text<'a> {
    fn from(note: &'a Note) -> Self {
        let Note { id, ref author, ref body, created_at, updated_at, ref edits, by_email, .. } = *note;
        Self { id, author, body, created_at, updated_at, edits, by_email }
    }
}

fn anchor_field(at: &Anchor, field: &Field) -> Resolved {
    Some(match field.name.as_str() {
        "path" => leaf(&at.path),
        "line" => leaf(at.line),
        "originalLine" => leaf(at.original_line),
        "startLine" => leaf(at.start_of(at.line)),
        "originalStartLine" => leaf(at.start_of(at.original_line)),
        "subjectType" => leaf(if at.original_line.is_some() { "LINE" } else { "FILE" }),
        _ => return None,
    })
}

impl Execution<'_> {
    pub fn text_field(&self, target: Target, text: Text, field: &Field) -> Resolved {
        let last_edit = text.edits.0.last();
        Some(match field.name.as_str() {
            // The schema calls this one an `Int`, which it outgrows.
            "databaseId" => leaf(text.id),
            "fullDatabaseId" => leaf(text.id.to_string()),
            "author" => account(text.author),
            "authorAssociation" => leaf(views::association(self.world, text.author, target.project)),
            "body" => leaf(text.body),
            "createdAt" | "publishedAt" => leaf(time(text.created_at)),
            "updatedAt" => leaf(time(text.updated_at)),
            "createdViaEmail" => leaf(text.by_email),
            "editor" => account(last_edit.map(|edit| &edit.editor)),
            "lastEditedAt" => leaf(time(last_edit.map(|edit| edit.at))),
            "includesCreatedEdit" => leaf(last_edit.is_some()),
            // Newest first. Once there is an edit, the original text is the last of them.
            "userContentEdits" => {
                let edit = |(index, edit): (usize, &Edit)| {
                    let times = ["createdAt", "editedAt", "updatedAt"].map(|name| (name, leaf(time(edit.at))));
                    let id = leaf(node_id::encode("UCE", &[text.id, index as u64]));
                    let own = [("id", id), ("editor", account(&edit.editor)), ("diff", leaf(&edit.text))];
                    record(
                        "UserContentEdit",
                        [&times[..], &own, &[("deletedAt", leaf(())), ("deletedBy", leaf(()))]].concat(),
                    )
                };
                self.connection(field, text.edits.0.iter().enumerate().rev().map(edit))
            }
            "viewerDidAuthor" => leaf(*text.author == self.token.user),
            "repository" => Data::Object(Object::Repository(target.project)),
            "isMinimized" => leaf(false),
            "minimizedReason" => leaf(()),
            "reactionGroups" => Data::List(Vec::new()),
            _ => return None,
        })
    }

    fn note(&self, target: Target, id: u64) -> Option<&Note> {
        self.world.item(target).notes.iter().find(|note| note.id == id)
    }

    fn review_comments(&self, target: Target, field: &Field, pick: impl Fn(&&Note) -> bool) -> Data {
        let notes = self.world.item(target).notes.iter().filter(pick);
        self.connection(field, notes.map(|note| Data::Object(Object::ReviewComment(target, note.id))))
    }

    pub fn comment_field(&self, target: Target, id: u64, field: &Field) -> Resolved {
        let note = self.note(target, id)?;
        let commit = |sha: &String| Data::Object(Object::Commit(target.project, sha.clone()));
        Some(match (field.name.as_str(), &note.anchor) {
            ("id", _) => leaf(node_id::of_comment(self.world, target, note)),
            ("url", _) => leaf(views::comment_url(self.world, target, note)),
            ("issue", None) => Data::Object(Object::Item(target)),
            ("pullRequest", _) => optional((target.kind == Kind::MergeRequest).then_some(Object::Item(target))),
            ("diffHunk", Some(at)) => leaf(&at.hunk),
            ("outdated", Some(at)) => leaf(at.is_outdated()),
            ("commit", Some(at)) => commit(&at.commit),
            ("originalCommit", Some(at)) => commit(&at.original_commit),
            ("pullRequestReview", Some(at)) => Data::Object(Object::Review(target, at.review)),
            ("state", Some(_)) => leaf("SUBMITTED"),
            ("draftedAt", Some(_)) => leaf(time(note.created_at)),
            ("replyTo", Some(_)) => optional(
                views::parent_of(self.world, target, note).map(|parent| Object::ReviewComment(target, parent.id)),
            ),
            (_, at) => at
                .as_ref()
                .and_then(|at| anchor_field(at, field))
                .or_else(|| self.text_field(target, note.into(), field))?,
        })
    }

    pub fn review_field(&self, target: Target, id: u64, field: &Field) -> Resolved {
        let review = self.world.find_review(target, id)?;
        Some(match field.name.as_str() {
            "id" => leaf(node_id::within(self.world, "PRR", target, id)),
            "url" => leaf(views::review_url(self.world, target, review)),
            "state" => leaf(review.verdict.name()),
            "submittedAt" => leaf(time(review.text.created_at)),
            "commit" => Data::Object(Object::Commit(target.project, review.commit.clone())),
            "authorCanPushToRepository" => leaf(self.world.writes(&review.text.author, target.project)),
            "pullRequest" => Data::Object(Object::Item(target)),
            "comments" => {
                self.review_comments(target, field, |it| it.anchor.as_ref().is_some_and(|at| at.review == id))
            }
            _ => self.text_field(target, (&review.text).into(), field)?,
        })
    }

    pub fn thread_field(&self, target: Target, id: u64, field: &Field) -> Resolved {
        let first = self.note(target, id)?;
        let (at, is_resolved, user) = (first.anchor.as_ref()?, first.resolved_by.is_some(), &self.token.user);
        let may_resolve = self.world.item(target).author == *user || self.world.writes(user, target.project);
        Some(match field.name.as_str() {
            "id" => leaf(node_id::within(self.world, "PRRT", target, id)),
            "isResolved" | "isCollapsed" => leaf(is_resolved),
            "resolvedBy" => first.resolved_by.as_ref().map_or(leaf(()), |name| self.as_user(name)),
            "isOutdated" => leaf(at.is_outdated()),
            "diffSide" => leaf(at.side()),
            "startDiffSide" => leaf(at.span.map(|_| at.side())),
            "viewerCanResolve" => leaf(may_resolve && !is_resolved),
            "viewerCanUnresolve" => leaf(may_resolve && is_resolved),
            "pullRequest" => Data::Object(Object::Item(target)),
            "repository" => Data::Object(Object::Repository(target.project)),
            "comments" => self.review_comments(target, field, |note| note.discussion_id == first.discussion_id),
            _ => anchor_field(at, field)?,
        })
    }

    /// For a field whose type is `User`, which an App is not.
    pub fn as_user(&self, name: &String) -> Data {
        account(Some(name).filter(|name| views::account(self.world, name).1 == "User"))
    }
}
