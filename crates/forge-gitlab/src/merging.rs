//! Merging, at once or by a merge train.

use pinard_forge::{Car, Error, MergeOrder, MergeOutcome, Result, optional};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{client::ProjectClient, wire};

impl ProjectClient {
    pub async fn merge_now(&self, order: MergeOrder<'_>) -> Result<MergeOutcome> {
        let route = self.route(format!("merge_requests/{}/merge", order.iid));
        let answer = self.client.write::<Value>(Method::PUT, &route, body(order)).await;
        Ok(match (self.mr_as_sent(order.iid).await?, answer) {
            (Some(mr), _) if mr.state != "opened" => MergeOutcome::Ended(Box::new(mr.into())),
            (_, Err(error)) if error.is_outage() => return Err(error),
            (mr, Err(error)) => MergeOutcome::Refused(self.refusal(order, &error, mr)),
            (mr, Ok(answer)) => {
                let reason = answer["merge_error"].as_str().map(str::to_owned).or(mr.and_then(|mr| mr.merge_error));
                MergeOutcome::Refused(reason.unwrap_or("it gave no reason".into()))
            }
        })
    }

    pub async fn add_car(&self, order: MergeOrder<'_>) -> Result<MergeOutcome> {
        let route = self.route(format!("merge_trains/merge_requests/{}", order.iid));
        Ok(match self.client.write::<Value>(Method::POST, &route, body(order)).await {
            Err(error) if error.is_outage() => return Err(error),
            // A person may have put it there already.
            Err(error) if self.car(order.iid).await?.is_none() => {
                let reason = self.refusal(order, &error, self.mr_as_sent(order.iid).await?);
                MergeOutcome::Refused(format!("it was not let on the merge train: {reason}"))
            }
            _ => MergeOutcome::Queued,
        })
    }

    /// Its place on the merge train, if it has one.
    pub async fn car(&self, iid: u64) -> Result<Option<Car>> {
        let route = self.route(format!("merge_trains/merge_requests/{iid}"));
        Ok(optional(self.client.get::<wire::Car>(&route).await)?.map(Into::into))
    }

    /// GitLab's answer says little, and leaves the reason in the merge request.
    fn refusal(&self, order: MergeOrder, error: &Error, mr: Option<wire::MergeRequest>) -> String {
        let wire::MergeRequest { merge_error, detailed_merge_status: status, .. } = mr.unwrap_or_default();
        match (error.status, merge_error) {
            // On this route alone, it means a missing right and not a bad token.
            (Some(401), _) => {
                format!("{} may not merge into {}; allow Developers to merge there", self.me.username, order.target)
            }
            (Some(400 | 405), _) if !matches!(status.as_str(), "mergeable" | "") => {
                format!("it says {status} ({error})")
            }
            (Some(405 | 406 | 422), Some(reason)) => format!("{reason} ({error})"),
            _ => error.to_string(),
        }
    }
}

fn body(MergeOrder { sha, squash, .. }: MergeOrder) -> Value {
    if squash { json!({"sha": sha, "squash": true}) } else { json!({"sha": sha}) }
}
