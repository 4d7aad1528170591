//! A [`Model`] behind a provider's HTTP API.
//!
//! genai knows the providers' names, addresses and key variables. The requests and replies are this module's, as
//! genai's leave out what providers insist on: reasoning to send back, cache marks on the clouds, Ollama's window.

mod dialect;
mod ending;
mod failure;
mod formats;
mod interactions;
mod key;
mod names;
mod partial_reply;
pub(crate) mod refusal_text;
pub(crate) mod relayed;
#[cfg(test)]
mod tests;
mod transport;
mod turns;

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;
use genai::{
    Client, ModelIden, ServiceTarget,
    adapter::AdapterKind,
    resolver::{AuthData, Endpoint},
};
pub use key::TokenCommand;
pub(crate) use names::usual_spelling;
pub use names::{UnknownProvider, default_key_variable, guess_provider};
use pinard_types::{
    Model, ModelSettings,
    model::{BYTES_PER_TOKEN, Message, ModelError, Reply, Request},
};
use reqwest::StatusCode;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use url::Url;

use self::{
    dialect::Dialect,
    failure::Context,
    formats::{Call, Format},
    key::Key,
    partial_reply::PartialReply,
};

const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
/// Ollama's own is 4,096 tokens on most machines, which a task's first message nearly fills.
const OLLAMA_WINDOW: u64 = 32_768;
/// What is left of a window must be this much for a request to be worth making.
const LEAST_REPLY: u64 = 256;

/// Whom to ask, and with which key.
#[derive(Debug, Clone, Default)]
pub struct Provider {
    /// As genai names it: `anthropic`, `openai`, `gemini`, ...
    pub name: String,
    /// With none, the provider's own address.
    pub base_url: Option<String>,
    /// A server at `base_url` may need none.
    pub api_key: Option<SecretString>,
    /// Where the user puts the key, for messages.
    pub key_variable: String,
    pub settings: ModelSettings,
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
pub struct HttpModel {
    http: reqwest::Client,
    genai: Client,
    kind: AdapterKind,
    base_url: Option<Url>,
    key: Key,
    key_variable: String,
    settings: ModelSettings,
    /// For each model, what its server last accepted.
    dialects: Mutex<HashMap<String, Dialect>>,
}

impl HttpModel {
    /// Makes no request. A missing key is reported by the first one, since many runs need no model.
    pub fn new(provider: Provider) -> Result<Self, ProviderError> {
        let (kind, mut settings) = (names::kind(&provider.name)?, provider.settings);
        let base_url = provider.base_url.map(|url| base_url(kind, &url).ok_or(ProviderError::BadUrl)).transpose()?;
        if kind == AdapterKind::Ollama {
            let for_the_output = settings.max_output_tokens.unwrap_or(0).saturating_mul(2);
            settings.context_window.get_or_insert(OLLAMA_WINDOW.max(for_the_output));
        }
        let http = transport::client(base_url.as_ref(), settings.idle_timeout.unwrap_or(IDLE_TIMEOUT)).build();
        let http = http.map_err(|error| ProviderError::Client(failure::causes(&error)))?;
        let genai = Client::builder().with_reqwest(http.clone()).build();
        Ok(Self {
            http,
            genai: genai.map_err(|error| ProviderError::Client(error.to_string()))?,
            kind,
            base_url,
            key: Key::fixed(provider.api_key.as_ref()),
            key_variable: provider.key_variable,
            settings,
            dialects: Mutex::default(),
        })
    }

    /// Takes its key from a command, which is run again whenever the provider refuses the last one.
    pub fn with_token_command(self, command: TokenCommand) -> Self {
        Self { key: Key::printed_by(command), ..self }
    }

    async fn address(&self) -> Result<Url, ModelError> {
        if let Some(url) = &self.base_url {
            return Ok(url.clone());
        }
        let target = self.genai.resolve_service_target(ModelIden::new(self.kind, "any")).await.ok();
        let own = target.as_ref().map(|target| target.endpoint.base_url());
        // Cohere's own format is not one that is spoken here, but it copies OpenAI's at another path.
        let own = if self.kind == AdapterKind::Cohere { Some("https://api.cohere.ai/compatibility/v1/") } else { own };
        own.and_then(|url| Url::parse(url).ok()).filter(|url| !url.path().contains("/projects//")).ok_or_else(|| {
            let remedy = if self.kind == AdapterKind::Vertex { "VERTEX_PROJECT_ID" } else { "models.base_url" };
            let message = format!("the address of {} is not known. Set {remedy}", self.kind.as_lower_str());
            ModelError::Misconfigured { message }
        })
    }

