//! A simulated GitLab, a scripted model, and a real daemon that is told of them only by its two files.

use std::{collections::BTreeMap, ops::Deref, sync::Mutex, thread};

use pinard_sim::{
    GitLab, IssueRef, Latch, ModelServer, MrRef, Options, Person, Script, State, Status,
    sample::{self, Sample},
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::process::Child;

use super::{Home, Journal, Ran, audit, eventually, settle::Lull};

/// The run on the first issue.
pub const RUN: &str = "pricing-swe-1";

/// How a world differs from the usual one.
pub struct Plan {
    pub script: Script,
    pub provider: &'static str,
    pub sandbox: &'static str,
    pub auto_merge: bool,
    /// Longer in a story that takes minutes or has much to read, whose polls would take the processor from it.
    pub poll_interval: &'static str,
    /// More lines at the top of vignes.yaml.
    pub settings: &'static str,
    /// More keys of the vigne, as in a flow map.
    pub vigne: &'static str,
    pub gitlab: fn(&mut Options),
}

impl Default for Plan {
    /// The model's change passes the tests and the pipeline at once.
    fn default() -> Self {
        Self {
            script: World::script(),
            provider: "openai",
            sandbox: "none",
            auto_merge: true,
            poll_interval: "250ms",
            settings: "",
            vigne: "",
            gitlab: |_| {},
        }
    }
}

/// When it is dropped, its history is [judged](audit::judge).
pub struct World {
    daemon: Option<Child>,
    pub gitlab: GitLab,
    pub model: ModelServer,
    sample: Sample,
    /// Its working folder is the vignoble.
    pub home: Home,
    /// The rules that the story itself breaks, as by acting under the bot's name.
    pub excused: Vec<audit::Rule>,
    pub is_audited: bool,
    pub(super) lulls: Mutex<Vec<Lull>>,
    /// The steps at which each run was found settled.
    pub(super) waits: Mutex<BTreeMap<String, Vec<Value>>>,
}

impl Drop for World {
    fn drop(&mut self) {
        if thread::panicking() || !self.is_audited {
            return;
        }
        // The story's own runtime is blocked here, which also keeps GitLab still.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let facts = thread::scope(|scope| scope.spawn(|| { runtime }.unwrap().block_on(self.facts())).join()).unwrap();
        let mut breaches = audit::judge(&facts);
        breaches.retain(|(rule, _)| !self.excused.contains(rule));
        assert!(breaches.is_empty(), "the history breaks a promise: {breaches:#?}\n{}", self.log());
    }
}

impl Deref for World {
    type Target = Sample;

    fn deref(&self) -> &Sample {
        &self.sample
    }
}

impl World {
    /// The sample's script, with a change that the pipeline accepts: it adds NOTES.md.
    pub fn script() -> Script {
        let result = serde_json::json!({"title": "Add notes", "summary": "They explain the prices."});
        sample::script()
            .task("implement", [pinard_sim::Turn::write("NOTES.md", "Notes\n"), pinard_sim::Turn::submit(result)])
    }

    /// The usual world, with its daemon running.
    pub async fn new() -> Self {
        Self::with(Plan::default()).await
    }

    pub async fn with(plan: Plan) -> Self {
        let mut world = Self::not_started(plan).await;
        world.start().await;
        world
    }

    pub async fn not_started(plan: Plan) -> Self {
        let Plan { script, provider, sandbox, auto_merge, poll_interval, settings, vigne, gitlab: adjust } = plan;
        let mut home = Home::new();
        let mut options = Options::new(home.root().join("gitlab"));
        adjust(&mut options);
        let gitlab = GitLab::start(options).await.unwrap();
        let (sample, model) = (sample::install(&gitlab).await.unwrap(), ModelServer::start(script).await.unwrap());
        home.set("PINARD_GITLAB_TOKEN", sample.pinard.token());
        home.set("MODEL_KEY", model.api_key());
        home.write("../.config/pinard/credentials.yaml", &format!("owner: alice\ngitlab:\n  host: {}\n", gitlab.url()));
        let (url, repo, tests) = (model.base_url(), sample::PROJECT, sample::TEST_COMMAND);
        let vignes = format!(
            "{settings}\nauto_review: false\nauto_merge: {auto_merge}\npoll_interval: {poll_interval}\npost_merge_grace: 500ms\nsandbox: {sandbox}\n\
             models: {{provider: {provider}, worker: {{id: scripted}}, api_key_env: MODEL_KEY, base_url: '{url}'}}\n\
             vignes:\n  pricing: {{repo: {repo}, tests: {{command: {tests}}}, {vigne}}}\n"
        );
        home.write("vignes.yaml", &vignes);
        Self {
            daemon: None,
            gitlab,
            model,
            sample,
            home,
            excused: vec![],
            is_audited: true,
            lulls: Mutex::default(),
            waits: Mutex::default(),
        }
    }

    /// Starts the daemon, and waits until it listens.
    pub async fn start(&mut self) {
        self.start_as(self.home.command(&["daemon"])).await;
    }

    /// The same, with a command that turns into the daemon.
    pub async fn start_as(&mut self, command: tokio::process::Command) {
        self.daemon = Some(self.home.start_daemon(command).await);
    }

    pub fn log(&self) -> String {
        self.home.log()
    }

    pub async fn until<T>(&self, what: &str, probe: impl AsyncFnMut() -> Option<T>) -> T {
        self.home.until(what, probe).await
    }

    pub async fn status(&self) -> Value {
        self.home.status().await
    }

    pub async fn run_shows(&self, id: &str, field: &str, text: &str) -> Value {
        self.home.run_shows(id, field, text).await
    }

    pub async fn events(&self) -> Vec<Value> {
        self.home.events().await
    }

    pub fn journal(&self, run: &str) -> Journal {
        self.home.journal(run)
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.daemon.take().unwrap().kill().await.unwrap();
    }

    /// Kills the daemon if one runs. Unlike [`Self::kill`], it works outside the runtime that started it.
    pub(super) async fn end_daemon(&mut self) {
        let Some(mut daemon) = self.daemon.take() else { return };
        _ = daemon.start_kill();
        eventually(async || daemon.try_wait().unwrap()).await.unwrap();
    }

    /// SIGTERM, which has to end the daemon cleanly.
    pub async fn stop(&mut self) {
        let mut daemon = self.daemon.take().unwrap();
        kill_process(Pid::from_raw(daemon.id().unwrap().cast_signed()).unwrap(), Signal::TERM).unwrap();
        assert_eq!(daemon.wait().await.unwrap().code(), Some(0), "{}", self.log());
    }

    pub async fn aoc(&self, args: &[&str]) -> Ran {
        self.home.aoc(args).await
    }

    /// Waits until a request has met the fault, or the model's turn, that has this latch.
    pub async fn reaches(&self, latch: &Latch) {
        self.until("a request to reach the latch", async || (latch.arrivals() > 0).then_some(())).await;
    }

    pub async fn events_of(&self, kind: &str) -> Vec<Value> {
        self.events().await.into_iter().filter(|event| event["type"] == kind).collect()
    }

    /// The issue's one status note, without its hidden marker and with `N` for the count of tokens.
    #[track_caller]
    pub fn status_note(&self, issue: &IssueRef) -> String {
        let mut notes = issue.view().comments();
        notes.retain(|note| note.author == self.pinard.username() && note.body.starts_with("**Pinard"));
        assert_eq!(notes.len(), 1, "there must be one status note: {notes:#?}");
        let mask = |line| if str::starts_with(line, "- Tokens: ") { "- Tokens: N" } else { line };
        without_marker(&notes[0].body).lines().map(mask).collect::<Vec<_>>().join("\n")
    }

    /// A file of the work that a reaped run had not pushed.
    pub async fn unpushed(&self, run: &str, file: &str) -> String {
        self.home.sh(&format!("git -C .state/mirrors/pricing.git show refs/pinard/{run}/unpushed:{file}")).await
    }

    /// The project's address for git, with that person's token in it.
    pub fn url_for(&self, person: &Person) -> String {
        self.project.http_url().replace("://", &format!("://{}:{}@", person.username(), person.token()))
    }

    /// The owner opens an issue and assigns it to the bot.
    pub async fn owners_issue(&self) -> IssueRef {
        let issue =
            self.owner.opens_issue(&self.project, sample::ISSUE_TITLE, sample::ISSUE_DESCRIPTION).await.unwrap();
        self.owner.assigns(&issue, &self.pinard).await.unwrap();
        issue
    }

    /// `author` opens an issue. bob, whose word is no approval, assigns it to the bot.
    pub async fn assigned_issue(&self, author: &Person, title: &str) -> IssueRef {
        let issue = author.opens_issue(&self.project, title, "- [ ] As the title says").await.unwrap();
        self.reviewer.assigns(&issue, &self.pinard).await.unwrap();
        issue
    }

    /// Waits until the newest merge request is green at its branch's tip.
    pub async fn green_mr(&self) -> MrRef {
        let is_green = |mr: &MrRef| {
            let (view, pipeline) = (mr.view(), mr.current_pipeline());
            view.sha == self.project.tip(&view.source_branch) && pipeline.is_some_and(|it| it.status == Status::Success)
        };
        self.until("a green merge request", async || self.project.merge_requests().pop().filter(is_green)).await
    }

    /// The reviewer approves, and the story goes on to the closing of the issue.
    pub async fn approve_and_finish(&self, mr: &MrRef, issue: &IssueRef) {
        self.reviewer.approves(mr).await.unwrap();
        self.until("the issue to be closed", async || (issue.view().state == State::Closed).then_some(())).await;
        assert_eq!(mr.view().state, State::Merged);
    }
}

/// A note of the bot's as people see it.
pub fn without_marker(body: &str) -> &str {
    body.split("<!-- pinard:").next().unwrap_or_default().trim_end()
}
