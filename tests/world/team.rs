//! A forge of any kind, a scripted model, and a real daemon that is told of them only by its two files.

use std::ops::Deref;

use pinard_sim::{ModelServer, Script, sample};
use pinard_types::ItemRef;
use serde_json::Value;
use tokio::process::Child;

use super::{
    Home,
    forge::{ALICE, BOB, Mr, PINARD, TestForge},
    without_marker,
};

/// What one poll sets off on a forge is seen by the next, and acted on by the third.
const QUIET_POLLS: usize = 3;

pub struct Team<F> {
    daemon: Option<Child>,
    pub forge: F,
    pub model: ModelServer,
    /// Its working folder is the vignoble.
    pub home: Home,
}

impl<F> Deref for Team<F> {
    type Target = F;

    fn deref(&self) -> &F {
        &self.forge
    }
}

/// A vignes.yaml that ends where its vignes are to be listed.
pub fn vignes_file(model: &ModelServer) -> String {
    format!(
        "auto_review: false\nauto_merge: true\npoll_interval: 1s\npost_merge_grace: 3s\nsandbox: none\n\
         models: {{provider: openai, worker: {{id: scripted}}, api_key_env: MODEL_KEY, base_url: '{}'}}\nvignes:\n",
        model.base_url()
    )
}

impl<F: TestForge> Team<F> {
    /// With its daemon running.
    pub async fn new(script: Script) -> Self {
        let mut team = Self::not_started(F::start().await, script).await;
        team.start().await;
        team
    }

    pub async fn not_started(forge: F, script: Script) -> Self {
        let (mut home, model) = (Home::new(), ModelServer::start(script).await.unwrap());
        home.set(F::TOKEN_VARIABLE, &forge.token(PINARD));
        home.set("MODEL_KEY", model.api_key());
        let (key, repo, tests) = (F::KEY, sample::PROJECT, sample::TEST_COMMAND);
        home.write("../.config/pinard/credentials.yaml", &format!("owner: alice\n{key}:\n  host: {}\n", forge.url()));
        let vigne = format!("  pricing: {{repo: {repo}, tests: {{command: {tests}}}}}\n");
        home.write("vignes.yaml", &format!("pressoir: {{provider: {key}}}\n{}{vigne}", vignes_file(&model)));
        Self { daemon: None, forge, model, home }
    }

    pub async fn start(&mut self) {
        self.daemon = Some(self.home.start_daemon(self.home.command(&["daemon"])).await);
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.daemon.take().unwrap().kill().await.unwrap();
    }

    /// Waits until the daemon has had the time to act on the forge as it is now.
    pub async fn polls(&self) {
        for _ in 0..QUIET_POLLS {
            let now = jiff::Timestamp::now();
            self.home
                .until("the daemon to poll", async || self.home.polling().await?.polled_at.filter(|at| *at > now))
                .await;
        }
    }

    /// Waits until the newest run waits for something with these words.
    pub async fn waits_for(&self, words: &str) {
        let is_it = |run: &Value| run["waiting_for"].as_str().is_some_and(|what| what.contains(words));
        let probe = async || self.home.status().await["runs"].as_array()?.iter().any(is_it).then_some(());
        self.home.until(&format!("a run that waits for {words}"), probe).await;
    }

    /// alice opens the sample's issue, and assigns it to the bot.
    pub async fn owners_issue(&self) -> u64 {
        let issue = self.opens_issue(ALICE, sample::ISSUE_TITLE, sample::ISSUE_DESCRIPTION).await;
        self.assigns_the_bot(ALICE, issue).await;
        issue
    }

    /// Waits until CI has ended in that way at the tip of the newest merge request's branch.
    pub async fn mr_whose_ci(&self, passes: bool) -> Mr {
        let probe = async || {
            let mr = self.mrs().await.pop()?;
            (self.tip(&mr.branch).await? == mr.head && self.is_green(&mr.head).await? == passes).then_some(mr)
        };
        self.home.until("the end of a merge request's CI", probe).await
    }

    /// What the bot has written there, as people see it.
    pub async fn bots_comments(&self, item: ItemRef) -> Vec<String> {
        let comments = self.comments_under(item).await.into_iter().filter(|comment| comment.author == PINARD);
        comments.map(|comment| without_marker(&comment.body).to_owned()).collect()
    }

    /// Waits until `count` of the bot's comments have these words, and gives the last.
    pub async fn bot_says(&self, item: ItemRef, words: &str, count: usize) -> String {
        let probe = async || self.bots_comments(item).await.into_iter().filter(|it| it.contains(words)).nth(count - 1);
        self.home.until(&format!("the bot to say {words:?} on {item}"), probe).await
    }

    /// All that the model has been sent.
    pub fn model_input(&self) -> String {
        self.model.requests().iter().map(|request| request.body.to_string()).collect()
    }

    /// The prompt of the last such task.
    pub fn prompt_of(&self, task: &str) -> String {
        self.model.conversations().into_iter().rfind(|it| it.task.as_deref() == Some(task)).unwrap().prompt
    }

    /// Says that the merge request is not merged, and why.
    pub async fn is_held_up_by(&self, words: &str) {
        self.polls().await;
        assert!(self.mrs().await.pop().unwrap().is_open, "it was merged, and did not wait for {words}");
        self.waits_for(words).await;
    }

    /// bob approves the newest merge request once it is green, and the story goes on to the closing of the issue.
    pub async fn approve_and_finish(&self, issue: u64) {
        let mr = self.mr_whose_ci(true).await;
        assert!(self.approves(BOB, mr.number).await);
        self.finishes(issue, &mr).await;
    }

    /// Waits until the issue is done, which has to be by the bot's merge of that very head.
    pub async fn finishes(&self, issue: u64, mr: &Mr) {
        let closed = async || Some(self.issue(issue).await).filter(|it| !it.is_open);
        assert_eq!(self.home.until("the issue to be closed", closed).await.labels, ["done"]);
        let merged = self.mrs().await.into_iter().find(|it| it.number == mr.number).unwrap();
        assert_eq!((merged.merged_by.as_deref(), &merged.head), (Some(PINARD), &mr.head));
    }
}
