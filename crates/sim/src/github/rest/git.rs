//! Refs, commits, and the record of pushes.

use serde_json::{Value, json};

use super::{Call, created, ok};
use crate::error::{Failure, Outcome, require};
use crate::github::node_id::{encode, number_for};
use crate::github::views::{self, with};
use crate::wire::Reply;
use crate::{Change, Commit, Event};

const NO_COMMIT: &str = "0000000000000000000000000000000000000000";
const FIRST_ACTIVITY_ID: u64 = 27_000_000_000;

impl Call<'_> {
    pub fn git_routes(&mut self, project: usize, path: &[&str]) -> Outcome<Reply> {
        require(path == ["activity"] || !self.world.projects[project].branches.is_empty(), || {
            Failure::message(409, "Git Repository is empty.")
        })?;
        match (self.method, path) {
            ("GET", ["git", "ref", name @ ..]) => ok(self.ref_json(project, &format!("refs/{}", name.join("/")))?),
            ("POST", ["git", "refs"]) => self.create_ref(project),
            ("DELETE", ["git", "refs", name @ ..]) => {
                let name = format!("refs/{}", name.join("/"));
                let exists = self.world.ref_value(project, &name).is_some();
                require(exists, || Failure::message(422, "Reference does not exist"))?;
                self.set_ref(project, &name, None).map(|()| Reply::empty(204))
            }
            ("GET", ["git", "commits", sha]) => {
                let sha = self.world.projects[project].repo.commit_id(sha).ok_or_else(Failure::absent)?;
                ok(views::git_commit(self.world, project, &self.commit(project, &sha)?))
            }
            ("GET", ["commits", name @ ..]) if !name.is_empty() => {
                let commit = self.commit(project, &self.resolve(project, name)?)?;
                let files = commit.parents.first().map(|parent| self.files_json(project, parent, &commit.sha));
                let files = files.transpose()?.unwrap_or_else(|| json!([]));
                ok(with(views::commit(self.world, project, &commit), json!({ "files": files })))
            }
            ("GET", ["compare", range @ ..]) => self.compare(project, &range.join("/")),
            ("GET", ["activity"]) => self.activity(project),
            _ => Err(Failure::absent()),
        }
    }

    pub fn commit(&self, project: usize, sha: &str) -> Outcome<Commit> {
        self.world.projects[project].repo.log(&["-1", sha])?.pop().ok_or_else(Failure::absent)
    }

    fn files_json(&self, project: usize, from: &str, to: &str) -> Outcome<Value> {
        let files = self.world.projects[project].repo.diff(from, to)?;
        Ok(files.iter().map(|file| views::file(self.world, project, to, file)).collect())
    }

    fn ref_json(&self, project: usize, name: &str) -> Outcome<Value> {
        let (sha, url) =
            (self.world.ref_value(project, name).ok_or_else(Failure::absent)?, views::repo_url(self.world, project));
        let is_tag_object =
            self.world.projects[project].tags.values().any(|tag| tag.target == sha && tag.commit != sha);
        let kind = if is_tag_object { "tag" } else { "commit" };
        Ok(json!({
            "ref": name, "node_id": encode("REF", &[number_for(name)]), "url": format!("{url}/git/{name}"),
            "object": { "type": kind, "sha": sha, "url": format!("{url}/git/{kind}s/{sha}") },
        }))
    }

    fn create_ref(&mut self, project: usize) -> Outcome<Reply> {
        let (name, sha) = (self.body.required("ref")?, self.body.required("sha")?);
        let repo = &self.world.projects[project].repo;
        require(name.starts_with("refs/") && name.matches('/').count() >= 2 && repo.is_valid_ref(&name), || {
            Failure::message(422, format!("{name} is not a valid ref name."))
        })?;
        require(repo.commit_id(&sha).as_ref() == Some(&sha), || Failure::message(422, "Object does not exist"))?;
        require(self.world.ref_value(project, &name).is_none(), || Failure::message(422, "Reference already exists"))?;
        self.set_ref(project, &name, Some(&sha))?;
        created(self.ref_json(project, &name)?)
    }

    fn set_ref(&mut self, project: usize, name: &str, sha: Option<&str>) -> Outcome<()> {
        self.require_writer(project)?;
        self.world.push(self.user, project, name, sha).map_err(|failure| {
            let text = failure.text();
            let rules: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("- ")).collect();
            match &rules[..] {
                [] => Failure::message(422, "Reference update failed"),
                rules => {
                    Failure::message(422, format!("Repository rule violations found\n\n{}\n\n", rules.join("\n\n")))
                }
            }
        })
    }

    fn compare(&self, project: usize, range: &str) -> Outcome<Reply> {
        let (base, head) = range.split_once("...").ok_or_else(Failure::absent)?;
        let [base, head] = [base, head].map(|name| self.resolve(project, &[name]).map_err(|_| Failure::absent()));
        let (base, head, repo) = (base?, head?, &self.world.projects[project].repo);
        let fork_point = repo.merge_base(&base, &head).ok_or_else(Failure::absent)?;
        let (ahead, behind) = (repo.log(&[&head, "--not", &base])?, repo.log(&[&base, "--not", &head])?.len());
        let status = match (ahead.len(), behind) {
            (0, 0) => "identical",
            (_, 0) => "ahead",
            (0, _) => "behind",
            _ => "diverged",
        };
        let (show, page) = (
            |it: &Commit| views::commit(self.world, project, it),
            format!("{}/compare/{range}", self.world.project_url(project)),
        );
        ok(json!({
            "url": format!("{}/compare/{range}", views::repo_url(self.world, project)), "html_url": page,
            "permalink_url": page, "diff_url": format!("{page}.diff"), "patch_url": format!("{page}.patch"),
            "base_commit": show(&self.commit(project, &base)?),
            "merge_base_commit": show(&self.commit(project, &fork_point)?),
            "status": status, "ahead_by": ahead.len(), "behind_by": behind, "total_commits": ahead.len(),
            "commits": ahead.iter().rev().map(show).collect::<Value>(),
            "files": self.files_json(project, &fork_point, &head)?,
        }))
    }

    /// Unlike other lists, it is paged with a cursor.
    fn activity(&self, project: usize) -> Outcome<Reply> {
        let of_project = |(_, event): &(u64, &Event)| event.project == self.world.projects[project].id;
        let events = (FIRST_ACTIVITY_ID..).zip(&self.world.history).filter(of_project);
        let mut rows: Vec<_> = events.filter_map(|(id, event)| self.activity_json(project, id, event)).collect();
        if self.query.option("direction", &["desc", "asc"])? == "desc" {
            rows.reverse();
        }
        let start = self.query.get("after").and_then(|cursor| rows.iter().position(|row| row["node_id"] == cursor));
        let rest = &rows[start.map_or(0, |index| index + 1)..];
        let page = &rest[..rest.len().min(self.page_size())];
        let reply = Reply::json(200, &json!(page));
        Ok(match page.last().and_then(|row| row["node_id"].as_str()).filter(|_| page.len() < rest.len()) {
            Some(cursor) => reply.header("link", self.link("next", "after", cursor)),
            None => reply,
        })
    }

    fn activity_json(&self, project: usize, id: u64, event: &Event) -> Option<Value> {
        let Change::Pushed { ref_name, old, new, forced } = &event.change else { return None };
        let branch = ref_name.strip_prefix("refs/heads/")?;
        let mrs = &self.world.projects[project].mrs;
        let kind = match (old, mrs.iter().find(|mr| mr.target_branch == branch && mr.merge_commit_sha == *new)) {
            (None, _) => "branch_creation",
            _ if new.is_none() => "branch_deletion",
            (_, Some(mr)) if mr.car.is_some() => "merge_queue_merge",
            (_, Some(_)) => "pr_merge",
            _ if *forced => "force_push",
            _ => "push",
        };
        let is_asked_for = (self.query.admits("ref", ref_name) || self.query.admits("ref", branch))
            && self.query.admits("actor", &event.actor)
            && self.query.admits("activity_type", kind);
        is_asked_for.then(|| {
            json!({
                "id": id, "node_id": encode("PSH", &[id]), "ref": ref_name, "activity_type": kind,
                "before": old.as_deref().unwrap_or(NO_COMMIT), "after": new.as_deref().unwrap_or(NO_COMMIT),
                "timestamp": views::time(event.time), "actor": views::user(self.world, &event.actor),
            })
        })
    }
}
