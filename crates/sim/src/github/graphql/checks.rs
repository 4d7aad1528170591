//! A commit's statuses and check runs in one list.

use serde_json::Value;

use super::{Data, Execution, Object, Resolved, document::Field, leaf, optional, record};
use crate::Status;
use crate::github::views;

fn upper(word: &Value) -> Data {
    leaf(word.as_str().map(str::to_uppercase))
}

fn check_run(rest: &Value, workflow: Option<&String>) -> Data {
    let run = |name| record("WorkflowRun", [("workflow", record("Workflow", [("name", leaf(name))]))]);
    let fields = [
        ("name", leaf(&rest["name"])),
        ("status", upper(&rest["status"])),
        ("conclusion", upper(&rest["conclusion"])),
        ("startedAt", leaf(&rest["started_at"])),
        ("completedAt", leaf(&rest["completed_at"])),
        ("detailsUrl", leaf(&rest["details_url"])),
        ("checkSuite", record("CheckSuite", [("workflowRun", workflow.map_or(leaf(()), run))])),
    ];
    record("CheckRun", fields)
}

impl Execution<'_> {
    /// A commit with no checks has none.
    pub fn rollup(&self, project: usize, sha: &str) -> Data {
        let has_checks = !self.world.checks_on(project, sha).is_empty();
        optional(has_checks.then(|| Object::Rollup(project, sha.into())))
    }

    pub fn rollup_field(&self, project: usize, sha: &str, field: &Field) -> Resolved {
        let world = &*self.world;
        let any = |status| world.checks_on(project, sha).iter().any(|check| check.1 == status);
        Some(match field.name.as_str() {
            "state" if any(Status::Failed) => leaf("FAILURE"),
            "state" => leaf(if any(Status::Running) { "PENDING" } else { "SUCCESS" }),
            "contexts" => {
                let jobs = world.runs_on(project, sha).into_iter().flat_map(|run| world.shown_jobs(run, false));
                let jobs = jobs.map(|at| {
                    let workflow = world.pipeline(at.pipeline).workflow.as_ref();
                    check_run(&views::job_check_run(world, at), workflow.map(|it| &it.name))
                });
                let of_apps = world.app_check_runs(project, sha, false).into_iter();
                let of_apps = of_apps.map(|run| check_run(&views::app_check_run(world, project, run), None));
                let statuses = world.latest_statuses(project, sha).into_iter().map(|status| {
                    let fields = [
                        ("context", leaf(&status.context)),
                        ("state", leaf(status.state.to_uppercase())),
                        ("targetUrl", leaf(&status.target_url)),
                        ("description", leaf(&status.description)),
                        ("createdAt", leaf(views::time(status.created_at))),
                    ];
                    record("StatusContext", fields)
                });
                self.connection(field, jobs.chain(of_apps).chain(statuses))
            }
            _ => return None,
        })
    }
}
