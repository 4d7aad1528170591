//! Many issues on two workers, while everything that can go away does.

use std::sync::{Arc, Mutex};

use pinard_sim::{Latch, State, Status, Turn};
use rustix::process::Signal;
use serde_json::json;

use super::{away, implementing};
use crate::world::{Estate, audit::processes, eventually, fleet::Nats};

const ISSUES: usize = 20;
const SLOTS: usize = 4;
const COMMENT: &str = "I am halfway.";

/// Holds every `implement` in its middle, so that each mishap finds all slots at work.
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

    async fn holds_all_slots(&self, estate: &Estate) {
        estate.until("all slots to be halfway", async || (self.latch().arrivals() >= SLOTS).then_some(())).await;
    }

    /// Lets those that are held go on, and holds the next.
    fn next(&self) {
        std::mem::take(&mut *self.0.lock().unwrap()).release();
    }
}

fn comments(estate: &Estate, run: &str) -> usize {
    let issue = estate.project.issue(run.rsplit('-').next().unwrap().parse().unwrap()).unwrap();
    issue.view().comments().iter().filter(|note| note.body.starts_with(COMMENT)).count()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs nats-server"]
async fn twenty_issues_are_merged_while_a_worker_freezes_nats_restarts_and_a_worker_is_killed() {
    let (mut nats, halfway) = (Nats::start().await, Halfway::default());
    let half = |name: &str| Turn::bash(&format!("echo {name} >{name}-$BABYSITTER_RUN_ID.txt"));
    let mut estate = Estate::not_started(away(implementing([half("first"), halfway.turn(), half("second")]))).await;
    estate.home.edit("vignes.yaml", "250ms", "1s");
    estate.use_nats(&format!("url: '{}', user: daemon, worker_timeout: 8s", nats.url()));
    estate.start().await;
    let (doomed, sleepy) = (nats.worker(&estate, "doomed", "").await, nats.worker(&estate, "sleepy", "").await);
    for _ in 0..ISSUES {
        estate.owners_issue().await;
    }

    // The frozen worker's agents are told to comment, and try to once it thaws.
    halfway.holds_all_slots(&estate).await;
    let frozen = estate.runs_on_worker("sleepy").await.unwrap();
    assert_eq!(frozen.len(), 2);
    sleepy.signal(Signal::STOP);
    estate
        .until("the worker to be given up", async || estate.runs_on_worker("sleepy").await.is_none().then_some(()))
        .await;
    halfway.next();
    sleepy.signal(Signal::CONT);
    for run in &frozen {
        let is_refused = |line: &str| line.contains(&format!("{run}: ")) && line.contains("refuses this attempt");
        estate.until("a refusal", async || sleepy.log().lines().any(is_refused).then_some(())).await;
        assert_eq!(comments(&estate, run), 0);
    }

    halfway.holds_all_slots(&estate).await;
    nats.kill().await;
    halfway.next();
    estate.until("the outage to show", async || estate.status().await["problems"][0].as_str().map(drop)).await;
    nats.resume().await;

    halfway.holds_all_slots(&estate).await;
    assert!(!estate.runs_on_worker("doomed").await.unwrap().is_empty());
    doomed.signal(Signal::KILL);
    halfway.latch().release();

    let open = || estate.project.issues().iter().filter(|issue| issue.view().state == State::Opened).count();
    while let before @ 1.. = open() {
        let one_more = async || {
            for mr in estate.project.merge_requests().iter().filter(|mr| mr.view().approvals.is_empty()) {
                if mr.current_pipeline().is_some_and(|pipeline| pipeline.status == Status::Success) {
                    estate.reviewer.approves(mr).await.unwrap();
                }
            }
            (open() < before).then_some(())
        };
        estate.until("one more issue to be closed", one_more).await;
    }

    assert_eq!(estate.project.merge_requests().len(), ISSUES);
    for run in (1..=ISSUES).map(|iid| format!("pricing-swe-{iid}")) {
        assert!(["first", "second"].iter().all(|it| estate.project.file("main", &format!("{it}-{run}.txt")).is_some()));
        assert_eq!(comments(&estate, &run), 1, "{run}");
    }
    assert_eq!(estate.events_of("breakpoint").await.len(), 0);
    assert!(sleepy.is_left_with_no_worktree().await);
    assert_eq!(processes::lasting_in(&doomed.worktrees()).await, [""; 0]);
    assert!(eventually(async || estate.status().await["problems"][0].is_null().then_some(())).await.is_some());
    assert!(!nats.log().contains("Violation"), "{}", nats.log());
}
