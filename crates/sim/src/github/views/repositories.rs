//! Repositories, commits and rules.

use serde_json::{Value, json};

use super::{accounts::user, links, repo_url, time, with};
use crate::git::FileDiff;
use crate::github::node_id::{encode, number_for};
use crate::world::World;
use crate::{Commit, Role, Rule, State};

const REPOSITORY_LINKS: [(&str, &str); 36] = [
    ("archive", "{archive_format}{/ref}"),
    ("assignees", "assignees{/user}"),
    ("blobs", "git/blobs{/sha}"),
    ("branches", "branches{/branch}"),
    ("collaborators", "collaborators{/collaborator}"),
    ("comments", "comments{/number}"),
    ("commits", "commits{/sha}"),
    ("compare", "compare/{base}...{head}"),
    ("contents", "contents/{+path}"),
    ("contributors", "contributors"),
    ("deployments", "deployments"),
    ("downloads", "downloads"),
    ("events", "events"),
    ("forks", "forks"),
    ("git_commits", "git/commits{/sha}"),
    ("git_refs", "git/refs{/sha}"),
    ("git_tags", "git/tags{/sha}"),
    ("hooks", "hooks"),
    ("issue_comment", "issues/comments{/number}"),
    ("issue_events", "issues/events{/number}"),
    ("issues", "issues{/number}"),
    ("keys", "keys{/key_id}"),
    ("labels", "labels{/name}"),
    ("languages", "languages"),
    ("merges", "merges"),
    ("milestones", "milestones{/number}"),
    ("notifications", "notifications{?since,all,participating}"),
    ("pulls", "pulls{/number}"),
    ("releases", "releases{/id}"),
    ("stargazers", "stargazers"),
    ("statuses", "statuses/{sha}"),
    ("subscribers", "subscribers"),
    ("subscription", "subscription"),
    ("tags", "tags"),
    ("teams", "teams"),
    ("trees", "git/trees{/sha}"),
];

pub(in crate::github) fn minimal_repository(world: &World, project: usize) -> Value {
    let (state, url) = (&world.projects[project], repo_url(world, project));
    let own = json!({
        "id": state.id, "node_id": encode("R", &[state.id]), "name": state.name(), "full_name": state.path,
        "private": !world.is_public(project), "owner": user(world, state.owner()), "description": null,
        "fork": state.forked_from.is_some(), "html_url": world.project_url(project), "url": url,
    });
    with(own, links(&url, &REPOSITORY_LINKS))
}

pub(in crate::github) fn repository(world: &World, project: usize) -> Value {
    let (state, created) = (&world.projects[project], time(world.projects[project].created_at));
    let open = state.issues.iter().filter(|it| it.state == State::Opened).count() + world.open_mrs(project).len();
    let forks = world.projects.iter().filter(|other| other.forked_from == Some(project)).count();
    let addresses = json!({
        "git_url": format!("git://127.0.0.1/{}.git", state.path), "svn_url": world.project_url(project),
        "ssh_url": format!("{}{}.git", world.ssh_clone_root, state.path), "clone_url": world.http_clone_url(project),
        "mirror_url": null, "homepage": null, "language": null, "license": null,
        "created_at": created, "updated_at": created, "pushed_at": time(state.pushed_at),
    });
    let facts = json!({
        "default_branch": state.settings.default_branch, "visibility": state.settings.visibility,
        "archived": state.settings.archived, "disabled": false, "has_issues": true, "has_projects": false,
        "has_wiki": false, "has_pages": false, "has_downloads": false, "has_discussions": false,
        "forks": forks, "forks_count": forks, "open_issues": open, "open_issues_count": open,
        "stargazers_count": 0, "watchers": 0, "watchers_count": 0, "size": 0,
    });
    with(with(minimal_repository(world, project), addresses), facts)
}

pub(in crate::github) fn permissions(role: Option<Role>, reads: bool) -> Value {
    json!({
        "admin": role >= Some(Role::Owner), "maintain": role >= Some(Role::Maintainer),
        "push": role >= Some(Role::Developer), "triage": role >= Some(Role::Planner), "pull": reads,
    })
}

