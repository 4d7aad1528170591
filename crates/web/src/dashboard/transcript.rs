//! What a run's agents were told, said and did.

use maud::{Markup, html};
use pinard_types::{
    TranscriptEntry,
    action::{StepInfo, TranscriptLine},
    text::{bounded, field},
};
use serde_json::Value;

use super::parts::{clip, clock, prose};

const LONGEST_TEXT: usize = 30_000;

/// The step and the attempt of a line.
pub type StepAttempt = Option<(u64, u32)>;

/// The lines that follow one at `last`, with a heading wherever the place changes, and the place of the last of them.
pub fn lines(lines: &[TranscriptLine], steps: &[StepInfo], mut last: StepAttempt) -> (Markup, StepAttempt) {
    let markup = html! {
        @for line in lines {
            @let place = (line.step, line.attempt);
            @if last.replace(place) != Some(place) {
                @let step = steps.iter().find(|step| step.number == line.step);
                h3 {
                    (step.map_or_else(|| format!("Step {}", line.step), |step| step.title.clone()))
                    span.muted { @if line.attempt > 1 { "attempt " (line.attempt) " · " } (clock(line.at)) }
                }
            }
            (entry(&line.entry))
        }
    };
    (markup, last)
}

fn entry(entry: &TranscriptEntry) -> Markup {
    match entry {
        TranscriptEntry::Prompt { text } => folded("prompt", "Prompt", text, text),
        TranscriptEntry::Said { text } => html! { p.said { (prose(&bounded(text, LONGEST_TEXT))) } },
        TranscriptEntry::ToolCall { name, args } => {
            let gist = ["command", "path", "summary"].iter().find_map(|key| args[*key].as_str());
            folded("call", name, &gist.map_or_else(|| args.to_string(), str::to_owned), &arguments(args))
        }
        TranscriptEntry::ToolResult { text, is_error: true, .. } => folded("result error", "↳ error", text, text),
        TranscriptEntry::ToolResult { text, .. } => folded("result", "↳ result", text, text),
        TranscriptEntry::Notice { text } => html! { p.notice { (text) } },
        TranscriptEntry::Spent { .. } => html! {},
    }
}

fn folded(class: &str, label: &str, gist: &str, text: &str) -> Markup {
    html! {
        details class=(class) {
            summary { strong { (label) } span { (clip(gist, 200)) } }
            div.output { pre { (bounded(text, LONGEST_TEXT)) } }
        }
    }
}

fn arguments(args: &Value) -> String {
    let Some(args) = args.as_object() else { return format!("{args:#}") };

    args.iter().map(|(name, value)| field(name, value)).collect::<Vec<_>>().join("\n")
}
