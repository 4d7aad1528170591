//! How a request can fail, and whether to try it again.

/// The result of a request.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a request gave nothing. The message names the forge, and the remedy where there is one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// The name of the forge that has answered, if one has.
    pub forge: Option<&'static str>,
    /// The HTTP status, if there was an answer. It is for adapters: all else goes by the kind.
    pub status: Option<u16>,
}

/// What a failure means for its caller.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// No whole answer came. A write may or may not have happened.
    Unreachable,
    /// The answer could not be read. A write may or may not have happened.
    Garbled,
    /// The forge has said that it is unwell. A write may or may not have happened.
    Unavailable,
    RateLimited,
    /// The forge takes no request from this account, on any route, until somebody has seen to it.
    ShutOut,
    BadToken,
    /// The token lacks the permission for this request, though it may have others.
    MissingPermission,
    Forbidden,
    NotFound,
    /// What was to be made is there already, or what was to be changed has moved on.
    Conflict,
    /// CI is on, but this account may not read it.
    Hidden,
    /// This forge cannot do that.
    Unsupported,
    /// Any other no.
    Refused,
    /// The client could not be made.
    Setup,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string(), forge: None, status: None }
    }

    /// Whether the forge was unwell, out of reach or closed to the account, rather than saying no to this request.
    pub fn is_outage(&self) -> bool {
        use ErrorKind::{Garbled, RateLimited, ShutOut, Unavailable, Unreachable};
        matches!(self.kind, Unreachable | Garbled | Unavailable | RateLimited | ShutOut)
    }

    /// Whether the forge did not even look at the request, so that a write has surely not happened.
    pub fn was_turned_away(&self) -> bool {
        matches!(self.kind, ErrorKind::BadToken | ErrorKind::RateLimited | ErrorKind::ShutOut)
    }

    /// Whether the same request may work later: after an outage, or with a new token.
    pub fn is_transient(&self) -> bool {
        self.is_outage() || self.kind == ErrorKind::BadToken
    }

    /// Turns an error of that kind into the default value.
    pub fn unless<T: Default>(self, kind: ErrorKind) -> Result<T> {
        if self.kind == kind { Ok(T::default()) } else { Err(self) }
    }

    /// Whether this account may not see the thing, or there is none. Forges often say the one for the other.
    pub fn is_denial(&self) -> bool {
        matches!(self.kind, ErrorKind::Forbidden | ErrorKind::MissingPermission | ErrorKind::NotFound)
    }
}

/// Turns "not found" into none.
pub fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Turns a [denial](Error::is_denial) into the default value.
pub fn unless_denied<T: Default>(result: Result<T>) -> Result<T> {
    match result {
        Err(error) if error.is_denial() => Ok(T::default()),
        other => other,
    }
}
