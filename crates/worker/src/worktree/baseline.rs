//! Keeps the worktree's baseline up to date: what `setup` and planning leave behind is no part of the change.

use pinard_sandbox::Command;
use pinard_types::{Snapshot, Task, TaskError, Work};
use pinard_workspace::{BASELINE, COMMAND, Request};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{Known, Worktree};

impl Worktree<'_> {
    /// The newest state that is on record.
    fn recorded(&self, known: &Known) -> Snapshot {
        let at_the_base = || Snapshot { head: self.checkout.base.clone(), state: self.checkout.base.clone() };
        known.snapshot.clone().or_else(|| self.checkout.snapshot.clone()).unwrap_or_else(at_the_base)
    }

    /// Adds whatever has changed since the last snapshot.
    pub(super) async fn take_baseline(&self, known: &Known) -> Result<(), TaskError> {
        self.ask(Request::AfterSetup { before: self.recorded(known).state }).await
    }

    /// The state to return to after a task that is only to read. None for any other, and if there is uncommitted work.
    pub async fn before_reading(&self, task: &Task, known: &mut Known) -> Result<Option<Snapshot>, TaskError> {
        if !matches!(&task.work, Work::Agent(work) if work.spec.read_only) || !known.is_idle() {
            return Ok(None);
        }
        // A person may have worked here since the last task. After an attempt that was cut off, what is new is that one's.
        if task.at.attempt == 1 && self.checkout.snapshot.is_some() {
            self.snapshot(known).await?;
        }
        Ok(Some(self.recorded(known)).filter(Snapshot::is_clean))
    }

    /// Follows a task that has just ended. `before` is what [`Self::before_reading`] gave.
    pub async fn update_baseline(&self, work: &Work, before: Option<Snapshot>, known: &Known) -> Result<(), TaskError> {
        let (by_agent, dir) = (matches!(work, Work::Agent(_)), &self.layout.dir);
        // Nobody can tell whose a file is while tasks overlap.
        match before.filter(|before| known.is_idle() && *before == self.recorded(known)) {
            Some(before) => {
                self.ask(Request::AfterReading { branch: self.checkout.branch.clone(), before: before.head }).await
            }
            None if !by_agent && !known.is_idle() => Ok(()),
            None if dir.join(".git").join(BASELINE).exists() || dir.join(".gitmodules").exists() => {
                self.ask(Request::AfterTask { by_agent }).await
            }
            None => Ok(()),
        }
    }

    /// Like a snapshot, it cannot be cancelled.
    async fn ask(&self, request: Request) -> Result<(), TaskError> {
        let Some(program) = &self.environment.program else { return Ok(()) };
        let mut environment = self.offline(&self.layout.dir);
        environment.confinement.read_only.push(program.into());
        let command =
            environment.script(r#"exec "$@""#, &[&program.display().to_string(), COMMAND, &json!(request).to_string()]);
        environment
            .require("take the worktree's baseline", Command { cancel: CancellationToken::new(), ..command })
            .await
            .map(drop)
    }
}
