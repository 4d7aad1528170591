//! What a run shows of itself, and what people are told when that changes.

use jiff::Timestamp;
use pinard_types::{Gate, NeedKind, RunState};

use crate::{
    Activity, Effect, GateKind, OpenGate, Origin, People, Phase, Run, budget::Hold, state::failure_gate, texts,
};

/// What a run is doing now.
#[derive(Debug, Clone)]
pub enum Progress {
    /// A step has begun, or waits before it can. A parallel branch may be at a gate all the while, unless that gate's
    /// step is `withdrawn`, as when it has lost a race.
    Working {
        step: String,
        wait: Option<Wait>,
        withdrawn: Option<u64>,
    },
    /// The process has opened a gate at that step, perhaps while other steps go on.
    GateOpened(u64, Gate),
    /// The process has nothing left but to wait.
    Waiting(Waits),
    /// The run keeps its worktree and inbox, and asks whether to try again. A private cause may quote a command, a
    /// provider or a path of this machine, so the issue does not hear of it.
    Failed {
        cause: String,
        is_private: bool,
    },
    /// It waits at its [push gate](Run::push_gate).
    AskingAboutPush,
    Held(Hold),
    /// Its reap has been carried out.
    Reaped,
}

/// What keeps a step from going on.
#[derive(Debug, Clone)]
pub enum Wait {
    /// Such as "a free worker".
    For(String),
    /// The forge is unwell. The issue is not told the error, since git's may name a proxy or a key's path.
    Outage(String),
}

/// All that a process waits for.
#[derive(Debug, Clone, Default)]
pub struct Waits {
    /// The title of its first pending step.
    pub step: Option<String>,
    pub gates: Vec<(u64, Gate)>,
    /// The types of event, for each step that waits for one.
    pub events: Vec<Vec<String>>,
    pub until: Option<Timestamp>,
}

/// Who hears of a run's progress.
#[derive(Debug, Clone)]
pub struct Audience {
    pub origin: Origin,
    /// None if its vigne has been removed.
    pub people: Option<People>,
    /// The name of its forge.
    pub forge: &'static str,
}

impl Run {
    pub(super) fn show(&mut self, progress: Progress, audience: &Audience) -> Vec<Effect> {
        let (Audience { origin, people, forge }, before) = (audience, self.activity.gate.clone());
        let opened = match progress {
            Progress::Working { step, wait, withdrawn } => self.work(step, wait, withdrawn, forge),
            Progress::GateOpened(step, gate) => {
                let open = OpenGate::new(GateKind::Process(step), gate);
                self.activity.idle = false;
                self.activity.gate.get_or_insert_with(|| open.clone());
                vec![open]
            }
            Progress::Waiting(waits) => self.wait(waits, forge),
            Progress::Failed { cause, is_private } => vec![self.fail(&cause, is_private)],
            Progress::AskingAboutPush => self.ask_about_push().into_iter().collect(),
            Progress::Held(hold) => {
                self.activity = hold.activity(std::mem::take(&mut self.activity), &self.account);
                return people.iter().flat_map(|people| hold.announce(self, origin, &self.people(people))).collect();
            }
            Progress::Reaped => {
                let Phase::Reaping(ending) = self.phase.clone() else { return vec![] };
                self.phase = Phase::Reaped(ending.clone());
                return self.farewell(&ending, origin);
            }
        };
        self.notice_withdrawal(before.as_ref(), origin.now);
        let Some(people) = &people.as_ref().filter(|_| self.is_live()).map(|it| self.people(it)) else { return vec![] };
        opened.iter().flat_map(|open| self.announce(open, origin, people)).collect()
    }

    fn work(&mut self, step: String, wait: Option<Wait>, withdrawn: Option<u64>, forge: &str) -> Vec<OpenGate> {
        let state = if wait.is_some() { RunState::Waiting } else { RunState::Running };
        let gate = self.activity.gate.take().filter(|open| open.step().is_some() && open.step() != withdrawn);
        let (waiting_for, in_public) = match wait {
            None => (None, None),
            Some(Wait::For(what)) => (Some(what), None),
            Some(Wait::Outage(error)) => {
                (Some(format!("{forge} to work again: {error}")), Some(format!("{forge} to work again")))
            }
        };
        self.activity = Activity { state, step: Some(step), waiting_for, in_public, gate, idle: false, need: None };
        vec![]
    }

    fn wait(&mut self, Waits { step, gates, events, until }: Waits, forge: &str) -> Vec<OpenGate> {
        let gates: Vec<_> =
            gates.into_iter().map(|(step, gate)| OpenGate::new(GateKind::Process(step), gate)).collect();
        let waiting_for = match (gates.first(), events.first(), until) {
            (Some(open), ..) => format!("an answer to: {}", open.gate.question),
            (None, Some(types), _) if *types == ["issues_comment"] => "a trusted person's comment on the issue".into(),
            (None, Some(types), _) if (1..4).contains(&types.len()) => format!("the event {}", types.join(" or ")),
            (None, None, Some(time)) => format!("the time {time:.0}"),
            _ => format!("news from {forge}"),
        };
        self.activity = Activity {
            state: RunState::Waiting,
            step,
            waiting_for: Some(waiting_for),
            in_public: None,
            gate: gates.first().map(|open| OpenGate { awaited: events.concat(), ..open.clone() }),
            idle: gates.is_empty() && !events.is_empty(),
            need: events.first().is_some_and(|types| *types == ["issues_comment"]).then_some(NeedKind::Question),
        };
        gates
    }

    fn fail(&mut self, cause: &str, is_private: bool) -> OpenGate {
        let in_public = is_private.then(|| format!("The run failed. {}", texts::DETAILS));
        let open = OpenGate { in_public, ..failure_gate(cause) };
        // The extra try after a restart may end just as the last one did, which is no news.
        self.failures += u32::from(self.activity.gate.as_ref().map(|before| &before.gate) != Some(&open.gate));
        self.answer = None;
        self.activity = Activity {
            state: RunState::Failed,
            step: self.activity.step.take(),
            waiting_for: Some(format!("Retry or Abort, after this failure: {cause}")),
            in_public: is_private.then(|| "Retry or Abort, after a failure".into()),
            gate: Some(open.clone()),
            idle: false,
            need: None,
        };
        open
    }

    fn ask_about_push(&mut self) -> Option<OpenGate> {
        let gate = self.push_gate()?;
        let (step, waiting_for) = (self.activity.step.take(), Some(format!("an answer to: {}", gate.gate.question)));
        self.activity =
            Activity { state: RunState::Waiting, step, waiting_for, gate: Some(gate.clone()), ..Activity::default() };
        Some(gate)
    }
}
