//! GitHub's REST API as one account: signing in, conditional requests and paging.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use pinard_forge::{Error, ErrorKind, Result, User};
use pinard_forge_http::{Connection, Endpoint, Protocol, header, path_of};
use pinard_types::Clock;
use reqwest::{
    Method, Response, StatusCode,
    header::{self, HeaderMap, HeaderValue},
};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    accounts::Accounts,
    app::App,
    cache::{ACCEPT, Cache, ETag, Page, next_query},
    limits::{self, WritePace},
    records::ListedPull,
    wire,
};

const PAGE_SIZE: usize = 100;

static PROTOCOL: Protocol =
    Protocol { name: "GitHub", section: "github", token_header: "authorization", token_prefix: "Bearer ", classify };

fn classify(status: u16, said: &str) -> Option<ErrorKind> {
    let said = said.to_lowercase();
    match status {
        403 if said.contains("rate limit") => Some(ErrorKind::RateLimited),
        403 if said.contains("resource not accessible by") => Some(ErrorKind::MissingPermission),
        403 if said.contains("suspended") => Some(ErrorKind::ShutOut),
        // An issue that was moved to another repository, and one that was deleted.
        301 | 410 => Some(ErrorKind::NotFound),
        422 if said.contains("already exists") => Some(ErrorKind::Conflict),
        _ => None,
    }
}

/// A GitHub, as one account. Clones share their connections and what they have learned.
#[derive(Clone)]
pub struct Client {
    pub(crate) http: Connection,
    pub(crate) shared: Arc<Shared>,
    /// An App has a token for each account that has installed it. None for any of them.
    pub(crate) owner: Option<String>,
}

pub(crate) struct Shared {
    pub clock: Arc<dyn Clock>,
    /// The address of the web pages.
    pub url: String,
    /// The paths of the two APIs.
    pub rest: &'static str,
    pub graphql: &'static str,
    /// A person's or a bot account's. An App has none.
    pub token: SecretString,
    pub app: Option<App>,
    /// Where the bot is an App, which cannot be assigned, this label stands for that.
    pub label: Option<String>,
    pub me: OnceLock<User>,
    /// As they were last read.
    pub repositories: Mutex<HashMap<u64, Arc<wire::Repository>>>,
    /// The bot's open pull requests, by repository.
    pub pulls: Mutex<HashMap<u64, Vec<ListedPull>>>,
    cache: Mutex<Cache>,
    pace: Mutex<WritePace>,
}

/// The address of the APIs of the GitHub at `url`, and their two paths.
pub(crate) fn api_of(url: &str) -> (String, &'static str, &'static str) {
    match url.split_once("://") {
        Some((scheme, host)) if host == "github.com" || host.ends_with(".ghe.com") => {
            (format!("{scheme}://api.{host}"), "", "/graphql")
        }
        _ => (url.to_owned(), "/api/v3", "/api/graphql"),
    }
}

impl Client {
    /// With an access token. `label` is for the owner's, where the bot is an App.
    pub fn new(endpoint: Endpoint, label: Option<&str>, clock: Arc<dyn Clock>) -> Result<Self> {
        Self::connect(endpoint, None, label, clock)
    }

    /// As the App with that id, whose private key stands in the place of the token.
    pub fn as_app(endpoint: Endpoint, id: &str, label: &str, clock: Arc<dyn Clock>) -> Result<Self> {
        let app = App::new(id, endpoint.token)?;
        Self::connect(Endpoint { token: &SecretString::default(), ..endpoint }, Some(app), Some(label), clock)
    }

    fn connect(endpoint: Endpoint, app: Option<App>, label: Option<&str>, clock: Arc<dyn Clock>) -> Result<Self> {
        let ((api, rest, graphql), (me, repositories, pulls, cache, pace)) = (api_of(endpoint.url), Default::default());
        let http = Connection::new(&PROTOCOL, Endpoint { url: &api, ..endpoint }, clock.clone())?;
        let (url, token, label) = (endpoint.url.to_owned(), endpoint.token.clone(), label.map(Into::into));
        let shared = Shared { clock, url, rest, graphql, token, app, label, me, repositories, pulls, cache, pace };
        Ok(Self { http, shared: shared.into(), owner: None })
    }

    pub(crate) fn accounts(&self) -> Accounts {
        Accounts { app: self.shared.me.get().filter(|me| me.is_bot).cloned(), label: self.shared.label.clone() }
    }

    /// The same account, for the repositories of one owner.
    pub(crate) fn within(&self, owner: &str) -> Self {
        Self { owner: self.shared.app.as_ref().map(|_| owner.to_lowercase()), ..self.clone() }
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.parse(route, &self.page(route).await?.body)
    }

    /// Reads every page of a list.
    pub(crate) async fn list<T: DeserializeOwned>(&self, route: &str) -> Result<Vec<T>> {
        self.list_in(route, "").await
    }

    /// The same for a list that each page has at that JSON pointer.
    pub(crate) async fn list_in<T: DeserializeOwned>(&self, route: &str, pointer: &str) -> Result<Vec<T>> {
        self.pages(route, pointer, PAGE_SIZE, |_| true).await
    }

    /// Reads the start of a sorted list, for as long as its rows are `wanted`.
    pub(crate) async fn list_while<T: DeserializeOwned>(
        &self,
        route: &str,
        wanted: impl FnMut(&T) -> bool,
    ) -> Result<Vec<T>> {
        self.pages(route, "", 20, wanted).await
    }

