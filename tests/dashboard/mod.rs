//! The dashboard, in a real browser and over plain HTTP.

mod access;
mod browser;
mod views;

use reqwest::{Client, RequestBuilder};
use serde_json::Value;

/// Somebody who has a link to the dashboard.
pub struct Visitor {
    http: Client,
    url: String,
    token: String,
}

impl Visitor {
    pub fn with(link: &str) -> Self {
        let (url, token) = link.split_once("/#token=").unwrap();
        let http = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Self { http, url: url.into(), token: token.into() }
    }

    /// A request that has no token yet.
    fn get(&self, path: &str) -> RequestBuilder {
        self.http.get(format!("{}{path}", self.url))
    }

    /// A request that has no token yet.
    fn post(&self, path: &str, body: Value) -> RequestBuilder {
        self.http.post(format!("{}{path}", self.url)).json(&body)
    }

    /// Presses a button of the gate on a page, however old that is, and gives the status.
    pub async fn answers(&self, page: &str, run: &str, option: &str) -> u16 {
        let gate = page.split("name=\"gate\" value=\"").nth(1).unwrap().split('"').next().unwrap();
        let form = serde_json::json!({"run": run, "option": option, "gate": gate});
        code(self.post("/act/answer_breakpoint", form).bearer_auth(&self.token)).await
    }

    /// The HTML that the page at `path` shows.
    pub async fn view(&self, path: &str) -> String {
        let answer = text(self.get(&format!("/view{path}")).bearer_auth(&self.token)).await;
        let json: Value = serde_json::from_str(&answer).unwrap();
        json["html"].as_str().unwrap_or_else(|| panic!("{answer}")).into()
    }
}

async fn code(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

async fn text(request: RequestBuilder) -> String {
    request.send().await.unwrap().text().await.unwrap()
}
