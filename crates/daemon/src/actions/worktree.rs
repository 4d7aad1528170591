//! Git work in the worktree. It runs as a shell task, because the host never runs git there.

use pinard_api::{ShellOutput, ShellSpec, Work};

use super::Call;
use crate::{
    error::{Error, Result},
    places::{self, Purpose},
};

const SCRIPT: &str = include_str!("worktree.sh");

#[derive(Clone, Copy)]
pub(super) enum Chore<'a> {
    /// Commit what is uncommitted, and take in the remote branch. With `target` take that in too, by rebase if true.
    /// With `reword`, all that GitLab lacks becomes one commit with the message.
    Gather { message: Option<&'a str>, reword: bool, target: Option<bool> },
    /// Change nothing, and list what people have added to the remote branch or taken off it.
    Inspect,
    /// Undo the last commit and keep its changes, so that the next try commits them with a new message.
    Uncommit,
    /// Leave everything behind for a new branch from the target.
    StartOver { branch: &'a str },
}

/// What a chore found and did.
#[derive(Debug, Default)]
pub(super) struct Report {
    /// From the snapshot, not from the script's word.
    pub head: String,
    /// The remote branch's tip as the chore saw it.
    pub tip: Option<String>,
    /// The head is a plain commit that the chore made.
    pub committed: bool,
    pub incoming: Vec<String>,
    pub conflicts: Vec<String>,
    /// What a hook said when it refused the commit.
    pub refused_commit: Option<String>,
}

impl Call<'_> {
    pub(super) async fn chore(&self, chore: Chore<'_>) -> Result<Report> {
        let run = self.step.run()?;
        let message =
            |title: &str| self.site.vigne.commit_message(&run.id, run.issue.as_ref().map(|issue| issue.iid), title);
        let args = match chore {
            Chore::Gather { message: wanted, reword, target } => vec![
                "gather".into(),
                run.branch.clone(),
                run.published.clone().unwrap_or_default(),
                message(&self.public_title(wanted)),
                message(&format!("Merge {}", if target.is_some() { &run.target } else { &run.branch })),
                target.map_or("", |rebase| if rebase { "rebase" } else { "merge" }).into(),
                run.target.clone(),
                if reword || self.is_confidential() { "yes" } else { "" }.into(),
            ],
            Chore::Inspect => vec!["inspect".into(), run.branch.clone(), run.published.clone().unwrap_or_default()],
            Chore::Uncommit => vec!["uncommit".into()],
            Chore::StartOver { branch } => vec!["start_over".into(), branch.into(), run.target.clone()],
        };
        let args = [vec!["-c".into(), SCRIPT.into(), "pinard".into()], args].concat();
        let spec = ShellSpec { command: "sh".into(), args: Some(args), ..ShellSpec::default() };
        let seat = places::seat(self.step, Purpose::Chore).await?;
        let task = self.step.task("git", Work::Shell(spec)).await?;
        let tip = task.checkout.as_ref().and_then(|checkout| checkout.remote_branches.get(&run.branch)).cloned();

        let outcome = self.step.execute(&seat, task).await?;
        let output: ShellOutput = serde_json::from_value(outcome.result?).map_err(Error::failed)?;
        let snapshot = outcome.snapshot.filter(|_| output.success);
        let head = snapshot
            .ok_or_else(|| Error::failed(format!("git failed in the worktree:\n{}", tail(&output.stderr))))?
            .head;
        let lines = |tag: &str| {
            output.stdout.lines().filter_map(|line| line.strip_prefix(tag)).map(str::to_owned).collect::<Vec<_>>()
        };
        let report = Report {
            committed: lines("committed ") == [head.clone()],
            incoming: lines("incoming "),
            conflicts: lines("conflict "),
            refused_commit: (!lines("refused").is_empty()).then(|| tail(&output.stderr).to_owned()),
            head,
            tip,
        };
        if report.tip.is_some() && !lines("level").is_empty() {
            self.update_run(|run| run.published.clone_from(&report.tip))?;
        }
        Ok(report)
    }
}

fn tail(text: &str) -> &str {
    text[text.ceil_char_boundary(text.len().saturating_sub(8000))..].trim()
}

#[cfg(test)]
mod tests {
    /// What `chore` reports after `visit`.
    fn report(visit: &str, chore: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let mut sh = std::process::Command::new("sh");
        sh.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir(&folder);
        sh.args(["-c", include_str!("worktree_visit.sh"), "visit", visit, chore, super::SCRIPT]);
        let output = sh.output().unwrap();
        assert!(output.status.success(), "{visit}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[test]
    fn a_persons_commit_may_be_forced_over_only_if_the_branch_has_had_it() {
        let taken_in = "git rebase origin/work; git branch -f published origin/work";
        for (visit, is_foreign) in [
            ("git rebase --exec false origin/work; git rebase --abort", true),
            ("git checkout origin/work; git checkout mine", true),
            ("git rebase origin/work; git reset --hard ORIG_HEAD", true),
            ("git reset --hard origin/work; git reset --hard ORIG_HEAD", true),
            ("git rebase origin/work; git reset --soft HEAD~2; git commit -m all", false),
            // As in a worktree that was made anew from its snapshot.
            (&format!("{taken_in}; git reset --soft HEAD~2; git commit -m all; rm -r .git/logs"), false),
        ] {
            for chore in ["gather", "inspect"] {
                assert_eq!(report(visit, chore).contains("bob: bobs"), is_foreign, "{chore} after {visit}");
            }
        }
    }

    #[test]
    fn a_kill_at_the_very_end_of_pinards_rebase_loses_no_commit() {
        let killed = "mkdir -p .git/hooks; printf '#!/bin/sh\\nkill -9 $PPID\\n' >.git/hooks/post-rewrite; \
                      chmod +x .git/hooks/*; : >.git/PINARD_REBASE; git rebase origin/work; rm .git/hooks/post-rewrite; \
                      test -d .git/rebase-merge";
        assert!(report(killed, "gather").ends_with("has base bobs mine\n"));
    }

    #[test]
    fn a_commit_that_a_person_has_taken_off_the_branch_is_noticed_before_any_push() {
        let visit = "git rebase origin/work; git branch -f published origin/work; git update-ref refs/remotes/origin/work HEAD~2";
        for chore in ["gather", "inspect"] {
            assert!(report(visit, chore).contains("was taken off the branch: bobs"), "{chore}");
        }
    }
}
