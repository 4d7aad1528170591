//! A tour of the simulated GitHub's routes. Every request and reply in it is checked against GitHub's descriptions.

mod access;
mod actions;
mod commands;
mod contract;
mod issues;
mod pulls;
mod rules;
mod webhooks;

use std::ops::Deref;

use pinard_sim::{MrRef, Person, sample};
use serde_json::{Value, json};

use crate::world::{
    Home, Ran,
    forge::{ALICE, BOB, SimulatedGitHub, TestForge},
};

const REPO: &str = "/repos/cellar/pricing";

struct Tour {
    forge: SimulatedGitHub,
    client: reqwest::Client,
}

struct Answer {
    status: u16,
    headers: reqwest::header::HeaderMap,
    body: Value,
}

impl Answer {
    async fn to(request: reqwest::RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        Self { status, headers, body: serde_json::from_str(&text).unwrap_or(text.into()) }
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    #[track_caller]
    fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    #[track_caller]
    fn refuses(self, status: u16, words: &str) {
        let body = self.is(status).to_string();
        assert!(body.contains(words), "{body}");
    }
}

/// What each item of a list has at a JSON pointer.
#[track_caller]
fn column(list: &Value, pointer: &str) -> Value {
    let items = list.as_array().unwrap_or_else(|| panic!("not a list: {list}"));
    items.iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}

impl Deref for Tour {
    type Target = SimulatedGitHub;

    fn deref(&self) -> &SimulatedGitHub {
        &self.forge
    }
}

impl Tour {
    async fn start() -> Self {
        Self::on(SimulatedGitHub::start().await)
    }

    fn on(forge: SimulatedGitHub) -> Self {
        let client =
            reqwest::Client::builder().no_proxy().user_agent("tour").redirect(reqwest::redirect::Policy::none());
        Self { forge, client: client.build().unwrap() }
    }

    /// A path without a first slash is within the repository.
    fn request(&self, token: &str, method: &str, path: &str) -> reqwest::RequestBuilder {
        let base = if path.starts_with('/') { String::new() } else { format!("{REPO}/") };
        self.client.request(method.parse().unwrap(), format!("{}/api/v3{base}{path}", self.url())).bearer_auth(token)
    }

    async fn send_with(&self, token: &str, method: &str, path: &str, body: Value) -> Answer {
        let request = self.request(token, method, path);
        Answer::to(if body.is_null() { request } else { request.json(&body) }).await
    }

    async fn send(&self, who: &str, method: &str, path: &str, body: Value) -> Answer {
        self.send_with(self.person(who).token(), method, path, body).await
    }

    async fn get(&self, path: &str) -> Value {
        self.send_with(self.sample.pinard.token(), "GET", path, Value::Null).await.is(200)
    }

    async fn ask(&self, who: &Person, query: &str, variables: Value) -> Answer {
        let request = self.client.post(format!("{}/api/graphql", self.url())).bearer_auth(who.token());
        Answer::to(request.json(&json!({"query": query, "variables": variables}))).await
    }

    /// These fields of an issue or a pull request, by GraphQL.
    async fn fields(&self, kind: &str, number: u64, fields: &str) -> Value {
        let query = format!(
            r#"{{ repository(owner: "cellar", name: "pricing") {{ item: {kind}(number: {number}) {{ {fields} }} }} }}"#
        );
        let mut reply = self.ask(&self.sample.pinard, &query, json!({})).await.is(200);
        assert_eq!(reply["errors"], Value::Null);
        reply["data"]["repository"]["item"].take()
    }

    /// bob's pull request from a new branch, with its run done.
    async fn pull(&self, branch: &str, file: (&str, &str)) -> MrRef {
        let number = self.opens_mr(BOB, branch, "main", file).await;
        self.server.idle().await;
        self.mr_ref(number)
    }

    async fn push(&self, branch: &str, file: &str, text: &str) -> String {
        let commit = self.pushes(ALICE, branch, file, text).await;
        self.server.idle().await;
        commit
    }

    async fn mergeable_state(&self, pull: &MrRef) -> Value {
        self.get(&format!("pulls/{}", pull.iid())).await;
        self.server.idle().await;
        self.get(&format!("pulls/{}", pull.iid())).await["mergeable_state"].take()
    }

    async fn merge(&self, pull: &MrRef, method: &str) -> Answer {
        let body = json!({"sha": pull.view().sha, "merge_method": method});
        self.send(BOB, "PUT", &format!("pulls/{}/merge", pull.iid()), body).await
    }

    /// Runs a script in a new clone, with real git.
    async fn in_a_clone(&self, token: &str, script: &str) -> Ran {
        let origin = self.url().replace("://", &format!("://x-access-token:{token}@"));
        let script = format!(
            "git clone -q {origin}/{}.git . \
             && git config user.name bob && git config user.email bob@example.com && {script}",
            sample::PROJECT
        );
        let home = Home::new();
        let ran = home.finish(home.program("sh", &["-c", &script])).await;
        self.server.idle().await;
        ran
    }
}
