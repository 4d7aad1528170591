//! The simulator, tested over real HTTP and with real git.

mod api;
mod faults;
mod git;
mod issues;
mod merge_requests;
mod model;
mod pipelines;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use serde_json::{Value, json};

use crate::sample::{self, Sample};
use crate::{Discussable, Edition, GitLab, IssueRef, MrRef, Options, Person, Project};

/// The sample on a clock that stands still.
struct Fixture {
    gitlab: GitLab,
    project: Project,
    alice: Person,
    bob: Person,
    carol: Person,
    bot: Person,
    client: reqwest::Client,
    seconds: Arc<AtomicI64>,
    dir: tempfile::TempDir,
}

struct Answer {
    status: u16,
    headers: reqwest::header::HeaderMap,
    body: Value,
}

impl Answer {
    async fn to(request: reqwest::RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers, text) =
            (response.status().as_u16(), response.headers().clone(), response.text().await.unwrap());
        Self { status, headers, body: serde_json::from_str(&text).unwrap_or(text.into()) }
    }

    fn pair(self) -> (u16, Value) {
        (self.status, self.body)
    }
}

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap()
}

/// One field of each item of a list.
fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}")).iter().map(|item| item[field].clone()).collect()
}

impl Fixture {
    async fn ce() -> Self {
        Self::with(|_| {}).await
    }

    async fn ee() -> Self {
        Self::with(|options| options.edition = Edition::Ee).await
    }

    async fn with(change: impl FnOnce(&mut Options)) -> Self {
        let (dir, seconds) = (tempfile::tempdir().unwrap(), Arc::new(AtomicI64::new(1_800_000_000)));
        let clock = seconds.clone();
        let now = Arc::new(move || jiff::Timestamp::from_second(clock.load(Ordering::SeqCst)).unwrap());
        let mut options = Options { now, ..Options::new(dir.path()) };
        change(&mut options);
        let gitlab = GitLab::start(options).await.unwrap();
        let Sample { project, owner, reviewer, stranger, pinard } = sample::install(&gitlab).await.unwrap();
        Self {
            gitlab,
            project,
            alice: owner,
            bob: reviewer,
            carol: stranger,
            bot: pinard,
            client: client(),
            seconds,
            dir,
        }
    }

    fn pass(&self, seconds: i64) {
        self.seconds.fetch_add(seconds, Ordering::SeqCst);
    }

    /// A path without a first slash is within the project.
    fn request(&self, who: &Person, method: &str, path: &str) -> reqwest::RequestBuilder {
        let base = if path.starts_with('/') { String::new() } else { format!("/projects/{}/", self.project.id()) };
        let url = format!("{}/api/v4{base}{path}", self.gitlab.url());
        self.client.request(method.parse().unwrap(), url).header("private-token", who.token())
    }

    async fn send(&self, who: &Person, method: &str, path: &str, body: Value) -> (u16, Value) {
        Answer::to(self.request(who, method, path).json(&body)).await.pair()
    }

    async fn get_as(&self, who: &Person, path: &str) -> Answer {
        Answer::to(self.request(who, "GET", path)).await
    }

    async fn get(&self, path: &str) -> Value {
        let answer = self.get_as(&self.bot, path).await;
        assert_eq!(answer.status, 200, "{path}: {}", answer.body);
        answer.body
    }

    async fn issue(&self) -> IssueRef {
        self.bob.opens_issue(&self.project, "Title", "- [ ] box\n\ntext").await.unwrap()
    }

    async fn push(&self, branch: &str, path: &str, content: &str) -> String {
        let sha = self.alice.pushes_to(&self.project, branch, &[(path, content)], "Change a file").await.unwrap();
        self.gitlab.idle().await;
        sha
    }

    /// The bot's merge request from `fix`, with its pipeline done.
    async fn mr(&self) -> MrRef {
        self.push("fix", "a.txt", "one\ntwo\n").await;
        let mr = self.bot.opens_mr(&self.project, "fix", "main", "Fix").await.unwrap();
        self.gitlab.idle().await;
        mr
    }

    async fn merge_status(&self, mr: &MrRef) -> Value {
        self.get(&mr.api_path()).await;
        self.gitlab.idle().await;
        self.get(&mr.api_path()).await["detailed_merge_status"].clone()
    }

    async fn merge(&self, mr: &MrRef) -> (u16, Value) {
        self.send(&self.bot, "PUT", &format!("{}/merge", mr.api_path()), json!({ "sha": mr.view().sha })).await
    }
}

fn system_notes(item: &impl Discussable) -> Vec<String> {
    item.issuable().notes.into_iter().filter(|note| note.system).map(|note| note.body).collect()
}
