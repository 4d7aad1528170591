//! What a run does about what its process said in a turn.

use std::{collections::BTreeMap, fs};

use pinard_types::{Attempt, Gate};
use serde_json::json;

use super::{Run, dry::approval};
use crate::{
    Ending, EngineError, Progress, StepKind, StepRequest, StepWork,
    error::AtPath,
    plan::{Job, Plan, Resolution},
    record::{Record, Requested, Wait},
    replay::{Backlog, journaled},
    script::{StepCall, Turn},
};

impl Run {
    /// Does what was left undone when the journal's last writer stopped.
    pub(super) fn catch_up(&mut self, backlog: Backlog) -> Result<(), EngineError> {
        backlog.logs.into_iter().try_for_each(|(turn, message)| self.log(turn, message))?;
        let mut turn = backlog.turn;
        let mut wanted = Vec::new();
        for (number, ask) in backlog.unfinished.into_iter().filter(|_| turn.end.is_none()) {
            let history = self.journal.history();
            let Some(index) = history.index_of(number) else { continue };
            match history.steps[index].request.wait.clone() {
                None => self.begin(number, &ask)?,
                Some(Wait::Gate(gate)) => {
                    let is_open = !history.steps[index].cancelled;
                    wanted.push((index - history.first, true));
                    _ = is_open && self.pass_gate(number, &ask.task, &gate);
                }
                // Wanted unless the process says otherwise, which it does not if its new source has another kind.
                Some(Wait::Event { .. }) => wanted.push((index - history.first, true)),
                Some(Wait::Sleep { .. }) => {}
            }
        }
        turn.wanted.splice(0..0, wanted);
        self.act_on(turn)
    }

    pub(super) fn act_on(&mut self, Turn { asks, wanted, logs, end }: Turn) -> Result<(), EngineError> {
        let history = self.journal.history();
        let results_given = history.exchanges.len() - (history.steps.len() - history.first);
        logs.into_iter().try_for_each(|message| self.log(results_given, message))?;
        if let Some(end) = end {
            for ask in asks.iter().filter(|_| matches!(end.ending, Ending::Completed(_))) {
                let message = format!("task {} did not run, since the process returned without awaiting it", ask.task);
                self.effects.progress.push(Progress::Warning { message });
            }
            self.note_end(end);
            return Ok(());
        }
        asks.iter().try_for_each(|ask| self.begin(self.journal.history().next_step, ask))?;
        wanted
            .into_iter()
            .collect::<BTreeMap<_, _>>()
            .into_iter()
            .try_for_each(|(place, wanted)| self.want(place, wanted))
    }

    fn log(&mut self, turn: usize, message: String) -> Result<(), EngineError> {
        self.effects.progress.push(Progress::Log { message: message.clone() });
        self.journal.push(Record::Log { at: self.now(), turn, message })
    }

    /// Starts a step, or starts it again.
    fn begin(&mut self, step: u64, ask: &StepCall) -> Result<(), EngineError> {
        let at = self.now();
        let plan = Plan::of(ask, at, &mut self.schemas);
        let kind = plan.kind();
        let attempt = self.journal.history().next_attempt(step);
        let Plan { title, how, blobs } = plan;
        let task = ask.task.clone();
        self.journal.push(Record::Requested(Requested {
            step,
            attempt,
            at,
            task: task.clone(),
            kind,
            title: title.clone(),
            args: journaled(&ask.args, kind == StepKind::Breakpoint),
            wait: if let Resolution::Wait(wait) = &how { Some(wait.clone()) } else { None },
        }))?;
        self.store(&blobs)?;
        self.effects.progress.push(Progress::Started { step, task: task.clone(), title: title.clone(), kind });
        match how {
            Resolution::Fail(reason) => self.ready.push_back((step, Err(reason))),
            Resolution::Perform(job) => {
                let at = Attempt { run: self.journal.history().id.clone(), step, attempt };
                self.perform(at, task, title, job);
            }
            Resolution::Wait(Wait::Gate(gate)) if !self.pass_gate(step, &task, &gate) => {
                self.effects.progress.push(Progress::GateOpened { step, gate });
            }
            Resolution::Wait(_) => {}
        }
        Ok(())
    }

