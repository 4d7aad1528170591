//! Starting the runs of GitHub Actions, each of which is a pipeline, and running them again.

use std::sync::Arc;

use crate::ci::workflow::{self, Occasion};
use crate::error::{Failure, Outcome, require};
use crate::world::{World, ids::Table, pipelines::PipelineAt, records::Cause};
use crate::{Job, Pipeline, Refusal, Status, Workflow};

const SKIP_MARKS: [&str; 5] = ["[skip ci]", "[ci skip]", "[no ci]", "[skip actions]", "[actions skip]"];

impl World {
    /// The path and the content of each workflow's file at a commit.
    pub fn workflow_files(&self, project: usize, sha: &str) -> Outcome<Vec<(String, Vec<u8>)>> {
        let repo = &self.projects[project].repo;
        let paths = repo.git(&["ls-tree", "-z", "--name-only", sha, &format!("{}/", workflow::FOLDER)]).text()?;
        let paths = paths.split('\0').filter(|path| path.ends_with(".yml") || path.ends_with(".yaml"));
        Ok(paths.filter_map(|path| Some((path.into(), repo.file(sha, path)?))).collect())
    }

    /// Starts a run of each workflow that applies, and gives the last.
    pub fn start_workflows(
        &mut self,
        user: &str,
        project: usize,
        sha: String,
        cause: Cause,
    ) -> Outcome<Option<PipelineAt>> {
        let base = Pipeline { user: user.into(), source_sha: sha.clone(), sha, attempt: 1, ..Pipeline::default() };
        let Some((run, occasion)) = self.occasion(project, base, cause)? else { return Ok(None) };
        let Some(commit) = self.projects[project].repo.log(&["-1", run.head_sha()])?.pop() else { return Ok(None) };
        // Unlike GitLab, it leaves no trace of what it skips.
        if ["push", "pull_request"].contains(&run.source) && SKIP_MARKS.iter().any(|it| commit.message.contains(it)) {
            return Ok(None);
        }
        let is_held =
            !self.users[user].verified || (run.source == "pull_request" && self.role(user, project).is_none());
        let mut last = None;
        for (path, file) in self.workflow_files(project, &run.sha)? {
            let (name, jobs) = match workflow::read(&file, &occasion) {
                Ok(None) => continue,
                Ok(Some(read)) => (read.name, if is_held { Err(Refusal::UserNotVerified) } else { Ok(read.jobs) }),
                // Nobody can tell what such a file is for, so it fails at every push.
                Err(error) if run.source == "push" => (None, Err(Refusal::Config(error))),
                Err(_) => continue,
            };
            let workflow = Workflow { name: name.unwrap_or_else(|| path.clone()), path, commit: commit.clone() };
            let mut run = self.with_jobs(Pipeline { workflow: Some(workflow), ..run.clone() }, jobs);
            run.jobs.iter_mut().for_each(|job| job.attempt = 1);
            last = Some(self.store_pipeline(project, run));
        }
        self.open_mrs(project).into_iter().for_each(|target| self.update_head_pipeline(target));
        Ok(last)
    }

    /// A pull request's run tests its merge into the base, so there is none while the two conflict.
    fn occasion(&mut self, project: usize, base: Pipeline, cause: Cause) -> Outcome<Option<(Pipeline, Occasion)>> {
        let (run, full_ref, filtered_ref, changed_files) = match cause {
            Cause::Branch { name, before, source } => {
                let state = &self.projects[project];
                let fork_point =
                    || state.repo.merge_base(state.branches.get(&state.settings.default_branch)?, &base.sha);
                let from = before.clone().or_else(fork_point);
                let files = from.map(|from| state.repo.changed_files(&from, &base.sha)).transpose()?;
                let full_ref = format!("refs/heads/{name}");
                (Pipeline { ref_name: name.clone(), before_sha: before, source, ..base }, full_ref, name, files)
            }
            Cause::Tag(name) => {
                let full_ref = format!("refs/tags/{name}");
                (Pipeline { ref_name: name.clone(), tag: true, source: "push", ..base }, full_ref, name, None)
            }
            Cause::Mr(target) => {
                let is_head = self.mr(target).sha.as_ref() == Some(&base.sha);
                let Some(sha) = self.test_merge(target)?.filter(|_| is_head) else { return Ok(None) };
                let (mr, ref_name) = (self.mr(target), format!("refs/pull/{}/merge", target.iid));
                let run =
                    Pipeline { sha, ref_name: ref_name.clone(), source: "pull_request", mr: Some(mr.iid), ..base };
                (run, ref_name, mr.target_branch.clone(), mr.versions.last().map(|it| it.changed_files.clone()))
            }
            Cause::Train { target, commit: sha } => {
                let (mr, ref_name) = (self.mr(target), self.queue_branch(target).unwrap_or_default());
                let full_ref = format!("refs/heads/{ref_name}");
                let run = Pipeline { sha, ref_name, source: "merge_group", mr: Some(mr.iid), ..base };
                (run, full_ref, mr.target_branch.clone(), None)
            }
        };
        let variables = [
            ("CI", "true"),
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_ACTOR", &run.user),
            ("GITHUB_EVENT_NAME", run.source),
            ("GITHUB_REF", &full_ref),
            ("GITHUB_REPOSITORY", &self.projects[project].path),
            ("GITHUB_SHA", &run.sha),
        ];
        let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let occasion = Occasion { event: run.source, filtered_ref, is_tag: run.tag, changed_files, variables };
        Ok(Some((run, occasion)))
    }

    /// The run keeps its id. Every job gets a new one, also a job that has passed and is not run again.
    pub fn rerun(&mut self, at: PipelineAt, only_failed: bool) -> Outcome<()> {
        let run = self.pipeline(at);
        require(run.status.is_finished(), || Failure::message(403, "This workflow is already running"))?;
        let has_failed = |job: &Job| !job.retried && matches!(job.status, Status::Failed | Status::Canceled);
        require(!run.jobs.is_empty() && (!only_failed || run.jobs.iter().any(has_failed)), || {
            Failure::message(403, "This workflow run cannot be retried")
        })?;
        let attempt = run.attempt + 1;
        for old in run.jobs.clone().into_iter().filter(|job| !job.retried) {
            let job = match old.status {
                Status::Success if only_failed => Job { id: self.new_id(Table::Job), ..old },
                _ => self.new_job(Arc::clone(&old.spec)),
            };
            self.pipeline_mut(at).jobs.push(Job { attempt, ..job });
        }
        let run = self.pipeline_mut(at);
        run.jobs.iter_mut().for_each(|job| job.retried = job.attempt < attempt);
        (run.attempt, run.started_at) = (attempt, None);
        self.advance(at);
        Ok(())
    }
}
