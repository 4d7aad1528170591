//! Pull requests, reviews and review comments.

use serde_json::{Map, Value, json};

use super::accounts::{association, user, users};
use super::issues::{item, note, page_url};
use super::{repo_url, repositories::repository, time, with};
use crate::github::node_id;
use crate::world::{Target, World, records::Check};
use crate::{Note, Review, State};

fn pull_url(world: &World, target: Target) -> String {
    format!("{}/pulls/{}", repo_url(world, target.project), target.iid)
}

/// The base's tip when the diff was last made, which lags behind the branch.
pub(in crate::github) fn base_sha(world: &World, target: Target) -> &str {
    world.mr(target).versions.last().map_or("", |version| &version.start_sha)
}

/// As a list shows it. While it is open, `merge_commit_sha` is a test merge that is on no branch.
pub(in crate::github) fn pull(world: &World, target: Target) -> Value {
    let (mr, url, page) = (world.mr(target), pull_url(world, target), page_url(world, target));
    let (repo, head) = (repo_url(world, target.project), mr.sha.as_deref().unwrap_or_default());
    let side = |project: usize, branch: &str, sha: &str| {
        let owner = world.projects[project].owner();
        json!({
            "label": format!("{owner}:{branch}"), "ref": branch, "sha": sha, "user": user(world, owner),
            "repo": repository(world, project),
        })
    };
    let auto_merge = mr.auto_merge.as_ref().map(|(name, options)| {
        json!({
            "enabled_by": user(world, name), "merge_method": options.strategy,
            "commit_title": options.title.as_ref().unwrap_or(&mr.title),
            "commit_message": options.merge_commit_message.as_deref().unwrap_or_default(),
        })
    });
    let mut own = json!({
        "url": url, "diff_url": format!("{page}.diff"), "patch_url": format!("{page}.patch"),
        "head": side(mr.fork.unwrap_or(target.project), &mr.source_branch, head),
        "base": side(target.project, &mr.target_branch, base_sha(world, target)),
        "draft": mr.is_draft(), "merged_at": time(mr.merged_at), "auto_merge": auto_merge,
        "merge_commit_sha": mr.merge_commit_sha.as_ref().or(mr.test_merge.as_ref().map(|(_, commit)| commit)),
        "requested_reviewers": users(world, world.requested_reviewers(target)), "requested_teams": [],
    });
    let mut links = Map::from_iter([("self".into(), json!({ "href": url })), ("html".into(), json!({ "href": page }))]);
    for (name, address) in [
        ("issue", format!("{repo}/issues/{}", mr.iid)),
        ("comments", format!("{repo}/issues/{}/comments", mr.iid)),
        ("review_comments", format!("{url}/comments")),
        ("review_comment", format!("{repo}/pulls/comments{{/number}}")),
        ("commits", format!("{url}/commits")),
        ("statuses", format!("{repo}/statuses/{head}")),
    ] {
        links.insert(name.into(), json!({ "href": address }));
        own[format!("{name}_url")] = address.into();
    }
    own["_links"] = links.into();
    with(item(world, target), own)
}

/// `None` until it has been worked out, and once the pull request is merged.
pub(in crate::github) fn mergeable(world: &World, target: Target) -> Option<bool> {
    match world.mr(target).check {
        _ if world.mr(target).state == State::Merged => None,
        Check::Unchecked | Check::Checking => None,
        Check::Conflict | Check::Empty => Some(false),
        Check::Behind | Check::UpToDate => Some(true),
    }
}

pub(in crate::github) fn changed_lines(world: &World, target: Target, sign: char) -> usize {
    world.mr(target).versions.last().into_iter().flat_map(|version| &version.files).map(|file| file.count(sign)).sum()
}

