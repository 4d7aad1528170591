//! The simulated GitHub as a [`TestForge`], under the check against GitHub's own descriptions.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering},
};

use jiff::{SignedDuration, Timestamp};
use pinard_sim::{
    Access, App, Change, Discussable, IssueRef, MrRef, Options, Person, Protection, Role, Rule, Ruleset, Server, State,
    Status, Visibility,
    sample::{self, Sample},
};
use pinard_types::ItemRef;
use serde_json::{Value, json};

use super::{ALICE, Comment, Issue, Mr, PINARD, TestForge};
use crate::world::{audit, contract::Contract, proxy::Peer};

pub struct SimulatedGitHub {
    pub server: Server,
    /// Its `pinard` has the token that the bot is started with.
    pub sample: Sample,
    /// It fails the story as it is dropped.
    pub contract: Contract,
    /// How far the simulator's clock is ahead of the machine's, in milliseconds.
    lead: Arc<AtomicI64>,
    _folder: tempfile::TempDir,
}

impl SimulatedGitHub {
    /// What the bot's work takes of an App or a fine-grained token, short of changing workflows.
    pub const PERMISSIONS: [(&str, Access); 6] = [
        ("contents", Access::Write),
        ("issues", Access::Write),
        ("pull_requests", Access::Write),
        ("actions", Access::Write),
        ("statuses", Access::Read),
        ("checks", Access::Read),
    ];

    /// The repository is private, which is where such a token sees no check runs. carol may read it.
    pub async fn with_fine_grained_token(permissions: &[(&str, Access)]) -> Self {
        let mut forge = Self::start().await;
        let Sample { project, stranger, pinard, .. } = &mut forge.sample;
        project.configure(|settings| settings.visibility = Visibility::Private);
        project.add_member(stranger, Role::Guest);
        *pinard = pinard.with_fine_grained_token(&[project], permissions, None);
        forge
    }

    /// The bot is the App `pinard`, whose user is `pinard[bot]`. The account `pinard` is still there, with no role.
    pub async fn with_app(permissions: &[(&str, Access)]) -> (Self, App) {
        let mut forge = Self::start().await;
        let app = forge.server.add_app(PINARD, permissions).unwrap();
        app.install(&forge.sample.project);
        forge.sample.project.remove_member(&forge.sample.pinard);
        forge.sample.pinard = app.bot();
        (forge, app)
    }

    /// The simulator's time.
    pub fn now(&self) -> Timestamp {
        Timestamp::now() + SignedDuration::from_millis(self.lead.load(Ordering::SeqCst))
    }

    /// Moves the simulator's clock forward.
    pub fn pass(&self, time: SignedDuration) {
        self.lead.fetch_add(time.as_millis() as i64, Ordering::SeqCst);
    }

    /// Somebody who is about to act. GitHub's times have whole seconds, so the clock moves past the last change's.
    pub fn person(&self, who: &str) -> &Person {
        let last = self.server.history().last().map_or(0, |event| event.time.as_second());
        self.pass(SignedDuration::from_millis(((last + 1) * 1000 - self.now().as_millisecond()).max(0)));
        self.account(who)
    }

    fn account(&self, who: &str) -> &Person {
        let Sample { owner, reviewer, stranger, pinard, .. } = &self.sample;
        [owner, reviewer, stranger, pinard].into_iter().find(|person| name(person.username()) == who).unwrap()
    }

    pub fn issue_ref(&self, number: u64) -> IssueRef {
        self.sample.project.issue(number).unwrap()
    }

    pub fn mr_ref(&self, number: u64) -> MrRef {
        self.sample.project.merge_request(number).unwrap()
    }

    /// Calls a route of the sample's repository, which has to succeed.
    pub async fn call(&self, who: &str, method: &str, route: &str, body: Value) -> Value {
        let (status, reply) = self.person(who).api(method, &format!("/repos/{}/{route}", sample::PROJECT), body).await;
        assert!(status < 300, "{who}'s {method} {route}: {status} {reply}");
        reply
    }

    /// Adds a ruleset that binds everybody.
    pub fn add_rules(&self, branches: &str, rules: impl Into<Vec<Rule>>) {
        self.sample.project.configure(|settings| settings.github.rulesets.push(Ruleset::new(branches, rules)));
    }
}

/// To a story the bot is `pinard`, be it an App or not.
fn name(username: &str) -> String {
    username.trim_end_matches("[bot]").into()
}

