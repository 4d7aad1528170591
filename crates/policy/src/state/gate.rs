//! The gates that a run waits at, and their answers.

use jiff::Timestamp;
use pinard_types::{EventKind, Gate, Verdict};
use serde::{Deserialize, Serialize};

/// A gate that waits for its answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenGate {
    pub kind: GateKind,
    pub gate: Gate,
    /// The types of event that the process waits for meanwhile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub awaited: Vec<String>,
    /// What the issue is told in the place of the question, if that has private details.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_public: Option<String>,
}

/// Who asks, and why. All but the first are the daemon's own, which no process can skip.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateKind {
    /// The process, at that step.
    Process(u64),
    /// The run has failed.
    Failure,
    /// The first push for a confidential issue.
    Clearance,
    /// A doubtful push.
    Objections,
    /// Which budget is spent, and for which time.
    Budget(String),
}

/// An answer, bound to the gate that it was given for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GivenAnswer {
    pub step: Option<u64>,
    pub gate_id: Option<String>,
    pub verdict: Verdict,
}

/// The gate of a run that closed last. Somebody may still be writing an answer to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClosedGate {
    /// How many have closed, with this one.
    pub(crate) count: u32,
    pub(crate) at: Timestamp,
    pub(crate) offered_retry: bool,
    /// Who answered, and with which option. None if it was withdrawn.
    pub(crate) answer: Option<(String, String)>,
}

impl OpenGate {
    pub fn new(kind: GateKind, gate: Gate) -> Self {
        Self { kind, gate, awaited: vec![], in_public: None }
    }

    /// The step of a process's gate; none for one of the daemon's own.
    pub fn step(&self) -> Option<u64> {
        if let GateKind::Process(step) = self.kind { Some(step) } else { None }
    }

    /// Whether that is one of its options, or the first words of one.
    pub(crate) fn offers(&self, option: &str) -> bool {
        self.gate.verdict(option, "", "").is_ok()
    }

    /// Whether the process would hear of such an event while it waits here.
    pub fn awaits(&self, kind: &EventKind) -> bool {
        self.awaited.contains(&kind.name())
    }
}

/// The gate that a failed run waits at.
pub(crate) fn failure_gate(cause: &str) -> OpenGate {
    OpenGate::new(
        GateKind::Failure,
        Gate::new(None, format!("The run failed: {cause}"), vec!["Retry".into(), "Abort".into()]),
    )
}

/// The gate before the first push for a confidential issue.
pub(crate) fn clearance_gate() -> OpenGate {
    let question = "This issue is confidential, but a branch and a merge request cannot be. May I push the change? \
                    I will leave the issue's text out of both, though the code may give it away.";
    OpenGate::new(GateKind::Clearance, Gate::new(None, question, vec![]))
}
