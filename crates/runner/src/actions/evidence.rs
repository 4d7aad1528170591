//! Gathering the evidence on a change's tests.
//!
//! The trial takes place in the worktree itself, since what is installed there, such as an editable package, would lead
//! the tests of a copy back to the change.

use pinard_policy::{
    evidence::{Change, ChangedFile, Kept, may_hold_tests, split},
    run::BranchChange,
};
use pinard_types::{
    ShellOutput, ShellSpec, TaskError, TaskErrorKind, Work,
    action::{CheckTests, Proof, TestsChecked},
};

use super::Call;
use crate::{Error, Result, placement, placement::Purpose};

/// trial.sh's own failure, and a timeout.
const NO_VERDICT: [i32; 2] = [125, 124];

/// The commits that a change goes from and to.
struct Range {
    base: String,
    state: String,
}

impl Call<'_> {
    pub(super) async fn check_tests(&self, args: CheckTests) -> Result<TestsChecked> {
        let Some((range, files)) = self.unpushed_files().await? else {
            return Ok(Change::default().checked(&args, Proof::NotTried));
        };
        let change = Change::of(&files);
        let proof = match change.without_a_trial(&args) {
            Some(proof) => proof,
            None => Box::pin(self.prove(args.command.as_deref().unwrap_or_default(), &range, &change.kept)).await?,
        };
        Ok(change.checked(&args, proof))
    }

    /// Words that may be a model's, less any report that it has forged, and then the process's own.
    pub(super) fn with_evidence(&self, words: &str, report: Option<String>) -> String {
        let (words, report) = (split(words).0, report.filter(|_| !self.step.is_within_a_task).unwrap_or_default());
        format!("{words}\n\n{report}").trim_matches('\n').into()
    }

    /// Those of the whole change, or once it has a merge request, of what is new. None has only come from the target.
    async fn unpushed_files(&self) -> Result<Option<(Range, Vec<ChangedFile>)>> {
        let (run, mirror) = (&self.run, self.repository.mirror().await?);
        let (Some(snapshot), Some(target)) = (run.snapshot(), self.repository.tip(run.target()).await?) else {
            return Ok(None);
        };
        let has_an_mr = self.step.services.mr_of(run)?.is_some_and(|mr| mr.branch == *run.branch());
        let since = run
            .before_agents_push()
            .or(run.published())
            .filter(|_| has_an_mr)
            .or(run.base().filter(|_| run.requested_mr().is_some()))
            .unwrap_or(&target);
        let Ok(base) = mirror.merge_base(since, &snapshot.state).await else { return Ok(None) };
        let (state, mut files) = (snapshot.state.clone(), vec![]);
        let mut paths = mirror.changed_files(&base, &state).await?;
        if *since != target {
            // The old head counts too: a file may be back as the target has it because the branch's test is deleted.
            let own =
                [mirror.changed_files(&target, &state).await?, mirror.changed_files(&target, &base).await?].concat();
            paths.retain(|path| own.contains(path));
        }
        for path in paths {
            let mut texts = [None, None];
            for (text, commit) in texts.iter_mut().zip([&base, &state]).filter(|_| may_hold_tests(&path)) {
                *text = mirror.read(commit, &path).await?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            }
            let [before, after] = texts;
            files.push(ChangedFile { path, before, after });
        }
        Ok(Some((Range { base, state }, files)))
    }

    /// A command that failed before the change too may fail for another reason than the new tests.
    async fn prove(&self, command: &str, range: &Range, kept: &[Kept]) -> Result<Proof> {
        self.transition(BranchChange::Trial(true))?;
        let proof = match self.passes(command, range, kept).await? {
            Some(true) => Proof::Unproven,
            Some(false) if self.passes(command, range, &[]).await? == Some(true) => Proof::Proven,
            _ => Proof::Inconclusive,
        };
        // The step starts again rather than fail, so that no later one finds a part of the change missing.
        if proof == Proof::Inconclusive && self.passes("", range, &[]).await? != Some(true) {
            return Err(TaskError::blocked("the change could not be put back after the tests ran without it").into());
        }
        self.transition(BranchChange::Trial(false)).map(|()| proof)
    }

    /// None if the command did not come to its end.
    async fn passes(&self, command: &str, Range { base, state }: &Range, kept: &[Kept]) -> Result<Option<bool>> {
        let of_file = |kept: &Kept| match kept {
            Kept::Whole(path) => [path.clone(), "-".into(), "-".into()],
            Kept::Tests { path, old_lines, from_line } => [path.clone(), old_lines.to_string(), from_line.to_string()],
        };
        let args = ["-c", include_str!("trial.sh"), "trial", command, base, state].map(String::from);
        let args = Some(args.into_iter().chain(kept.iter().flat_map(of_file)).collect());
        let lease = placement::lease(self.step, Purpose::Task(None)).await?;
        let work = Work::Shell(ShellSpec { command: "sh".into(), args, ..ShellSpec::default() });
        let task = Box::pin(self.step.task("check-tests", work)).await?;
        match Box::pin(lease.execute(self.step, task)).await?.result {
            Err(error) if error.kind == TaskErrorKind::Failed => Ok(None),
            result => {
                let output: ShellOutput = serde_json::from_value(result?).map_err(Error::failed)?;
                Ok((!NO_VERDICT.contains(&output.exit_code)).then_some(output.success))
            }
        }
    }
}
