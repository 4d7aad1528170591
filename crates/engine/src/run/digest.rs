//! The latest results, shortened for an agent's prompt.

use std::collections::VecDeque;

use pinard_api::Earlier;

use crate::{
    StepKind,
    history::{History, Step},
};

const MOST_STEPS: usize = 20;
const LONGEST_RESULT: usize = 3_000;
const LONGEST_DIGEST: usize = 16_000;

/// Bounded, so that a task costs the same however long its run is.
#[derive(Default)]
pub struct Digest {
    results: VecDeque<Earlier>,
    length: usize,
}

impl Digest {
    pub fn of(history: &History) -> Self {
        let finished = history.steps.iter().rev().filter(|step| step.finished.is_some() && counts(step));
        let mut latest: Vec<_> = finished.take(MOST_STEPS).collect();
        latest.reverse();
        latest.sort_by_key(|step| step.finished.as_ref().map(|finished| finished.at));
        let mut digest = Self::default();
        for step in latest {
            digest.add(step, &step.finished.as_ref().map(|finished| finished.result.to_string()).unwrap_or_default());
        }
        digest
    }

    /// Takes in a step that has just finished, with its result as JSON.
    pub fn add(&mut self, step: &Step, json: &str) {
        let Some(finished) = step.finished.as_ref().filter(|_| counts(step)) else { return };
        let result =
            finished.error.as_ref().map_or_else(|| shorten(json), |error| shorten(&format!("failed: {error}")));
        self.length += result.len();
        self.results.push_back(Earlier { task: step.request.task.clone(), result });
        while self.results.len() > MOST_STEPS || self.length > LONGEST_DIGEST {
            self.length -= self.results.pop_front().map_or(0, |oldest| oldest.result.len());
        }
    }

    /// Oldest first.
    pub fn results(&self) -> Vec<Earlier> {
        self.results.iter().cloned().collect()
    }
}

fn counts(step: &Step) -> bool {
    step.request.kind != StepKind::Sleep
}

/// Keeps the end too, which is where a command says what went wrong.
fn shorten(text: &str) -> String {
    if text.len() <= LONGEST_RESULT {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(LONGEST_RESULT * 2 / 3)];
    let tail = &text[text.ceil_char_boundary(text.len() - LONGEST_RESULT / 3)..];
    format!("{head} … {tail}")
}
