//! The merge itself, and the pipelines on the merged commit.

use pinard_api::{
    EventKind,
    gitlab::{MergeRequest, Pipeline},
};

use super::{Ci, Context, Decision, Failure, MrWatch, Stage};
use crate::{Urgency, texts};

/// One pipeline on the merged commit: the target's, or a tag's.
#[derive(Debug, Clone)]
pub struct AfterMerge {
    pub pipeline: Pipeline,
    pub is_tag: bool,
    /// Why it is red, if it is.
    pub failure: Option<Failure>,
}

impl Decision {
    pub(super) fn merged(&mut self, mr: &MergeRequest, context: Context) {
        // A fast-forward makes no merge commit, and only a squash makes a squash commit.
        let sha = mr.merge_commit_sha.clone().or(mr.squash_commit_sha.clone()).unwrap_or(mr.sha.clone());
        self.origin.sha = Some(sha.clone());
        self.drop_events_about_the_branch();
        let (iid, target) = (mr.iid, &mr.target_branch);
        // With a token of a person's own, the bot's name says nothing about who merged.
        let by_pinard = context.auto_merge && mr.merge_user.as_ref().is_none_or(|user| context.people.is_bot(user));
        if by_pinard {
            self.deliver("", EventKind::AutoMerged, format!("Pinard merged !{iid} into {target}"));
        } else {
            self.deliver("", EventKind::MrMerged, format!("!{iid} was merged into {target}"));
        }
        if context.post_merge_grace.is_some() {
            self.watch.stage = Stage::Merged { sha, seen_at: context.now };
            self.wait(format!("the pipeline of {target}"), Urgency::EveryPoll);
        } else {
            self.done(true);
        }
    }

    fn done(&mut self, success: bool) {
        self.watch.stage = Stage::Done { success };
        let outcome = if success { "nothing failed" } else { "a pipeline failed or was cancelled" };
        self.deliver(
            "",
            EventKind::PostMergeDone { success },
            format!("After the merge of !{}, {outcome}", self.watch.iid),
        );
    }

    fn report(&mut self, seen: &AfterMerge, context: Context) {
        let Pipeline { id, git_ref: name, web_url, status, .. } = &seen.pipeline;
        let tag = name.clone();
        self.origin.url = Some(web_url.clone());
        if status == "success" {
            let kind = if seen.is_tag { EventKind::TagPipelinePassed { tag } } else { EventKind::MainPipelinePassed };
            self.deliver(id, kind, format!("The pipeline of {name} passed"));
        } else if let Some(failure) = seen.failure.as_ref().filter(|failure| self.watch.is_new(failure)) {
            if self.retries_infrastructure(failure, &seen.pipeline.sha) {
                return;
            }
            let jobs = failure.reports.clone();
            let kind = if seen.is_tag {
                EventKind::TagPipelineFailed { tag, jobs }
            } else {
                EventKind::MainPipelineFailed { jobs }
            };
            self.deliver(id, kind, format!("The pipeline of {name} failed"));
            let note = texts::red_after_merge(self.watch.iid, name, web_url, context.people);
            self.effects.extend(self.origin.note(format!("red/{id}"), note));
        }
    }
}

/// Decides about a merged merge request, given the newest pipeline of the target and of each tag on its commit.
pub fn after_merge(watch: &MrWatch, seen: &[AfterMerge], context: Context) -> Decision {
    let Stage::Merged { sha, seen_at } = &watch.stage else { return Decision::new(watch, "", context) };
    let mut decision = Decision::new(watch, sha, context);
    for pipeline in seen {
        decision.report(pipeline, context);
    }
    decision.origin.url = Some(watch.url.clone());
    let pipelines: Vec<_> = seen.iter().map(|seen| seen.pipeline.clone()).collect();
    // A clock that is set back must not prolong the wait.
    let waited = context.now.duration_since(*seen_at).unsigned_abs();
    let just_retried = seen.iter().filter_map(|seen| seen.failure.as_ref()).any(|it| decision.watch.is_new(it));
    match Ci::of(&pipelines) {
        ci if ci == Ci::Running || just_retried => decision.wait("the pipelines after the merge", Urgency::EveryPoll),
        _ if waited < context.post_merge_grace.unwrap_or_default() => {
            decision.wait("any further pipeline or tag on the merged commit", Urgency::EveryPoll);
        }
        ci => decision.done(!matches!(ci, Ci::Failed | Ci::Cancelled)),
    }
    decision
}
