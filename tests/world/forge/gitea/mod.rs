//! A real Gitea as a [`TestForge`].

mod browser;
mod runner;
mod server;

use base64::{Engine, prelude::BASE64_STANDARD};
use pinard_sim::sample;
use pinard_types::ItemRef;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use self::{browser::Browser, runner::Runner, server::Server};
use super::{ALICE, BOB, CAROL, Comment, Issue, Mr, PINARD, TestForge};
use crate::world::{eventually, proxy::Peer};

const WORKFLOW: &str = "on: [push]\njobs:\n  check:\n    runs-on: sh\n    steps:\n      - run: sh test.sh\n      - run: sh check-docs.sh\n";

pub struct Gitea {
    runner: JoinSet<()>,
    pub server: Server,
}

impl Gitea {
    /// With an organisation that alice owns, and no repository.
    pub async fn empty() -> Self {
        Self::on(Server::start().await).await
    }

    /// The usual one, with `more` lines in its settings.
    pub async fn with_settings(more: &str) -> Self {
        let gitea = Self::on(Server::start_with(Some(more)).await).await;
        gitea.add_repository("pricing", false, &[]).await;
        gitea
    }

    /// Adds a public SSH key to the account, and proves with `sign` that it has the private one.
    pub async fn verifies_key(&self, who: &str, public_key: &str, sign: impl AsyncFnOnce(&str) -> String) {
        let mut browser = Browser::sign_in(&self.server, who).await;
        browser.post("user/settings/keys", &[("type", "ssh"), ("title", "signing"), ("content", public_key)]).await;
        let keys = self.server.api(who, "GET", "user/keys", Value::Null).await;
        let fingerprint = text(&keys[0]["fingerprint"]);
        let query =
            url::form_urlencoded::Serializer::new(String::new()).append_pair("verify_ssh", &fingerprint).finish();
        let page = browser.get(&format!("user/settings/keys?{query}")).await;
        let token =
            regex::Regex::new(r"echo -n (?:'|&#39;)([0-9a-f]{64})").unwrap().captures(&page).unwrap()[1].to_owned();
        let signature = sign(&token).await;
        let form = [
            ("type", "verify_ssh"),
            ("title", "none"),
            ("content", public_key),
            ("fingerprint", &fingerprint),
            ("signature", &signature),
        ];
        browser.post("user/settings/keys", &form).await;
    }

    async fn on(server: Server) -> Self {
        let mut runner = JoinSet::new();
        server.api(ALICE, "POST", "orgs", json!({"username": "cellar"})).await;
        runner.spawn(Runner::register(&server, "cellar").await.serve());
        Self { runner, server }
    }

    /// Adds a repository with the sample's files and `more`, to which bob and the bot may write.
    pub async fn add_repository(&self, name: &str, is_private: bool, more: &[(&str, &str)]) {
        let (server, route) = (&self.server, format!("repos/cellar/{name}"));
        server.api(ALICE, "POST", "orgs/cellar/repos", json!({"name": name, "private": is_private})).await;
        for writer in [BOB, PINARD] {
            server.api(ALICE, "PUT", &format!("{route}/collaborators/{writer}"), json!({"permission": "write"})).await;
        }
        let usual = sample::FILES
            .iter()
            .filter(|(path, _)| !path.starts_with('.'))
            .chain(&[(".gitea/workflows/ci.yml", WORKFLOW)]);
        let files: std::collections::BTreeMap<_, _> = usual.chain(more).copied().collect();
        let create =
            |(path, text)| json!({"operation": "create", "path": path, "content": BASE64_STANDARD.encode(text)});
        let files: Value = files.into_iter().map(create).collect();
        server.api(ALICE, "POST", &format!("{route}/contents"), json!({"files": files, "message": "Begin"})).await;
    }

    /// From now on, no job runs.
    pub fn stop_runner(&mut self) {
        self.runner.abort_all();
    }

    /// A call below the sample repository's route, which has to succeed.
    pub async fn api(&self, who: &str, method: &str, rest: &str, body: Value) -> Value {
        self.server.api(who, method, &route(rest), body).await
    }

    /// The same for one that may fail, with its status.
    pub async fn try_api(&self, who: &str, method: &str, rest: &str, body: Value) -> (u16, Value) {
        self.server.try_api(who, method, &route(rest), body).await
    }

