//! Gets a task a machine: the one that has its run's worktree, or else the first that is free.

use std::{sync::Arc, time::Duration};

use pinard_policy::{
    Interruption,
    placement::{Machines, Placement},
    run::{BranchChange, Input, Wait},
};
use pinard_types::{Executor, Reservation, RunId, ShellSpec, Task, TaskError, TaskErrorKind, TaskOutcome, Wish, Work};
use tokio::sync::OwnedRwLockReadGuard;

use crate::{Error, Result, Services, slots::SlotPermit, step::Step, tasks::WorktreeLock};

/// A free worker answers within this, so that only a real wait is shown.
const MOMENT: Duration = Duration::from_millis(500);

/// What a lease is for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    /// A process's task, with the label that it asks for. It takes a slot.
    Task(Option<&'a str>),
    /// Pinard's own git work. It takes no slot, since a task may be waiting for it, and goes wherever the run is.
    GitOperation,
}

/// A machine that is ready for one task.
pub(crate) struct Lease<'a> {
    /// None for the daemon's own.
    reservation: Option<Reservation>,
    _slot: Option<SlotPermit<'a>>,
    _lock: Option<(OwnedRwLockReadGuard<()>, Arc<WorktreeLock>)>,
}

impl<'a> Lease<'a> {
    fn here(slot: Option<SlotPermit<'a>>) -> Self {
        Self { reservation: None, _slot: slot, _lock: None }
    }

    fn away(reservation: Reservation) -> Self {
        Self { reservation: Some(reservation), _slot: None, _lock: None }
    }

    pub fn place(&self) -> Placement {
        self.reservation.as_ref().map_or(Placement::Here, |reservation| Placement::Away(reservation.assignment.clone()))
    }

    fn executor(&self, services: &Services) -> Arc<dyn Executor> {
        self.reservation
            .as_ref()
            .map_or_else(|| services.settings().executor.clone(), |reservation| reservation.executor.clone())
    }

    /// Has the task carried out, and remembers its snapshot however it ends.
    pub async fn execute(&self, step: &Step, task: Task) -> Result<TaskOutcome> {
        let (services, serves_agent) = (&step.services, matches!(task.work, Work::Agent(_)));
        let broker = step.broker_for(&task.work);
        let outcome = self.executor(services).execute(task, broker, step.cancel.clone()).await;
        if let Some(snapshot) = outcome.snapshot.clone() {
            services.transition(&step.at.run, BranchChange::Snapshot { snapshot, by_agent: serves_agent })?;
        }
        match outcome.result {
            Err(error) if matches!(error.kind, TaskErrorKind::Lost | TaskErrorKind::Unfit) => {
                forget(services, &step.at.run, &self.place())?;
                // A worker that was told to stop hands its task back with a snapshot.
                if error.kind == TaskErrorKind::Lost && outcome.snapshot.is_none() {
                    step.meter.interruption.get_or_init(|| Interruption::WorkerLost(error.message.clone()));
                }
                Err(error.into())
            }
            _ => Ok(outcome),
        }
    }

    /// Snapshots the worktree as it is, after that shell command.
    pub async fn snapshot(&self, step: &Step, command: &str) -> Result<TaskOutcome> {
        let mut task =
            step.task("snapshot", Work::Shell(ShellSpec { command: command.into(), ..ShellSpec::default() })).await?;
        task.checkout.iter_mut().for_each(|checkout| checkout.setup = None);
        self.execute(step, task).await
    }
}

/// Waits for a machine, until the step is cancelled.
pub(crate) async fn lease<'a>(step: &'a Step, purpose: Purpose<'_>) -> Result<Lease<'a>> {
    step.cancel.run_until_cancelled(Box::pin(find(step, purpose))).await.ok_or_else(TaskError::cancelled)?
}

/// A lease for a git operation beside the run's worktree. None if there is no worktree to be had.
pub(crate) async fn lease_by_the_worktree(step: &Step) -> Result<Option<Lease<'_>>> {
    let machines = Machines { here: true, ..machines(&step.services) };
    let Some(place) = place(step)?.filter(|place| place.suits(None, machines)) else { return Ok(None) };
    step.cancel
        .run_until_cancelled(lease_at(step, place, Purpose::GitOperation))
        .await
        .ok_or_else(TaskError::cancelled)?
}

/// Removes the run's worktree, wherever it is.
pub(crate) async fn release(services: &Services, run: &RunId) -> Result<()> {
    services.settings().executor.release(run).await?;
    let Some(place) = services.run(run)?.placement().cloned() else { return Ok(()) };
    forget(services, run, &place)?;
    if let Some((fleet, assignment)) = services.fleet.as_ref().zip(place.assignment()) {
        fleet.nudge(assignment).await;
    }
    Ok(())
}

