//! What a journal's records add up to. No I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use jiff::Timestamp;
use pinard_types::{Gate, RunId, Snapshot, Usage};

use crate::{
    Ending, EngineError, LogLine, RunDir, StepKind, StepSummary, Summary,
    record::{Args, Finished, Process, Record, Requested, Rewrite, Started, UsedAttempts, Wait},
    source,
};

/// The state of a run.
#[derive(Debug)]
pub struct History {
    pub id: RunId,
    pub dry_run: bool,
    /// `ctx.runDir`.
    pub dir: String,
    pub env: BTreeMap<String, String>,
    /// The current process, with its newest source.
    pub process: Process,
    /// In the order of their numbers. A retry can leave gaps.
    pub steps: Vec<Step>,
    /// Where in `steps` those of the current process begin.
    pub first: usize,
    /// What passed between the current process and the engine, in order.
    pub exchanges: Vec<Exchange>,
    pub next_step: u64,
    pub used: UsedAttempts,
    /// The latest time that a process has seen.
    pub clock: Timestamp,
    /// The turn of the current process's last log line, and how many lines that turn has.
    pub logged: (usize, usize),
    /// The pending event tasks.
    pub listening: BTreeSet<u64>,
    /// The pending waits that end by themselves.
    pub deadlines: BTreeSet<(Timestamp, u64)>,
    pub taken_events: BTreeSet<String>,
    pub snapshot: Option<Snapshot>,
    pub last_rewind: Option<String>,
    pub usage: Usage,
    pub ending: Option<Ending>,
    gates: BTreeMap<u64, Gate>,
    logs: Vec<LogLine>,
    handed_over: bool,
    started_at: Timestamp,
    ended_at: Option<Timestamp>,
}

/// A step's latest attempt, and how it ended.
#[derive(Debug)]
pub struct Step {
    pub request: Requested,
    pub finished: Option<Finished>,
    pub cancelled: bool,
}

/// Holds a place in `History::steps`.
#[derive(Debug, Clone, Copy)]
pub enum Exchange {
    Asked(usize),
    Given(usize),
}

impl History {
    /// The history of a run that has just started.
    pub fn new(Started { run, dry_run, dir, env, process, .. }: Started) -> Self {
        Self {
            id: run,
            dry_run,
            dir,
            env,
            clock: process.at,
            started_at: process.at,
            process,
            steps: Vec::new(),
            first: 0,
            exchanges: Vec::new(),
            next_step: 1,
            used: UsedAttempts::default(),
            logged: (0, 0),
            listening: BTreeSet::new(),
            deadlines: BTreeSet::new(),
            taken_events: BTreeSet::new(),
            snapshot: None,
            last_rewind: None,
            usage: Usage::default(),
            ending: None,
            gates: BTreeMap::new(),
            logs: Vec::new(),
            handed_over: false,
            ended_at: None,
        }
    }

    /// Adds up a journal's records. `dir` is only for messages.
    pub fn of(records: impl IntoIterator<Item = Record>, dir: &RunDir) -> Result<Self, EngineError> {
        let damaged = |line, cause| EngineError::Damaged { path: dir.journal(), line, cause };
        let mut records = records.into_iter();
        let mut history = match records.next() {
            Some(Record::Started(started)) => Self::new(started),
            Some(_) => return Err(damaged(1, "it does not start a run".into())),
            None => return Err(EngineError::NoSuchRun(dir.path().into())),
        };
        for (line, record) in (2..).zip(records) {
            history.apply(record).map_err(|cause| damaged(line, cause))?;
        }
        Ok(history)
    }

    /// Takes in one more record, or says why it makes no sense here.
    pub fn apply(&mut self, record: Record) -> Result<(), String> {
        match record {
            Record::Started(_) => return Err("the run starts twice".into()),
            Record::Requested(request) => self.request(request)?,
            Record::Finished(finished) => self.finish(finished)?,
            Record::Cancelled { step, .. } => {
                let index = self.close(step)?;
                self.steps[index].cancelled = true;
            }
            Record::Log { at, turn, message } => {
                self.logged = (turn, if turn == self.logged.0 { self.logged.1 + 1 } else { 1 });
                let after_step = self.steps.last().map_or(0, |step| step.request.step);
                self.logs.push(LogLine { at, after_step, message });
            }
            Record::Ended { at, ending, .. } => {
                self.steps[self.first..].iter_mut().for_each(|step| step.cancelled = step.finished.is_none());
                (self.gates, self.listening, self.deadlines) = Default::default();
                (self.ending, self.ended_at) = (Some(ending), Some(at));
            }
            Record::HandedOver(process) => {
                (self.first, self.clock, self.process) = (self.steps.len(), process.at, process);
                (self.exchanges, self.logged, self.ending, self.ended_at) = Default::default();
                self.handed_over = true;
            }
            Record::Upgraded { source, .. } => self.process.source = source,
            Record::Rewound(rewrite) => {
                self.last_rewind = Some(rewrite.old_journal.clone());
                self.rewritten(rewrite);
            }
            Record::Retried(rewrite) => self.rewritten(rewrite),
        }
        Ok(())
    }

    fn rewritten(&mut self, rewrite: Rewrite) {
        (self.next_step, self.used) = (rewrite.next_step, rewrite.used);
        (self.usage, self.snapshot) = (rewrite.usage, rewrite.snapshot);
    }

