//! The ways to fix a run: give it another source, take it back to a step, or try a failed step again.

use std::{collections::BTreeSet, fs, path::PathBuf};

use jiff::Timestamp;
use pinard_types::{Event, Snapshot, action::ProcessSource};

use crate::{
    Ending, EngineError, Limits, RunDir, StepKind, checks,
    error::AtPath,
    history::{Exchange, History},
    journal::{self, Journal},
    record::{Finished, Record, Rewrite, UsedAttempts},
    replay::Replay,
    run_dir::{Lock, write_atomically},
    script::End,
    source::{self, Pin},
};

/// What a rewind or a retry leaves for its caller to do.
#[derive(Debug, Clone, PartialEq)]
pub struct Rewound {
    /// The worktree's state at the point where the run now stands; none if no task had run by then.
    pub snapshot: Option<Snapshot>,
    /// The events that the voided steps took, to be put back in the inbox.
    pub events: Vec<Event>,
    /// The journal as it was.
    pub old_journal: PathBuf,
}

/// Gives the current process another source, if that replays the journal. Says whether the source was another.
pub fn upgrade(lock: Lock, source: ProcessSource, limits: Limits, now: Timestamp) -> Result<bool, EngineError> {
    let mut journal = Journal::open(lock)?;
    let history = journal.history();
    let current = journal.lock().and_then(|lock| history.process.source.load(lock.dir()).ok());
    let source = current.filter(|current| source::is_same_code(current, &source)).unwrap_or(source);
    let is_another = Pin::of(&source)? != history.process.source;
    if is_another
        && let Some(End { ending: Ending::Failed(message), .. }) =
            Replay::all(history, source.clone(), limits)?.1.turn.end
        && history.ending.is_none()
    {
        return Err(EngineError::Refused(format!("the run would fail at once with that source: {message}")));
    }
    let at = history.time(now);
    let lock = journal.lock().ok_or_else(|| EngineError::Internal("an opened journal has no lock".into()))?;
    // Kept even when it is the same, since that fixes a lost copy.
    let pin = Pin::keep(lock, &source)?;
    source::unpack(lock, &source)?;
    if is_another {
        journal.commit(Record::Upgraded { at, source: pin })?;
    }
    Ok(is_another)
}

/// Voids step `to` and all after it. The process keeps its newest source.
pub fn rewind(lock: &Lock, to: u64, now: Timestamp) -> Result<Rewound, EngineError> {
    let records = journal::read(lock.dir())?;
    let old = History::of(records.iter().cloned(), lock.dir())?;
    let cut = rewind_point(&records, to)?;
    let same_process = records[cut..].iter().take_while(|record| !matches!(record, Record::HandedOver(_)));
    let upgrades = same_process.filter(|record| matches!(record, Record::Upgraded { .. }));
    let kept: Vec<_> = records[..cut].iter().chain(upgrades).cloned().collect();
    let snapshot = History::of(kept.iter().cloned(), lock.dir())?.snapshot;
    let voided = old.steps.iter().map(|step| step.request.step).filter(|&step| step >= to).collect();
    rewrite(lock, &old, kept, &voided, now, |rewrite| Record::Rewound(Rewrite { next_step: to, snapshot, ..rewrite }))
}

impl EngineError {
    /// The message for a refused upgrade of the run in `dir`, with the way out. `options` ends the suggested command.
    pub fn with_remedy(&self, dir: &RunDir, options: &str) -> String {
        let run = dir.path().file_name().unwrap_or_default().display();
        match self {
            Self::Diverged { step, .. } => format!(
                "the changed process does not replay {run}: {self}\n\
                 Undo that change, or run again from there: aoc runs rewind {run} --to {}{options}",
                nearest_rewind_point(dir, *step)
            ),
            _ => self.to_string(),
        }
    }
}

/// The last step up to `step` that the run can be rewound to.
fn nearest_rewind_point(dir: &RunDir, step: u64) -> u64 {
    let records = journal::read(dir).unwrap_or_default();
    (1..=step).rev().find(|&to| rewind_point(&records, to).is_ok()).unwrap_or(step)
}

/// The place of the record that first requests step `to`.
fn rewind_point(records: &[Record], to: u64) -> Result<usize, EngineError> {
    let mut running = BTreeSet::new();
    let (mut newest, mut quiet) = (0, 0);
    for (place, record) in records.iter().enumerate() {
        match record {
            Record::Requested(request) => {
                if request.step > newest && running.is_empty() {
                    quiet = request.step;
                }
                newest = newest.max(request.step);
                if request.step == to {
                    let Some(other) = running.first() else { return Ok(place) };
                    return Err(EngineError::Refused(format!(
                        "step {other} was still running when step {to} started, so their files cannot be told apart; \
                         rewind to step {quiet} instead"
                    )));
                }
                running.extend(request.wait.is_none().then_some(request.step));
            }
            Record::Finished(finished) => _ = running.remove(&finished.step),
            Record::Ended { .. } => running.clear(),
            _ => {}
        }
    }
    Err(EngineError::Refused(format!("the run has no step {to}; `aoc runs show` lists its steps")))
}

