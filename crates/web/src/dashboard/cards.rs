//! A card for each thing that needs a person.

use std::hash::{DefaultHasher, Hash, Hasher};

use maud::{Markup, html};
use pinard_types::{Gate, NeedKind, NeedStatus, RunStatus, Status};

use super::parts::{clip, outward, prose};

pub fn card(need: &NeedStatus, status: &Status) -> Markup {
    let NeedStatus { kind, message, title, project, run, issue, mr, url } = need;
    let place = project.as_ref().zip(*issue).map(|(project, iid)| format!("{project}#{iid}"));
    let id = run
        .as_ref()
        .map(|run| format!("need-{run}"))
        .or(place.as_ref().map(|it| format!("issue-{}", it.replace('#', "-"))));
    let live = status.runs.iter().find(|it| Some(&it.id) == run.as_ref());
    let title = title.as_deref().filter(|title| !title.trim().is_empty()).or(run.as_ref().map(|run| run.as_str()));
    let link = match kind {
        NeedKind::Question => "Answer on the issue".into(),
        NeedKind::Issue => format!("Open #{}", issue.unwrap_or_default()),
        _ => format!("Open !{}", mr.unwrap_or_default()),
    };
    html! {
        article id=[id] class=(format!("need {}", kind.name())) {
            span.kind { (label(*kind)) }
            div.body {
                @if let Some(title) = title {
                    h3 {
                        a.title href=[run.as_ref().map(|run| format!("/runs/{run}"))] { (clip(title, 200)) }
                        span.muted { @if let Some(name) = run.as_ref().map(ToString::to_string).or(place) { " " (name) } }
                    }
                }
                @if let Some((run, gate)) = live.and_then(|run| Some((run, run.gate.as_ref()?))) {
                    (question(*kind, run, gate))
                } @else {
                    p.asked { (prose(&clip(message, 20_000))) }
                }
                @if let (Some(run), None) = (run, live) {
                    form.controls {
                        input type="hidden" name="run" value=(run.as_str());
                        button data-action="dismiss_need" data-done=(format!("Dismissed {run}")) { "I have dealt with it" }
                    }
                }
            }
            @if url.is_some() { (outward(url.as_deref(), link)) }
        }
    }
}

fn label(kind: NeedKind) -> &'static str {
    match kind {
        NeedKind::Problem => "Problem",
        NeedKind::Provider => "Provider",
        NeedKind::RedTarget => "Red target",
        NeedKind::Budget => "Budget",
        NeedKind::Failure => "Failed",
        NeedKind::Gate => "Gate",
        NeedKind::Breaker => "Breaker",
        NeedKind::Question => "Question",
        NeedKind::Review => "Review",
        NeedKind::Issue => "Owner gate",
    }
}

fn question(kind: NeedKind, run: &RunStatus, gate: &Gate) -> Markup {
    let asked = fingerprint(run);
    html! {
        // With an id of its own, what was typed for one question is not carried over to the next.
        form id=(format!("gate-{}-{asked}", run.id)) {
            p.asked {
                @if let Some(title) = &gate.title { strong { (title) } "\n" }
                (prose(&clip(&gate.question, 20_000)))
            }
            input type="hidden" name="run" value=(run.id.as_str());
            input type="hidden" name="gate" value=(asked);
            div.controls {
                @if kind == NeedKind::Gate {
                    textarea name="response" rows="1" placeholder="Response (optional)" aria-label="Response" {}
                }
                @for (index, option) in gate.options.iter().enumerate() {
                    button.primary[index == 0] data-action="answer_breakpoint" name="option" value=(option)
                        data-done=(format!("Answered {}: {option}", run.id)) { (option) }
                }
            }
        }
    }
}

/// Tells one gate from another, also if they ask the same.
pub fn fingerprint(run: &RunStatus) -> String {
    let mut hasher = DefaultHasher::new();
    (&run.gate_id, run.gate.as_ref().map(|gate| (&gate.title, &gate.question, &gate.options))).hash(&mut hasher);
    format!("{:x}", hasher.finish())
}
