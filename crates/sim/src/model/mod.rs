//! A model that plays a script, in the wire formats of OpenAI, Anthropic, Gemini, Bedrock and Ollama.

mod anthropic;
mod bedrock;
mod conversation;
mod errors;
mod gemini;
mod ollama;
mod openai;
mod player;
mod prefix;
mod request;
mod respond;
mod responses;
mod rules;
mod script;
mod stream;

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use axum::routing::post;
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::conversation::Conversation;
use self::player::Player;
use self::respond::respond;
pub use self::script::{Script, StreamFault, Turn};
use crate::observed::Observed;
use crate::{Result, http};

const VERTEX: &str = "/v1/projects/{project}/locations/{location}/publishers";

/// A provider's wire format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    /// `POST /v1/chat/completions`
    OpenAi,
    /// `POST /v1/messages`, and Vertex's `:rawPredict` and `:streamRawPredict`
    Anthropic,
    /// `POST /v1/responses`
    Responses,
    /// `POST /v1beta/models/<model>:generateContent`, and `:streamGenerateContent`, also on Vertex
    Gemini,
    /// `POST /model/<model>/converse`, and `/converse-stream`
    Bedrock,
    /// `POST /api/chat`
    Ollama,
}

/// A request that reached the model server, whether or not it was accepted.
#[derive(Debug, Clone)]
pub struct ModelRequest {
    pub wire: Wire,
    /// From the first user message's `Task: <id>` line.
    pub task: Option<String>,
    pub model: String,
    /// Null if it was not JSON.
    pub body: Value,
    /// `None` while the request is held.
    pub status: Option<u16>,
}

/// A running scripted model. Dropping it stops the server.
pub struct ModelServer {
    player: Observed<Player>,
    url: String,
    api_key: String,
    _stop: DropGuard,
}

impl ModelServer {
    /// Starts on any free loopback port, with a made-up key.
    pub async fn start(script: Script) -> Result<Self> {
        Self::start_on(0, &format!("sk-sim-{}", crate::world::access::unique_hex(0)), script).await
    }

    /// Starts on this port, and accepts this key.
    pub async fn start_on(port: u16, api_key: &str, script: Script) -> Result<Self> {
        let (listener, url) = http::listen(port).await?;
        let player = Observed::new(Player::new(script, api_key));
        let route = |wire| {
            let player = player.clone();
            post(move |uri: Uri, headers: HeaderMap, body: Bytes| async move {
                respond(&player, wire, uri.path(), headers, &body).await
            })
        };
        let router = Router::new()
            .route("/v1/chat/completions", route(Wire::OpenAi))
            .route("/v1/messages", route(Wire::Anthropic))
            .route("/v1/responses", route(Wire::Responses))
            .route("/v1beta/models/{call}", route(Wire::Gemini))
            .route(&format!("{VERTEX}/anthropic/models/{{call}}"), route(Wire::Anthropic))
            .route(&format!("{VERTEX}/google/models/{{call}}"), route(Wire::Gemini))
            .route("/model/{model}/converse", route(Wire::Bedrock))
            .route("/model/{model}/converse-stream", route(Wire::Bedrock))
            .route("/api/chat", route(Wire::Ollama));
        let stop = CancellationToken::new();
        http::serve(listener, router, stop.clone());
        Ok(Self { player, url, api_key: api_key.into(), _stop: stop.drop_guard() })
    }

    /// The origin, such as `http://127.0.0.1:4000`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The origin with `/v1`.
    pub fn base_url(&self) -> String {
        format!("{}/v1", self.url)
    }

    /// The one key that it accepts, until that expires.
    pub fn api_key(&self) -> &str {
        &self.api_key
    }

    /// Lets the key expire, as a token for Vertex does. From now on it accepts only this one.
    pub fn renew_key(&self, key: &str) {
        self.player.change(|player| player.key = key.into());
    }

    /// Replaces the script. Each task's next conversation is its first under the new one.
    pub fn set_script(&self, script: Script) {
        self.player.change(|player| player.set_script(script));
    }

    /// Every conversation that was started, oldest first, each as its latest request showed it.
    pub fn conversations(&self) -> Vec<Conversation> {
        self.player.read(Player::conversations)
    }

    /// The task id of each conversation, oldest first.
    pub fn tasks(&self) -> Vec<String> {
        self.conversations().into_iter().filter_map(|conversation| conversation.task).collect()
    }

    /// Every request, oldest first.
    pub fn requests(&self) -> Vec<ModelRequest> {
        self.player.read(|player| player.requests.clone())
    }

    /// Calls `check` now and whenever a request arrives or is answered, until it gives a value.
    pub async fn until<T>(&self, check: impl FnMut() -> Option<T>) -> T {
        self.player.until(check).await
    }
}
