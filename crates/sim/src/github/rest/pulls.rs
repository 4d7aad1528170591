//! Pull requests.

use serde_json::json;

use super::{Call, created, number, ok};
use crate::error::{Failure, Outcome, require};
use crate::github::views;
use crate::wire::Reply;
use crate::world::{Target, changes::Changes, merge_requests::NewMr, records::MergeOptions};
use crate::{Kind, MergeStrategy, State};

fn invalid(field: &str, message: &str) -> Failure {
    Failure::unprocessable("PullRequest", field, message)
}

impl Call<'_> {
    pub fn pull_routes(&mut self, project: usize, path: &[&str]) -> Outcome<Reply> {
        let (iid, rest) = match (self.method, path) {
            ("GET", []) => return self.list_pulls(project),
            ("POST", []) => return self.open_pull(project),
            (_, [iid, rest @ ..]) => (number(iid)?, rest),
            _ => return Err(Failure::absent()),
        };
        let target = self.world.target(project, Kind::MergeRequest, iid).ok_or_else(Failure::absent)?;
        match (self.method, rest) {
            // Reading it is what has `mergeable` worked out, for a later reading.
            ("GET", []) => {
                self.world.queue_check(target);
                ok(views::full_pull(self.world, target))
            }
            ("PATCH", []) => {
                let target_branch = self.body.text("base")?.filter(|base| *base != self.world.mr(target).target_branch);
                if let Some(base) = &target_branch {
                    let mr = self.world.mr(target);
                    require(mr.state == State::Opened, || {
                        invalid("base", "Cannot change the base branch of a closed pull request.")
                    })?;
                    self.check_branches(project, mr.fork, &mr.source_branch, base)?;
                }
                self.update(target, Changes { target_branch, ..self.changes(project, false)? })?;
                ok(views::full_pull(self.world, target))
            }
            ("GET", ["files"]) => {
                let versions = self.world.mr(target).versions.last().into_iter();
                let files = versions.flat_map(|version| version.files.iter().map(move |file| (version, file)));
                self.page(files, |(version, file)| views::file(self.world, project, &version.head_sha, file))
            }
            ("GET", ["commits"]) => {
                let commits = self.world.mr(target).versions.last().into_iter().flat_map(|it| it.commits.iter().rev());
                self.page(commits, |commit| views::commit(self.world, project, commit))
            }
            ("GET", ["merge"]) if self.world.mr(target).state == State::Merged => Ok(Reply::empty(204)),
            ("PUT", ["merge"]) => {
                let method = self.body.choice("merge_method", &MergeStrategy::ALL.map(MergeStrategy::name))?;
                let options = MergeOptions {
                    sha: self.body.text("sha")?,
                    strategy: method.and_then(MergeStrategy::named).unwrap_or_default(),
                    title: self.body.text("commit_title")?,
                    merge_commit_message: self.body.text("commit_message")?,
                    ..MergeOptions::default()
                };
                let sha = self.world.merge_pull(self.user, target, &options)?;
                ok(json!({ "sha": sha, "merged": true, "message": "Pull Request successfully merged" }))
            }
            _ => self.review_routes(target, rest),
        }
    }

    fn list_pulls(&self, project: usize) -> Outcome<Reply> {
        let state = self.query.option("state", &["open", "closed", "all"])?;
        // A `head` without its owner filters nothing.
        let head = self.query.get("head").and_then(|head| head.split_once(':'));
        let is_asked_for = |target: &Target| {
            let mr = self.world.mr(*target);
            let owner = self.world.projects[mr.fork.unwrap_or(project)].owner();
            self.has_state(state, *target)
                && self.query.admits("base", &mr.target_branch)
                && head.is_none_or(|(user, branch)| user.eq_ignore_ascii_case(owner) && branch == mr.source_branch)
        };
        let mut pulls: Vec<_> = self.world.targets(project, Kind::MergeRequest).filter(is_asked_for).collect();
        let sort = self.query.option("sort", &["created", "updated", "popularity", "long-running"])?;
        let directions = if sort == "created" { ["desc", "asc"] } else { ["asc", "desc"] };
        self.sort(&mut pulls, sort, self.query.option("direction", &directions)?);
        self.page(pulls, |target| views::pull(self.world, target))
    }

    fn open_pull(&mut self, project: usize) -> Outcome<Reply> {
        let (head, target_branch) = (self.body.required("head")?, self.body.required("base")?);
        let own = self.world.projects[project].owner();
        let (owner, branch) = head.split_once(':').unwrap_or((own, &head));
        let is_its_fork = |it: &crate::world::ProjectState| it.forked_from == Some(project) && it.owner() == owner;
        let fork = self.world.projects.iter().position(is_its_fork);
        require(fork.is_some() || owner.eq_ignore_ascii_case(own), || invalid("head", "head is invalid"))?;
        require(self.world.writes(self.user, fork.unwrap_or(project)), || invalid("head", "must be a collaborator"))?;
        self.check_branches(project, fork, branch, &target_branch)?;
        let new = NewMr {
            source_branch: branch.into(),
            target_branch,
            squash: false,
            remove_source_branch: false,
            changes: Changes {
                title: Some(self.body.required("title")?),
                state: None,
                ..self.changes(project, false)?
            },
            fork,
            draft: Some(self.body.flag("draft")? == Some(true)),
        };
        let target = self.world.open_mr(self.user, project, new)?;
        created(views::full_pull(self.world, target))
    }

    /// Both must exist, the head must have something new, and no other pull request may be open between them.
    fn check_branches(&self, project: usize, fork: Option<usize>, head: &str, base: &str) -> Outcome<()> {
        let (state, source) = (&self.world.projects[project], &self.world.projects[fork.unwrap_or(project)]);
        let tip = state.branches.get(base).ok_or_else(|| invalid("base", "base is invalid"))?;
        let sha = source.branches.get(head).ok_or_else(|| invalid("head", "head is invalid"))?;
        let mut open = state.mrs.iter().filter(|mr| mr.state == State::Opened);
        require(!open.any(|mr| (mr.fork, &*mr.source_branch, &*mr.target_branch) == (fork, head, base)), || {
            invalid("head", &format!("A pull request already exists for {}:{head}.", source.owner()))
        })?;
        require(!state.repo.is_ancestor(sha, tip), || invalid("head", &format!("No commits between {base} and {head}")))
    }

    pub fn check_reopening(&self, target: Target) -> Outcome<()> {
        match self.world.mr(target) {
            mr if mr.state == State::Closed => {
                self.check_branches(target.project, mr.fork, &mr.source_branch, &mr.target_branch)
            }
            mr => {
                require(mr.state == State::Opened, || invalid("state", "state cannot be changed. It has been merged."))
            }
        }
    }
}
