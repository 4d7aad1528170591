//! A live run: a replayed script and its journal, taken on a turn at a time.
//!
//! A turn journals outcomes, gives them to the script, journals the steps that it then asks for, and syncs once.
//! Only then does anything outside hear of it. So a step's start rides on the sync of the result before it, and an
//! attempt's number is durable before the attempt begins.

mod begin;
mod digest;
mod dry;

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
};

use digest::Digest;
pub use dry::Answers;
use dry::DryRun;
use jiff::Timestamp;
use pinard_types::{Clock, Event, ModelUsage, TaskOutcome, Verdict, action::ProcessSource};
use serde_json::{Value, json};

use crate::{
    Ending, EngineError, Limits, Progress, StepRequest, Summary,
    history::{Exchange, History},
    journal::Journal,
    limits,
    record::{Finished, Record},
    replay::Replay,
    schema::{Schema, Schemas},
    script::{End, Script},
};

/// How many steps may finish in one turn, before the drive gets to report them and to notice a stop.
const STEPS_IN_A_ROW: usize = 100;

/// What is the same for all runs of an engine.
#[derive(Clone)]
pub struct Settings {
    pub clock: Arc<dyn Clock>,
    pub limits: Limits,
    pub auto_approve: bool,
}

/// A person's answer to a gate.
#[derive(Debug, Clone)]
pub struct Answer {
    /// By default the oldest open gate's.
    pub step: Option<u64>,
    pub option: String,
    pub response: String,
    pub by: String,
}

impl Answer {
    /// The gate's step, and its verdict.
    pub fn verdict(&self, history: &History) -> Result<(u64, Verdict), EngineError> {
        let (step, gate) = history.gate(self.step)?;
        let verdict = gate.verdict(&self.option, &self.response, &self.by)?;
        limits::to_json("a response", &json!(verdict)).map_err(EngineError::Refused)?;
        Ok((step, verdict))
    }
}

/// What has happened outside since the last turn.
#[derive(Default)]
pub struct TurnInput {
    /// By step. Only outcomes that belong in the journal.
    pub outcomes: Vec<(u64, TaskOutcome, Vec<ModelUsage>)>,
    pub answers: Vec<Answer>,
    /// Absent if it was not read.
    pub inbox: Option<Vec<Event>>,
}

/// What to do after a turn. Everything that it depends on is durable.
#[derive(Default)]
pub struct Effects {
    pub start: Vec<StepRequest>,
    pub progress: Vec<Progress>,
    /// The ids of events that may leave the inbox.
    pub taken: Vec<String>,
    /// One for each answer.
    pub verdicts: Vec<Result<Verdict, EngineError>>,
    /// Another turn may get further with no input.
    pub again: bool,
    /// The next turn needs the inbox.
    pub listening: bool,
    pub wake_at: Option<Timestamp>,
    /// The process has ended.
    pub over: bool,
}

pub struct Run {
    journal: Journal,
    /// Gone once the process has ended, or is to go no further for now.
    script: Option<Script>,
    /// The ending, and the failed step behind it. It is journaled when the last task has stopped.
    end: Option<(Ending, Option<u64>)>,
    /// Outcomes that the engine made itself.
    ready: VecDeque<(u64, Result<Value, String>)>,
    /// The schemas of the running agent tasks.
    expected: HashMap<u64, Arc<Schema>>,
    effects: Effects,
    dry_run: Option<DryRun>,
    schemas: Schemas,
    digest: Digest,
    inputs: Arc<Value>,
    env: BTreeMap<String, String>,
    clock: Arc<dyn Clock>,
    auto_approve: bool,
}

impl Run {
    /// Replays the journal. With `answers`, it is a dry run.
    pub fn resume(
        journal: Journal,
        source: ProcessSource,
        answers: Option<Answers>,
        Settings { clock, limits, auto_approve }: Settings,
    ) -> Result<Self, EngineError> {
        let history = journal.history();
        let dir = journal.lock().map_or(history.dir.as_ref(), |lock| lock.dir().path());
        let env = history.variables(dir, &source.entry);
        let (script, backlog) = Replay::all(history, source, limits)?;
        let mut run = Self {
            script: Some(script),
            end: None,
            ready: VecDeque::new(),
            expected: HashMap::new(),
            effects: Effects::default(),
            dry_run: answers.map(|answers| DryRun::new(answers, history)),
            schemas: Schemas::default(),
            digest: Digest::of(history),
            inputs: Arc::new(history.process.inputs.clone()),
            env,
            clock,
            auto_approve,
            journal,
        };
        run.catch_up(backlog)?;
        Ok(run)
    }