    /// Asks once, or twice if a token had expired.
    async fn ask(&self, format: Format, request: &Request, dialect: Dialect) -> Result<Reply, ModelError> {
        let (reader, address) = (format.reader(&request.model), self.address().await?);
        let (turns, prefix) = turns::prepare(request, &reader);
        let call = Call { kind: self.kind, request, turns: &turns, settings: self.settings, dialect };
        let (mut key, mut may_renew) = (self.key.get(None).await?, self.key.command.is_some());
        loop {
            let context = Context {
                server: format!("{}{}", address.origin().ascii_serialization(), address.path().trim_end_matches('/')),
                model: &request.model,
                key: key.as_ref().map(ExposeSecret::expose_secret),
                key_variable: self.key.command.as_ref().map_or(&self.key_variable, |command| &command.variable),
                key_expires: self.kind == AdapterKind::Vertex,
                has_pictures: request.has_pictures(),
                has_effort: self.settings.reasoning_effort.is_some(),
                idle_timeout: self.settings.idle_timeout.unwrap_or(IDLE_TIMEOUT),
            };
            if key.is_none() && self.base_url.is_none() && self.kind.default_key_env_name().is_some() {
                return Err(context.missing_key(self.kind.as_lower_str()));
            }
            let mut draft = PartialReply::default();
            let received = if self.kind == AdapterKind::GeminiIx {
                self.ask_genai(&call, &address, &context, &mut draft).await.map(Ok)?
            } else {
                let response = self.post(format, &call, &address, &context).await?;
                if response.status() == StatusCode::UNAUTHORIZED && std::mem::take(&mut may_renew) {
                    key = self.key.get(context.key).await?;
                    continue;
                }
                transport::receive(context.successful(response).await?, format, &mut draft).await
            };
            return ending::conclude(draft, received, &call, &context, [reader.source, prefix]);
        }
    }

    async fn post(
        &self,
        format: Format,
        call: &Call<'_>,
        address: &Url,
        context: &Context<'_>,
    ) -> Result<reqwest::Response, ModelError> {
        let (path, body) = format.write(call);
        let (path, query) = path.split_once('?').map_or((&*path, None), |(path, query)| (path, Some(query)));
        let mut url = address.clone();
        url.set_path(&format!("{}{path}", address.path()));
        let query: Vec<_> = address.query().into_iter().chain(query).collect();
        url.set_query(Some(query.join("&")).filter(|query| !query.is_empty()).as_deref());
        let (name, value) = format.authorization(self.kind, context.key.unwrap_or("none"));
        let mut post = self.http.post(url).json(&body);
        // Ollama signs its own requests for cloud models.
        if self.kind != AdapterKind::Ollama || context.key.is_some() {
            post = post.header(name, value);
        }
        if format == Format::Anthropic && self.kind != AdapterKind::Vertex {
            post = post.header("anthropic-version", "2023-06-01");
        }
        if self.kind == AdapterKind::GithubCopilot {
            post = post.header("accept", "application/vnd.github+json");
        }
        post.send().await.map_err(|error| context.unanswered(&error))
    }

    async fn ask_genai(
        &self,
        call: &Call<'_>,
        address: &Url,
        context: &Context<'_>,
        draft: &mut PartialReply,
    ) -> Result<(), ModelError> {
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(address.as_str()),
            // Any key at all keeps genai from looking for one in the environment.
            auth: AuthData::from_single(context.key.unwrap_or("none")),
            model: ModelIden::new(self.kind, call.request.model.as_str()),
        };
        let (request, options) = interactions::write(call);
        let response = Box::pin(self.genai.exec_chat(target, request, Some(&options))).await;
        interactions::read(response.map_err(|error| context.explain(&error))?, draft);
        Ok(())
    }

    /// The window must leave room for a reply. Some servers would cut a longer request without a word.
    fn check_size(&self, request: &Request) -> Result<(), ModelError> {
        let (tokens, window) = (request.estimated_tokens(), self.settings.context_window.unwrap_or(u64::MAX));
        // A funded task does not know the window, and makes room only when it is refused.
        let history = request.messages.iter().skip(1).map(Message::size).sum::<usize>() / BYTES_PER_TOKEN;
        let should_shrink = self.room().is_some_and(|room| tokens > room) && history as u64 > tokens / 2;
        match window.saturating_sub(tokens) {
            left if left >= LEAST_REPLY && !should_shrink => Ok(()),
            _ => Err(ModelError::Rejected {
                message: format!("a request of about {tokens} tokens is too much for a context window of {window}"),
            }),
        }
    }
}

#[async_trait]
impl Model for HttpModel {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        self.check_size(request)?;
        let format = Format::of(self.kind, self.base_url.is_some(), &request.model);
        let known = self.dialects.lock().await.get(&request.model).copied();
        let usual = || Dialect::usual(format.usual_output_limit(&request.model), &request.model, self.settings);
        let mut dialect = known.unwrap_or_else(usual);
        loop {
            match self.ask(format, request, dialect.fitted(request, self.settings)).await {
                Ok(reply) => {
                    if known != Some(dialect) {
                        self.dialects.lock().await.insert(request.model.clone(), dialect);
                    }
                    return Ok(Reply { model: Some(request.model.clone()), ..reply });
                }
                Err(ModelError::Rejected { message }) => match dialect.after(&message, request, self.settings) {
                    Some(next) => dialect = next,
                    None => return Err(failure::with_remedy(message)),
                },
                Err(error) => return Err(error),
            }
        }
    }

    fn room(&self) -> Option<u64> {
        let ModelSettings { context_window, max_output_tokens, .. } = self.settings;
        context_window.map(|window| window.saturating_sub(max_output_tokens.unwrap_or((window / 4).min(64_000))))
    }
}

/// Paths are joined to a base that ends in a slash, and Anthropic's own tools leave `/v1` out of theirs.
fn base_url(kind: AdapterKind, text: &str) -> Option<Url> {
    let mut url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let path = url.path().trim_end_matches('/');
    let version = if kind == AdapterKind::Anthropic && !path.ends_with("/v1") { "/v1" } else { "" };
    url.set_path(&format!("{path}{version}/"));
    Some(url)
}
