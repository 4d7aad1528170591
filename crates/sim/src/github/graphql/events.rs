//! The timeline of an issue or a pull request.

use jiff::Timestamp;

use super::{Data, Execution, Object, account, document::Field, leaf, optional, record, roots::admits};
use crate::Kind;
use crate::github::node_id;
use crate::github::views::time;
use crate::world::Target;
use crate::world::timeline::{Entry, Happening};

/// `ReviewDismissedEvent` is `REVIEW_DISMISSED_EVENT` among the `itemTypes`.
fn item_type(name: &str) -> String {
    let letter = |(index, letter): (usize, char)| {
        (index > 0 && letter.is_uppercase()).then_some('_').into_iter().chain([letter])
    };
    name.char_indices().flat_map(letter).collect::<String>().to_uppercase()
}

impl Execution<'_> {
    /// Review comments are not in it, only their reviews. A commit stands at its own date, not at that of its push.
    pub fn timeline(&self, target: Target, field: &Field) -> Data {
        let entries = self.world.item(target).timeline.iter();
        let mut rows: Vec<_> = entries.map(|entry| (entry.at, self.entry(target, entry))).collect();
        let version = (target.kind == Kind::MergeRequest).then(|| self.world.mr(target).versions.last()).flatten();
        for commit in version.into_iter().flat_map(|version| &version.commits) {
            let place = rows.iter().position(|(at, _)| *at >= commit.committed_at).unwrap_or(rows.len());
            rows.insert(place, (commit.committed_at, ("PullRequestCommit", self.pull_commit(target, commit))));
        }
        let since = field.arguments["since"].as_str().and_then(|since| since.parse::<Timestamp>().ok());
        let total = rows.len();
        rows.retain(|(at, (name, _))| {
            admits(&field.arguments["itemTypes"], &item_type(name)) && since.is_none_or(|it| *at >= it)
        });
        self.connection_of(field, total, rows.into_iter().map(|(_, (_, data))| data).collect())
    }

    fn entry(&self, target: Target, entry: &Entry) -> (&'static str, Data) {
        let item = || Data::Object(Object::Item(target));
        let commit = |sha: Option<&String>| optional(sha.map(|sha| Object::Commit(target.project, sha.clone())));
        let assignment = |user| vec![("assignee", account(user)), ("assignable", item())];
        let labelling = |name: &str| vec![("label", self.label(target.project, name)), ("labelable", item())];
        let (name, mut fields) = match &entry.what {
            Happening::Comment(id) => return ("IssueComment", Data::Object(Object::Comment(target, *id))),
            Happening::Review(id) => return ("PullRequestReview", Data::Object(Object::Review(target, *id))),
            Happening::Assigned(user) => ("AssignedEvent", assignment(user)),
            Happening::Unassigned(user) => ("UnassignedEvent", assignment(user)),
            Happening::Labeled(name) => ("LabeledEvent", labelling(name)),
            Happening::Unlabeled(name) => ("UnlabeledEvent", labelling(name)),
            Happening::Renamed { from, to } => (
                "RenamedTitleEvent",
                vec![("previousTitle", leaf(from)), ("currentTitle", leaf(to)), ("subject", item())],
            ),
            Happening::Transferred { from_project } => {
                let from =
                    self.world.token_sees(self.token, *from_project).then_some(Object::Repository(*from_project));
                ("TransferredEvent", vec![("fromRepository", optional(from)), ("issue", item())])
            }
            Happening::Closed { reason, by_pull } => {
                let closer = optional(by_pull.and_then(|it| self.world.numbered(target.project, it)).map(Object::Item));
                (
                    "ClosedEvent",
                    vec![
                        ("stateReason", leaf(reason.map(str::to_uppercase))),
                        ("closer", closer),
                        ("closable", item()),
                    ],
                )
            }
            Happening::Reopened => {
                let reason = leaf((target.kind == Kind::Issue).then_some("REOPENED"));
                ("ReopenedEvent", vec![("stateReason", reason), ("closable", item())])
            }
            Happening::Merged(sha) => (
                "MergedEvent",
                vec![("commit", commit(Some(sha))), ("mergeRefName", leaf(&self.world.mr(target).target_branch))],
            ),
            Happening::ReadyForReview => ("ReadyForReviewEvent", Vec::new()),
            Happening::ConvertedToDraft => ("ConvertToDraftEvent", Vec::new()),
            Happening::ReviewRequested(user) => ("ReviewRequestedEvent", vec![("requestedReviewer", account(user))]),
            Happening::ReviewRequestRemoved(user) => {
                ("ReviewRequestRemovedEvent", vec![("requestedReviewer", account(user))])
            }
            Happening::ReviewDismissed { review, was, message } => {
                let review = ("review", Data::Object(Object::Review(target, *review)));
                (
                    "ReviewDismissedEvent",
                    vec![review, ("previousReviewState", leaf(was.name())), ("dismissalMessage", leaf(message))],
                )
            }
            Happening::BaseChanged { from, to } => {
                ("BaseRefChangedEvent", vec![("previousRefName", leaf(from)), ("currentRefName", leaf(to))])
            }
            Happening::ForcePushed { before, after } => (
                "HeadRefForcePushedEvent",
                vec![("beforeCommit", commit(Some(before))), ("afterCommit", commit(Some(after)))],
            ),
            Happening::Enqueued => ("AddedToMergeQueueEvent", vec![("enqueuer", self.as_user(&entry.actor))]),
            Happening::Dequeued { reason, commit: sha } => {
                let enqueuer = ("enqueuer", self.as_user(&entry.actor));
                (
                    "RemovedFromMergeQueueEvent",
                    vec![("reason", leaf(reason)), ("beforeCommit", commit(sha.as_ref())), enqueuer],
                )
            }
        };
        fields.extend([
            ("id", leaf(node_id::within(self.world, "E", target, entry.id))),
            ("actor", account(&entry.actor)),
            ("createdAt", leaf(time(entry.at))),
            ("pullRequest", item()),
        ]);
        (name, record(name, fields))
    }
}
