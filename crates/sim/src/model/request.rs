//! What every wire format has in a request.

use serde_json::Value;

use super::Wire;

/// What a request says, whatever its format.
pub(super) struct ParsedRequest<'a> {
    pub wire: Wire,
    pub model: String,
    pub is_streamed: bool,
    pub body: &'a Value,
    pub tokens: usize,
}
