//! Project webhooks, for comments, issues, merge requests and pipelines. A delivery that fails is not repeated.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{Change, Event, Kind, github, observed::Observed, world::World};

const TIME_LIMIT: Duration = Duration::from_secs(10);

pub(crate) async fn deliver(world: Observed<World>) {
    world.until(|| world.read(|world| !world.webhooks.is_empty()).then_some(())).await;
    let Ok(client) = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(TIME_LIMIT).build() else {
        return;
    };
    if world.read(World::is_github) {
        return deliver_news(&world, &client).await;
    }
    for index in 0.. {
        let next = |world: &World| Some((world.history.get(index)?.clone(), world.webhooks.clone()));
        let (event, hooks) = world.until(|| world.read(next)).await;
        let Some((name, body)) = world.read(|world| payload(world, &event)) else { continue };
        for hook in hooks.into_iter().filter(|hook| hook.project == event.project && hook.since <= index) {
            tokio::spawn(
                client
                    .post(hook.url)
                    .header("x-gitlab-event", name)
                    .header("x-gitlab-token", hook.token)
                    .json(&body)
                    .send(),
            );
        }
    }
}

async fn deliver_news(world: &Observed<World>, client: &reqwest::Client) {
    for index in 0.. {
        let news = world.until(|| world.read(|world| world.github.news.get(index).cloned())).await;
        let Some((name, body)) = world.read(|world| github::webhooks::payload(world, &news)) else { continue };
        let (project, hooks) = world.read(|world| (world.projects[news.project].id, world.webhooks.clone()));
        let body = body.to_string();
        for hook in hooks.into_iter().filter(|hook| hook.project == project && hook.since <= index) {
            tokio::spawn(
                client
                    .post(hook.url)
                    .header("user-agent", "GitHub-Hookshot/simulated")
                    .header("content-type", "application/json")
                    .header("x-github-event", name)
                    .header("x-github-delivery", format!("00000000-0000-4000-8000-{index:012x}"))
                    .header("x-hub-signature-256", github::webhooks::signature(&hook.token, body.as_bytes()))
                    .body(body.clone())
                    .send(),
            );
        }
    }
}

/// The name of GitLab's event, and the main fields of its body. A system note fires nothing.
fn payload(world: &World, event: &Event) -> Option<(&'static str, Value)> {
    let project = world.projects.iter().position(|project| project.id == event.project)?;
    let user = |name: &String| world.users.get(name).map(|user| json!({"id": user.id, "username": name, "name": name}));
    let key = |kind| if kind == Kind::Issue { "issue" } else { "merge_request" };
    let item = |kind, iid| {
        let item = world.item(world.target(project, kind, iid)?);
        Some((json!({"iid": iid, "title": item.title, "description": item.description}), &item.assignees))
    };
    let of_item = |kind, iid| {
        let (attributes, assignees) = item(kind, iid)?;
        let assignees: Vec<_> = assignees.iter().filter_map(user).collect();
        let name = if kind == Kind::Issue { "Issue Hook" } else { "Merge Request Hook" };
        Some((name, json!({"object_kind": key(kind), "object_attributes": attributes, "assignees": assignees})))
    };
    let (name, mut body) = match &event.change {
        Change::NoteAdded { kind, iid, note_id, body, system: false, .. }
        | Change::NoteEdited { kind, iid, note_id, body } => {
            let note = json!({"id": note_id, "note": body});
            ("Note Hook", json!({"object_kind": "note", "object_attributes": note, key(*kind): item(*kind, *iid)?.0}))
        }
        Change::IssueOpened { iid, .. } => of_item(Kind::Issue, *iid)?,
        Change::MrOpened { iid, .. }
        | Change::Approved { iid, .. }
        | Change::Unapproved { iid, .. }
        | Change::Merged { iid, .. } => of_item(Kind::MergeRequest, *iid)?,
        Change::Edited { kind, iid, .. }
        | Change::Assigned { kind, iid, .. }
        | Change::Labelled { kind, iid, .. }
        | Change::StateChanged { kind, iid, .. } => of_item(*kind, *iid)?,
        Change::Pipeline { id, ref_name, sha, status, .. } => {
            let pipeline = json!({"id": id, "ref": ref_name, "sha": sha, "status": status});
            let iid = ref_name.strip_prefix("refs/merge-requests/").and_then(|it| it.split('/').next()?.parse().ok());
            let mr = iid.and_then(|iid| Some(item(Kind::MergeRequest, iid)?.0));
            ("Pipeline Hook", json!({"object_kind": "pipeline", "object_attributes": pipeline, "merge_request": mr}))
        }
        _ => return None,
    };
    body["user"] = json!(user(&event.actor));
    body["project"] = json!({"id": event.project, "path_with_namespace": world.projects[project].path});
    Some((name, body))
}
