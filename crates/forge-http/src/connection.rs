//! One connection to one forge, as one account.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pinard_forge::{
    Error, ErrorKind, Result,
    log::{LineSplitter, LogReader},
    workflows,
};
use pinard_types::Clock;
use reqwest::{
    Method, Response,
    header::{HeaderMap, HeaderValue},
};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{message::message_of, rate_limit::RateLimit, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest silence in an answer. GitLab itself gives up on a request after 60 s.
const READ_TIMEOUT: Duration = Duration::from_secs(65);
const TOTAL_TIMEOUT: Duration = Duration::from_mins(5);
/// The pauses between tries of a read. A write is never repeated here: only its caller can tell whether it happened.
const READ_RETRIES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];

/// Where a forge is, and how to sign in.
#[derive(Clone, Copy)]
pub struct Endpoint<'a> {
    /// With no last slash.
    pub url: &'a str,
    pub token: &'a SecretString,
    pub ca_file: Option<&'a Path>,
}

/// How one kind of forge speaks HTTP.
pub struct Protocol {
    /// Such as "GitLab".
    pub name: &'static str,
    /// Its section in credentials.yaml.
    pub section: &'static str,
    pub token_header: &'static str,
    pub token_prefix: &'static str,
    /// What a refusal with that status and message means, where the status alone would mislead.
    pub classify: fn(u16, &str) -> Option<ErrorKind>,
}

/// Clones share their sockets and their rate limit.
#[derive(Clone)]
pub struct Connection {
    protocol: &'static Protocol,
    http: reqwest::Client,
    token: HeaderValue,
    url: String,
    clock: Arc<dyn Clock>,
    limit: Arc<Mutex<RateLimit>>,
    /// The `Date` of the last answer.
    answered_at: Arc<Mutex<Option<Timestamp>>>,
    is_token_refused: Arc<AtomicBool>,
}

