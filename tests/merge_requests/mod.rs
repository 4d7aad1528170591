//! A merge request, from its opening to the last pipeline after its merge.

mod after_merge;
mod approvals;
mod auto_merge;
mod background;
mod branches;
mod endings;
mod failures;
mod gates;
mod opening;
mod pipelines;
mod prompts;
mod pushes;
mod refusals;
mod reviews;
mod trains;

use std::ops::{Deref, DerefMut};

use pinard_sim::{Discussable, IssueRef, Latch, MrRef, Note, State, ThreadRef, Turn};
use serde_json::{Value, json};

use crate::world::{Plan, RUN, World};

const BRANCH: &str = "pinard/pricing-swe-1";

/// A world in which the owner's issue has become a merge request.
struct Story {
    world: World,
    issue: IssueRef,
    mr: MrRef,
}

impl Deref for Story {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Story {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}

impl Story {
    /// Goes as far as a green merge request that adds NOTES.md.
    async fn green(plan: Plan) -> Self {
        let story = Self::opened_in(World::with(plan).await).await;
        story.green_mr().await;
        story
    }

    /// Goes as far as an open merge request.
    async fn opened_in(world: World) -> Self {
        let issue = world.owners_issue().await;
        let mr = world.until("a merge request", async || world.project.merge_requests().pop()).await;
        Self { world, issue, mr }
    }

    async fn waits_for(&self, what: &str) {
        self.run_shows(RUN, "waiting_for", what).await;
    }

    /// Says that nothing is merged, and why.
    async fn is_held_up_by(&self, what: &str) {
        self.waits_for(what).await;
        self.settle().await;
        assert_eq!(self.mr.view().state, State::Opened);
    }

    /// The same, for a merge request that would be merged at once if the daemon overlooked something.
    async fn stays_open_for(&self, what: &str) {
        self.settle().await;
        assert_eq!(self.mr.view().state, State::Opened);
        self.waits_for(what).await;
    }

    /// The bot's first note on the issue that calls the owner.
    async fn call_to_the_owner(&self) -> String {
        let call = async || by_pinard(self.issue.view().comments()).into_iter().find(|it| it.starts_with("@alice"));
        self.until("a note that mentions the owner", call).await
    }

    /// Waits until the run has ended and GitLab has been told, and gives the reason.
    async fn ending(&self) -> String {
        let reaped = self.event("reaped", 1).await;
        self.settle().await;
        reaped["message"].as_str().unwrap().split_once(": ").unwrap().1.into()
    }

    async fn ends_merged(&self) {
        assert_eq!(self.ending().await, "its change is merged");
        assert_eq!((self.mr.view().state, self.issue.view().state), (State::Merged, State::Closed));
    }

    /// Waits for the `nth` event of a kind.
    async fn event(&self, kind: &str, nth: usize) -> Value {
        self.until(&format!("{kind} number {nth}"), async || self.events_of(kind).await.into_iter().nth(nth - 1)).await
    }

    /// The agent tasks since the change was made.
    fn later_tasks(&self) -> Vec<String> {
        self.model.tasks().split_off(2)
    }

    fn last_prompt(&self) -> String {
        self.model.conversations().pop().unwrap().prompt
    }

    fn on_branch(&self, file: &str) -> Option<String> {
        self.project.file(&self.mr.view().source_branch, file)
    }

    async fn branch_gets(&self, file: &str, text: &str) {
        let has_it = async || (self.on_branch(file)? == text).then_some(());
        self.until(&format!("{file} on the branch to read {text:?}"), has_it).await;
    }

    async fn reply_in(&self, thread: &ThreadRef) -> String {
        let reply = self.until("a reply", async || by_pinard(thread.view().notes).pop()).await;
        reply.split("<!--").next().unwrap().trim_end().into()
    }

    async fn bob_pushes(&self, file: &str, text: &str) -> String {
        let message = format!("Write {file} by hand");
        self.reviewer.pushes_to(&self.project, BRANCH, &[(file, text)], &message).await.unwrap()
    }

    /// bob clones the branch, changes it with a shell script, and forces it back.
    async fn bob_rewrites(&self, script: &str) -> String {
        let url = self.project.http_url().replace("://", &format!("://bob:{}@", self.reviewer.token()));
        let clone = format!("git clone -q -c user.name=bob -c user.email=bob@example.com -b {BRANCH} {url} ~/bob");
        self.home.sh(&format!("rm -rf ~/bob && {clone} && cd ~/bob && {script} && git push -qf")).await;
        self.project.tip(BRANCH).unwrap()
    }

    async fn bob_approves_again(&self) {
        _ = self.reviewer.unapproves(&self.mr).await;
        self.reviewer.approves(&self.mr).await.unwrap();
    }

    async fn main_gets(&self, file: &str, text: &str) {
        self.owner.pushes_to(&self.project, "main", &[(file, text)], "Move on").await.unwrap();
    }

    async fn alice_updates_the_mr(&self, change: Value) {
        assert_eq!(self.owner.api("PUT", &self.mr.api_path(), change).await.0, 200);
    }

    /// alice presses `retry` or `cancel` on a pipeline.
    async fn alice_presses(&self, button: &str, pipeline: u64) {
        let route = format!("/projects/{}/pipelines/{pipeline}/{button}", self.project.id());
        assert!(self.owner.api("POST", &route, Value::Null).await.0 < 300);
    }
}

/// A world whose `main` has these files as well.
async fn world_with_files(plan: Plan, files: &[(&str, &str)]) -> World {
    let world = World::with(plan).await;
    world.owner.pushes_to(&world.project, "main", files, "Set the scene").await.unwrap();
    world.gitlab.idle().await;
    world
}

/// The usual plan, with these turns for one task.
fn plan_where(task: &str, turns: impl IntoIterator<Item = Turn>) -> Plan {
    Plan { script: World::script().task(task, turns), ..Plan::default() }
}

fn by_pinard(notes: Vec<Note>) -> Vec<String> {
    notes.into_iter().filter(|note| note.author == "pinard" && !note.system).map(|note| note.body).collect()
}

/// The end of `address-review`, with the same words for each thread.
fn replying(body: &'static str) -> Turn {
    Turn::with(move |conversation| {
        let mut ids = conversation.discussion_ids();
        ids.extend(conversation.prompt.contains("discussion_id: issue").then(|| "issue".into()));
        let replies = ids.into_iter().map(|id| json!({"discussion_id": id, "body": body}));
        Turn::submit(json!({"summary": "Follow the review", "replies": replies.collect::<Value>()}))
    })
}

/// The end of a task that fixes or resolves something.
fn summing_up(summary: &str) -> Turn {
    Turn::submit(json!({"summary": summary}))
}

/// A turn that changes nothing, and lasts until the latch is released.
fn thinking(latch: &Latch) -> Turn {
    Turn::read("NOTES.md").held_by(latch)
}
