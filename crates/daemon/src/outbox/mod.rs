//! Works through the outbox: in order for each issue and merge request, and patiently when GitLab is unwell.

mod assign;
mod draft;
mod send;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use pinard_forge_gitlab::Marker;
use pinard_policy::{Effect, Intent, Write, digest};
use pinard_store::{Letter, Receipt};
use pinard_types::gitlab::Note;
use tokio::sync::Semaphore;

use crate::{
    error::{Error, Result},
    estate::Estate,
};

const CONCURRENCY: usize = 8;
/// How long GitLab is given to finish a request whose answer never came, before its result is looked for.
const SETTLING_TIME: Duration = Duration::from_secs(5);
/// A try that seems longer ago than this may have been just now, before the clock was set forwards.
const CLOCK_JUMP: Duration = Duration::from_mins(30);
/// The end of a try that is under way. It is found only after a kill, at a time that nobody noted.
const STILL_TRYING: Timestamp = Timestamp::MAX;

/// The only place where letters are sent, so no two requests for one letter are ever under way.
pub(crate) async fn forever(estate: &Arc<Estate>) {
    let (slots, mut busy, mut failures) = (Semaphore::new(CONCURRENCY), HashSet::new(), HashMap::<String, u32>::new());
    let mut under_way = FuturesUnordered::new();
    loop {
        let pending = estate.store.read(|state| state.pending_letters()).map_err(Error::from);
        let mut lanes = HashSet::new();
        // Those of a vigne that was removed wait for its return.
        let has_a_vigne = |letter: &Letter| estate.current().sites.contains_key(&letter.vigne);
        for letter in estate.report("the outbox", pending).into_iter().flatten().filter(has_a_vigne) {
            let lane = lane_of(&letter);
            if busy.insert(lane.clone()) {
                under_way.push(attempt(estate, &slots, letter, failures.get(&lane).copied().unwrap_or(0)));
            }
            lanes.insert(lane);
        }
        // A lane can also empty because its letters were withdrawn.
        for (lane, _) in failures.extract_if(|lane, _| !lanes.contains(lane)) {
            estate.report(&format!("writing to {lane}"), Ok(()));
        }
        tokio::select! {
            () = estate.letters.notified() => {}
            Some((lane, failed)) = under_way.next() => {
                busy.remove(&lane);
                failures.insert(lane, failed);
            }
        }
    }
}

/// Tries a lane's first letter, and backs off if that fails. Gives the lane, and its failures in a row.
async fn attempt(estate: &Arc<Estate>, slots: &Semaphore, letter: Letter, failures: u32) -> (String, u32) {
    let lane = lane_of(&letter);
    if let Some(tried_at) = letter.tried_at.filter(|_| letter.write.can_double() && letter.receipt.is_none()) {
        let now = estate.clock.now();
        if tried_at > now {
            // Else a daemon that keeps being killed would begin the wait anew each time.
            estate.report("the outbox", estate.change(|state| state.mark_tried(&letter.key, Some(now))));
        }
        let waited = Duration::try_from(now.duration_since(tried_at)).ok();
        let waited = waited.filter(|waited| *waited < CLOCK_JUMP).unwrap_or_default();
        estate.clock.sleep(SETTLING_TIME.saturating_sub(waited)).await;
    }
    let slot = slots.acquire().await;
    if estate.report(&format!("writing to {lane}"), try_to_send(estate, &letter).await).is_some() {
        return (lane, 0);
    }
    drop(slot);
    estate.clock.sleep(Duration::from_secs(1 << failures.min(6))).await;
    (lane, failures + 1)
}

fn lane_of(letter: &Letter) -> String {
    letter.write.subject().map_or(letter.key.clone(), |subject| format!("{}{subject}", letter.vigne))
}

async fn try_to_send(estate: &Arc<Estate>, letter: &Letter) -> Result<()> {
    if !estate.change(|state| state.mark_tried(&letter.key, Some(STILL_TRYING)))? {
        return Ok(());
    }
    let (sent, now) = (send::send(estate, letter).await, estate.clock.now());
    let outcome = match sent {
        Err(Error::GitLab(error)) if must_wait(&letter.write, &error) => {
            // GitLab turned it away at the door, so this try has left nothing to look for.
            estate.change(|state| state.mark_tried(&letter.key, letter.tried_at.map(|at| at.min(now))))?;
            return Err(error.into());
        }
        Err(error) if error.is_transient() => {
            return estate.change(|state| state.mark_tried(&letter.key, Some(now))).and(Err(error));
        }
        outcome => outcome.map_err(|error| error.to_string()),
    };
    if let Err(refusal) = &outcome {
        tracing::warn!("{} is given up: {refusal}", letter.key);
    }
    estate.change(|state| {
        state.mark_tried(&letter.key, Some(now))?;
        state.settle(letter, outcome)
    })
}

/// Whether GitLab has not looked at a write that can double, and may take it later. Words wait for a token that may
/// write them, since nothing else would bring them back.
fn must_wait(write: &Write, error: &pinard_forge_gitlab::Error) -> bool {
    let is_words = matches!(write, Write::Note { .. } | Write::Reply { .. });
    (write.can_double() && error.was_turned_away()) || (is_words && error.lacks_a_permission())
}

/// The id of the note that a letter made. It may be among `notes` before its receipt has come.
pub(crate) fn note_of(estate: &Estate, key: &str, notes: &[Note]) -> Result<Option<u64>> {
    let (marker, letter) = (Marker::new(&digest(key)), estate.store.read(|state| state.letter(key))?);
    let found = notes.iter().find(|note| note.author.id == estate.bot.id && marker.is_in(&note.body));
    Ok(found.map(|note| note.id).or_else(|| letter?.receipt?.id))
}

/// Queues a write and waits, through any outage, until GitLab has taken or refused it.
pub(crate) async fn send_and_wait(estate: &Arc<Estate>, intent: Intent) -> Result<Receipt> {
    let (key, mut commits) = (intent.key.clone(), estate.commits.subscribe());
    estate.change(|state| {
        let was_refused = state.letter(&key)?.is_some_and(|letter| letter.error.is_some());
        state.apply([if was_refused { Effect::Rewrite(intent) } else { Effect::Write(intent) }])
    })?;
    estate.letters.notify_one();
    loop {
        if let Some(letter) = estate.store.read(|state| state.letter(&key))?.filter(|letter| !letter.pending) {
            return letter.error.map_or(Ok(letter.receipt.unwrap_or_default()), |refusal| Err(Error::failed(refusal)));
        }
        commits.changed().await.map_err(Error::failed)?;
    }
}
