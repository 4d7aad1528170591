//! How a request can fail, and whether to try it again.

use serde_json::Value;

/// The result of a request.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a request gave nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No whole answer came. A write may or may not have happened.
    #[error(
        "GitLab at {url} did not answer ({cause}); check `gitlab.host`, the network, and `gitlab.ca_file` for a private CA"
    )]
    Unreachable { url: String, cause: String },
    #[error("GitLab answered {request} with {status}: {message}")]
    Status { request: String, status: u16, message: String },
    /// GitLab takes no request from this account, on any route, until somebody has seen to it.
    #[error("GitLab refuses this account for now ({message}); sign in as it to see why, or ask an administrator")]
    ShutOut { message: String },
    #[error(
        "GitLab's answer to {request} could not be read ({cause}); check that `gitlab.host` is GitLab's own address"
    )]
    Garbled { request: String, cause: String },
    #[error("the store in which GitLab keeps its files did not give this one ({cause})")]
    FileStore { cause: String },
    /// The client could not be made.
    #[error("{0}")]
    Setup(String),
}

impl Error {
    /// The HTTP status, if there was an answer.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Status { status, .. } => Some(*status),
            _ => None,
        }
    }

    /// Whether GitLab was unwell, out of reach or closed to the account, rather than saying no to this request.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Status { status: 409, message, .. } => message.contains("Resource lock"),
            Self::Status { status, .. } => matches!(status, 408 | 429 | 500..),
            Self::Unreachable { .. } | Self::Garbled { .. } | Self::ShutOut { .. } => true,
            Self::FileStore { .. } | Self::Setup(_) => false,
        }
    }

    /// Whether the token is to blame. On the merge route alone, a 401 means a missing right instead.
    pub fn is_bad_token(&self) -> bool {
        matches!(self, Self::Status { status, message, .. } if *status == 401 || message.contains("insufficient_scope"))
    }

    /// Whether a fine-grained token lacks the permission for this request, though it may have others.
    pub fn lacks_a_permission(&self) -> bool {
        matches!(self, Self::Status { status: 403, message, .. } if message.contains("insufficient_granular_scope"))
    }

    /// Whether GitLab did not even look at the request, so that a write has surely not happened.
    pub fn was_turned_away(&self) -> bool {
        self.is_bad_token() || self.status() == Some(429) || matches!(self, Self::ShutOut { .. })
    }

    /// Whether the same request may work later: after an outage, or with a new token.
    pub fn is_transient(&self) -> bool {
        self.is_outage() || self.is_bad_token()
    }
}

/// Turns "not found" into none.
pub(crate) fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.status() == Some(404) => Ok(None),
        other => other.map(Some),
    }
}

/// The gist of an error's body, where `message` may be a text, a list or a map, and a proxy may send HTML.
pub(crate) fn message_of(body: &[u8], fallback: &str) -> String {
    fn flatten(value: &Value) -> String {
        let join = |parts: Vec<String>| parts.join("; ");
        match value {
            Value::String(text) => text.clone(),
            Value::Array(items) => join(items.iter().map(flatten).collect()),
            Value::Object(map) => join(map.iter().map(|(key, value)| labelled(key, value)).collect()),
            other => other.to_string(),
        }
    }
    fn labelled(key: &str, value: &Value) -> String {
        match key {
            "message" | "error" | "error_description" | "base" => flatten(value),
            _ => format!("{key} {}", flatten(value)),
        }
    }
    let text =
        serde_json::from_slice(body).map_or_else(|_| String::from_utf8_lossy(body).into_owned(), |json| flatten(&json));
    let text = text.trim();
    if text.is_empty() || text.starts_with('<') { fallback.to_owned() } else { text.chars().take(500).collect() }
}
