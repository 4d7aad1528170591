//! When a step has been broken off too often to be started again without a person's word.
//!
//! Only what a restart may not cure counts. A pause, a budget, a stop, an interrupt and a wait for a quota do not.

use std::collections::BTreeMap;

use pinard_types::{TaskError, TaskErrorKind, model::PATIENCE};
use serde::{Deserialize, Serialize};

const MOST_INTERRUPTIONS: usize = 3;
/// An overloaded provider may begin each reply before it gives up. This much output is no work yet.
const FALSE_START_TOKENS: u64 = 200;

/// Why an attempt at a step ended with no outcome, though nobody asked for that.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interruption {
    DaemonDied,
    WorkerLost(String),
    ProviderFailed(String),
}

impl Interruption {
    /// What counts against a step whose agent ended with `error`, given what the attempt had done by then.
    pub fn by_provider(error: &TaskError, has_called_a_tool: bool, output_tokens: u64) -> Option<Self> {
        let TaskErrorKind::Postponed { retry_after, timed_out } = error.kind else { return None };
        let is_quota = retry_after.is_some_and(|wait| wait > PATIENCE);
        let has_worked = has_called_a_tool || output_tokens > FALSE_START_TOKENS;
        // A request that times out may be paid for, and may do so again however long the run waits.
        (timed_out || (has_worked && !is_quota)).then(|| Self::ProviderFailed(error.message.clone()))
    }

    fn cause(&self) -> &str {
        match self {
            Self::DaemonDied => "the daemon crashed or was killed",
            Self::WorkerLost(cause) | Self::ProviderFailed(cause) => cause.trim_end_matches('.'),
        }
    }

    fn remedy(&self) -> &'static str {
        match self {
            Self::DaemonDied => "See the daemon's log, and check that this step does not use up the machine's memory",
            Self::WorkerLost(_) => "Check that this step does not use up the workers' memory",
            Self::ProviderFailed(_) => "Check the provider, or choose another model",
        }
    }
}

/// A run's unfinished steps, by number.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restarts(BTreeMap<u64, Attempts>);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Attempts {
    /// One has begun and not ended. If the next one finds that, the daemon died in between.
    under_way: bool,
    interruptions: Vec<Interruption>,
}

impl Restarts {
    /// Comes before each attempt, and takes note if the last one never ended.
    pub fn recover(&mut self, step: u64) {
        if self.0.get(&step).is_some_and(|attempts| attempts.under_way) {
            self.leave(step, Some(Interruption::DaemonDied));
        }
    }

    /// An attempt has all that it needs, and its work begins.
    pub fn begin(&mut self, step: u64) {
        self.0.entry(step).or_default().under_way = true;
    }

    /// An attempt has ended with no outcome.
    pub fn leave(&mut self, step: u64, interruption: Option<Interruption>) {
        let mut interruptions = self.0.remove(&step).unwrap_or_default().interruptions;
        interruptions.extend(interruption);
        if !interruptions.is_empty() {
            self.0.insert(step, Attempts { under_way: false, interruptions });
        }
    }

    /// The step has its outcome.
    pub fn finish(&mut self, step: u64) {
        self.0.remove(&step);
    }

    /// Whether a [refusal](Self::refusal) may hold a provider's words.
    pub fn quotes_a_provider(&self) -> bool {
        self.0.values().flat_map(|it| &it.interruptions).any(|it| matches!(it, Interruption::ProviderFailed(_)))
    }

    /// Why the step is not started again, with the remedy; none if it may be.
    pub fn refusal(&self, step: u64, title: &str) -> Option<String> {
        let all = &self.0.get(&step).filter(|it| it.interruptions.len() >= MOST_INTERRUPTIONS)?.interruptions;
        let mut causes: Vec<_> = all.iter().map(Interruption::cause).collect();
        causes.dedup();
        let causes = if let [only] = causes[..] { format!("each time, {only}") } else { causes.join("; then ") };
        Some(format!("step {step} ({title}) was broken off {} times: {causes}. {}", all.len(), all.last()?.remedy()))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use pinard_types::model::UNTIL_FURTHER_NOTICE;

    use super::*;

    #[test]
    fn a_provider_counts_only_if_it_timed_out_or_wasted_work_and_never_for_a_quota() {
        let counts = |error, has_called, tokens| Interruption::by_provider(&error, has_called, tokens).is_some();
        let down = || TaskError::postponed("503", None);
        assert!(counts(TaskError::timed_out("silent"), false, 0));
        assert!(counts(down(), true, 10) && counts(down(), false, 5000));
        assert!(!counts(down(), false, 10) && !counts(TaskError::cancelled(), true, 10));
        for wait in [UNTIL_FURTHER_NOTICE, Duration::from_hours(5)] {
            assert!(!counts(TaskError::postponed("quota", Some(wait)), true, 5000));
        }
    }

    #[test]
    fn interruptions_of_any_kind_add_up_for_one_step_and_other_endings_do_not() {
        let mut restarts = Restarts::default();
        for interruption in [None, Some(Interruption::WorkerLost("the worker w is gone".into())), None, None] {
            restarts.recover(3);
            restarts.begin(3);
            restarts.leave(3, interruption);
        }
        for _ in 0..2 {
            assert_eq!(restarts.refusal(3, "Build"), None);
            restarts.begin(3);
            restarts.recover(3);
        }
        assert_eq!(restarts.refusal(4, "Test"), None);
        insta::assert_snapshot!(restarts.refusal(3, "Build").unwrap(), @"step 3 (Build) was broken off 3 times: the worker w is gone; then the daemon crashed or was killed. See the daemon's log, and check that this step does not use up the machine's memory");
        restarts.finish(3);
        assert_eq!(restarts, Restarts::default());
    }
}
