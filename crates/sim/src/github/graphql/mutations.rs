//! What GraphQL changes.

use serde_json::Value;

use super::{Data, Execution, Object, Resolved, document::Field, leaf, record, refused};
use crate::error::{Failure, Outcome, require};
use crate::world::{Target, records::MergeOptions};
use crate::{Access, Kind, MergeStrategy};

type Payload = Vec<(&'static str, Data)>;

impl Execution<'_> {
    pub fn mutate(&mut self, field: &Field) -> Resolved {
        let (name, input) = (field.name.as_str(), &field.arguments["input"]);
        // An App needs to write to the contents for more than one would think.
        let (key, needs_contents) = match name {
            "addComment" => ("subjectId", false),
            "resolveReviewThread" | "unresolveReviewThread" => ("threadId", true),
            "markPullRequestReadyForReview" | "convertPullRequestToDraft" => ("pullRequestId", true),
            "enqueuePullRequest" | "enablePullRequestAutoMerge" | "disablePullRequestAutoMerge" => {
                ("pullRequestId", true)
            }
            "dequeuePullRequest" => ("id", true),
            _ => return None,
        };
        let id = input[key].as_str().unwrap_or_default();
        let (target, thread) = match self.node(id) {
            Data::Object(Object::Thread(target, first)) if key == "threadId" => (target, first),
            Data::Object(Object::Item(it))
                if key == "subjectId" || (key != "threadId" && it.kind == Kind::MergeRequest) =>
            {
                (it, 0)
            }
            Data::Refused(problem) => return Some(Data::Refused(problem)),
            _ => {
                return Some(refused(
                    "NOT_FOUND",
                    format!("Could not resolve to a node of that type with the global id of '{id}'"),
                ));
            }
        };
        let has_contents = self.world.token_allows(self.token, target.project, "contents", Access::Write);
        if !self.allows(target, Access::Write) || (needs_contents && !has_contents) {
            return Some(self.forbidden());
        }
        Some(match self.change(name, target, thread, input) {
            Ok(fields) => {
                record("Payload", [fields, vec![("clientMutationId", leaf(&input["clientMutationId"]))]].concat())
            }
            Err(failure) => {
                let message = failure.body["errors"][0]["message"].as_str().map_or_else(|| failure.text(), Into::into);
                refused(if failure.status == 403 { "FORBIDDEN" } else { "UNPROCESSABLE" }, message)
            }
        })
    }

    fn change(&mut self, name: &str, target: Target, thread: u64, input: &Value) -> Outcome<Payload> {
        let (user, item) = (self.token.user.as_str(), Data::Object(Object::Item(target)));
        let text = |key: &str| input[key].as_str().map(str::to_owned);
        require(!self.world.projects[target.project].settings.archived, || {
            Failure::message(403, "Repository was archived so is read-only")
        })?;
        let is_theirs = self.world.item(target).author == user || self.world.writes(user, target.project);
        require(is_theirs || name == "addComment", || {
            Failure::message(403, format!("{user} does not have the correct permissions to execute `{name}`"))
        })?;
        match name {
            "addComment" => {
                let note = self.world.comment(user, target, &text("body").unwrap_or_default(), false)?;
                let edge = record("IssueCommentEdge", [("node", Data::Object(Object::Comment(target, note.id)))]);
                return Ok(vec![("commentEdge", edge), ("subject", item)]);
            }
            "resolveReviewThread" | "unresolveReviewThread" => {
                let discussion = self.world.note(user, target, thread)?.discussion_id;
                self.world.resolve(user, target, &discussion, name == "resolveReviewThread")?;
                self.world.run_auto_merges(target.project);
                return Ok(vec![("thread", Data::Object(Object::Thread(target, thread)))]);
            }
            "enqueuePullRequest" => {
                self.world.enqueue(user, target, text("expectedHeadOid").as_deref())?;
                return Ok(vec![("mergeQueueEntry", self.queue_entry(target).unwrap_or(leaf(())))]);
            }
            "dequeuePullRequest" => {
                let entry = self.queue_entry(target).unwrap_or(leaf(()));
                self.world.dequeue(user, target)?;
                return Ok(vec![("mergeQueueEntry", entry)]);
            }
            "enablePullRequestAutoMerge" => {
                let options = MergeOptions {
                    sha: text("expectedHeadOid"),
                    strategy: text("mergeMethod").and_then(|name| MergeStrategy::named(&name)).unwrap_or_default(),
                    title: text("commitHeadline"),
                    merge_commit_message: text("commitBody"),
                    ..MergeOptions::default()
                };
                self.world.enable_auto_merge(user, target, options)?;
            }
            "disablePullRequestAutoMerge" => self.world.mr_mut(target).auto_merge = None,
            _ => self.world.set_draft(user, target, name == "convertPullRequestToDraft"),
        }
        Ok(vec![("pullRequest", item)])
    }
}
