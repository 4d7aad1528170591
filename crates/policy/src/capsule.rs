//! An issue whose model calls colleagues pay for: whose pledges count, and when it shows that it needs more.

use std::collections::{BTreeMap, BTreeSet};

use pinard_types::action::{CapsuleId, CapsuleStatus, Pledge, PledgeState};
use serde::{Deserialize, Serialize};

use crate::{Effect, Intent, IssueChange, Write, labels};

/// It belongs to the issue and not to a run, so that a retry cannot fall back to the owner's key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capsule {
    pub vignoble: String,
    pub vigne: String,
    pub iid: u64,
    pub url: String,
    pub stage: Stage,
    pub accepted: BTreeSet<String>,
    /// Oldest first.
    pub pledges: Vec<Pledge>,
    /// By pledge: how often it has fallen silent since its last reply.
    misses: BTreeMap<String, u32>,
    /// How often the label has been set or taken off. It is on while this is odd.
    label_changes: u32,
}

/// Whether a capsule wants pledges.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Offered,
    /// Its run has ended. Another run on the issue opens it again.
    Ended,
    /// The owner pays again.
    Cancelled,
}

impl Capsule {
    /// One that nobody has pledged to.
    pub fn new(CapsuleId { vignoble, vigne, issue }: CapsuleId, url: String) -> Self {
        let (accepted, pledges, misses) = Default::default();
        Self { vignoble, vigne, iid: issue, url, stage: Stage::Offered, accepted, pledges, misses, label_changes: 0 }
    }

    pub fn id(&self) -> CapsuleId {
        CapsuleId { vignoble: self.vignoble.clone(), vigne: self.vigne.clone(), issue: self.iid }
    }

    /// Whether the owner's key is out of bounds for the issue.
    pub fn is_in_force(&self) -> bool {
        self.stage != Stage::Cancelled
    }

    /// The pledge that pays for the next request.
    pub fn paying(&self) -> Option<&Pledge> {
        self.pledges.iter().find(|it| it.state == PledgeState::Open && self.accepted.contains(&it.funder))
    }

    pub fn spent(&self) -> u64 {
        self.pledges.iter().map(|pledge| pledge.spent).fold(0, u64::saturating_add)
    }

    /// Differs for each spell without funds.
    pub fn spell(&self) -> u32 {
        self.label_changes | 1
    }

    /// Takes note of a pledge, and gives its state. Reports may arrive out of order, so neither its spending nor its end
    /// is ever taken back.
    pub fn hear(&mut self, heard: Pledge) -> PledgeState {
        let Some(known) = self.pledges.iter_mut().find(|it| (&it.id, &it.funder) == (&heard.id, &heard.funder)) else {
            if self.stage != Stage::Offered {
                return PledgeState::Released;
            }
            let state = heard.state;
            self.pledges.push(heard);
            return state;
        };
        known.spent = known.spent.max(heard.spent);
        if known.state == PledgeState::Open && heard.state == PledgeState::Silent {
            *self.misses.entry(heard.id).or_default() += 1;
        }
        if !known.state.is_final() {
            known.state = heard.state;
        }
        known.state
    }

    /// How many requests in a row the pledge has left unanswered. Those that were under way together count once.
    pub fn misses(&self, pledge: &Pledge) -> u32 {
        self.misses.get(&pledge.id).copied().unwrap_or(0)
    }

    /// Takes note of what became of a request to a pledge.
    pub fn hear_answer(&mut self, heard: Pledge) -> PledgeState {
        if heard.state != PledgeState::Silent {
            self.misses.remove(&heard.id);
        }
        self.hear(heard)
    }

    /// Lets its funders go. Whom the owner had accepted is forgotten only if the owner cancels it.
    pub fn close(&mut self, stage: Stage) {
        if self.is_in_force() {
            self.stage = stage;
        }
        if stage == Stage::Cancelled {
            self.accepted.clear();
        }
        self.pledges.iter_mut().filter(|it| !it.state.is_final()).for_each(|it| it.state = PledgeState::Released);
    }

