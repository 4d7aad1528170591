//! What has come of runs, one by one and in groups.

use std::collections::BTreeMap;

use jiff::Timestamp;
use pinard_types::{
    Cost, Dollars,
    action::{Outcome, Outcomes, Report, RunOutcome},
};

use crate::{Ending, MrWatch, Phase, Run};

impl Run {
    /// `mr` is its first merge request. A later one only repairs the target.
    pub fn outcome(&self, mr: Option<&MrWatch>, model: Option<String>) -> RunOutcome {
        let status = self.status(mr);
        let after = |time: Timestamp| time.duration_since(self.created_at).as_secs().max(0).cast_unsigned();
        let outcome = match &self.phase {
            _ if self.request.is_some() => Outcome::Other,
            Phase::Reaped(Ending::Finished) if self.issue.is_none() && mr.is_none() => Outcome::Other,
            Phase::Live | Phase::Reaping(_) => Outcome::Live,
            Phase::Reaped(_) if mr.is_some_and(MrWatch::is_merged) => Outcome::Merged,
            Phase::Reaped(_) => Outcome::NotMerged,
        };
        let is_left_to_people =
            matches!(self.phase, Phase::Reaped(Ending::Breaker | Ending::MergedButRed | Ending::Stopped { .. }));
        RunOutcome {
            run: status.id,
            project: status.project,
            issue: status.issue,
            title: status.title,
            process: status.process,
            model,
            requester: self.requester().map(Into::into),
            started_at: self.created_at,
            outcome,
            mr: status.mr,
            seconds_to_mr: mr.and_then(|mr| mr.opened_at).map(after),
            seconds_to_merge: mr.and_then(|mr| mr.merged_at).map(after),
            review_rounds: self.review_rounds.filter(|_| mr.is_some()),
            interventions: self.interventions + u32::from(is_left_to_people),
            tokens: status.tokens,
            cost: status.cost,
        }
    }
}

pub fn of(since: Timestamp, runs: Vec<RunOutcome>) -> Report {
    let by = |name: fn(&RunOutcome) -> Option<&String>| {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        runs.iter().for_each(|run| groups.entry(name(run)).or_default().push(run));
        let mut groups: Vec<_> = groups.into_iter().map(|(name, runs)| sum(name.cloned(), &runs)).collect();
        groups.sort_by_key(|group| (group.name.is_none(), std::cmp::Reverse(group.runs)));
        groups
    };
    let (by_vigne, by_model) = (by(|run| Some(&run.project)), by(|run| run.model.as_ref()));
    let (by_requester, total) = (by(|run| run.requester.as_ref()), sum(None, &Vec::from_iter(&runs)));
    Report { since, total, by_vigne, by_model, by_requester, runs }
}

fn sum(name: Option<String>, runs: &[&RunOutcome]) -> Outcomes {
    let ended: Vec<_> = runs.iter().filter(|run| matches!(run.outcome, Outcome::Merged | Outcome::NotMerged)).collect();
    let merged = ended.iter().filter(|run| run.outcome == Outcome::Merged).count();
    let figures =
        |figure: fn(&RunOutcome) -> Option<u64>| ended.iter().filter_map(|run| figure(run)).collect::<Vec<_>>();
    let spent = ended.iter().map(|run| run.cost).sum::<Cost>().whole();
    Outcomes {
        name,
        runs: runs.len(),
        cost: runs.iter().map(|run| run.cost).sum(),
        ended: ended.len(),
        merged,
        merged_share: mean(&figures(|run| Some((run.outcome == Outcome::Merged).into()))),
        median_seconds_to_mr: median(figures(|run| run.seconds_to_mr)),
        median_seconds_to_merge: median(figures(|run| run.seconds_to_merge)),
        review_rounds: mean(&figures(|run| run.review_rounds)),
        stepped_in_share: mean(&figures(|run| Some((run.interventions > 0).into()))),
        usd_per_merge: spent.and_then(|usd| usd.billionths().checked_div(merged as u64)).map(Dollars::from_billionths),
    }
}

fn mean(figures: &[u64]) -> Option<f64> {
    (!figures.is_empty()).then(|| figures.iter().sum::<u64>() as f64 / figures.len() as f64)
}

fn median(mut figures: Vec<u64>) -> Option<u64> {
    figures.sort_unstable();
    Some(figures.get(figures.len() / 2)?.midpoint(figures[(figures.len() - 1) / 2]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{at, run};

    fn outcome(outcome: Outcome, model: &str, usd: f64, seconds_to_mr: Option<u64>) -> RunOutcome {
        let cost = Cost { usd: usd.into(), unpriced_tokens: (usd == 0.0).into() };
        RunOutcome { outcome, cost, seconds_to_mr, ..run().outcome(None, Some(model.into())) }
    }

    #[test]
    fn a_merge_costs_what_the_failures_cost_too_and_live_runs_and_answers_count_for_neither() {
        let runs = vec![
            outcome(Outcome::Merged, "a", 1.0, Some(60)),
            outcome(Outcome::Merged, "a", 2.0, Some(600)),
            RunOutcome { interventions: 2, ..outcome(Outcome::NotMerged, "a", 3.0, None) },
            outcome(Outcome::NotMerged, "a", 1.0, None),
            outcome(Outcome::Live, "a", 10.0, Some(5)),
            outcome(Outcome::Other, "a", 0.5, None),
            outcome(Outcome::Merged, "b", 0.0, None),
        ];
        let words: Vec<_> = of(at(0), runs).by_model.iter().map(|it| it.figures().map(|(_, words)| words)).collect();
        assert_eq!(words[0], ["6", "50% of 4", "6 min", "-", "-", "25%", "$17.50", "$3.50"]);
        assert_eq!(words[1], ["1", "100% of 1", "-", "-", "-", "0%", "unpriced", "unpriced"]);
    }
}
