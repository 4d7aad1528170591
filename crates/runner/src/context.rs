//! What the parts of a daemon share, and the one way in which they change its state.

use std::{collections::BTreeSet, sync::Arc};

use parking_lot::Mutex;
use pinard_config::{Limits, Vignoble};
use pinard_engine::RunDir;
use pinard_forge::Note;
use pinard_policy::{
    Effect, MrWatch, Origin, Run, issue,
    run::{Audience, Input, Progress},
};
use pinard_store::{Store, Transaction};
use pinard_types::{Clock, ItemRef, RunId, VigneName, action::Comment};
use tokio::sync::{mpsc, watch};

use crate::{Error, InForce, Repository, Result, health::Health};

/// Something that Pinard signs in with.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secret {
    /// The bot's token in this variable.
    Token(String),
    ModelKey,
}

/// The store, the clock, the settings with their repositories, and the health.
pub struct Context {
    pub vignoble: Vignoble,
    pub store: Store,
    pub clock: Arc<dyn Clock>,
    pub health: Health,
    /// What has been refused since the settings last changed.
    pub refused: Mutex<BTreeSet<Secret>>,
    settings: watch::Sender<Arc<InForce>>,
    commits: watch::Sender<()>,
    subscribers: Mutex<Vec<mpsc::UnboundedSender<Notice>>>,
}

/// What one part tells whichever others it concerns. None is needed after a restart, when each looks at everything.
#[derive(Debug, Clone)]
pub enum Notice {
    /// The run has something new to act on.
    Woken(RunId),
    /// Something has changed on our side, so the item is to be read at the next poll.
    Due(VigneName, ItemRef),
    /// The outbox has something to send.
    Writes,
}

impl Context {
    pub fn new(vignoble: Vignoble, store: Store, clock: Arc<dyn Clock>, settings: InForce) -> Self {
        let (health, refused, commits, subscribers) = Default::default();
        Self {
            vignoble,
            store,
            clock,
            health,
            refused,
            settings: watch::Sender::new(Arc::new(settings)),
            commits,
            subscribers,
        }
    }

    /// The settings in force. Read them anew for each decision, since they change when their files do.
    pub fn settings(&self) -> Arc<InForce> {
        self.settings.borrow().clone()
    }

    pub fn put_in_force(&self, settings: InForce) {
        self.refused.lock().clear();
        self.settings.send_replace(Arc::new(settings));
    }

    /// Changes with every edit of the settings.
    pub fn settings_edits(&self) -> watch::Receiver<Arc<InForce>> {
        self.settings.subscribe()
    }