impl TestForge for SimulatedGitHub {
    const KEY: &str = "github";
    const TOKEN_VARIABLE: &str = "PINARD_GITHUB_TOKEN";
    const PEER: Peer = Peer::GitHub;
    const SUGGESTION: Option<&str> = Some("```suggestion");
    const MR_SIGN: char = '#';
    const CAN_HIDE_CODE: bool = false;

    async fn start() -> Self {
        let (folder, contract, lead) = (tempfile::tempdir().unwrap(), Contract::default(), Arc::new(AtomicI64::new(0)));
        let clock = lead.clone();
        let now = Arc::new(move || Timestamp::now() + SignedDuration::from_millis(clock.load(Ordering::SeqCst)));
        let options =
            Options { now, observer: Some(contract.observer()), ..Options::github(folder.path().join("github")) };
        let server = Server::start(options).await.unwrap();
        let sample = sample::install(&server).await.unwrap();
        Self { server, sample, contract, lead, _folder: folder }
    }

    fn url(&self) -> &str {
        self.server.url()
    }

    fn token(&self, who: &str) -> String {
        self.account(who).token().into()
    }

    fn routes(&self, mr: u64) -> (String, String) {
        let repository = format!("repos/{}", sample::PROJECT);
        (repository.clone(), format!("-X PUT {repository}/pulls/{mr}/merge"))
    }

    async fn opens_issue(&self, who: &str, title: &str, body: &str) -> u64 {
        self.person(who).opens_issue(&self.sample.project, title, body).await.unwrap().iid()
    }

    async fn assigns_the_bot(&self, who: &str, issue: u64) {
        self.person(who).assigns(&self.issue_ref(issue), &self.sample.pinard).await.unwrap();
    }

    async fn edits_issue(&self, who: &str, issue: u64, body: &str) {
        self.person(who).edits_description(&self.issue_ref(issue), body).await.unwrap();
    }

    async fn edits_mr(&self, who: &str, mr: u64, body: &str) {
        self.person(who).edits_description(&self.mr_ref(mr), body).await.unwrap();
    }

    async fn comments(&self, who: &str, on: ItemRef, body: &str) -> u64 {
        self.call(who, "POST", &format!("issues/{}/comments", on.number()), json!({"body": body})).await["id"]
            .as_u64()
            .unwrap()
    }

    async fn edits_comment(&self, who: &str, _: u64, comment: u64, body: &str) {
        self.call(who, "PATCH", &format!("issues/comments/{comment}"), json!({"body": body})).await;
    }

    async fn comments_on_line(&self, who: &str, mr: u64, file: &str, line: u32, body: &str) {
        self.person(who).comments_on_line(&self.mr_ref(mr), file, line, body).await.unwrap();
    }

    async fn resolves(&self, who: &str, mr: u64) {
        for thread in self.mr_ref(mr).threads().iter().filter(|thread| thread.view().resolvable()) {
            self.person(who).resolves(thread).await.unwrap();
        }
    }

    async fn approves(&self, who: &str, mr: u64) -> bool {
        self.person(who).approves(&self.mr_ref(mr)).await.is_ok()
    }

    async fn requests_changes(&self, who: &str, mr: u64) {
        self.person(who).requests_changes(&self.mr_ref(mr)).await.unwrap();
    }

    async fn pushes(&self, who: &str, branch: &str, file: &str, text: &str) -> String {
        self.person(who).pushes_to(&self.sample.project, branch, &[(file, text)], "Write by hand").await.unwrap()
    }

    async fn opens_mr(&self, who: &str, branch: &str, target: &str, (file, text): (&str, &str)) -> u64 {
        self.pushes(who, branch, file, text).await;
        self.person(who).opens_mr(&self.sample.project, branch, target, "A change by hand").await.unwrap().iid()
    }

    async fn opens_mr_from_a_fork(&self, who: &str, files: &[(&str, &str)]) -> u64 {
        self.call(who, "POST", "forks", json!({})).await;
        let fork = self.server.project(&format!("{who}/pricing")).unwrap();
        self.person(who).pushes_to(&fork, "main", files, "Write by hand").await.unwrap();
        let head = format!("{who}:main");
        self.person(who).opens_mr(&self.sample.project, &head, "main", "UNAUTHORISED title").await.unwrap().iid()
    }

