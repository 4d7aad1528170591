//! Polling: three lists find what is due, and a queue has each such item read on its own. Each forge has both.

mod due;
mod failures;
mod gates;
mod hints;
mod issues;
mod lists;
mod lost;
mod mentions;
mod merge;
mod mrs;
mod queue;
mod reading;
mod requests;

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use due::Schedules;
pub(crate) use issues::{Observed, observe as observe_issue};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use pinard_config::Provider;
use pinard_policy::{MrWatch, People, Run};
use pinard_runner::{Error, Notice, Repository, Result, Runner, Session};
use pinard_types::{Backoff, Delivery, VigneName};
pub(crate) use queue::TURN;
use tokio::sync::Notify;
use tracing::Instrument;

use self::{
    lists::Lists,
    queue::{Job, Poll, Priority, Queue},
    reading::Reading,
};

/// The most intervals between two polls during an outage.
const MOST_INTERVALS: u32 = 8;
/// The least time between two polls, however many webhooks ask for one.
const LEAST_PAUSE: Duration = Duration::from_secs(1);
/// An item that has waited this long for its turn is a problem.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_mins(10);

/// One for each kind of forge, since an edit of the settings may bring in another.
pub(crate) struct Pollers([Poller; Provider::ALL.len()]);

struct Poller {
    runner: Arc<Runner>,
    provider: Provider,
    schedules: Schedules,
    looks: mentions::Looks,
    queue: Mutex<Queue<Reading>>,
    queued: Notify,
    /// A webhook has asked for a poll.
    asked_for: Notify,
    /// The parts of `status` for the readings that have failed.
    failed: Mutex<HashSet<String>>,
}

/// One poll while it reads its lists.
struct Listing<'a> {
    session: &'a Session,
    lists: &'a mut Lists,
    poll: Poll,
    /// The parts of `status` for all that it has come across.
    met: HashSet<String>,
}

/// A tracked merge request with its surroundings.
#[derive(Clone, Copy)]
struct Tracked<'a> {
    runner: &'a Runner,
    schedules: &'a Schedules,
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
        let poller = |provider| {
            let (looks, queue, queued, asked_for, failed) = Default::default();
            Poller {
                runner: runner.clone(),
                provider,
                schedules: Schedules::new(runner),
                looks,
                queue,
                queued,
                asked_for,
                failed,
            }
        };
        Self(Provider::ALL.map(poller))
    }

    pub async fn forever(&self) {
        let all =
            async |poller: &Poller| tokio::join!(poller.list_forever(), poller.read_forever(), poller.hint_forever());
        futures::future::join_all(self.0.iter().map(all)).await;
    }

    /// When the last whole poll began, on the forge that is furthest behind.
    pub fn polled_at(&self) -> Option<Timestamp> {
        self.0.iter().filter(|poller| poller.session().is_some()).map(|poller| poller.queue.lock().polled_at()).min()?
    }

    /// How many items are being read, or wait for that.
    pub fn unread(&self) -> usize {
        self.0.iter().map(|poller| poller.queue.lock().unread()).sum()
    }

    /// A line for each forge that has more to read than there is time for.
    pub fn backlogs(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter_map(|poller| {
            let (queue, name) = (poller.queue.lock(), poller.provider.name());
            let since =
                queue.oldest().filter(|since| poller.runner.clock.now().duration_since(*since) > LONGEST_WAIT)?;
            Some(format!(
                "polling lags: {} items on {name} wait to be read, the first since {since:.0}",
                queue.unread()
            ))
        })
    }

    /// `forge` is the key of its kind.
    pub fn take_webhook(&self, forge: &str, delivery: &Delivery) -> Result<()> {
        let poller = self.0.iter().find(|poller| poller.provider.key() == forge);
        poller.ok_or_else(|| Error::invalid("there is no such kind of forge"))?.take_webhook(delivery)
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

    async fn list_forever(&self) {
        let (runner, mut failures, mut lists) = (&self.runner, 0, Lists::default());
        loop {
            let (began, mut edits) = (runner.clock.now(), runner.settings_edits());
            let earliest = tokio::time::Instant::now() + LEAST_PAUSE;
            self.schedules.take_notices();
            let span = tracing::debug_span!("poll", forge = self.provider.key());
            failures = if Box::pin(self.list(began, &mut lists)).instrument(span).await { 0 } else { failures + 1 };
            let first = runner.settings().config.poll_interval;
            let pause = Backoff { first, longest: first.saturating_mul(MOST_INTERVALS) }.pause(failures);
            // If the clock is set back meanwhile, the pause still ends.
            tokio::select! {
                () = runner.clock.sleep_until(began.checked_add(pause).unwrap_or(Timestamp::MAX)) => {}
                () = runner.clock.sleep(pause) => {}
                _ = edits.changed() => lists = Lists::default(),
                () = async { tokio::time::sleep_until(earliest).await; self.asked_for.notified().await }, if failures == 0 => {}
            }
            // A slow item keeps its poll from being whole, but no other's status note from being sent.
            if self.queue.lock().unread() > 0 {
                runner.publish(Notice::Writes);
            }
        }
    }

    /// Queues what is due, and says whether the forge could be read.
    async fn list(&self, began: Timestamp, lists: &mut Lists) -> bool {
        let runner = &self.runner;
        let [issues, mrs, mentions] = ["issues", "merge requests", "mentions"].map(|what| match self.provider {
            provider if provider == Provider::default() => format!("polling {what}"),
            provider => format!("polling {what} on {}", provider.name()),
        });
        let Some(session) = &self.session() else {
            let failed = std::mem::take(&mut *self.failed.lock());
            runner
                .health
                .forget(|part| failed.contains(part) || [&issues, &mrs, &mentions].iter().any(|it| *it == part));
            return true;
        };
        let asked_at = session.forge.answered_at();
        let mut listing = Listing { session, lists, poll: Poll::default(), met: HashSet::new() };
        for (name, _) in self.repositories().into_iter().filter(|(_, it)| it.project_id().is_none()) {
            listing.met.insert(format!("vigne {name}"));
            self.enqueue(listing.job((name, None), Priority::News, Reading::default()));
        }
        // Issues come first, so that a stop or a discard is known before a merge request's news is acted on.
        if !(self.step(session, &issues, self.list_issues(&mut listing)).await
            && self.step(session, &mrs, self.list_mrs(&mut listing)).await)
        {
            return false;
        }
        // The rest works without them.
        self.step(session, &mentions, self.list_conversations(&mut listing, asked_at)).await;
        self.schedules.end_listing();
        // An item that is no longer polled is no longer a problem.
        let gone: HashSet<_> = self.failed.lock().extract_if(|part| !listing.met.contains(part)).collect();
        runner.health.forget(|part| gone.contains(part));
        self.queue.lock().listed(listing.poll, began);
        self.queued.notify_one();
        true
    }

    async fn step(&self, session: &Session, part: &str, step: impl Future<Output = Result<()>>) -> bool {
        let _under_way = session.begin(part);
        self.runner.report(part, step.await).is_some()
    }
}

impl Listing<'_> {
    fn job(&self, key: queue::Key, priority: Priority, work: Reading) -> Job<Reading> {
        Job { key, priority, after: None, poll: Some(self.poll.clone()), work }
    }
}
