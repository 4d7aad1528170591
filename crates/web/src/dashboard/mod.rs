//! The dashboard. A static page holds the token, asks for the views that are rendered here, and keeps them fresh.

mod cards;
mod chart;
mod diff;
mod login_codes;
pub mod needs;
mod overview;
mod parts;
mod query;
mod run;
mod runs;
mod transcript;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::header,
    response::Response,
    routing::{get, post},
};
use jiff::Timestamp;
pub use login_codes::LoginCodes;
use pinard_types::{
    ActionError, Control, RunId,
    action::{
        Action, Diff, DiffRun, Events, GetEvents, GetSpending, Inspect, Inspected, ReadTranscript, Role, Spending,
        TranscriptPage,
    },
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::api::answer;

type Daemon = Arc<dyn Control>;

/// All that the dashboard's token can do. It cannot start a run.
const ACTIONS: [&str; 6] = ["answer_breakpoint", "kill_worker", "pause", "resume", "send_message", "interrupt_worker"];

const PAGE: &str = include_str!("../../assets/index.html");
const ASSETS: [(&str, &str, &str); 7] = [
    ("/", "text/html", PAGE),
    ("/runs/{id}", "text/html", PAGE),
    ("/assets/style.css", "text/css", include_str!("../../assets/style.css")),
    ("/assets/main.js", "text/javascript", include_str!("../../assets/main.js")),
    ("/assets/daemon.js", "text/javascript", include_str!("../../assets/daemon.js")),
    ("/assets/render.js", "text/javascript", include_str!("../../assets/render.js")),
    ("/assets/grapes.svg", "image/svg+xml", include_str!("../../assets/grapes.svg")),
];

/// The routes that are the same for every vignoble, and so need no token.
pub fn assets() -> Router<Daemon> {
    ASSETS.into_iter().fold(Router::new(), |routes, (path, kind, text)| {
        let response = ([(header::CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text);
        routes.route(path, get(move || std::future::ready(response.clone())))
    })
}

/// The routes behind the token. A view answers `{html}`.
pub fn views() -> Router<Daemon> {
    Router::new()
        .route("/view/", get(show_overview))
        .route("/view/runs/{id}", get(show_run))
        .route("/view/runs/{id}/transcript", get(show_transcript))
        .route("/view/runs/{id}/diff", get(show_diff))
        .route("/act/{name}", post(act))
}

async fn ask<T: DeserializeOwned>(daemon: &Daemon, action: Action) -> Result<T, ActionError> {
    serde_json::from_value(daemon.act(action).await?).map_err(|error| ActionError::Failed(error.to_string()))
}

async fn respond(work: impl Future<Output = Result<Value, ActionError>>) -> Response {
    answer(work.await)
}

async fn show_overview(State(daemon): State<Daemon>, Query(query): Query<query::OverviewQuery>) -> Response {
    respond(async {
        let status = daemon.status().await?;
        let Spending { mut days } = ask(&daemon, Action::GetSpending(GetSpending::default())).await?;
        for day in days.iter_mut().filter(|day| day.conductor > 0) {
            // No vigne's name has a space.
            day.by_vigne.insert("the conductor".into(), day.conductor);
        }
        let Events { events } = ask(&daemon, Action::GetEvents(GetEvents { run: None, limit: Some(6) })).await?;
        Ok(json!({"html": overview::page(&status, &days, &events, &query, Timestamp::now()).into_string()}))
    })
    .await
}

async fn show_run(State(daemon): State<Daemon>, Path(id): Path<RunId>, Query(query): Query<run::RunQuery>) -> Response {
    respond(async {
        let status = daemon.status().await?;
        let run: Inspected = ask(&daemon, Action::Inspect(Inspect { run: id.clone() })).await?;
        let Events { events } = ask(&daemon, Action::GetEvents(GetEvents { run: Some(id), limit: Some(100) })).await?;
        Ok(json!({"html": run::page(&status, &run, &events, query.tab, Timestamp::now()).into_string()}))
    })
    .await
}

#[derive(Deserialize)]
struct Position {
    /// The `cursor` of the answer before.
    after: Option<String>,
}

async fn show_transcript(State(daemon): State<Daemon>, Path(run): Path<RunId>, Query(at): Query<Position>) -> Response {
    respond(async {
        let (after, last): (_, transcript::StepAttempt) = match &at.after {
            Some(after) => serde_json::from_str(after).map_err(|error| ActionError::Invalid(error.to_string()))?,
            None => Default::default(),
        };
        let page: TranscriptPage =
            ask(&daemon, Action::ReadTranscript(ReadTranscript { run: run.clone(), after })).await?;
        let steps = if page.lines.is_empty() {
            vec![]
        } else {
            ask::<Inspected>(&daemon, Action::Inspect(Inspect { run })).await?.steps
        };
        let (html, last) = transcript::lines(&page.lines, &steps, last);
        Ok(json!({"html": html.into_string(), "cursor": json!([page.cursor, last]).to_string()}))
    })
    .await
}

async fn show_diff(State(daemon): State<Daemon>, Path(run): Path<RunId>) -> Response {
    respond(async {
        let diff: Diff = ask(&daemon, Action::DiffRun(DiffRun { run })).await?;
        Ok(json!({"html": diff::files(&diff).into_string()}))
    })
    .await
}

async fn act(State(daemon): State<Daemon>, Path(name): Path<String>, Json(mut args): Json<Value>) -> Response {
    respond(async move {
        if !ACTIONS.contains(&name.as_str()) {
            return Err(ActionError::Refused(format!("the dashboard can only call: {}", ACTIONS.join(", "))));
        }
        let seen = args.as_object_mut().and_then(|args| args.remove("gate"));
        let mut action = Action::parse(Role::Operator, &name, args)?;
        if let Action::Answer(answer) = &mut action {
            // A page can be seconds old, and its yes is not meant for the next question.
            let run: Inspected = ask(&daemon, Action::Inspect(Inspect { run: answer.run.clone() })).await?;
            if run.status.gate.is_none() || seen != Some(json!(cards::fingerprint(&run.status))) {
                return Err(ActionError::Refused("the run asks something else by now; read its question again".into()));
            }
            answer.gate_id = run.status.gate_id;
        }
        daemon.act(action).await
    })
    .await
}
