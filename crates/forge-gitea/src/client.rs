//! Gitea's API as one account: its paging, and finding a repository after it has been renamed.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fmt::Display,
    sync::{Arc, atomic::AtomicBool},
};

use parking_lot::Mutex;
use pinard_forge::{Error, ErrorKind, Result, User, optional};
use pinard_forge_http::{Connection, Endpoint, Protocol, encode_path, header};
use pinard_types::Clock;
use reqwest::{Method, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::wire;

/// Gitea's default. An administrator may have set another, which it tells.
const PAGE_SIZE: u64 = 50;
/// How often a list is begun again because it shrank while it was read.
const LIST_RESTARTS: u32 = 3;

static PROTOCOL: Protocol =
    Protocol { name: "Gitea", section: "gitea", token_header: "authorization", token_prefix: "token ", classify };

fn classify(status: u16, said: &str) -> Option<ErrorKind> {
    let says = |signs: &[&str]| status == 403 && signs.iter().any(|sign| said.contains(sign));
    if says(&["required scope"]) {
        Some(ErrorKind::MissingPermission)
    } else {
        says(&["prohibited from signing in", "is not activated", "must change your password"])
            .then_some(ErrorKind::ShutOut)
    }
}

/// A Gitea, as one account. Clones share their connections and what they have learned.
#[derive(Clone)]
pub struct Client {
    pub(crate) http: Connection,
    pub(crate) shared: Arc<Shared>,
}

/// How a workflow's statuses begin, such as `CI / test`, each with an event that it runs on.
pub(crate) type StatusNames = BTreeSet<(String, String)>;

#[derive(Default)]
pub(crate) struct Shared {
    page_size: OnceCell<u64>,
    /// As they were last read. Gitea's routes go by a repository's path, and Pinard by its number.
    repositories: Mutex<HashMap<u64, Arc<wire::Repository>>>,
    /// This Gitea gives a whole timeline when no page is named, as up to 1.25.
    pub gives_whole_timelines: AtomicBool,
    /// By the blob of the workflow's file.
    pub workflows: Mutex<HashMap<String, Arc<StatusNames>>>,
    /// Gitea would make a second label with the same name.
    pub making_labels: tokio::sync::Mutex<()>,
}

/// The routes of one repository.
#[derive(Clone)]
pub(crate) struct RepoClient {
    pub client: Client,
    pub id: u64,
    /// The token's account.
    pub me: User,
}

impl Client {
    pub fn new(endpoint: Endpoint, clock: Arc<dyn Clock>) -> Result<Self> {
        Ok(Self { http: Connection::new(&PROTOCOL, endpoint, clock)?, shared: Arc::default() })
    }

    /// Reads one thing, or a list that has no pages.
    pub(crate) async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        Ok(self.get_with_total(route).await?.0)
    }

    /// Reads every page of a list.
    pub(crate) async fn list<T: DeserializeOwned>(&self, route: &str) -> Result<Vec<T>> {
        self.list_in(route, "").await
    }

    /// The same for a list that each page has at that JSON pointer.
    ///
    /// A short or empty page is not the end: Gitea hides rows after it has paged.
    pub(crate) async fn list_in<T: DeserializeOwned>(&self, route: &str, pointer: &str) -> Result<Vec<T>> {
        let (size, separator) = (self.page_size().await?, if route.contains('?') { '&' } else { '?' });
        let (mut items, mut ids, mut page, mut last_total, mut restarts) = (vec![], HashSet::new(), 1, None, 0);
        loop {
            let (mut answer, total) =
                self.get_with_total::<Value>(&format!("{route}{separator}limit={size}&page={page}")).await?;
            // A row that is deleted moves another onto a page that has been read.
            let has_shrunk = total.zip(std::mem::replace(&mut last_total, total)).is_some_and(|(now, was)| now < was);
            if has_shrunk && restarts < LIST_RESTARTS {
                (items, ids, page, last_total, restarts) = (vec![], HashSet::new(), 1, None, restarts + 1);
                continue;
            }
            let garbled = |error| self.http.garbled(route, &error);
            let rows = answer.pointer_mut(pointer).map(Value::take).unwrap_or_default();
            let mut rows: Vec<Value> = serde_json::from_value::<Option<_>>(rows).map_err(garbled)?.unwrap_or_default();
            // Rows shift between pages while the list changes.
            rows.retain(|row| ids.insert(row.get("id").unwrap_or(row).to_string()));
            let is_last = total.map_or((rows.len() as u64) < size, |total| page * size >= total);
            items.extend(serde_json::from_value::<Vec<T>>(rows.into()).map_err(garbled)?);
            if is_last {
                return Ok(items);
            }
            page += 1;
        }
    }

    /// Makes one change, once, and gives the answer's body; null if it has none.
    pub(crate) async fn write<T: DeserializeOwned>(&self, method: Method, route: &str, body: Value) -> Result<T> {
        let response = self.send(method, route, Some(&body)).await?;
        if response.content_length() == Some(0) {
            return serde_json::from_value(Value::Null).map_err(|error| self.http.garbled(route, &error));
        }
        self.http.json(route, response).await
    }

    /// Reads a repository, and remembers it.
    pub(crate) async fn find_repository(&self, route: &str) -> Result<Option<Arc<wire::Repository>>> {
        let found = optional(self.get::<wire::Repository>(route).await)?.map(Arc::new);
        self.shared.repositories.lock().extend(found.clone().map(|repository| (repository.id, repository)));
        Ok(found)
    }

    /// Forgets a repository that turns out to have another path by now.
    pub(crate) fn notice_path(&self, id: u64, path: &str) {
        self.shared.repositories.lock().retain(|known, repository| *known != id || repository.full_name == path);
    }

    pub(crate) async fn page_size(&self) -> Result<u64> {
        let asked = || async {
            let settings: Value = optional(self.get("/settings/api").await)?.unwrap_or_default();
            Ok(settings["max_response_items"].as_u64().unwrap_or(PAGE_SIZE).clamp(1, PAGE_SIZE))
        };
        self.shared.page_size.get_or_try_init(asked).await.copied()
    }

    async fn get_with_total<T: DeserializeOwned>(&self, route: &str) -> Result<(T, Option<u64>)> {
        let read = || async {
            let response = self.send(Method::GET, route, None).await?;
            let total = header(&response, "x-total-count");
            Ok((self.http.json(route, response).await?, total))
        };
        self.http.retrying(read).await
    }

    async fn send(&self, method: Method, route: &str, body: Option<&Value>) -> Result<Response> {
        let mut response = self.http.send(method.clone(), &format!("/api/v1{route}"), body).await?;
        // The old path of a renamed repository or owner redirects, and nothing has been done yet.
        for _owner_and_name in 0..2 {
            let location = header::<String>(&response, "location").filter(|_| response.status().is_redirection());
            let Some((_, moved)) = location.as_ref().and_then(|it| it.split_once("/api/v1/")) else { break };
            response = self.http.send(method.clone(), &format!("/api/v1/{moved}"), body).await?;
        }
        self.http.checked(&method, route, response).await
    }
}

