//! Commit statuses, check runs and check suites.

use serde_json::{Value, json};

use super::{Call, created, number, ok};
use crate::error::{Failure, Outcome, require};
use crate::github::node_id::encode;
use crate::github::views::{self, with};
use crate::world::github::checks::{CheckRun, CommitStatus};
use crate::world::{github::tokens::App, ids::Table};
use crate::{Access, wire::Reply};

const CONCLUSIONS: [&str; 7] =
    ["success", "failure", "neutral", "cancelled", "skipped", "timed_out", "action_required"];

impl Call<'_> {
    pub fn check_routes(&mut self, project: usize, path: &[&str]) -> Outcome<Reply> {
        match (self.method, path) {
            ("POST", ["statuses", sha]) => self.post_status(project, sha),
            ("GET", ["commits", name @ .., "status"]) => {
                let sha = self.resolve(project, name).map_err(|_| Failure::message(404, "Ref not found"))?;
                self.combined_status(project, &sha)
            }
            ("GET", ["commits", name @ .., "statuses"]) => {
                let sha = self.resolve(project, name).map_err(|_| Failure::message(404, "Ref not found"))?;
                let statuses = self.world.projects[project].statuses.iter().rev().filter(|status| status.sha == sha);
                self.page(statuses, |status| self.status_json(project, status))
            }
            ("GET", ["commits", name @ .., "check-runs"]) => {
                self.list_check_runs(project, &self.resolve(project, name)?)
            }
            ("GET", ["commits", name @ .., "check-suites"]) => self.list_suites(project, &self.resolve(project, name)?),
            ("POST", ["check-runs"]) => {
                let sha = self.resolve(project, &[&self.body.required("head_sha")?])?;
                let (id, name, started_at) =
                    (self.world.new_id(Table::Job), self.body.required("name")?, self.world.now());
                let new = CheckRun {
                    id,
                    app: self.user.into(),
                    sha,
                    name,
                    status: "queued",
                    started_at,
                    ..Default::default()
                };
                created(self.write_check_run(project, new)?)
            }
            (_, ["check-runs", id, rest @ ..]) => self.check_run_routes(project, number(id)?, rest),
            _ => Err(Failure::absent()),
        }
    }

    fn status_json(&self, project: usize, status: &CommitStatus) -> Value {
        with(views::status(self.world, project, status), json!({ "creator": views::user(self.world, &status.creator) }))
    }

    fn post_status(&mut self, project: usize, sha: &str) -> Outcome<Reply> {
        self.require_writer(project)?;
        self.body.required("state")?;
        let status = CommitStatus {
            sha: self.resolve(project, &[sha])?,
            state: self.body.choice("state", &["error", "failure", "pending", "success"])?.unwrap_or("pending"),
            context: self.body.text("context")?.unwrap_or("default".into()),
            description: self.body.text("description")?,
            target_url: self.body.text("target_url")?,
            creator: self.user.into(),
            created_at: self.world.now(),
            id: self.world.new_id(Table::Status),
        };
        self.world.add_status(project, status.clone());
        created(self.status_json(project, &status))
    }

    /// It knows nothing of check runs, and is `pending` for a commit with no status at all.
    fn combined_status(&self, project: usize, sha: &str) -> Outcome<Reply> {
        let statuses = self.world.latest_statuses(project, sha);
        let any = |state| statuses.iter().any(|status| status.state == state);
        let state = match any("error") || any("failure") {
            true => "failure",
            false if any("pending") || statuses.is_empty() => "pending",
            false => "success",
        };
        let commit = format!("{}/commits/{sha}", views::repo_url(self.world, project));
        let wrap = |total, items| {
            json!({
                "state": state, "statuses": items, "sha": sha, "total_count": total, "url": format!("{commit}/status"),
                "commit_url": commit, "repository": views::minimal_repository(self.world, project),
            })
        };
        self.page_in(&statuses, |status| views::status(self.world, project, status), wrap)
    }

    /// `latest` holds within each suite, so two runs of one workflow on a commit both show.
    fn list_check_runs(&self, project: usize, sha: &str) -> Outcome<Reply> {
        let all = self.query.option("filter", &["latest", "all"])? == "all";
        let jobs = self.world.runs_on(project, sha).into_iter().flat_map(|at| self.world.shown_jobs(at, all));
        let of_apps = self.world.app_check_runs(project, sha, all).into_iter();
        let of_apps = of_apps.map(|run| views::app_check_run(self.world, project, run));
        let mut runs: Vec<_> = jobs.map(|at| views::job_check_run(self.world, at)).chain(of_apps).collect();
        runs.retain(|run| {
            let admits = |name, key: &str| self.query.admits(name, run[key].as_str().unwrap_or_default());
            admits("check_name", "name")
                && admits("status", "status")
                && self.query.admits("app_id", &run["app"]["id"].to_string())
        });
        runs.sort_by_key(|run| std::cmp::Reverse(run["id"].as_u64()));
        self.counted_page("check_runs", runs, |run| run)
    }

    fn list_suites(&self, project: usize, sha: &str) -> Outcome<Reply> {
        let commit = self.commit(project, sha)?;
        let of_run = |at| {
            let run = self.world.pipeline(at);
            json!({
                "id": views::suite_of_run(run), "app": views::actions_app(self.world),
                "status": views::progress(run.status),
                "conclusion": views::run_conclusion(run), "head_branch": views::head_branch(self.world, at),
                "latest_check_runs_count": self.world.shown_jobs(at, false).len(), "before": run.before_sha,
                "created_at": views::time(run.created_at), "updated_at": views::time(run.updated_at),
            })
        };
        let may_check = |app: &&App| {
            app.installation_on(project).is_some() && app.permissions.get("checks") == Some(&Access::Write)
        };
        let of_apps =
            self.world.github.apps.iter().filter(may_check).map(|app| self.suite_of_app(project, &commit, app));
        let suites = of_apps.chain(self.world.runs_on(project, sha).into_iter().map(of_run));
        let suites = suites.filter(|suite| self.query.admits("app_id", &suite["app"]["id"].to_string()));
        self.counted_page("check_suites", suites, |suite| {
            let url = format!("{}/check-suites/{}", views::repo_url(self.world, project), suite["id"]);
            let shared = json!({
                "node_id": encode("CS", suite["id"].as_u64().as_slice()), "head_sha": sha, "after": sha, "url": url,
                "check_runs_url": format!("{url}/check-runs"), "head_commit": views::simple_commit(&commit),
                "pull_requests": views::pulls_at(self.world, project, sha),
                "repository": views::minimal_repository(self.world, project),
            });
            with(suite, shared)
        })
    }

    /// Each App that may write checks has one on every commit, which stays `queued` for ever if the App does nothing.
    fn suite_of_app(&self, project: usize, commit: &crate::Commit, app: &App) -> Value {
        let mut runs = self.world.app_check_runs(project, &commit.sha, false);
        runs.retain(|run| run.app == app.username());
        let is_complete = !runs.is_empty() && runs.iter().all(|run| run.conclusion.is_some());
        let by_weight = ["action_required", "cancelled", "timed_out", "failure", "success", "neutral", "skipped"];
        let worst =
            by_weight.into_iter().find(|word| is_complete && runs.iter().any(|run| run.conclusion == Some(word)));
        let has_begun = runs.iter().any(|run| run.status != "queued");
        json!({
            "id": views::suite_of_app(&app.username(), &commit.sha), "app": views::app(self.world, app),
            "status": if is_complete { "completed" } else if has_begun { "in_progress" } else { "queued" },
            "conclusion": worst, "head_branch": null, "latest_check_runs_count": runs.len(), "before": null,
            "created_at": views::time(commit.committed_at), "updated_at": views::time(commit.committed_at),
        })
    }

    fn check_run_routes(&mut self, project: usize, id: u64, path: &[&str]) -> Outcome<Reply> {
        let of_app = self.world.projects[project].check_runs.iter().find(|run| run.id == id).cloned();
        let (shown, annotations) = match (&of_app, self.find_job(project, id)) {
            (Some(run), _) => (views::app_check_run(self.world, project, run), run.annotations.clone()),
            (None, job) => {
                job.map(|at| (views::job_check_run(self.world, at), views::job_annotations(self.world.job(at))))?
            }
        };
        match (self.method, path, of_app) {
            ("GET", [], _) => ok(shown),
            ("GET", ["annotations"], _) => self.page(annotations, |annotation| {
                let (sha, path) =
                    (shown["head_sha"].as_str().unwrap_or_default(), annotation["path"].as_str().unwrap_or_default());
                let page = format!("{}/blob/{sha}/{path}", self.world.project_url(project));
                let unset = json!({ "start_column": null, "end_column": null, "title": null, "raw_details": null });
                with(with(unset, json!({ "blob_href": page })), annotation)
            }),
            ("PATCH", [], Some(run)) if run.app == self.user => ok(self.write_check_run(project, run)?),
            ("PATCH", [], _) => {
                Err(Failure::message(403, "A check run can only be modified by the GitHub App that created it."))
            }
            _ => Err(Failure::absent()),
        }
    }

    /// A conclusion completes it. Annotations are added to those that it has.
    fn write_check_run(&mut self, project: usize, mut run: CheckRun) -> Outcome<Value> {
        require(self.token.is_installation(), || Failure::message(403, "You must authenticate via a GitHub App."))?;
        let status = self.body.choice("status", &["queued", "in_progress", "completed"])?;
        let conclusion = self.body.choice("conclusion", &CONCLUSIONS)?;
        run.status = conclusion.map(|_| "completed").or(status).unwrap_or(run.status);
        run.conclusion = conclusion.or(run.conclusion).filter(|_| run.status == "completed");
        require(run.conclusion.is_some() || run.status != "completed", || {
            Failure::message(422, "Invalid request.\n\n\"conclusion\" wasn't supplied.")
        })?;
        run.completed_at = run.conclusion.map(|_| self.world.now());
        run.name = self.body.text("name")?.unwrap_or(run.name);
        run.details_url = self.body.text("details_url")?.or(run.details_url);
        run.external_id = self.body.text("external_id")?.or(run.external_id);
        if let Some(output) = self.body.0.get("output").filter(|output| output.is_object()) {
            run.annotations.extend(output["annotations"].as_array().into_iter().flatten().cloned());
            run.output = output.clone();
        }
        self.world.put_check_run(project, run.clone());
        Ok(views::app_check_run(self.world, project, &run))
    }
}
