//! The latest results, and what people wrote at gates, for an agent's prompt.

use std::collections::VecDeque;

use pinard_types::{Earlier, GateResponse, Verdict};
use serde::Deserialize;

use crate::{
    StepKind,
    history::{History, Step},
    record::Wait,
};

const MOST_STEPS: usize = 20;
const LONGEST_RESULT: usize = 3_000;
const LONGEST_DIGEST: usize = 16_000;
const MOST_RESPONSES: usize = 20;

/// Bounded, so that a task costs the same however long its run is.
#[derive(Default)]
pub struct Digest {
    results: VecDeque<Earlier>,
    length: usize,
    /// Kept apart, so that no number of results pushes a person's words out.
    responses: VecDeque<GateResponse>,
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
        digest.responses.clear();
        history.steps.iter().for_each(|step| digest.add_response(step));
        digest
    }

    /// Takes in a step that has just finished, with its result as JSON.
    pub fn add(&mut self, step: &Step, json: &str) {
        let Some(finished) = step.finished.as_ref().filter(|_| counts(step)) else { return };
        self.add_response(step);
        let result =
            finished.error.as_ref().map_or_else(|| shorten(json), |error| shorten(&format!("failed: {error}")));
        self.length += result.len();
        self.results.push_back(Earlier { task: step.request.task.clone(), result });
        while self.results.len() > MOST_STEPS || self.length > LONGEST_DIGEST {
            self.length -= self.results.pop_front().map_or(0, |oldest| oldest.result.len());
        }
    }

    fn add_response(&mut self, step: &Step) {
        let (Some(Wait::Gate(gate)), Some(finished)) = (&step.request.wait, &step.finished) else { return };
        let verdict = Verdict::deserialize(&finished.result).ok();
        self.responses.extend(verdict.and_then(|verdict| GateResponse::new(&gate.question, &verdict)));
        if self.responses.len() > MOST_RESPONSES {
            self.responses.pop_front();
        }
    }

    /// Oldest first.
    pub fn responses(&self) -> Vec<GateResponse> {
        self.responses.iter().cloned().collect()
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
