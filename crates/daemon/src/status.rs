//! Reading the state for people, with or without a daemon.

use std::collections::BTreeMap;

use jiff::Timestamp;
use pinard_config::Vignoble;
use pinard_policy::Run;
use pinard_store::Store;
use pinard_types::{
    EventPage, IssueStatus, RunId, Status,
    action::{Answer, Answered},
};
use serde_json::json;

use crate::{
    Occupancy, answer,
    error::{Error, Result},
    estate::{Estate, live, no_such_run},
};

/// What the last daemon left in a vignoble.
pub struct Offline {
    vignoble: Vignoble,
    /// None if no daemon has run there.
    store: Option<Store>,
}

impl Offline {
    /// Opens the state, and makes none.
    pub fn open(vignoble: &Vignoble) -> std::result::Result<Self, Error> {
        let path = vignoble.state("state.db");
        Ok(Self { vignoble: vignoble.clone(), store: path.exists().then(|| Store::open(&path)).transpose()? })
    }

    /// The runs as they were last recorded.
    pub fn status(&self) -> std::result::Result<Status, Error> {
        status(self.vignoble.name(), self.store.as_ref(), Timestamp::now())
    }

    /// Pauses or resumes the vignoble for the next daemon, which may be its first.
    pub async fn set_paused(vignoble: &Vignoble, paused: bool) -> std::result::Result<(), Error> {
        let _occupancy = Occupancy::take(vignoble).await?;
        Store::open(&vignoble.state("state.db"))?.write(|state| state.set_paused(paused))?;
        Ok(())
    }

    /// Keeps the answer to a gate for the next daemon to act on.
    pub fn answer(&self, answer: Answer, by: String) -> std::result::Result<Answered, Error> {
        let (store, _) = self.live_run(&answer.run)?;
        store.write(|state| answer::give(state, &self.vignoble, answer, by))?.0
    }

    /// Keeps daemons away while a live run's journal is repaired. The next one follows the journal.
    pub async fn for_repair(&self, run: &RunId) -> std::result::Result<Occupancy, Error> {
        self.live_run(run)?;
        Occupancy::take(&self.vignoble).await
    }

    fn live_run(&self, id: &RunId) -> Result<(&Store, Run)> {
        let store = self.store.as_ref().ok_or_else(|| no_such_run(id))?;
        Ok((store, live(store.read(|state| state.run(id))?.ok_or_else(|| no_such_run(id))?)?))
    }

    /// The events after the cursor `after`.
    pub fn events(&self, after: u64) -> std::result::Result<EventPage, Error> {
        let page = self.store.as_ref().map(|store| store.read(|state| state.events(after))).transpose()?;
        Ok(page.unwrap_or(EventPage { events: vec![], cursor: after }))
    }
}

/// The part of the status that the store holds.
pub(crate) fn status(vignoble: String, store: Option<&Store>, now: Timestamp) -> Result<Status> {
    let mut status = Status {
        vignoble,
        daemon: false,
        polled_at: None,
        problems: vec![],
        paused: false,
        tokens_today: 0,
        tokens_per_day: None,
        runs: vec![],
        issues: vec![],
        workers: vec![],
    };
    let Some(store) = store else { return Ok(status) };
    store.read(|state| {
        (status.paused, status.tokens_today) = (state.is_paused()?, state.tokens_today(now)?);
        for run in state.runs()? {
            status.runs.push(run.status(state.mr_of(&run.id)?.as_ref()));
        }
        for watch in state.waiting_issues()? {
            let waiting_for = watch.waiting_for.unwrap_or_default();
            status.issues.push(IssueStatus {
                project: watch.vigne,
                iid: watch.iid,
                title: watch.title,
                url: watch.url,
                waiting_for,
            });
        }
        Ok(())
    })?;
    Ok(status)
}

/// Brings `.state/mr-watcher.yaml` up to date. Nothing reads it back.
pub(crate) fn write_mr_view(estate: &Estate) -> Result<()> {
    let mut watched = BTreeMap::new();
    for mr in estate.store.read(|state| state.unreaped_mrs())? {
        let repo = estate.site(&mr.vigne).ok().map(|site| site.vigne.repo.clone());
        let entry = json!({"project": mr.vigne, "repo": repo, "mr": mr.iid, "state": mr.state(), "pipeline_fail_count": mr.fail_count});
        watched.insert(mr.run, entry);
    }
    let yaml = serde_saphyr::to_string(&json!({"watched": watched})).map_err(Error::failed)?;
    let text = format!("# A view of state.db. Editing it changes nothing.\n{yaml}");
    let (path, draft) = (estate.vignoble.state("mr-watcher.yaml"), estate.vignoble.state("mr-watcher.tmp"));
    if std::fs::read_to_string(&path).is_ok_and(|current| current == text) {
        return Ok(());
    }
    std::fs::write(&draft, text).and_then(|()| std::fs::rename(&draft, &path)).map_err(|error| Error::io(&path, error))
}
