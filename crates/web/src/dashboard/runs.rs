//! The runs by parcelle, a page at a time.

use std::collections::BTreeMap;

use maud::{Markup, html};
use pinard_types::{
    Cost, RunState, RunStatus,
    action::{Overview, RunTotals},
};

use super::{
    parts::{ago, amount, doing, merge_request, run_link, state},
    query::OverviewQuery,
};

pub const PAGE: usize = 50;

/// The list has the live runs that match, and then the ended ones.
pub struct Paging<'a> {
    live: Vec<&'a RunStatus>,
    count: usize,
    pages: usize,
    page: usize,
}

impl<'a> Paging<'a> {
    pub fn of(overview: &'a Overview, query: &OverviewQuery) -> Self {
        let live: Vec<_> = overview.status.runs.iter().rev().filter(|run| run.matches(&query.q)).collect();
        let count = live.len() + overview.matching;
        let pages = count.div_ceil(PAGE).max(1);
        Self { live, count, pages, page: query.page.clamp(1, pages) }
    }

    /// How many ended runs the earlier pages have.
    pub fn ended_before(&self) -> usize {
        ((self.page - 1) * PAGE).saturating_sub(self.live.len())
    }
}

/// The overview's ended runs begin with the first of this page.
pub fn section(overview: &Overview, query: &OverviewQuery) -> Markup {
    let Paging { live, count, pages, page } = Paging::of(overview, query);
    let mut parcelles = BTreeMap::<_, Vec<_>>::new();
    for run in live.into_iter().skip((page - 1) * PAGE).chain(&overview.ended).take(PAGE) {
        parcelles.entry(run.parcelle.as_str()).or_default().push(run);
    }
    let link = |page| OverviewQuery { page, ..query.clone() }.link();
    html! {
        section #runs {
            div.heading {
                h2 { "Runs" span.count { (count) } }
                input #filter type="search" value=(query.q) placeholder="Filter, as by #3" aria-label="Filter runs";
            }
            @for (name, runs) in &parcelles {
                details.panel.parcelle id=(format!("parcelle-{name}")) open {
                    summary { strong { (name) } span.muted { (tally(&overview.totals, name)) } }
                    @for run in runs { (row(run)) }
                }
            }
            @if overview.totals.is_empty() {
                p.panel.empty { "No runs yet. Assign an issue to the bot, or use " code { "aoc spawn" } "." }
            } @else if count == 0 {
                p.panel.empty { "No run matches." }
            }
            @if pages > 1 {
                nav #pages aria-label="Pages" {
                    a href=[(page > 1).then(|| link(page - 1))] { "← Previous" }
                    span.muted { "Page " (page) " of " (pages) }
                    a href=[(page < pages).then(|| link(page + 1))] { "Next →" }
                }
            }
        }
    }
}

fn tally(totals: &[RunTotals], parcelle: &str) -> String {
    let sums = || totals.iter().filter(|sum| sum.parcelle == parcelle);
    let has_ended = |sum: &RunTotals| matches!(sum.state, RunState::Completed | RunState::Stopped);
    let [live, ended] =
        [false, true].map(|it| sums().filter(|sum| has_ended(sum) == it).map(|sum| sum.runs).sum::<usize>());
    format!("{live} live · {ended} ended · {}", sums().map(|sum| sum.cost).sum::<Cost>())
}

fn row(run: &RunStatus) -> Markup {
    html! {
        div.run id=(format!("run-{}", run.id)) {
            (state(run))
            div.what {
                (run_link(run))
                p.muted.names { (run.id.as_str()) @if let Some(iid) = run.issue { " · " (run.project) "#" (iid) } }
                p.muted { (doing(run)) }
            }
            div.change { (merge_request(run)) }
            div.cost { (run.cost) p.muted { (amount(run.tokens)) " tokens" } p.muted { (ago(run.started_at)) } }
        }
    }
}
