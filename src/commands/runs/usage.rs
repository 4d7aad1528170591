//! What a run's model calls cost, with those of the attempts that were broken off or voided.

use std::collections::BTreeMap;

use pinard_engine::{RunDir, Summary};
use pinard_types::ModelUsage;

use crate::{failure::Outcome, output};

/// By step.
pub(super) struct RunUsage(BTreeMap<u64, Vec<ModelUsage>>);

impl RunUsage {
    /// The journal has the sums of each step that has a result. For the others, the transcripts have each call.
    pub fn read(dir: &RunDir, run: &Summary) -> Outcome<Self> {
        let journaled = run.steps.iter().filter(|step| !step.by_model.is_empty());
        let mut steps: BTreeMap<_, _> = journaled.map(|step| (step.number, step.by_model.clone())).collect();
        let others = dir.transcribed_usage(|step| !steps.contains_key(&step))?;
        steps.extend(others);
        Ok(Self(steps))
    }

    pub fn of_step(&self, step: u64) -> &[ModelUsage] {
        self.0.get(&step).map_or(&[], Vec::as_slice)
    }

    pub fn of_run(&self) -> Vec<ModelUsage> {
        ModelUsage::by_model(self.0.values().flatten().cloned())
    }

    pub fn print(&self) {
        let rows: Vec<_> = self.of_run().iter().map(row).collect();
        if !rows.is_empty() {
            output::print("\nThe tokens of all attempts, also of those that gave no result:");
            output::table(["MODEL", "CALLS", "UNCACHED INPUT", "CACHE READ", "CACHE WRITE", "OUTPUT"], rows);
        }
    }
}

fn row(usage: &ModelUsage) -> [String; 6] {
    let estimated = match usage.estimated_calls {
        0 => String::new(),
        count => format!(" ({count} estimated)"),
    };
    [
        output::printable(usage.model.as_deref().unwrap_or("not known")),
        format!("{}{estimated}", usage.calls),
        usage.uncached_input_tokens.to_string(),
        usage.cache_read_tokens.to_string(),
        usage.cache_write_tokens.to_string(),
        usage.output_tokens.to_string(),
    ]
}
