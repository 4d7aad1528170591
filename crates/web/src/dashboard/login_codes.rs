//! Login codes that a browser exchanges for the dashboard's token, once.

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
pub struct LoginCodes {
    token: String,
    issued: Arc<Mutex<Vec<(String, Instant)>>>,
}

impl LoginCodes {
    pub fn new(token: &str) -> Self {
        Self { token: token.into(), issued: Arc::default() }
    }

    /// The route that belongs behind the control secret.
    pub fn issuing(&self) -> Router<Daemon> {
        Router::new().route("/api/v1/tickets", post(issue)).with_state(self.clone())
    }

    /// The route that takes a login code in place of a token.
    pub fn redeeming(&self) -> Router<Daemon> {
        Router::new().route("/sign-in", post(redeem)).with_state(self.clone())
    }

    fn valid(&self) -> MutexGuard<'_, Vec<(String, Instant)>> {
        let mut issued = self.issued.lock();
        issued.retain(|(_, at)| at.elapsed() < LIFE);
        issued
    }
}

async fn issue(State(codes): State<LoginCodes>) -> Response {
    let code = new_secret().map_err(|error| ActionError::Failed(error.to_string()));
    answer(code.inspect(|code| codes.valid().push((code.clone(), Instant::now()))))
}

async fn redeem(State(codes): State<LoginCodes>, headers: HeaderMap) -> Response {
    let mut valid = codes.valid();
    let Some(found) = valid.iter().position(|(code, _)| guard::bears(&headers, code)) else {
        return guard::refuse(StatusCode::UNAUTHORIZED, "the link is used up; `aoc dashboard` gives a new one");
    };
    valid.swap_remove(found);
    Json(codes.token.clone()).into_response()
}
