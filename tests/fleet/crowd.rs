//! Many issues on two workers, while everything that can go away does.

use std::sync::{Arc, Mutex};

use pinard_sim::{Latch, State, Status, Turn};
use rustix::process::Signal;
use serde_json::json;

use super::{away, implementing};
use crate::world::{World, audit::processes, eventually, fleet::Nats};

const ISSUES: usize = 20;
const SLOTS: usize = 4;
const COMMENT: &str = "I am halfway.";

/// Holds every `implement` in its middle, so that each fault finds all slots at work.
#[derive(Clone, Default)]
struct Halfway(Arc<Mutex<Latch>>);

impl Halfway {
    fn turn(&self) -> Turn {
        let halfway = self.clone();
        Turn::with(move |_| Turn::call("update_issue", json!({"comment": COMMENT})).held_by(&halfway.latch()))
    }

    fn latch(&self) -> Latch {
        self.0.lock().unwrap().clone()
    }

    async fn holds_all_slots(&self, world: &World) {
        world.until("all slots to be halfway", async || (self.latch().arrivals() >= SLOTS).then_some(())).await;
    }

    /// Lets those that are held go on, and holds the next.
    fn next(&self) {
        std::mem::take(&mut *self.0.lock().unwrap()).release();
    }
}

fn comments(world: &World, run: &str) -> usize {
    let issue = world.project.issue(run.rsplit('-').next().unwrap().parse().unwrap()).unwrap();
    issue.view().comments().iter().filter(|note| note.body.starts_with(COMMENT)).count()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs nats-server"]
async fn twenty_issues_are_merged_while_a_worker_freezes_nats_restarts_and_a_worker_is_killed() {
    let (mut nats, halfway) = (Nats::start().await, Halfway::default());
    let half = |name: &str| Turn::bash(&format!("echo {name} >{name}-$BABYSITTER_RUN_ID.txt"));
    let mut world = World::not_started(away(implementing([half("first"), halfway.turn(), half("second")]))).await;
    world.home.edit("vignes.yaml", "250ms", "1s");
    world.use_nats(&format!("url: '{}', user: daemon, worker_timeout: 8s", nats.url()));
    world.start().await;
    let (doomed, sleepy) = (nats.worker(&world, "doomed", "").await, nats.worker(&world, "sleepy", "").await);
    for _ in 0..ISSUES {
        world.owners_issue().await;
    }

    // The frozen worker's agents are told to comment, and try to once it thaws.
    halfway.holds_all_slots(&world).await;
    let frozen = world.runs_on_worker("sleepy").await.unwrap();
    assert_eq!(frozen.len(), 2);
    sleepy.signal(Signal::STOP);
    world
        .until("the worker to be given up", async || world.runs_on_worker("sleepy").await.is_none().then_some(()))
        .await;
    halfway.next();
    sleepy.signal(Signal::CONT);
    for run in &frozen {
        let is_refused = |line: &str| line.contains(&format!("{run}: ")) && line.contains("refuses this attempt");
        world.until("a refusal", async || sleepy.log().lines().any(is_refused).then_some(())).await;
        assert_eq!(comments(&world, run), 0);
    }

    halfway.holds_all_slots(&world).await;
    nats.kill().await;
    halfway.next();
    world.until("the outage to show", async || world.status().await["problems"][0].as_str().map(drop)).await;
    nats.resume().await;

    halfway.holds_all_slots(&world).await;
    assert!(!world.runs_on_worker("doomed").await.unwrap().is_empty());
    doomed.signal(Signal::KILL);
    halfway.latch().release();

    let open = || world.project.issues().iter().filter(|issue| issue.view().state == State::Opened).count();
    while let before @ 1.. = open() {
        let one_more = async || {
            for mr in world.project.merge_requests().iter().filter(|mr| mr.view().approvals.is_empty()) {
                if mr.current_pipeline().is_some_and(|pipeline| pipeline.status == Status::Success) {
                    world.reviewer.approves(mr).await.unwrap();
                }
            }
            (open() < before).then_some(())
        };
        world.until("one more issue to be closed", one_more).await;
    }

    assert_eq!(world.project.merge_requests().len(), ISSUES);
    for run in (1..=ISSUES).map(|iid| format!("pricing-swe-{iid}")) {
        assert!(["first", "second"].iter().all(|it| world.project.file("main", &format!("{it}-{run}.txt")).is_some()));
        assert_eq!(comments(&world, &run), 1, "{run}");
    }
    assert_eq!(world.events_of("breakpoint").await.len(), 0);
    assert!(sleepy.is_left_with_no_worktree().await);
    assert_eq!(processes::lasting_in(&doomed.worktrees()).await, [""; 0]);
    assert!(eventually(async || world.status().await["problems"][0].is_null().then_some(())).await.is_some());
    assert!(!nats.log().contains("Violation"), "{}", nats.log());
}