    fn request(&mut self, request: Requested) -> Result<(), String> {
        let number = request.step;
        let is_new = self.steps.last().is_none_or(|last| last.request.step < number);
        let again = if is_new { None } else { Some(self.close(number)?) };
        match &request.wait {
            Some(Wait::Gate(gate)) => _ = self.gates.insert(number, gate.clone()),
            Some(Wait::Event { .. }) => _ = self.listening.insert(number),
            Some(Wait::Sleep { .. }) | None => {}
        }
        self.deadlines.extend(request.wait.as_ref().and_then(Wait::until).map(|until| (until, number)));
        let step = Step { request, finished: None, cancelled: false };
        if let Some(index) = again {
            self.steps[index] = step;
        } else {
            self.exchanges.push(Exchange::Asked(self.steps.len()));
            self.steps.push(step);
            self.next_step = number.saturating_add(1);
        }
        Ok(())
    }

    fn finish(&mut self, finished: Finished) -> Result<(), String> {
        let index = self.close(finished.step)?;
        if self.steps[index].request.kind == StepKind::Event {
            self.taken_events.extend(finished.result["id"].as_str().map(String::from));
        }
        if finished.snapshot.is_some() {
            self.snapshot.clone_from(&finished.snapshot);
        }
        self.usage += finished.usage;
        self.clock = finished.at;
        self.steps[index].finished = Some(finished);
        self.exchanges.push(Exchange::Given(index));
        Ok(())
    }

    /// Ends what an unfinished step waits for, and gives its place.
    fn close(&mut self, number: u64) -> Result<usize, String> {
        let index = self.index_of(number).filter(|&index| index >= self.first && self.steps[index].finished.is_none());
        let index = index.ok_or_else(|| format!("step {number} is not pending"))?;
        self.gates.remove(&number);
        self.listening.remove(&number);
        if let Some(until) = self.steps[index].request.wait.as_ref().and_then(Wait::until) {
            self.deadlines.remove(&(until, number));
        }
        Ok(index)
    }

    /// The place in `steps` of the step with that number.
    pub fn index_of(&self, number: u64) -> Option<usize> {
        self.steps.binary_search_by_key(&number, |step| step.request.step).ok()
    }

    /// The step with that number.
    pub fn step(&self, number: u64) -> Option<&Step> {
        self.index_of(number).map(|index| &self.steps[index])
    }

    /// The number of the step's next attempt.
    pub fn next_attempt(&self, number: u64) -> u32 {
        let voided = if number <= self.used.step { self.used.attempt } else { 0 };
        self.step(number).map_or(voided, |step| step.request.attempt).saturating_add(1)
    }

    /// The time for a new record: in whole milliseconds, as a process sees it, and never going back.
    pub fn time(&self, now: Timestamp) -> Timestamp {
        whole_milliseconds(now).max(self.clock)
    }

    /// The open gate of that step, or the oldest.
    pub fn gate(&self, step: Option<u64>) -> Result<(u64, &Gate), EngineError> {
        let found = step.map_or(self.gates.first_key_value(), |step| self.gates.get_key_value(&step));
        found.map(|(&step, gate)| (step, gate)).ok_or_else(|| {
            let open: Vec<_> = self.gates.keys().map(u64::to_string).collect();
            EngineError::Refused(match step {
                Some(step) if !open.is_empty() => {
                    format!("step {step} of {} is no open gate; these steps are: {}", self.id, open.join(", "))
                }
                _ if self.ending.is_some() => format!("{} has ended, so it has no gate to answer", self.id),
                _ => format!("{} is not waiting at a gate; it may have been answered already", self.id),
            })
        })
    }

    /// The pending event tasks with their types, oldest first.
    pub fn awaited(&self) -> impl Iterator<Item = (u64, &[String])> {
        self.listening.iter().filter_map(|&number| match &self.step(number)?.request.wait {
            Some(Wait::Event { types, .. }) => Some((number, types.as_slice())),
            _ => None,
        })
    }

    /// When the first wait ends by itself.
    pub fn wake_at(&self) -> Option<Timestamp> {
        self.deadlines.first().map(|&(until, _)| until)
    }

    /// The variables that a process and its tasks see.
    pub fn variables(&self, run_dir: &Path, entry: &str) -> BTreeMap<String, String> {
        let mut env = self.env.clone();
        env.insert("BABYSITTER_RUN_ID".into(), self.id.to_string());
        env.insert("BABYSITTER_PROCESS_PATH".into(), source::unpacked_path(run_dir, entry).display().to_string());
        env
    }

    pub fn into_summary(self) -> Summary {
        Summary {
            awaited: self.awaited().map(|(_, types)| types.to_vec()).collect(),
            wake_at: self.wake_at(),
            id: self.id,
            process: self.process.name,
            handed_over: self.handed_over,
            inputs: self.process.inputs,
            dry_run: self.dry_run,
            ending: self.ending,
            steps: self.steps.into_iter().map(Step::into_summary).collect(),
            gates: self.gates.into_iter().collect(),
            usage: self.usage,
            snapshot: self.snapshot,
            last_rewind: self.last_rewind,
            taken_events: self.taken_events,
            started_at: self.started_at,
            ended_at: self.ended_at,
            logs: self.logs,
        }
    }
}

impl Step {
    fn into_summary(self) -> StepSummary {
        let Self { request, finished, cancelled } = self;
        StepSummary {
            number: request.step,
            task: request.task,
            title: request.title,
            kind: request.kind,
            args: if let Args::Whole(args) = request.args { Some(args) } else { None },
            attempts: request.attempt,
            started_at: request.at,
            finished_at: finished.as_ref().map(|finished| finished.at),
            usage: finished.as_ref().map(|finished| finished.usage).unwrap_or_default(),
            by_model: finished.as_ref().map(|finished| finished.by_model.clone()).unwrap_or_default(),
            result: finished.map(|finished| finished.error.map_or(Ok(finished.result), Err)),
            cancelled,
        }
    }
}

/// A time as JavaScript can hold it.
pub fn whole_milliseconds(time: Timestamp) -> Timestamp {
    Timestamp::from_millisecond(time.as_millisecond()).unwrap_or(time)
}
