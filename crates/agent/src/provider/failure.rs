//! What a failed request means, and what to do about it.

use std::{collections::BTreeSet, error::Error, iter, time::Duration};

use genai::webc;
use jiff::{Timestamp, fmt::rfc2822};
use parking_lot::{Mutex, MutexGuard};
use pinard_types::model::{ModelError, PATIENCE, UNTIL_FURTHER_NOTICE};
use reqwest::{
    Response,
    header::{DATE, HeaderMap, RETRY_AFTER},
};
use serde_json::Value;

use super::{refusal_text, transport::BodyError};

const LONGEST_REFUSAL: usize = 1 << 20;
/// A shorter key is a stand-in for a server that wants none, and hiding it would garble the server's words.
const SHORTEST_SECRET: usize = 8;

/// The servers that have answered this program. Their address is right, so a refused connection is an outage.
fn known_servers() -> MutexGuard<'static, BTreeSet<String>> {
    static SERVERS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    SERVERS.lock()
}

/// What messages say about a request, and the key that they must not.
#[derive(Default)]
pub(super) struct Context<'a> {
    pub server: String,
    pub model: &'a str,
    pub key: Option<&'a str>,
    pub key_variable: &'a str,
    pub key_expires: bool,
    pub has_pictures: bool,
    pub has_effort: bool,
    pub idle_timeout: Duration,
}

