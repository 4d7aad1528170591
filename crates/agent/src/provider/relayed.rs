//! What the relay needs to know of requests that another agent has written.

use std::time::Duration;

use axum::http::{HeaderValue, Response, header::CONTENT_TYPE};
use pinard_types::{ModelCall, model::BYTES_PER_TOKEN};
use serde_json::Value;
use url::Url;

use super::{HttpModel, Provider, failure, formats::Format, partial_reply::PartialReply, transport};

/// The agent has a limit of its own, which is to come first.
const IDLE_TIMEOUT: Duration = Duration::from_mins(15);

/// A request that makes a model write, and so costs tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Generation(Format);

impl Generation {
    pub fn at(path: &str) -> Option<Self> {
        let endings = [
            (Format::Anthropic, &["/messages", ":rawPredict", ":streamRawPredict"][..]),
            (Format::Responses, &["/responses", "/responses/compact"]),
            (Format::Chat, &["/chat/completions"]),
            (Format::Gemini, &[":generateContent", ":streamGenerateContent"]),
            (Format::Bedrock, &["/converse", "/converse-stream"]),
            (Format::Ollama, &["/api/chat"]),
        ];
        endings.into_iter().find(|(_, ends)| ends.iter().any(|end| path.ends_with(end))).map(|(format, _)| Self(format))
    }

    /// What it has cost, by as much of its reply as came.
    pub async fn cost(
        self,
        path: &str,
        request: &Value,
        content_type: Option<HeaderValue>,
        reply: Vec<u8>,
    ) -> ModelCall {
        let (mut response, mut draft) = (Response::new(reply), PartialReply::default());
        response.headers_mut().extend(content_type.map(|value| (CONTENT_TYPE, value)));
        // What cannot be read is estimated.
        let _ = transport::receive(response.into(), self.0, &mut draft).await;
        let (usage, is_estimated) = draft.cost((request.to_string().len() / BYTES_PER_TOKEN) as u64);
        let in_path = || path.split_once("/models/")?.1.split(':').next();
        let model = request["model"].as_str().or_else(in_path);
        if is_estimated { ModelCall::estimated(model, usage) } else { ModelCall::reported(model, usage) }
    }
}

/// The address, or with none the provider's own, and a client for it.
pub(crate) async fn service(
    provider: &str,
    address: Option<&str>,
    certificates: &[std::path::PathBuf],
) -> Result<(Url, reqwest::Client), String> {
    let url = match address {
        Some(address) => Url::parse(address).map_err(|_| super::ProviderError::BadUrl.to_string())?,
        None => {
            let model = HttpModel::new(Provider { name: provider.into(), ..Provider::default() });
            model.map_err(|error| error.to_string())?.address().await.map_err(|error| error.to_string())?
        }
    };
    let trusted =
        certificates.iter().flat_map(std::fs::read).flat_map(|pem| reqwest::Certificate::from_pem_bundle(&pem));
    let client = transport::client(Some(&url), IDLE_TIMEOUT).tls_certs_merge(trusted.flatten()).build();
    let client = client.map_err(|error| failure::causes(&error))?;
    Ok((url, client))
}

/// Why a request got no answer, without its address. One that `is_known` to be right can only have an outage.
pub(crate) fn unanswered(error: reqwest::Error, is_known: bool) -> String {
    if error.is_connect() && is_known {
        return "Pinard's relay has a connection error with the model's provider, which does not answer".into();
    }
    let what = if error.is_connect() { "is unable to connect to" } else { "has a connection error with" };
    format!("Pinard's relay {what} the model's provider: {}", failure::causes(&error.without_url()))
}