    /// Takes in the input, and whatever is due.
    pub fn turn(&mut self, TurnInput { outcomes, answers, inbox }: TurnInput) -> Result<Effects, EngineError> {
        let mut moved = !outcomes.is_empty() || !answers.is_empty();
        outcomes.into_iter().try_for_each(|(step, outcome, by_model)| self.accept(step, outcome, by_model))?;
        for answer in answers {
            let verdict = match self.end {
                Some(_) => Err(EngineError::Refused("the run has just ended, so it has no gate to answer".into())),
                None => answer.verdict(self.journal.history()),
            };
            if let Ok((step, verdict)) = &verdict {
                self.finish(Finished::new(*step, self.now(), Ok(json!(verdict))))?;
            }
            self.effects.verdicts.push(verdict.map(|(_, verdict)| verdict));
        }
        // Going back to the drive costs two changes of thread, so steps that need no host follow each other here.
        for _ in 0..STEPS_IN_A_ROW {
            let Some(finished) = self.script.is_some().then(|| self.due(inbox.as_deref())).flatten() else { break };
            moved = true;
            self.finish(finished)?;
            self.journal.sync()?;
            if !self.effects.start.is_empty() {
                break;
            }
        }
        self.journal.sync()?;

        let history = self.journal.history();
        let mut effects = std::mem::take(&mut self.effects);
        let held = inbox.iter().flatten().filter(|event| history.taken_events.contains(&event.id));
        effects.taken = held.map(|event| event.id.clone()).collect();
        effects.listening = !history.listening.is_empty();
        effects.wake_at = history.wake_at();
        let may_be_due = (effects.listening && (moved || inbox.is_none()))
            || effects.wake_at.is_some_and(|at| at <= self.now() || self.dry_run.is_some());
        effects.again = self.script.is_some() && (may_be_due || !self.ready.is_empty());
        effects.over = self.end.is_some();
        Ok(effects)
    }

    /// From now on outcomes are only journaled. The process gets them when it is next replayed.
    pub fn pause(&mut self) {
        self.script = None;
    }

    /// Journals the ending, if there is one, and gives up the lock.
    pub fn close(mut self) -> Result<Summary, EngineError> {
        if let Some((ending, step)) = self.end.take() {
            self.journal.commit(Record::Ended { at: self.now(), ending, step })?;
        }
        Ok(self.journal.into_history().into_summary())
    }

    fn now(&self) -> Timestamp {
        self.journal.history().time(self.clock.now())
    }

    fn accept(&mut self, step: u64, outcome: TaskOutcome, by_model: Vec<ModelUsage>) -> Result<(), EngineError> {
        let TaskOutcome { result, snapshot, usage } = outcome;
        let mut result = result.map_err(|error| error.message);
        if let Some(schema) = self.expected.remove(&step) {
            result = result.and_then(|value| schema.check(&value).map(|()| value));
        }
        self.finish(Finished { snapshot, usage, by_model, ..Finished::new(step, self.now(), result) })
    }

    /// The next outcome that needs no host. An event comes before a timeout, however late the run is woken.
    fn due(&mut self, inbox: Option<&[Event]>) -> Option<Finished> {
        let (history, now) = (self.journal.history(), self.now());
        while let Some((step, outcome)) = self.ready.pop_front() {
            // A person may have answered a gate first.
            if history.step(step).is_some_and(|step| step.finished.is_none()) {
                return Some(Finished::new(step, now, outcome));
            }
        }
        if let Some((step, types)) = history.awaited().next() {
            if let Some(dry_run) = &mut self.dry_run {
                let (at, outcome) = dry_run.event(&history.step(step)?.request, types, now);
                return Some(Finished::new(step, at, outcome));
            }
            for event in inbox?.iter().filter(|event| !history.taken_events.contains(&event.id)) {
                let name = event.kind.name();
                if let Some((step, _)) = history.awaited().find(|(_, types)| types.is_empty() || types.contains(&name))
                {
                    return Some(Finished::new(step, now, Ok(json!(event))));
                }
            }
        }
        let &(until, step) = history.deadlines.first().filter(|(until, _)| *until <= now || self.dry_run.is_some())?;
        let result = if history.listening.contains(&step) { json!({"type": "timeout"}) } else { Value::Null };
        Some(Finished::new(step, until.max(now), Ok(result)))
    }

    /// Journals an outcome, and lets the process go on with it.
    fn finish(&mut self, mut finished: Finished) -> Result<(), EngineError> {
        let json = limits::to_json("its result", &finished.result).unwrap_or_else(|reason| {
            (finished.result, finished.error) = (Value::Null, Some(reason));
            String::new()
        });
        let (number, at, usage, error) = (finished.step, finished.at, finished.usage, finished.error.clone());
        self.journal.push(Record::Finished(finished))?;
        // Written before the process computes, so that a kill meanwhile cannot lose it.
        self.journal.write()?;

        let history = self.journal.history();
        let Some(index) = history.index_of(number) else { return Ok(()) };
        let step = &history.steps[index];
        self.digest.add(step, &json);
        self.effects.progress.push(Progress::Finished {
            step: number,
            task: step.request.task.clone(),
            title: step.request.title.clone(),
            ok: error.is_none(),
            duration: at.duration_since(step.request.at).try_into().unwrap_or_default(),
            usage,
        });
        let Some(script) = &self.script else { return Ok(()) };
        let turn = script.give(index - history.first, at, error.as_deref().map_or(Ok(&json), Err));
        self.act_on(turn)
    }

    fn note_end(&mut self, End { ending, cause }: End) {
        let history = self.journal.history();
        let latest = history.exchanges.iter().rev().find_map(|exchange| match exchange {
            Exchange::Given(index) => Some(*index),
            Exchange::Asked(_) => None,
        });
        // A process that throws an error of its own just after a task failed is taken to fail for that reason.
        let cause = cause.map(|place| history.first + place).or(latest).and_then(|index| history.steps.get(index));
        let cause = cause.filter(|step| step.finished.as_ref().is_some_and(|finished| finished.error.is_some()));
        let step = cause.filter(|_| matches!(ending, Ending::Failed(_))).map(|step| step.request.step);
        self.end = Some((ending, step));
        self.script = None;
        self.effects.start.clear();
    }
}
