//! A card for each thing that needs a person.

use std::hash::{DefaultHasher, Hash, Hasher};

use maud::{Markup, html};
use pinard_types::{Gate, RunStatus};

use super::{
    needs::{Kind, Need, Subject},
    parts::{clip, outward, prose, run_link},
};

pub fn card(Need { kind, subject }: &Need) -> Markup {
    let (id, body) = match subject {
        Subject::Vignoble(text) => (None, html! { div.body { p { (prose(text)) } } }),
        Subject::Run(run) => (Some(format!("need-{}", run.id)), of_run(*kind, run)),
        Subject::Issue(issue) => (
            Some(format!("issue-{}-{}", issue.project, issue.iid)),
            html! {
                div.body {
                    h3 { (issue.title) }
                    p.muted { (issue.project) "#" (issue.iid) " waits for " (prose(&issue.waiting_for)) }
                }
                (outward(Some(&issue.url), format!("Open #{}", issue.iid)))
            },
        ),
    };
    html! {
        article id=[id] class=(format!("need {}", kind.name())) { span.kind { (label(*kind)) } (body) }
    }
}

fn label(kind: Kind) -> &'static str {
    match kind {
        Kind::Problem => "Problem",
        Kind::Budget => "Budget",
        Kind::Failure => "Failed",
        Kind::Gate => "Gate",
        Kind::Breaker => "Breaker",
        Kind::Question => "Question",
        Kind::Review => "Review",
        Kind::Issue => "Owner gate",
    }
}

fn of_run(kind: Kind, run: &RunStatus) -> Markup {
    let mr = run.mr.unwrap_or_default();
    html! {
        div.body {
            h3 { (run_link(run)) }
            @if let Some(gate) = &run.gate {
                (question(kind, run, gate))
            } @else if kind == Kind::Breaker {
                p.muted { "The pipeline of !" (mr) " kept failing, so " (run.id.as_str()) " was stopped." }
            } @else {
                p.muted { (run.id.as_str()) " waits for " (prose(run.waiting_for.as_deref().unwrap_or("a person"))) }
            }
        }
        @if kind == Kind::Question {
            (outward(run.issue_url.as_deref(), "Answer on the issue"))
        } @else if matches!(kind, Kind::Review | Kind::Breaker) {
            (outward(run.mr_url.as_deref(), format!("Open !{mr}")))
        }
    }
}

fn question(kind: Kind, run: &RunStatus, gate: &Gate) -> Markup {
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
                @if kind == Kind::Gate {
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
