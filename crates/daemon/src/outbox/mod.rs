//! Works through the outbox: in order for each issue and merge request, and patiently when the forge is unwell.

mod assign;
mod draft;
mod send;

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use pinard_forge::ErrorKind;
use pinard_policy::{Run, Write};
use pinard_runner::{Context, Error, Notice, Result, recovery, watch_within};
use pinard_store::{OutboxEntry, Receipt, Transaction};
use pinard_types::{Backoff, action::MrLink};
use tokio::sync::{Semaphore, mpsc};

use crate::poll::TURN;

/// How many writes are sent at a time, besides those that have had their [`TURN`].
const CONCURRENCY: usize = 8;
/// How long the forge is given to finish a request whose answer never came, before its result is looked for.
const SETTLING_TIME: Duration = Duration::from_secs(5);
/// A try that seems longer ago than this may have been just now, before the clock was set forwards.
const CLOCK_JUMP: Duration = Duration::from_mins(30);
/// The end of a try that is under way. It is found only after a kill, at a time that nobody noted.
const STILL_TRYING: Timestamp = Timestamp::MAX;

/// The only place where entries are sent, so no two requests for one entry are ever under way.
pub(crate) async fn forever(context: &Context) {
    let (slots, mut busy, mut failures) = (Semaphore::new(CONCURRENCY), HashSet::new(), HashMap::<String, u32>::new());
    let (mut under_way, mut notices) = (FuturesUnordered::new(), context.subscribe());
    let inherited = inherited_keys(context);
    loop {
        let pending = context.store.read(|state| state.pending_entries()).map_err(Error::from);
        let mut ordering_keys = HashSet::new();
        // Those of a vigne that was removed wait for its return.
        let has_a_vigne = |entry: &OutboxEntry| context.settings().repositories.contains_key(&entry.vigne);
        for entry in context.report("the outbox", pending).into_iter().flatten().filter(has_a_vigne) {
            let ordering_key = ordering_key_of(&entry);
            if busy.insert(ordering_key.clone()) {
                let is_inherited = inherited.contains(&entry.key);
                under_way.push(attempt(
                    context,
                    &slots,
                    entry,
                    is_inherited,
                    failures.get(&ordering_key).copied().unwrap_or(0),
                ));
            }
            ordering_keys.insert(ordering_key);
        }
        // An ordering key can also empty because its entries were withdrawn.
        for (ordering_key, _) in failures.extract_if(|ordering_key, _| !ordering_keys.contains(ordering_key)) {
            context.report(&format!("writing to {ordering_key}"), Ok(()));
        }
        tokio::select! {
            () = writes(&mut notices) => {}
            Some((ordering_key, failed)) = under_way.next() => {
                busy.remove(&ordering_key);
                failures.insert(ordering_key, failed);
            }
        }
    }
}

/// Waits until there may be something new to send.
async fn writes(notices: &mut mpsc::UnboundedReceiver<Notice>) {
    while !matches!(notices.recv().await, Some(Notice::Writes) | None) {}
    // The look that follows covers all that have come since.
    while notices.try_recv().is_ok() {}
}

/// Tries an ordering key's first entry, and backs off if that fails. Gives the ordering key, and its failures in a row.
async fn attempt(
    context: &Context,
    slots: &Semaphore,
    entry: OutboxEntry,
    is_inherited: bool,
    failures: u32,
) -> (String, u32) {
    let ordering_key = ordering_key_of(&entry);
    if let Some(tried_at) = entry.tried_at.filter(|_| entry.write.can_race() && entry.receipt.is_none()) {
        let now = context.clock.now();
        if tried_at > now {
            // Else a daemon that keeps being killed would begin the wait anew each time.
            context.report("the outbox", context.change(|state| state.mark_tried(&entry.key, Some(now))));
        }
        let waited = Duration::try_from(now.duration_since(tried_at)).ok();
        let waited = waited.filter(|waited| *waited < CLOCK_JUMP).unwrap_or_default();
        context.clock.sleep(SETTLING_TIME.saturating_sub(waited)).await;
    }
    let (slot, part) = (slots.acquire().await, format!("writing to {ordering_key}"));
    let under_way = context.repository(&entry.vigne).map(|repository| repository.session.begin(&part));
    let mut sending = Box::pin(try_to_send(context, &entry, is_inherited));
    let in_time = tokio::time::timeout(TURN, &mut sending).await;
    drop(slot);
    let sent = match in_time {
        Ok(sent) => sent,
        Err(_) => sending.await,
    };
    drop(under_way);
    if context.report(&part, sent).is_some() {
        return (ordering_key, 0);
    }
    context.clock.sleep(Backoff::seconds(1, 64).pause(failures)).await;
    (ordering_key, failures + 1)
}