impl RepoClient {
    /// The repository as it was last read.
    pub async fn repository(&self) -> Result<Arc<wire::Repository>> {
        let known = self.client.shared.repositories.lock().get(&self.id).cloned();
        match known {
            Some(repository) => Ok(repository),
            None => self.refresh().await,
        }
    }

    /// The repository as it is now.
    pub async fn refresh(&self) -> Result<Arc<wire::Repository>> {
        let found = self.client.find_repository(&format!("/repositories/{}", self.id)).await?;
        found.ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("Gitea no longer shows the repository to {}", self.me.username))
        })
    }

    pub async fn route(&self, rest: impl Display) -> Result<String> {
        Ok(format!("/repos/{}/{rest}", self.repository().await?.full_name))
    }

    pub async fn get<T: DeserializeOwned>(&self, rest: &str) -> Result<T> {
        self.client.get(&self.route(rest).await?).await
    }

    pub async fn list<T: DeserializeOwned>(&self, rest: &str) -> Result<Vec<T>> {
        self.client.list(&self.route(rest).await?).await
    }

    pub async fn write<T: DeserializeOwned>(&self, method: Method, rest: &str, body: Value) -> Result<T> {
        self.client.write(method, &self.route(rest).await?, body).await
    }

    /// Reads an issue or a pull request, which `owner` says the repository of. After a rename, the old path may have
    /// gone to another repository, whose numbers mean other things.
    pub async fn item<T: DeserializeOwned>(&self, rest: &str, owner: fn(&T) -> u64) -> Result<Option<T>> {
        let read = || async { Ok::<_, Error>(optional(self.get(rest).await)?.filter(|item| owner(item) == self.id)) };
        let path = self.repository().await?.full_name.clone();
        match read().await? {
            None if optional(self.refresh().await)?.is_some_and(|now| now.full_name != path) => read().await,
            item => Ok(item),
        }
    }

    /// None if there is no such branch.
    pub async fn branch(&self, name: &str) -> Result<Option<wire::Branch>> {
        optional(self.get(&format!("branches/{}", encode_path(name))).await)
    }
}
