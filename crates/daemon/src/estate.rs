//! What the parts of a daemon share, and the one way in which they change its state.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use pinard_config::{Limits, Vignoble};
use pinard_engine::{Engine, RunDir};
use pinard_policy::{Effect, Origin, Run, mr::MrWatch};
use pinard_store::{Store, Transaction};
use pinard_types::{Clock, Fleet, RunId, gitlab::User};
use tokio::sync::{Notify, watch};

use crate::{
    Builtins, Occupancy,
    budgets::Outages,
    error::{Error, Result},
    places::Tethers,
    poll::Paces,
    runs::{self, Supervisors},
    settings::Current,
    site::Site,
    workers::Workers,
};

pub(crate) struct Estate {
    pub vignoble: Vignoble,
    pub current: watch::Sender<Arc<Current>>,
    /// With scheme, port and path prefix.
    pub gitlab_url: String,
    pub bot: User,
    pub store: Store,
    pub engine: Engine,
    pub clock: Arc<dyn Clock>,
    pub builtins: Builtins,
    pub process_file: Option<PathBuf>,
    pub supervisors: Supervisors,
    pub paces: Paces,
    pub workers: Workers,
    /// The other machines, if NATS is on.
    pub fleet: Option<Arc<dyn Fleet>>,
    pub tethers: Tethers,
    pub room: crate::operating::Room,
    pub outages: Outages,
    /// Tells the outbox to look for work.
    pub letters: Notify,
    /// Changes with every commit, for whoever waits for an event or for a write to be sent.
    pub commits: watch::Sender<()>,
    /// What goes wrong right now, by the part that it goes wrong in.
    pub problems: Mutex<BTreeMap<String, String>>,
    pub _occupancy: Occupancy,
}

/// None of these locks guards more than a map, which a panic cannot leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Estate {
    /// The settings in force. Read them anew for each decision, since they change when their files do.
    pub fn current(&self) -> Arc<Current> {
        self.current.borrow().clone()
    }

    /// Commits a change together with the status notes that it outdates, and then wakes whom it concerns.
    pub fn change<T>(self: &Arc<Self>, change: impl FnOnce(&mut Transaction) -> pinard_store::Result<T>) -> Result<T> {
        let (value, changes) = self.store.write(|state| {
            let value = change(state)?;
            for id in state.changes().changed.clone() {
                let (run, mr) = (state.run(&id)?, state.mr_of(&id)?);
                state.apply(
                    run.and_then(|run| run.status_note(mr.as_ref(), &self.current().sites.get(&run.vigne)?.people)),
                )?;
            }
            Ok(value)
        })?;
        for event in &changes.events {
            let subject = event.run.as_ref().map_or(event.project.as_str(), RunId::as_str);
            tracing::info!("{subject}: {}", event.message.lines().next().unwrap_or_default());
        }
        for run in &changes.woken {
            runs::wake(self, run);
        }
        if changes.letters {
            self.letters.notify_one();
        }
        self.commits.send_replace(());
        Ok(value)
    }

    pub fn commit(self: &Arc<Self>, effects: impl IntoIterator<Item = Effect>) -> Result<()> {
        self.change(|state| state.apply(effects))
    }

    pub fn update_run(self: &Arc<Self>, id: &RunId, change: impl FnOnce(&mut Run)) -> Result<Run> {
        self.change(|state| state.update_run(id, change))?.ok_or_else(|| no_such_run(id))
    }

    pub fn run(&self, id: &RunId) -> Result<Run> {
        self.store.read(|state| state.run(id))?.ok_or_else(|| no_such_run(id))
    }

    /// The run's newest merge request.
    pub fn mr_of(&self, run: &Run) -> Result<Option<MrWatch>> {
        Ok(self.store.read(|state| state.mr_of(&run.id))?)
    }

    /// The limits in force. Every decision reads them anew, and none keeps them.
    pub fn limits(&self) -> Limits {
        self.current().config.limits
    }

    pub fn origin(&self, run: &Run) -> Result<Origin> {
        Ok(run.origin(self.mr_of(run)?.as_ref(), self.clock.now()))
    }

    pub fn run_dir(&self, run: &Run) -> RunDir {
        RunDir::new(self.vignoble.run_dir(&run.parcelle, &run.id))
    }

    pub fn site(&self, vigne: &str) -> Result<Arc<Site>> {
        let sites = &self.current().sites;
        sites.get(vigne).cloned().ok_or_else(|| {
            let known: Vec<_> = sites.keys().map(String::as_str).collect();
            Error::invalid(format!(
                "there is no vigne {vigne:?} (there are: {}); add it with `aoc add vigne`",
                known.join(", ")
            ))
        })
    }

    /// GitLab's address as people and `glab` write it.
    pub fn host(&self) -> &str {
        let url = &self.gitlab_url;
        url.split_once("://").map_or(url, |(_, host)| host)
    }

    /// For parts that may no longer exist. Those that still fail report it again.
    pub fn forget_problems(&self, is_gone: impl Fn(&str) -> bool) {
        lock(&self.problems).retain(|part, _| !is_gone(part));
    }

    /// Shows a failure in `status` until that part works again, and logs it once.
    pub fn report<T>(&self, part: &str, result: Result<T>) -> Option<T> {
        let problem = result.as_ref().err().map(|error| match error {
            Error::GitLab(cause) if cause.is_bad_token() || cause.lacks_a_permission() => {
                self.current().credentials.token_refused(cause)
            }
            other => other.to_string(),
        });
        let mut problems = lock(&self.problems);
        match problem {
            Some(problem) if problems.get(part) != Some(&problem) => {
                tracing::warn!("{part}: {problem}");
                problems.insert(part.to_owned(), problem);
            }
            None if problems.remove(part).is_some() => tracing::info!("{part}: this works again"),
            _ => {}
        }
        result.ok()
    }
}

pub(crate) fn no_such_run(id: &RunId) -> Error {
    Error::invalid(format!("there is no run {id}; `aoc status --all` lists them"))
}

/// The run, unless it has ended.
pub(crate) fn live(run: Run) -> Result<Run> {
    if run.is_live() {
        Ok(run)
    } else {
        Err(Error::refused(format!("{} has ended; `aoc spawn` starts a new run", run.id)))
    }
}
