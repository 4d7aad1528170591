//! A [`Model`] on any provider that genai has.

mod failure;
mod names;
#[cfg(test)]
mod tests;
mod wire;

use std::time::Duration;

use async_trait::async_trait;
use genai::{
    Client, ModelIden,
    adapter::AdapterKind,
    resolver::{AuthData, Endpoint},
};
pub use names::{UnknownProvider, default_key_variable, guess_provider};
use pinard_api::{
    Model,
    model::{ModelError, Reply, Request},
};
use secrecy::{ExposeSecret, SecretString};
use url::{Host, Url};

use self::failure::Context;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// A reply comes in one piece, after all the model's thinking.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(600);

/// Whom to ask, and with which key.
#[derive(Debug, Clone)]
pub struct Provider {
    /// As genai names it: `anthropic`, `openai`, `gemini`, ...
    pub name: String,
    /// With none, the provider's own address.
    pub base_url: Option<String>,
    /// The only source of the key. A server at `base_url` may need none.
    pub api_key: Option<SecretString>,
    /// Where the user puts the key, for messages.
    pub key_variable: String,
}

/// Why a provider cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ProviderError {
    #[error(transparent)]
    Unknown(#[from] UnknownProvider),
    #[error("the model's base_url is not an HTTP address; write it like http://127.0.0.1:8080/v1")]
    BadUrl,
    #[error("cannot set up HTTPS for the model: {0}. Check that the system's CA certificates are installed")]
    Client(String),
}

/// A model behind a provider's HTTP API.
pub struct GenaiModel {
    client: Client,
    kind: AdapterKind,
    base_url: Option<Url>,
    key: Option<SecretString>,
    key_variable: String,
}

impl GenaiModel {
    /// Makes no request. A missing key is reported by the first one, since many runs need no model.
    pub fn new(provider: Provider) -> Result<Self, ProviderError> {
        let kind = names::kind(&provider.name)?;
        let base_url = provider.base_url.map(|url| base_url(kind, &url).ok_or(ProviderError::BadUrl)).transpose()?;
        let http = http_client(base_url.as_ref()).map_err(|error| ProviderError::Client(failure::causes(&error)))?;
        let client = Client::builder().with_reqwest(http).build();
        let key = provider.api_key.as_ref().map(|key| key.expose_secret().trim()).filter(|key| !key.is_empty());
        Ok(Self {
            client: client.map_err(|error| ProviderError::Client(error.to_string()))?,
            kind,
            base_url,
            key: key.map(SecretString::from),
            key_variable: provider.key_variable,
        })
    }
}

#[async_trait]
impl Model for GenaiModel {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let key = self.key.as_ref().map(ExposeSecret::expose_secret);
        let mut context = Context {
            server: self.kind.as_lower_str().into(),
            model: &request.model,
            key,
            key_variable: &self.key_variable,
        };
        if key.is_none() && self.base_url.is_none() && self.kind.default_key_env_name().is_some() {
            return Err(context.missing_key());
        }
        let (name, options) = wire::model(self.kind, &request.model);
        let target = self.client.resolve_service_target(ModelIden::new(self.kind, name)).await;
        let mut target = target.map_err(|error| context.explain(&error))?;
        // Any key at all keeps genai from looking for one in the environment.
        target.auth = AuthData::from_single(key.unwrap_or("none"));
        if let Some(url) = &self.base_url {
            target.endpoint = Endpoint::from_owned(url.as_str());
        }
        if let Ok(url) = Url::parse(target.endpoint.base_url()) {
            context.server = format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
        }
        match self.client.exec_chat(target, wire::request(self.kind, request), Some(&options)).await {
            Ok(response) => match response.captured_raw_body.as_ref().and_then(|body| context.in_body(body)) {
                Some(error) => Err(error),
                None => Ok(wire::reply(self.kind, response)),
            },
            Err(error) => wire::salvage(&error).ok_or_else(|| context.explain(&error)),
        }
    }
}

/// genai joins its paths to a base that ends in a slash, and Anthropic's own tools leave `/v1` out of theirs.
fn base_url(kind: AdapterKind, text: &str) -> Option<Url> {
    let mut url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let path = url.path().trim_end_matches('/');
    let version = if kind == AdapterKind::Anthropic && !path.ends_with("/v1") { "/v1" } else { "" };
    url.set_path(&format!("{path}{version}/"));
    Some(url)
}

fn http_client(base_url: Option<&Url>) -> reqwest::Result<reqwest::Client> {
    // A redirect would carry a key in `x-api-key` to wherever it leads.
    let mut http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    http = http.connect_timeout(CONNECT_TIMEOUT).timeout(REQUEST_TIMEOUT).tcp_keepalive(Duration::from_secs(30));
    let is_local = match base_url.and_then(Url::host) {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    };
    if is_local {
        http = http.no_proxy();
    }
    if is_local && base_url.is_some_and(|url| url.scheme() == "http") {
        // Loading the system's certificates takes time, and fails on a machine that has none.
        http = http.tls_certs_only([]);
    }
    http.build()
}
