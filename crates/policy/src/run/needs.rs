//! What a run needs a person for.

use pinard_types::{NeedKind, NeedStatus, RunStatus};

use crate::{Ending, GateKind, MrWatch, Phase, Run};

impl GateKind {
    pub(crate) fn need(&self) -> NeedKind {
        match self {
            Self::Failure => NeedKind::Failure,
            Self::Budget(_) => NeedKind::Budget,
            Self::Process(_) | Self::Clearance | Self::Objections => NeedKind::Gate,
        }
    }
}

impl Run {
    /// `status` is its own, and `question` what it has last asked on its issue.
    pub fn need(&self, status: &RunStatus, mr: Option<&MrWatch>, question: Option<&str>) -> Option<NeedStatus> {
        let waits = || format!("It waits for {}", status.waiting_for.as_deref().unwrap_or("a person"));
        let iid = status.mr.unwrap_or_default();
        let (kind, message) = match (&self.phase, &self.activity.gate, self.activity.need) {
            _ if self.is_dismissed => return None,
            (Phase::Reaped(ending), ..) if self.left_red.is_some() || *ending == Ending::MergedButRed => {
                let (iid, target) = (self.left_red.unwrap_or(iid), &self.target);
                (
                    NeedKind::RedTarget,
                    format!("After the merge of !{iid}, a pipeline of `{target}` or of a tag stayed red."),
                )
            }
            (Phase::Reaped(Ending::Breaker), ..) => {
                (NeedKind::Breaker, format!("The pipeline of !{iid} kept failing, so the run was stopped."))
            }
            (Phase::Reaping(_) | Phase::Reaped(_), ..) => return None,
            (_, Some(open), _) => (open.kind.need(), open.gate.question.clone()),
            (.., Some(NeedKind::Question)) => (NeedKind::Question, question.map_or_else(waits, Into::into)),
            (.., Some(kind)) => (kind, waits()),
            _ if self.activity.idle && mr.is_some_and(|mr| mr.needs_a_person) => (NeedKind::Review, waits()),
            _ => return None,
        };
        Some(NeedStatus::of_run(kind, message, status))
    }

    /// Who has answered the gate that closed last, or is about to, and how.
    pub fn last_answer(&self) -> Option<String> {
        let (by, option) = match &self.answer {
            Some(answer) => (&answer.verdict.responded_by, &answer.verdict.option),
            None => self.closed_gate.as_ref()?.answer.as_ref().map(|(by, option)| (by, option))?,
        };
        Some(format!("{by} answered {option}"))
    }
}
