//! Rewinding and upgrading a run, and bringing the daemon's record of it in line with its journal.

use std::sync::Arc;

use pinard_engine::gather_file;
use pinard_policy::{ProcessFrom, Run, run::Input};
use pinard_types::action::{ProcessSource, Rewound, Upgraded};

use super::{Pause, Runner};
use crate::{Error, Result, Services, placement};

impl Runner {
    /// Rewinds the journal. The rest follows from it in [`reconcile`], so a crash in between loses nothing.
    pub async fn rewind(self: &Arc<Self>, run: &Run, step: u64) -> Result<Rewound> {
        let _pause = Pause::take(self, run.id()).await?;
        let rewound = self.engine.rewind(&self.run_dir(run), step).await?;
        Ok(Rewound::new(run.id().clone(), step, &rewound.old_journal))
    }

    /// Gives the run `source`, or else the newest version of its current process.
    pub async fn upgrade(self: &Arc<Self>, run: &Run, source: Option<ProcessSource>) -> Result<Upgraded> {
        let (repository, dir) = (&self.repository(run.vigne())?, self.run_dir(run));
        let summary = dir.summary()?;
        let source = match (source, run.process_from(), &self.processes.file) {
            (Some(source), ..) => source,
            (None, from, _) if from == ProcessFrom::Name || summary.handed_over => {
                repository.fetch().await?;
                self.processes.find(repository, &summary.process).await?
            }
            (None, ProcessFrom::DaemonsFile, Some(file)) => gather_file(file)?,
            _ => {
                return Err(Error::invalid(format!(
                    "{0} started from a file; name it: aoc runs upgrade {0} FILE",
                    run.id()
                )));
            }
        };
        let _pause = Pause::take(self, run.id()).await?;
        let changed =
            self.engine.upgrade(&dir, source).await.map_err(|error| Error::refused(error.with_remedy(&dir, "")))?;
        Ok(Upgraded { changed })
    }
}

/// Has a run adopt the daemon's `$PINARD_PROCESS_FILE` as it is now, if that replays. Else it keeps its own copy.
pub(super) async fn adopt_process_file(services: &Services, run: &Run) {
    let dir = services.run_dir(run);
    let is_its_source = run.process_from() == ProcessFrom::DaemonsFile && dir.summary().is_ok_and(|it| !it.handed_over);
    let Some(file) = services.processes.file.as_ref().filter(|_| is_its_source) else {
        return;
    };
    match async { services.engine.upgrade(&dir, gather_file(file)?).await }.await {
        Ok(changed) => tracing::debug!("{}: PINARD_PROCESS_FILE changed: {changed}", run.id()),
        Err(error) => {
            tracing::warn!("{} keeps its own copy of its process: {}", run.id(), error.with_remedy(&dir, ""))
        }
    }
}

/// Returns to the inbox the events that the journal no longer holds, and after a rewind takes the worktree back too.
pub(super) async fn reconcile(services: &Services, run: Run) -> Result<Run> {
    // Whatever is wrong with the journal, the drive says it.
    let Ok(summary) = services.run_dir(&run).summary() else { return Ok(run) };
    services.change(|state| state.set_taken_events(run.id(), &summary.taken_events))?;
    if summary.last_rewind.as_deref() == run.last_rewind() {
        return Ok(run);
    }
    placement::release(services, run.id()).await?;
    // What was pushed after the rewind's point has to be taken in again.
    let mut published = None;
    if let Some((tip, snapshot)) = run.published().zip(summary.snapshot.as_ref()) {
        let is_contained = services.repository(run.vigne())?.mirror().await?.is_ancestor(tip, &snapshot.head).await;
        published = is_contained.unwrap_or(false).then(|| tip.clone());
    }
    services.transition(
        run.id(),
        Input::Rewound { last_rewind: summary.last_rewind, snapshot: summary.snapshot, published },
    )
}