    /// Changes with every commit, for whoever waits for an event or for a write to be sent.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.commits.subscribe()
    }

    /// Every notice from now on.
    pub fn subscribe(&self) -> mpsc::UnboundedReceiver<Notice> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.subscribers.lock().push(sender);
        receiver
    }

    pub fn publish(&self, notice: Notice) {
        self.subscribers.lock().retain(|subscriber| subscriber.send(notice.clone()).is_ok());
    }

    /// Has the item read at the next poll.
    pub fn mark_due(&self, vigne: &VigneName, item: ItemRef) {
        self.publish(Notice::Due(vigne.clone(), item));
    }

    /// Commits a change together with the status notes that it outdates, and then publishes it.
    pub fn change<T>(&self, change: impl FnOnce(&mut Transaction) -> pinard_store::Result<T>) -> Result<T> {
        let (value, changes) = self.store.write(|state| {
            let value = change(state)?;
            for id in state.changes().changed.clone() {
                let (run, mr) = (state.run(&id)?, state.mr_of(&id)?);
                state.apply(run.and_then(|run| {
                    let settings = self.settings();
                    let dashboard = settings.config.dashboard.public_url.as_deref();
                    run.status_note(mr.as_ref(), &settings.repositories.get(run.vigne())?.people, dashboard)
                }))?;
            }
            Ok(value)
        })?;
        for event in &changes.events {
            let subject = event.run.as_ref().map_or(event.project.as_str(), RunId::as_str);
            tracing::info!("{subject}: {}", event.message.lines().next().unwrap_or_default());
        }
        let writes = changes.has_new_writes.then_some(Notice::Writes);
        changes.woken.into_iter().map(Notice::Woken).chain(writes).for_each(|notice| self.publish(notice));
        self.commits.send_replace(());
        Ok(value)
    }

    pub fn commit(&self, effects: impl IntoIterator<Item = Effect>) -> Result<()> {
        self.change(|state| state.apply(effects))
    }

    /// Takes a run through a transition, and gives it as it then is.
    pub fn transition(&self, id: &RunId, input: impl Into<Input>) -> Result<Run> {
        self.change(|state| state.transition(id, input.into()))?.ok_or_else(|| no_such_run(id))
    }

    /// Records what a run is doing, and tells people if it needs them.
    pub fn show(&self, id: &RunId, progress: Progress) -> Result<()> {
        self.change(|state| self.show_within(state, id, progress))
    }

    /// The same, as part of a larger commit.
    pub fn show_within(&self, state: &mut Transaction, id: &RunId, progress: Progress) -> pinard_store::Result<()> {
        let Some(run) = state.run(id)? else { return Ok(()) };
        let repository = self.settings().repositories.get(run.vigne()).cloned();
        let audience = Audience {
            origin: run.origin(state.mr_of(id)?.as_ref(), self.clock.now()),
            people: repository.as_ref().map(|it| it.people.clone()),
            forge: repository.map_or("the forge", |it| it.dialect().name()),
        };
        state.transition(id, Input::Progress(progress, audience.into())).map(drop)
    }

    pub fn run(&self, id: &RunId) -> Result<Run> {
        self.store.read(|state| state.run(id))?.ok_or_else(|| no_such_run(id))
    }

    /// The run's newest merge request.
    pub fn mr_of(&self, run: &Run) -> Result<Option<MrWatch>> {
        Ok(self.store.read(|state| state.mr_of(run.id()))?)
    }

    pub fn limits(&self) -> Limits {
        self.settings().config.limits
    }

    pub fn origin(&self, run: &Run) -> Result<Origin> {
        Ok(run.origin(self.mr_of(run)?.as_ref(), self.clock.now()))
    }

    pub fn run_dir(&self, run: &Run) -> RunDir {
        RunDir::new(self.vignoble.run_dir(run.parcelle(), run.id()))
    }

    pub fn repository(&self, vigne: &str) -> Result<Arc<Repository>> {
        let repositories = &self.settings().repositories;
        repositories.get(vigne).cloned().ok_or_else(|| {
            let known: Vec<_> = repositories.keys().map(VigneName::as_str).collect();
            Error::invalid(format!(
                "there is no vigne {vigne:?} (there are: {}); add it with `aoc add vigne`",
                known.join(", ")
            ))
        })
    }

    /// That of the vigne with that name, or else of the only one.
    pub fn repository_or_only(&self, name: Option<&str>) -> Result<Arc<Repository>> {
        let repositories = &self.settings().repositories;
        let only = repositories.keys().next().filter(|_| repositories.len() == 1).map(VigneName::as_str);
        self.repository(name.or(only).ok_or_else(|| Error::invalid("say which vigne, with --project"))?)
    }

    /// The comments that the run's agents may read, and how many they may not, which its status note then shows.
    pub async fn screen_comments(&self, run: &Run, notes: &[Note]) -> Result<(Vec<Comment>, u64)> {
        let repository = self.repository(run.vigne())?;
        let (comments, withheld) =
            issue::readable_comments(notes, &run.people(&repository.people), &repository.roles_of(notes).await?);
        self.transition(run.id(), Input::Withheld(withheld))?;
        Ok((comments, withheld))
    }

    /// Shows a failure in `status` until that part works again.
    pub fn report<T>(&self, part: &str, result: Result<T>) -> Option<T> {
        self.health
            .set(part, result.as_ref().err().map(|error| self.notice_refusal(error).unwrap_or(error.to_string())));
        result.ok()
    }
}

pub fn no_such_run(id: &RunId) -> Error {
    Error::invalid(format!("there is no run {id}; `aoc status --all` lists them"))
}

/// The run, unless it has ended.
pub fn live(run: Run) -> Result<Run> {
    if run.is_live() {
        Ok(run)
    } else {
        Err(Error::refused(format!("{} has ended; `aoc spawn` starts a new run", run.id())))
    }
}
