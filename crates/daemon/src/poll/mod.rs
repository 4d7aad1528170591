//! The polling cycle: three lists, then the details of what is due. Each forge has a cycle of its own.

mod due;
mod failures;
mod gates;
mod issues;
mod lists;
mod mentions;
mod merge;
mod mrs;
mod requests;

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use due::Schedules;
use futures::{StreamExt, stream};
pub(crate) use issues::{Observed, observe as observe_issue};
use jiff::Timestamp;
use parking_lot::Mutex;
use pinard_config::Provider;
use pinard_policy::{MrWatch, People, Run};
use pinard_runner::{Notice, Repository, Result, Runner, Session};
use pinard_types::{Backoff, VigneName};
use tracing::Instrument;

use self::lists::Lists;
use crate::status;

/// How many items are read at a time.
const CONCURRENCY: usize = 4;
/// The most intervals between two polls during an outage.
const MOST_INTERVALS: u32 = 8;

/// One for each kind of forge, since an edit of the settings may bring in another.
pub(crate) struct Pollers([Poller; Provider::ALL.len()]);

struct Poller {
    runner: Arc<Runner>,
    provider: Provider,
    schedules: Schedules,
    looks: mentions::Looks,
    /// The parts of `status` for the items that could not be read: in the last whole poll, and since.
    unreadable: Mutex<[HashSet<String>; 2]>,
}

/// A tracked merge request with its surroundings.
#[derive(Clone, Copy)]
struct Tracked<'a> {
    runner: &'a Runner,
    repository: &'a Repository,
    run: &'a Run,
    /// As the run sees them.
    people: &'a People,
    watch: &'a MrWatch,
}

impl<'a> Tracked<'a> {
    fn context(self) -> pinard_policy::mr::Context<'a> {
        let vigne = &self.repository.vigne;
        pinard_policy::mr::Context {
            run: self.run,
            people: self.people,
            forge: self.repository.dialect().name(),
            auto_merge: vigne.auto_merge,
            post_merge_grace: vigne.post_merge_grace,
            now: self.runner.clock.now(),
        }
    }
}

impl Pollers {
    pub fn new(runner: &Arc<Runner>) -> Self {
        let poller = |provider| Poller {
            runner: runner.clone(),
            provider,
            schedules: Schedules::new(runner),
            looks: Default::default(),
            unreadable: Mutex::default(),
        };
        Self(Provider::ALL.map(poller))
    }

    pub async fn forever(&self) {
        futures::future::join_all(self.0.iter().map(Poller::forever)).await;
    }

    /// When the last whole poll began, on the forge that is furthest behind.
    pub fn polled_at(&self) -> Option<Timestamp> {
        self.0.iter().filter(|poller| poller.session().is_some()).map(|poller| poller.schedules.polled_at()).min()?
    }
}

impl Poller {
    fn session(&self) -> Option<Arc<Session>> {
        self.runner.settings().sessions.get(&self.provider).cloned()
    }

    /// Those of this forge's vignes.
    fn repositories(&self) -> BTreeMap<VigneName, Arc<Repository>> {
        let mut repositories = self.runner.settings().repositories.clone();
        repositories.retain(|_, repository| repository.vigne.provider == self.provider);
        repositories
    }

    async fn forever(&self) {
        let (runner, mut failures, mut lists) = (&self.runner, 0, Lists::default());
        loop {
            let (began, mut edits) = (runner.clock.now(), runner.settings_edits());
            self.schedules.take_notices();
            let span = tracing::debug_span!("poll", forge = self.provider.key());
            failures = if self.cycle(began, &mut lists).instrument(span).await { 0 } else { failures + 1 };
            let first = runner.settings().config.poll_interval;
            let pause = Backoff { first, longest: first.saturating_mul(MOST_INTERVALS) }.pause(failures);
            // If the clock is set back meanwhile, the pause still ends.
            tokio::select! {
                () = runner.clock.sleep_until(began.checked_add(pause).unwrap_or(Timestamp::MAX)) => {}
                () = runner.clock.sleep(pause) => {}
                _ = edits.changed() => lists = Lists::default(),
            }
        }
    }

    /// Says whether the forge could be read.
    async fn cycle(&self, began: Timestamp, lists: &mut Lists) -> bool {
        let runner = &self.runner;
        let [issues, mrs, mentions] = ["issues", "merge requests", "mentions"].map(|what| match self.provider {
            provider if provider == Provider::default() => format!("polling {what}"),
            provider => format!("polling {what} on {}", provider.name()),
        });
        let Some(session) = self.session() else {
            runner.health.forget(|part| [&issues, &mrs, &mentions].iter().any(|it| *it == part));
            self.finish(began);
            return true;
        };
        let asked_at = session.forge.answered_at();
        for (name, repository) in self.repositories() {
            runner.report(&format!("vigne {name}"), repository.project().await);
        }
        // Issues come first, so that a stop or a discard is known before a merge is considered.
        let is_whole = runner.report(&issues, self.poll_issues(&session, lists).await).is_some()
            && runner.report(&mrs, self.poll_mrs(&session, lists).await).is_some();
        if is_whole {
            // Last, since most mentions are for a run that the other two have just told. The rest works without them.
            runner.report(&mentions, Box::pin(self.poll_mentions(&session, asked_at, lists)).await);
            self.finish(began);
        }
        runner.report("mr-watcher.yaml", status::write_mr_view(runner));
        // Status notes have waited for this, so that each is edited once a poll at most.
        runner.publish(Notice::Writes);
        is_whole
    }

    /// Ends a whole poll. An item that is no longer polled is no longer a problem.
    fn finish(&self, began: Timestamp) {
        self.schedules.end_poll(began);
        let mut unreadable = self.unreadable.lock();
        let [before, now] = std::mem::take(&mut *unreadable);
        self.runner.health.forget(|part| before.contains(part) && !now.contains(part));
        unreadable[0] = now;
    }

    /// Polls each item. One that fails is reported, and holds up no other.
    ///
    /// A future is many times the size of its item, so each is made only when its turn comes.
    async fn each<T, F: Future<Output = Result<()>>>(&self, items: Vec<(String, T)>, poll_one: impl Fn(T) -> F) {
        let poll_one = &poll_one;
        let poll = |(name, item): (String, T)| async move {
            let part = format!("reading {name}");
            if self.runner.report(&part, poll_one(item).await).is_none() {
                self.unreadable.lock()[1].insert(part);
            }
        };
        stream::iter(items).for_each_concurrent(CONCURRENCY, poll).await;
    }
}
