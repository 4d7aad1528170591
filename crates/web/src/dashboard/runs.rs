//! The runs by parcelle, a page at a time.

use std::{cmp::Reverse, collections::BTreeMap};

use maud::{Markup, html};
use pinard_types::{RunStatus, Status};

use super::{
    parts::{ago, amount, doing, merge_request, run_link, state},
    query::OverviewQuery,
};

const PAGE: usize = 50;

pub fn section(status: &Status, query: &OverviewQuery) -> Markup {
    let mut runs: Vec<_> = status.runs.iter().filter(|run| fits(run, &query.q)).collect();
    runs.sort_by_key(|run| (run.ending.is_some(), Reverse(run.started_at)));
    let pages = runs.len().div_ceil(PAGE).max(1);
    let page = query.page.clamp(1, pages);
    let mut parcelles = BTreeMap::<_, Vec<_>>::new();
    for run in runs.iter().skip((page - 1) * PAGE).take(PAGE) {
        parcelles.entry(run.parcelle.as_str()).or_default().push(*run);
    }
    let link = |page| OverviewQuery { page, ..query.clone() }.link();
    html! {
        section #runs {
            div.heading {
                h2 { "Runs" span.count { (runs.len()) } }
                input #filter type="search" value=(query.q) placeholder="Filter runs" aria-label="Filter runs";
            }
            @for (name, runs) in &parcelles {
                details.panel.parcelle id=(format!("parcelle-{name}")) open {
                    summary { strong { (name) } span.muted { (tally(status, name)) } }
                    @for run in runs { (row(run)) }
                }
            }
            @if status.runs.is_empty() {
                p.panel.empty { "No runs yet. Assign an issue to the bot, or use " code { "aoc spawn" } "." }
            } @else if runs.is_empty() {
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

/// Whether each of the words is in the run's id, title, parcelle, state or merge request.
fn fits(run: &RunStatus, words: &str) -> bool {
    let mr = run.mr.map(|iid| format!("!{iid} {}", run.mr_state.as_deref().unwrap_or_default())).unwrap_or_default();
    let text = format!("{} {} {} {} {mr}", run.id, run.title, run.parcelle, run.state.as_str()).to_lowercase();
    words.to_lowercase().split_whitespace().all(|word| text.contains(word))
}

fn tally(status: &Status, parcelle: &str) -> String {
    let runs: Vec<_> = status.runs.iter().filter(|run| run.parcelle == parcelle).collect();
    let live = runs.iter().filter(|run| run.ending.is_none()).count();
    let tokens = amount(runs.iter().map(|run| run.tokens).sum());
    format!("{live} live · {} ended · {tokens} tokens", runs.len() - live)
}

fn row(run: &RunStatus) -> Markup {
    html! {
        div.run id=(format!("run-{}", run.id)) {
            (state(run))
            div.what { (run_link(run)) p.muted { (doing(run)) } }
            div.change { (merge_request(run)) }
            div.cost { (amount(run.tokens)) " tokens" p.muted { (ago(run.started_at)) } }
        }
    }
}