    async fn pages<T: DeserializeOwned>(
        &self,
        route: &str,
        pointer: &str,
        size: usize,
        mut wanted: impl FnMut(&T) -> bool,
    ) -> Result<Vec<T>> {
        let mut address = format!("{route}{}per_page={size}", if route.contains('?') { '&' } else { '?' });
        let (mut items, mut ids) = (vec![], HashSet::new());
        loop {
            let page = self.page(&address).await?;
            let rows = self.parse::<Value>(route, &page.body)?.pointer_mut(pointer).map(Value::take);
            let garbled = |error| self.http.garbled(route, &error);
            let rows: Vec<Value> = serde_json::from_value(rows.unwrap_or_default()).map_err(garbled)?;
            let is_full = rows.len() >= size;
            // Rows shift between pages while the list changes.
            for row in rows.into_iter().filter(|row| ids.insert(row.get("id").unwrap_or(row).to_string())) {
                match serde_json::from_value(row).map_err(garbled)? {
                    item if wanted(&item) => items.push(item),
                    _ => return Ok(items),
                }
            }
            match &page.next {
                Some(query) => address = format!("{}?{query}", path_of(route)),
                None => {
                    // It would stay the same when a page is added after it.
                    if is_full {
                        self.shared.cache.lock().forget(&(self.owner.clone(), address));
                    }
                    return Ok(items);
                }
            }
        }
    }

    async fn page(&self, route: &str) -> Result<Arc<Page>> {
        let key = &(self.owner.clone(), route.to_owned());
        let read = || async {
            let known = self.shared.cache.lock().get(key);
            let response = self.send(Method::GET, route, None, known.as_deref()).await?;
            if let Some(known) = known.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
                return Ok(known);
            }
            let response = self.checked(&Method::GET, route, response).await?;
            let (etag, link) = (header(&response, "etag"), header::<String>(&response, "link"));
            let body = self.http.bytes(response, usize::MAX).await?.unwrap_or_default();
            self.parse::<serde::de::IgnoredAny>(route, &body)?;
            let etag = match etag {
                Some(given) if self.shared.app.is_some() => Some(ETag::of(given, &self.access_token().await?, &body)),
                given => given.map(ETag::Opaque),
            };
            let page = Arc::new(Page { body, etag, next: link.as_deref().and_then(next_query) });
            self.shared.cache.lock().put(key.clone(), page.clone());
            Ok(page)
        };
        self.http.retrying(read).await
    }

    /// Makes one change, once, and gives the answer's body; null if it has none.
    pub(crate) async fn write<T: DeserializeOwned>(&self, method: Method, route: &str, body: Value) -> Result<T> {
        self.wait_to_write().await;
        let response = self.send(method.clone(), route, Some(&body).filter(|it| !it.is_null()), None).await?;
        let body = self.http.bytes(self.checked(&method, route, response).await?, usize::MAX).await?;
        self.parse(route, body.as_deref().filter(|body| !body.is_empty()).unwrap_or(b"null"))
    }

    pub(crate) async fn wait_to_write(&self) {
        let delay = self.shared.pace.lock().delay(tokio::time::Instant::now());
        tokio::time::sleep(delay).await;
    }

    /// Sends one request to a route of the REST API, and gives any answer.
    pub(crate) async fn send(
        &self,
        method: Method,
        route: &str,
        body: Option<&Value>,
        known: Option<&Page>,
    ) -> Result<Response> {
        self.send_to(method, &format!("{}{route}", self.shared.rest), body, known).await
    }

    pub(crate) async fn send_to(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        known: Option<&Page>,
    ) -> Result<Response> {
        let response = self.send_as(&self.access_token().await?, method.clone(), path, body, known).await?;
        match &self.shared.app {
            // An App's token can be revoked early, which says nothing of its key.
            Some(app) if response.status() == StatusCode::UNAUTHORIZED => {
                app.forget_tokens().await;
                self.send_as(&self.access_token().await?, method, path, body, known).await
            }
            _ => Ok(response),
        }
    }

    pub(crate) async fn send_as(
        &self,
        token: &SecretString,
        method: Method,
        path: &str,
        body: Option<&Value>,
        known: Option<&Page>,
    ) -> Result<Response> {
        let mut headers = HeaderMap::new();
        headers.insert(header::ACCEPT, HeaderValue::from_static(ACCEPT));
        headers.insert("x-github-api-version", HeaderValue::from_static("2022-11-28"));
        headers.extend(known.and_then(|page| Some((header::IF_NONE_MATCH, page.etag_for(token)?.parse().ok()?))));
        let mut bearer = HeaderValue::from_str(&format!("Bearer {}", token.expose_secret()))
            .map_err(|_| Error::new(ErrorKind::Garbled, "GitHub has given a token that cannot be sent"))?;
        bearer.set_sensitive(true);
        headers.insert(header::AUTHORIZATION, bearer);
        self.http.send_with(method, path, body, headers).await
    }

    /// Turns any answer but a success into an error, and keeps to a rate limit that it tells of.
    pub(crate) async fn checked(&self, method: &Method, route: &str, response: Response) -> Result<Response> {
        let (headers, needs) =
            (response.headers().clone(), header::<String>(&response, "x-accepted-github-permissions"));
        self.http.checked(method, route, response).await.map_err(|error| match (error.kind, needs) {
            (ErrorKind::RateLimited, _) => {
                self.pause(&headers);
                error
            }
            (ErrorKind::MissingPermission, Some(needs)) => {
                Error { message: format!("{}; it needs {needs}", error.message), ..error }
            }
            _ => error,
        })
    }

    pub(crate) fn pause(&self, headers: &HeaderMap) {
        self.http.pause(limits::pause(headers, self.http.answered_at().unwrap_or(self.shared.clock.now())));
    }

    fn parse<T: DeserializeOwned>(&self, route: &str, body: &[u8]) -> Result<T> {
        serde_json::from_slice(body).map_err(|error| self.http.garbled(route, &error))
    }
}
