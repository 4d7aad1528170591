//! The actions that sum up a vignoble: as it is now, and what has come of its runs.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::DaySpending;
use crate::{Cost, Dollars, RunId, RunState, RunStatus, Status};

/// Arguments of `get_overview`. They choose among the runs that have ended, from the newest on.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GetOverview {
    pub filter: String,
    pub skip: usize,
    pub take: usize,
}

/// The result of `get_overview`. Without a filter, it costs the same however many runs have ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Overview {
    /// Its `runs` are those that have not ended.
    #[schemars(with = "Value")]
    pub status: Status,
    /// The newest first.
    #[schemars(with = "Vec<Value>")]
    pub ended: Vec<RunStatus>,
    /// How many ended runs match the filter.
    pub matching: usize,
    /// Of all runs on record, ended or not.
    pub totals: Vec<RunTotals>,
    /// The last two weeks, without `by_model`.
    pub days: Vec<DaySpending>,
}

/// The sums of some runs that stand alike.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunTotals {
    pub project: String,
    pub parcelle: String,
    #[schemars(with = "String")]
    pub state: RunState,
    pub is_merged: bool,
    pub runs: usize,
    pub tokens: u64,
    pub cost: Cost,
}

/// Arguments of `dismiss_need`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Dismiss {
    pub run: RunId,
}

/// Arguments of `get_report`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GetReport {
    /// It covers the runs that have started since that time; by default in the last 30 days.
    #[schemars(with = "Option<String>")]
    pub since: Option<Timestamp>,
}

/// The result of `get_report`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    #[schemars(with = "String")]
    pub since: Timestamp,
    pub total: Outcomes,
    pub by_vigne: Vec<Outcomes>,
    pub by_model: Vec<Outcomes>,
    pub by_requester: Vec<Outcomes>,
    pub runs: Vec<RunOutcome>,
}

/// What has come of a group of runs. From `ended` on, the figures are of those that were to make a change and have ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outcomes {
    /// Null for the total, and for runs with no model or no requester.
    pub name: Option<String>,
    pub runs: usize,
    pub cost: Cost,
    pub ended: usize,
    pub merged: usize,
    pub merged_share: Option<f64>,
    pub median_seconds_to_mr: Option<u64>,
    pub median_seconds_to_merge: Option<u64>,
    /// The mean, of the runs with a merge request.
    pub review_rounds: Option<f64>,
    /// The share of the runs in which a person had to step in.
    pub stepped_in_share: Option<f64>,
    /// What they all cost, divided by the merged ones. Null if none is merged, or if a part is unpriced.
    pub usd_per_merge: Option<Dollars>,
}

/// What has come of one run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunOutcome {
    pub run: RunId,
    pub project: String,
    pub issue: Option<u64>,
    pub title: String,
    pub process: String,
    /// The one that has had most of its tokens.
    pub model: Option<String>,
    pub requester: Option<String>,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    pub outcome: Outcome,
    pub mr: Option<u64>,
    pub seconds_to_mr: Option<u64>,
    pub seconds_to_merge: Option<u64>,
    pub review_rounds: Option<u64>,
    /// How often a person had to step in.
    pub interventions: u32,
    pub tokens: u64,
    pub cost: Cost,
}

/// How far a run has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Live,
    Merged,
    NotMerged,
    // It had nothing of its own to merge: an answer, a review, help on a person's merge request, or a report.
    Other,
}

impl Outcomes {
    /// What people are shown of a group, as [`Self::figures`] gives it.
    pub const HEADINGS: [&str; 8] =
        ["Runs", "Merged", "Time to MR", "Time to merge", "Review rounds", "Stepped in", "Cost", "Cost of a merge"];

    /// Each figure as a number, if there is one, and in words.
    pub fn figures(&self) -> [(Option<f64>, String); 8] {
        let figure = |number: Option<f64>, words: &dyn Fn(f64) -> String| (number, number.map_or("-".into(), words));
        let time = |seconds: Option<u64>| figure(seconds.map(|it| it as f64), &crate::text::duration);
        let is_unpriced = self.merged > 0 && self.usd_per_merge.is_none();
        [
            (Some(self.runs as f64), self.runs.to_string()),
            figure(self.merged_share, &|share| format!("{:.0}% of {}", share * 100.0, self.ended)),
            time(self.median_seconds_to_mr),
            time(self.median_seconds_to_merge),
            figure(self.review_rounds, &|rounds| format!("{rounds:.1}")),
            figure(self.stepped_in_share, &|share| format!("{:.0}%", share * 100.0)),
            (Some(self.cost.usd.into()), self.cost.to_string()),
            if is_unpriced {
                (None, "unpriced".into())
            } else {
                figure(self.usd_per_merge.map(f64::from), &|usd| Dollars::from(usd).to_string())
            },
        ]
    }
}

impl Report {
    /// Each grouping, with its name.
    pub fn groupings(&self) -> [(&'static str, &[Outcomes]); 3] {
        [("Vigne", &self.by_vigne), ("Model", &self.by_model), ("Requester", &self.by_requester)]
    }
}
