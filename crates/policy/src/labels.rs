//! The labels that Pinard reads and sets.

/// Set while an issue has a live run.
pub const IN_PROGRESS: &str = "in-progress";
/// Set when an issue's change is merged and the target is green.
pub const DONE: &str = "done";
/// Set while an issue waits at the owner gate.
pub const AWAITING_APPROVAL: &str = "pinard:awaiting-approval";
/// Stops a live run, and prevents a new one.
pub const DISCARDED: &str = "pinard:discarded";
/// Prevents a run.
pub const BLOCKED: &str = "blocked";

/// Whether `label` is among `labels`, in any letter case.
pub fn has(labels: &[String], label: &str) -> bool {
    labels.iter().any(|candidate| candidate.eq_ignore_ascii_case(label))
}

/// The label among `labels` that prevents a run, if there is one.
pub fn barring(labels: &[String]) -> Option<&'static str> {
    [DISCARDED, BLOCKED].into_iter().find(|label| has(labels, label))
}
