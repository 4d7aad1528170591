//! The people of the demo. They act on what the forge shows, so a real model may take the story its own way.

use pinard_sim::{
    IssueRef, MrRef, State, Status, ThreadRef,
    sample::{self, Sample},
};
use pinard_types::{RunState, RunStatus};

use super::Reporter;
use crate::failure::Outcome;

pub struct People {
    sample: Sample,
    issue: IssueRef,
    approved_issue: bool,
    review: Option<ThreadRef>,
    /// The commit that the reviewer last approved.
    approved: Option<String>,
}

impl People {
    /// A colleague opens an issue and assigns it.
    pub async fn enter(sample: &Sample, reporter: &Reporter) -> Outcome<Self> {
        let Sample { project, reviewer, pinard, .. } = sample;
        let issue = reviewer.opens_issue(project, sample::ISSUE_TITLE, sample::ISSUE_DESCRIPTION).await?;
        reviewer.assigns(&issue, pinard).await?;
        let what = format!("opens #{} \"{}\" and assigns it to Pinard", issue.iid(), sample::ISSUE_TITLE);
        reporter.say(reviewer.username(), &what);
        Ok(Self { sample: sample.clone(), issue, approved_issue: false, review: None, approved: None })
    }

    /// Does the next thing that a person would do now, if there is one.
    pub async fn react(&mut self, run: Option<&RunStatus>, reporter: &Reporter) -> Outcome {
        let Sample { owner, pinard, .. } = &self.sample;
        let last_comment = self.issue.view().comments().pop().filter(|note| note.author == pinard.username());
        let is_waiting = run.is_some_and(|run| run.state == RunState::Waiting);
        match (self.mr(), last_comment) {
            (None, Some(request)) if !self.approved_issue => {
                reporter.say("Pinard", "waits for approval, since the owner did not write this issue");
                reporter.quote(&request.body);
                self.approved_issue = true;
                owner.comments_on(&self.issue, "@pinard approve").await?;
                reporter.say(owner.username(), "is the owner, and approves: \"@pinard approve\"");
            }
            (None, Some(question)) if is_waiting => {
                reporter.quote(&question.body);
                owner.comments_on(&self.issue, "Use your own judgement.").await?;
                reporter.say(owner.username(), "answers: \"Use your own judgement.\"");
            }
            (Some(mr), _) if is_waiting && self.is_ready_for_review(&mr, run) => self.review(&mr, reporter).await?,
            _ => {}
        }
        Ok(())
    }

    /// Green, and Pinard has seen that it is.
    fn is_ready_for_review(&self, mr: &MrRef, run: Option<&RunStatus>) -> bool {
        let view = mr.view();
        run.and_then(|run| run.waiting_for.as_ref()).is_some_and(|what| what.contains("approval"))
            && view.sha == self.sample.project.tip(&view.source_branch)
            && view.sha != self.approved
            && mr.current_pipeline().is_some_and(|pipeline| pipeline.status == Status::Success)
    }

    async fn review(&mut self, mr: &MrRef, reporter: &Reporter) -> Outcome {
        let reviewer = &self.sample.reviewer;
        let Some(thread) = &self.review else {
            let (file, line, comment) = (sample::REVIEW_FILE, sample::REVIEW_LINE, sample::REVIEW_COMMENT);
            // A real model may have left that line out of its change.
            self.review = Some(match reviewer.comments_on_line(mr, file, line, comment).await {
                Ok(thread) => thread,
                Err(_) => reviewer.starts_thread(mr, comment).await?,
            });
            reporter
                .say(reviewer.username(), &format!("reviews {}, and comments on {file}:{line}", reporter.mr(mr.iid())));
            reporter.quote(comment);
            return Ok(());
        };
        if reporter.has_told_of("address-review") {
            reviewer.resolves(thread).await?;
            reviewer.approves(mr).await?;
            self.approved = mr.view().sha;
            reporter.say(reviewer.username(), &format!("resolves the thread and approves {}", reporter.mr(mr.iid())));
        }
        Ok(())
    }

    /// Whether Pinard's last change to the issue has arrived. If so, it is told.
    pub fn has_seen_the_end(&self, reporter: &Reporter) -> bool {
        let issue = self.issue.view();
        // On GitHub the labels and the state change in separate requests.
        let is_merged = self.mr().is_some_and(|mr| mr.view().state == State::Merged);
        let is_being_closed = is_merged && issue.has_label("done") && issue.state == State::Opened;
        let ended = !issue.has_label("in-progress") && !is_being_closed;
        if ended {
            reporter.say(
                reporter.forge.name(),
                &format!("shows #{} as {}, labelled: {}", issue.iid, issue.state, issue.labels.join(", ")),
            );
        }
        ended
    }

    pub fn mr_state(&self) -> Option<String> {
        self.mr().map(|mr| mr.view().state.to_string())
    }

    pub fn issue_state(&self) -> String {
        self.issue.view().state.to_string()
    }

    fn mr(&self) -> Option<MrRef> {
        self.sample.project.merge_requests().pop()
    }
}