async fn find<'a>(step: &'a Step, purpose: Purpose<'_>) -> Result<Lease<'a>> {
    // The task that asks holds the worktree lock, and a move that waits for that task must not hold this up.
    if step.is_within_a_task {
        return lease_by_the_worktree(step).await?.ok_or_else(|| TaskError::lost("of this task").into());
    }
    let (services, repository) = (&step.services, step.repository()?);
    let (label, needed) = match purpose {
        Purpose::Task(own) => (own.or(repository.vigne.label.as_deref()), true),
        Purpose::GitOperation => (repository.vigne.label.as_deref(), false),
    };
    if let Some(label) = label.filter(|_| services.fleet.is_none()) {
        let remedy = "set nats.url and start one with `aoc worker --label`, or take the label out";
        return Err(Error::Setup(format!("only a worker with the label {label} may take this task; {remedy}")));
    }
    let suitable = || Ok::<_, Error>(place(step)?.filter(|it| it.suits(label.filter(|_| needed), machines(services))));
    let lock = services.tasks.worktree_lock(&step.at.run);
    loop {
        let shared = lock.worktree.clone().read_owned().await;
        if let Some(place) = suitable()? {
            match lease_at(step, place, purpose).await? {
                Some(lease) => return Ok(Lease { _lock: Some((shared, lock)), ..lease }),
                None => continue,
            }
        }
        drop(shared);
        let _choosing = lock.choosing.lock().await;
        if suitable()?.is_some() {
            continue;
        }
        let alone = lock.worktree.clone().write_owned().await;
        // An attempt that was killed with the daemon has left work that no snapshot holds.
        if step.at.attempt > 1
            && let Some(lease) = lease_by_the_worktree(step).await?
            && let Err(error) = lease.snapshot(step, ":").await?.result
        {
            if step.cancel.is_cancelled() {
                return Err(error.into());
            }
            tracing::warn!("{} moves without the work of its interrupted task: {error}", step.at.run);
        }
        release(services, &step.at.run).await?;
        if let Some(lease) = first_free(step, label, purpose).await? {
            services.transition(&step.at.run, Input::Placed(lease.place()))?;
            return Ok(Lease { _lock: Some((alone.downgrade(), lock.clone())), ..lease });
        }
    }
}

fn machines(services: &Services) -> Machines {
    Machines { here: services.limits().workers > 0, away: services.fleet.is_some() }
}

/// None for a run that has no worktree yet, or has lost it with its worker.
fn place(step: &Step) -> Result<Option<Placement>> {
    let services = &step.services;
    let has_worktree = || services.vignoble.state("worktrees").join(step.at.run.as_str()).exists();
    Ok(step
        .run()?
        .placement()
        .cloned()
        .or_else(|| (services.fleet.is_none() || has_worktree()).then_some(Placement::Here)))
}

fn forget(services: &Services, run: &RunId, place: &Placement) -> Result<()> {
    services.transition(run, Input::Displaced(place.clone())).map(drop)
}

/// None if that machine turns out to be gone, or may no longer be used.
async fn lease_at<'a>(step: &'a Step, place: Placement, purpose: Purpose<'_>) -> Result<Option<Lease<'a>>> {
    let needs_slot = matches!(purpose, Purpose::Task(_));
    let Some((fleet, assignment)) = step.services.fleet.as_ref().zip(place.assignment()) else {
        return if needs_slot {
            announced(step, "a free worker", slot_here(step)).await?
        } else {
            Ok(Some(Lease::here(None)))
        };
    };
    let reservation = fleet.reserve(&step.at.run, Wish::Same { assignment: assignment.clone(), needs_slot });
    match announced(step, &format!("its worker, {}", assignment.worker.name), reservation).await? {
        Err(error) if error.kind == TaskErrorKind::Lost => forget(&step.services, &step.at.run, &place).map(|()| None),
        reservation => Ok(Some(Lease::away(reservation?))),
    }
}

/// The daemon's own machine comes first, since it needs no copy of the repository. None if it is worth looking again.
async fn first_free<'a>(step: &'a Step, label: Option<&str>, purpose: Purpose<'_>) -> Result<Option<Lease<'a>>> {
    let may_be_here = || machines(&step.services).for_label(label).here;
    let here = async {
        until(&step.services, may_be_here).await;
        if matches!(purpose, Purpose::GitOperation) { Ok(Some(Lease::here(None))) } else { slot_here(step).await }
    };
    let away = async {
        let Some(fleet) = &step.services.fleet else { return std::future::pending().await };
        match fleet.reserve(&step.at.run, Wish::Any { label: label.map(str::to_owned) }).await {
            Err(error) if error.kind == TaskErrorKind::Lost => Ok(None),
            reservation => Ok(Some(Lease::away(reservation?))),
        }
    };
    let either = async {
        tokio::select! {
            biased;
            lease = here => lease,
            lease = away => lease,
        }
    };
    let wanted = label.map_or("a free worker".into(), |label| format!("a free worker with the label {label}"));
    announced(step, &wanted, either).await?
}

/// None if an edit takes all tasks off the daemon's machine meanwhile.
async fn slot_here(step: &Step) -> Result<Option<Lease<'_>>> {
    let permit = step.services.slots.request(step.run()?.vigne());
    tokio::select! {
        () = permit.granted() => Ok(Some(Lease::here(Some(permit)))),
        () = until(&step.services, || !machines(&step.services).here) => Ok(None),
    }
}

/// Waits for settings under which `holds`.
async fn until(services: &Services, holds: impl Fn() -> bool) {
    let mut edits = services.settings_edits();
    while !holds() {
        // It fails only when the sender is gone, and the context holds that.
        let _ = edits.changed().await;
    }
}

/// Shows what the run waits for, unless that comes at once.
async fn announced<T>(step: &Step, what: &str, waiting: impl Future<Output = T>) -> Result<T> {
    tokio::pin!(waiting);
    let moment = if step.services.fleet.is_some() { MOMENT } else { Duration::ZERO };
    if let Ok(done) = tokio::time::timeout(moment, &mut waiting).await {
        return Ok(done);
    }
    step.show(Some(Wait::For(what.into())))?;
    let done = waiting.await;
    step.show(None).map(|()| done)
}
