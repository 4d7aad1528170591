//! Starting the runs of schedules.yaml when they are due.

use std::time::Duration;

use jiff::Timestamp;
use pinard_config::ScheduleFile;
use pinard_policy::{
    Effect, Origin,
    schedule::{Memory, Timing},
};
use pinard_runner::{Error, Result, Runner};
use pinard_store::Store;
use pinard_types::{
    EventKind, RunId,
    action::{Schedule, ScheduleStatus, Schedules, Spawn},
};

/// How soon an edit of the file is seen, and how late a firing may be.
const TICK: Duration = Duration::from_secs(1);
/// The pause after a firing that could not be dealt with, as when the forge is down.
const AFTER_TROUBLE: Duration = Duration::from_secs(30);

pub(crate) async fn forever(runner: &Runner) {
    let mut warnings = vec![];
    loop {
        // While the file is broken nothing fires, and what is missed is caught up with once it is fixed.
        let file = runner.report("schedules.yaml", ScheduleFile::read(&runner.vignoble).map_err(Error::from));
        let mut pause = TICK;
        if let Some(file) = file {
            file.warnings.iter().filter(|it| !warnings.contains(*it)).for_each(|it| tracing::warn!("{it}"));
            pause = runner.report("schedules", tick(runner, &file).await).map_or(AFTER_TROUBLE, |()| TICK);
            warnings = file.warnings;
        }
        runner.clock.sleep(pause).await;
    }
}

async fn tick(runner: &Runner, file: &ScheduleFile) -> Result<()> {
    let mut outcome = Ok(());
    for (schedule, timing) in &file.schedules {
        outcome = consider(runner, schedule, timing).await.and(outcome);
    }
    outcome
}

async fn consider(runner: &Runner, schedule: &Schedule, timing: &Timing) -> Result<()> {
    let now = runner.clock.now();
    let memory = timing.recall(runner.store.read(|state| state.schedule(&schedule.name))?, now);
    let (memory, report) = match timing.next(&memory).filter(|due| *due <= now) {
        None => (memory, None),
        Some(_) if schedule.enabled == Some(false) => (memory.passed_over(now), None),
        Some(due) => match fire(runner, schedule, memory, due).await? {
            (memory, None) => (memory.fired(now), None),
            (memory, report) => (memory.passed_over(now), report),
        },
    };
    let Some(report) = report else { return remember(runner, schedule, &memory) };
    runner.change(|state| {
        state.put_schedule(&schedule.name, &memory)?;
        state.apply([report])
    })
}

/// Starts the run, or gives the report of why not. The run's id is made from `due`, so a crash cannot double it.
async fn fire(
    runner: &Runner,
    schedule: &Schedule,
    mut memory: Memory,
    due: Timestamp,
) -> Result<(Memory, Option<Effect>)> {
    let Schedule { name, project, prompt, process, args, parcelle, .. } = schedule.clone();
    let repo = runner.repository(&project).map(|repository| repository.vigne.repo.clone()).unwrap_or_default();
    let origin = Origin {
        scope: format!("schedule/{name}"),
        vigne: project.as_str().into(),
        repo,
        now: runner.clock.now(),
        ..Origin::default()
    };
    let report = |what: String| {
        Some(Effect::Log(origin.event(due, EventKind::Notification, format!("The schedule {name} {what}"))))
    };
    let id: RunId = match format!("{project}-{name}-{}", due.strftime("%Y%m%d-%H%M%S")).parse() {
        Ok(id) => id,
        Err(error) => return Ok((memory, report(format!("could not start its run: {error}")))),
    };
    let last = memory.last_run.as_ref().map(|last| runner.store.read(|state| state.run(last))).transpose()?.flatten();
    match last {
        Some(last) if *last.id() == id => return Ok((memory, None)),
        Some(last) if !last.is_reaped() => {
            return Ok((memory, report(format!("skipped its firing of {due}, since {} has not ended", last.id()))));
        }
        _ => {}
    }
    memory.last_run = Some(id.clone());
    remember(runner, schedule, &memory)?;
    let spawn = Spawn {
        project,
        prompt,
        process,
        args: args.unwrap_or_default(),
        parcelle,
        run_id: Some(id),
        ..Spawn::default()
    };
    match crate::spawn::spawn(runner, spawn).await {
        Ok(_) => Ok((memory, None)),
        Err(error) if error.is_transient() => Err(error),
        Err(error) => {
            memory.last_run = None;
            Ok((memory, report(format!("could not start its run: {error}"))))
        }
    }
}

fn remember(runner: &Runner, schedule: &Schedule, memory: &Memory) -> Result<()> {
    Ok(runner.store.write(|state| state.put_schedule(&schedule.name, memory)).map(drop)?)
}

/// The file's schedules, each with where it stands, once the one that was `removed` is forgotten.
///
/// One that is merely absent from the file is remembered, since an editor may be in the middle of saving it.
pub(crate) fn list(
    file: ScheduleFile,
    removed: Option<&str>,
    store: Option<&Store>,
    now: Timestamp,
) -> Result<Schedules> {
    store.zip(removed).map(|(store, name)| store.write(|state| state.forget_schedule(name))).transpose()?;
    let mut schedules = vec![];
    for (schedule, timing) in file.schedules {
        let stored = store.map(|store| store.read(|state| state.schedule(&schedule.name))).transpose()?.flatten();
        let memory = timing.recall(stored, now);
        let next = timing.next(&memory).filter(|_| schedule.enabled != Some(false));
        schedules.push(ScheduleStatus { schedule, next, last_run: memory.last_run });
    }
    Ok(Schedules { schedules })
}
