//! Keeps secrets out of all that a task leaves behind.
//!
//! A task is given some on purpose, such as a registry's token or an agent's own key, and `env` would then put them in
//! its transcript. This guards against that accident. It does not stop a task that encodes them.

use std::{collections::BTreeMap, fs, path::Path, sync::Arc};

use async_trait::async_trait;
use pinard_api::{
    ActionError, Attempt, Broker, Errand, Harness, Task, TaskError, TaskOutcome, TranscriptEntry, Work,
    model::{ModelError, Reply, Request},
};
use serde_json::Value;

use crate::settings::User;

/// How a word in a secret's name ends, as in `PGPASSWORD` and `_authToken`.
const SIGNS: [&str; 9] = ["TOKEN", "KEY", "SECRET", "PASSWORD", "PASSWD", "PASS", "PAT", "AUTH", "CREDENTIALS"];
/// A shorter value is likely a word, such as `postgres`, that results have to be able to hold.
const SHORTEST: usize = 12;

/// Secret values, longest first, each with what is shown in its place.
#[derive(Debug, Clone, Default)]
pub(crate) struct Mask(Vec<(String, String)>);

fn names_a_secret(name: &str) -> bool {
    name.to_uppercase().split(['_', '-', '.']).any(|word| SIGNS.iter().any(|sign| word.ends_with(sign)))
}

/// The password in each `scheme://user:password@host`.
fn url_passwords(text: &str) -> impl Iterator<Item = &str> {
    let logins = text.split("://").skip(1).filter_map(|rest| rest.split(['/', ' ', '\n']).next()?.rsplit_once('@'));
    logins.filter_map(|(login, _)| Some(login.split_once(':')?.1))
}

/// What follows a secret's name in a file of settings, whatever its syntax.
fn secrets_in_file(text: &str) -> Vec<&str> {
    let is_gap = |c: char| c.is_whitespace() || "=:,\"'<>".contains(c);
    let words: Vec<_> = text.split(is_gap).filter(|word| !word.is_empty()).collect();
    words.windows(2).filter(|pair| names_a_secret(pair[0])).map(|pair| pair[1]).chain(url_passwords(text)).collect()
}

impl Mask {
    /// For all that the task may be given or find.
    pub fn of(task: &Task, user: &User) -> Self {
        let mut keys = vec![];
        if let Work::Agent(work) = &task.work {
            keys.extend(&work.agent.service.key_variable);
            if let Harness::Custom { env, .. } = &work.agent.harness {
                keys.extend(env);
            }
        }
        let read = |name: &String| Some((name.clone(), fs::read_to_string(user.home_file(name)?.1).ok()?));
        Self::new(&user.variables, &keys, &task.sandbox.home_files.iter().filter_map(read).collect())
    }

    /// `keys` are the variables that count as secret whatever their names, and `files` has texts by name.
    fn new(variables: &BTreeMap<String, String>, keys: &[&String], files: &BTreeMap<String, String>) -> Self {
        let mut found = vec![];
        for (name, value) in variables {
            let is_a_place = value.contains("://") || Path::new(value).is_absolute() && Path::new(value).exists();
            let whole = Some(value.trim()).filter(|_| (names_a_secret(name) || keys.contains(&name)) && !is_a_place);
            found.extend(whole.into_iter().chain(url_passwords(value)).map(|secret| (secret, name)));
        }
        for (name, text) in files {
            found.extend(secrets_in_file(text).into_iter().map(|secret| (secret, name)));
        }
        found.retain(|(secret, _)| secret.len() >= SHORTEST);
        found.sort_by_key(|(secret, _)| std::cmp::Reverse(secret.len()));
        Self(found.into_iter().map(|(secret, name)| (secret.to_owned(), format!("[{name}]"))).collect())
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

    async fn may_spend(&self, at: &Attempt) -> Result<(), TaskError> {
        self.broker.may_spend(at).await
    }

    async fn complete(&self, at: &Attempt, request: &Request) -> Result<Reply, ModelError> {
        // It goes to a colleague's machine, where a request to the owner's own provider does not.
        let mut masked = serde_json::json!(request);
        self.mask.value(&mut masked);
        let masked = serde_json::from_value(masked).map_err(|it| ModelError::Rejected { message: it.to_string() })?;
        self.broker.complete(at, &masked).await
    }

    async fn take_messages(&self, at: &Attempt) -> Vec<String> {
        self.broker.take_messages(at).await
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

    fn texts<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
        pairs.map(|(name, text)| (name.into(), text.into())).into()
    }

    #[test]
    fn only_the_variables_that_look_like_secrets_are_masked() {
        let cases = [
            ("NPM_TOKEN", "npm_0123456789", "[NPM_TOKEN]"),
            ("PGPASSWORD", "correct horse", "[PGPASSWORD]"),
            ("AWS_SECRET_ACCESS_KEY", "/9x0123456789", "[AWS_SECRET_ACCESS_KEY]"),
            ("GATEWAY", "sk-0123456789", "[GATEWAY]"),
            ("HTTPS_PROXY", "http://me:0a1b2c3d4e5f@proxy:8080", "http://me:[HTTPS_PROXY]@proxy:8080"),
            ("db_password", "postgres", "postgres"),
            ("KEY_FILE", env!("CARGO_MANIFEST_DIR"), env!("CARGO_MANIFEST_DIR")),
            ("KEYBOARD_LAYOUT", "international-us", "international-us"),
        ];
        let mask = Mask::new(&texts(cases.map(|(name, value, _)| (name, value))), &[&"GATEWAY".into()], &texts([]));
        for (_, value, shown) in cases {
            let mut text = value.to_owned();
            mask.text(&mut text);
            assert_eq!(text, shown);
        }
    }

    #[test]
    fn a_secret_in_a_home_file_is_masked() {
        for (file, shown) in [
            ("//npm.example.com/:_authToken=abcdef0123456", "//npm.example.com/:_authToken=[f]"),
            ("machine git.example.com password abcdef0123456", "machine git.example.com password [f]"),
            (r#"{"access_token": "abcdef0123456"}"#, r#"{"access_token": "[f]"}"#),
            ("<password>abcdef0123456</password>", "<password>[f]</password>"),
        ] {
            let mut text = file.to_owned();
            Mask::new(&texts([]), &[], &texts([("f", file)])).text(&mut text);
            assert_eq!(text, shown);
        }
    }
}
