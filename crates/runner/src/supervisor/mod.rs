//! Driving a run while it has something to do, and reaping it.
//!
//! A run has a supervisor only while it works. One that waits is a row in the store and a journal on disk.

mod held;
mod host;
mod prepare;
mod reap;
mod repair;
mod restarts;
mod round;

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    ops::Deref,
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use pinard_types::RunId;
pub use round::TEND;
use tokio::{
    sync::Notify,
    task::{AbortHandle, JoinHandle},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;

use crate::{Error, Notice, Result, Services, live};

/// How long the check of one journal may hold up the next. A run that takes longer has found work after all.
const TIME_TO_CHECK: Duration = Duration::from_secs(1);

/// The runs that are being worked on, and the alarms of those that sleep.
pub struct Runner {
    services: Arc<Services>,
    active: Mutex<HashMap<RunId, Active>>,
    /// Those that the last daemon left, and that have had no round since.
    unchecked: Mutex<HashSet<RunId>>,
    alarms: Mutex<HashMap<RunId, AbortHandle>>,
    supervisors: TaskTracker,
}

struct Active {
    /// It was woken during this round, and so needs another.
    again: bool,
    news: Arc<Notify>,
}

impl Deref for Runner {
    type Target = Services;

    fn deref(&self) -> &Services {
        &self.services
    }
}

impl Runner {
    pub fn new(services: Services) -> Arc<Self> {
        let (active, unchecked, alarms, supervisors) = Default::default();
        Arc::new(Self { services: Arc::new(services), active, unchecked, alarms, supervisors })
    }

    /// Takes up every run that the last daemon left. Each is brought in line with its journal, which is the truth.
    /// Gives the work of waking runs from then on, which never ends.
    ///
    /// Those that had work go on at once. There may be thousands of the others, and each check is a replay, so they
    /// take turns. News for one of them puts it first.
    pub fn resume_all(self: &Arc<Self>) -> Result<impl Future<Output = ()>> {
        let (mut notices, mut resting) = (self.subscribe(), vec![]);
        for run in self.store.read(|state| state.unreaped_runs())? {
            self.inherited.lock().insert(run.id().clone());
            if run.only_waits() && self.store.read(|state| state.inbox(run.id()))?.is_empty() {
                self.unchecked.lock().insert(run.id().clone());
                resting.push(run.id().clone());
            } else {
                self.start_supervisor(run.id(), true);
            }
        }
        if !resting.is_empty() {
            self.supervisors
                .spawn(self.stopping.clone().run_until_cancelled_owned(self.clone().check_in_turn(resting)));
        }
        Ok(async move {
            while let Some(notice) = notices.recv().await {
                if let Notice::Woken(run) = notice {
                    self.start_supervisor(&run, false);
                }
            }
        })
    }

    /// Has all that waits for a slot, a budget or a provider look again. As at a restart, failed runs are tried once
    /// more: the edit may have fixed what they failed for.
    pub fn follow_new_settings(self: &Arc<Self>) -> Result<()> {
        self.slots.fill();
        self.budgets.try_again()?;
        for run in self.store.read(|state| state.unreaped_runs())?.iter().filter(|run| run.has_failed()) {
            self.start_supervisor(run.id(), true);
        }
        Ok(())
    }

    /// Whether the run's record may be behind its journal.
    pub fn is_active(&self, run: &RunId) -> bool {
        // In this order, since a run becomes active before it ceases to be unchecked.
        let is_unchecked = self.unchecked.lock().contains(run);
        is_unchecked || self.active.lock().contains_key(run)
    }

    /// Stops the run's agent and shell tasks, which then start again.
    pub fn interrupt(self: &Arc<Self>, id: &RunId) -> Result<()> {
        let stops = self.tasks.stops_of(live(self.run(id)?)?.id());
        if stops.is_empty() {
            return Err(Error::refused(format!(
                "{id} is in no agent or shell task; send_message leaves word for the next"
            )));
        }
        // Woken first, it gets another round when this one ends.
        self.start_supervisor(id, false);
        stops.iter().for_each(CancellationToken::cancel);
        Ok(())
    }

    /// Ends the running tasks. They go on at the next start.
    pub async fn stop_all(&self) {
        self.stopping.cancel();
        self.alarms.lock().drain().for_each(|(_, alarm)| alarm.abort());
        self.supervisors.close();
        self.supervisors.wait().await;
    }

    async fn check_in_turn(self: Arc<Self>, runs: Vec<RunId>) {
        for id in &runs {
            let is_unchecked = self.unchecked.lock().contains(id);
            if is_unchecked && let Some(supervisor) = self.start_supervisor(id, true) {
                _ = tokio::time::timeout(TIME_TO_CHECK, supervisor).await;
            }
        }
        tracing::info!("checked the journals of {} waiting run(s)", runs.len());
    }

    /// Has a run look at what is new: an event, an answer, a reap, or the time. None if it has a supervisor, which is
    /// then told.
    fn start_supervisor(self: &Arc<Self>, id: &RunId, mut restarted: bool) -> Option<JoinHandle<()>> {
        let news = match self.active.lock().entry(id.clone()) {
            Entry::Occupied(mut active) => {
                active.get_mut().again = true;
                active.get().news.notify_one();
                return None;
            }
            Entry::Vacant(vacant) => vacant.insert(Active { again: false, news: Arc::default() }).news.clone(),
        };
        restarted |= self.unchecked.lock().remove(id);
        let (runner, id, span) = (self.clone(), id.clone(), tracing::debug_span!(parent: None, "run", %id));
        let supervise = async move {
            loop {
                let round = Box::pin(round::round(&runner.services, &id, &news, std::mem::take(&mut restarted))).await;
                // A round that could not even record its failure is tried again with the next poll.
                let next_poll = Some(runner.clock.after(runner.settings().config.poll_interval));
                runner.set_alarm(&id, runner.report(&format!("run {id}"), round).unwrap_or(next_poll));
                if !runner.goes_on(&id) {
                    break;
                }
            }
        };
        Some(self.supervisors.spawn(supervise.instrument(span)))
    }

    /// Whether the run needs another round. If not, it is no longer active.
    fn goes_on(&self, run: &RunId) -> bool {
        let mut active = self.active.lock();
        let again = active.get_mut(run).is_some_and(|active| std::mem::take(&mut active.again))
            && !self.stopping.is_cancelled();
        if !again {
            active.remove(run);
        }
        again
    }

    fn set_alarm(&self, id: &RunId, at: Option<Timestamp>) {
        let mut alarms = self.alarms.lock();
        if let Some(old) = alarms.remove(id) {
            old.abort();
        }
        if let Some(at) = at.filter(|_| !self.stopping.is_cancelled()) {
            let (services, run) = (self.services.clone(), id.clone());
            let alarm = tokio::spawn(async move {
                services.clock.sleep_until(at).await;
                services.publish(Notice::Woken(run));
            });
            alarms.insert(id.clone(), alarm.abort_handle());
        }
    }
}

/// Keeps a run's supervisor away until it is dropped, and then wakes the run.
struct Pause<'a>(&'a Arc<Runner>, &'a RunId);

impl<'a> Pause<'a> {
    /// It allows a supervisor a moment to finish its round.
    async fn take(runner: &'a Arc<Runner>, id: &'a RunId) -> Result<Self> {
        for _ in 0..100 {
            if let Entry::Vacant(vacant) = runner.active.lock().entry(id.clone()) {
                vacant.insert(Active { again: false, news: Arc::default() });
                return Ok(Self(runner, id));
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Err(Error::refused(format!("{id} is at work; try again when it waits, or stop the daemon first")))
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.active.lock().remove(self.1);
        self.0.start_supervisor(self.1, false);
    }
}
