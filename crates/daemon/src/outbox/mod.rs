//! Works through the outbox: in order for each issue and merge request, and patiently when GitLab is unwell.

mod send;

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use pinard_policy::{Effect, Intent};
use pinard_store::{Letter, Receipt};

use crate::{
    error::{Error, Result},
    estate::Estate,
};

/// When a lane that failed may be tried again.
struct Setback {
    failures: u32,
    until: Timestamp,
}

/// The only place where letters are sent, so no two requests for one letter are ever under way.
pub(crate) async fn forever(estate: &Arc<Estate>) {
    let mut setbacks = HashMap::<String, Setback>::new();
    loop {
        let mut lanes = HashMap::<String, Vec<Letter>>::new();
        let pending = estate.store.read(|state| state.pending_letters()).map_err(Error::from);
        for letter in estate.report("the outbox", pending).unwrap_or_default() {
            lanes.entry(lane_of(&letter)).or_default().push(letter);
        }
        let now = estate.clock.now();
        setbacks.retain(|lane, _| lanes.contains_key(lane));
        lanes.retain(|lane, _| setbacks.get(lane).is_none_or(|setback| setback.until <= now));

        let rounds =
            stream::iter(lanes).map(|(lane, letters)| async move { (lane, send_in_order(estate, letters).await) });
        for (lane, result) in rounds.buffer_unordered(8).collect::<Vec<_>>().await {
            let failures = setbacks.remove(&lane).map_or(0, |setback| setback.failures);
            if estate.report(&format!("writing to {lane}"), result).is_none() {
                let until = estate.clock.after(Duration::from_secs(1 << failures.min(6)));
                setbacks.insert(lane, Setback { failures: failures + 1, until });
            }
        }

        let next_try = setbacks.values().map(|setback| setback.until).min().unwrap_or(Timestamp::MAX);
        tokio::select! {
            () = estate.letters.notified() => {}
            () = estate.clock.sleep_until(next_try) => {}
        }
    }
}

fn lane_of(letter: &Letter) -> String {
    letter.write.subject().map_or(letter.key.clone(), |subject| format!("{}{subject}", letter.vigne))
}

async fn send_in_order(estate: &Arc<Estate>, letters: Vec<Letter>) -> Result<()> {
    for letter in letters {
        estate.change(|state| state.mark_tried(&letter.key))?;
        let outcome = match send::send(estate, &letter).await {
            Err(error) if error.is_transient() => return Err(error),
            outcome => outcome.map_err(|error| error.to_string()),
        };
        if let Err(refusal) = &outcome {
            tracing::warn!("{} is given up: {refusal}", letter.key);
        }
        estate.change(|state| state.settle(&letter, outcome))?;
    }
    Ok(())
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