pub(in crate::github) fn full_pull(world: &World, target: Target) -> Value {
    let (mr, version) = (world.mr(target), world.mr(target).versions.last());
    let count = |on_diff| mr.notes.iter().filter(|note| note.threaded == on_diff).count();
    let more = json!({
        "merged": mr.state == State::Merged, "merged_by": mr.merged_by.as_ref().map(|name| user(world, name)),
        "mergeable": mergeable(world, target), "mergeable_state": world.mergeable_state(target),
        "comments": count(false), "review_comments": count(true), "maintainer_can_modify": false,
        "commits": version.map_or(0, |it| it.commits.len()), "changed_files": version.map_or(0, |it| it.files.len()),
        "additions": changed_lines(world, target, '+'), "deletions": changed_lines(world, target, '-'),
    });
    with(pull(world, target), more)
}

/// The open pull requests of a commit's branch, as runs and checks show them. Those from forks are never among them.
pub(super) fn minimal_pulls(world: &World, project: usize, is_its: impl Fn(&crate::MergeRequest) -> bool) -> Value {
    let state = &world.projects[project];
    let repo = json!({ "id": state.id, "url": repo_url(world, project), "name": state.name() });
    let pull = |target| {
        let mr = world.mr(target);
        json!({
            "id": mr.id, "number": mr.iid, "url": pull_url(world, target),
            "head": { "ref": mr.source_branch, "sha": mr.sha, "repo": repo },
            "base": { "ref": mr.target_branch, "sha": base_sha(world, target), "repo": repo },
        })
    };
    let open = world.open_mrs(project).into_iter();
    open.filter(|target| world.mr(*target).fork.is_none() && is_its(world.mr(*target))).map(pull).collect()
}

pub(in crate::github) fn review_url(world: &World, target: Target, review: &Review) -> String {
    format!("{}#pullrequestreview-{}", page_url(world, target), review.text.id)
}

pub(in crate::github) fn review(world: &World, target: Target, review: &Review) -> Value {
    let (text, pull, page) = (&review.text, pull_url(world, target), review_url(world, target, review));
    json!({
        "id": text.id, "node_id": node_id::within(world, "PRR", target, text.id), "user": user(world, &text.author),
        "body": text.body, "state": review.verdict.name(), "commit_id": review.commit,
        "submitted_at": time(text.created_at), "html_url": page, "pull_request_url": pull,
        "author_association": association(world, &text.author, target.project),
        "_links": { "html": { "href": page }, "pull_request": { "href": pull } },
    })
}

/// The comment that a reply's thread begins with.
pub(in crate::github) fn parent_of<'a>(world: &'a World, target: Target, reply: &Note) -> Option<&'a Note> {
    world.item(target).notes.iter().find(|note| note.discussion_id == reply.discussion_id && note.id < reply.id)
}

/// An outdated one has no `line`.
pub(in crate::github) fn review_comment(world: &World, target: Target, comment: &Note) -> Value {
    let (at, pull, base) =
        (comment.anchor.clone().unwrap_or_default(), pull_url(world, target), note(world, target, comment));
    let url = format!("{}/pulls/comments/{}", repo_url(world, target.project), comment.id);
    let mut own = json!({
        "url": url, "pull_request_review_id": at.review, "pull_request_url": pull, "diff_hunk": at.hunk,
        "path": at.path, "commit_id": at.commit, "original_commit_id": at.original_commit, "side": at.side(),
        "line": at.line, "original_line": at.original_line, "original_position": at.position,
        "start_line": at.start_of(at.line), "original_start_line": at.start_of(at.original_line),
        "subject_type": if at.original_line.is_some() { "line" } else { "file" },
        "_links": { "self": { "href": url }, "html": { "href": base["html_url"] }, "pull_request": { "href": pull } },
    });
    // The description does not allow these two to be null.
    if let Some(fields) = own.as_object_mut() {
        fields.retain(|name, value| !value.is_null() || !["line", "original_line"].contains(&name.as_str()));
    }
    if let Some(parent) = parent_of(world, target, comment) {
        own["in_reply_to_id"] = parent.id.into();
    }
    with(base, own)
}
