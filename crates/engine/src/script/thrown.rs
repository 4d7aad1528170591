//! From an exception to a message that names the place.

use std::collections::BTreeMap;

use rquickjs::{Coerced, Ctx};

use super::builtin;

/// What a script threw.
#[derive(Debug)]
pub struct Thrown {
    pub message: String,
    pub stack: String,
}

impl Thrown {
    /// Takes the exception behind a failed call.
    pub fn catch(ctx: &Ctx<'_>, error: &rquickjs::Error) -> Self {
        if error.is_exception() {
            return Self::of(&ctx.catch());
        }
        Self { message: error.to_string(), stack: String::new() }
    }

    pub fn of(value: &rquickjs::Value<'_>) -> Self {
        let stack = value.as_exception().and_then(rquickjs::Exception::stack).unwrap_or_default();
        // Only a full heap keeps an error from being put into words.
        let message = value.get::<Coerced<String>>().map_or_else(|_| "null".into(), |text| text.0);
        Self { message, stack }
    }

    /// The message after `file:line:column` of the innermost frame in the process's own files, else after `entry`.
    /// A file that has a label goes by it.
    pub fn located(&self, entry: &str, labels: &BTreeMap<String, String>) -> String {
        let place = self.stack.lines().find_map(place).unwrap_or(entry);
        let file = place.trim_end_matches(|c: char| c == ':' || c.is_ascii_digit());
        format!("{}{}: {}", labels.get(file).map_or(file, String::as_str), &place[file.len()..], self.message)
    }
}

/// A frame reads `at name (file:1:2)`, `at file:1:2` or `at name (native)`.
fn place(frame: &str) -> Option<&str> {
    let frame = frame.trim().strip_prefix("at ")?;
    let place = frame.strip_suffix(')').and_then(|frame| frame.split_once(" (")).map_or(frame, |(_, place)| place);
    (place.ends_with(|c: char| c.is_ascii_digit()) && !place.starts_with(builtin::PREFIX)).then_some(place)
}
