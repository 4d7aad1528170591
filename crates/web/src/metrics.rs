//! The status as Prometheus and a health check read it.

use std::{collections::BTreeMap, fmt::Display, sync::Arc};

use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use jiff::Timestamp;
use pinard_types::{Control, RunState, RunStatus, Status};
use serde_json::json;

use crate::dashboard::needs;

const STATES: [RunState; 5] =
    [RunState::Running, RunState::Waiting, RunState::Failed, RunState::Completed, RunState::Stopped];

/// It needs no token, so it names nothing. A problem is no 503, since a restart does not fix GitLab's outage.
pub async fn health(State(control): State<Arc<dyn Control>>) -> Response {
    let (code, status) = match control.status().await {
        Ok(status) if status.problems.is_empty() => (StatusCode::OK, "ok"),
        Ok(_) => (StatusCode::OK, "degraded"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "failing"),
    };
    (code, Json(json!({"status": status}))).into_response()
}

pub async fn scrape(State(control): State<Arc<dyn Control>>) -> Response {
    match control.status().await {
        Ok(status) => {
            let kind = [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
            (kind, exposition(&status, Timestamp::now())).into_response()
        }
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, error.to_string()).into_response(),
    }
}

fn exposition(status: &Status, now: Timestamp) -> String {
    let mut vignes = BTreeMap::<_, Vec<&RunStatus>>::new();
    for run in &status.runs {
        vignes.entry(format!("vigne=\"{}\"", escape(&run.project))).or_default().push(run);
    }
    let runs = vignes.iter().flat_map(|(vigne, runs)| {
        let count = |state| runs.iter().filter(|run| run.state == state).count();
        STATES.map(|state| (format!("{{{vigne},state=\"{}\"}}", state.as_str()), count(state)))
    });
    let tokens =
        vignes.iter().map(|(vigne, runs)| (format!("{{{vigne}}}"), runs.iter().map(|run| run.tokens).sum::<u64>()));
    let all = needs::of(status, now);
    let needs = needs::Kind::ALL
        .map(|kind| (format!("{{kind=\"{}\"}}", kind.name()), all.iter().filter(|need| need.kind == kind).count()));
    [
        gauge("runs", "Runs on record, by vigne and state.", runs),
        gauge("run_tokens", "Tokens spent by the runs on record.", tokens),
        gauge("needs_person", "What waits for a person, by kind.", needs),
        single("issues_waiting", "Assigned issues that have no run yet.", Some(status.issues.len())),
        single("workers", "Live workers on other machines.", Some(status.workers.len())),
        single("paused", "1 while the vignoble is paused.", Some(u8::from(status.paused))),
        single("tokens_today", "Tokens spent since midnight UTC.", Some(status.tokens_today)),
        single("tokens_per_day_limit", "The limit on the tokens of a day.", status.tokens_per_day),
        single(
            "last_poll_timestamp_seconds",
            "When the last whole poll of GitLab began.",
            status.polled_at.map(Timestamp::as_second),
        ),
    ]
    .concat()
}

fn single(name: &str, help: &str, value: Option<impl Display>) -> String {
    gauge(name, help, value.map(|value| (String::new(), value)))
}

fn gauge<T: Display>(name: &str, help: &str, samples: impl IntoIterator<Item = (String, T)>) -> String {
    let head = format!("# HELP pinard_{name} {help}\n# TYPE pinard_{name} gauge\n");
    samples.into_iter().fold(head, |text, (labels, value)| text + &format!("pinard_{name}{labels} {value}\n"))
}

fn escape(label: &str) -> String {
    label.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}
