//! Calls the daemon about one task.

use std::{sync::Arc, time::Duration};

use pinard_types::{TaskError, TranscriptEntry};
use serde::de::DeserializeOwned;

use super::{WorkerClient, job::Job};
use crate::protocol::{Call, TaskReply, TaskRequest};

/// How long the report of what a model call cost goes on once its lease is over, since the daemon still wants it.
const TIME_TO_REPORT_USAGE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct TaskClient {
    pub worker: Arc<WorkerClient>,
    pub job: Arc<Job>,
}

impl TaskClient {
    /// It waits out any outage. Once the lease is over it fails as cancelled, and the task is ended.
    pub async fn ask<T: DeserializeOwned>(&self, request: TaskRequest) -> Result<T, TaskError> {
        let Self { worker, job } = self;
        let is_usage = matches!(request, TaskRequest::Record { entry: TranscriptEntry::Spent(_), .. });
        let too_late = async {
            job.over.cancelled().await;
            if is_usage {
                tokio::time::sleep(TIME_TO_REPORT_USAGE).await;
            }
        };
        let call = Call::About { worker: worker.card.id.clone(), lease: job.lease.clone(), request: request.into() };
        let reply = tokio::select! {
            biased;
            reply = worker.call(&call) => reply,
            () = too_late => Ok(TaskReply::TooLate),
        };
        match reply
            .map_err(|why| TaskError::failed(format!("the daemon does not take a message of this task's: {why}")))?
        {
            TaskReply::Answer(answer) => Ok(answer),
            TaskReply::TooLate => {
                job.abandon();
                Err(TaskError::cancelled())
            }
        }
    }
}
