//! The page of one run.

use jiff::Timestamp;
use maud::{Markup, html};
use pinard_types::{
    Event, RunState, RunStatus, Status,
    action::{Inspected, StepInfo},
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    cards::card,
    needs,
    parts::{ago, amount, clip, clock, doing, frame, merge_request, outward, prose, state, title, tone},
};

/// What the address asks for.
#[derive(Deserialize)]
pub struct RunQuery {
    #[serde(default)]
    pub tab: Tab,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tab {
    #[default]
    Timeline,
    Transcript,
    Diff,
}

pub fn page(status: &Status, inspected: &Inspected, events: &[Event], tab: Tab, now: Timestamp) -> Markup {
    let Inspected { status: run, steps } = inspected;
    let tabs = [(Tab::Timeline, "Timeline"), (Tab::Transcript, "Transcript"), (Tab::Diff, "Diff")];
    let content = html! {
        div.single id=(format!("page-{}", run.id)) {
            (heading(run))
            @if let Some(need) = needs::of_run(run, status, now) { div #need .panel { (card(&need)) } }
            @if !run.refused_hosts.is_empty() {
                p #refused .panel {
                    "The sandbox refused hosts to this run. To allow those that you trust: "
                    code { (pinard_types::allow_command(&run.project, &run.refused_hosts)) }
                }
            }
            nav #tabs {
                @for (this, name) in tabs {
                    a href=(format!("/runs/{}?tab={}", run.id, name.to_lowercase()))
                        aria-current=[(this == tab).then_some("page")] { (name) }
                }
            }
            // The script fills an element with a `data-source`, and does so again when its `data-version` changes.
            @match tab {
                Tab::Timeline => { (timeline(steps, events)) }
                Tab::Transcript => {
                    div #transcript .panel data-source=(format!("/view/runs/{}/transcript", run.id))
                        data-empty="No agent has worked on this run yet." {}
                }
                Tab::Diff => {
                    @let last = steps.iter().filter_map(|step| step.finished_at).max().unwrap_or(run.started_at);
                    div #diff data-source=(format!("/view/runs/{}/diff", run.id)) data-version=(last.to_string()) {}
                }
            }
            @if run.ending.is_none() && tab != Tab::Diff { (steering(run)) }
        }
    };
    frame(status, run.id.as_str(), content)
}

fn heading(run: &RunStatus) -> Markup {
    let warning = format!("Stop {}? It cannot be resumed. Work that it has not pushed is kept in the mirror.", run.id);
    html! {
        div #summary {
            p.crumbs { a href="/" { "Runs" } " / " (run.parcelle) " / " (run.id.as_str()) }
            div.heading {
                h1 { (clip(title(run), 300)) }
                @if run.ending.is_none() {
                    form {
                        input type="hidden" name="run" value=(run.id.as_str());
                        button.danger data-action="kill_worker" data-confirm=(warning) data-done="Stopping the run" { "Stop run" }
                    }
                }
            }
            p.doing { (state(run)) span { (doing(run)) } }
            dl.panel.facts {
                div {
                    dt { "Issue" }
                    dd {
                        @if let Some(iid) = run.issue {
                            (outward(run.issue_url.as_deref(), format!("{}#{iid}", run.project)))
                        } @else { "None" }
                    }
                }
                div { dt { "Merge request" } dd { @if run.mr.is_some() { (merge_request(run)) } @else { "None" } } }
                div { dt { "Branch" } dd { code { (run.branch) } } }
                div { dt { "Process" } dd { (run.process) } }
                @if let Some(worker) = &run.worker { div { dt { "Worker" } dd { (clip(worker, 60)) } } }
                div { dt { "Tokens" } dd { (amount(run.tokens)) } }
                div { dt { "Started" } dd { (ago(run.started_at)) } }
            }
        }
    }
}

/// The run's steps and its events, in the order in which they happened.
fn timeline(steps: &[StepInfo], events: &[Event]) -> Markup {
    let of_steps = steps.iter().map(|it| (it.started_at, step(it)));
    let mut entries: Vec<_> = of_steps.chain(events.iter().map(|it| (it.timestamp, event(it)))).collect();
    entries.sort_by_key(|(at, _)| *at);
    html! {
        ol #timeline .panel data-empty="The run has taken no step yet." { @for (_, entry) in entries { (entry) } }
    }
}

fn step(step: &StepInfo) -> Markup {
    let took = step.finished_at.map(|end| duration(end.duration_since(step.started_at).as_secs_f64()));
    let notes = [
        (step.state != "done").then(|| step.state.clone()),
        (step.attempts > 1).then(|| format!("{} attempts", step.attempts)),
        (step.tokens > 0).then(|| format!("{} tokens", amount(step.tokens))),
        took,
    ];
    let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    let line = html! { strong { (step.title) } span.tag { (step.kind) } span.muted { (notes) } };
    html! {
        li id=(format!("step-{}", step.number)) class=(step.state) {
            (clock(step.started_at))
            @if let Some(result) = &step.result {
                details open[step.state == "failed"] { summary.line { (line) } pre { (readable(result)) } }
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

fn readable(result: &str) -> String {
    serde_json::from_str::<Value>(result).map_or_else(|_| result.into(), |json| format!("{json:#}"))
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..60.0 => format!("{seconds:.1} s"),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

fn steering(run: &RunStatus) -> Markup {
    html! {
        form #steering .controls {
            input type="hidden" name="run" value=(run.id.as_str());
            textarea name="message" rows="1" required placeholder="Tell the agent something" aria-label="Message" {}
            button data-action="send_message" data-done="The agent gets it before its next turn" { "Send" }
            @if run.state == RunState::Running {
                button data-action="interrupt_worker" formnovalidate data-done="The task starts again"
                    title="End the task in hand, and start it again with this message" { "Interrupt" }
            }
        }
    }
}
