//! One connection to one GitLab: timeouts, back-off and paging for every route.

use std::{
    collections::HashSet,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pinard_types::Clock;
use reqwest::{Method, Response, header::HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    edits::KnownEdits,
    error::{Error, Result, message_of},
    shut_out::Forbidden,
    tls,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest silence in an answer. GitLab itself gives up on a request after 60 s.
const READ_TIMEOUT: Duration = Duration::from_secs(65);
const TOTAL_TIMEOUT: Duration = Duration::from_mins(5);
/// The pauses between tries of a read. A write is never repeated here: only its caller can tell whether it happened.
const READ_RETRIES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// How often a list is begun again because it shrank while it was read.
const LIST_RESTARTS: u32 = 3;
const GRAPHQL: &str = "/graphql";
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

/// A GitLab, as one account. Clones share their connections and their rate limit.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    token: HeaderValue,
    url: String,
    clock: Arc<dyn Clock>,
    limit: Arc<Mutex<Limit>>,
    /// The `Date` of the last answer.
    answered_at: Arc<Mutex<Option<Timestamp>>>,
    pub(crate) forbidden: Arc<Forbidden>,
    pub(crate) edits: Arc<KnownEdits>,
}

/// GitLab's last word on the rate limit, which holds for all callers.
#[derive(Default)]
struct Limit {
    paused_at: Timestamp,
    paused_until: Timestamp,
    refusals_in_a_row: u32,
}

impl Limit {
    /// A clock that is set back ends the pause. If that is too early, GitLab says so again.
    fn pause(&mut self, now: Timestamp) -> Option<Timestamp> {
        if now < self.paused_at {
            (self.paused_at, self.paused_until) = (now, now);
        }
        Some(self.paused_until).filter(|&until| until > now)
    }
}

/// The routes of one project.
#[derive(Clone)]
pub struct ProjectClient {
    pub(crate) client: Client,
    /// The number, which survives a rename where the path does not.
    pub(crate) id: u64,
}

impl Client {
    /// A client for the GitLab at `url`, which has no last slash.
    pub fn new(url: &str, token: &SecretString, ca_file: Option<&Path>, clock: Arc<dyn Clock>) -> Result<Self> {
        let mut token = HeaderValue::from_str(token.expose_secret())
            .map_err(|_| Error::Setup("the GitLab token holds a character that no token has; copy it again".into()))?;
        token.set_sensitive(true);
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("pinard/", env!("CARGO_PKG_VERSION")))
            // A redirect must not carry the token to another host.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .timeout(TOTAL_TIMEOUT);
        if let Some(file) = ca_file {
            http = http.tls_backend_preconfigured(tls::trusting(file)?);
        }
        let http =
            http.build().map_err(|error| Error::Setup(format!("HTTPS cannot be set up: {}", root_cause(&error))))?;
        let (limit, answered_at, forbidden, edits) = Default::default();
        Ok(Self { http, token, url: url.to_owned(), clock, limit, answered_at, forbidden, edits })
    }

    /// The project with that number.
    pub fn project(&self, id: u64) -> ProjectClient {
        ProjectClient { client: self.clone(), id }
    }

    /// Until when GitLab has asked for no more requests, if it has.
    pub fn paused_until(&self) -> Option<Timestamp> {
        self.limit.lock().unwrap_or_else(PoisonError::into_inner).pause(self.clock.now())
    }

    /// When GitLab last answered, by its own clock.
    pub fn answered_at(&self) -> Option<Timestamp> {
        *self.answered_at.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads one thing.
    pub(crate) async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.retrying(|| async { self.json(route, self.send(Method::GET, route, None).await?).await }).await
    }

    /// Reads every page of a list. A short or empty page is not the end: GitLab hides rows after it has paged.
    pub(crate) async fn list<T: DeserializeOwned>(&self, route: &str) -> Result<Vec<T>> {
        let separator = if route.contains('?') { '&' } else { '?' };
        let (mut items, mut ids, mut page) = (vec![], HashSet::new(), 1_u64);
        let (mut last_total, mut restarts) = (None, 0);
        loop {
            let route = &format!("{route}{separator}per_page=100&page={page}");
            let (next, total, rows): (Option<u64>, Option<u64>, Vec<Value>) = self
                .retrying(|| async {
                    let response = self.send(Method::GET, route, None).await?;
                    Ok((
                        header(&response, "x-next-page"),
                        header(&response, "x-total"),
                        self.json(route, response).await?,
                    ))
                })
                .await?;
            // A row that is deleted moves another onto a page that has been read.
            let has_shrunk = total.zip(std::mem::replace(&mut last_total, total)).is_some_and(|(now, was)| now < was);
            if has_shrunk && restarts < LIST_RESTARTS {
                (items, ids, page, last_total, restarts) = (vec![], HashSet::new(), 1, None, restarts + 1);
                continue;
            }
            // Rows shift between pages while the list changes.
            for row in rows.into_iter().filter(|row| row.get("id").is_none_or(|id| ids.insert(id.to_string()))) {
                items.push(serde_json::from_value(row).map_err(|error| garbled(route, error))?);
            }
            match next {
                Some(next) if next > page => page = next,
                _ => return Ok(items),
            }
        }
    }

    /// The `data` of a GraphQL query. What this GitLab lacks or hides is null, and so is all if it refuses the query.
    pub(crate) async fn graphql(&self, query: &str, variables: Value) -> Result<Value> {
        let route = format!("{GRAPHQL}?query={}&variables={}", encode(query), encode(&variables.to_string()));
        match self.get::<Value>(&route).await {
            Ok(mut answer) => Ok(answer.get_mut("data").map(Value::take).unwrap_or_default()),
            // A token that REST takes may be of no use here, and a proxy may let only REST through.
            Err(error) if !error.is_outage() || matches!(error, Error::Garbled { .. }) => Ok(Value::Null),
            Err(error) => Err(error),
        }
    }

    /// Makes one change, once.
    pub(crate) async fn write<T: DeserializeOwned>(&self, method: Method, route: &str, body: Value) -> Result<T> {
        self.json(route, self.send(method, route, Some(&body)).await?).await
    }

    pub(crate) async fn retrying<T, F: Future<Output = Result<T>>>(&self, read: impl Fn() -> F) -> Result<T> {
        for pause in READ_RETRIES {
            match read().await {
                Err(error) if error.is_outage() => tracing::debug!("trying again: {error}"),
                result => return result,
            }
            tokio::time::sleep(pause).await;
        }
        read().await
    }

    /// Asks for a file. GitLab may send its caller on to an object store, whose address is signed and gets no token.
    pub(crate) async fn download(&self, route: &str) -> Result<Response> {
        let response = self.send_unless_shut_out(Method::GET, route, None).await?;
        let location = header::<String>(&response, "location").filter(|_| response.status().is_redirection());
        let Some(location) = location.and_then(|location| response.url().join(&location).ok()) else {
            return checked(&Method::GET, route, response).await;
        };
        // Trouble with the store is none of GitLab's, and must not be waited out as an outage or a dead token.
        let failed = |cause| Error::FileStore { cause };
        let stored = self.http.get(location).send().await.map_err(|error| failed(root_cause(&error)))?;
        if stored.status().is_success() { Ok(stored) } else { Err(failed(stored.status().to_string())) }
    }

    async fn send(&self, method: Method, route: &str, body: Option<&Value>) -> Result<Response> {
        let mut response = self.send_unless_shut_out(method.clone(), route, body).await?;
        // A renamed project's old path redirects, to the instance's own idea of its address.
        if method == Method::GET
            && response.status().is_redirection()
            && let Some(location) = header::<String>(&response, "location")
            && let Some((_, moved)) = location.split_once("/api/v4/")
        {
            response = self.send_unless_shut_out(Method::GET, &format!("/{moved}"), None).await?;
        }
        checked(&method, route, response).await
    }

    pub(crate) async fn send_once(&self, method: Method, route: &str, body: Option<&Value>) -> Result<Response> {
        while let Some(until) = self.paused_until() {
            self.clock.sleep_until(until).await;
        }
        let api = if path_of(route) == GRAPHQL { "api" } else { "api/v4" };
        let mut request =
            self.http.request(method, format!("{}/{api}{route}", self.url)).header("private-token", &self.token);
        if let Some(body) = body {
            request = request.json(body);
        }
        let response = request.send().await.map_err(|error| self.unreachable(&error))?;
        self.heed_rate_limit(&response);
        if let Some(date) = header::<String>(&response, "date")
            && let Ok(time) = DateTimeParser::new().parse_timestamp(date)
        {
            *self.answered_at.lock().unwrap_or_else(PoisonError::into_inner) = Some(time);
        }
        Ok(response)
    }

    fn heed_rate_limit(&self, response: &Response) {
        let mut limit = self.limit.lock().unwrap_or_else(PoisonError::into_inner);
        if response.status() != 429 {
            limit.refusals_in_a_row = 0;
            return;
        }
        let own_guess = Duration::from_secs(1 << limit.refusals_in_a_row.min(6));
        let pause = header(response, "retry-after").map_or(own_guess, Duration::from_secs);
        limit.refusals_in_a_row += 1;
        let (now, until) = (self.clock.now(), self.clock.after(pause.min(LONGEST_PAUSE)));
        (limit.paused_until, limit.paused_at) = (limit.pause(now).map_or(until, |old| old.max(until)), now);
    }

    async fn json<T: DeserializeOwned>(&self, route: &str, response: Response) -> Result<T> {
        let body = response.bytes().await.map_err(|error| self.unreachable(&error))?;
        serde_json::from_slice(&body).map_err(|error| garbled(route, error))
    }

    pub(crate) fn unreachable(&self, error: &reqwest::Error) -> Error {
        Error::Unreachable { url: self.url.clone(), cause: root_cause(error) }
    }
}

impl ProjectClient {
    pub(crate) fn route(&self, rest: impl std::fmt::Display) -> String {
        format!("/projects/{}/{rest}", self.id)
    }
}

/// A name as one part of a path, or as a query's value.
pub fn encode(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(name, RESERVED).to_string()
}

pub(crate) async fn checked(method: &Method, route: &str, response: Response) -> Result<Response> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body = response.bytes().await.unwrap_or_default();
    let message = message_of(&body, status.canonical_reason().unwrap_or_default());
    Err(Error::Status { request: format!("{method} {}", path_of(route)), status: status.as_u16(), message })
}

fn header<T: std::str::FromStr>(response: &Response, name: &str) -> Option<T> {
    response.headers().get(name)?.to_str().ok()?.trim().parse().ok()
}

pub(crate) fn path_of(route: &str) -> &str {
    route.split('?').next().unwrap_or(route)
}

fn garbled(route: &str, error: serde_json::Error) -> Error {
    Error::Garbled { request: path_of(route).to_owned(), cause: error.to_string() }
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}
