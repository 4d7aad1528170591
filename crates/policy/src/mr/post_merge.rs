//! The merge itself, and the pipelines on the merged commit.

use pinard_forge::{Landing, MergeRequest, Pipeline, PipelineStatus};
use pinard_types::{EventKind, Sha};

use super::{Context, Decision, Failure};
use crate::{Ci, MrWatch, Stage, Urgency, texts};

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
        let sha = mr.merged_as.clone().unwrap_or(mr.sha.clone());
        self.origin.sha = Some(sha.clone());
        (self.watch.merged_at, self.watch.hidden_since) = (mr.merged_at, None);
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

    fn report(&mut self, observed: &AfterMerge, context: Context) {
        let Pipeline { id, git_ref: name, web_url, status, .. } = &observed.pipeline;
        let tag = name.clone();
        self.origin.url = Some(web_url.clone());
        if *status == PipelineStatus::Passed {
            let kind =
                if observed.is_tag { EventKind::TagPipelinePassed { tag } } else { EventKind::MainPipelinePassed };
            self.deliver(id, kind, format!("The pipeline of {name} passed"));
        } else if let Some(failure) = observed.failure.as_ref().filter(|failure| self.watch.is_new(failure)) {
            if self.retries_infrastructure(failure, &observed.pipeline.sha) {
                return;
            }
            let jobs = failure.diagnosis.reports.clone();
            let kind = if observed.is_tag {
                EventKind::TagPipelineFailed { tag, jobs }
            } else {
                EventKind::MainPipelineFailed { jobs }
            };
            let (iid, message) = (self.watch.iid, format!("The pipeline of {name} failed"));
            // The run is not told of a failure that it can do nothing about.
            let note = if let Some(why) = failure.for_a_person(self.forge) {
                self.log(id, kind, format!("{message}: {why}"));
                let what = format!("!{iid} is merged, but the pipeline of `{name}`");
                texts::not_the_change(&what, &why, "I have not called it done.", context.people)
            } else {
                self.deliver(id, kind, message);
                texts::red_after_merge(iid, name, web_url, context.people)
            };
            self.effects.extend(self.origin.note(format!("red/{id}"), note));
        }
    }
}

impl MrWatch {
    /// The watch of a merge that turns out to have reached its target as `commit`.
    pub fn landed_as(&self, commit: Sha) -> Self {
        let Stage::Merged { seen_at, .. } = self.stage else { return self.clone() };
        Self { stage: Stage::Merged { sha: commit, seen_at }, ..self.clone() }
    }

    /// The merge whose pipelines are followed, if it has come to that.
    pub fn landing(&self, context: Context) -> Option<Landing<'_>> {
        let Stage::Merged { sha, seen_at } = &self.stage else { return None };
        let (merged_at, is_past_grace) = (self.merged_at.unwrap_or(*seen_at), self.is_past_grace(context));
        Some(Landing { sha, source: &self.branch, target: &self.target, merged_at, is_past_grace })
    }

    /// Whether pipelines have had their time to appear after the merge.
    fn is_past_grace(&self, context: Context) -> bool {
        let Stage::Merged { seen_at, .. } = self.stage else { return false };
        // A clock that is set back must not prolong the wait.
        context.now.duration_since(seen_at).unsigned_abs() >= context.post_merge_grace.unwrap_or_default()
    }
}

/// Decides about a merged merge request whose pipelines the forge does not show. Not knowing is never green.
pub fn hidden_after_merge(watch: &MrWatch, error: &str, context: Context) -> Decision {
    let mut decision = Decision::new(watch, "", context);
    decision.notice_hidden(Some(error), context);
    decision
}

/// Decides about a merged merge request, given the pipelines of the pushes of its commit to the target and to tags.
pub fn after_merge(watch: &MrWatch, observed: &[AfterMerge], context: Context) -> Decision {
    let Stage::Merged { sha, .. } = &watch.stage else { return Decision::new(watch, "", context) };
    let mut decision = Decision::new(watch, sha, context);
    decision.notice_hidden(None, context);
    for pipeline in observed {
        decision.report(pipeline, context);
    }
    decision.origin.url = Some(watch.url.clone());
    let pipelines: Vec<_> = observed.iter().map(|observed| observed.pipeline.clone()).collect();
    let has_stopped = |it: &Pipeline| it.status != PipelineStatus::Waiting;
    let just_retried =
        observed.iter().filter_map(|observed| observed.failure.as_ref()).any(|it| decision.watch.is_new(it));
    match Ci::of(&pipelines) {
        ci if ci == Ci::Running || just_retried => decision.wait("the pipelines after the merge", Urgency::EveryPoll),
        _ if !pipelines.iter().all(has_stopped) => decision.wait("the pipelines after the merge", Urgency::BackingOff),
        _ if !watch.is_past_grace(context) => {
            decision.wait("any further pipeline or tag on the merged commit", Urgency::EveryPoll);
        }
        ci => decision.done(!matches!(ci, Ci::Failed | Ci::Cancelled)),
    }
    decision
}
