//! Branches, tags, commits and files.

use serde_json::{Value, json};

use super::paging::Paging;
use super::{Call, Reply, created, ok, time};
use crate::error::{Failure, Outcome, require};
use crate::{Commit, Protection, Role};

impl Call<'_> {
    pub fn repository_routes(&mut self, project: usize, path: &[&str]) -> Outcome<Reply> {
        let state = &self.world.projects[project];
        let rules = &state.settings.protected_branches;
        let search = self.params.text("search")?.unwrap_or_default();
        match (self.method, path) {
            ("GET", ["protected_branches"]) => self.page(rules, protection_json),
            ("GET", ["protected_branches", name]) => {
                ok(protection_json(rules.iter().find(|rule| rule.name == *name).ok_or_else(Failure::not_found)?))
            }
            ("GET", ["repository", "branches"]) => {
                let names = state.branches.keys().filter(|name| is_found(name, &search));
                self.page_with(Paging::default(), names, |name| self.branch_json(project, name).ok())
            }
            ("GET", ["repository", "branches", name]) => ok(self.branch_json(project, name)?),
            ("POST", ["repository", "branches"]) => {
                let name = self.params.required("branch")?;
                self.create_ref(project, "Branch", &name)?;
                created(self.branch_json(project, &name)?)
            }
            ("DELETE", ["repository", "branches", name]) => {
                require(state.branches.contains_key(*name), || Failure::missing("Branch"))?;
                self.world.push(self.user, project, &format!("refs/heads/{name}"), None)?;
                Ok(Reply::empty(204))
            }
            ("GET", ["repository", "tags"]) => self.list_tags(project, &search),
            ("GET", ["repository", "tags", name]) => ok(self.tag_json(project, name)?),
            ("POST", ["repository", "tags"]) => {
                let name = self.params.required("tag_name")?;
                self.create_ref(project, "Tag", &name)?;
                created(self.tag_json(project, &name)?)
            }
            ("GET", ["repository", "commits"]) => {
                let tip = state.resolve(&self.params.text("ref_name")?.unwrap_or_else(|| "HEAD".into()));
                let commits = tip.map(|tip| state.repo.log(&[&tip])).transpose()?.unwrap_or_default();
                let paging = Paging { counts: false, ..Paging::default() };
                self.page_with(paging, &commits, |commit| Some(self.commit_json(project, commit)))
            }
            ("GET", ["repository", "commits", revision]) => ok(self.commit_at(project, revision)?),
            ("GET", ["repository", "commits", revision, "refs"]) => self.list_refs(project, revision),
            ("GET", ["repository", "commits", revision, "statuses"]) => self.list_statuses(project, revision),
            ("GET", ["repository", "files", path, "raw"]) => {
                let commit = state.resolve(&self.params.text("ref")?.unwrap_or_else(|| "HEAD".into()));
                let file = state.repo.file(&commit.ok_or_else(|| Failure::missing("Commit"))?, path);
                Ok(Reply::text(200, file.ok_or_else(|| Failure::missing("File"))?))
            }
            _ => Err(Failure::no_route()),
        }
    }

    /// `kind` is `Branch` or `Tag`.
    fn create_ref(&mut self, project: usize, kind: &str, name: &str) -> Outcome<()> {
        require(self.world.is_at_least(self.user, project, Role::Developer), Failure::forbidden)?;
        let (state, revision) = (&self.world.projects[project], self.params.required("ref")?);
        let full = format!("refs/{}/{name}", if kind == "Tag" { "tags" } else { "heads" });
        require(state.repo.is_valid_ref(&full), || Failure::message(400, format!("{kind} name is invalid")))?;
        require(self.world.ref_value(project, &full).is_none(), || {
            Failure::message(400, format!("{kind} already exists"))
        })?;
        let commit = state
            .resolve(&revision)
            .ok_or_else(|| Failure::message(400, format!("Invalid reference name: {revision}")))?;
        let object = match self.params.text("message")?.filter(|_| kind == "Tag") {
            Some(message) => state.repo.annotated_tag(name, &commit, &message, &self.world.signature(self.user))?,
            None => commit,
        };
        self.world.push(self.user, project, &full, Some(&object)).map_err(|failure| Failure { status: 400, ..failure })
    }

    fn list_tags(&self, project: usize, search: &str) -> Outcome<Reply> {
        let mut tags: Vec<_> =
            self.world.projects[project].tags.iter().filter(|(name, _)| is_found(name, search)).collect();
        let numbers = |name: &str| name.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse).collect::<Vec<u64>>();
        match self.params.option("order_by", &["updated", "name", "version"])? {
            "updated" => tags.sort_by_key(|(_, tag)| tag.created_at),
            "version" => tags.sort_by_key(|(name, _)| numbers(name)),
            _ => {}
        }
        if self.params.option("sort", &["desc", "asc"])? == "desc" {
            tags.reverse();
        }
        self.page_with(Paging::default(), tags, |(name, _)| self.tag_json(project, name).ok())
    }

    /// The refs that contain the commit, not only those that point at it.
    fn list_refs(&self, project: usize, revision: &str) -> Outcome<Reply> {
        let (state, wanted) = (&self.world.projects[project], self.params.option("type", &["all", "branch", "tag"])?);
        let names = state.repo.refs_containing(&state.resolve(revision).ok_or_else(|| Failure::missing("Commit"))?)?;
        let refs = names.iter().filter_map(|name| {
            name.strip_prefix("refs/heads/")
                .map(|name| ("branch", name))
                .or(name.strip_prefix("refs/tags/").map(|name| ("tag", name)))
        });
        self.page(
            refs.filter(|(kind, _)| wanted == "all" || wanted == *kind),
            |(kind, name)| json!({ "type": kind, "name": name }),
        )
    }

    fn commit_at(&self, project: usize, revision: &str) -> Outcome<Value> {
        let state = &self.world.projects[project];
        let commit = state.resolve(revision).and_then(|sha| state.repo.log(&["-1", &sha]).ok()?.pop());
        Ok(self.commit_json(project, &commit.ok_or_else(|| Failure::missing("Commit"))?))
    }

    pub fn commit_json(&self, project: usize, commit: &Commit) -> Value {
        json!({
            "id": commit.sha, "short_id": commit.sha[..8], "parent_ids": commit.parents, "title": commit.title(),
            "message": commit.message, "author_name": commit.author_name, "author_email": commit.author_email,
            "authored_date": time(commit.authored_at),
            "created_at": time(commit.committed_at), "committed_date": time(commit.committed_at),
            "web_url": format!("{}/-/commit/{}", self.world.project_url(project), commit.sha),
        })
    }

    fn branch_json(&self, project: usize, name: &str) -> Outcome<Value> {
        let (state, rules) = (&self.world.projects[project], self.world.protections(project, name));
        let tip = state.branches.get(name).ok_or_else(|| Failure::missing("Branch"))?;
        Ok(json!({
            "name": name, "commit": self.commit_at(project, tip)?, "protected": !rules.is_empty(),
            "default": name == state.settings.default_branch, "can_push": self.world.may_push(self.user, project, name),
            "developers_can_push": rules.iter().any(|rule| rule.push == Some(Role::Developer)),
            "developers_can_merge": rules.iter().any(|rule| rule.merge == Some(Role::Developer)),
        }))
    }

    fn tag_json(&self, project: usize, name: &str) -> Outcome<Value> {
        let tag = self.world.projects[project].tags.get(name).ok_or_else(|| Failure::missing("Tag"))?;
        Ok(
            json!({ "name": name, "target": tag.target, "commit": self.commit_at(project, &tag.commit)?, "protected": false }),
        )
    }
}

/// `^` and `$` anchor a search.
fn is_found(name: &str, search: &str) -> bool {
    format!("^{name}$").to_lowercase().contains(&search.to_lowercase())
}

fn protection_json(rule: &Protection) -> Value {
    let levels = |role: Option<Role>| json!([{ "access_level": role.map_or(0, |role| role as u8) }]);
    json!({
        "name": rule.name, "push_access_levels": levels(rule.push), "merge_access_levels": levels(rule.merge),
        "allow_force_push": rule.allow_force_push,
    })
}
