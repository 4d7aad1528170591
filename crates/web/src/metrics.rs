//! The status as Prometheus and a health check read it.

use std::sync::Arc;

use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use pinard_types::{
    Control, NeedKind, RunState,
    action::{Action, GetOverview, Overview},
};
use prometheus::{GaugeVec, Opts, Registry, TextEncoder};
use serde_json::json;

use crate::dashboard::ask;

const STATES: [RunState; 5] =
    [RunState::Running, RunState::Waiting, RunState::Failed, RunState::Completed, RunState::Stopped];

/// It needs no token, so it names nothing. A problem is no 503, since a restart does not fix the forge's outage.
pub async fn health(State(control): State<Arc<dyn Control>>) -> Response {
    let (code, status) = match control.problems().await {
        Ok(problems) if problems.is_empty() => (StatusCode::OK, "ok"),
        Ok(_) => (StatusCode::OK, "degraded"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "failing"),
    };
    (code, Json(json!({"status": status}))).into_response()
}

pub async fn scrape(State(control): State<Arc<dyn Control>>) -> Response {
    let overview = match ask(&control, Action::GetOverview(GetOverview::default())).await {
        Ok(overview) => overview,
        Err(error) => return (StatusCode::SERVICE_UNAVAILABLE, error.to_string()).into_response(),
    };
    match exposition(&overview) {
        Ok(text) => ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

/// Each scrape has a registry of its own, so a vigne that is gone leaves no series behind.
fn exposition(Overview { status, totals, .. }: &Overview) -> prometheus::Result<String> {
    let registry = Registry::new();
    let gauge = |name: &str, help: &str, labels: &[&str]| {
        let gauge = GaugeVec::new(Opts::new(name, help).namespace("pinard"), labels)?;
        registry.register(Box::new(gauge.clone())).map(|()| gauge)
    };
    let runs = gauge("runs", "Runs on record, by vigne and state.", &["vigne", "state"])?;
    let tokens = gauge("run_tokens", "Tokens spent by the runs on record.", &["vigne"])?;
    let cost = gauge("run_cost_dollars", "What those of them have cost whose model has a price.", &["vigne"])?;
    let unpriced = gauge("run_unpriced_tokens", "Those of them whose model has no price.", &["vigne"])?;
    for sum in totals {
        for state in STATES {
            runs.with_label_values(&[&sum.project, state.as_str()]).add(if sum.state == state {
                sum.runs as f64
            } else {
                0.0
            });
        }
        tokens.with_label_values(&[&sum.project]).add(sum.tokens as f64);
        cost.with_label_values(&[&sum.project]).add(sum.cost.usd.into());
        unpriced.with_label_values(&[&sum.project]).add(sum.cost.unpriced_tokens as f64);
    }
    let needs = gauge("needs_person", "What waits for a person, by kind.", &["kind"])?;
    for kind in NeedKind::ALL {
        needs
            .with_label_values(&[kind.name()])
            .set(status.needs.iter().filter(|need| need.kind == kind).count() as f64);
    }
    let polled_at = status.polled_at.map(|at| at.as_second() as f64);
    for (name, help, value) in [
        ("issues_waiting", "Assigned issues that have no run yet.", Some(status.issues.len() as f64)),
        ("workers", "Live workers on other machines.", Some(status.workers.len() as f64)),
        ("paused", "1 while the vignoble is paused.", Some(f64::from(status.paused))),
        ("tokens_today", "Tokens spent since midnight UTC.", Some(status.tokens_today as f64)),
        ("tokens_per_day_limit", "The limit on the tokens of a day.", status.tokens_per_day.map(|most| most as f64)),
        ("cost_today_dollars", "What today's priced tokens have cost.", Some(status.cost_today.usd.into())),
        (
            "unpriced_tokens_today",
            "Today's tokens whose model has no price.",
            Some(status.cost_today.unpriced_tokens as f64),
        ),
        ("cost_per_day_limit_dollars", "The limit on the cost of a day.", status.cost_per_day.map(f64::from)),
        ("last_poll_timestamp_seconds", "When the last whole poll of the forge began.", polled_at),
    ] {
        if let Some(value) = value {
            gauge(name, help, &[])?.with_label_values::<&str>(&[]).set(value);
        }
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}
