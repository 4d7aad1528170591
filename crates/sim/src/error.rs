//! What can go wrong: for the Rust caller ([`Error`]) and for the HTTP client ([`Failure`]).

use serde_json::{Value, json};

/// The result of a call on the simulator.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call on the simulator failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The forge's rules do not allow it, or git failed (status 500).
    #[error("the simulated forge answered {status} to {action}: {body}")]
    Refused { action: String, status: u16, body: Value },
    /// The port is taken.
    #[error("cannot listen on 127.0.0.1:{port}: {cause}. Choose another port, or 0 for any free one")]
    Listen { port: u16, cause: std::io::Error },
    /// The simulator's folder cannot be written.
    #[error("cannot write to {}: {cause}. Give the simulator a writable folder", dir.display())]
    Folder { dir: std::path::PathBuf, cause: std::io::Error },
}

pub(crate) type Outcome<T> = std::result::Result<T, Failure>;

/// An error as the forge words it.
#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub status: u16,
    pub body: Value,
}

impl Failure {
    pub fn message(status: u16, message: impl Into<Value>) -> Self {
        Self { status, body: json!({ "message": message.into() }) }
    }

    pub fn unauthorized() -> Self {
        Self::message(401, "401 Unauthorized")
    }

    pub fn forbidden() -> Self {
        Self::message(403, "403 Forbidden")
    }

    pub fn not_found() -> Self {
        Self::message(404, "404 Not found")
    }

    pub fn missing(what: &str) -> Self {
        Self::message(404, format!("404 {what} Not Found"))
    }

    pub fn no_route() -> Self {
        Self { status: 404, body: json!({ "error": "404 Not Found" }) }
    }

    pub fn parameter(name: &str, problem: &str) -> Self {
        Self { status: 400, body: json!({ "error": format!("{name} {problem}") }) }
    }

    pub fn invalid(field: &str, problem: &str) -> Self {
        Self::message(400, json!({ field: [problem] }))
    }

    pub fn internal(cause: impl std::fmt::Display) -> Self {
        Self::message(500, format!("500 Internal Server Error - {cause}"))
    }

    /// GitHub's answer for what is not there, and for much that is not allowed.
    pub fn absent() -> Self {
        Self::message(404, "Not Found")
    }

    /// GitHub's usual 422.
    pub fn unprocessable(resource: &str, field: &str, message: &str) -> Self {
        let error = json!({ "resource": resource, "code": "custom", "field": field, "message": message });
        Self { status: 422, body: json!({ "message": "Validation Failed", "errors": [error] }) }
    }

    /// GitHub's other 422, whose errors are plain strings.
    pub fn unprocessable_entity(message: &str) -> Self {
        Self { status: 422, body: json!({ "message": "Unprocessable Entity", "errors": [message] }) }
    }

    /// The message without its JSON wrapping, for git's plain-text channels.
    pub fn text(&self) -> String {
        self.body["message"].as_str().map_or_else(|| self.body.to_string(), str::to_owned)
    }

    pub fn during(self, action: impl Into<String>) -> Error {
        Error::Refused { action: action.into(), status: self.status, body: self.body }
    }
}

pub(crate) fn require(condition: bool, failure: impl FnOnce() -> Failure) -> Outcome<()> {
    if condition { Ok(()) } else { Err(failure()) }
}
