//! The fault campaign: the real daemon is killed again and again, behind a bad network, among busy people.
//!
//! A seed fixes every choice but not the machine's timing, so it brings back a failure often rather than always.

mod crew;
mod gitea;
mod github;
mod outcome;
mod people;
mod restarts;
mod saboteur;
mod team;
mod witness;
mod work;

use std::{fs, sync::Arc, time::Duration};

use fastrand::Rng;
use tokio_util::sync::CancellationToken;

use self::{
    crew::Crew,
    people::People,
    saboteur::{Saboteur, Tally},
    witness::Witness,
};
use crate::world::{
    Plan, World, audit,
    proxy::{self, Peer},
};

const KILLS_A_ROUND: usize = 50;
const LIMITS: &str = "limits: {review_rounds: 1000, tokens_per_run: 1000M, tokens_per_day: 1000M}";

/// What the daemon writes in the course of the loop.
const WRITES: [&str; 8] = [
    "PUT issues",
    "POST issues/notes",
    "PUT issues/notes",
    "POST git-receive-pack",
    "POST merge_requests",
    "POST merge_requests/discussions/notes",
    "POST pipelines/retry",
    "PUT merge_requests/merge",
];

/// Plays one round on a new world, and judges it.
async fn round(seed: u64, kills: usize, with_silence: bool, with_crew: bool) -> Tally {
    eprintln!("campaign: seed {seed}");
    let settings = LIMITS;
    let mut world = World::not_started(Plan { script: work::script(seed), settings, ..Plan::default() }).await;
    world.home.offer_more_actions();
    world.owner.pushes_to(&world.project, "main", work::FILES, "Check for broken files").await.unwrap();
    let saboteur = Arc::new(Saboteur::new(seed, kills, 1));
    reroute(&world, &saboteur).await;
    let mut crew = if with_crew { Some(Crew::join(&mut world).await) } else { None };

    let mut people = People::new(&world, Rng::with_seed(seed).fork());
    people.begin().await;
    let (calm, mut witness) = (CancellationToken::new(), Witness::default());
    let storm = async {
        let _calm_afterwards = calm.drop_guard_ref();
        tokio::select! {
            ended = saboteur.rage(&world.home, with_silence, &mut witness) => ended,
            never = people.bustle() => match never {},
        }
    };
    let troubles = async { Some(crew.as_mut()?.trouble(&world, Rng::with_seed(seed + 1).fork(), &calm).await) };
    let (storm, troubles) = tokio::join!(storm, troubles);
    let hopes = people.hopes();
    world.start().await;
    let mut breaches: Vec<_> = storm.err().into_iter().collect();
    breaches.extend(outcome::finish(&world, &hopes).await);
    breaches.extend(witness.misses(&world.home));
    breaches.extend(audit::judge(&world.facts().await).into_iter().map(|(rule, what)| format!("{rule:?}: {what}")));
    if !breaches.is_empty() {
        let kept = format!("{}/campaign-{seed}", env!("CARGO_TARGET_TMPDIR"));
        let history: String = world.gitlab.history().iter().map(|event| format!("{event:?}\n")).collect();
        fs::write(world.home.root().join("history.log"), history).unwrap();
        fs::write(world.home.root().join("crew.log"), crew.as_ref().map(Crew::logs).unwrap_or_default()).unwrap();
        world.home.sh(&format!("rm -rf '{kept}'; cp -R ~ '{kept}'")).await;
        panic!(
            "seed {seed} breaks a promise: {breaches:#?}\nIts files are in {kept}. CAMPAIGN_SEED={seed} plays it again."
        );
    }
    let mut tally = saboteur.tally();
    tally.add(troubles.unwrap_or_default());
    tally.count("issues", hopes.len());
    tally.count("merges by the bot", outcome::merges(&world));
    tally
}

/// Puts the saboteur between the daemon and both of its servers.
async fn reroute(world: &World, saboteur: &Arc<Saboteur>) {
    let gitlab = proxy::tap(world.gitlab.url(), Peer::GitLab, saboteur.clone()).await;
    let model = proxy::tap(world.model.url(), Peer::Model, saboteur.clone()).await;
    world.home.edit("vignes.yaml", world.model.url(), &model);
    world.home.edit("vignes.yaml", "250ms", "400ms");
    world.home.write("../.config/pinard/credentials.yaml", &format!("owner: alice\ngitlab: {{host: '{gitlab}'}}\n"));
    world.gitlab.set_external_url(&gitlab);
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_short_campaign_breaks_no_promise() {
    let tally = round(setting("CAMPAIGN_SEED", 1), 30, false, false).await;
    eprintln!("{tally}");
    assert!(tally.has_killed_around("POST issues/notes") && tally.has_killed_around("PUT issues"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs half an hour"]
async fn a_campaign_at_scale_breaks_no_promise() {
    let (first, kills) = (setting("CAMPAIGN_SEED", fastrand::u64(..1 << 32)), setting("CAMPAIGN_KILLS", 1000));
    let mut tally = Tally::default();
    for seed in (first..).take((kills as usize).div_ceil(KILLS_A_ROUND)) {
        tally.add(round(seed, KILLS_A_ROUND, seed % 10 == 0, false).await);
        eprintln!("campaign: {} kills so far", tally.kills());
    }
    eprintln!("{tally}");
    let spared: Vec<_> = WRITES.iter().filter(|write| !tally.has_killed_around(write)).collect();
    assert!(spared.is_empty() || kills < 500, "no kill fell before and after {spared:?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs nats-server, and ten minutes"]
async fn a_campaign_on_workers_at_scale_breaks_no_promise() {
    let (first, kills) = (setting("CAMPAIGN_SEED", fastrand::u64(..1 << 32)), setting("CAMPAIGN_KILLS", 200));
    let mut tally = Tally::default();
    for seed in (first..).take((kills as usize).div_ceil(KILLS_A_ROUND)) {
        tally.add(round(seed, KILLS_A_ROUND, false, true).await);
    }
    eprintln!("{tally}");
}

/// A random time of up to `most`, for pacing what is done to the daemon. Nothing is awaited by it.
async fn a_while(dice: &mut Rng, most: Duration) {
    tokio::time::sleep(most.mul_f64(dice.f64())).await;
}
