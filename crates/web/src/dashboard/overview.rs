//! The first page: what needs a person, the runs, and what they cost.

use maud::{Markup, html};
use pinard_types::{
    Event, RunState, Status, WorkerStatus,
    action::{DaySpending, Overview, RunTotals},
};

use super::{
    cards::card,
    chart,
    parts::{ago, amount, clip, frame, prose, tone, without_echoes},
    query::OverviewQuery,
    runs,
};

const FIRST_NEEDS: usize = 8;

pub fn page(overview: &Overview, events: &[Event], query: &OverviewQuery) -> Markup {
    let (Overview { status, days, totals, .. }, needs) = (overview, &overview.status.needs);
    let shown = if query.all_needs { needs.len() } else { FIRST_NEEDS };
    let title =
        if needs.is_empty() { status.vignoble.clone() } else { format!("({}) {}", needs.len(), status.vignoble) };
    let content = html! {
        div #overview {
            div.wide {
                section #needs {
                    div.heading { h2 { "Needs you" @if !needs.is_empty() { span.count.urgent { (needs.len()) } } } }
                    div.panel {
                        @for need in needs.iter().take(shown) { (card(need, status)) }
                        @if needs.is_empty() { p.empty { "Nothing waits for a person." } }
                        @if needs.len() > FIRST_NEEDS {
                            a #more-needs .more href=(OverviewQuery { all_needs: !query.all_needs, ..query.clone() }.link()) {
                                @if query.all_needs { "Show fewer" } @else { "Show all " (needs.len()) }
                            }
                        }
                    }
                }
                (runs::section(overview, query))
            }
            aside { (figures(totals)) (workers(status)) (spending(status, days)) (activity(events)) }
        }
    };
    frame(status, &title, content)
}

fn figures(totals: &[RunTotals]) -> Markup {
    let in_state = |state| totals.iter().filter(|sum| sum.state == state).map(|sum| sum.runs).sum();
    let merged: usize = totals.iter().filter(|sum| sum.is_merged).map(|sum| sum.runs).sum();
    let figures = [
        ("Running", in_state(RunState::Running)),
        ("Waiting", in_state(RunState::Waiting)),
        ("Failed", in_state(RunState::Failed)),
        ("Merged", merged),
    ];
    html! {
        section #figures {
            div.heading { h2 { "At a glance" } }
            dl.panel.figures { @for (name, count) in figures { div { dt { (name) } dd { (count) } } } }
        }
    }
}

fn workers(status: &Status) -> Markup {
    html! {
        @if !status.workers.is_empty() {
            section #workers {
                div.heading { h2 { "Workers" span.count { (status.workers.len()) } } }
                ul.panel.feed {
                    @for WorkerStatus { card, runs } in &status.workers {
                        li class=(if runs.is_empty() { "stopped" } else { "running" }) {
                            p {
                                strong { (clip(&card.name, 60)) }
                                span.muted { " · " (card.slots) " slot(s)" @for label in &card.labels { " · " (label) } }
                            }
                            p.muted {
                                @if runs.is_empty() { "Idle" }
                                @for run in runs { a href=(format!("/runs/{run}")) { (run.as_str()) } " " }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn spending(status: &Status, days: &[DaySpending]) -> Markup {
    html! {
        section #spending {
            div.heading { h2 { "Spending" } }
            div.panel.padded {
                p.today {
                    strong { (status.cost_today) }
                    @if let Some(limit) = status.cost_per_day { " of " (limit) }
                    " today (UTC)"
                }
                p.today {
                    (amount(status.tokens_today))
                    @if let Some(limit) = status.tokens_per_day { " of " (amount(limit)) }
                    " tokens"
                }
                @if let Some(limit) = status.tokens_per_day {
                    progress value=(status.tokens_today) max=(limit) aria-label="Today's budget" {}
                }
                (chart::bars(days))
            }
        }
    }
}

fn activity(events: &[Event]) -> Markup {
    html! {
        @if !events.is_empty() {
            section #activity {
                div.heading { h2 { "Latest events" } }
                ol.panel.feed {
                    @for event in without_echoes(events).into_iter().rev() {
                        li class=(tone(event)) {
                            p { (prose(&clip(&event.message, 300))) }
                            p.muted {
                                @if let Some(run) = &event.run { a href=(format!("/runs/{run}")) { (run.as_str()) } " · " }
                                (ago(event.timestamp))
                            }
                        }
                    }
                }
            }
        }
    }
}
