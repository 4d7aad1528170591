//! The reasons for which a run is held, and what people are told of each.

use jiff::{Timestamp, civil::Date, tz::Offset};
use pinard_types::{Dollars, Event, EventKind, Gate, NeedKind, RunState, VigneName};

use super::{Outage, day};
use crate::{Account, Activity, Effect, GateKind, OpenGate, Origin, People, Run, texts};

const MORE: &str = "More";
pub(crate) const STOP: &str = "Stop";

/// Why a run may not go on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hold {
    Paused,
    RunTokens {
        spent: u64,
        limit: u64,
    },
    ReviewRounds {
        had: u64,
        limit: u64,
    },
    DayTokens {
        day: Date,
        limit: u64,
    },
    RunCost {
        spent: Dollars,
        limit: Dollars,
    },
    /// With a vigne, the limit is that vigne's own.
    DayCost {
        day: Date,
        limit: Dollars,
        vigne: Option<VigneName>,
    },
    Provider(Outage),
    Funds {
        capsule: String,
        spell: u32,
    },
}

impl Hold {
    /// What the run waits for, in the words of its status.
    pub fn waiting_for(&self) -> String {
        match self {
            Self::Paused => "`aoc resume`, since the vignoble is paused".into(),
            Self::RunTokens { .. } => "More or Stop, since its budget of tokens is spent".into(),
            Self::ReviewRounds { .. } => "More or Stop, since it has reached the limit of review rounds".into(),
            Self::DayTokens { limit, .. } => format!("midnight UTC, since today's budget of {limit} tokens is spent"),
            Self::RunCost { limit, .. } => format!("More or Stop, since its budget of {limit} is spent"),
            Self::DayCost { limit, vigne, .. } => {
                format!("midnight UTC, since today's budget of {} is spent", for_vigne(*limit, vigne.as_ref()))
            }
            Self::Provider(outage) => format!("the model's provider: {}", outage.cause),
            Self::Funds { capsule, .. } => format!("an accepted funder of the capsule {capsule}"),
        }
    }

    /// When it may be over by itself.
    pub fn until(&self) -> Option<Timestamp> {
        match self {
            Self::DayTokens { day, .. } | Self::DayCost { day, .. } => {
                Offset::UTC.to_timestamp(day.tomorrow().ok()?.into()).ok()
            }
            Self::Provider(outage) => Some(outage.next_try),
            _ => None,
        }
    }

    /// The question, if only a person can end it.
    pub fn gate(&self, account: &Account) -> Option<OpenGate> {
        let (which, question) = match self {
            Self::RunTokens { spent, limit } => (
                format!("tokens.{}.{limit}", account.tokens_before),
                format!(
                    "This run has spent {spent} tokens, and so its budget (`limits.tokens_per_run`). Its work so far is \
                 kept. May it spend another {limit}?"
                ),
            ),
            Self::RunCost { spent, limit } => (
                format!("cost.{}.{}", account.cost_before.billionths(), limit.billionths()),
                format!(
                    "This run has cost {spent}, and so its budget (`limits.cost_per_run`) is spent. Its work so far is \
                 kept. May it spend another {limit}?"
                ),
            ),
            Self::ReviewRounds { had, limit } => (
                format!("rounds.{}.{limit}", account.rounds_before),
                format!(
                    "This run has had {had} round(s) of review (`limits.review_rounds`), and more comments have come. May \
                 it have another {limit}?"
                ),
            ),
            _ => return None,
        };
        let gate = Gate::new(None, question, vec![MORE.into(), STOP.into()]);
        Some(OpenGate::new(GateKind::Budget(which), gate))
    }

    /// What a run shows that was doing `before`.
    pub(crate) fn activity(&self, before: Activity, account: &Account) -> Activity {
        // A parallel branch may be at a gate of the process's, which can still be answered.
        let gate = self.gate(account).or(before.gate.filter(|it| it.step().is_some()));
        Activity {
            state: RunState::Waiting,
            step: before.step,
            waiting_for: Some(self.waiting_for()),
            in_public: matches!(self, Self::Provider(_)).then(|| "the model's provider".into()),
            gate,
            idle: false,
            need: self.need(),
        }
    }

    /// A provider that is only down comes back by itself, and a pause is a person's own wish.
    fn need(&self) -> Option<NeedKind> {
        match self {
            Self::Paused => None,
            Self::Provider(outage) => outage.is_refusal.then_some(NeedKind::Provider),
            _ => Some(NeedKind::Budget),
        }
    }

    /// Tells people: once for each gate, and once a day of what holds up all runs alike.
    pub(crate) fn announce(&self, run: &Run, origin: &Origin, people: &People) -> Vec<Effect> {
        let for_all = |which: String, why: String, in_public: &str| {
            let origin = Origin { scope: "budget".into(), ..origin.clone() };
            let note = origin.note(&which, texts::all_wait(in_public, people));
            // A key may die on the day of a spent quota, and then somebody has to hear of it.
            let which = match self {
                Self::Provider(outage) => format!("{which}/{}", Offset::UTC.to_datetime(outage.since).hour()),
                _ => which,
            };
            [Effect::Log(Event { need: self.need(), ..origin.event(which, EventKind::BudgetExhausted, why) })]
                .into_iter()
                .chain(note)
                .collect()
        };
        match self {
            Self::RunTokens { .. } | Self::RunCost { .. } | Self::ReviewRounds { .. } => {
                self.gate(&run.account).map(|open| run.announce(&open, origin, people)).unwrap_or_default()
            }
            Self::DayTokens { day, limit } => {
                let why =
                    format!("Today's budget of {limit} tokens (`limits.tokens_per_day`) is spent until midnight UTC.");
                for_all(format!("day/{day}/{limit}"), why.clone(), &why)
            }
            Self::DayCost { day, limit, vigne } => {
                let budget = for_vigne(*limit, vigne.as_ref());
                let why = format!("Today's budget of {budget} (`limits.cost_per_day`) is spent until midnight UTC.");
                for_all(
                    format!("cost/{day}/{}/{}", limit.billionths(), vigne.as_deref().unwrap_or("all")),
                    why.clone(),
                    &why,
                )
            }
            Self::Provider(outage) if outage.is_refusal => {
                let what = "The model's provider takes no requests for now";
                let (why, in_public) = (format!("{what}: {}.", outage.cause), format!("{what}. {}", texts::DETAILS));
                for_all(format!("provider/{}", day(outage.since)), why, &in_public)
            }
            Self::Funds { capsule, spell } => {
                let (which, why) = (format!("funds/{spell}"), format!("The capsule {capsule} has no funds."));
                let note = origin.note(&which, texts::awaiting_funding(capsule, people));
                let event = origin.event(which, EventKind::BudgetExhausted, why);
                [Effect::Log(event)].into_iter().chain(note).collect()
            }
            Self::Provider(_) | Self::Paused => vec![],
        }
    }
}

fn for_vigne(limit: Dollars, vigne: Option<&VigneName>) -> String {
    vigne.map_or(limit.to_string(), |vigne| format!("{limit} for {vigne}"))
}
