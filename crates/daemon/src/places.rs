//! Gets a task a machine: the one that has its run's worktree, or else the first that is free.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use pinard_policy::place::{Machines, Place};
use pinard_types::{Executor, Reservation, RunId, TaskError, TaskErrorKind, Wish};
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use crate::{
    error::{Error, Result},
    estate::{Estate, lock},
    runs::Step,
    workers::Ticket,
};

/// A free worker answers within this, so that only a real wait is shown.
const MOMENT: Duration = Duration::from_millis(500);

/// By run, for as long as one of its tasks has a machine or looks for one.
#[derive(Default)]
pub(crate) struct Tethers(Mutex<HashMap<RunId, Weak<Tether>>>);

#[derive(Default)]
struct Tether {
    /// Shared by the tasks at work, which have one worktree, and taken alone by a move.
    worktree: Arc<RwLock<()>>,
    /// Only its holder asks for a move. A second asker would wait for the first one's whole task.
    choosing: tokio::sync::Mutex<()>,
}

impl Tethers {
    fn of(&self, run: &RunId) -> Arc<Tether> {
        let mut tethers = lock(&self.0);
        tethers.retain(|_, tether| tether.strong_count() > 0);
        let tether = tethers.get(run).and_then(Weak::upgrade).unwrap_or_default();
        tethers.insert(run.clone(), Arc::downgrade(&tether));
        tether
    }
}

/// What a seat is for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    /// A process's task, with the label that it asks for. It takes a slot.
    Task(Option<&'a str>),
    /// Pinard's own git work. It takes no slot, since a task may be waiting for it, and goes wherever the run is.
    Chore,
}

/// A machine that is ready for one task.
pub(crate) struct Seat<'a> {
    /// None for the daemon's own.
    reservation: Option<Reservation>,
    _slot: Option<Ticket<'a>>,
    _tether: Option<(OwnedRwLockReadGuard<()>, Arc<Tether>)>,
}

impl<'a> Seat<'a> {
    fn here(slot: Option<Ticket<'a>>) -> Self {
        Self { reservation: None, _slot: slot, _tether: None }
    }

    fn away(reservation: Reservation) -> Self {
        Self { reservation: Some(reservation), _slot: None, _tether: None }
    }

    pub fn place(&self) -> Place {
        self.reservation.as_ref().map_or(Place::Here, |reservation| Place::Away(reservation.assignment.clone()))
    }

    pub fn executor(&self, estate: &Estate) -> Arc<dyn Executor> {
        self.reservation
            .as_ref()
            .map_or_else(|| estate.current().executor.clone(), |reservation| reservation.executor.clone())
    }

    /// Has the run's next task look for another machine.
    pub fn give_up(&self, estate: &Arc<Estate>, run: &RunId) -> Result<()> {
        forget(estate, run, &self.place())
    }
}

/// Waits for a machine, until the step is cancelled.
pub(crate) async fn seat<'a>(step: &'a Step, purpose: Purpose<'_>) -> Result<Seat<'a>> {
    step.cancel.run_until_cancelled(find(step, purpose)).await.ok_or_else(TaskError::cancelled)?
}

/// A seat for a chore beside the run's worktree. None if there is no worktree to be had.
pub(crate) async fn seat_by_the_worktree(step: &Step) -> Result<Option<Seat<'_>>> {
    let machines = Machines { here: true, ..machines(&step.estate) };
    let Some(place) = place(step)?.filter(|place| place.suits(None, machines)) else { return Ok(None) };
    step.cancel.run_until_cancelled(assignment(step, place, Purpose::Chore)).await.ok_or_else(TaskError::cancelled)?
}

/// Removes the run's worktree, wherever it is.
pub(crate) async fn release(estate: &Arc<Estate>, run: &RunId) -> Result<()> {
    estate.current().executor.release(run).await?;
    let Some(place) = estate.run(run)?.place else { return Ok(()) };
    forget(estate, run, &place)?;
    if let Some((fleet, assignment)) = estate.fleet.as_ref().zip(place.assignment()) {
        fleet.nudge(assignment).await;
    }
    Ok(())
}

