//! An App's installations, each of which gives it a token for an hour.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use pinard_forge::{Error, ErrorKind, Result};
use reqwest::Method;
use secrecy::SecretString;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    app::{App, InstallationToken},
    client::Client,
};

/// A token is replaced this long before it expires, so that git can still use one that it has been given.
const MARGIN: SignedDuration = SignedDuration::from_mins(15);

#[derive(Deserialize)]
pub(crate) struct Installation {
    id: u64,
    account: Option<Account>,
    /// Each is `read` or `write`.
    pub permissions: BTreeMap<String, String>,
    pub html_url: String,
    suspended_at: Option<String>,
}

/// An enterprise has no login.
#[derive(Deserialize)]
struct Account {
    login: Option<String>,
}

impl Client {
    /// What the API and git take just now.
    pub(crate) async fn access_token(&self) -> Result<SecretString> {
        let Some(app) = &self.shared.app else { return Ok(self.shared.token.clone()) };
        let installation = self.installation(app).await?;
        match self.token_of(app, installation).await {
            // It has been removed, and may have been installed again.
            Err(error) if error.kind == ErrorKind::NotFound => {
                app.installations.lock().clear();
                self.token_of(app, self.installation(app).await?).await
            }
            token => token,
        }
    }

    async fn token_of(&self, app: &App, installation: u64) -> Result<SecretString> {
        #[derive(Deserialize)]
        struct Given {
            token: String,
            expires_at: Timestamp,
        }
        let (mut tokens, now) = (app.tokens.lock().await, self.shared.clock.now());
        if let Some(known) = tokens.get(&installation).filter(|known| known.good.contains(&now)) {
            return Ok(known.token.clone());
        }
        let route = format!("/app/installations/{installation}/access_tokens");
        let Given { token, expires_at } = self.as_the_app(app, Method::POST, &route).await?;
        let life = expires_at.duration_since(self.http.answered_at().unwrap_or(now)) - MARGIN;
        let (token, until) = (SecretString::from(token), now.checked_add(life).unwrap_or(now));
        tokens.insert(installation, InstallationToken { token: token.clone(), good: now..until });
        Ok(token)
    }

    async fn installation(&self, app: &App) -> Result<u64> {
        let known = || match (&self.owner, app.installations.lock()) {
            (Some(owner), all) => all.get(owner).copied(),
            (None, all) => all.values().min().copied(),
        };
        if known().is_none() {
            self.installers(app).await?;
        }
        let place = self.owner.as_deref().unwrap_or("any account");
        let remedy = format!("the GitHub App is not installed on {place}; in the App's settings, choose Install App");
        known().ok_or(Error::new(ErrorKind::Forbidden, remedy))
    }

    /// The accounts that have installed it.
    pub(crate) async fn installers(&self, app: &App) -> Result<Vec<String>> {
        let mut all = BTreeMap::new();
        for page in 1.. {
            let route = format!("/app/installations?per_page=100&page={page}");
            let listed: Vec<Installation> = self.as_the_app(app, Method::GET, &route).await?;
            let is_last = listed.len() < 100;
            let working = listed.into_iter().filter(|it| it.suspended_at.is_none());
            all.extend(working.filter_map(|it| Some((it.account?.login?.to_lowercase(), it.id))));
            if is_last {
                break;
            }
        }
        app.installations.lock().clone_from(&all);
        Ok(all.into_keys().collect())
    }

    /// A request with the App's own key. None of them does harm if it is repeated.
    pub(crate) async fn as_the_app<T: DeserializeOwned>(&self, app: &App, method: Method, route: &str) -> Result<T> {
        let ask = || async {
            let (token, path) = (app.web_token(self.shared.clock.now())?, format!("{}{route}", self.shared.rest));
            let response = self.send_as(&token, method.clone(), &path, None, None).await?;
            self.http.json(route, self.checked(&method, route, response).await?).await
        };
        self.http.retrying(ask).await
    }
}
