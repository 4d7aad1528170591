//! What people are asked before a push, and what they are told after it.

use std::collections::BTreeSet;

use pinard_forge::{Dialect, Project, is_yaml};
use pinard_git::Mirror;
use pinard_policy::{MrWatch, Write, ci_config, objections_for_an_agent, run::BranchChange};
use pinard_types::{ItemRef, TaskError, text::code};

use super::Call;
use crate::Result;

impl Call<'_> {
    /// Cancels the step for a gate, after which it runs again. If the person there has chosen to have the change
    /// fixed, or if an agent is the caller, it gives the words for that agent instead.
    pub(super) fn object(&self, reasons: &[String], tip: Option<&str>) -> Result<String> {
        let run = self.step.run()?;
        let mr = self.step.services.mr_of(&run)?.filter(|mr| mr.branch == *run.branch());
        let has_ended = mr.as_ref().is_some_and(|mr| !mr.is_open());
        if self.step.is_within_a_task || run.objections().are_upheld(reasons) || has_ended {
            return Ok(objections_for_an_agent(reasons));
        }
        let head = mr.as_ref().and_then(MrWatch::head).cloned();
        self.transition(BranchChange::Objected { reasons: reasons.into(), tip: tip.map(Into::into), head })?;
        self.step.cancel.cancel();
        Err(TaskError::cancelled().into())
    }

    /// The reasons against a push that are found outside the worktree, and that nobody has overruled.
    pub(super) async fn dangers(&self, head: &str, tip: Option<&str>, mut reasons: Vec<String>) -> Result<Vec<String>> {
        let overruled = self.step.run()?.branch_log().overruled.clone();
        reasons.retain(|reason| !overruled.contains(reason));
        // The diff is posted, so it waits until no secret can be in it.
        if reasons.is_empty() && tip != Some(head) {
            reasons.extend(self.ci_change(head, tip).await?.filter(|reason| !overruled.contains(reason)));
        }
        Ok(reasons)
    }

    /// The question about the CI configuration, if the branch is to change that otherwise than it does already.
    async fn ci_change(&self, head: &str, tip: Option<&str>) -> Result<Option<String>> {
        let (mirror, project, mut files) =
            (self.repository.mirror().await?, self.repository.project().await?, self.changed_files(head).await?);
        let dialect = self.repository.dialect();
        let is_in_doubt = |path: &String| is_yaml(path) && !dialect.is_ci_file(path, &project);
        let Some(target) = mirror.remote_tip(self.step.run()?.target()).await? else { return Ok(None) };
        let included = match files.iter().any(is_in_doubt) {
            // A file that the change deletes is only in the target.
            true => {
                &included(dialect, mirror, head, &project).await?
                    | &included(dialect, mirror, &target, &project).await?
            }
            false => BTreeSet::new(),
        };
        files.retain(|path| dialect.is_ci_file(path, &project) || included.contains(path));
        if files.is_empty() {
            return Ok(None);
        }
        let (diff, id) = mirror.diff_of(&target, head, &files).await?;
        let overruled = self.step.run()?.branch_log().overruled.clone();
        let has_a_secret = |path: &String| overruled.iter().any(|it| it.starts_with(&format!("{} holds ", code(path))));
        let diff = Some(diff).filter(|_| !files.iter().any(has_a_secret));
        Ok(match tip {
            Some(tip) if mirror.diff_of(&target, tip, &files).await?.1 == id => None,
            _ => Some(ci_config::objection(diff.as_deref(), &id)),
        })
    }

    /// Says on the merge request what the pushes have left out or dropped, unless that has been said.
    pub(super) async fn tell_omissions(&self, mr: u64) -> Result<()> {
        let Some(body) = self.step.run()?.omissions().untold() else { return Ok(()) };
        let on = self.confidential_issue().await?.map_or(ItemRef::Mr(mr), ItemRef::Issue);
        self.write(format!("omissions/{}", pinard_policy::digest(&body)), Write::Note { on, body }).await?;
        self.transition(BranchChange::OmissionsTold)
    }
}

/// The files that the commit's CI configuration includes, at any depth.
async fn included(dialect: &dyn Dialect, mirror: &Mirror, head: &str, project: &Project) -> Result<BTreeSet<String>> {
    let (files, mut found) = (mirror.files(head).await?, BTreeSet::new());
    let mut pending = dialect.ci_entries(&files, project);
    while let Some(path) = pending.pop() {
        let Some(text) = mirror.read(head, &path).await? else { continue };
        pending.extend(
            dialect.ci_includes(&text, &files).into_iter().filter(|path| found.insert((*path).clone())).cloned(),
        );
    }
    Ok(found)
}
