//! A colleague pays for an issue.

use pinard_sim::{IssueRef, Latch, ModelServer, Script, Turn};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{AWAY, implementing};
use crate::{
    usage,
    world::{
        Home, Plan, RUN, World,
        fleet::{Machine, Nats},
    },
};

const CAPSULE: &str = "work/pricing/1";
const LABEL: &str = "capsule:awaiting-funding";
const NO_FUNDS: &str = "an accepted funder of the capsule work/pricing/1";

/// A world with an offered issue, and the model that only bob has the key to.
struct Offer {
    world: World,
    issue: IssueRef,
    bobs_model: ModelServer,
    nats: Nats,
}

impl Offer {
    async fn new(settings: &'static str, script: Script) -> Self {
        Self::on(Nats::start().await, settings, script).await
    }

    async fn on(nats: Nats, settings: &'static str, script: Script) -> Self {
        let world = World::on(&nats, Plan { settings, ..Plan::default() }, "").await;
        let issue = world.reviewer.opens_issue(&world.project, "Add notes", "").await.unwrap();
        assert_eq!(world.aoc(&["capsule", "offer", "--issue", "1"]).await.succeeds().stdout.trim(), CAPSULE);
        Self { world, issue, bobs_model: ModelServer::start(script).await.unwrap(), nats }
    }

    fn bobs_home(&self) -> Home {
        let mut home = self.nats.home_of("bob");
        home.set("OPENAI_API_KEY", self.bobs_model.api_key());
        home.set("OPENAI_BASE_URL", &self.bobs_model.base_url());
        home
    }

    fn bob_funds(&self, tokens: &str) -> Machine {
        Machine::start(
            self.bobs_home(),
            &format!("capsule fund {CAPSULE} --tokens {tokens} --model bobs-choice --json"),
        )
    }

    async fn approve(&self) {
        self.world.owner.comments_on(&self.issue, "@pinard approve").await.unwrap();
    }

    async fn accept(&self, bob: &Machine) {
        bob.says(&format!("Waiting for the owner's `aoc capsule accept {CAPSULE} bob`")).await;
        self.world.aoc(&["capsule", "accept", CAPSULE, "@Bob"]).await.succeeds();
    }

    async fn label_is(&self, set: bool) {
        self.world.until("the label", async || (self.issue.view().has_label(LABEL) == set).then_some(())).await;
    }

