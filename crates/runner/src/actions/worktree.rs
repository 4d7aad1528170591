//! Git work in the worktree. It runs as a shell task, because the host never runs git there.

use pinard_policy::run::{BranchChange, WorktreeReport};
use pinard_types::{Sha, ShellOutput, ShellSpec, Work};
use pinard_workspace::{Branch, COMMAND, Gather, Method, Report, Request};
use serde::Deserialize;
use serde_json::json;

use super::Call;
use crate::{Error, Result, placement, placement::Purpose};

/// What git work found and did.
pub(super) struct Done {
    /// From the snapshot, not from the report's word.
    pub head: Sha,
    pub report: Report,
    /// Where the commits that the forge lacks have one, if that was looked for.
    pub secrets: Vec<String>,
}

/// How much of the work's history to keep.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum History {
    Keep,
    /// One commit, if any has other words than the given ones.
    Reword,
    Squash,
}

impl Call<'_> {
    /// Commits what is uncommitted, and takes in people's pushes. With `target`, it takes that in too.
    pub(super) async fn gather(&self, title: Option<&str>, history: History, target: Option<Method>) -> Result<Done> {
        let run = self.step.run()?;
        let message =
            |title: &str| self.repository.vigne.commit_message(run.id(), run.issue().map(|issue| issue.iid), title);
        let options = Gather {
            message: message(&self.public_title(title)),
            merge_message: message(&format!("Merge {}", if target.is_some() { run.target() } else { run.branch() })),
            reword: history == History::Reword || self.is_confidential(),
            squash: history == History::Squash,
            sign: self.repository.session.account.signing_key.is_some(),
            target,
        };
        Box::pin(self.in_the_worktree(|branch| Request::Gather(branch, options))).await
    }

    /// Carries out a request, and records what it says of the branch.
    pub(super) async fn in_the_worktree(&self, request: impl FnOnce(Branch) -> Request) -> Result<Done> {
        let lease = placement::lease(self.step, Purpose::GitOperation).await?;
        // Making the task may put a person's push on record, so the request is made after it.
        let mut task = Box::pin(self.step.task("git", Work::Shell(ShellSpec::default()))).await?;
        let run = self.step.run()?;
        let request = request(Branch {
            name: run.branch().to_string(),
            target: run.upstream().into(),
            base: run.base().cloned().unwrap_or_default().into(),
            email: task.checkout.iter().map(|checkout| checkout.identity.email.as_str()).collect(),
            published: run.published().cloned(),
            log: run.branch_log().clone(),
        });
        let precedes_a_push = matches!(request, Request::Inspect(_) | Request::Gather(_, Gather { target: None, .. }));
        task.checkout.iter_mut().for_each(|checkout| checkout.scans_for_secrets = precedes_a_push);
        let args = Some(vec![COMMAND.into(), json!(request).to_string()]);
        task.work = Work::Shell(ShellSpec { command: "aoc".into(), args, ..ShellSpec::default() });

        let mut step = self.step.clone();
        step.may_sign = matches!(request, Request::Gather(_, Gather { sign: true, .. }));
        let outcome = Box::pin(lease.execute(&step, task)).await?;
        let result = outcome.result?;
        let secrets =
            if precedes_a_push { Vec::deserialize(&result["secrets"]).map_err(Error::failed)? } else { vec![] };
        let output: ShellOutput = serde_json::from_value(result).map_err(Error::failed)?;
        let failed = || Error::failed(format!("git failed in the worktree:\n{}", output.stderr.trim()));
        let snapshot = outcome.snapshot.filter(|_| output.success).ok_or_else(failed)?;
        let report: Report = serde_json::from_str(&output.stdout).map_err(Error::failed)?;
        self.transition(BranchChange::Inspected(WorktreeReport {
            progress: report.progress(&snapshot),
            left_out: report.left_out.clone(),
            dropped: report.dropped.clone(),
            replaced: report.replaced.clone(),
        }))?;
        Ok(Done { head: snapshot.head.into(), report, secrets })
    }
}
