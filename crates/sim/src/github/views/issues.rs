//! Issues, labels and comments.

use serde_json::{Value, json};

use super::accounts::{app, association, user, users};
use super::{links, repo_url, time, with};
use crate::github::node_id::{self, encode};
use crate::world::{Target, World};
use crate::{Kind, Note, State};

pub(in crate::github) fn page_url(world: &World, target: Target) -> String {
    let folder = if target.kind == Kind::Issue { "issues" } else { "pull" };
    format!("{}/{folder}/{}", world.project_url(target.project), target.iid)
}

pub(in crate::github) fn label(world: &World, project: usize, name: &str) -> Value {
    let id = world.projects[project].label_ids.get(name).copied().unwrap_or_default();
    let encoded = percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
    json!({
        "id": id, "node_id": encode("LA", &[id]), "url": format!("{}/labels/{encoded}", repo_url(world, project)),
        "name": name, "color": "ededed", "default": false, "description": "", "archived_at": null, "archived_by": null,
    })
}

pub(in crate::github) fn labels(world: &World, target: Target) -> Value {
    world.item(target).labels.iter().map(|name| label(world, target.project, name)).collect()
}

/// What an issue and a pull request have in common. An empty body is null.
pub(super) fn item(world: &World, target: Target) -> Value {
    let item = world.item(target);
    json!({
        "id": item.id, "node_id": node_id::of_item(world, target), "number": item.iid,
        "html_url": page_url(world, target), "title": item.title,
        "body": Some(&item.description).filter(|body| !body.is_empty()), "user": user(world, &item.author),
        "state": if item.state == State::Opened { "open" } else { "closed" }, "locked": item.discussion_locked,
        "labels": labels(world, target), "assignee": item.assignees.first().map(|name| user(world, name)),
        "assignees": users(world, &item.assignees), "milestone": null, "active_lock_reason": null,
        "created_at": time(item.created_at), "updated_at": time(item.updated_at), "closed_at": time(item.closed_at),
        "author_association": association(world, &item.author, target.project),
    })
}

/// A pull request is an issue too, with the key `pull_request`.
pub(in crate::github) fn issue(world: &World, target: Target) -> Value {
    let (stored, repository, page) = (world.item(target), repo_url(world, target.project), page_url(world, target));
    let url = format!("{repository}/issues/{}", target.iid);
    let mut own = json!({
        "url": url, "repository_url": repository, "state_reason": stored.state_reason,
        "comments": stored.notes.iter().filter(|note| !note.threaded).count(),
        "closed_by": stored.closed_by.as_ref().map(|name| user(world, name)),
        "performed_via_github_app": world.app_of(&stored.author).map(|it| app(world, it)),
    });
    if target.kind == Kind::MergeRequest {
        own["draft"] = world.mr(target).is_draft().into();
        own["pull_request"] = json!({
            "url": format!("{repository}/pulls/{}", target.iid), "html_url": page, "diff_url": format!("{page}.diff"),
            "patch_url": format!("{page}.patch"), "merged_at": time(world.mr(target).merged_at),
        });
    }
    let paths = [("labels", "labels{/name}"), ("comments", "comments"), ("events", "events")];
    with(with(item(world, target), own), links(&url, &paths))
}

pub(in crate::github) fn comment_url(world: &World, target: Target, note: &Note) -> String {
    format!("{}#{}{}", page_url(world, target), if note.threaded { "discussion_r" } else { "issuecomment-" }, note.id)
}

/// What both kinds of comment have. Neither names its editor.
pub(super) fn note(world: &World, target: Target, note: &Note) -> Value {
    json!({
        "id": note.id, "node_id": node_id::of_comment(world, target, note), "body": note.body,
        "user": user(world, &note.author), "html_url": comment_url(world, target, note),
        "created_at": time(note.created_at), "updated_at": time(note.updated_at),
        "author_association": association(world, &note.author, target.project),
    })
}

pub(in crate::github) fn comment(world: &World, target: Target, comment: &Note) -> Value {
    let issues = format!("{}/issues", repo_url(world, target.project));
    let own = json!({
        "url": format!("{issues}/comments/{}", comment.id), "issue_url": format!("{issues}/{}", target.iid),
        "performed_via_github_app": world.app_of(&comment.author).map(|it| app(world, it)),
    });
    with(note(world, target, comment), own)
}