impl Context<'_> {
    pub fn missing_key(&self, provider: &str) -> ModelError {
        let key_variable = self.key_variable;
        ModelError::Misconfigured { message: format!("there is no API key for {provider}. Set {key_variable} to one") }
    }

    /// The response, unless its status says that it is a refusal.
    pub async fn successful(&self, mut response: Response) -> Result<Response, ModelError> {
        if response.status().is_success() {
            known_servers().insert(self.server.clone());
            return Ok(response);
        }
        let mut body = Vec::new();
        while body.len() < LONGEST_REFUSAL
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
        Err(self.refusal(response.status().as_u16(), &String::from_utf8_lossy(&body), retry_after(response.headers())))
    }

    pub fn explain(&self, error: &genai::Error) -> ModelError {
        match error {
            genai::Error::WebModelCall { webc_error, .. } => match webc_error {
                webc::Error::ResponseFailedStatus { status, body, headers } => {
                    self.refusal(status.as_u16(), body, retry_after(headers))
                }
                webc::Error::ResponseFailedNotJson { content_type, .. } => {
                    self.broken(&BodyError::NotJson(content_type.clone()))
                }
                webc::Error::Reqwest(error) => self.unanswered(error),
                _ => self.broken(&BodyError::CutOff),
            },
            genai::Error::ChatResponseGeneration { response_body: body, .. } if !body["error"].is_null() => {
                self.in_body(body)
            }
            genai::Error::ChatResponseGeneration { cause, .. } => self.broken(&BodyError::Unreadable(cause.clone())),
            other => {
                let (server, cause) = (&self.server, self.quote(&other.to_string()));
                ModelError::Misconfigured {
                    message: format!("cannot ask {server}: {cause}. Check the `models` settings"),
                }
            }
        }
    }

    /// The error in a reply that came as a success, from a gateway or from a stream that had begun.
    pub fn in_body(&self, body: &Value) -> ModelError {
        let error = &body["error"];
        let given = error["code"].as_u64().and_then(|code| code.try_into().ok()).filter(|it| (400..600).contains(it));
        let kind = format!("{} {} {}", error["type"], error["code"], error["error_type"]);
        let is_the_requests = ["invalid_", "validation", "policy", "content_filter"].iter().any(|it| kind.contains(it));
        self.refusal(given.unwrap_or(if is_the_requests { 400 } else { 502 }), &body.to_string(), None)
    }

    pub fn broken(&self, broken: &BodyError) -> ModelError {
        let server = &self.server;
        match broken {
            BodyError::Connection(error) if error.is_timeout() => self.unanswered(error),
            BodyError::Connection(_) | BodyError::CutOff => {
                unavailable(format!("the reply of the model at {server} was cut off"))
            }
            BodyError::Unreadable(why) => ModelError::Garbled {
                message: format!("the model's reply could not be understood ({})", self.quote(why)),
            },
            BodyError::NotJson(content_type) => ModelError::Misconfigured {
                message: format!("{server} answered with {:?}, not JSON. Check base_url", self.quote(content_type)),
            },
        }
    }

    pub fn unanswered(&self, error: &reqwest::Error) -> ModelError {
        let (server, variable, cause) = (&self.server, self.key_variable, self.quote(&causes(error)));
        if error.is_builder() {
            let message = format!("no request to {server} can be made. Check {variable} for stray characters");
            ModelError::Misconfigured { message }
        } else if error.is_connect() && !known_servers().contains(server) {
            let remedy = "Check base_url and the network, and that the server is running";
            let message = format!("cannot connect to the model at {server}: {cause}. {remedy}");
            ModelError::Unavailable { message, retry_after: None, unreachable: true, timed_out: false }
        } else if error.is_timeout() && !error.is_connect() {
            let seconds = self.idle_timeout.as_secs_f32();
            let remedy = "If it is only slow, raise models.idle_timeout";
            let message = format!("the model at {server} sent nothing for {seconds} s. {remedy}");
            ModelError::Unavailable { message, retry_after: None, unreachable: false, timed_out: true }
        } else {
            unavailable(format!("the model at {server} did not answer: {cause}"))
        }
    }

    fn refusal(&self, status: u16, body: &str, retry_after: Option<Duration>) -> ModelError {
        let Self { server, model, key_variable, .. } = self;
        let (said, code) = words(body);
        let what = match self.quote(&said) {
            said if said.is_empty() => format!("HTTP {status}"),
            said => format!("HTTP {status}: {said}"),
        };
        // Only the provider's own words are searched, as the rest of a body may repeat the request.
        let said = format!("{said} {code}").to_lowercase();
        let is_400_about = |refusal_text: &[&str]| status == 400 && refusal_text.iter().any(|sign| said.contains(sign));
        let misconfigured = |message| ModelError::Misconfigured { message };
        let rejected = |why: &str| ModelError::Rejected { message: format!("the model at {server} {why} ({what})") };
        let may_be_about_size = !matches!(status, 401..=403 | 429) && !said.contains("throttl");
        if status == 402 || (matches!(status, 400 | 429 | 502) && refusal_text::is_a_spent_quota(&said)) {
            let message =
                format!("the quota at {server} is spent ({what}). Top up the account of the key in {key_variable}");
            let retry_after = retry_after.filter(|wait| *wait > PATIENCE).or(Some(UNTIL_FURTHER_NOTICE));
            ModelError::Unavailable { message, retry_after, unreachable: false, timed_out: false }
        } else if said.contains("request too large") || (may_be_about_size && refusal_text::is_too_long(&said)) {
            rejected("found the request too large")
        } else if self.has_pictures && refusal_text::is_about_pictures(&said) && !matches!(status, 401 | 429) {
            rejected("cannot take a picture")
        } else if matches!(status, 401 | 403) || is_400_about(&["api key", "api_key_invalid", "invalid_api_key"]) {
            let message = match self.key {
                Some(_) if self.key_expires && status == 401 => format!(
                    "{server} refused the token ({what}). One lasts an hour: leave models.api_key_env out, and set \
                     VERTEX_TOKEN_COMMAND to a command that prints a new one, such as `gcloud auth print-access-token`"
                ),
                Some(_) => {
                    format!("{server} refused the API key ({what}). Set {key_variable} to a key that may use {model}")
                }
                None => format!("{server} wants an API key ({what}). Set {key_variable} to one"),
            };
            // A 403 may be about this request alone, as when moderation has flagged it. No new key would mend that.
            let signs = ["api key", "api_key", "security token", "bearer token", "credential", "authenticat"];
            match status != 403 || signs.iter().any(|sign| said.contains(sign)) {
                true => ModelError::KeyRefused { message },
                false => misconfigured(message),
            }
        } else if status < 500 && refusal_text::needs_responses(&said) {
            misconfigured(format!(
                "{model} calls tools only through OpenAI's Responses API ({what}). Set models.provider, or without a \
                 vignes.yaml PINARD_MODEL_PROVIDER, to openai_resp"
            ))
        } else if refusal_text::is_about_streaming(&said)
            || (refusal_text::is_about_old_reasoning(&said) && status < 500)
        {
            rejected("turned the request down")
        } else if matches!(status, 300..=399 | 404 | 405 | 410)
            || (status == 400 && refusal_text::is_about_the_model(&said))
        {
            let key = self.key.map(|_| format!(", and that the key in {key_variable} may use it")).unwrap_or_default();
            misconfigured(format!(
                "{server} does not serve the model {model:?} ({what}). If it is retired or misspelt, name another in \
                 models.worker.id (or in the vigne's model.id, models.conductor.id or --model, if that chose it). \
                 Otherwise check base_url, which often ends in /v1{key}"
            ))
        } else if said.contains("error parsing tool call") || said.contains("tool_use_failed") {
            ModelError::Garbled { message: format!("the model's tool call could not be understood ({what})") }
        } else if matches!(status, 408 | 409 | 425 | 429 | 500..) {
            let message = format!("the model at {server} is unavailable ({what})");
            ModelError::Unavailable { message, retry_after, unreachable: false, timed_out: false }
        } else if self.has_effort && refusal_text::is_about_effort(&said) {
            misconfigured(format!(
                "{model} does not take that effort ({what}). Change or remove models.reasoning_effort"
            ))
        } else {
            rejected("turned the request down")
        }
    }

    /// A server's words on one short line. Some repeat the key that they were sent.
    pub fn quote(&self, text: &str) -> String {
        let secret = self.key.filter(|key| key.len() >= SHORTEST_SECRET);
        let text = secret.map_or_else(|| text.to_owned(), |key| text.replace(key, "[key]"));
        text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(500).collect()
    }
}