async fn find<'a>(step: &'a Step, purpose: Purpose<'_>) -> Result<Seat<'a>> {
    // The task that asks holds the tether, and a move that waits for that task must not hold this up.
    if step.is_within_a_task {
        return seat_by_the_worktree(step).await?.ok_or_else(|| TaskError::lost("of this task").into());
    }
    let (estate, site) = (&step.estate, step.site()?);
    let (label, needed) = match purpose {
        Purpose::Task(own) => (own.or(site.vigne.label.as_deref()), true),
        Purpose::Chore => (site.vigne.label.as_deref(), false),
    };
    if let Some(label) = label.filter(|_| estate.fleet.is_none()) {
        let remedy = "set nats.url and start one with `aoc worker --label`, or take the label out";
        return Err(Error::Setup(format!("only a worker with the label {label} may take this task; {remedy}")));
    }
    let suitable = || Ok::<_, Error>(place(step)?.filter(|it| it.suits(label.filter(|_| needed), machines(estate))));
    let tether = estate.tethers.of(&step.at.run);
    loop {
        let shared = tether.worktree.clone().read_owned().await;
        if let Some(place) = suitable()? {
            match assignment(step, place, purpose).await? {
                Some(seat) => return Ok(Seat { _tether: Some((shared, tether)), ..seat }),
                None => continue,
            }
        }
        drop(shared);
        let _choosing = tether.choosing.lock().await;
        if suitable()?.is_some() {
            continue;
        }
        let alone = tether.worktree.clone().write_owned().await;
        // An attempt that was killed with the daemon has left work that no snapshot holds.
        if step.at.attempt > 1
            && let Some(seat) = seat_by_the_worktree(step).await?
            && let Err(error) = step.snapshot(&seat).await?.result
        {
            if step.cancel.is_cancelled() {
                return Err(error.into());
            }
            tracing::warn!("{} moves without the work of its interrupted task: {error}", step.at.run);
        }
        release(estate, &step.at.run).await?;
        if let Some(seat) = first_free(step, label, purpose).await? {
            estate.update_run(&step.at.run, |run| run.place = Some(seat.place()))?;
            return Ok(Seat { _tether: Some((alone.downgrade(), tether.clone())), ..seat });
        }
    }
}

fn machines(estate: &Estate) -> Machines {
    Machines { here: estate.limits().workers > 0, away: estate.fleet.is_some() }
}

/// None for a run that has no worktree yet, or has lost it with its worker.
fn place(step: &Step) -> Result<Option<Place>> {
    let estate = &step.estate;
    let has_worktree = || estate.vignoble.state("worktrees").join(step.at.run.as_str()).exists();
    Ok(step.run()?.place.or_else(|| (estate.fleet.is_none() || has_worktree()).then_some(Place::Here)))
}

fn forget(estate: &Arc<Estate>, run: &RunId, place: &Place) -> Result<()> {
    estate.update_run(run, |run| _ = run.place.take_if(|known| known == place)).map(drop)
}

/// None if that machine turns out to be gone, or may no longer be used.
async fn assignment<'a>(step: &'a Step, place: Place, purpose: Purpose<'_>) -> Result<Option<Seat<'a>>> {
    let needs_slot = matches!(purpose, Purpose::Task(_));
    let Some((fleet, assignment)) = step.estate.fleet.as_ref().zip(place.assignment()) else {
        return if needs_slot {
            announced(step, "a free worker", slot_here(step)).await?
        } else {
            Ok(Some(Seat::here(None)))
        };
    };
    let reservation = fleet.reserve(&step.at.run, Wish::Same { assignment: assignment.clone(), needs_slot });
    match announced(step, &format!("its worker, {}", assignment.worker.name), reservation).await? {
        Err(error) if error.kind == TaskErrorKind::Lost => forget(&step.estate, &step.at.run, &place).map(|()| None),
        reservation => Ok(Some(Seat::away(reservation?))),
    }
}

/// The daemon's own machine comes first, since it needs no copy of the repository. None if it is worth looking again.
async fn first_free<'a>(step: &'a Step, label: Option<&str>, purpose: Purpose<'_>) -> Result<Option<Seat<'a>>> {
    let may_be_here = || machines(&step.estate).for_label(label).here;
    let here = async {
        until(&step.estate, may_be_here).await;
        if matches!(purpose, Purpose::Chore) { Ok(Some(Seat::here(None))) } else { slot_here(step).await }
    };
    let away = async {
        let Some(fleet) = &step.estate.fleet else { return std::future::pending().await };
        match fleet.reserve(&step.at.run, Wish::Any { label: label.map(str::to_owned) }).await {
            Err(error) if error.kind == TaskErrorKind::Lost => Ok(None),
            reservation => Ok(Some(Seat::away(reservation?))),
        }
    };
    let either = async {
        tokio::select! {
            biased;
            seat = here => seat,
            seat = away => seat,
        }
    };
    let wanted = label.map_or("a free worker".into(), |label| format!("a free worker with the label {label}"));
    announced(step, &wanted, either).await?
}

/// None if an edit takes all tasks off the daemon's machine meanwhile.
async fn slot_here(step: &Step) -> Result<Option<Seat<'_>>> {
    let ticket = Ticket::take(&step.estate, &step.run()?.vigne);
    tokio::select! {
        () = ticket.called() => Ok(Some(Seat::here(Some(ticket)))),
        () = until(&step.estate, || !machines(&step.estate).here) => Ok(None),
    }
}

/// Waits for settings under which `holds`.
async fn until(estate: &Estate, holds: impl Fn() -> bool) {
    let mut edits = estate.current.subscribe();
    while !holds() {
        // It fails only when the sender is gone, and the estate holds that.
        let _ = edits.changed().await;
    }
}

/// Shows what the run waits for, unless that comes at once.
async fn announced<T>(step: &Step, what: &str, waiting: impl Future<Output = T>) -> Result<T> {
    tokio::pin!(waiting);
    let moment = if step.estate.fleet.is_some() { MOMENT } else { Duration::ZERO };
    if let Ok(done) = tokio::time::timeout(moment, &mut waiting).await {
        return Ok(done);
    }
    step.show(Some(what.into()))?;
    let done = waiting.await;
    step.show(None).map(|()| done)
}