    /// What alice reads there, if there is anything.
    pub async fn read(&self, rest: &str) -> Option<Value> {
        Some(self.try_api(ALICE, "GET", rest, Value::Null).await).filter(|(status, _)| *status == 200).map(|it| it.1)
    }

    /// Every page of a list.
    pub async fn list(&self, rest: &str) -> Vec<Value> {
        let mut all = vec![];
        loop {
            let separator = if rest.contains('?') { '&' } else { '?' };
            let page = rows(self.read(&format!("{rest}{separator}limit=50&page={}", all.len() / 50 + 1)).await);
            let is_last = page.len() != 50;
            all.extend(page);
            if is_last {
                return all;
            }
        }
    }

    /// The comments on a pull request's diff.
    pub async fn inline_comments(&self, mr: u64) -> Vec<Value> {
        let mut comments = vec![];
        for review in self.list(&format!("pulls/{mr}/reviews")).await.iter().filter(|it| it["comments_count"] != 0) {
            comments.extend(rows(self.read(&format!("pulls/{mr}/reviews/{}/comments", review["id"])).await));
        }
        comments
    }

    /// Commits a file, unless the branch has moved meanwhile or is gone.
    pub async fn try_push(&self, who: &str, branch: &str, file: &str, content: &str) -> Option<String> {
        let old = self.read(&format!("contents/{file}?ref={branch}")).await.map(|mut old| old["sha"].take());
        let method = if old.is_some() { "PUT" } else { "POST" };
        let body = json!({"branch": branch, "content": BASE64_STANDARD.encode(content), "message": "Write by hand", "sha": old});
        self.try_api(who, method, &format!("contents/{file}"), body).await.1["commit"]["sha"].as_str().map(Into::into)
    }

    async fn opens_pull(&self, who: &str, pull: Value) -> u64 {
        self.api(who, "POST", "pulls", pull).await["number"].as_u64().unwrap()
    }

    /// Adds new files, and gives the commit.
    async fn commits_to_the_fork(&self, who: &str, files: &[(&str, &str)]) -> String {
        let create = |(path, text): &(&str, &str)| json!({"operation": "create", "path": path, "content": BASE64_STANDARD.encode(text)});
        let change = json!({"files": files.iter().map(create).collect::<Value>(), "message": "Write by hand"});
        text(&self.server.api(who, "POST", &format!("repos/{who}/pricing/contents"), change).await["commit"]["sha"])
    }

    async fn reviews(&self, who: &str, mr: u64, review: Value) -> bool {
        self.try_api(who, "POST", &format!("pulls/{mr}/reviews"), review).await.0 == 200
    }
}

fn route(rest: &str) -> String {
    format!("repos/{}/{rest}", sample::PROJECT).trim_end_matches('/').into()
}