fn ordering_key_of(entry: &OutboxEntry) -> String {
    entry.write.subject().map_or(entry.key.clone(), |subject| format!("{}{subject}", entry.vigne))
}

/// What is pending at the daemon's start, and the status notes and farewells of the runs that it finds then. If the state
/// is a backup's, the one that it has replaced may have sent these.
fn inherited_keys(context: &Context) -> HashSet<String> {
    let found = context.store.read(|state| Ok((state.pending_entries()?, state.unreaped_runs()?)));
    let (pending, runs) = found.unwrap_or_default();
    let of_runs = runs.iter().flat_map(|run| [run.status_key(), run.farewell_key()]).flatten();
    pending.into_iter().map(|entry| entry.key).chain(of_runs).collect()
}

/// Whether any state would have made it under the same key: of what the forge shows, or at a schedule's time.
fn may_be_a_lost_states(context: &Context, entry: &OutboxEntry) -> bool {
    let is_a_note = matches!(entry.write, Write::Note { .. } | Write::Respond { .. });
    if !entry.key.contains("/step/") {
        return is_a_note;
    }
    let run = || context.store.read(|state| run_of(state, entry)).ok().flatten();
    (is_a_note || matches!(entry.write, Write::CreateIssue { .. }))
        && run().is_some_and(|run| run.issue().is_none() && run.request().is_none())
}

/// Whether it is a write of an issue's run, and a lost state has overtaken it.
async fn is_outdated(context: &Context, entry: &OutboxEntry) -> Result<bool> {
    // A run that is behind still has to leave its merge train.
    if matches!(entry.write, Write::LeaveTrain { .. }) {
        return Ok(false);
    }
    let Some(run) = context.store.read(|state| run_of(state, entry))? else { return Ok(false) };
    let Some(issue) = run.assigned_issue() else { return Ok(false) };
    recovery::has_outdated_writes(context, &*context.repository(&entry.vigne)?, issue.iid, Some(run.id())).await
}

/// `is_inherited` if its key is one of [`inherited_keys`].
async fn try_to_send(context: &Context, entry: &OutboxEntry, is_inherited: bool) -> Result<()> {
    let outdated = if is_inherited { is_outdated(context, entry).await } else { Ok(false) };
    match outdated {
        Ok(true) => return context.change(|state| state.settle(entry, Err(recovery::OUTDATED.into()))),
        Err(error) if error.is_transient() => return Err(error),
        // What cannot be seen is left to the write, which says so better.
        _ => {}
    }
    if !context.change(|state| state.mark_tried(&entry.key, Some(STILL_TRYING)))? {
        return Ok(());
    }
    let may_be_sent = is_inherited || entry.tried_at.is_some() || may_be_a_lost_states(context, entry);
    let (sent, now) = (send::send(context, entry, may_be_sent).await, context.clock.now());
    let outcome = match sent {
        Err(Error::Forge(error)) if must_wait(&entry.write, &error) => {
            // The forge turned it away, so this try has left nothing to look for.
            context.change(|state| state.mark_tried(&entry.key, entry.tried_at.map(|at| at.min(now))))?;
            return Err(error.into());
        }
        Err(error) if error.is_transient() => {
            return context.change(|state| state.mark_tried(&entry.key, Some(now))).and(Err(error));
        }
        outcome => outcome.map_err(|error| error.to_string()),
    };
    if let Err(refusal) = &outcome {
        tracing::warn!("{} is given up: {refusal}", entry.key);
    }
    context.change(|state| {
        state.mark_tried(&entry.key, Some(now))?;
        // The step that asked for it may be waiting at a gate, or never run again.
        if let (Write::OpenMr(mr), Ok(Receipt { id: Some(iid), url })) = (&entry.write, &outcome)
            && let Some(run) = run_of(state, entry)?.filter(|run| *run.branch() == mr.source)
        {
            watch_within(state, &run, &MrLink { iid: *iid, url: url.clone() }, now)?;
        }
        state.settle(entry, outcome)
    })
}

/// A run's keys begin with its id.
fn run_of(state: &Transaction, entry: &OutboxEntry) -> pinard_store::Result<Option<Run>> {
    let Some(Ok(id)) = entry.key.split(['/', '!']).next().map(str::parse) else { return Ok(None) };
    state.run(&id)
}

/// Whether the forge has not looked at a write that can double, and may take it later. Words wait for a token that may
/// write them, since nothing else would bring them back.
fn must_wait(write: &Write, error: &pinard_forge::Error) -> bool {
    (write.can_double() && error.was_turned_away())
        || (write.is_a_comment() && error.kind == ErrorKind::MissingPermission)
}
