//! What only a pull request has.

use super::{Data, Execution, Object, Resolved, account, document::Field, leaf, optional, record, roots::admits};
use crate::github::node_id;
use crate::github::views::{self, time};
use crate::world::{Target, timeline::Happening};
use crate::{Commit, Review, State};

impl Execution<'_> {
    pub fn pull_field(&mut self, target: Target, field: &Field) -> Resolved {
        if ["mergeable", "mergeStateStatus"].contains(&field.name.as_str()) {
            self.world.queue_check(target);
        }
        let (mr, project) = (self.world.mr(target), target.project);
        let (source, version) = (mr.fork.unwrap_or(project), mr.versions.last());
        let commit = |sha: Option<&String>| optional(sha.map(|sha| Object::Commit(project, sha.clone())));
        let reviews = |reviews: Vec<&Review>| {
            self.connection(
                field,
                reviews.into_iter().map(|review| Data::Object(Object::Review(target, review.text.id))),
            )
        };
        Some(match field.name.as_str() {
            "isDraft" => leaf(mr.is_draft()),
            "headRefName" => leaf(&mr.source_branch),
            "headRefOid" => leaf(&mr.sha),
            "headRef" => self.branch(source, &mr.source_branch),
            "headRepository" => Data::Object(Object::Repository(source)),
            "headRepositoryOwner" => Data::Object(Object::Account(self.world.projects[source].owner().into())),
            "isCrossRepository" => leaf(mr.fork.is_some()),
            "maintainerCanModify" => leaf(false),
            "baseRefName" => leaf(&mr.target_branch),
            "baseRefOid" => leaf(views::base_sha(self.world, target)),
            "baseRef" => self.branch(project, &mr.target_branch),
            "baseRepository" => Data::Object(Object::Repository(project)),
            "additions" => leaf(views::changed_lines(self.world, target, '+')),
            "deletions" => leaf(views::changed_lines(self.world, target, '-')),
            "changedFiles" => leaf(version.map_or(0, |version| version.files.len())),
            "commits" => self.connection(field, version?.commits.iter().rev().map(|it| self.pull_commit(target, it))),
            "merged" => leaf(mr.state == State::Merged),
            "mergedAt" => leaf(time(mr.merged_at)),
            "mergedBy" => account(mr.merged_by.as_ref()),
            "mergeCommit" => commit(mr.merge_commit_sha.as_ref()),
            "potentialMergeCommit" => {
                commit(mr.test_merge.as_ref().filter(|_| mr.state == State::Opened).map(|it| &it.1))
            }
            "mergeable" => leaf(match views::mergeable(self.world, target) {
                Some(true) => "MERGEABLE",
                Some(false) => "CONFLICTING",
                None => "UNKNOWN",
            }),
            "mergeStateStatus" => leaf(self.world.mergeable_state(target).to_uppercase()),
            "reviewDecision" => leaf(self.world.review_decision(target)),
            "reviews" => {
                let is_asked_for = |it: &&Review| {
                    admits(&field.arguments["states"], it.verdict.name())
                        && admits(&field.arguments["author"], &it.text.author)
                };
                reviews(mr.reviews.iter().filter(is_asked_for).collect())
            }
            "latestReviews" => {
                let last_of =
                    |author: &String| mr.reviews.iter().rfind(|it| it.text.author == *author).map(|it| it.text.id);
                reviews(mr.reviews.iter().filter(|it| last_of(&it.text.author) == Some(it.text.id)).collect())
            }
            "latestOpinionatedReviews" => {
                let counts = |it: &&Review| {
                    field.arguments["writersOnly"] != true || self.world.writes(&it.text.author, project)
                };
                reviews(self.world.last_verdicts(target).into_iter().filter(counts).collect())
            }
            "reviewRequests" => {
                let request = |name| {
                    record("ReviewRequest", [("requestedReviewer", account(name)), ("asCodeOwner", leaf(false))])
                };
                self.connection(field, self.world.requested_reviewers(target).into_iter().map(request))
            }
            "reviewThreads" => {
                let firsts =
                    mr.notes.iter().filter(|it| it.threaded && views::parent_of(self.world, target, it).is_none());
                self.connection(field, firsts.map(|note| Data::Object(Object::Thread(target, note.id))))
            }
            "closingIssuesReferences" => {
                let closes = mr.target_branch == self.world.projects[project].settings.default_branch;
                let issues = self.world.issues_closed_by(project, &mr.description).into_iter().filter(|_| closes);
                self.connection(field, issues.map(|issue| Data::Object(Object::Item(issue))))
            }
            "autoMergeRequest" => mr.auto_merge.as_ref().map_or(leaf(()), |(user, options)| {
                let fields = [
                    ("enabledBy", account(user)),
                    ("enabledAt", leaf(())),
                    ("authorEmail", leaf(())),
                    ("mergeMethod", leaf(options.strategy.name().to_uppercase())),
                    ("commitHeadline", leaf(&options.title)),
                    ("commitBody", leaf(&options.merge_commit_message)),
                ];
                record("AutoMergeRequest", fields)
            }),
            "isMergeQueueEnabled" => leaf(self.world.queue_strategy(target).is_some()),
            "isInMergeQueue" => leaf(self.world.queue_of(target).contains(&target)),
            "mergeQueueEntry" => self.queue_entry(target).unwrap_or(leaf(())),
            _ => return None,
        })
    }

    pub fn pull_commit(&self, target: Target, commit: &Commit) -> Data {
        let id = node_id::within(self.world, "PURC", target, node_id::number_for(&commit.sha));
        record(
            "PullRequestCommit",
            [("id", leaf(id)), ("commit", Data::Object(Object::Commit(target.project, commit.sha.clone())))],
        )
    }

    pub fn queue_entry(&self, target: Target) -> Option<Data> {
        let position = self.world.queue_of(target).iter().position(|entry| *entry == target)? + 1;
        let (mr, car) = (self.world.mr(target), self.world.mr(target).car.as_ref()?);
        let joined = mr.timeline.iter().rfind(|entry| entry.what == Happening::Enqueued)?;
        let commit = |sha: &Option<String>| optional(sha.clone().map(|sha| Object::Commit(target.project, sha)));
        let fields = [
            ("id", leaf(node_id::within(self.world, "MQE", target, car.id))),
            ("position", leaf(position)),
            ("state", leaf(if car.commit.is_some() { "AWAITING_CHECKS" } else { "QUEUED" })),
            ("enqueuedAt", leaf(time(joined.at))),
            ("enqueuer", account(&car.user)),
            ("baseCommit", commit(&car.onto)),
            ("headCommit", commit(&car.commit)),
            ("jump", leaf(false)),
            ("solo", leaf(false)),
            ("estimatedTimeToMerge", leaf(())),
            ("pullRequest", Data::Object(Object::Item(target))),
        ];
        Some(record("MergeQueueEntry", fields))
    }
}
