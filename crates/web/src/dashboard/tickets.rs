//! Tickets that a browser exchanges for the dashboard's token, once.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use parking_lot::{Mutex, MutexGuard};
use pinard_types::ActionError;

use super::Daemon;
use crate::{address::new_secret, api::answer, guard};

const LIFE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Tickets {
    token: String,
    issued: Arc<Mutex<Vec<(String, Instant)>>>,
}

impl Tickets {
    pub fn new(token: &str) -> Self {
        Self { token: token.into(), issued: Arc::default() }
    }

    /// The route that belongs behind the control secret.
    pub fn issuing(&self) -> Router<Daemon> {
        Router::new().route("/api/v1/tickets", post(issue)).with_state(self.clone())
    }

    /// The route that takes a ticket in place of a token.
    pub fn redeeming(&self) -> Router<Daemon> {
        Router::new().route("/sign-in", post(redeem)).with_state(self.clone())
    }

    fn valid(&self) -> MutexGuard<'_, Vec<(String, Instant)>> {
        let mut issued = self.issued.lock();
        issued.retain(|(_, at)| at.elapsed() < LIFE);
        issued
    }
}

async fn issue(State(tickets): State<Tickets>) -> Response {
    let ticket = new_secret().map_err(|error| ActionError::Failed(error.to_string()));
    answer(ticket.inspect(|ticket| tickets.valid().push((ticket.clone(), Instant::now()))))
}

async fn redeem(State(tickets): State<Tickets>, headers: HeaderMap) -> Response {
    let mut valid = tickets.valid();
    let Some(found) = valid.iter().position(|(ticket, _)| guard::bears(&headers, ticket)) else {
        return guard::refuse(StatusCode::UNAUTHORIZED, "the link is used up; `aoc dashboard` gives a new one");
    };
    valid.swap_remove(found);
    Json(tickets.token.clone()).into_response()
}
