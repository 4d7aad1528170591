//! The bodies of GitHub's webhooks. They show their subject as it is when they are sent.

use hmac::{Hmac, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use super::views::{self, with};
use crate::Kind;
use crate::world::{
    Target, World,
    github::news::{News, Subject},
    timeline::Happening,
};

/// The value of `X-Hub-Signature-256`.
pub(crate) fn signature(secret: &str, body: &[u8]) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).map(|mac| mac.chain_update(body).finalize());
    format!("sha256={}", mac.map(|mac| hex::encode(mac.into_bytes())).unwrap_or_default())
}

/// The event's name and its body.
pub(crate) fn payload(world: &World, news: &News) -> Option<(&'static str, Value)> {
    let (project, state) = (news.project, &world.projects[news.project]);
    let (name, mut body) = match &news.subject {
        Subject::Item(target, what) => of_item(world, *target, what.as_ref()),
        Subject::Comment(target, note) if note.threaded => {
            let comment = views::review_comment(world, *target, note);
            ("pull_request_review_comment", json!({ "comment": comment, "pull_request": views::pull(world, *target) }))
        }
        Subject::Comment(target, note) => {
            let comment = views::comment(world, *target, note);
            ("issue_comment", json!({ "issue": views::issue(world, *target), "comment": comment }))
        }
        Subject::Review(target, id) => {
            let found = world.find_review(*target, *id)?;
            // Only here is the state in lower case.
            let state = json!({ "state": found.verdict.name().to_lowercase() });
            let review = with(views::review(world, *target, found), state);
            ("pull_request_review", json!({ "review": review, "pull_request": views::pull(world, *target) }))
        }
        Subject::Status(index) => ("status", of_status(world, project, *index)?),
        Subject::CheckRun(index) => {
            ("check_run", json!({ "check_run": views::app_check_run(world, project, state.check_runs.get(*index)?) }))
        }
        Subject::Job(at) => ("check_run", json!({ "check_run": views::job_check_run(world, *at) })),
        Subject::Run(at) => {
            let workflow = world.pipeline(*at).workflow.as_ref()?;
            let workflow = views::workflow(world, project, &workflow.path, &workflow.name);
            ("workflow_run", json!({ "workflow_run": views::run(world, *at), "workflow": workflow }))
        }
    };
    if !news.action.is_empty() {
        body["action"] = news.action.into();
    }
    (body["repository"], body["sender"]) = (views::repository(world, project), views::user(world, &news.sender));
    Some((name, body))
}

fn of_item(world: &World, target: Target, what: Option<&Happening>) -> (&'static str, Value) {
    let details = match what {
        Some(Happening::Assigned(user) | Happening::Unassigned(user)) => {
            json!({ "assignee": views::user(world, user) })
        }
        Some(Happening::Labeled(name) | Happening::Unlabeled(name)) => {
            json!({ "label": views::label(world, target.project, name) })
        }
        Some(Happening::ReviewRequested(user) | Happening::ReviewRequestRemoved(user)) => {
            json!({ "requested_reviewer": views::user(world, user) })
        }
        Some(Happening::Renamed { from, .. }) => json!({ "changes": { "title": { "from": from } } }),
        Some(Happening::Dequeued { reason, .. }) => json!({ "reason": reason.to_uppercase() }),
        _ => json!({}),
    };
    match target.kind {
        Kind::Issue => ("issues", with(details, json!({ "issue": views::issue(world, target) }))),
        Kind::MergeRequest => {
            let pull = views::full_pull(world, target);
            ("pull_request", with(details, json!({ "number": target.iid, "pull_request": pull })))
        }
    }
}

/// It names no pull request, only the branches whose tip has the status.
fn of_status(world: &World, project: usize, index: usize) -> Option<Value> {
    let state = &world.projects[project];
    let status = state.statuses.get(index)?;
    let commit = views::commit(world, project, &state.repo.log(&["-1", &status.sha]).ok()?.pop()?);
    let branch = |(name, _): (&String, _)| {
        let tip = json!({ "sha": status.sha, "url": commit["url"] });
        json!({ "name": name, "commit": tip, "protected": world.is_protected(project, name) })
    };
    let branches: Value = state.branches.iter().filter(|(_, tip)| **tip == status.sha).map(branch).collect();
    let more = json!({ "sha": status.sha, "name": state.path, "commit": commit, "branches": branches });
    Some(with(views::status(world, project, status), more))
}
