//! What will not go on until a person acts.
//!
//! The status says what something waits for only in words, so this is the one place that knows those words.

use jiff::{SignedDuration, Timestamp};
use pinard_types::{IssueStatus, RunState, RunStatus, Status};

/// Nothing tells that somebody has fixed a tripped run's branch by hand, so it leaves the list by age.
const BREAKERS_SHOWN_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The most pressing comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Problem,
    Budget,
    Failure,
    Gate,
    Breaker,
    Question,
    Review,
    Issue,
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::Problem,
        Self::Budget,
        Self::Failure,
        Self::Gate,
        Self::Breaker,
        Self::Question,
        Self::Review,
        Self::Issue,
    ];

    /// As the metrics and the style sheet spell it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

pub struct Need<'a> {
    pub kind: Kind,
    pub subject: Subject<'a>,
}

pub enum Subject<'a> {
    Vignoble(&'a str),
    Run(&'a RunStatus),
    Issue(&'a IssueStatus),
}

/// By kind, and then oldest first, so that a newcomer seldom moves what somebody is reading.
pub fn of(status: &Status, now: Timestamp) -> Vec<Need<'_>> {
    let problems = status.problems.iter().map(|text| Need { kind: Kind::Problem, subject: Subject::Vignoble(text) });
    let budget = status.tokens_per_day.filter(|limit| status.tokens_today >= *limit).map(|_| Need {
        kind: Kind::Budget,
        subject: Subject::Vignoble(
            "Today's tokens are spent. Agents go on at midnight UTC, or once you raise `limits.tokens_per_day`.",
        ),
    });
    let runs = status.runs.iter().filter_map(|run| of_run(run, status, now));
    let issues = status.issues.iter().filter(|issue| {
        ["approval by", "a person", "an operator"].iter().any(|start| issue.waiting_for.starts_with(start))
    });
    let issues = issues.map(|issue| Need { kind: Kind::Issue, subject: Subject::Issue(issue) });
    let mut needs: Vec<_> = problems.chain(budget).chain(runs).chain(issues).collect();
    needs.sort_by_key(|need| need.kind);
    needs
}

pub fn of_run<'a>(run: &'a RunStatus, status: &Status, now: Timestamp) -> Option<Need<'a>> {
    let waiting_for = run.waiting_for.as_deref().unwrap_or_default();
    let is_a_retry = |other: &RunStatus| {
        run.issue.is_some()
            && (other.issue, &other.project) == (run.issue, &run.project)
            && other.started_at > run.started_at
    };
    let kind = if let Some(ending) = &run.ending {
        let tripped = ending == "its pipeline kept failing" && now.duration_since(run.started_at) < BREAKERS_SHOWN_FOR;
        (tripped && !status.runs.iter().any(is_a_retry)).then_some(Kind::Breaker)?
    } else if run.state == RunState::Failed {
        Kind::Failure
    } else if run.gate.is_some() {
        if waiting_for.starts_with("More or Stop") { Kind::Budget } else { Kind::Gate }
    } else if waiting_for.starts_with("an accepted funder") {
        Kind::Budget
    } else if waiting_for.starts_with("a trusted person's comment") {
        Kind::Question
    } else {
        let of_people = ["approval", "a person", "thread(s)", "requested changes", "the draft", "a manual job"];
        (run.mr.is_some() && of_people.iter().any(|words| waiting_for.contains(words))).then_some(Kind::Review)?
    };
    Some(Need { kind, subject: Subject::Run(run) })
}
