//! Tokens per day as stacked bars. Widths are percentages, so the chart fits any page and its text keeps its size.

use std::{cmp::Reverse, collections::BTreeMap};

use maud::{Markup, html};
use pinard_types::action::DaySpending;

use super::parts::amount;

/// The vignes that spent most have a colour each, and the others share one more.
const COLOURS: usize = 4;
const TOP: f64 = 18.0;
const BASE: f64 = 122.0;

pub fn bars(days: &[DaySpending]) -> Markup {
    let vignes = by_spending(days);
    let total = |day: &DaySpending| day.by_vigne.values().sum::<u64>();
    let most = round_up(days.iter().map(total).max().unwrap_or(0));
    let height = |tokens: u64| tokens as f64 / most as f64 * (BASE - TOP);
    let across = |slots: f64| format!("{:.2}%", slots * 100.0 / days.len() as f64);
    html! {
        svg.chart width="100%" height="142" role="img" aria-label=(format!("Tokens on each of the last {} days", days.len())) {
            @for tokens in [0, most / 2, most] {
                @let y = BASE - height(tokens);
                line x1="0" x2="100%" y1=(y) y2=(y) {}
                @if tokens > 0 { text x="0" y=(y - 4.0) { (amount(tokens)) } }
            }
            @for (index, day) in days.iter().enumerate() {
                @for (rank, vigne, tokens, reach) in stack(day, &vignes) {
                    rect class=(colour(rank)) x=(across(index as f64 + 0.15)) width=(across(0.7))
                        y=(format!("{:.1}", BASE - height(reach))) height=(format!("{:.1}", height(tokens))) rx="1.5" {
                        title { (day.day.to_string()) ", " (vigne) ": " (tokens) " tokens. The whole day: " (day.cost) }
                    }
                }
            }
            @if let Some(first) = days.first() { text x="0" y="139" { (first.day.strftime("%b %-d").to_string()) } }
            text x="100%" y="139" text-anchor="end" { "Today" }
        }
        ul.legend {
            @for (rank, vigne) in vignes.iter().enumerate().take(COLOURS + 1) {
                li class=(colour(rank)) { @if rank < COLOURS || vignes.len() == rank + 1 { (vigne) } @else { "others" } }
            }
        }
    }
}

fn colour(rank: usize) -> String {
    format!("series-{}", rank.min(COLOURS))
}

fn by_spending(days: &[DaySpending]) -> Vec<&str> {
    let mut totals = BTreeMap::<&str, u64>::new();
    for (vigne, tokens) in days.iter().flat_map(|day| &day.by_vigne) {
        *totals.entry(vigne).or_default() += tokens;
    }
    let mut vignes: Vec<_> = totals.keys().copied().collect();
    vignes.sort_by_key(|vigne| Reverse(totals[vigne]));
    vignes
}

/// From the bottom: each vigne's rank, name and tokens, and how high the bar is with them.
fn stack<'a>(day: &DaySpending, vignes: &[&'a str]) -> Vec<(usize, &'a str, u64, u64)> {
    let mut reach = 0;
    let pieces = vignes.iter().enumerate().filter_map(|(rank, vigne)| {
        let tokens = *day.by_vigne.get(*vigne)?;
        reach += tokens;
        Some((rank, *vigne, tokens, reach))
    });
    pieces.collect()
}

/// The next number with one digit before its zeros.
fn round_up(tokens: u64) -> u64 {
    let tokens = tokens.max(1000);
    tokens.next_multiple_of(10_u64.pow(tokens.ilog10()))
}
