//! [`Control`] from another process.

use std::time::Duration;

use async_trait::async_trait;
use pinard_types::{ActionError, Control, EventPage, Status, action::Action};
use reqwest::{Method, RequestBuilder};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Address;

/// A running daemon, over HTTP.
pub struct ControlClient {
    http: reqwest::Client,
    address: Address,
}

impl ControlClient {
    /// A client for the daemon at `address`.
    pub fn new(address: Address) -> Result<Self, ActionError> {
        // No proxy may see the secret, and plain HTTP needs no certificates loaded.
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_mins(5)).build();
        Ok(Self { http: http.map_err(unanswered)?, address })
    }

    /// A link to the dashboard that works once, within a minute. It is for a browser's command line, which other
    /// users of the machine can read.
    pub async fn one_time_link(&self) -> Result<String, ActionError> {
        let code: String = send(self.request(Method::POST, "tickets")).await?;
        Ok(format!("{}/#ticket={code}", self.address.url))
    }

    /// Where it finds the daemon.
    pub fn address(&self) -> &Address {
        &self.address
    }

    fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/api/v1/{route}", self.address.url)).bearer_auth(&self.address.secret)
    }
}

#[async_trait]
impl Control for ControlClient {
    async fn status(&self) -> Result<Status, ActionError> {
        send(self.request(Method::GET, "status")).await
    }

    async fn events(&self, after: u64, wait: Duration) -> Result<EventPage, ActionError> {
        send(self.request(Method::GET, &format!("events?after={after}&wait_ms={}", wait.as_millis()))).await
    }

    async fn act(&self, action: Action) -> Result<Value, ActionError> {
        let call = serde_json::to_value(&action).map_err(|error| ActionError::Invalid(error.to_string()))?;
        send(self.request(Method::POST, &format!("actions/{}", action.name())).json(&call["args"])).await
    }
}

async fn send<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, ActionError> {
    let response = request.send().await.map_err(unanswered)?;
    if response.status().is_success() {
        response.json().await.map_err(unanswered)
    } else {
        Err(response.json().await.map_err(unanswered)?)
    }
}

fn unanswered(error: reqwest::Error) -> ActionError {
    ActionError::Failed(format!(
        "the daemon did not answer ({}); see whether `aoc daemon` still runs",
        error.without_url()
    ))
}
