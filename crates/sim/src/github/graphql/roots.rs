//! Where a query starts: nodes by their ids, accounts, repositories and commits.

use serde_json::Value;

use super::{Data, Execution, Object, Resolved, account, document::Field, leaf, optional, record, refused};
use crate::github::node_id::{self, encode};
use crate::github::views::{self, time};
use crate::world::Target;
use crate::{Access, Kind, MergeStrategy, Resource, Role, State};

/// Whether an argument that takes one value or a list is absent, or has this one.
pub(super) fn admits(wanted: &Value, value: &str) -> bool {
    wanted.is_null() || wanted == value || wanted.as_array().is_some_and(|list| list.iter().any(|it| it == value))
}

pub(super) fn state_name(state: State) -> &'static str {
    match state {
        State::Opened => "OPEN",
        State::Closed => "CLOSED",
        State::Merged => "MERGED",
    }
}

impl Execution<'_> {
    pub fn query_field(&mut self, field: &Field) -> Resolved {
        let text = |name: &str| field.arguments[name].as_str().unwrap_or_default();
        Some(match field.name.as_str() {
            "viewer" => {
                let (name, (id, _)) = (&self.token.user, views::account(self.world, &self.token.user));
                // An App's viewer is a user, and only here does its login keep the suffix.
                let fields = [("login", leaf(name)), ("id", leaf(encode("U", &[id]))), ("databaseId", leaf(id))];
                if self.token.is_installation() { record("User", fields) } else { account(name) }
            }
            "node" => self.node(text("id")),
            "nodes" => {
                let ids = field.arguments["ids"].as_array()?;
                Data::List(ids.iter().map(|id| self.node(id.as_str().unwrap_or_default())).collect())
            }
            "repository" => {
                let path = format!("{}/{}", text("owner"), text("name"));
                let project = self.world.project_by_path(&path).or_else(|| self.world.project_by_old_path(&path));
                match project.filter(|project| self.world.token_sees(self.token, *project)) {
                    Some(project) => Data::Object(Object::Repository(project)),
                    None => refused("NOT_FOUND", format!("Could not resolve to a Repository with the name '{path}'.")),
                }
            }
            "rateLimit" => {
                let budget = *self.world.budget(&self.token.user, Resource::GraphQl);
                let counts = [
                    ("cost", self.cost),
                    ("limit", budget.limit),
                    ("remaining", budget.remaining()),
                    ("used", budget.used),
                ];
                let counts = counts.map(|(name, count)| (name, leaf(count)));
                record("RateLimit", [&counts[..], &[("resetAt", leaf(time(budget.reset)))]].concat())
            }
            _ => return None,
        })
    }

    pub fn allows(&self, target: Target, access: Access) -> bool {
        let permission = if target.kind == Kind::Issue { "issues" } else { "pull_requests" };
        self.world.token_allows(self.token, target.project, permission, access)
    }

    pub fn forbidden(&self) -> Data {
        refused("FORBIDDEN", self.token.not_accessible().text())
    }

    pub fn node(&self, id: &str) -> Data {
        let find = || {
            let (prefix, parts) = node_id::decode(id)?;
            let first = *parts.first()?;
            if ["U", "B"].contains(&prefix) {
                return Some(account(&self.world.user_with_id(first)?.username));
            }
            let project = self.world.projects.iter().position(|project| project.id == first);
            let project = project.filter(|project| self.world.token_sees(self.token, *project))?;
            if prefix == "R" {
                return Some(Data::Object(Object::Repository(project)));
            }
            let target =
                self.world.numbered(project, *parts.get(1)?).filter(|it| self.world.item(*it).moved_to_id.is_none())?;
            let note = |threaded| {
                self.world.item(target).notes.iter().find(|it| Some(&it.id) == parts.get(2) && it.threaded == threaded)
            };
            let object = match prefix {
                "I" | "PR" => Object::Item(target),
                "IC" => Object::Comment(target, note(false)?.id),
                "PRRC" => Object::ReviewComment(target, note(true)?.id),
                "PRRT" => Object::Thread(target, note(true)?.id),
                "PRR" if target.kind == Kind::MergeRequest => {
                    Object::Review(target, self.world.find_review(target, *parts.get(2)?)?.text.id)
                }
                _ => return None,
            };
            Some(if self.allows(target, Access::Read) { Data::Object(object) } else { self.forbidden() })
        };
        find().unwrap_or_else(|| {
            refused("NOT_FOUND", format!("Could not resolve to a node with the global id of '{id}'"))
        })
    }

    /// An App's login has no `[bot]` here, so only `__typename` tells it from a user of the same name.
    pub fn account_field(&self, name: &str, field: &Field) -> Resolved {
        let rest = views::user(self.world, name);
        Some(match field.name.as_str() {
            "login" => leaf(name.trim_end_matches("[bot]")),
            "id" => leaf(&rest["node_id"]),
            "databaseId" => leaf(&rest["id"]),
            "url" => leaf(&rest["html_url"]),
            "name" => leaf(()),
            _ => return None,
        })
    }

    pub fn repository_field(&self, project: usize, field: &Field) -> Resolved {
        let (state, settings) = (&self.world.projects[project], &self.world.projects[project].settings);
        let allows = |strategy| leaf(settings.github.merge_strategies.contains(&strategy));
        Some(match field.name.as_str() {
            "id" => leaf(encode("R", &[state.id])),
            "databaseId" => leaf(state.id),
            "name" => leaf(state.name()),
            "nameWithOwner" => leaf(&state.path),
            "owner" => Data::Object(Object::Account(state.owner().into())),
            "url" => leaf(self.world.project_url(project)),
            "description" => leaf(()),
            "isPrivate" => leaf(!self.world.is_public(project)),
            "isArchived" => leaf(settings.archived),
            "isFork" => leaf(state.forked_from.is_some()),
            "parent" => optional(state.forked_from.map(Object::Repository)),
            "hasIssuesEnabled" => leaf(true),
            "mergeCommitAllowed" => allows(MergeStrategy::Merge),
            "squashMergeAllowed" => allows(MergeStrategy::Squash),
            "rebaseMergeAllowed" => allows(MergeStrategy::Rebase),
            "autoMergeAllowed" => leaf(settings.github.allow_auto_merge),
            "deleteBranchOnMerge" => leaf(settings.github.delete_branch_on_merge),
            "defaultBranchRef" => self.branch(project, &settings.default_branch),
            "viewerPermission" => leaf(match self.world.role(&self.token.user, project) {
                _ if self.token.is_installation() => None,
                Some(Role::Owner) => Some("ADMIN"),
                Some(Role::Maintainer) => Some("MAINTAIN"),
                Some(Role::Developer) => Some("WRITE"),
                Some(Role::Reporter | Role::Planner) => Some("TRIAGE"),
                _ => Some("READ"),
            }),
            "issue" => self.numbered(project, field, Some(Kind::Issue), "an Issue"),
            "pullRequest" => self.numbered(project, field, Some(Kind::MergeRequest), "a PullRequest"),
            "issueOrPullRequest" => self.numbered(project, field, None, "an issue or pull request"),
            "issues" => self.list(project, Kind::Issue, field),
            "pullRequests" => self.list(project, Kind::MergeRequest, field),
            _ => return None,
        })
    }

    pub fn branch(&self, project: usize, name: &str) -> Data {
        self.world.projects[project].branches.get(name).map_or(leaf(()), |tip| {
            let target = Data::Object(Object::Commit(project, tip.clone()));
            record("Ref", [("name", leaf(name)), ("prefix", leaf("refs/heads/")), ("target", target)])
        })
    }

    fn numbered(&self, project: usize, field: &Field, kind: Option<Kind>, noun: &str) -> Data {
        let number = &field.arguments["number"];
        let found = number.as_u64().and_then(|number| self.world.numbered(project, number));
        match found.filter(|it| kind.is_none_or(|kind| it.kind == kind) && self.world.item(*it).moved_to_id.is_none()) {
            Some(target) if self.allows(target, Access::Read) => Data::Object(Object::Item(target)),
            Some(_) => self.forbidden(),
            None => refused("NOT_FOUND", format!("Could not resolve to {noun} with the number of {number}.")),
        }
    }

    fn list(&self, project: usize, kind: Kind, field: &Field) -> Data {
        let (arguments, filters) = (&field.arguments, &field.arguments["filterBy"]);
        let any = |wanted: &Value, names: &[String]| wanted.is_null() || names.iter().any(|name| admits(wanted, name));
        let mut items = self.world.items(project);
        items.retain(|target| {
            let item = self.world.item(*target);
            target.kind == kind
                && self.allows(*target, Access::Read)
                && [arguments, filters]
                    .iter()
                    .all(|it| admits(&it["states"], state_name(item.state)) && any(&it["labels"], &item.labels))
                && any(&filters["assignee"], &item.assignees)
                && admits(&filters["createdBy"], &item.author)
                && (kind == Kind::Issue || admits(&arguments["baseRefName"], &self.world.mr(*target).target_branch))
                && (kind == Kind::Issue || admits(&arguments["headRefName"], &self.world.mr(*target).source_branch))
        });
        if arguments["orderBy"]["field"] == "UPDATED_AT" {
            items.sort_by_key(|target| self.world.item(*target).updated_at.as_second());
        }
        if arguments["orderBy"]["direction"] == "DESC" {
            items.reverse();
        }
        self.connection(field, items.into_iter().map(|target| Data::Object(Object::Item(target))))
    }

    pub fn commit_field(&self, project: usize, sha: &str, field: &Field) -> Resolved {
        let commit = || self.world.projects[project].repo.log(&["-1", sha]).ok()?.pop();
        Some(match field.name.as_str() {
            "oid" => leaf(sha),
            "statusCheckRollup" => self.rollup(project, sha),
            "abbreviatedOid" => leaf(sha.get(..7)),
            "message" => leaf(commit()?.message.trim_end()),
            "messageHeadline" => leaf(commit()?.title()),
            "committedDate" => leaf(time(commit()?.committed_at)),
            "authoredDate" => leaf(time(commit()?.authored_at)),
            "parents" => self
                .connection(field, commit()?.parents.into_iter().map(|it| Data::Object(Object::Commit(project, it)))),
            _ => return None,
        })
    }
}
