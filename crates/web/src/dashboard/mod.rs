//! The dashboard. A static page holds the token, asks for the views that are rendered here, and keeps them fresh.

mod cards;
mod chart;
mod diff;
mod login_codes;

mod overview;
mod parts;
mod query;
mod report;
mod run;
mod runs;
mod timeline;
mod transcript;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::header,
    response::Response,
    routing::{get, post},
};
pub use login_codes::LoginCodes;
use maud::Markup;
use pinard_types::{
    ActionError, Control, RunId,
    action::{
        Action, Diff, DiffRun, Events, GetEvents, GetOverview, GetReport, Inspect, Inspected, Overview, ReadTranscript,
        Role, TranscriptPage,
    },
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::api::answer;

type Daemon = Arc<dyn Control>;

/// All that the dashboard's token can do. It cannot start a run.
const ACTIONS: [&str; 7] =
    ["dismiss_need", "answer_breakpoint", "kill_worker", "pause", "resume", "send_message", "interrupt_worker"];

const PAGE: &str = include_str!("../../assets/index.html");
const ASSETS: [(&str, &str, &str); 10] = [
    ("/report", "text/html", PAGE),
    ("/assets/clicks.js", "text/javascript", include_str!("../../assets/clicks.js")),
    ("/assets/drafts.js", "text/javascript", include_str!("../../assets/drafts.js")),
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
pub fn routes() -> Router<Daemon> {
    Router::new()
        .route("/view/", get(show_overview))
        .route("/view/runs/{id}", get(show_run))
        .route("/view/runs/{id}/transcript", get(show_transcript))
        .route("/view/runs/{id}/diff", get(show_diff))
        .route("/view/report", get(show_report))
        .route("/view/report/figures", get(show_figures))
        .route("/act/{name}", post(act))
}

pub async fn ask<T: DeserializeOwned>(daemon: &Daemon, action: Action) -> Result<T, ActionError> {
    serde_json::from_value(daemon.act(action).await?).map_err(|error| ActionError::Failed(error.to_string()))
}

async fn respond(work: impl Future<Output = Result<Value, ActionError>>) -> Response {
    answer(work.await)
}

async fn overview(daemon: &Daemon, filter: &str, skip: usize, take: usize) -> Result<Overview, ActionError> {
    ask(daemon, Action::GetOverview(GetOverview { filter: filter.into(), skip, take })).await
}

fn html(markup: Markup) -> Result<Value, ActionError> {
    Ok(json!({"html": markup.into_string()}))
}

async fn show_overview(State(daemon): State<Daemon>, Query(query): Query<query::OverviewQuery>) -> Response {
    respond(async {
        let mut shown = overview(&daemon, &query.q, 0, runs::PAGE).await?;
        let skip = runs::Paging::of(&shown, &query).ended_before();
        if skip > 0 {
            shown = overview(&daemon, &query.q, skip, runs::PAGE).await?;
        }
        for day in shown.days.iter_mut().filter(|day| day.conductor > 0) {
            // No vigne's name has a space.
            day.by_vigne.insert("the conductor".into(), day.conductor);
        }
        let Events { events } = ask(&daemon, Action::GetEvents(GetEvents { run: None, limit: Some(6) })).await?;
        html(overview::page(&shown, &events, &query))
    })
    .await
}

async fn show_report(State(daemon): State<Daemon>, Query(query): Query<report::ReportQuery>) -> Response {
    respond(async { html(report::page(&overview(&daemon, "", 0, 0).await?.status, query)) }).await
}

async fn show_figures(State(daemon): State<Daemon>, Query(query): Query<report::ReportQuery>) -> Response {
    respond(async {
        html(report::figures(&ask(&daemon, Action::GetReport(GetReport { since: Some(query.since()) })).await?))
    })
    .await
}

async fn show_run(
    State(daemon): State<Daemon>,
    Path(id): Path<String>,
    Query(query): Query<run::RunQuery>,
) -> Response {
    respond(async {
        let status = overview(&daemon, "", 0, 0).await?.status;
        let Ok(run) = id.parse::<RunId>() else { return html(run::unknown(&status, &id)) };
        let asked = Inspect { run: run.clone(), before: query.before, output: query.tab == run::Tab::Timeline };
        let inspected: Inspected = match ask(&daemon, Action::Inspect(asked)).await {
            Err(ActionError::Invalid(_)) => return html(run::unknown(&status, &id)),
            inspected => inspected?,
        };
        let Events { events } = ask(&daemon, Action::GetEvents(GetEvents { run: Some(run), limit: Some(500) })).await?;
        html(run::page(&status, &inspected, &events, &query))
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
            ask::<Inspected>(&daemon, Action::Inspect(Inspect::latest(run))).await?.steps
        };
        let (html, last) = transcript::lines(&page.lines, &steps, last);
        Ok(json!({"html": html.into_string(), "cursor": json!([page.cursor, last]).to_string()}))
    })
    .await
}

async fn show_diff(
    State(daemon): State<Daemon>,
    Path(run): Path<RunId>,
    Query(query): Query<run::RunQuery>,
) -> Response {
    respond(async {
        let asked = DiffRun { run, path: query.file, offset: query.offset };
        html(diff::files(&asked, &ask::<Diff>(&daemon, Action::DiffRun(asked.clone())).await?))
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
            let Inspected { status: run, last_answer, .. } =
                ask(&daemon, Action::Inspect(Inspect::latest(answer.run.clone()))).await?;
            if run.gate.is_none() || seen != Some(json!(cards::fingerprint(&run))) {
                let last = last_answer.map(|words| format!(" ({words})")).unwrap_or_default();
                return Err(ActionError::Refused(format!("that question of {} is no longer open{last}", run.id)));
            }
            answer.gate_id = run.gate_id;
        }
        daemon.act(action).await
    })
    .await
}
