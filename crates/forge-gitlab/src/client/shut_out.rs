//! Telling a 403 about one request from a 403 about the account.
//!
//! A block, terms to accept, an expired password and a banned address all pass, and `/user` is refused with the rest.

use std::collections::HashSet;

use parking_lot::Mutex;
use pinard_forge::{ErrorKind, Result};
use pinard_forge_http::path_of;
use reqwest::{Method, Response};
use serde_json::Value;

use super::{Client, classify};

/// The kinds of read that GitLab refuses while it takes others.
#[derive(Default)]
pub(crate) struct Forbidden(Mutex<HashSet<String>>);

impl Client {
    /// Gives a 403 only if it is about this request.
    pub(crate) async fn send_unless_shut_out(
        &self,
        method: Method,
        route: &str,
        body: Option<&Value>,
    ) -> Result<Response> {
        let response = self.send_once(method.clone(), route, body).await?;
        if response.status() == 403 {
            return Box::pin(self.confirm(response, method, route, body)).await;
        }
        if method == Method::GET && response.status().is_success() {
            self.forbidden.0.lock().remove(&kind_of(route));
        }
        Ok(response)
    }

    async fn confirm(&self, refusal: Response, method: Method, route: &str, body: Option<&Value>) -> Result<Response> {
        // A read that is always refused, as where CI is off, must not cost three requests at every poll.
        let kind = (method == Method::GET).then(|| kind_of(route));
        if kind.as_ref().is_some_and(|kind| self.forbidden.0.lock().contains(kind)) {
            return Ok(refusal);
        }
        let account = self.send_once(Method::GET, "/user", None).await?;
        let of_the_account =
            |status, said: &str| classify(status, said).or((status == 403).then_some(ErrorKind::ShutOut));
        match self.http.checked_with(&Method::GET, "/user", account, of_the_account).await {
            Err(error) if error.is_transient() => return Err(error),
            _ => {}
        }
        // The account may have been let in again between the two. What was refused was not done, so it can be repeated.
        let response = self.send_once(method, route, body).await?;
        self.forbidden.0.lock().extend(kind.filter(|_| response.status() == 403));
        Ok(response)
    }
}

/// A route without its query, and without any number but the project's.
fn kind_of(route: &str) -> String {
    let parts = path_of(route).split('/').enumerate();
    parts
        .filter(|(place, part)| *place <= 2 || part.parse::<u64>().is_err())
        .map(|(_, part)| format!("{part}/"))
        .collect()
}
