//! GitLab's API as one account: its paging, its redirects and GraphQL.

mod done_listed;
mod edits;
mod shut_out;

use std::{collections::HashSet, fmt::Display, sync::Arc};

use edits::KnownEdits;
use pinard_forge::{ErrorKind, Project, Result, User};
use pinard_forge_http::{Connection, Endpoint, Protocol, encode, header, path_of};
use pinard_types::{Clock, ItemRef};
use reqwest::{Method, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;
use shut_out::Forbidden;

use self::done_listed::DoneListed;
use crate::{long_threads::LongThreads, wire};

/// How often a list is begun again because it shrank while it was read.
const LIST_RESTARTS: u32 = 3;
const GRAPHQL: &str = "/graphql";

static PROTOCOL: Protocol =
    Protocol { name: "GitLab", section: "gitlab", token_header: "private-token", token_prefix: "", classify };

fn classify(status: u16, said: &str) -> Option<ErrorKind> {
    match status {
        409 if said.contains("Resource lock") => Some(ErrorKind::Unavailable),
        403 if said.contains("insufficient_granular_scope") => Some(ErrorKind::MissingPermission),
        _ => said.contains("insufficient_scope").then_some(ErrorKind::BadToken),
    }
}

/// A GitLab, as one account. Clones share their connections and their rate limit.
#[derive(Clone)]
pub struct Client {
    pub(crate) http: Connection,
    forbidden: Arc<Forbidden>,
    edits: Arc<KnownEdits>,
    pub(crate) done_listed: Arc<DoneListed>,
    pub(crate) long_threads: Arc<LongThreads>,
}

/// One page of a list.
pub(crate) struct Page<T> {
    pub rows: Vec<T>,
    pub next: Option<u64>,
    pub total: Option<u64>,
}

/// The routes of one project.
#[derive(Clone)]
pub(crate) struct ProjectClient {
    pub client: Client,
    /// The number, which survives a rename where the path does not.
    pub id: u64,
    /// The token's account.
    pub me: User,
}

impl Client {
    pub fn new(endpoint: Endpoint, clock: Arc<dyn Clock>) -> Result<Self> {
        Ok(Self {
            http: Connection::new(&PROTOCOL, endpoint, clock)?,
            forbidden: Arc::default(),
            edits: Arc::default(),
            done_listed: Arc::default(),
            long_threads: Arc::default(),
        })
    }

    /// Reads one thing.
    pub(crate) async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.http.retrying(|| async { self.http.json(route, self.send(Method::GET, route, None).await?).await }).await
    }

    pub(crate) async fn page<T: DeserializeOwned>(&self, route: &str) -> Result<Page<T>> {
        let read = || async {
            let response = self.send(Method::GET, route, None).await?;
            let (next, total) = (header(&response, "x-next-page"), header(&response, "x-total"));
            Ok(Page { rows: self.http.json(route, response).await?, next, total })
        };
        self.http.retrying(read).await
    }

    /// Reads every page of a list. A short or empty page is not the end: GitLab hides rows after it has paged.
    pub(crate) async fn list<T: DeserializeOwned>(&self, route: &str) -> Result<Vec<T>> {
        let separator = if route.contains('?') { '&' } else { '?' };
        let (mut items, mut ids, mut page) = (vec![], HashSet::new(), 1_u64);
        let (mut last_total, mut restarts) = (None, 0);
        loop {
            let route = &format!("{route}{separator}per_page=100&page={page}");
            let Page::<Value> { rows, next, total } = self.page(route).await?;
            // A row that is deleted moves another onto a page that has been read.
            let has_shrunk = total.zip(std::mem::replace(&mut last_total, total)).is_some_and(|(now, was)| now < was);
            if has_shrunk && restarts < LIST_RESTARTS {
                (items, ids, page, last_total, restarts) = (vec![], HashSet::new(), 1, None, restarts + 1);
                continue;
            }
            // Rows shift between pages while the list changes.
            for row in rows.into_iter().filter(|row| row.get("id").is_none_or(|id| ids.insert(id.to_string()))) {
                items.push(serde_json::from_value(row).map_err(|error| self.http.garbled(route, &error))?);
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
            Err(error) if !error.is_outage() || error.kind == ErrorKind::Garbled => Ok(Value::Null),
            Err(error) => Err(error),
        }
    }

    /// Makes one change, once.
    pub(crate) async fn write<T: DeserializeOwned>(&self, method: Method, route: &str, body: Value) -> Result<T> {
        let sent = self.send(method, route, Some(&body)).await;
        self.done_listed.forget();
        self.http.json(route, sent?).await
    }

    /// Asks for a file.
    pub(crate) async fn download(&self, route: &str) -> Result<Response> {
        self.http.file(route, self.send_unless_shut_out(Method::GET, route, None).await?).await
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
        self.http.checked(&method, route, response).await
    }

    async fn send_once(&self, method: Method, route: &str, body: Option<&Value>) -> Result<Response> {
        let api = if path_of(route) == GRAPHQL { "api" } else { "api/v4" };
        self.http.send(method, &format!("/{api}{route}"), body).await
    }
}

impl ProjectClient {
    pub fn route(&self, rest: impl Display) -> String {
        format!("/projects/{}/{rest}", self.id)
    }

    /// Another project, as the same account.
    pub fn beside(&self, id: u64) -> Self {
        Self { id, ..self.clone() }
    }

    /// The project as it is now.
    pub async fn details(&self) -> Result<Project> {
        self.client.get::<wire::Project>(&format!("/projects/{}", self.id)).await.map(Into::into)
    }
}

/// The part of a route that names an issue or a merge request.
pub(crate) fn item_path(on: ItemRef) -> String {
    match on {
        ItemRef::Issue(iid) => format!("issues/{iid}"),
        ItemRef::Mr(iid) => format!("merge_requests/{iid}"),
    }
}
