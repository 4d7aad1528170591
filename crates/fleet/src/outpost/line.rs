//! Calls the daemon about one task.

use std::{sync::Arc, time::Duration};

use pinard_types::{TaskError, TranscriptEntry};
use serde::de::DeserializeOwned;

use super::{Outpost, job::Job};
use crate::protocol::{Call, Heard, Matter};

/// How long the report of what a model call cost goes on once its ticket is over, since the daemon still wants it.
const TIME_TO_REPORT_USAGE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Line {
    pub outpost: Arc<Outpost>,
    pub job: Arc<Job>,
}

impl Line {
    /// It waits out any outage. Once the ticket is over it fails as cancelled, and the task is ended.
    pub async fn ask<T: DeserializeOwned>(&self, matter: Matter) -> Result<T, TaskError> {
        let Self { outpost, job } = self;
        let is_usage = matches!(matter, Matter::Record { entry: TranscriptEntry::Spent(_), .. });
        let too_late = async {
            job.over.cancelled().await;
            if is_usage {
                tokio::time::sleep(TIME_TO_REPORT_USAGE).await;
            }
        };
        let call = Call::About { worker: outpost.card.id.clone(), ticket: job.ticket.clone(), matter: matter.into() };
        let heard = tokio::select! {
            biased;
            heard = outpost.call(&call) => heard,
            () = too_late => Ok(Heard::TooLate),
        };
        match heard
            .map_err(|why| TaskError::failed(format!("the daemon does not take a message of this task's: {why}")))?
        {
            Heard::Answer(answer) => Ok(answer),
            Heard::TooLate => {
                job.abandon();
                Err(TaskError::cancelled())
            }
        }
    }
}
