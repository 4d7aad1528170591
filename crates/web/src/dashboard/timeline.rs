//! A run's steps and its events, in the order in which they happened.

use maud::{Markup, html};
use pinard_types::{
    Event,
    action::{Inspected, StepInfo},
    text::duration,
};

use super::parts::{amount, clip, clock, prose, tone, without_echoes};

/// The steps are those below the number `before`, if that is given.
pub fn list(
    Inspected { status: run, steps, earlier_steps, .. }: &Inspected,
    events: &[Event],
    before: Option<u64>,
) -> Markup {
    let first = steps.first().filter(|_| *earlier_steps > 0);
    let last = steps.last().filter(|_| before.is_some());
    let is_within = |event: &&Event| {
        first.is_none_or(|step| event.timestamp >= step.started_at)
            && last.is_none_or(|step| event.timestamp <= step.finished_at.unwrap_or(step.started_at))
    };
    let of_events = without_echoes(events).into_iter().filter(is_within).map(|it| (it.timestamp, event(it)));
    let mut entries: Vec<_> = steps.iter().map(|it| (it.started_at, step(it))).chain(of_events).collect();
    entries.sort_by_key(|(at, _)| *at);
    html! {
        @if let Some(step) = first {
            a #earlier .panel.more href=(format!("/runs/{}?before={}", run.id, step.number)) { "Show the " (earlier_steps) " earlier steps" }
        }
        ol #timeline .panel data-empty="The run has taken no step yet." { @for (_, entry) in entries { (entry) } }
        @if before.is_some() { a #later .panel.more href=(format!("/runs/{}", run.id)) { "Show the latest steps" } }
    }
}

fn step(step: &StepInfo) -> Markup {
    let took = step.finished_at.map(|end| duration(end.duration_since(step.started_at).as_secs_f64()));
    let notes = [
        step.trouble.clone(),
        (step.state != "done").then(|| step.state.clone()),
        (step.attempts > 1).then(|| format!("{} attempts", step.attempts)),
        (step.tokens > 0).then(|| format!("{} tokens", amount(step.tokens))),
        took,
    ];
    let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    let line = html! { strong { (step.title) } span.tag { (step.kind) } span.muted { (notes) } };
    html! {
        li id=(format!("step-{}", step.number)) class=(if step.trouble.is_some() { "failed" } else { &step.state }) {
            (clock(step.started_at))
            @if let Some(output) = &step.output {
                details { summary.line { (line) } div.output.from-the-end[step.kind == "shell"] { pre { (output) } } }
            } @else {
                div.line { (line) }
            }
        }
    }
}

fn event(event: &Event) -> Markup {
    html! {
        li class=(format!("event {}", tone(event))) {
            (clock(event.timestamp))
            div.line { span { (prose(&clip(&event.message, 500))) } }
        }
    }
}
