//! Runs: making one, driving it while it has something to do, and reaping it.
//!
//! A run has a supervisor only while it works. One that waits is a row in the store and a journal on disk.

mod activity;
mod held;
mod host;
mod meter;
mod plan;
mod prepare;
mod reap;
mod repair;
mod restarts;
mod step;
mod supervise;

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    sync::{Arc, Mutex},
    time::Duration,
};

pub(crate) use activity::OUTAGE;
use jiff::Timestamp;
use pinard_policy::Run;
use pinard_types::{RunId, RunState};
pub(crate) use plan::{Order, plan, spawn, startable};
pub(crate) use prepare::{create_cuvee, mr_template};
pub(crate) use reap::unpushed_work;
pub(crate) use repair::{rewind, upgrade};
pub(crate) use step::Step;
use tokio::{
    sync::Notify,
    task::{AbortHandle, JoinHandle},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    error::{Error, Result},
    estate::{Estate, lock},
};

/// How long the check of one journal may hold up the next. A run that takes longer has found work after all.
const TIME_TO_CHECK: Duration = Duration::from_secs(1);

/// The runs that are being worked on, and the alarms of those that sleep.
#[derive(Default)]
pub(crate) struct Supervisors {
    active: Mutex<HashMap<RunId, Active>>,
    /// Those that the last daemon left, and that have had no round since.
    unchecked: Mutex<HashSet<RunId>>,
    alarms: Mutex<HashMap<RunId, AbortHandle>>,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

struct Active {
    /// It was woken during this round, and so needs another.
    again: bool,
    news: Arc<Notify>,
}

impl Supervisors {
    /// Whether the run's record may be behind its journal.
    pub fn is_active(&self, run: &RunId) -> bool {
        // In this order, since a run becomes active before it ceases to be unchecked.
        let is_unchecked = lock(&self.unchecked).contains(run);
        is_unchecked || lock(&self.active).contains_key(run)
    }

    pub async fn stop_all(&self) {
        self.stopping.cancel();
        lock(&self.alarms).drain().for_each(|(_, alarm)| alarm.abort());
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Whether the run needs another round. If not, it is no longer active.
    fn goes_on(&self, run: &RunId) -> bool {
        let mut active = lock(&self.active);
        let again = active.get_mut(run).is_some_and(|active| std::mem::take(&mut active.again))
            && !self.stopping.is_cancelled();
        if !again {
            active.remove(run);
        }
        again
    }
}

/// Keeps a run's supervisor away until it is dropped, and then wakes the run.
struct Pause<'a>(&'a Arc<Estate>, &'a RunId);

impl<'a> Pause<'a> {
    /// It allows a supervisor a moment to finish its round.
    async fn take(estate: &'a Arc<Estate>, id: &'a RunId) -> Result<Self> {
        for _ in 0..100 {
            if let Entry::Vacant(vacant) = lock(&estate.supervisors.active).entry(id.clone()) {
                vacant.insert(Active { again: false, news: Arc::default() });
                return Ok(Self(estate, id));
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Err(Error::refused(format!("{id} is at work; try again when it waits, or stop the daemon first")))
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        lock(&self.0.supervisors.active).remove(self.1);
        wake(self.0, self.1);
    }
}

/// Takes up every run that the last daemon left. Each is brought in line with its journal, which is the truth.
///
/// Those that had work go on at once. There may be thousands of the others, and each check is a replay, so they take
/// turns. News for one of them puts it first.
pub(crate) fn resume_all(estate: &Arc<Estate>) -> Result<()> {
    let mut resting = vec![];
    for run in estate.store.read(|state| state.unreaped_runs())? {
        if only_waits(&run) && estate.store.read(|state| state.inbox(&run.id))?.is_empty() {
            lock(&estate.supervisors.unchecked).insert(run.id.clone());
            resting.push(run.id);
        } else {
            resume(estate, &run.id);
        }
    }
    if !resting.is_empty() {
        let Supervisors { tasks, stopping, .. } = &estate.supervisors;
        tasks.spawn(stopping.clone().run_until_cancelled_owned(check_in_turn(estate.clone(), resting)));
    }
    Ok(())
}

/// Whether, by its record, the run has nothing to do until an event or an answer comes.
fn only_waits(run: &Run) -> bool {
    let activity = &run.activity;
    let waits = activity.state == RunState::Waiting && (activity.idle || activity.gate.is_some());
    waits && run.is_live() && run.answer.is_none() && run.account.held.is_none()
}

async fn check_in_turn(estate: Arc<Estate>, runs: Vec<RunId>) {
    for id in &runs {
        let is_unchecked = lock(&estate.supervisors.unchecked).contains(id);
        if is_unchecked && let Some(supervisor) = start_supervisor(&estate, id, true) {
            _ = tokio::time::timeout(TIME_TO_CHECK, supervisor).await;
        }
    }
    tracing::info!("checked the journals of {} waiting run(s)", runs.len());
}

/// Wakes a run, and tries it once more if it has failed.
pub(crate) fn resume(estate: &Arc<Estate>, run: &RunId) {
    start_supervisor(estate, run, true);
}

/// Has a run look at what is new: an event, an answer, a reap, or the time.
pub(crate) fn wake(estate: &Arc<Estate>, run: &RunId) {
    start_supervisor(estate, run, false);
}

/// None if the run has one, which is then told.
fn start_supervisor(estate: &Arc<Estate>, id: &RunId, mut restarted: bool) -> Option<JoinHandle<()>> {
    let news = match lock(&estate.supervisors.active).entry(id.clone()) {
        Entry::Occupied(mut active) => {
            active.get_mut().again = true;
            active.get().news.notify_one();
            return None;
        }
        Entry::Vacant(vacant) => vacant.insert(Active { again: false, news: Arc::default() }).news.clone(),
    };
    restarted |= lock(&estate.supervisors.unchecked).remove(id);
    let (tasks, estate, id) = (&estate.supervisors.tasks, estate.clone(), id.clone());
    Some(tasks.spawn(async move {
        loop {
            let round = Box::pin(supervise::round(&estate, &id, &news, std::mem::take(&mut restarted))).await;
            // A round that could not even record its failure is tried again with the next poll.
            let next_round = estate.report(&format!("run {id}"), round);
            set_alarm(
                &estate,
                &id,
                next_round.unwrap_or(Some(estate.clock.after(estate.current().config.poll_interval))),
            );
            if !estate.supervisors.goes_on(&id) {
                break;
            }
        }
    }))
}

fn set_alarm(estate: &Arc<Estate>, id: &RunId, at: Option<Timestamp>) {
    let mut alarms = lock(&estate.supervisors.alarms);
    if let Some(old) = alarms.remove(id) {
        old.abort();
    }
    if let Some(at) = at.filter(|_| !estate.supervisors.stopping.is_cancelled()) {
        let (estate, run) = (estate.clone(), id.clone());
        let alarm = tokio::spawn(async move {
            estate.clock.sleep_until(at).await;
            wake(&estate, &run);
        });
        alarms.insert(id.clone(), alarm.abort_handle());
    }
}
