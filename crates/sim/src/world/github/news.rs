//! What is to be told to webhooks.

use crate::world::{
    Target, World,
    jobs::JobAt,
    pipelines::PipelineAt,
    timeline::{Entry, Happening},
};
use crate::{Note, Status};

#[derive(Clone)]
pub(crate) struct News {
    pub project: usize,
    pub sender: String,
    pub action: &'static str,
    pub subject: Subject,
}

#[derive(Clone)]
pub(crate) enum Subject {
    Item(Target, Option<Happening>),
    Comment(Target, Box<Note>),
    Review(Target, u64),
    /// Indices into the project's statuses, and into the check runs of Apps.
    Status(usize),
    CheckRun(usize),
    Run(PipelineAt),
    Job(JobAt),
}

impl World {
    pub fn notify(&mut self, project: usize, sender: &str, action: &'static str, subject: Subject) {
        if self.is_github() && self.webhooks.iter().any(|hook| hook.project == self.projects[project].id) {
            self.github.news.push(News { project, sender: sender.into(), action, subject });
        }
    }

    pub fn notify_of_item(&mut self, sender: &str, target: Target, action: &'static str) {
        self.notify(target.project, sender, action, Subject::Item(target, None));
    }

    pub(super) fn notify_of_entry(&mut self, target: Target, entry: &Entry) {
        let of_item = |action| (action, Subject::Item(target, Some(entry.what.clone())));
        let (action, subject) = match &entry.what {
            Happening::Comment(_) | Happening::Merged(_) | Happening::ForcePushed { .. } => return,
            Happening::Review(id) => ("submitted", Subject::Review(target, *id)),
            Happening::ReviewDismissed { review, .. } => ("dismissed", Subject::Review(target, *review)),
            Happening::Assigned(_) => of_item("assigned"),
            Happening::Unassigned(_) => of_item("unassigned"),
            Happening::Labeled(_) => of_item("labeled"),
            Happening::Unlabeled(_) => of_item("unlabeled"),
            Happening::Renamed { .. } | Happening::BaseChanged { .. } => of_item("edited"),
            Happening::Transferred { .. } => of_item("opened"),
            Happening::Closed { .. } => of_item("closed"),
            Happening::Reopened => of_item("reopened"),
            Happening::ReadyForReview => of_item("ready_for_review"),
            Happening::ConvertedToDraft => of_item("converted_to_draft"),
            Happening::ReviewRequested(_) => of_item("review_requested"),
            Happening::ReviewRequestRemoved(_) => of_item("review_request_removed"),
            Happening::Enqueued => of_item("enqueued"),
            Happening::Dequeued { .. } => of_item("dequeued"),
        };
        self.notify(target.project, &entry.actor, action, subject);
    }

    pub fn notify_of_run(&mut self, at: PipelineAt) {
        let action = match self.pipeline(at).status {
            Status::Pending => "requested",
            Status::Running => "in_progress",
            Status::Created | Status::Manual => return,
            _ => "completed",
        };
        self.notify(at.project, &self.pipeline(at).user.clone(), action, Subject::Run(at));
    }

    pub fn notify_of_job(&mut self, at: JobAt, action: &'static str) {
        self.notify(at.pipeline.project, &self.pipeline(at.pipeline).user.clone(), action, Subject::Job(at));
    }
}
