//! What people are asked before a push, and what they are told after it.

use std::collections::BTreeSet;

use pinard_git::Mirror;
use pinard_policy::{Noteable, Write, ci_config, push};
use pinard_types::{TaskError, gitlab::Project, text::code};

use super::Call;
use crate::error::Result;

impl Call<'_> {
    /// Cancels the step for a gate, after which it runs again. If the person there has chosen to have the change
    /// fixed, or if an agent is the caller, it gives the words for that agent instead.
    pub(super) fn object(&self, reasons: &[String], tip: Option<&str>) -> Result<String> {
        let run = self.step.run()?;
        let mr = self.step.estate.mr_of(&run)?.filter(|mr| mr.branch == run.branch);
        let has_ended = mr.as_ref().is_some_and(|mr| mr.state() != "opened");
        if self.step.is_within_a_task || run.objections.are_upheld(reasons) || has_ended {
            return Ok(push::for_an_agent(reasons));
        }
        self.update_run(|run| run.objections.ask(reasons, tip, mr.as_ref()))?;
        self.step.cancel.cancel();
        Err(TaskError::cancelled().into())
    }

    /// The reasons against a push that are found outside the worktree, and that nobody has overruled.
    pub(super) async fn dangers(&self, head: &str, tip: Option<&str>, mut reasons: Vec<String>) -> Result<Vec<String>> {
        let overruled = self.step.run()?.branch_log.overruled;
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
            (self.site.mirror().await?, self.site.project().await?, self.changed_files(head).await?);
        let is_in_doubt = |path: &String| ci_config::is_yaml(path) && !ci_config::is_ci_file(path, &project);
        let Some(target) = mirror.remote_tip(&self.step.run()?.target).await? else { return Ok(None) };
        let included = match files.iter().any(is_in_doubt) {
            // A file that the change deletes is only in the target.
            true => &included(mirror, head, &project).await? | &included(mirror, &target, &project).await?,
            false => BTreeSet::new(),
        };
        files.retain(|path| ci_config::is_ci_file(path, &project) || included.contains(path));
        if files.is_empty() {
            return Ok(None);
        }
        let (diff, id) = mirror.diff_of(&target, head, &files).await?;
        let overruled = self.step.run()?.branch_log.overruled;
        let has_a_secret = |path: &String| overruled.iter().any(|it| it.starts_with(&format!("{} holds ", code(path))));
        let diff = Some(diff).filter(|_| !files.iter().any(has_a_secret));
        Ok(match tip {
            Some(tip) if mirror.diff_of(&target, tip, &files).await?.1 == id => None,
            _ => Some(ci_config::objection(diff.as_deref(), &id)),
        })
    }

    /// Says on the merge request what the pushes have left out or dropped, unless that has been said.
    pub(super) async fn tell_omissions(&self, mr: u64) -> Result<()> {
        let Some(body) = self.step.run()?.omissions.untold() else { return Ok(()) };
        let on = self.confidential_issue().await?.map_or(Noteable::Mr(mr), Noteable::Issue);
        self.write(format!("omissions/{}", pinard_policy::digest(&body)), Write::Note { on, body }).await?;
        self.update_run(|run| run.omissions.told())
    }
}

/// The files that the commit's CI configuration includes, at any depth.
async fn included(mirror: &Mirror, head: &str, project: &Project) -> Result<BTreeSet<String>> {
    let (files, mut found, mut pending) =
        (mirror.files(head).await?, BTreeSet::new(), vec![ci_config::entry(project).to_owned()]);
    while let Some(path) = pending.pop() {
        let Some(text) = mirror.read(head, &path).await? else { continue };
        pending.extend(
            ci_config::included(&text, &files).into_iter().filter(|path| found.insert((*path).clone())).cloned(),
        );
    }
    Ok(found)
}
