//! Statuses, check runs and suites, and the workflows, runs and jobs of Actions.

use serde_json::{Value, json};

use super::accounts::{actions_app, app, user};
use super::repositories::{minimal_repository, simple_commit};
use super::{links, pulls::minimal_pulls, repo_url, time, with};
use crate::ci::steps;
use crate::github::node_id::{encode, number_for};
use crate::world::github::checks::{CheckRun, CommitStatus};
use crate::world::{World, jobs::JobAt, pipelines::PipelineAt};
use crate::{Job, Pipeline, Refusal, Status};

const SUITES_OF_RUNS: u64 = 30_000_000_000;
const SUITES_OF_APPS: u64 = 70_000_000_000;

pub(in crate::github) fn progress(status: Status) -> &'static str {
    match status {
        Status::Running => "in_progress",
        _ if status.is_finished() => "completed",
        _ => "queued",
    }
}

pub(in crate::github) fn run_conclusion(run: &Pipeline) -> Option<&'static str> {
    if run.refusal == Some(Refusal::UserNotVerified) { Some("action_required") } else { run.status.conclusion() }
}

pub(in crate::github) fn suite_of_run(run: &Pipeline) -> u64 {
    SUITES_OF_RUNS + run.id
}

pub(in crate::github) fn suite_of_app(app: &str, sha: &str) -> u64 {
    SUITES_OF_APPS + number_for(&format!("{app} {sha}"))
}

pub(in crate::github) fn head_branch(world: &World, at: PipelineAt) -> &str {
    let run = world.pipeline(at);
    let pull = run.mr.filter(|_| run.source == "pull_request");
    pull.map_or(&run.ref_name, |number| &world.projects[at.project].mr(number).source_branch)
}

pub(in crate::github) fn status(world: &World, project: usize, status: &CommitStatus) -> Value {
    json!({
        "id": status.id, "node_id": encode("SC", &[status.id]), "state": status.state, "context": status.context,
        "description": status.description, "target_url": status.target_url, "avatar_url": null,
        "url": format!("{}/statuses/{}", repo_url(world, project), status.sha),
        "created_at": time(status.created_at), "updated_at": time(status.created_at),
    })
}

pub(in crate::github) fn pulls_at(world: &World, project: usize, sha: &str) -> Value {
    minimal_pulls(world, project, |mr| mr.sha.as_deref() == Some(sha))
}

fn check_run(world: &World, project: usize, run: &CheckRun, page: String, suite: u64, app: Value) -> Value {
    let url = format!("{}/check-runs/{}", repo_url(world, project), run.id);
    json!({
        "id": run.id, "node_id": encode("CR", &[run.id]), "name": run.name, "head_sha": run.sha, "url": url,
        "external_id": run.external_id, "details_url": run.details_url.as_ref().unwrap_or(&page), "html_url": page,
        "status": run.status, "conclusion": run.conclusion,
        "started_at": time(run.started_at), "completed_at": time(run.completed_at),
        "output": {
            "title": run.output["title"], "summary": run.output["summary"], "text": run.output["text"],
            "annotations_count": run.annotations.len(), "annotations_url": format!("{url}/annotations"),
        },
        "check_suite": { "id": suite }, "app": app, "pull_requests": pulls_at(world, project, &run.sha),
    })
}

pub(in crate::github) fn app_check_run(world: &World, project: usize, run: &CheckRun) -> Value {
    let page = format!("{}/runs/{}", world.project_url(project), run.id);
    let app = json!(world.app_of(&run.app).map(|it| app(world, it)));
    check_run(world, project, run, page, suite_of_app(&run.app, &run.sha), app)
}

/// The errors of its log.
pub(in crate::github) fn job_annotations(job: &Job) -> Vec<Value> {
    let annotation = |message| {
        json!({
            "path": ".github", "start_line": 1, "end_line": 1, "annotation_level": "failure", "message": message,
        })
    };
    steps::errors(&job.trace()).into_iter().map(annotation).collect()
}

fn job_page(world: &World, at: JobAt) -> String {
    let project = world.project_url(at.pipeline.project);
    format!("{project}/actions/runs/{}/job/{}", world.pipeline(at.pipeline).id, world.job(at).id)
}

/// It has the job's id, and no output but its annotations.
pub(in crate::github) fn job_check_run(world: &World, at: JobAt) -> Value {
    let (job, run) = (world.job(at), world.pipeline(at.pipeline));
    let shown = CheckRun {
        id: job.id,
        sha: run.head_sha().into(),
        name: job.name.clone(),
        status: progress(job.status),
        conclusion: job.conclusion(),
        annotations: job_annotations(job),
        started_at: job.started_at.unwrap_or(job.created_at),
        completed_at: job.status.is_finished().then(|| job.finished_at.unwrap_or(job.created_at)),
        ..CheckRun::default()
    };
    check_run(world, at.pipeline.project, &shown, job_page(world, at), suite_of_run(run), actions_app(world))
}

