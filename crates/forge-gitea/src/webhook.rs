//! Reading a webhook's delivery.

use pinard_forge::{Hint, Subject};
use pinard_forge_http::is_signed;
use pinard_types::{Delivery, ItemRef};
use serde_json::Value;

/// Gitea signs the body with the secret.
pub(crate) fn is_authentic(delivery: &Delivery, secret: &str) -> bool {
    delivery.headers.get("x-gitea-signature").is_some_and(|signature| is_signed(delivery, signature, secret))
}

pub(crate) fn hint(delivery: &Delivery) -> Option<Hint> {
    let event: Value = serde_json::from_slice(&delivery.body).ok()?;
    let number = |key: &str| event[key]["number"].as_u64();
    let subject = match (number("pull_request"), number("issue")) {
        (Some(number), _) => Subject::Item(ItemRef::Mr(number)),
        (None, Some(number)) if event["is_pull"] == true => Subject::Item(ItemRef::Mr(number)),
        (None, Some(number)) => Subject::Item(ItemRef::Issue(number)),
        // A commit's status, which Actions set too.
        (None, None) => Subject::Commit(event["sha"].as_str().filter(|_| event["context"].is_string())?.into()),
    };
    Some(Hint { project_id: event["repository"]["id"].as_u64()?, subject, sender: event["sender"]["id"].as_u64() })
}
