//! The campaign on a real Gitea, with the same saboteur and the same model.

mod audit;
mod people;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use fastrand::Rng;
use serde_json::Value;

use self::people::People;
use super::{
    KILLS_A_ROUND, restarts,
    saboteur::{Saboteur, Tally},
    setting,
    witness::Witness,
    work,
};
use crate::world::{
    Team,
    forge::{Gitea, TestForge},
    proxy::{self, Peer},
};

/// With no event for this long, the daemon is stuck.
const PATIENCE: Duration = Duration::from_secs(120);

/// What the daemon writes in the course of the loop.
const WRITES: [&str; 8] = [
    "POST issues/labels",
    "POST issues/comments",
    "PATCH issues/comments",
    "POST git-receive-pack",
    "POST pulls",
    "POST pulls/reviews",
    "POST pulls/merge",
    "PATCH issues",
];

/// Plays one round on a new Gitea, and judges it.
async fn round(seed: u64, kills: usize) -> Tally {
    eprintln!("campaign on Gitea: seed {seed}");
    let gitea = Gitea::empty().await;
    let check = ("check-docs.sh", "if ls broken-*; then exit 1; fi\n");
    gitea.add_repository("pricing", false, &[&work::FILES[1..], &[check]].concat()).await;
    let (mut team, saboteur) =
        (Team::not_started(gitea, work::script(seed)).await, Arc::new(Saboteur::new(seed, kills, 3)));
    team.home.offer_more_actions();
    team.home.edit("vignes.yaml", "vignes:", &format!("{}\nvignes:", super::LIMITS));
    for (file, url, peer) in [
        ("../.config/pinard/credentials.yaml", team.url(), Peer::Gitea),
        ("vignes.yaml", team.model.url(), Peer::Model),
    ] {
        team.home.edit(file, url, &proxy::tap(url, peer, saboteur.clone()).await);
    }

    let (mut people, mut witness) = (People::new(Rng::with_seed(seed).fork()), Witness::default());
    people.begin(&team).await;
    let calm = tokio_util::sync::CancellationToken::new();
    let storm = async {
        let _calm_afterwards = calm.drop_guard_ref();
        saboteur.rage(&team.home, false, &mut witness).await
    };
    let (storm, ()) = tokio::join!(storm, people.bustle(&team, &calm));
    team.start().await;
    let mut breaches: Vec<_> = storm.err().into_iter().chain(drain(&team, &people).await.err()).collect();
    breaches.extend(witness.misses(&team.home));
    breaches.extend(audit::judge(&team, &people).await);
    if !breaches.is_empty() {
        let kept = format!("{}/campaign-gitea-{seed}", env!("CARGO_TARGET_TMPDIR"));
        team.home
            .sh(&format!("rm -rf '{kept}'; cp -R ~ '{kept}'; cp '{}' '{kept}'", team.server.database().display()))
            .await;
        panic!(
            "seed {seed} breaks a promise: {breaches:#?}\nIts files are in {kept}. CAMPAIGN_SEED={seed} plays it again."
        );
    }
    let mut tally = saboteur.tally();
    tally.count("issues", people.issues.len());
    tally.count("merges by the bot", team.mrs().await.iter().filter(|mr| mr.merged_by.is_some()).count());
    tally
}

/// Reviews every pull request until all runs have ended.
async fn drain(team: &Team<Gitea>, people: &People) -> Result<(), String> {
    let (mut events, mut changed_at) = (0, Instant::now());
    loop {
        restarts::retry(&team.home).await;
        people.approve_again(team).await;
        team.polls().await;
        let status = team.home.status().await;
        let live: Vec<_> = status["runs"].as_array().unwrap().iter().filter(|run| run["ending"].is_null()).collect();
        if live.is_empty() && audit::undone(team, people).await.is_empty() {
            return Ok(());
        }
        for run in &live {
            let (Some(mr), Some(what)) = (run["mr"].as_u64(), run["waiting_for"].as_str()) else { continue };
            people::give(team, mr, what).await;
        }
        // Approvals are not progress: they would go on for ever.
        let now = team.home.events().await.iter().filter(|event| event["type"] != "needs_approval").count();
        if now != events {
            (events, changed_at) = (now, Instant::now());
        } else if changed_at.elapsed() > PATIENCE {
            return Err(format!(
                "the daemon is stuck: {:#}\n{:#}",
                Value::from_iter(live.into_iter().cloned()),
                status["problems"]
            ));
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs gitea"]
async fn a_short_campaign_breaks_no_promise() {
    let tally = Box::pin(round(setting("CAMPAIGN_SEED", 1), 30)).await;
    eprintln!("{tally}");
    assert!(tally.has_killed_around("POST issues/comments") && tally.has_killed_around("POST issues/labels"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs gitea, and half an hour"]
async fn a_campaign_at_scale_breaks_no_promise() {
    let (first, kills) = (setting("CAMPAIGN_SEED", fastrand::u64(..1 << 32)), setting("CAMPAIGN_KILLS", 300));
    let mut tally = Tally::default();
    for seed in (first..).take((kills as usize).div_ceil(KILLS_A_ROUND)) {
        tally.add(Box::pin(round(seed, KILLS_A_ROUND)).await);
    }
    eprintln!("{tally}");
    let spared: Vec<_> = WRITES.iter().filter(|write| !tally.has_killed_around(write)).collect();
    assert!(spared.is_empty() || kills < 300, "no kill fell before and after {spared:?}");
}
