//! The simulated GitLab as a [`TestForge`].

use pinard_sim::{
    Discussable, GitLab, IssueRef, MrRef, Options, Person, Protection, Role, State, Status, Visibility, Work,
    sample::{self, Sample},
};
use pinard_types::ItemRef;
use serde_json::{Value, json};

use super::{Comment, Issue, Mr, PINARD, TestForge};
use crate::world::{audit, eventually, proxy::Peer};

pub struct SimulatedGitLab {
    gitlab: GitLab,
    sample: Sample,
    _folder: tempfile::TempDir,
}

impl SimulatedGitLab {
    fn person(&self, who: &str) -> &Person {
        let Sample { owner, reviewer, stranger, pinard, .. } = &self.sample;
        [owner, reviewer, stranger, pinard].into_iter().find(|person| person.username() == who).unwrap()
    }

    fn issue_ref(&self, number: u64) -> IssueRef {
        self.sample.project.issue(number).unwrap()
    }

    fn mr_ref(&self, number: u64) -> MrRef {
        self.sample.project.merge_request(number).unwrap()
    }
}

impl TestForge for SimulatedGitLab {
    const KEY: &str = "gitlab";
    const TOKEN_VARIABLE: &str = "PINARD_GITLAB_TOKEN";
    const PEER: Peer = Peer::GitLab;
    const SUGGESTION: Option<&str> = Some("```suggestion:-0+0");

    async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let gitlab = GitLab::start(Options::new(folder.path().join("gitlab"))).await.unwrap();
        let sample = sample::install(&gitlab).await.unwrap();
        // A Developer cannot edit another's comment here.
        sample.project.add_member(&sample.reviewer, Role::Maintainer);
        Self { gitlab, sample, _folder: folder }
    }

    fn url(&self) -> &str {
        self.gitlab.url()
    }

    fn token(&self, who: &str) -> String {
        self.person(who).token().into()
    }

    fn routes(&self, mr: u64) -> (String, String) {
        let project = format!("projects/{}", sample::PROJECT.replace('/', "%2F"));
        (project.clone(), format!("-X PUT {project}/merge_requests/{mr}/merge"))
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
        let thread = match on {
            ItemRef::Issue(number) => self.person(who).comments_on(&self.issue_ref(number), body).await,
            ItemRef::Mr(number) => self.person(who).comments_on(&self.mr_ref(number), body).await,
        };
        thread.unwrap().view().notes[0].id
    }

    async fn follows_up(&self, who: &str, on: ItemRef, body: &str) {
        self.person(who).replies_to(&self.issue_ref(on.number()).threads().pop().unwrap(), body).await.unwrap();
    }

    async fn edits_comment(&self, who: &str, issue: u64, comment: u64, body: &str) {
        let route = format!("{}/notes/{comment}", self.issue_ref(issue).api_path());
        assert_eq!(self.person(who).api("PUT", &route, json!({"body": body})).await.0, 200);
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
        // GitLab takes one approval from each person, so an older one has to go first.
        _ = self.person(who).unapproves(&self.mr_ref(mr)).await;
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
        let (person, project) = (self.person(who), self.sample.project.id());
        let (_, fork) = person.api("POST", &format!("/projects/{project}/fork"), json!({})).await;
        person
            .pushes_to(&self.gitlab.project(&format!("{who}/pricing")).unwrap(), "main", files, "Write by hand")
            .await
            .unwrap();
        let new = json!({"source_branch": "main", "target_branch": "main", "target_project_id": project, "title": "UNAUTHORISED title"});
        person.api("POST", &format!("/projects/{}/merge_requests", fork["id"]), new).await.1["iid"].as_u64().unwrap()
    }

    async fn pushes_to_the_fork(&self, who: &str, file: (&str, &str)) {
        let fork = self.gitlab.project(&format!("{who}/pricing")).unwrap();
        self.person(who).pushes_to(&fork, "main", &[file], "Write by hand").await.unwrap();
        self.gitlab.idle().await;
    }

    async fn asks_the_bot_to_review(&self, who: &str, mr: u64) {
        let change = json!({"reviewer_ids": [self.sample.pinard.id()]});
        assert_eq!(self.person(who).api("PUT", &self.mr_ref(mr).api_path(), change).await.0, 200);
    }

    async fn sets_auto_merge(&self, mr: u64) {
        let (mr, owner) = (self.mr_ref(mr), &self.sample.owner);
        self.gitlab.idle().await;
        self.gitlab.hold(Work::Jobs);
        let again = format!("/projects/{}/pipeline", self.sample.project.id());
        assert_eq!(owner.api("POST", &again, json!({"ref": mr.view().source_branch})).await.0, 201);
        let is_set = async || {
            owner.api("GET", &mr.api_path(), Value::Null).await;
            let (_, now) = owner.api("PUT", &format!("{}/merge", mr.api_path()), json!({"auto_merge": true})).await;
            (now["merge_when_pipeline_succeeds"] == true).then_some(())
        };
        eventually(is_set).await.unwrap();
    }

    async fn protects(&self, branch: &str) {
        let rule = Protection { push: Some(Role::Developer), ..Protection::new(branch) };
        self.sample.project.configure(|settings| settings.protected_branches.push(rule));
    }

    async fn closes_issue(&self, who: &str, issue: u64) {
        self.person(who).closes(&self.issue_ref(issue)).await.unwrap();
    }

    async fn hides_the_code_from_carol(&self) {
        self.sample.project.configure(|settings| settings.visibility = Visibility::Private);
        self.sample.project.add_member(&self.sample.stranger, Role::Guest);
    }

    async fn mr_text(&self, mr: u64) -> (String, Vec<String>) {
        let view = self.mr_ref(mr).view();
        (view.description.clone(), view.reviewers.into_iter().map(|(name, _)| name).collect())
    }

    async fn has_noticed(&self, mr: u64, head: &str) -> bool {
        self.mr_ref(mr).view().sha.as_deref() == Some(head)
    }

    async fn intrusions(&self) -> Vec<String> {
        audit::intrusions(&self.gitlab.history(), PINARD)
    }

    async fn issue(&self, number: u64) -> Issue {
        let view = self.issue_ref(number).view();
        Issue { is_open: view.state == State::Opened, labels: view.labels, assignees: view.assignees }
    }

    async fn comments_under(&self, item: ItemRef) -> Vec<Comment> {
        let notes = match item {
            ItemRef::Issue(number) => self.issue_ref(number).view().comments(),
            ItemRef::Mr(number) => self.mr_ref(number).view().comments(),
        };
        notes
            .into_iter()
            .map(|note| Comment {
                line: note.position.and_then(|at| Some((at["new_path"].as_str()?.into(), at["new_line"].as_u64()?))),
                author: note.author,
                body: note.body,
            })
            .collect()
    }

    async fn mrs(&self) -> Vec<Mr> {
        let mr = |mr: MrRef| {
            let view = mr.view();
            let is_open = view.state == State::Opened;
            Mr {
                number: mr.iid(),
                branch: view.source_branch,
                head: view.sha.unwrap_or_default(),
                is_open,
                merged_by: view.merged_by,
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

    async fn is_green(&self, commit: &str) -> Option<bool> {
        let pipeline = self.sample.project.pipelines().into_iter().rfind(|pipeline| pipeline.sha == commit)?;
        [Status::Success, Status::Failed].contains(&pipeline.status).then_some(pipeline.status == Status::Success)
    }
}
