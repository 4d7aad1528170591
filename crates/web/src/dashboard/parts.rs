//! The small pieces that several views show.

use jiff::Timestamp;
use maud::{Markup, Render, html};
use pinard_types::{Event, EventKind, NeedKind, RunStatus, Status};
use url::Url;

/// The bar at the top, and `content` under it.
pub fn frame(status: &Status, title: &str, content: Markup) -> Markup {
    html! {
        header #top data-title=(format!("{title} · Pinard")) {
            a.brand href="/" { img src="/assets/grapes.svg" alt="" width="26" height="26"; "Pinard" }
            span.vignoble { (status.vignoble) }
            nav #sections { a href="/" { "Runs" } a href="/report" { "Report" } }
            span.pulse {
                @match status.polled_at {
                    Some(at) => { "Polled " (ago(at)) }
                    None => { "Not polled yet" }
                }
            }
            span #only-looking .tag { "Read only" }
            form #pause {
                @if status.paused {
                    button.primary data-action="resume" data-done="Resumed" { "Resume" }
                } @else {
                    button data-action="pause" data-done="Paused" { "Pause" }
                }
            }
        }
        @if status.paused {
            p #paused .banner { strong { "Paused." } " No task starts and nothing is merged until you resume." }
        }
        main #content { (content) }
    }
}

/// A link out of the dashboard. With anything but an http(s) URL it is only its label.
pub fn outward(url: Option<&str>, label: impl Render) -> Markup {
    let url = url.and_then(|url| Url::parse(url).ok()).filter(|url| matches!(url.scheme(), "http" | "https"));
    html! {
        @match url {
            Some(url) => { a.outward href=(url.as_str()) target="_blank" rel="noreferrer" { (label) } }
            None => { span { (label) } }
        }
    }
}

/// Plain text, with what stands between backticks as code.
pub fn prose(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired {
            @for (index, piece) in text.split('`').enumerate() {
                @if index % 2 == 1 { code { (piece) } } @else { (piece) }
            }
        } @else { (text) }
    }
}

/// The start of a text.
pub fn clip(text: &str, bytes: usize) -> String {
    let start = &text[..text.floor_char_boundary(bytes)];
    if start.len() < text.len() { format!("{start}…") } else { text.into() }
}

/// The page's script words it as "5 min ago".
pub fn ago(at: Timestamp) -> Markup {
    html! { time.ago datetime=(format!("{at:.0}")) {} }
}

/// The page's script words it as a time on the reader's clock.
pub fn clock(at: Timestamp) -> Markup {
    html! { time datetime=(format!("{at:.0}")) {} }
}

/// 950, 12.3k, 4M.
pub fn amount(count: u64) -> String {
    let (unit, letter) = match count {
        0..1_000 => return count.to_string(),
        1_000..999_950 => (1e3, "k"),
        _ => (1e6, "M"),
    };
    format!("{}{letter}", format!("{:.1}", count as f64 / unit).trim_end_matches(".0"))
}

pub fn title(run: &RunStatus) -> &str {
    if run.title.trim().is_empty() { run.id.as_str() } else { &run.title }
}

pub fn run_link(run: &RunStatus) -> Markup {
    html! { a.title href=(format!("/runs/{}", run.id)) { (clip(title(run), 200)) } }
}

pub fn state(run: &RunStatus) -> Markup {
    html! { span class=(format!("pill {}", run.state.as_str())) { (run.state.as_str()) } }
}

/// What the run does, waits for, or ended with.
pub fn doing(run: &RunStatus) -> Markup {
    let text = match (&run.ending, &run.waiting_for, &run.step) {
        (Some(ending), ..) => format!("Ended: {ending}"),
        (None, Some(what), _) => format!("Waits for {what}"),
        (None, None, step) => step.clone().unwrap_or("Starting".into()),
    };
    prose(&clip(&text, 300))
}

pub fn merge_request(run: &RunStatus) -> Markup {
    html! {
        @if let Some(iid) = run.mr {
            span.mr {
                (outward(run.mr_url.as_deref(), format!("!{iid}")))
                @if let Some(state) = &run.mr_state {
                    span class=(format!("tag {state}")) { (state.replace("opened", "open")) }
                }
                @if let Some(pipeline) = run.pipeline.as_deref().filter(|it| *it != "none") {
                    span class=(format!("pipeline {pipeline}")) title="The pipeline" { (pipeline) }
                }
            }
        }
    }
}

/// How an event is coloured.
pub fn tone(event: &Event) -> &'static str {
    match event.kind.name().as_str() {
        name if name.ends_with("failed") || name == "circuit_breaker" => "failed",
        name if name.ends_with("passed") || name.ends_with("merged") => "done",
        _ if event.kind.needs_a_person() => "waiting",
        _ => "plain",
    }
}

/// A failure or a spent budget is logged again as its gate, with the same words.
pub fn without_echoes(events: &[Event]) -> Vec<&Event> {
    let mut events = Vec::from_iter(events);
    events.dedup_by(|gate, cause| {
        matches!(gate.kind, EventKind::Breakpoint { .. })
            && gate.need != Some(NeedKind::Gate)
            && (&gate.run, &gate.message) == (&cause.run, &cause.message)
    });
    events
}
