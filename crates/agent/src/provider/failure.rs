//! What a failed request means, and what to do about it.

use std::{
    collections::BTreeSet,
    error::Error,
    iter,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use genai::webc;
use jiff::{Timestamp, fmt::rfc2822};
use pinard_api::model::{ModelError, PATIENCE, UNTIL_FURTHER_NOTICE};
use reqwest::header::{DATE, HeaderMap, RETRY_AFTER};
use serde_json::Value;

/// How OpenAI and Anthropic say in a 400 or a 429 that an account is empty. Gemini's "quota" is often just a minute's.
const SIGNS_OF_A_SPENT_QUOTA: [&str; 4] = ["insufficient_quota", "billing_hard_limit", "credit balance", "usage limit"];

/// The servers that have answered this program. Their address is right, so a refused connection is an outage.
fn known_servers() -> MutexGuard<'static, BTreeSet<String>> {
    static SERVERS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    SERVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What messages say about a request, and the key that they must not.
pub(super) struct Context<'a> {
    pub server: String,
    pub model: &'a str,
    pub key: Option<&'a str>,
    pub key_variable: &'a str,
}

impl Context<'_> {
    pub fn missing_key(&self) -> ModelError {
        let Self { server, key_variable, .. } = self;
        ModelError::Misconfigured { message: format!("there is no API key for {server}. Set {key_variable} to one") }
    }

    pub fn explain(&self, error: &genai::Error) -> ModelError {
        let server = &self.server;
        match error {
            genai::Error::WebModelCall { webc_error, .. } => self.web_failure(webc_error),
            genai::Error::ChatResponseGeneration { response_body, cause, .. } => {
                let message = format!("the model's reply could not be understood ({})", self.quote(cause));
                self.in_body(response_body).unwrap_or(ModelError::Garbled { message })
            }
            other => ModelError::Misconfigured {
                message: format!(
                    "cannot ask {server}: {}. Check the `models` settings",
                    self.quote(&other.to_string())
                ),
            },
        }
    }

    /// The error in a reply that came as a success, as gateways send when what lies behind them fails.
    pub fn in_body(&self, body: &Value) -> Option<ModelError> {
        known_servers().insert(self.server.clone());
        let error = body.get("error").filter(|error| error.is_object() || error.is_string())?;
        let status =
            error["code"].as_u64().and_then(|code| code.try_into().ok()).filter(|code| (400..600).contains(code));
        Some(self.refusal(status.unwrap_or(502), &body.to_string(), None))
    }

    fn web_failure(&self, error: &webc::Error) -> ModelError {
        let (server, variable) = (&self.server, self.key_variable);
        let unavailable = |message, unreachable| ModelError::Unavailable { message, retry_after: None, unreachable };
        match error {
            webc::Error::ResponseFailedStatus { status, body, headers } => {
                self.refusal(status.as_u16(), body, retry_after(headers))
            }
            webc::Error::ResponseFailedNotJson { content_type, .. } => ModelError::Misconfigured {
                message: format!("{server} answered with {:?}, not JSON. Check base_url", self.quote(content_type)),
            },
            webc::Error::Reqwest(error) if error.is_builder() => ModelError::Misconfigured {
                message: format!("no request to {server} can be made. Check {variable} for stray characters"),
            },
            webc::Error::Reqwest(error) if error.is_connect() && !known_servers().contains(server) => {
                let cause = self.quote(&causes(error));
                let remedy = "Check base_url and the network, and that the server is running";
                unavailable(format!("cannot connect to the model at {server}: {cause}. {remedy}"), true)
            }
            webc::Error::Reqwest(error) => {
                unavailable(format!("the model at {server} did not answer: {}", self.quote(&causes(error))), false)
            }
            _ => unavailable(format!("the reply of the model at {server} was cut off"), false),
        }
    }

    fn refusal(&self, status: u16, body: &str, retry_after: Option<Duration>) -> ModelError {
        let Self { server, model, key_variable, .. } = self;
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let said = ["/error/message", "/error", "/message"].iter().find_map(|path| json.pointer(path)?.as_str());
        let said = self.quote(said.unwrap_or(body));
        let what = if said.is_empty() { format!("HTTP {status}") } else { format!("HTTP {status}: {said}") };
        // Gemini answers a wrong key with 400, and Anthropic an empty account.
        let is_about = |signs: &[&str]| signs.iter().any(|sign| body.to_lowercase().contains(sign));
        let is_400_about = |signs: &[&str]| status == 400 && is_about(signs);
        let misconfigured = |message| ModelError::Misconfigured { message };
        if status == 402 || (matches!(status, 400 | 429) && is_about(&SIGNS_OF_A_SPENT_QUOTA)) {
            let message =
                format!("the quota at {server} is spent ({what}). Top up the account of the key in {key_variable}");
            let retry_after = retry_after.filter(|wait| *wait > PATIENCE).or(Some(UNTIL_FURTHER_NOTICE));
            ModelError::Unavailable { message, retry_after, unreachable: false }
        } else if matches!(status, 401 | 403) || is_400_about(&["api key", "api_key_invalid"]) {
            misconfigured(match self.key {
                Some(_) => {
                    format!("{server} refused the API key ({what}). Set {key_variable} to a key that may use {model}")
                }
                None => format!("{server} wants an API key ({what}). Set {key_variable} to one"),
            })
        } else if matches!(status, 300..=399 | 404 | 405)
            || is_400_about(&["model_not_found", "invalid model", "valid model id"])
        {
            misconfigured(format!(
                "{server} does not serve the model {model:?} ({what}). Check the model's id, base_url (which often \
                 ends in /v1), and that the key in {key_variable} may use that model"
            ))
        } else if matches!(status, 408 | 409 | 425 | 429 | 500..) {
            let message = format!("the model at {server} is unavailable ({what})");
            ModelError::Unavailable { message, retry_after, unreachable: false }
        } else {
            ModelError::Rejected { message: format!("the model at {server} turned the request down ({what})") }
        }
    }

    /// A server's words on one short line. Some repeat the key that they were sent.
    fn quote(&self, text: &str) -> String {
        let text = self.key.map_or_else(|| text.to_owned(), |key| text.replace(key, "[key]"));
        text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(500).collect()
    }
}