/// Voids a run's failure, the failed step's result behind it, and the steps that only handled that failure.
pub fn retry(lock: &Lock, limits: Limits, now: Timestamp) -> Result<Rewound, EngineError> {
    let mut records = journal::read(lock.dir())?;
    let old = History::of(records.iter().cloned(), lock.dir())?;
    if !matches!(old.ending, Some(Ending::Failed(_))) {
        return Err(EngineError::Refused(format!("{} has not failed, so there is nothing to retry", old.id)));
    }
    let end = records.iter().rposition(|record| matches!(record, Record::Ended { .. }));
    let cause = match end.map(|end| records.remove(end)) {
        Some(Record::Ended { step, .. }) => step,
        _ => None,
    };
    let checks = if cause.is_none() {
        checks::behind_the_failure(&old, &old.process.source.load(lock.dir())?, limits)
    } else {
        vec![]
    };
    let cause = cause.or(checks.first().copied());
    let has_failed = |finished: &Finished| finished.error.is_some() || checks.contains(&finished.step);
    let is_cause = |record: &Record| matches!(record, Record::Finished(finished) if Some(finished.step) == cause);
    let later = records.split_off(records.iter().position(is_cause).unwrap_or(records.len()));
    let voided = match cause {
        Some(cause) => steps_that_followed_from(cause, has_failed, &old, old.process.source.load(lock.dir())?, limits)?,
        None => BTreeSet::new(),
    };
    records.extend(later.into_iter().filter(|record| match record {
        Record::Requested(request) => !voided.contains(&request.step),
        // A task that failed beside the cause would fail the run again.
        Record::Finished(finished) => !voided.contains(&finished.step) && !has_failed(finished),
        Record::Cancelled { step, .. } => !voided.contains(step),
        // The next replay logs again what the remaining steps lead to.
        Record::Log { .. } => false,
        _ => true,
    }));
    rewrite(lock, &old, records, &voided, now, Record::Retried)
}

/// The steps that the process does not ask for while `cause`, and every step that failed after it, is pending.
fn steps_that_followed_from(
    cause: u64,
    has_failed: impl Fn(&Finished) -> bool,
    history: &History,
    source: ProcessSource,
    limits: Limits,
) -> Result<BTreeSet<u64>, EngineError> {
    let mut replay = Replay::start(history, source, limits)?;
    let (mut kept, mut voided, mut past_cause) = (Vec::new(), BTreeSet::new(), false);
    for &exchange in &history.exchanges {
        match exchange {
            Exchange::Asked(index) => match replay.expect(&history.steps[index].request) {
                Ok(_) => kept.push(index),
                Err(_) if past_cause => _ = voided.insert(history.steps[index].request.step),
                Err(error) => return Err(error),
            },
            Exchange::Given(index) => {
                let Some(finished) = &history.steps[index].finished else { continue };
                past_cause |= finished.step == cause;
                if let Ok(place) = kept.binary_search(&index)
                    && !(past_cause && has_failed(finished))
                {
                    replay.give(place, finished);
                }
            }
        }
    }
    Ok(voided)
}

/// Keeps the old journal, and puts `kept` and a closing record in its place.
fn rewrite(
    lock: &Lock,
    old: &History,
    mut kept: Vec<Record>,
    voided: &BTreeSet<u64>,
    now: Timestamp,
    closing: impl FnOnce(Rewrite) -> Record,
) -> Result<Rewound, EngineError> {
    let dir = lock.dir();
    let mut names = (1..).map(|number| format!("journal.{number}.jsonl"));
    let name = names.find(|name| !dir.path().join(name).exists()).unwrap_or_default();
    let old_journal = dir.path().join(&name);

    let voided = || voided.iter().filter_map(|&step| old.step(step));
    let used = voided().fold(old.used, |used, step| UsedAttempts {
        step: used.step.max(step.request.step),
        attempt: used.attempt.max(step.request.attempt),
    });
    let events = voided().filter(|step| step.request.kind == StepKind::Event && !old.dry_run);
    let events = events.filter_map(|step| serde_json::from_value(step.finished.as_ref()?.result.clone()).ok());

    let (next_step, usage, snapshot) = (old.next_step, old.usage, old.snapshot.clone());
    kept.push(closing(Rewrite { at: old.time(now), old_journal: name, next_step, used, usage, snapshot }));
    let snapshot = History::of(kept.iter().cloned(), dir)?.snapshot;
    write_atomically(&old_journal, &fs::read(dir.journal()).at(dir.journal())?)?;
    journal::replace(lock, &kept)?;
    Ok(Rewound { snapshot, events: events.collect(), old_journal })
}