impl Connection {
    pub fn new(protocol: &'static Protocol, endpoint: Endpoint, clock: Arc<dyn Clock>) -> Result<Self> {
        let wrong = |problem: String| Error::new(ErrorKind::Setup, problem);
        let mut token = HeaderValue::from_str(&format!("{}{}", protocol.token_prefix, endpoint.token.expose_secret()))
            .map_err(|_| {
                wrong(format!("the {} token holds a character that no token has; copy it again", protocol.name))
            })?;
        token.set_sensitive(true);
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("pinard/", env!("CARGO_PKG_VERSION")))
            // A redirect must not carry the token to another host.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .timeout(TOTAL_TIMEOUT);
        if let Some(file) = endpoint.ca_file {
            http = http.tls_backend_preconfigured(tls::trusting(protocol.section, file)?);
        }
        let http = http.build().map_err(|error| wrong(format!("HTTPS cannot be set up: {}", root_cause(&error))))?;
        let (limit, answered_at, is_token_refused) = Default::default();
        Ok(Self { protocol, http, token, url: endpoint.url.to_owned(), clock, limit, answered_at, is_token_refused })
    }

    /// The forge's address, with no last slash.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Until when the forge has asked for no more requests, if it has.
    pub fn paused_until(&self) -> Option<Timestamp> {
        self.limit.lock().pause(self.clock.now())
    }

    /// Sends nothing for that long, for a limit that the forge tells of in a way of its own.
    pub fn pause(&self, time: Duration) {
        self.limit.lock().refused(Some(time), &*self.clock);
    }

    /// When the forge last answered, by its own clock.
    pub fn answered_at(&self) -> Option<Timestamp> {
        *self.answered_at.lock()
    }

    /// Whether the last answer was a refusal of the token itself.
    pub fn is_token_refused(&self) -> bool {
        self.is_token_refused.load(Ordering::SeqCst)
    }

    /// Sends one request to a path below the forge's address, and gives any answer.
    pub async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Response> {
        self.send_with(method, path, body, HeaderMap::new()).await
    }

    /// The same with more headers, which may replace the token's.
    pub async fn send_with(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        headers: HeaderMap,
    ) -> Result<Response> {
        while let Some(until) = self.paused_until() {
            self.clock.sleep_until(until).await;
        }
        let mut request =
            self.http.request(method, format!("{}{path}", self.url)).header(self.protocol.token_header, &self.token);
        if let Some(body) = body {
            request = request.json(body);
        }
        let response = request.headers(headers).send().await.map_err(|error| self.unreachable(&error))?;
        self.is_token_refused.store(response.status() == 401, Ordering::SeqCst);
        match response.status().as_u16() {
            429 => self.limit.lock().refused(header(&response, "retry-after").map(Duration::from_secs), &*self.clock),
            _ => self.limit.lock().accepted(),
        }
        if let Some(date) = header::<String>(&response, "date")
            && let Ok(time) = DateTimeParser::new().parse_timestamp(date)
        {
            *self.answered_at.lock() = Some(time);
        }
        Ok(response)
    }

    /// Turns any answer but a success into an error.
    pub async fn checked(&self, method: &Method, route: &str, response: Response) -> Result<Response> {
        self.checked_with(method, route, response, self.protocol.classify).await
    }

    /// The same, for a route on which a status means something else.
    pub async fn checked_with(
        &self,
        method: &Method,
        route: &str,
        response: Response,
        classify: fn(u16, &str) -> Option<ErrorKind>,
    ) -> Result<Response> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = response.bytes().await.unwrap_or_default();
        let (said, status) = (message_of(&body, status.canonical_reason().unwrap_or_default()), status.as_u16());
        let kind = classify(status, &said).unwrap_or(match status {
            401 => ErrorKind::BadToken,
            403 => ErrorKind::Forbidden,
            404 => ErrorKind::NotFound,
            409 => ErrorKind::Conflict,
            429 => ErrorKind::RateLimited,
            408 | 500.. => ErrorKind::Unavailable,
            _ => ErrorKind::Refused,
        });
        let name = self.protocol.name;
        let message = match kind {
            ErrorKind::ShutOut => format!(
                "{name} refuses this account for now ({said}); sign in as it to see why, or ask an administrator"
            ),
            _ => format!("{name} answered {method} {} with {status}: {said}", path_of(route)),
        };
        Err(Error { kind, message, forge: Some(name), status: Some(status) })
    }

    /// The file in the answer to a GET. The forge may send its caller on to an object store, whose address is signed
    /// and gets no token.
    pub async fn file(&self, route: &str, response: Response) -> Result<Response> {
        let location = header::<String>(&response, "location").filter(|_| response.status().is_redirection());
        let Some(location) = location.and_then(|location| response.url().join(&location).ok()) else {
            return self.checked(&Method::GET, route, response).await;
        };
        // Trouble with the store is none of the forge's, and must not be waited out as an outage or a dead token.
        let failed = |cause| {
            let name = self.protocol.name;
            Error::new(
                ErrorKind::Forbidden,
                format!("the store in which {name} keeps its files did not give this one ({cause})"),
            )
        };
        let stored = self.http.get(location).send().await.map_err(|error| failed(root_cause(&error)))?;
        if stored.status().is_success() { Ok(stored) } else { Err(failed(stored.status().to_string())) }
    }

    pub async fn json<T: DeserializeOwned>(&self, route: &str, response: Response) -> Result<T> {
        let body = response.bytes().await.map_err(|error| self.unreachable(&error))?;
        serde_json::from_slice(&body).map_err(|error| self.garbled(route, &error))
    }

    /// Gives `take` a body piece by piece.
    pub async fn stream(&self, mut response: Response, mut take: impl FnMut(&[u8])) -> Result<()> {
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(&error))? {
            take(&chunk);
        }
        Ok(())
    }

    /// Gives `reader` the log of a job of Actions, from its start.
    pub async fn read_workflow_log(&self, response: Response, reader: &Mutex<&mut dyn LogReader>) -> Result<()> {
        reader.lock().restart();
        let mut lines = LineSplitter::default();
        let give = &mut |line: &str, goes_on| workflows::read_line(line, goes_on, *reader.lock());
        self.stream(response, |chunk| chunk.iter().for_each(|&byte| lines.push(byte, give))).await?;
        lines.finish(give);
        Ok(())
    }

    /// A body; none if it has more than `limit` bytes.
    pub async fn bytes(&self, mut response: Response, limit: usize) -> Result<Option<Vec<u8>>> {
        if response.content_length().is_some_and(|size| size > limit as u64) {
            return Ok(None);
        }
        let mut bytes = vec![];
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(&error))? {
            bytes.extend(chunk);
            if bytes.len() > limit {
                return Ok(None);
            }
        }
        Ok(Some(bytes))
    }

    /// Repeats a read that meets an outage, twice at most.
    pub async fn retrying<T, F: Future<Output = Result<T>>>(&self, read: impl Fn() -> F) -> Result<T> {
        for pause in READ_RETRIES {
            match read().await {
                Err(error) if error.is_outage() => tracing::debug!("trying again: {error}"),
                result => return result,
            }
            tokio::time::sleep(pause).await;
        }
        read().await
    }

    pub fn garbled(&self, route: &str, cause: &serde_json::Error) -> Error {
        let (Protocol { name, section, .. }, request) = (self.protocol, path_of(route));
        let message = format!(
            "{name}'s answer to {request} could not be read ({cause}); check that `{section}.host` is {name}'s own address"
        );
        Error::new(ErrorKind::Garbled, message)
    }

    fn unreachable(&self, error: &reqwest::Error) -> Error {
        let (Protocol { name, section, .. }, url, cause) = (self.protocol, &self.url, root_cause(error));
        let message = format!(
            "{name} at {url} did not answer ({cause}); check `{section}.host`, the network, and `{section}.ca_file` for \
             a private CA"
        );
        Error::new(ErrorKind::Unreachable, message)
    }
}

/// A name as one part of a path, or as a query's value.
pub fn encode(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(name, RESERVED).to_string()
}

/// A branch's or a file's name as the end of a route.
pub fn encode_path(name: &str) -> String {
    name.split('/').map(encode).collect::<Vec<_>>().join("/")
}

/// A header of an answer.
pub fn header<T: std::str::FromStr>(response: &Response, name: &str) -> Option<T> {
    response.headers().get(name)?.to_str().ok()?.trim().parse().ok()
}

/// A route without its query.
pub fn path_of(route: &str) -> &str {
    route.split('?').next().unwrap_or(route)
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}
