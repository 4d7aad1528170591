//! The campaign on any other forge, with the same saboteur and the same model.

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
    restarts,
    saboteur::{Saboteur, Tally},
    witness::Witness,
    work,
};
use crate::world::{
    Team,
    forge::TestForge,
    proxy::{self, Peer},
};

/// With no event for this long, the daemon is stuck.
const PATIENCE: Duration = Duration::from_secs(120);

/// What a campaign needs of a forge, beyond what a story does.
pub trait Campaigned: TestForge {
    /// Kills by chance are so many times rarer than on the simulated GitLab.
    const RARITY: u32;

    /// Its project has these files too.
    async fn with_files(files: &[(&str, &str)]) -> Self;
    /// It may refuse, as when a pull request has just been merged. Gives the commit.
    async fn tries_to_push(&self, who: &str, branch: &str, file: &str) -> Option<String>;
    async fn tries_to_review(&self, who: &str, mr: u64, review: Review);
    /// Each with its labels.
    async fn open_issues(&self) -> Vec<(u64, Vec<String>)>;
    async fn commits_on(&self, branch: &str) -> Vec<String>;
    /// Whether each run of CI on a branch has failed, in order and without those that were cancelled.
    async fn failures_on(&self, branch: &str) -> Vec<bool>;
    /// The commit that was merged, and who had approved that by then.
    async fn merge_of(&self, mr: u64) -> (String, Vec<String>);
    /// A file with the forge's records, to keep after a breach.
    fn records(&self) -> String;
}

/// Each has its words.
pub enum Review {
    Approve(String),
    RequestChanges(String),
    FirstLineOf { file: String, body: String },
}

/// Plays one round on a new forge, and judges it.
pub async fn round<F: Campaigned>(seed: u64, kills: usize) -> Tally {
    eprintln!("campaign on {}: seed {seed}", F::KEY);
    let check = ("check-docs.sh", "if ls broken-*; then exit 1; fi\n");
    let forge = F::with_files(&[&work::FILES[1..], &[check]].concat()).await;
    let (mut team, saboteur) =
        (Team::not_started(forge, work::script(seed)).await, Arc::new(Saboteur::new(seed, kills, F::RARITY)));
    team.home.offer_more_actions();
    team.home.edit("vignes.yaml", "vignes:", &format!("{}\nvignes:", super::LIMITS));
    for (file, url, peer) in
        [("../.config/pinard/credentials.yaml", team.url(), F::PEER), ("vignes.yaml", team.model.url(), Peer::Model)]
    {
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
        let kept = format!("{}/campaign-{}-{seed}", env!("CARGO_TARGET_TMPDIR"), F::KEY);
        team.home.sh(&format!("rm -rf '{kept}'; cp -R ~ '{kept}'; cp '{}' '{kept}'", team.records())).await;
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
async fn drain(team: &Team<impl Campaigned>, people: &People) -> Result<(), String> {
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