    /// The write that brings the issue's label in line with the funds, if it is not.
    pub fn relabel(&mut self) -> Option<Effect> {
        let wanted = self.stage == Stage::Offered && self.paying().is_none();
        if wanted == (self.label_changes % 2 == 1) {
            return None;
        }
        self.label_changes += 1;
        let label = [labels::AWAITING_FUNDING];
        let change = if wanted { IssueChange::labels(&label, &[]) } else { IssueChange::labels(&[], &label) };
        let key = format!("{}#{}/capsule/{}", self.vigne, self.iid, self.label_changes);
        let write = Write::UpdateIssue { iid: self.iid, change };
        Some(Effect::Write(Intent { key, vigne: self.vigne.as_str().into(), write }))
    }

    pub fn status(&self) -> CapsuleStatus {
        let state = match self.stage {
            Stage::Offered if self.paying().is_some() => "funded",
            Stage::Offered => "awaiting_funding",
            Stage::Ended => "ended",
            Stage::Cancelled => "cancelled",
        };
        CapsuleStatus {
            id: self.id().to_string(),
            project: self.vigne.clone(),
            issue: self.iid,
            url: self.url.clone(),
            state: state.into(),
            accepted: self.accepted.iter().cloned().collect(),
            pledges: self.pledges.clone(),
            spent: self.spent(),
        }
    }
}

#[cfg(test)]
mod tests {
    use PledgeState::*;

    use super::*;

    fn capsule() -> Capsule {
        Capsule { accepted: ["bob".into()].into(), ..Capsule::new("acme/api/12".parse().unwrap(), String::new()) }
    }

    fn pledge(funder: &str, spent: u64, state: PledgeState) -> Pledge {
        Pledge { id: "p".into(), funder: funder.into(), tokens: 100, spent, state }
    }

    #[test]
    fn only_an_accepted_funder_pays_and_no_other_can_speak_for_their_pledge() {
        let mut capsule = capsule();
        capsule.hear(pledge("eve", 0, Open));
        assert_eq!(capsule.paying(), None);
        capsule.hear(pledge("bob", 0, Open));
        capsule.hear(pledge("eve", 0, Withdrawn));
        assert_eq!(capsule.paying(), Some(&pledge("bob", 0, Open)));
    }

    #[test]
    fn a_late_report_neither_reopens_a_pledge_nor_lowers_its_spending() {
        let mut capsule = capsule();
        capsule.hear(pledge("bob", 10, Silent));
        assert_eq!(capsule.hear(pledge("bob", 20, Open)), Open);
        capsule.hear(pledge("bob", 90, Spent));
        assert_eq!(capsule.hear(pledge("bob", 20, Open)), Spent);
        assert_eq!(capsule.spent(), 90);
    }

    #[test]
    fn the_end_of_a_run_releases_the_funders_but_does_not_free_the_owners_key() {
        let mut capsule = capsule();
        capsule.hear(pledge("bob", 0, Open));
        capsule.close(Stage::Ended);
        assert_eq!(capsule.hear(pledge("bob", 5, Open)), Released);
        assert_eq!(capsule.hear(pledge("carol", 0, Open)), Released);
        assert!(capsule.is_in_force() && capsule.paying().is_none() && capsule.relabel().is_none());

        capsule.close(Stage::Cancelled);
        capsule.close(Stage::Ended);
        assert!(!capsule.is_in_force());
    }

    #[test]
    fn misses_are_counted_from_the_last_reply_and_those_of_one_silence_once() {
        let (mut capsule, bob) = (capsule(), |state| pledge("bob", 0, state));
        for misses in 1..=2 {
            capsule.hear(bob(Open));
            capsule.hear_answer(bob(Silent));
            capsule.hear_answer(bob(Silent));
            assert_eq!(capsule.misses(&bob(Open)), misses);
        }
        capsule.hear_answer(bob(Open));
        assert_eq!(capsule.misses(&bob(Open)), 0);
    }
}