    async fn pushes_to_the_fork(&self, who: &str, file: (&str, &str)) {
        let fork = self.server.project(&format!("{who}/pricing")).unwrap();
        self.person(who).pushes_to(&fork, "main", &[file], "Write by hand").await.unwrap();
        self.server.idle().await;
    }

    async fn asks_the_bot_to_review(&self, who: &str, mr: u64) {
        let reviewers = json!({"reviewers": [self.sample.pinard.username()]});
        self.call(who, "POST", &format!("pulls/{mr}/requested_reviewers"), reviewers).await;
    }

    /// GitHub waits only for what a rule requires, so a check is required that never comes.
    async fn sets_auto_merge(&self, mr: u64) {
        let mr = self.mr_ref(mr);
        self.server.idle().await;
        self.sample.project.configure(|settings| settings.github.allow_auto_merge = true);
        self.add_rules(
            &mr.view().target_branch,
            [Rule::RequiredStatusChecks { contexts: vec!["slow".into()], strict: false }],
        );
        self.person(ALICE).enables_auto_merge(&mr).await.unwrap();
    }

    async fn protects(&self, branch: &str) {
        let rule = Protection { push: Some(Role::Developer), ..Protection::new(branch) };
        self.sample.project.configure(|settings| settings.protected_branches.push(rule));
    }

    async fn closes_issue(&self, who: &str, issue: u64) {
        self.person(who).closes(&self.issue_ref(issue)).await.unwrap();
    }

    async fn hides_the_code_from_carol(&self) {
        unreachable!("on GitHub, whoever reads a repository's issues reads its code: see CAN_HIDE_CODE");
    }

    async fn issue(&self, number: u64) -> Issue {
        let view = self.issue_ref(number).view();
        Issue { is_open: view.state == State::Opened, labels: view.labels, assignees: view.assignees }
    }

    /// A review's body is among them.
    async fn comments_under(&self, item: ItemRef) -> Vec<Comment> {
        let (notes, reviews) = match item {
            ItemRef::Issue(number) => (self.issue_ref(number).issuable().notes, vec![]),
            ItemRef::Mr(number) => (self.mr_ref(number).issuable().notes, self.mr_ref(number).view().reviews),
        };
        let notes: Vec<_> = notes.into_iter().chain(reviews.into_iter().map(|review| review.text)).collect();
        // Their ids are of three tables, so only the history has their order.
        let added = |event: pinard_sim::Event| match event.change {
            Change::NoteAdded { note_id, .. } => notes.iter().find(|note| note.id == note_id),
            _ => None,
        };
        let comment = |note: &pinard_sim::Note| Comment {
            line: note
                .position
                .as_ref()
                .and_then(|at| Some((at["new_path"].as_str()?.into(), at["new_line"].as_u64()?))),
            author: name(&note.author),
            body: note.body.clone(),
        };
        self.server.history().into_iter().filter_map(added).map(comment).collect()
    }

    async fn mrs(&self) -> Vec<Mr> {
        let mr = |mr: MrRef| {
            let view = mr.view();
            Mr {
                number: mr.iid(),
                is_open: view.state == State::Opened,
                branch: view.source_branch,
                head: view.sha.unwrap_or_default(),
                merged_by: view.merged_by.as_deref().map(name),
            }
        };
        self.sample.project.merge_requests().into_iter().map(mr).collect()
    }

    async fn file(&self, revision: &str, path: &str) -> Option<String> {
        self.sample.project.file(revision, path)
    }

    async fn tip(&self, branch: &str) -> Option<String> {
        self.sample.project.tip(branch)
    }

    async fn mr_text(&self, mr: u64) -> (String, Vec<String>) {
        let view = self.mr_ref(mr).view();
        (view.description.clone(), view.reviewers.into_iter().map(|(name, _)| name).collect())
    }

    async fn has_noticed(&self, mr: u64, head: &str) -> bool {
        self.mr_ref(mr).view().sha.as_deref() == Some(head)
    }

    async fn intrusions(&self) -> Vec<String> {
        audit::intrusions(&self.server.history(), self.sample.pinard.username())
    }

    async fn is_green(&self, commit: &str) -> Option<bool> {
        let runs: Vec<_> = self.sample.project.pipelines().into_iter().filter(|run| run.head_sha() == commit).collect();
        let has_ended = !runs.is_empty() && runs.iter().all(|run| run.status.is_finished());
        has_ended.then(|| runs.iter().all(|run| run.status == Status::Success))
    }
}
