//! Reading a webhook's delivery.

use pinard_forge::{Hint, Subject};
use pinard_forge_http::is_signed;
use pinard_types::{Delivery, ItemRef};
use serde_json::Value;

/// GitHub signs the body with the secret.
pub(crate) fn is_authentic(delivery: &Delivery, secret: &str) -> bool {
    let signature = delivery.headers.get("x-hub-signature-256").and_then(|it| it.strip_prefix("sha256="));
    signature.is_some_and(|signature| is_signed(delivery, signature, secret))
}

pub(crate) fn hint(delivery: &Delivery) -> Option<Hint> {
    // A new webhook's content type is a form.
    let form = url::form_urlencoded::parse(&delivery.body).next().filter(|(name, _)| name == "payload");
    let event: Value =
        serde_json::from_slice(form.as_ref().map_or(&delivery.body[..], |(_, json)| json.as_bytes())).ok()?;
    let number = |key: &str| event[key]["number"].as_u64();
    let subject = match (number("pull_request"), number("issue")) {
        (Some(number), _) => Subject::Item(ItemRef::Mr(number)),
        (None, Some(number)) if event["issue"]["pull_request"].is_object() => Subject::Item(ItemRef::Mr(number)),
        (None, Some(number)) => Subject::Item(ItemRef::Issue(number)),
        (None, None) => {
            let of_a_run =
                ["workflow_run", "check_run", "check_suite"].iter().find_map(|it| event[it]["head_sha"].as_str());
            Subject::Commit(of_a_run.or(event["sha"].as_str().filter(|_| event["context"].is_string()))?.into())
        }
    };
    Some(Hint { project_id: event["repository"]["id"].as_u64()?, subject, sender: event["sender"]["id"].as_u64() })
}