fn rows(list: Option<Value>) -> Vec<Value> {
    list.and_then(|list| serde_json::from_value(list).ok()).unwrap_or_default()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

impl TestForge for Gitea {
    const KEY: &str = "gitea";
    const TOKEN_VARIABLE: &str = "PINARD_GITEA_TOKEN";
    const PEER: Peer = Peer::Gitea;
    const SUGGESTION: Option<&str> = None;

    async fn start() -> Self {
        let gitea = Self::empty().await;
        gitea.add_repository("pricing", false, &[]).await;
        gitea
    }

    fn url(&self) -> &str {
        &self.server.url
    }

    fn token(&self, who: &str) -> String {
        self.server.token(who)
    }

    fn routes(&self, mr: u64) -> (String, String) {
        (route(""), format!("-X POST {} -f Do=merge", route(&format!("pulls/{mr}/merge"))))
    }

    async fn opens_issue(&self, who: &str, title: &str, body: &str) -> u64 {
        self.api(who, "POST", "issues", json!({"title": title, "body": body})).await["number"].as_u64().unwrap()
    }

    async fn assigns_the_bot(&self, who: &str, issue: u64) {
        self.api(who, "PATCH", &format!("issues/{issue}"), json!({"assignees": [PINARD]})).await;
    }

    async fn edits_issue(&self, who: &str, issue: u64, body: &str) {
        self.api(who, "PATCH", &format!("issues/{issue}"), json!({"body": body})).await;
    }

    async fn edits_mr(&self, who: &str, mr: u64, body: &str) {
        self.api(who, "PATCH", &format!("pulls/{mr}"), json!({"body": body})).await;
    }

    async fn comments(&self, who: &str, on: ItemRef, body: &str) -> u64 {
        self.api(who, "POST", &format!("issues/{}/comments", on.number()), json!({"body": body})).await["id"]
            .as_u64()
            .unwrap()
    }

    async fn edits_comment(&self, who: &str, _: u64, comment: u64, body: &str) {
        self.api(who, "PATCH", &format!("issues/comments/{comment}"), json!({"body": body})).await;
    }

    async fn comments_on_line(&self, who: &str, mr: u64, file: &str, line: u32, body: &str) {
        let comment = json!({"path": file, "new_position": line, "body": body});
        assert!(self.reviews(who, mr, json!({"event": "COMMENT", "comments": [comment]})).await);
    }

    async fn resolves(&self, who: &str, mr: u64) {
        let mut open = self.inline_comments(mr).await;
        open.retain(|comment| comment["resolver"].is_null() && comment["user"]["login"] != PINARD);
        let mut browser = None;
        for comment in open {
            if browser.is_none() {
                browser = Some(Browser::sign_in(&self.server, who).await);
            }
            let fields = [("origin", "timeline"), ("action", "Resolve"), ("comment_id", &comment["id"].to_string())];
            browser.as_mut().unwrap().post(&format!("{}/issues/resolve_conversation", sample::PROJECT), &fields).await;
        }
    }

    async fn approves(&self, who: &str, mr: u64) -> bool {
        self.reviews(who, mr, json!({"event": "APPROVED"})).await
    }

    async fn requests_changes(&self, who: &str, mr: u64) {
        assert!(self.reviews(who, mr, json!({"event": "REQUEST_CHANGES", "body": "Not like this"})).await);
    }

    async fn pushes(&self, who: &str, branch: &str, file: &str, text: &str) -> String {
        self.try_push(who, branch, file, text).await.unwrap()
    }

    async fn opens_mr(&self, who: &str, branch: &str, target: &str, (file, content): (&str, &str)) -> u64 {
        self.api(who, "POST", "branches", json!({"new_branch_name": branch})).await;
        self.pushes(who, branch, file, content).await;
        self.opens_pull(who, json!({"head": branch, "base": target, "title": "A change by hand"})).await
    }

    async fn opens_mr_from_a_fork(&self, who: &str, files: &[(&str, &str)]) -> u64 {
        self.api(who, "POST", "forks", json!({})).await;
        self.commits_to_the_fork(who, files).await;
        self.opens_pull(who, json!({"head": format!("{who}:main"), "base": "main", "title": "UNAUTHORISED title"}))
            .await
    }

    async fn pushes_to_the_fork(&self, who: &str, file: (&str, &str)) {
        let (head, mr) = (self.commits_to_the_fork(who, &[file]).await, self.mrs().await.pop().unwrap().number);
        eventually(async || self.has_noticed(mr, &head).await.then_some(())).await.unwrap();
    }

    async fn asks_the_bot_to_review(&self, who: &str, mr: u64) {
        self.api(who, "POST", &format!("pulls/{mr}/requested_reviewers"), json!({"reviewers": [PINARD]})).await;
    }

    async fn sets_auto_merge(&self, mr: u64) {
        let rule = json!({"rule_name": "main", "enable_push": true, "enable_status_check": true, "status_check_contexts": ["never"]});
        self.api(ALICE, "POST", "branch_protections", rule).await;
        let (route, order) = (format!("pulls/{mr}/merge"), json!({"Do": "merge", "merge_when_checks_succeed": true}));
        let is_set = async || (self.try_api(ALICE, "POST", &route, order.clone()).await.0 == 201).then_some(());
        eventually(is_set).await.unwrap();
    }

    async fn protects(&self, branch: &str) {
        self.api(ALICE, "POST", "branch_protections", json!({"rule_name": branch, "enable_push": true})).await;
    }

    async fn closes_issue(&self, who: &str, issue: u64) {
        self.api(who, "PATCH", &format!("issues/{issue}"), json!({"state": "closed"})).await;
    }

    async fn hides_the_code_from_carol(&self) {
        self.api(ALICE, "PATCH", "", json!({"private": true})).await;
        let team = json!({"name": "support", "permission": "read", "includes_all_repositories": true, "units_map": {"repo.issues": "read"}});
        let team = self.server.api(ALICE, "POST", "orgs/cellar/teams", team).await;
        self.server.api(ALICE, "PUT", &format!("teams/{}/members/{CAROL}", team["id"]), Value::Null).await;
    }

    async fn mr_text(&self, mr: u64) -> (String, Vec<String>) {
        let pull = self.read(&format!("pulls/{mr}")).await.unwrap();
        (
            text(&pull["body"]),
            rows(Some(pull["requested_reviewers"].clone())).iter().map(|it| text(&it["login"])).collect(),
        )
    }

    async fn has_noticed(&self, mr: u64, head: &str) -> bool {
        let timeline = self.list(&format!("issues/{mr}/timeline")).await;
        timeline.iter().any(|entry| entry["type"] == "pull_push" && text(&entry["body"]).contains(head))
    }

    async fn intrusions(&self) -> Vec<String> {
        let (is_the_bots, mut found) = (|it: &Value| it["user"]["login"] == PINARD, vec![]);
        for pull in self.list("pulls?state=all").await.into_iter().filter(|pull| !is_the_bots(pull)) {
            let (number, mut deeds) =
                (&pull["number"], self.list(&format!("issues/{}/timeline", pull["number"])).await);
            let is_a_plain_push =
                |it: &Value| it["type"] == "pull_push" && text(&it["body"]).contains(r#""is_force_push":false"#);
            deeds.retain(|it| {
                !["comment", "review", "code", "commit_ref"].iter().any(|kind| it["type"] == *kind)
                    && !is_a_plain_push(it)
            });
            let reviews = self.list(&format!("pulls/{number}/reviews")).await.into_iter();
            deeds.extend(reviews.filter(|it| it["state"] == "APPROVED" || it["state"] == "REQUEST_CHANGES"));
            found.extend(
                deeds
                    .iter()
                    .filter(|it| is_the_bots(it))
                    .map(|it| format!("!{number}: {} {}", it["type"], it["state"])),
            );
        }
        found
    }

    async fn issue(&self, number: u64) -> Issue {
        let issue = self.read(&format!("issues/{number}")).await.unwrap();
        let labels = issue["labels"].as_array().unwrap().iter().map(|label| text(&label["name"])).collect();
        let assignees = rows(Some(issue["assignees"].clone())).iter().map(|user| text(&user["login"])).collect();
        Issue { is_open: issue["state"] == "open", labels, assignees }
    }

    async fn comments_under(&self, item: ItemRef) -> Vec<Comment> {
        let mut all = rows(self.read(&format!("issues/{}/comments", item.number())).await);
        if let ItemRef::Mr(mr) = item {
            all.extend(self.inline_comments(mr).await);
            let summaries = self.list(&format!("issues/{mr}/timeline")).await.into_iter();
            all.extend(
                summaries.filter(|entry| {
                    entry["type"] == "review" && entry["body"] != "" && entry["user"]["login"] == PINARD
                }),
            );
        }
        all.sort_by_key(|comment| comment["id"].as_u64());
        all.iter()
            .map(|it| Comment {
                author: text(&it["user"]["login"]),
                body: text(&it["body"]),
                line: it["path"].as_str().zip(it["position"].as_u64()).map(|(path, line)| (path.into(), line)),
            })
            .collect()
    }

    async fn mrs(&self) -> Vec<Mr> {
        let mr = |pull: &Value| Mr {
            number: pull["number"].as_u64().unwrap(),
            branch: text(&pull["head"]["label"]),
            head: text(&pull["head"]["sha"]),
            is_open: pull["state"] == "open",
            merged_by: pull["merged_by"]["login"].as_str().map(Into::into),
        };
        let mut mrs = vec![];
        for listed in self.list("pulls?state=all").await {
            // The list does not say who has merged.
            let alone =
                if listed["merged"] == true { self.read(&format!("pulls/{}", listed["number"])).await } else { None };
            mrs.push(mr(&alone.unwrap_or(listed)));
        }
        mrs.sort_by_key(|mr| mr.number);
        mrs
    }

    async fn file(&self, revision: &str, path: &str) -> Option<String> {
        let content = text(&self.read(&format!("contents/{path}?ref={revision}")).await?["content"]);
        Some(String::from_utf8(BASE64_STANDARD.decode(content).unwrap()).unwrap())
    }

    async fn tip(&self, branch: &str) -> Option<String> {
        Some(text(&self.read(&format!("branches/{branch}")).await?["commit"]["id"]))
    }

    async fn is_green(&self, commit: &str) -> Option<bool> {
        let state = self.read(&format!("commits/{commit}/status")).await?["state"].take();
        (state == "success" || state == "failure").then_some(state == "success")
    }
}
