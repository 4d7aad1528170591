//! Brings a script up to the end of a history, and checks on the way that it asks for the same steps.

use std::collections::VecDeque;

use pinard_types::action::ProcessSource;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{
    Ending, EngineError, Limits,
    history::{Exchange, History},
    limits,
    record::{Args, Finished, Requested},
    script::{End, Script, StepCall, Turn},
};

/// Longer arguments are journaled as a digest.
const LONGEST_WHOLE_ARGS: usize = 2_000;

/// A script that is being given a journal's results.
pub struct Replay {
    script: Script,
    /// What the script asked for and the journal has not shown yet.
    unmatched: VecDeque<StepCall>,
    /// How many results it has been given.
    turn: usize,
    /// The turn of the journal's last log line, and how many lines that turn has.
    logged: (usize, usize),
    backlog: Backlog,
}

/// What a replayed script has said that the journal does not hold, since its writer was stopped first.
#[derive(Default)]
pub struct Backlog {
    /// The steps that were requested and have no result, by number.
    pub unfinished: Vec<(u64, StepCall)>,
    /// Each with its turn.
    pub logs: Vec<(usize, String)>,
    pub turn: Turn,
}

impl Replay {
    pub fn start(history: &History, source: ProcessSource, limits: Limits) -> Result<Self, EngineError> {
        let (script, turn) = Script::start(history, source, limits)?;
        let mut replay =
            Self { script, unmatched: VecDeque::new(), turn: 0, logged: history.logged, backlog: Backlog::default() };
        replay.absorb(turn);
        Ok(replay)
    }

    /// Replays the whole of the current process.
    pub fn all(history: &History, source: ProcessSource, limits: Limits) -> Result<(Script, Backlog), EngineError> {
        let mut replay = Self::start(history, source, limits)?;
        for &exchange in &history.exchanges {
            let (Exchange::Asked(index) | Exchange::Given(index)) = exchange;
            let step = &history.steps[index];
            match (exchange, &step.finished) {
                (Exchange::Given(_), Some(finished)) => replay.give(index - history.first, finished),
                (_, Some(_)) => _ = replay.expect(&step.request)?,
                (_, None) => {
                    let ask = replay.expect(&step.request)?;
                    replay.backlog.unfinished.push((step.request.step, ask));
                }
            }
        }
        replay.backlog.turn.asks = replay.unmatched.into();
        Ok((replay.script, replay.backlog))
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.backlog.turn.end, Some(End { ending: Ending::Failed(_), .. }))
    }

    /// Takes the script's next wish, if it is the step that the journal holds.
    pub fn expect(&mut self, request: &Requested) -> Result<StepCall, EngineError> {
        if let Some(ask) = self.unmatched.pop_front_if(|ask| ask.task == request.task && is_same(&request.args, ask)) {
            return Ok(ask);
        }
        let task = &request.task;
        let instead = match (self.unmatched.front(), &self.backlog.turn.end) {
            (Some(ask), _) if ask.task != *task => format!("asks for {}", ask.task),
            (Some(ask), _) => format!("gives it other arguments{}", how_args_differ(&request.args, ask)),
            (None, Some(End { ending: Ending::Failed(message), .. })) => format!("fails before it: {message}"),
            (None, Some(_)) => "ends before it".into(),
            (None, None) => "waits for an earlier step instead".into(),
        };
        let difference = format!("the journal has {task}, but the process now {instead}");
        Err(EngineError::Diverged { step: request.step, difference })
    }

    /// Gives the script the outcome of its step at that place.
    pub fn give(&mut self, place: usize, finished: &Finished) {
        self.turn += 1;
        if self.backlog.turn.end.is_none() {
            let json = finished.result.to_string();
            let turn = self.script.give(place, finished.at, finished.error.as_deref().map_or(Ok(&json), Err));
            self.absorb(turn);
        }
    }

    fn absorb(&mut self, Turn { asks, wanted, logs, end }: Turn) {
        self.unmatched.extend(asks);
        self.backlog.turn.wanted.extend(wanted);
        self.backlog.turn.end = end;
        let new = logs.into_iter().enumerate().filter(|&(line, _)| (self.turn, line) >= self.logged);
        self.backlog.logs.extend(new.map(|(_, message)| (self.turn, message)));
    }
}

/// A step's arguments as the journal keeps them. `whole` keeps long ones too.
pub fn journaled(json: &str, whole: bool) -> Args {
    match limits::from_json("arguments", json) {
        Ok(args) if whole || json.len() <= LONGEST_WHOLE_ARGS => Args::Whole(args),
        Ok(mut args) => {
            args.sort_all_objects();
            Args::Digest(hex::encode(Sha256::digest(args.to_string())))
        }
        Err(_) => Args::Digest(hex::encode(Sha256::digest(json))),
    }
}

/// The order of an object's keys does not count.
fn is_same(args: &Args, ask: &StepCall) -> bool {
    *args == journaled(&ask.args, matches!(args, Args::Whole(_)))
}

fn how_args_differ(args: &Args, ask: &StepCall) -> String {
    let (Args::Whole(before), Args::Whole(now)) = (args, &journaled(&ask.args, true)) else { return String::new() };
    let show = |value: Option<&Value>| value.map_or("nothing".into(), |value| format!("{:.200}", value.to_string()));
    let mut keys = [before, now].into_iter().filter_map(Value::as_object).flat_map(|args| args.keys());
    match keys.find(|&key| before.get(key) != now.get(key)) {
        Some(key) => format!(": {key} was {} and is {}", show(before.get(key)), show(now.get(key))),
        None => format!(": they were {} and are {}", show(Some(before)), show(Some(now))),
    }
}