/// Why a request failed. The error's own text is left out where it can be, since it is mostly the URL.
pub(super) fn causes(error: &reqwest::Error) -> String {
    let root = iter::successors(error.source(), |cause| (*cause).source()).last();
    root.map_or_else(|| error.to_string(), ToString::to_string)
}

/// `Retry-After` in seconds, or as a date, which is measured by the server's own clock.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = |text: &str| rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    let now = headers.get(DATE).and_then(|value| date(value.to_str().ok()?)).unwrap_or_else(Timestamp::now);
    date(text)?.duration_since(now).try_into().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::retry;

    fn context(server: &str) -> Context<'static> {
        Context { server: server.into(), model: "m", key: Some("sk-made-up"), key_variable: "KEY" }
    }

    /// Whether the task gives way at the first such refusal.
    fn gives_way(status: u16, error: Value, seconds: Option<u64>) -> bool {
        match context("x").refusal(status, &json!({"error": error}).to_string(), seconds.map(Duration::from_secs)) {
            ModelError::Unavailable { retry_after, unreachable: false, .. } => {
                retry::pause(0, Duration::ZERO, retry_after, false).is_none()
            }
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_spent_quota_postpones_at_once_and_a_rate_limit_is_waited_out() {
        assert!(gives_way(429, json!({"message": "You exceeded your quota", "code": "insufficient_quota"}), None));
        assert!(gives_way(429, json!({"type": "insufficient_quota"}), Some(1)));
        assert!(gives_way(402, json!("Payment required"), None));
        assert!(gives_way(400, json!({"message": "Your credit balance is too low"}), None));
        assert!(gives_way(400, json!({"message": "You have reached your specified API usage limits."}), None));
        assert!(gives_way(429, json!({"message": "Rate limit reached"}), Some(3600)));
        assert!(!gives_way(429, json!({"message": "Rate limit reached"}), Some(20)));
        assert!(!gives_way(429, json!({"message": "Quota exceeded for requests per minute"}), None));
    }

    #[tokio::test]
    async fn a_refused_connection_is_an_outage_once_the_server_has_answered() {
        let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let refused = webc::Error::Reqwest(client.get(format!("http://{closed}")).send().await.unwrap_err());
        let context = context("a server of this test alone");
        assert!(matches!(context.web_failure(&refused), ModelError::Unavailable { unreachable: true, .. }));
        assert_eq!(context.in_body(&json!({"choices": []})), None);
        assert!(matches!(context.web_failure(&refused), ModelError::Unavailable { unreachable: false, .. }));
    }
}