fn unavailable(message: String) -> ModelError {
    ModelError::Unavailable { message, retry_after: None, unreachable: false, timed_out: false }
}

/// A refusal's message, and its codes.
fn words(body: &str) -> (String, String) {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    // Google puts the error of a stream in a list.
    let json = json.get(0).unwrap_or(&json);
    let found = |paths: &[&str]| paths.iter().filter_map(|path| json.pointer(path)?.as_str()).collect::<Vec<_>>();
    let said = found(&["/error/message", "/error", "/message"]).first().copied().unwrap_or(body);
    // OpenRouter's own message is only "Provider returned error".
    let said = [vec![said], found(&["/error/metadata/raw"])].concat().join(": ");
    (said, found(&["/error/code", "/error/type", "/error/details/0/reason", "/code"]).join(" "))
}

/// A refusal that nothing here can get round, with the setting that it is about.
pub(super) fn with_remedy(refusal: String) -> ModelError {
    if refusal_text::is_about_the_output_limit(&refusal) && !refusal_text::is_too_long(&refusal) {
        return ModelError::Misconfigured {
            message: format!("{refusal}. Set models.max_output_tokens to what it takes"),
        };
    }
    ModelError::Rejected { message: refusal }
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
        Context {
            server: server.into(),
            model: "m",
            key: Some("sk-made-up"),
            key_variable: "KEY",
            ..Context::default()
        }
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
        let refused = client.get(format!("http://{closed}")).send().await.unwrap_err();
        let context = context("a server of this test alone");
        assert!(matches!(context.unanswered(&refused), ModelError::Unavailable { unreachable: true, .. }));
        context.successful(axum::http::Response::new("").into()).await.unwrap();
        assert!(matches!(context.unanswered(&refused), ModelError::Unavailable { unreachable: false, .. }));
    }
}