fn job_steps(job: &Job) -> Value {
    let begun = steps::begun(&job.trace());
    let step = |(index, step): (usize, &crate::ci::config::Step)| {
        let conclusion = match job.conclusion() {
            Some(_) if index + 1 < begun => Some("success"),
            Some(_) if index >= begun => Some("skipped"),
            conclusion => conclusion,
        };
        let status = if conclusion.is_some() { "completed" } else { "queued" };
        json!({ "name": step.name, "number": index + 1, "status": status, "conclusion": conclusion })
    };
    job.spec.steps.iter().filter(|_| job.started_at.is_some()).enumerate().map(step).collect()
}

pub(in crate::github) fn job(world: &World, at: JobAt) -> Value {
    let (job, run, check) = (world.job(at), world.pipeline(at.pipeline), job_check_run(world, at));
    let actions = format!("{}/actions", repo_url(world, at.pipeline.project));
    let shared =
        ["id", "node_id", "name", "head_sha", "html_url", "status", "conclusion", "started_at", "completed_at"];
    let own = json!({
        "run_id": run.id, "run_url": format!("{actions}/runs/{}", run.id), "run_attempt": job.attempt,
        "url": format!("{actions}/jobs/{}", job.id), "check_run_url": check["url"], "created_at": time(job.created_at),
        "workflow_name": run.workflow.as_ref().map(|workflow| &workflow.name), "steps": job_steps(job),
        "head_branch": head_branch(world, at.pipeline), "labels": [],
        "runner_id": null, "runner_name": null, "runner_group_id": null, "runner_group_name": null,
    });
    with(Value::Object(shared.into_iter().map(|key| (key.into(), check[key].clone())).collect()), own)
}

fn workflow_id(world: &World, project: usize, path: &str) -> u64 {
    number_for(&format!("{} {path}", world.projects[project].id))
}

pub(in crate::github) fn workflow(world: &World, project: usize, path: &str, name: &str) -> Value {
    let (id, state, page) = (workflow_id(world, project, path), &world.projects[project], world.project_url(project));
    json!({
        "id": id, "node_id": encode("W", &[id]), "name": name, "path": path,
        "state": if state.settings.jobs_enabled { "active" } else { "disabled_manually" },
        "created_at": time(state.created_at), "updated_at": time(state.created_at),
        "url": format!("{}/actions/workflows/{id}", repo_url(world, project)),
        "html_url": format!("{page}/blob/{}/{path}", state.settings.default_branch),
        "badge_url": format!("{page}/workflows/{id}/badge.svg"),
    })
}

pub(in crate::github) fn run(world: &World, at: PipelineAt) -> Value {
    let (run, project, repo) = (world.pipeline(at), at.project, repo_url(world, at.project));
    let Some(workflow) = &run.workflow else { return Value::Null };
    let (url, workflow_id) = (format!("{repo}/actions/runs/{}", run.id), workflow_id(world, project, &workflow.path));
    let earlier = world.projects[project].pipelines[..=at.index].iter().filter_map(|other| other.workflow.as_ref());
    let pull = run.mr.filter(|_| run.source == "pull_request").map(|number| world.projects[project].mr(number));
    let (branch, actor) = (head_branch(world, at), user(world, &run.user));
    let facts = json!({
        "id": run.id, "node_id": encode("WFR", &[run.id]), "name": workflow.name, "path": workflow.path,
        "head_branch": branch, "head_sha": run.head_sha(), "event": run.source, "status": progress(run.status),
        "conclusion": run_conclusion(run), "workflow_id": workflow_id, "check_suite_id": suite_of_run(run),
        "run_number": earlier.filter(|other| other.path == workflow.path).count(), "run_attempt": run.attempt,
        "display_title": pull.map_or(workflow.commit.title(), |mr| &mr.title),
        "created_at": time(run.created_at), "updated_at": time(run.updated_at),
        "run_started_at": time(run.started_at.unwrap_or(run.updated_at)),
    });
    let related = json!({
        "url": url, "html_url": format!("{}/actions/runs/{}", world.project_url(project), run.id),
        "check_suite_url": format!("{repo}/check-suites/{}", suite_of_run(run)),
        "workflow_url": format!("{repo}/actions/workflows/{workflow_id}"), "actor": actor, "triggering_actor": actor,
        "pull_requests": minimal_pulls(world, project, |mr| mr.source_branch == branch),
        "head_commit": simple_commit(&workflow.commit), "repository": minimal_repository(world, project),
        "head_repository": minimal_repository(world, pull.and_then(|mr| mr.fork).unwrap_or(project)),
    });
    with(with(facts, related), links(&url, &["jobs", "logs", "artifacts", "cancel", "rerun"].map(|name| (name, name))))
}
