//! Keeps the values of secret variables out of all that a task leaves behind.
//!
//! A task is given some on purpose, such as a registry's token or an agent's own key, and `env` would then put them in
//! its transcript. This guards against that accident. It does not stop a task that encodes them.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use pinard_api::{ActionError, Attempt, Broker, Errand, TaskError, TaskOutcome, TranscriptEntry};
use serde_json::Value;

const SIGNS: [&str; 9] = ["TOKEN", "KEY", "APIKEY", "SECRET", "PASSWORD", "PASSWD", "PASS", "PAT", "AUTH"];
/// A shorter value is likely a word, such as `postgres`, that results have to be able to hold.
const SHORTEST: usize = 12;

/// Secret values, longest first, each with what is shown in its place.
#[derive(Debug, Clone, Default)]
pub(crate) struct Mask(Vec<(String, String)>);

impl Mask {
    /// For those of the variables that are named like secrets, and the one with the model's key.
    pub fn new(variables: &BTreeMap<String, String>, key_variable: Option<&str>) -> Self {
        let is_secret = |(name, value): &(&String, &String)| {
            let is_named_so = name.split('_').any(|word| SIGNS.iter().any(|sign| word.eq_ignore_ascii_case(sign)));
            (is_named_so || key_variable == Some(name))
                && value.trim().len() >= SHORTEST
                && !value.starts_with(['/', '~'])
        };
        let secrets = variables.iter().filter(is_secret);
        let mut pairs: Vec<_> = secrets.map(|(name, value)| (value.trim().to_owned(), format!("[{name}]"))).collect();
        pairs.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        Self(pairs)
    }

    pub fn outcome(&self, mut outcome: TaskOutcome) -> TaskOutcome {
        match &mut outcome.result {
            Ok(value) => self.value(value),
            Err(TaskError { message, .. }) => self.text(message),
        }
        outcome
    }

    fn text(&self, text: &mut String) {
        for (secret, shown) in &self.0 {
            if text.contains(secret) {
                *text = text.replace(secret, shown);
            }
        }
    }

    fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.value(field)),
            _ => {}
        }
    }
}

/// A broker that is told no secret.
pub(crate) struct Masked {
    pub mask: Mask,
    pub broker: Arc<dyn Broker>,
}

#[async_trait]
impl Broker for Masked {
    async fn call(&self, at: &Attempt, action: &str, mut args: Value) -> Result<Value, ActionError> {
        self.mask.value(&mut args);
        self.broker.call(at, action, args).await
    }

    async fn run_errand(&self, at: &Attempt, mut errand: Errand) -> Result<Value, ActionError> {
        if let Errand::Api(request) = &mut errand {
            request.params.values_mut().for_each(|param| self.mask.value(param));
        }
        self.broker.run_errand(at, errand).await
    }

    async fn record(&self, at: &Attempt, mut entry: TranscriptEntry) {
        match &mut entry {
            TranscriptEntry::Prompt { text }
            | TranscriptEntry::Said { text }
            | TranscriptEntry::ToolResult { text, .. }
            | TranscriptEntry::Notice { text } => self.mask.text(text),
            TranscriptEntry::ToolCall { args, .. } => self.mask.value(args),
            TranscriptEntry::Spent { .. } => {}
        }
        self.broker.record(at, entry).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_looks_like_a_secret_is_masked() {
        let variables = [
            ("NPM_TOKEN", "npm_0123456789"),
            ("db_password", "postgres"),
            ("SSH_AUTH_SOCK", "/run/user/1000/agent"),
            ("GATEWAY", "sk-0123456789"),
            ("KEYBOARD_LAYOUT", "international-us"),
        ];
        let mut text = variables.map(|(_, value)| value).join(" ");
        Mask::new(&variables.map(|(name, value)| (name.into(), value.into())).into(), Some("GATEWAY")).text(&mut text);
        assert_eq!(text, "[NPM_TOKEN] postgres /run/user/1000/agent [GATEWAY] international-us");
    }
}
