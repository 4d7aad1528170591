//! The dashboard, in a real browser and over plain HTTP.

mod access;
mod browser;
mod jobs;
pub mod needs;
mod views;

use reqwest::{Client, RequestBuilder};
use serde_json::Value;

use crate::world::World;

/// Plays a script of this folder, which gets the `scene` with the dashboard's `link`.
async fn in_a_browser(world: &World, script: &str, mut scene: Value) {
    let root = env!("CARGO_MANIFEST_DIR");
    scene["link"] = world.aoc(&["dashboard"]).await.succeeds().stdout.trim().into();
    let mut node = world.home.program("node", &[&format!("{root}/tests/dashboard/{script}"), &scene.to_string()]);
    node.env("PATH", format!("{root}/target/tools/node/bin:{}", world.home.variables["PATH"]));
    world.home.finish(node).await.succeeds();
}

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

    pub async fn of(world: &World) -> Self {
        Self::with(world.aoc(&["dashboard"]).await.succeeds().stdout.trim())
    }

    /// Presses a button that calls `action`, and gives the status.
    pub async fn acts(&self, action: &str, args: Value) -> u16 {
        code(self.post(&format!("/act/{action}"), args).bearer_auth(&self.token)).await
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

/// What the daemon's metrics say now.
pub async fn metrics(world: &World) -> String {
    let printed = world.aoc(&["dashboard", "--json"]).await.succeeds().json();
    text(Visitor::of(world).await.get("/metrics").bearer_auth(printed["metrics_token"].as_str().unwrap())).await
}