/// As the git database shows it.
pub(in crate::github) fn git_commit(world: &World, project: usize, commit: &Commit) -> Value {
    let (url, page, sha) = (repo_url(world, project), world.project_url(project), &commit.sha);
    let parent = |sha: &String| {
        json!({
            "sha": sha, "url": format!("{url}/git/commits/{sha}"), "html_url": format!("{page}/commit/{sha}"),
        })
    };
    let is_signed = world.projects[project].repo.is_signed(sha);
    let more = json!({
        "node_id": encode("C", &[number_for(sha)]), "message": commit.message.trim_end(),
        "author": { "name": commit.author_name, "email": commit.author_email, "date": time(commit.authored_at) },
        "committer": {
            "name": commit.committer_name, "email": commit.committer_email, "date": time(commit.committed_at),
        },
        "tree": { "sha": commit.tree, "url": format!("{url}/git/trees/{}", commit.tree) },
        "parents": commit.parents.iter().map(parent).collect::<Value>(),
        "verification": {
            "verified": is_signed, "reason": if is_signed { "valid" } else { "unsigned" },
            "signature": null, "payload": null, "verified_at": null,
        },
    });
    with(parent(sha), more)
}

/// Its author is whoever has its address, which anybody can put there.
pub(in crate::github) fn commit(world: &World, project: usize, commit: &Commit) -> Value {
    let (git, url) =
        (git_commit(world, project, commit), format!("{}/commits/{}", repo_url(world, project), commit.sha));
    let account = |email: &str| {
        let (local, host) = email.split_once('@')?;
        let name = local.rsplit('+').next().filter(|_| host == "example.com" || host.starts_with("users.noreply."))?;
        Some(user(world, &world.user_named(name)?.username))
    };
    let inner =
        ["url", "author", "committer", "message", "tree", "verification"].map(|key| (key.into(), git[key].clone()));
    json!({
        "sha": commit.sha, "node_id": git["node_id"], "url": url, "html_url": git["html_url"],
        "comments_url": format!("{url}/comments"), "parents": git["parents"],
        "commit": with(Value::Object(inner.into_iter().collect()), json!({ "comment_count": 0 })),
        "author": account(&commit.author_email), "committer": account(&commit.committer_email),
    })
}

pub(in crate::github) fn simple_commit(commit: &Commit) -> Value {
    json!({
        "id": commit.sha, "tree_id": commit.tree, "message": commit.message.trim_end(),
        "timestamp": time(commit.committed_at), "author": { "name": commit.author_name, "email": commit.author_email },
        "committer": { "name": commit.committer_name, "email": commit.committer_email },
    })
}

pub(in crate::github) fn file(world: &World, project: usize, commit: &str, file: &FileDiff) -> Value {
    let (page, path, added, deleted) = (world.project_url(project), &file.path, file.count('+'), file.count('-'));
    let status = match file.status {
        'A' => "added",
        'D' => "removed",
        'R' => "renamed",
        'T' => "changed",
        _ => "modified",
    };
    let mut json = json!({
        "sha": file.blob, "filename": path, "status": status, "additions": added, "deletions": deleted,
        "changes": added + deleted, "blob_url": format!("{page}/blob/{commit}/{path}"),
        "raw_url": format!("{page}/raw/{commit}/{path}"),
        "contents_url": format!("{}/contents/{path}?ref={commit}", repo_url(world, project)),
    });
    if !file.patch.is_empty() {
        json["patch"] = file.patch.as_str().into();
    }
    if let Some(previous) = &file.previous_path {
        json["previous_filename"] = previous.as_str().into();
    }
    json
}

pub(in crate::github) fn rule(rule: &Rule) -> Value {
    let (kind, parameters) = match rule {
        Rule::Creation => ("creation", None),
        Rule::Update => ("update", None),
        Rule::Deletion => ("deletion", None),
        Rule::NonFastForward => ("non_fast_forward", None),
        Rule::RequiredLinearHistory => ("required_linear_history", None),
        Rule::RequiredSignatures => ("required_signatures", None),
        Rule::PullRequest(rule) => {
            ("pull_request", Some(with(json!(rule), json!({ "require_code_owner_review": false }))))
        }
        Rule::RequiredStatusChecks { contexts, strict } => {
            let checks: Value = contexts.iter().map(|context| json!({ "context": context })).collect();
            let parameters =
                json!({ "strict_required_status_checks_policy": strict, "required_status_checks": checks });
            ("required_status_checks", Some(parameters))
        }
        Rule::MergeQueue(strategy) => {
            let parameters = json!({
                "merge_method": strategy.name().to_uppercase(), "grouping_strategy": "ALLGREEN",
                "max_entries_to_build": 100, "min_entries_to_merge": 1, "max_entries_to_merge": 1,
                "min_entries_to_merge_wait_minutes": 0, "check_response_timeout_minutes": 360,
            });
            ("merge_queue", Some(parameters))
        }
    };
    parameters.map_or_else(|| json!({ "type": kind }), |parameters| json!({ "type": kind, "parameters": parameters }))
}
