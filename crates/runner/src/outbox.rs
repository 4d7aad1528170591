//! Using the outbox. The daemon's sender works through it.

use pinard_forge::{Marker, Note, User};
use pinard_policy::{Effect, Intent, digest};
use pinard_store::Receipt;

use crate::{Context, Error, Notice, Result};

/// The id of the note that an entry made. It may be among `notes` before its receipt has come.
pub fn note_of(context: &Context, bot: &User, key: &str, notes: &[Note]) -> Result<Option<u64>> {
    let (marker, entry) = (Marker::new(&digest(key)), context.store.read(|state| state.entry(key))?);
    let found = notes.iter().find(|note| note.author.id == bot.id && marker.is_in(&note.body));
    Ok(found.map(|note| note.id).or_else(|| entry?.receipt?.id))
}

/// Queues a write and waits, through any outage, until the forge has taken or refused it.
pub async fn send_and_wait(context: &Context, intent: Intent) -> Result<Receipt> {
    let (key, mut commits) = (intent.key.clone(), context.commits());
    context.change(|state| {
        let was_refused = state.entry(&key)?.is_some_and(|entry| entry.error.is_some());
        state.apply([if was_refused { Effect::Rewrite(intent) } else { Effect::Write(intent) }])
    })?;
    context.publish(Notice::Writes);
    loop {
        if let Some(entry) = context.store.read(|state| state.entry(&key))?.filter(|entry| !entry.pending) {
            return entry.error.map_or(Ok(entry.receipt.unwrap_or_default()), |refusal| Err(Error::failed(refusal)));
        }
        commits.changed().await.map_err(Error::failed)?;
    }
}
