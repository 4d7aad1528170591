//! The page of one run.

use maud::{Markup, html};
use pinard_types::{Event, RunState, RunStatus, Status, action::Inspected};
use serde::Deserialize;

use super::{
    cards::card,
    diff,
    parts::{ago, amount, clip, doing, frame, merge_request, outward, state, title},
    timeline,
};

/// What the address asks for.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RunQuery {
    pub tab: Tab,
    /// The timeline ends before this step.
    pub before: Option<u64>,
    /// The one file of the diff to show, from that line on.
    pub file: Option<String>,
    pub offset: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tab {
    #[default]
    Timeline,
    Transcript,
    Diff,
}

pub fn page(status: &Status, inspected: &Inspected, events: &[Event], query: &RunQuery) -> Markup {
    let (Inspected { status: run, steps, .. }, tab) = (inspected, query.tab);
    let at_work =
        steps.iter().rfind(|step| run.state == RunState::Running && step.kind == "agent" && step.state == "pending");
    let need = status.needs.iter().find(|need| need.run.as_ref() == Some(&run.id));
    let tabs = [(Tab::Timeline, "Timeline"), (Tab::Transcript, "Transcript"), (Tab::Diff, "Diff")];
    let content = html! {
        div.single id=(format!("page-{}", run.id)) {
            (heading(run))
            @if let Some(need) = need { div #need .panel { (card(need, status)) } }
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
                Tab::Timeline => { (timeline::list(inspected, events, query.before)) }
                Tab::Transcript => {
                    div #transcript .panel data-source=(format!("/view/runs/{}/transcript", run.id))
                        data-empty="No agent has worked on this run yet." {}
                    nav #jumps {
                        button type="button" data-jump="start" { "↑ Start" }
                        button type="button" data-jump="end" { "↓ End" }
                    }
                }
                Tab::Diff => {
                    @let last = steps.iter().filter_map(|step| step.finished_at).max().unwrap_or(run.started_at);
                    @let part = diff::part(query.file.as_deref(), query.offset);
                    @if let Some(step) = at_work {
                        p #editing .banner.panel {
                            "An agent is at work on “" (step.title) "”. What it changes shows here when that step ends, and in the "
                            a href=(format!("/runs/{}?tab=transcript", run.id)) { "transcript" } " as it happens."
                        }
                    }
                    div #diff data-source=(format!("/view/runs/{}/diff?{part}", run.id)) data-version=(format!("{last} {part}"))
                        data-empty=[at_work.is_none().then_some("No change is on record.")] {}
                }
            }
            @if run.ending.is_none() { (steering(run, at_work.is_some())) }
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
                div { dt { "Cost" } dd { (run.cost) } }
                div { dt { "Started" } dd { (ago(run.started_at)) } }
            }
        }
    }
}

fn steering(run: &RunStatus, has_an_agent: bool) -> Markup {
    let (hint, done) = if has_an_agent {
        ("Tell the agent something", "Each agent at work gets it before it finishes")
    } else {
        ("Leave a message for the next agent", "No agent is at work, so it is kept for the next one")
    };
    html! {
        form #steering .controls {
            input type="hidden" name="run" value=(run.id.as_str());
            textarea name="message" rows="1" required placeholder=(hint) aria-label="Message" {}
            button data-action="send_message" data-done=(done) { "Send" }
            @if run.state == RunState::Running {
                button data-action="interrupt_worker" formnovalidate data-done="The task starts again"
                    title="End the task in hand, and start it again with this message" { "Interrupt" }
            }
        }
    }
}

/// The page for an id that no run has.
pub fn unknown(status: &Status, id: &str) -> Markup {
    let content = html! { p #unknown .panel.empty { "There is no run " code { (clip(id, 100)) } ". " a href="/" { "See all runs" } } };
    frame(status, "No such run", content)
}
