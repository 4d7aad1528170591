//! What an operator can do while no daemon runs.

use std::path::Path;

use jiff::Timestamp;
use pinard_config::{Config, ScheduleFile, Vignoble};
use pinard_policy::Run;
use pinard_runner::{Result, disk, live, memory::MemoryAccess, no_such_run};
use pinard_store::{Binding, Caller, Store, Transaction};
use pinard_types::{
    EventPage, ModelCall, RunId, Status,
    action::{Action, Answer, Answered, Collect, Collected, GetOverview, GetReport, Overview, Report},
};
use serde_json::Value;

use crate::{VignobleLock, answer, mirrors, mirrors::Which, retention, schedules, status};

/// What the last daemon left in a vignoble.
pub struct Offline {
    vignoble: Vignoble,
    /// None if no daemon has run there.
    store: Option<Store>,
}

impl Offline {
    /// Opens the state, and makes none.
    pub fn open(vignoble: &Vignoble) -> Result<Self> {
        // Even reading takes a file beside the database.
        disk::free_reserve_if_full(vignoble);
        let path = vignoble.state("state.db");
        Ok(Self { vignoble: vignoble.clone(), store: path.exists().then(|| Store::open(&path)).transpose()? })
    }

    /// The runs as they were last recorded.
    pub fn status(&self) -> Result<Status> {
        Ok(Status { vignoble: self.vignoble.name(), ..self.read(|state| status::status(state, Timestamp::now()))? })
    }

    /// The same, with only a page of the runs that have ended.
    pub fn overview(&self, asked: &GetOverview) -> Result<Overview> {
        let stored = self.read(|state| status::overview(state, asked, Timestamp::now()))?;
        Ok(Overview { status: Status { vignoble: self.vignoble.name(), ..stored.status }, ..stored })
    }

    pub fn report(&self, asked: &GetReport) -> Result<Report> {
        self.read(|state| status::report(state, asked, Timestamp::now()))
    }

    /// Those that have not been reaped.
    pub fn live_runs(&self) -> Result<Vec<Run>> {
        self.read(|state| state.unreaped_runs())
    }

    pub fn bindings(&self) -> Result<Vec<Binding>> {
        self.read(|state| state.bindings())
    }

    /// The settings, in which the projects that have had runs in a group are vignes too.
    pub fn knowing(&self, config: Config) -> Result<Config> {
        Ok(pinard_runner::knowing(config, &self.bindings()?))
    }

    /// Writes the database as it is at one moment to a new file. False if there is none.
    pub fn copy_database(&self, to: &Path) -> Result<bool> {
        Ok(self.store.as_ref().map(|store| store.copy_to(to)).transpose()?.is_some())
    }

    /// Where no daemon has run, it reads an empty state.
    fn read<T>(&self, read: impl FnOnce(&Transaction) -> pinard_store::Result<T>) -> Result<T> {
        Ok(match &self.store {
            Some(store) => store.read(read)?,
            None => Store::open(Path::new(":memory:"))?.read(read)?,
        })
    }

    /// Pauses or resumes the vignoble for the next daemon, which may be its first.
    pub async fn set_paused(vignoble: &Vignoble, paused: bool) -> Result<()> {
        let _lock = VignobleLock::take(vignoble).await?;
        Store::open(&vignoble.state("state.db"))?.write(|state| state.set_paused(paused))?;
        Ok(())
    }

    /// Keeps the answer to a gate for the next daemon to act on.
    pub fn answer(&self, answer: Answer, by: String) -> Result<Answered> {
        let (store, _) = self.live_run(&answer.run)?;
        store.write(|state| answer::give(state, &self.vignoble, answer, by))?.0
    }

    /// Keeps daemons away while a live run's journal is repaired. The next one follows the journal.
    pub async fn for_repair(&self, run: &RunId) -> Result<VignobleLock> {
        self.live_run(run)?;
        VignobleLock::take(&self.vignoble).await
    }

    fn live_run(&self, id: &RunId) -> Result<(&Store, Run)> {
        let store = self.store.as_ref().ok_or_else(|| no_such_run(id))?;
        Ok((store, live(store.read(|state| state.run(id))?.ok_or_else(|| no_such_run(id))?)?))
    }

    /// The events after the cursor `after`.
    pub fn events(&self, after: u64) -> Result<EventPage> {
        let page = self.store.as_ref().map(|store| store.read(|state| state.events(after))).transpose()?;
        Ok(page.unwrap_or(EventPage { events: vec![], cursor: after }))
    }

    /// Records a call of a conductor that has outlived its daemon.
    pub fn record_for_conductor(vignoble: &Vignoble, call: &ModelCall) -> Result<()> {
        let store = Store::open(&vignoble.state("state.db"))?;
        // The next daemon prices it.
        store.write(|state| state.record_call(Caller::Conductor, call, &Default::default(), Timestamp::now()))?;
        Ok(())
    }

    /// Carries out an operator's action on the memory. Only saving makes the state, if there is none.
    pub async fn memory(vignoble: &Vignoble, config: &Config, action: Action) -> Result<Value> {
        let path = vignoble.state("state.db");
        let store = if path.exists() {
            Store::open(&path)?
        } else if matches!(action, Action::MemSave(_)) {
            let _lock = VignobleLock::take(vignoble).await?;
            Store::open(&path)?
        } else {
            Store::open(Path::new(":memory:"))?
        };
        MemoryAccess { store: &store, config, run: None, now: Timestamp::now() }.act(action)
    }

    /// Removes old runs, by this machine's clock. It makes no state if there is none.
    pub async fn collect(vignoble: &Vignoble, config: &Config, args: Collect) -> Result<Collected> {
        let path = vignoble.state("state.db");
        if !path.exists() {
            return Ok(Collected { dry_run: args.dry_run, ..Collected::default() });
        }
        let _lock = VignobleLock::take(vignoble).await?;
        disk::free_reserve_if_full(vignoble);
        let store = Store::open(&path)?;
        let mut collected = retention::sweep(vignoble, &store, config, &args, Timestamp::now())?;
        mirrors::collect(vignoble, &store, Which::All, &mut collected).await?;
        Ok(collected)
    }

    /// The schedules of `file` as the last daemon left them, less the one that was `removed`.
    pub fn schedules(
        vignoble: &Vignoble,
        file: ScheduleFile,
        removed: Option<&str>,
    ) -> Result<pinard_types::action::Schedules> {
        let path = vignoble.state("state.db");
        schedules::list(
            file,
            removed,
            path.exists().then(|| Store::open(&path)).transpose()?.as_ref(),
            Timestamp::now(),
        )
    }
}
