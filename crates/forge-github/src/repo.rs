//! The routes of one repository.
//!
//! They go by its number, as GitHub's own redirects and links to pages do. After a rename, the old path may lead to
//! another repository, whose issues have the same numbers.

use std::{fmt::Display, sync::Arc};

use pinard_forge::{Error, ErrorKind, Result, User, optional, unless_denied};
use pinard_forge_http::{encode_path, header};
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{client::Client, wire};

#[derive(Clone)]
pub(crate) struct RepoClient {
    pub client: Client,
    pub id: u64,
    /// The token's account.
    pub me: User,
}

impl Client {
    /// Reads a repository, and remembers it.
    pub(crate) async fn repository(&self, id: u64) -> Result<Option<Arc<wire::Repository>>> {
        let owner = self.shared.repositories.lock().get(&id).map(|known| known.owner.login.clone());
        let read = async |client: Client| optional(client.get(&format!("/repositories/{id}")).await);
        self.find_repository(owner.as_deref().or(self.owner.as_deref()), read).await
    }

    pub(crate) async fn repository_at(&self, path: &str) -> Result<Option<Arc<wire::Repository>>> {
        let Some((owner, _)) = path.split_once('/').filter(|(_, name)| !name.contains('/')) else { return Ok(None) };
        let route = &format!("/repos/{}", encode_path(path));
        let read = async |client: Client| match client.get(route).await {
            Err(error) if error.status == Some(301) => {
                let location = header::<String>(&client.send(Method::GET, route, None, None).await?, "location");
                let Some(id) = location.as_deref().and_then(moved_to) else { return Ok(None) };
                optional(client.get(&format!("/repositories/{id}")).await)
            }
            read => optional(read),
        };
        self.find_repository(Some(owner), read).await
    }

    /// An App may have to try each of its installations, since the owner may have changed.
    async fn find_repository<F: Future<Output = Result<Option<wire::Repository>>>>(
        &self,
        owner: Option<&str>,
        read: impl Fn(Client) -> F,
    ) -> Result<Option<Arc<wire::Repository>>> {
        let mut found = match (&self.shared.app, owner) {
            (None, _) => read(self.clone()).await?,
            (Some(_), Some(owner)) => unless_denied(read(self.within(owner)).await)?,
            (Some(_), None) => None,
        };
        if let Some(app) = self.shared.app.as_ref().filter(|_| found.is_none()) {
            let mut owners = self.installers(app).await?.into_iter();
            while let Some(owner) = owners.next().filter(|_| found.is_none()) {
                found = unless_denied(read(self.within(&owner)).await)?;
            }
        }
        let found = found.map(Arc::new);
        self.shared.repositories.lock().extend(found.clone().map(|repository| (repository.id, repository)));
        Ok(found)
    }
}

/// The number of the repository that a redirect leads to. Nothing else of the address is used.
pub(crate) fn moved_to(location: &str) -> Option<u64> {
    location.rsplit_once("/repositories/")?.1.parse().ok()
}

impl RepoClient {
    pub fn new(client: &Client, project: &pinard_forge::Project, me: &User) -> Self {
        let owner = project.path.split('/').next().unwrap_or_default();
        Self { client: client.within(owner), id: project.id, me: me.clone() }
    }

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
        self.client.repository(self.id).await?.ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("GitHub no longer shows the repository to {}", self.me.username))
        })
    }

    pub fn route(&self, rest: impl Display) -> String {
        format!("/repositories/{}/{rest}", self.id)
    }

    pub async fn get<T: DeserializeOwned>(&self, rest: &str) -> Result<T> {
        self.client.get(&self.route(rest)).await
    }

    pub async fn list<T: DeserializeOwned>(&self, rest: &str) -> Result<Vec<T>> {
        self.list_in(rest, "").await
    }

    pub async fn list_in<T: DeserializeOwned>(&self, rest: &str, pointer: &str) -> Result<Vec<T>> {
        self.client.list_in(&self.route(rest), pointer).await
    }

    pub async fn write<T: DeserializeOwned>(&self, method: Method, rest: &str, body: Value) -> Result<T> {
        self.client.write(method, &self.route(rest), body).await
    }

    /// None if there is no such branch. A renamed one redirects.
    pub async fn branch(&self, name: &str) -> Result<Option<wire::Branch>> {
        optional(self.get(&format!("branches/{}", encode_path(name))).await)
    }
}
