//! The page of outcomes: what has come of the runs, and what they cost.

use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use pinard_types::{
    Status,
    action::{Outcomes, Report},
};
use serde::Deserialize;

use super::parts::{clip, frame};

const SPANS: [u16; 4] = [7, 30, 90, 365];

/// What the address asks for.
#[derive(Clone, Copy, Deserialize)]
pub struct ReportQuery {
    days: Option<u16>,
}

impl ReportQuery {
    fn days(self) -> u16 {
        self.days.unwrap_or(30)
    }

    pub fn since(self) -> Timestamp {
        Timestamp::now().checked_sub(SignedDuration::from_hours(24 * i64::from(self.days()))).unwrap_or(Timestamp::MIN)
    }
}

/// The figures take a look at every run, so the script gets them only once a minute.
pub fn page(status: &Status, query: ReportQuery) -> Markup {
    let days = query.days();
    let content = html! {
        div #report .single {
            h1 { "What has come of the runs" }
            nav #tabs {
                @for span in SPANS {
                    a href=(format!("/report?days={span}")) aria-current=[(span == days).then_some("page")] { (span) " days" }
                }
            }
            div #outcomes .single data-source=(format!("/view/report/figures?days={days}"))
                data-version=(format!("{days} {}", Timestamp::now().as_second() / 60)) data-empty="No run has started in this time." {}
        }
    };
    frame(status, "Report", content)
}

pub fn figures(report: &Report) -> Markup {
    html! {
        @if !report.runs.is_empty() {
            dl #totals .panel.figures {
                @for (name, (_, words)) in Outcomes::HEADINGS.into_iter().zip(report.total.figures()) { div { dt { (name) } dd { (words) } } }
            }
            @for (grouping, groups) in report.groupings() {
                section id=(format!("by-{}", grouping.to_lowercase())) {
                    div.heading { h2 { "By " (grouping.to_lowercase()) } }
                    div.panel { @for group in groups { (bars(group, groups)) } }
                }
            }
            p.muted {
                "Runs and their cost are all that started. The other figures are of those that were to make a change and have ended, \
                 and times are medians. The cost of a merge includes the runs that merged nothing."
            }
        }
    }
}

/// Each bar is to the scale of the greatest among the `groups`, or for a share to that of the whole.
fn bars(group: &Outcomes, groups: &[Outcomes]) -> Markup {
    let all: Vec<_> = groups.iter().map(Outcomes::figures).collect();
    html! {
        div.group {
            h3 { (clip(group.name.as_deref().unwrap_or("None"), 60)) }
            dl {
                @for (column, (number, words)) in group.figures().into_iter().enumerate() {
                    @let greatest = all.iter().filter_map(|figures| figures[column].0).fold(f64::MIN_POSITIVE, f64::max);
                    @let whole = if words.contains('%') { 1.0 } else { greatest };
                    div {
                        dt { (Outcomes::HEADINGS[column]) }
                        dd {
                            (words)
                            svg width="100%" height="8" aria-hidden="true" {
                                rect width=(format!("{:.1}%", number.unwrap_or(0.0) / whole * 100.0)) height="8" {}
                            }
                        }
                    }
                }
            }
        }
    }
}
