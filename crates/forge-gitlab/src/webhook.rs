//! Reading a webhook's delivery.

use pinard_forge::{Hint, Subject};
use pinard_types::{Delivery, ItemRef};
use serde_json::Value;
use subtle::ConstantTimeEq;

/// GitLab sends the secret itself.
pub(crate) fn is_authentic(delivery: &Delivery, secret: &str) -> bool {
    delivery.headers.get("x-gitlab-token").is_some_and(|token| token.as_bytes().ct_eq(secret.as_bytes()).into())
}

pub(crate) fn hint(delivery: &Delivery) -> Option<Hint> {
    let event: Value = serde_json::from_slice(&delivery.body).ok()?;
    let iid = |key: &str| event[key]["iid"].as_u64();
    let of_an_mr = iid("merge_request").map(|iid| Subject::Item(ItemRef::Mr(iid)));
    let mut sender = event["user"]["id"].as_u64();
    let subject = match event["object_kind"].as_str()? {
        "issue" | "work_item" => Subject::Item(ItemRef::Issue(iid("object_attributes")?)),
        "merge_request" => Subject::Item(ItemRef::Mr(iid("object_attributes")?)),
        "note" => of_an_mr.or(iid("issue").map(|iid| Subject::Item(ItemRef::Issue(iid))))?,
        "pipeline" => {
            // Its user has only started it. One for merged results runs on a commit that is no head.
            sender = None;
            of_an_mr.or(event["object_attributes"]["sha"].as_str().map(|sha| Subject::Commit(sha.into())))?
        }
        _ => return None,
    };
    Some(Hint { project_id: event["project"]["id"].as_u64()?, subject, sender })
}
