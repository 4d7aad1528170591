//! The `dashboard` setting.

use std::net::{Ipv4Addr, SocketAddr};

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub(crate) struct DashboardSection {
    /// Where else to serve the dashboard and the metrics, for a TLS proxy: an address with a port, or a port on loopback.
    #[schemars(extend("type" = ["number", "string"]))]
    listen: Option<String>,
    /// Where people open it, such as `https://pinard.example.com`. The status note then links to its run.
    public_url: Option<String>,
}

/// How a team reaches the dashboard.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Dashboard {
    pub listen: Option<SocketAddr>,
    /// An origin, with no slash at its end.
    pub public_url: Option<String>,
}

impl DashboardSection {
    pub fn check(self) -> Result<Dashboard, String> {
        Ok(Dashboard {
            listen: self.listen.as_deref().map(|it| address("dashboard", it)).transpose()?,
            public_url: self.public_url.as_deref().map(|it| origin("dashboard", it)).transpose()?,
        })
    }
}

pub(crate) fn address(section: &str, text: &str) -> Result<SocketAddr, String> {
    let plain = text.trim().replace("localhost", "127.0.0.1");
    let found = plain.parse().ok().or_else(|| Some((Ipv4Addr::LOCALHOST, plain.parse().ok()?).into()));
    found
        .filter(|address: &SocketAddr| address.port() > 0)
        .ok_or_else(|| format!("{section}.listen is {text:?}; write it like 8080, 127.0.0.1:8080 or 0.0.0.0:8080"))
}

pub(crate) fn origin(section: &str, text: &str) -> Result<String, String> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let origin = url
        .map(|url| (url.origin().ascii_serialization(), url))
        .filter(|(origin, url)| url.as_str() == format!("{origin}/"));
    origin.map(|(origin, _)| origin).ok_or_else(|| {
        format!("{section}.public_url needs a host of its own and no path; write it like https://pinard.example.com")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_people_write_them() {
        for text in ["8080", "localhost:8080", " 127.0.0.1:8080"] {
            assert_eq!(address("dashboard", text).unwrap().to_string(), "127.0.0.1:8080");
        }
        assert!(
            ["0.0.0.0", "0", "pinard.example.com:80"].map(|it| address("dashboard", it)).iter().all(Result::is_err)
        );
        assert_eq!(origin("dashboard", "https://Pinard.example.com:443/").unwrap(), "https://pinard.example.com");
        assert!(
            ["example.com", "https://example.com/pinard", "https://me:pw@example.com"]
                .map(|it| origin("dashboard", it))
                .iter()
                .all(Result::is_err)
        );
    }
}