    async fn capsule(&self) -> Value {
        self.world.aoc(&["capsule", "list", "--json"]).await.succeeds().json()[0].take()
    }
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_capsule_is_spent_waits_is_topped_up_and_merged_with_no_call_on_the_owners_key() {
    // The first request of `implement` is covered, and the one after its long answer is not.
    let long = Turn::bash("echo Notes >>NOTES.md; yes grape | head -c 48000");
    let offer = Offer::new("limits: {tokens_per_day: 1}", implementing([long])).await;
    let (world, issue) = (&offer.world, &offer.issue);
    offer.label_is(true).await;
    assert!(world.aoc(&["capsule", "accept", CAPSULE, "bob"]).await.fails_with(2).contains("has pledged nothing"));

    let mut bob = offer.bob_funds("15k");
    offer.accept(&bob).await;
    offer.label_is(false).await;
    world.settle().await;
    assert!(issue.view().has_label("pinard:awaiting-approval") && offer.bobs_model.requests().is_empty());

    offer.approve().await;
    let first = bob.end().await;
    let paid = first.json()["spent"].as_u64().unwrap();
    assert!(first.fails_with(3).contains("top it up with `aoc capsule fund work/pricing/1 --tokens N`"));
    assert!((1..=15_000).contains(&paid), "{paid}");
    assert_eq!(world.run_shows(RUN, "waiting_for", NO_FUNDS).await["tokens"], paid);
    offer.label_is(true).await;
    world.settle().await;
    assert_eq!(issue.view().comments().iter().filter(|note| note.body.contains("I wait for funds")).count(), 1);
    assert_eq!(offer.bobs_model.tasks(), ["analyze-work", "implement"]);

    let mut bob = offer.bob_funds("1M");
    let mr = world.green_mr().await;
    assert_eq!(world.project.file(&mr.view().source_branch, "NOTES.md").unwrap(), "Notes\nNotes\n");
    world.approve_and_finish(&mr, issue).await;
    let second = bob.end().await.succeeds().json();
    let (capsule, status) = (offer.capsule().await, world.status().await);
    let all = paid + second["spent"].as_u64().unwrap();
    assert_eq!([&capsule["spent"], &second["spent_by_all"], &status["runs"][0]["tokens"]], [all; 3]);
    assert_eq!([&capsule["pledges"][0]["state"], &capsule["pledges"][1]["state"]], ["spent", "released"]);
    assert_eq!(status["tokens_today"], 0);
    let by_model = usage::shown(world).await["by_model"].take();
    assert_eq!(usage::calls(&by_model), [("bobs-choice", offer.bobs_model.requests().len() as u64)]);
    assert_eq!(usage::tokens(&by_model), all);
    assert!(world.model.requests().is_empty() && !issue.view().has_label(LABEL));
    assert!(offer.bobs_model.requests().iter().all(|request| request.model == "bobs-choice"));
    let key = offer.bobs_model.api_key();
    assert_eq!(world.home.sh(&format!("grep -rlF -e '{key}' ~ '{}' || :", offer.nats.folder())).await, "");
    assert!(!offer.nats.log().contains("Violation"), "{}", offer.nats.log());
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn on_a_worker_a_withdrawal_makes_the_run_wait_and_only_the_owners_cancelling_brings_their_key_back() {
    let latch = Latch::new();
    let offer = Offer::new(AWAY, implementing([Turn::write("NOTES.md", "Notes\n").held_by(&latch)])).await;
    let world = &offer.world;
    let _worker = offer.nats.worker(world, "far", "").await;
    offer.approve().await;
    let mut bob = offer.bob_funds("1M");
    bob.says("Waiting for the owner's").await;
    world.run_shows(RUN, "waiting_for", NO_FUNDS).await;
    world.settle().await;
    assert!(offer.bobs_model.requests().is_empty());

    offer.accept(&bob).await;
    world.reaches(&latch).await;
    bob.signal(Signal::INT);
    assert_eq!(bob.end().await.succeeds().json()["state"], "withdrawn");
    world.run_shows(RUN, "waiting_for", NO_FUNDS).await;

    world.owner.comments_on(&offer.issue, "@pinard retry").await.unwrap();
    world.run_shows("pricing-swe-1-2", "waiting_for", NO_FUNDS).await;
    offer.label_is(true).await;
    assert!(world.model.requests().is_empty());

    world.aoc(&["capsule", "cancel", CAPSULE]).await.succeeds();
    world.green_mr().await;
    offer.label_is(false).await;
    assert_eq!(world.model.tasks(), ["analyze-work", "implement"]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_funder_is_told_of_a_wrong_id_or_key_and_cannot_take_anothers_name() {
    let offer = Offer::new("", World::script()).await;
    let fund = async |home: &Home, rest: &str| {
        home.aoc(&format!("capsule fund --tokens 1M {rest}").split(' ').collect::<Vec<_>>()).await
    };
    let mut home = offer.bobs_home();
    assert!(fund(&home, "12").await.fails_with(2).contains("such as acme/api/12"));
    assert!(fund(&home, "work/pricing/2").await.fails_with(1).contains("there is no capsule work/pricing/2"));
    assert!(fund(&home, "work/pricing/1 --as carol").await.fails_with(1).contains("Permissions Violation"));
    assert!(fund(&offer.nats.home_of("bob"), CAPSULE).await.fails_with(2).contains("the model key is missing"));
    assert_eq!(offer.capsule().await["pledges"], json!([]));

    home.set("OPENAI_API_KEY", "a-wrong-key");
    let mut bob = Machine::start(home, &format!("capsule fund {CAPSULE} --tokens 1M"));
    offer.accept(&bob).await;
    offer.approve().await;
    assert!(bob.end().await.fails_with(1).contains("OPENAI_API_KEY"));
    offer.world.run_shows(RUN, "waiting_for", NO_FUNDS).await;
    assert!(offer.world.model.requests().is_empty());
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_funder_whose_replies_do_not_arrive_stops_paying_and_is_told_why() {
    let nats = Nats::start_with(&Nats::configuration().replace("allow_responses: true", "")).await;
    let offer = Offer::on(nats, "", World::script()).await;
    let mut bob = offer.bob_funds("1M");
    offer.accept(&bob).await;
    offer.approve().await;
    assert!(bob.end().await.fails_with(1).contains("that its NATS user has allow_responses"));
    offer.world.run_shows(RUN, "waiting_for", NO_FUNDS).await;
    // A third may have been under way.
    assert!((2..=3).contains(&offer.bobs_model.requests().len()));
}