    fn perform(&mut self, at: Attempt, task: String, title: Option<String>, job: Job) {
        if let Some(dry_run) = &mut self.dry_run {
            let warning = job.flaw.as_ref().map(|flaw| format!("a real run would fail task {task}: {flaw}"));
            self.effects.progress.extend(warning.map(|message| Progress::Warning { message }));
            self.ready.push_back((at.step, dry_run.work(&task, &job)));
        } else if let Some(flaw) = job.flaw {
            self.ready.push_back((at.step, Err(flaw)));
        } else {
            let checked = job.schema.filter(|_| matches!(job.work, StepWork::Agent(_)));
            self.expected.extend(checked.map(|schema| (at.step, schema)));
            let agent = if let StepWork::Agent(spec) = &job.work { Some(spec) } else { None };
            self.effects.start.push(StepRequest {
                at,
                task,
                title,
                earlier: if agent.is_some_and(|spec| spec.include.results) { self.digest.results() } else { vec![] },
                responses: if agent.is_some() { self.digest.responses() } else { vec![] },
                work: job.work,
                label: job.label,
                inputs: self.inputs.clone(),
                env: self.env.clone(),
                snapshot: self.journal.history().snapshot.clone(),
            });
        }
    }

    /// Answers a gate that needs no person, and says whether it is one.
    fn pass_gate(&mut self, step: u64, task: &str, gate: &Gate) -> bool {
        const BY: &str = "auto-approve";
        const MAX_AUTO_RETRIES: usize = 3;
        let outcome = match &mut self.dry_run {
            Some(dry_run) => dry_run.gate(task, gate),
            None if self.auto_approve => {
                // A gate that offers Retry comes back for as long as the failure does, and each round may cost tokens.
                let is_retry = |option: &str| option.to_lowercase().starts_with("retry");
                let results =
                    self.journal.history().steps.iter().filter_map(|step| Some(&step.finished.as_ref()?.result));
                let own = results.filter(|verdict| verdict["respondedBy"] == BY);
                let retries = own.filter(|verdict| verdict["option"].as_str().is_some_and(is_retry)).count();
                let mut options = gate.options.iter().filter(|option| retries < MAX_AUTO_RETRIES || !is_retry(option));
                match options.find_map(|option| gate.verdict(option, "", BY).ok().filter(|verdict| verdict.approved)) {
                    Some(verdict) => Ok(json!(verdict)),
                    None if gate.options.iter().any(|option| is_retry(option)) => return false,
                    None => Ok(json!(approval(&gate.options[0], BY))),
                }
            }
            None => return false,
        };
        self.ready.push_back((step, outcome));
        true
    }

    /// Makes the journal say whether an event task or a gate waits, so that neither takes what nothing will read.
    fn want(&mut self, place: usize, wanted: bool) -> Result<(), EngineError> {
        let (history, at) = (self.journal.history(), self.now());
        let event = history
            .steps
            .get(history.first + place)
            .filter(|step| matches!(step.request.kind, StepKind::Event | StepKind::Breakpoint));
        let record = match event.filter(|step| step.finished.is_none() && step.cancelled == wanted) {
            Some(step) if wanted => Record::Requested(Requested { at, ..step.request.clone() }),
            Some(step) => Record::Cancelled { step: step.request.step, at },
            None => return Ok(()),
        };
        self.journal.push(record)
    }

    fn store(&self, blobs: &BTreeMap<String, String>) -> Result<(), EngineError> {
        let Some(lock) = self.journal.lock() else { return Ok(()) };
        blobs.iter().try_for_each(|(path, text)| {
            let path = lock.dir().path().join(path);
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text)).at(&path)
        })
    }
}
