//! Merge requests.

use serde_json::{Value, json};

use super::{Call, Reply, created, ok, paging::Paging, time, with};
use crate::{
    Kind, Version,
    error::{Failure, Outcome, require},
    world::{
        Target,
        changes::Changes,
        merge_requests::NewMr,
        records::{Cause, Check, MergeOptions},
    },
};

impl Call<'_> {
    pub fn mr_routes(&mut self, project: usize, path: &[&str]) -> Outcome<Reply> {
        let (target, path) = match (self.method, path) {
            ("GET", []) => return self.list_mrs(Some(project)),
            ("POST", []) => return self.create_mr(project),
            (_, []) => return Err(Failure::no_route()),
            (_, [iid, rest @ ..]) => (self.find(project, Kind::MergeRequest, iid)?, rest),
        };
        let (user, mr) = (self.user, self.world.mr(target));
        match (self.method, path) {
            ("GET", []) => {
                self.world.queue_check(target);
                ok(self.full_mr_json(target)?)
            }
            ("PUT", []) => self.update_mr(target),
            ("PUT", ["merge"]) => self.merge(target),
            ("PUT", ["rebase"]) => {
                self.world.request_rebase(user, target, self.params.is_set("skip_ci")?)?;
                Ok(Reply::json(202, &json!({ "rebase_in_progress": true })))
            }
            ("POST", ["cancel_merge_when_pipeline_succeeds"]) => {
                let cancelled = self.world.cancel_auto_merge(user, target)?;
                created(json!({ "status": if cancelled { "success" } else { "error" } }))
            }
            ("GET", ["approvals"]) => ok(self.approvals_json(target)),
            ("GET", ["approval_state"]) if self.world.is_ee() => ok(self.approval_state_json(target)),
            ("POST", ["approve"]) => {
                self.world.approve(user, target, self.params.text("sha")?.as_deref())?;
                created(self.approvals_json(target))
            }
            ("POST", ["unapprove"]) => {
                self.world.unapprove(user, target)?;
                created(self.approvals_json(target))
            }
            ("GET", ["reviewers"]) => {
                self.page(&mr.reviewers, |(name, state)| json!({ "user": self.user_json(name), "state": state }))
            }
            ("GET", ["versions"]) => self.page(mr.versions.iter().rev(), |version| version_json(mr.id, version)),
            ("GET", ["commits"]) => {
                let commits = mr.versions.last().into_iter().flat_map(|version| &version.commits);
                self.page(commits, |commit| self.commit_json(project, commit))
            }
            ("GET", ["pipelines"]) => {
                let pipelines = self.world.projects[project].pipelines_of(mr);
                let paging = Paging { default_size: 15, ..Paging::default() };
                self.page_with(paging, pipelines, |pipeline| Some(self.pipeline_json(project, pipeline)))
            }
            ("POST", ["pipelines"]) => {
                let sha = mr.sha.clone().unwrap_or_default();
                let at = self.world.create_pipeline(user, project, sha, Cause::Mr(target))?;
                let at = at.ok_or_else(|| Failure::invalid("base", "The resulting pipeline would have been empty."))?;
                ok(self.full_pipeline_json(project, self.world.pipeline(at)))
            }
            ("GET", ["resource_label_events"]) => self.label_events(target),
            _ => self.note_routes(target, path),
        }
    }

    pub fn list_mrs(&mut self, project: Option<usize>) -> Outcome<Reply> {
        let mut rows = self.search(project, Kind::MergeRequest)?;
        let (source, into) = (self.params.text("source_branch")?, self.params.text("target_branch")?);
        rows.retain(|target| {
            let mr = self.world.mr(*target);
            source.as_ref().is_none_or(|name| *name == mr.source_branch)
                && into.as_ref().is_none_or(|name| *name == mr.target_branch)
        });
        if self.params.choice("view", &["simple"])?.is_some() {
            return self.page(rows, |target| self.summary_json(target));
        }
        if self.params.is_set("with_merge_status_recheck")? {
            rows.iter().for_each(|target| self.world.queue_check(*target));
        }
        let cached = project.is_some() && !self.params.is_set("with_labels_details")?;
        let (mut cache, now) = (std::mem::take(&mut self.world.list_cache), self.world.now());
        let reply = self.page_with(Paging::default(), rows, |target| {
            let fresh = self.mr_json(target).ok()?;
            Some(if cached { cache.fetch(self.user, self.world.mr(target).id, now, fresh) } else { fresh })
        });
        self.world.list_cache = cache;
        reply
    }

    fn create_mr(&mut self, project: usize) -> Outcome<Reply> {
        let into = self.params.text("target_project_id")?.map(|id| self.world.project_by_id_or_path(&id));
        let into = into.map(|found| found.ok_or_else(|| Failure::missing("Project"))).transpose()?.unwrap_or(project);
        require(into == project || self.world.projects[project].forked_from == Some(into), || {
            Failure::message(422, json!(["Source project is not a fork of the target project"]))
        })?;
        let new = NewMr {
            fork: (into != project).then_some(project),
            draft: None,
            source_branch: self.params.required("source_branch")?,
            target_branch: self.params.required("target_branch")?,
            squash: self.params.is_set("squash")?,
            remove_source_branch: self.params.is_set("remove_source_branch")?,
            changes: Changes { title: Some(self.params.required("title")?), ..self.changes(Kind::MergeRequest)? },
        };
        let target = self.world.open_mr(self.user, into, new)?;
        created(self.full_mr_json(target)?)
    }

    fn update_mr(&mut self, target: Target) -> Outcome<Reply> {
        let (squash, remove) = (self.params.flag("squash")?, self.params.flag("remove_source_branch")?);
        self.update(target, &["target_branch", "reviewer_ids", "squash", "remove_source_branch"])?;
        let mr = self.world.mr_mut(target);
        (mr.squash, mr.remove_source_branch) = (squash.unwrap_or(mr.squash), remove.unwrap_or(mr.remove_source_branch));
        ok(self.full_mr_json(target)?)
    }

    fn merge(&mut self, target: Target) -> Outcome<Reply> {
        let options = MergeOptions {
            sha: self.params.text("sha")?.filter(|sha| !sha.is_empty()),
            squash: self.params.flag("squash")?,
            remove_source_branch: self.params.flag("should_remove_source_branch")?,
            merge_commit_message: self.params.text("merge_commit_message")?,
            squash_commit_message: self.params.text("squash_commit_message")?,
            auto_merge: self.params.is_set("auto_merge")? || self.params.is_set("merge_when_pipeline_succeeds")?,
            ..MergeOptions::default()
        };
        self.world.merge(self.user, target, options)?;
        ok(self.full_mr_json(target)?)
    }

    /// The fields that lists have.
    fn mr_json(&self, target: Target) -> Outcome<Value> {
        let (mr, project_id) = (self.world.mr(target), self.world.projects[target.project].id);
        let merge_status = match mr.check {
            Check::Unchecked if mr.prepared_at.is_some() => "unchecked",
            Check::Unchecked | Check::Checking => "checking",
            Check::Empty | Check::Conflict => "cannot_be_merged",
            Check::Behind | Check::UpToDate => "can_be_merged",
        };
        let queued_by = mr.auto_merge.as_ref().map(|(user, _)| user).or(mr.car.as_ref().map(|car| &car.user));
        let merge_user = mr.merged_by.as_ref().or(queued_by);
        let own = json!({
            "draft": mr.is_draft(), "sha": mr.sha, "source_branch": mr.source_branch, "target_branch": mr.target_branch,
            "source_project_id": mr.fork.map_or(project_id, |fork| self.world.projects[fork].id), "target_project_id": project_id,
            "reviewers": mr.reviewers.iter().map(|(name, _)| self.user_json(name)).collect::<Value>(),
            "merge_status": merge_status, "detailed_merge_status": self.world.detailed_merge_status(target),
            "has_conflicts": merge_status == "cannot_be_merged",
            "blocking_discussions_resolved": self.world.blocking_discussions_resolved(target),
            "merge_commit_sha": mr.merge_commit_sha, "squash_commit_sha": mr.squash_commit_sha,
            "squash": mr.squash, "squash_on_merge": self.world.squash_on_merge(target),
            "force_remove_source_branch": mr.remove_source_branch,
            "merge_when_pipeline_succeeds": queued_by.is_some(),
            "merge_user": self.optional_user_json(merge_user),
            "merged_by": self.optional_user_json(mr.merged_by.as_ref()),
            "merged_at": time(mr.merged_at), "prepared_at": time(mr.prepared_at),
        });
        Ok(with(self.issuable_json(target)?, own))
    }

    fn full_mr_json(&self, target: Target) -> Outcome<Value> {
        let (mr, project) = (self.world.mr(target), &self.world.projects[target.project]);
        let pipeline = mr.head_pipeline.and_then(|id| project.pipeline(id));
        let version = mr.versions.last().filter(|_| mr.prepared_at.is_some());
        let own = json!({
            "diff_refs": version.map(|v| json!({ "base_sha": v.base_sha, "head_sha": v.head_sha,
            "start_sha": v.start_sha })),
            "changes_count": version.map(|version| version.changed_files.len().to_string()),
            "merge_error": mr.merge_error,
            "user": { "can_merge": self.world.may_merge_into(self.user, target.project, &mr.target_branch) },
        });
        let mut json = with(self.mr_json(target)?, own);
        if project.settings.jobs_enabled {
            json["pipeline"] = json!(pipeline.map(|pipeline| self.pipeline_json(target.project, pipeline)));
            json["head_pipeline"] = json!(pipeline.map(|pipeline| self.full_pipeline_json(target.project, pipeline)));
        }
        if self.params.is_set("include_rebase_in_progress")? {
            json["rebase_in_progress"] = mr.rebase_in_progress.into();
        }
        if self.params.is_set("include_diverged_commits_count")? {
            let ends = project.branches.get(&mr.target_branch).zip(mr.sha.as_ref());
            let behind = ends.map(|(tip, head)| project.repo.log(&[tip, "--not", head])).transpose()?;
            json["diverged_commits_count"] = behind.map_or(0, |commits| commits.len()).into();
        }
        Ok(json)
    }

    /// On EE, `approved` means that no approval is missing, so with no rules it is true before anyone has approved.
    fn approvals_json(&self, target: Target) -> Value {
        let approvals = &self.world.mr(target).approvals;
        let by = approvals
            .iter()
            .map(|approval| json!({ "user": self.user_json(&approval.user), "approved_at": time(approval.at) }));
        let json = json!({
            "user_has_approved": self.world.has_approved(self.user, target),
            "user_can_approve": self.world.may_approve(self.user, target),
            "approved": !approvals.is_empty(), "approved_by": by.collect::<Value>(),
        });
        if !self.world.is_ee() {
            return json;
        }
        let (required, left) = (self.world.approvals_required(target.project), self.world.approvals_left(target));
        let rules = json!({ "approved": left == 0, "approvals_required": required, "approvals_left": left, "has_approval_rules": required > 0 });
        with(with(self.summary_json(target), json), rules)
    }

    fn approval_state_json(&self, target: Target) -> Value {
        let (mr, required) = (self.world.mr(target), self.world.approvals_required(target.project));
        let rule = json!({
            "id": mr.id, "name": "All Members", "rule_type": "any_approver", "approvals_required": required,
            "approved": self.world.approvals_left(target) == 0,
            "approved_by": mr.approvals.iter().map(|approval| self.user_json(&approval.user)).collect::<Value>(),
        });
        json!({ "approval_rules_overwritten": false, "rules": Vec::from_iter((required > 0).then_some(rule)) })
    }
}

fn version_json(mr_id: u64, version: &Version) -> Value {
    json!({
        "id": version.id, "head_commit_sha": version.head_sha, "base_commit_sha": version.base_sha,
        "start_commit_sha": version.start_sha, "created_at": time(version.created_at), "merge_request_id": mr_id,
        "state": if version.commits.is_empty() { "empty" } else { "collected" },
        "real_size": version.changed_files.len().to_string(), "patch_id_sha": version.patch_id,
    })
}
