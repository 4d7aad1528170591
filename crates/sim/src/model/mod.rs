//! A model that plays a script, in the wire formats of OpenAI, Anthropic and Gemini.

mod anthropic;
mod conversation;
mod gemini;
mod openai;
mod player;
mod responses;
mod script;
mod stream;

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use axum::routing::post;
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::conversation::Conversation;
use self::player::{Answer, Player, Refusal};
pub use self::script::{Script, Turn};
use crate::observed::Observed;
use crate::rest::Reply;
use crate::{Result, http};

/// A provider's wire format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    /// `POST /v1/chat/completions`
    OpenAi,
    /// `POST /v1/messages`
    Anthropic,
    /// `POST /v1/responses`
    Responses,
    /// `POST /v1beta/models/<model>:generateContent`, and `:streamGenerateContent`
    Gemini,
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
        let player = Observed::new(Player::new(script));
        let route = |wire| {
            let (player, key) = (player.clone(), api_key.to_owned());
            post(move |uri: Uri, headers: HeaderMap, body: Bytes| async move {
                respond(&player, wire, &key, uri.path(), &headers, &body).await
            })
        };
        let router = Router::new()
            .route("/v1/chat/completions", route(Wire::OpenAi))
            .route("/v1/messages", route(Wire::Anthropic))
            .route("/v1/responses", route(Wire::Responses))
            .route("/v1beta/models/{call}", route(Wire::Gemini));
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

    /// The one key that it accepts.
    pub fn api_key(&self) -> &str {
        &self.api_key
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

async fn respond(
    player: &Observed<Player>,
    wire: Wire,
    key: &str,
    path: &str,
    headers: &HeaderMap,
    raw: &[u8],
) -> Response {
    let body: Value = serde_json::from_slice(raw).unwrap_or_default();
    // Gemini has in its path what the others have in the body.
    let (model, is_streamed) = match path.rsplit('/').next().and_then(|call| call.split_once(':')) {
        Some((model, method)) => (model.to_owned(), method == "streamGenerateContent"),
        None => (body["model"].as_str().unwrap_or_default().to_owned(), body["stream"] == true),
    };
    let parsed = match wire {
        Wire::OpenAi => openai::parse(key, headers, &body),
        Wire::Anthropic => anthropic::parse(key, headers, &body),
        Wire::Responses => responses::parse(key, headers, &body),
        Wire::Gemini => gemini::parse(key, headers, &model, &body),
    };
    let task = parsed.as_ref().ok().and_then(|conversation| conversation.task.clone());
    let index = player.change(|player| {
        player.requests.push(ModelRequest { wire, task, model: model.clone(), body, status: None });
        player.requests.len() - 1
    });
    let (tokens, window) = (raw.len().div_ceil(4), player.read(|player| player.script.window.unwrap_or(usize::MAX)));
    let answer = match parsed {
        Ok(_) if tokens > window => Err(Refusal::new(400, too_long(wire, tokens, window))),
        Ok(conversation) => player::play(player, conversation).await,
        Err(refusal) => Err(refusal),
    };
    let reply = match answer.map(|answer| render(wire, &answer, &model, index, raw.len())) {
        Ok(whole) if is_streamed => Reply { body: stream::events(wire, &whole).into(), ..Reply::empty(200) }
            .header("content-type", "text/event-stream"),
        Ok(whole) => Reply::json(200, &whole),
        Err(refusal) => refuse(wire, &refusal),
    };
    player.change(|player| player.requests[index].status = Some(reply.status));
    reply.into_http()
}

fn too_long(wire: Wire, tokens: usize, window: usize) -> String {
    match wire {
        Wire::OpenAi => format!(
            "This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} tokens."
        ),
        Wire::Responses => "Your input exceeds the context window of this model.".into(),
        Wire::Anthropic => format!("prompt is too long: {tokens} tokens > {window} maximum"),
        Wire::Gemini => {
            format!("The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window}).")
        }
    }
}

/// A token is about four bytes.
fn render(wire: Wire, answer: &Answer, model: &str, number: usize, request_bytes: usize) -> Value {
    let said = match answer {
        Answer::Text(text) => text.len(),
        Answer::Call { name, arguments, .. } => name.len() + arguments.to_string().len(),
    };
    let (input, output) = (request_bytes.div_ceil(4), said.div_ceil(4));
    match wire {
        Wire::OpenAi => openai::render(answer, model, number, input, output),
        Wire::Anthropic => anthropic::render(answer, model, number, input, output),
        Wire::Responses => responses::render(answer, model, number, input, output),
        Wire::Gemini => gemini::render(answer, model, number, input, output),
    }
}

fn refuse(wire: Wire, refusal: &Refusal) -> Reply {
    let body = match wire {
        Wire::OpenAi | Wire::Responses => openai::error(refusal),
        Wire::Anthropic => anthropic::error(refusal),
        Wire::Gemini => gemini::error(refusal),
    };
    let reply = Reply::json(refusal.status, &body);
    match refusal.retry_after {
        Some(seconds) => reply.header("retry-after", seconds.to_string()),
        None => reply,
    }
}
