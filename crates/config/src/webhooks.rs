//! The `webhooks` setting.

use std::net::SocketAddr;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Provider, dashboard};

/// It holds the secret that the forges are given too.
pub const WEBHOOK_SECRET: &str = "PINARD_WEBHOOK_SECRET";

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct WebhooksSection {
    /// Where to take webhooks: an address with a port, or a port on loopback.
    #[schemars(extend("type" = ["number", "string"]))]
    listen: String,
    /// Where the forge reaches that, such as `https://hooks.example.com`.
    public_url: Option<String>,
}

/// Where forges tell of changes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WebhookSettings {
    pub listen: SocketAddr,
    public_url: Option<String>,
}

impl WebhooksSection {
    pub fn check(self) -> Result<WebhookSettings, String> {
        Ok(WebhookSettings {
            listen: dashboard::address("webhooks", &self.listen)?,
            public_url: self.public_url.map(|url| dashboard::origin("webhooks", &url)).transpose()?,
        })
    }
}

impl WebhookSettings {
    /// What to give that forge as the webhook's address.
    pub fn url(&self, provider: Provider) -> String {
        let origin = self.public_url.clone().unwrap_or_else(|| match self.listen.ip().is_unspecified() {
            true => format!("http://THIS-MACHINE:{}", self.listen.port()),
            false => format!("http://{}", self.listen),
        });
        format!("{origin}/hooks/{}", provider.key())
    }
}
