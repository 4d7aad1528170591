//! Starting the runs of schedules.yaml when they are due.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use pinard_config::{ScheduleFile, Vignoble};
use pinard_policy::{
    Effect, Origin, Phase,
    schedule::{Memory, Timing},
};
use pinard_store::Store;
use pinard_types::{
    EventKind, RunId,
    action::{Schedule, ScheduleStatus, Schedules, Spawn},
};

use crate::{
    Offline,
    error::{Error, Result},
    estate::Estate,
    runs,
};

/// How soon an edit of the file is seen, and how late a firing may be.
const TICK: Duration = Duration::from_secs(1);
/// The pause after a firing that could not be dealt with, as when GitLab is down.
const AFTER_TROUBLE: Duration = Duration::from_secs(30);

pub(crate) async fn forever(estate: &Arc<Estate>) {
    let mut warnings = vec![];
    loop {
        // While the file is broken nothing fires, and what is missed is caught up with once it is fixed.
        let file = estate.report("schedules.yaml", ScheduleFile::read(&estate.vignoble).map_err(Error::from));
        let mut pause = TICK;
        if let Some(file) = file {
            file.warnings.iter().filter(|it| !warnings.contains(*it)).for_each(|it| tracing::warn!("{it}"));
            pause = estate.report("schedules", tick(estate, &file).await).map_or(AFTER_TROUBLE, |()| TICK);
            warnings = file.warnings;
        }
        estate.clock.sleep(pause).await;
    }
}

async fn tick(estate: &Arc<Estate>, file: &ScheduleFile) -> Result<()> {
    let mut outcome = Ok(());
    for (schedule, timing) in &file.schedules {
        outcome = consider(estate, schedule, timing).await.and(outcome);
    }
    outcome
}

async fn consider(estate: &Arc<Estate>, schedule: &Schedule, timing: &Timing) -> Result<()> {
    let now = estate.clock.now();
    let memory = timing.recall(estate.store.read(|state| state.schedule(&schedule.name))?, now);
    let (memory, report) = match timing.next(&memory).filter(|due| *due <= now) {
        None => (memory, None),
        Some(_) if schedule.enabled == Some(false) => (memory.passed_over(now), None),
        Some(due) => match fire(estate, schedule, memory, due).await? {
            (memory, None) => (memory.fired(now), None),
            (memory, report) => (memory.passed_over(now), report),
        },
    };
    let Some(report) = report else { return remember(estate, schedule, &memory) };
    estate.change(|state| {
        state.put_schedule(&schedule.name, &memory)?;
        state.apply([report])
    })
}

/// Starts the run, or gives the report of why not. The run's id is made from `due`, so a crash cannot double it.
async fn fire(
    estate: &Arc<Estate>,
    schedule: &Schedule,
    mut memory: Memory,
    due: Timestamp,
) -> Result<(Memory, Option<Effect>)> {
    let Schedule { name, project, prompt, process, args, parcelle, .. } = schedule.clone();
    let repo = estate.site(&project).map(|site| site.vigne.repo.clone()).unwrap_or_default();
    let origin = Origin {
        scope: format!("schedule/{name}"),
        vigne: project.clone(),
        repo,
        now: estate.clock.now(),
        ..Origin::default()
    };
    let report = |what: String| {
        Some(Effect::Log(origin.event(due, EventKind::Notification, format!("The schedule {name} {what}"))))
    };
    let id: RunId = match format!("{project}-{name}-{}", due.strftime("%Y%m%d-%H%M%S")).parse() {
        Ok(id) => id,
        Err(error) => return Ok((memory, report(format!("could not start its run: {error}")))),
    };
    let last = memory.last_run.as_ref().map(|last| estate.store.read(|state| state.run(last))).transpose()?.flatten();
    match last {
        Some(last) if last.id == id => return Ok((memory, None)),
        Some(last) if !matches!(last.phase, Phase::Reaped(_)) => {
            return Ok((memory, report(format!("skipped its firing of {due}, since {} has not ended", last.id))));
        }
        _ => {}
    }
    memory.last_run = Some(id.clone());
    remember(estate, schedule, &memory)?;
    let spawn = Spawn {
        project,
        prompt,
        process,
        args: args.unwrap_or_default(),
        parcelle,
        run_id: Some(id),
        ..Spawn::default()
    };
    match runs::spawn(estate, spawn).await {
        Ok(_) => Ok((memory, None)),
        Err(error) if error.is_transient() => Err(error),
        Err(error) => {
            memory.last_run = None;
            Ok((memory, report(format!("could not start its run: {error}"))))
        }
    }
}

fn remember(estate: &Estate, schedule: &Schedule, memory: &Memory) -> Result<()> {
    Ok(estate.store.write(|state| state.put_schedule(&schedule.name, memory)).map(drop)?)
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

impl Offline {
    /// The schedules of `file` as the last daemon left them, less the one that was `removed`.
    pub fn schedules(
        vignoble: &Vignoble,
        file: ScheduleFile,
        removed: Option<&str>,
    ) -> std::result::Result<Schedules, Error> {
        let path = vignoble.state("state.db");
        list(file, removed, path.exists().then(|| Store::open(&path)).transpose()?.as_ref(), Timestamp::now())
    }
}
