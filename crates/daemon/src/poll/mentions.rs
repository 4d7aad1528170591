//! Finding the items where the bot has been mentioned, and keeping an eye on those where it has answered.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use futures::future::OptionFuture;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use pinard_forge::{LastEdit, Mention};
use pinard_policy::{Conversation, Effect, Fingerprint, request::Item};
use pinard_runner::{Repository, Result, Session};
use pinard_store::Listening;
use pinard_types::{ItemRef, VigneName};

use super::{
    Listing, Poller,
    queue::Priority,
    reading,
    reading::{Look, Reading},
    requests,
};

/// How far the record of what has been listed may lag. It spares a write at each poll.
const RECORD_INTERVAL: SignedDuration = SignedDuration::from_mins(5);

/// When each followed item was last looked at, and what it was like. After a restart, each is read once.
#[derive(Default)]
pub(super) struct Looks(Mutex<HashMap<(VigneName, ItemRef), (Timestamp, Fingerprint)>>);

impl Poller {
    /// `began` is a time by the forge's clock from before this poll.
    pub(super) async fn list_conversations(&self, listing: &mut Listing<'_>, began: Option<Timestamp>) -> Result<()> {
        let Listing { session, lists, .. } = listing;
        let (runner, mut repositories) = (&self.runner, self.repositories());
        repositories.retain(|_, repository| repository.people.no_automatic_work().is_none());
        let listening = self.listen(&repositories, began.unwrap_or_else(|| runner.clock.now()))?;
        let listed = if lists.has_mentions {
            Ok(())
        } else {
            self.list_mentions(session, &repositories, &listening, began).await
        };
        lists.has_mentions = listed.is_ok();

        let followed = runner.store.read(|state| state.followed_conversations())?;
        self.looks.0.lock().retain(|(vigne, on), _| followed.iter().any(|it| (&it.vigne, &it.on) == (vigne, on)));
        for conversation in followed.into_iter().filter(|it| listening.contains_key(&it.vigne)) {
            let (key, now) = ((conversation.vigne.clone(), conversation.on), runner.clock.now());
            listing.met.extend(reading::parts(&key.0, key.1).into_iter().skip(1));
            let last_look = self.looks.0.lock().get(&key).map(|(at, _)| *at);
            if conversation.has_lapsed(now) || last_look.is_none_or(|at| conversation.is_worth_a_look(at, now)) {
                let priority = if conversation.is_due() { Priority::News } else { Priority::Routine };
                self.enqueue(listing.job(
                    (key.0, Some(key.1)),
                    priority,
                    Reading { look: Some(Look::IfChanged), ..Reading::default() },
                ));
            }
        }
        listed
    }

    /// Begins to listen in the vignes that are new, so that no mention from before their time is ever answered.
    fn listen(
        &self,
        repositories: &BTreeMap<VigneName, Arc<Repository>>,
        now: Timestamp,
    ) -> Result<BTreeMap<VigneName, Listening>> {
        let (runner, mut listening) = (&self.runner, self.runner.store.read(|state| state.listening())?);
        let settings = runner.settings();
        let gone: Vec<_> = listening.keys().filter(|vigne| !settings.repositories.contains_key(*vigne)).collect();
        let new: Vec<_> = repositories.keys().filter(|vigne| !listening.contains_key(*vigne)).collect();
        if !gone.is_empty() || !new.is_empty() {
            listening = runner.change(|state| {
                gone.iter().try_for_each(|vigne| state.stop_listening(vigne))?;
                new.iter().try_for_each(|vigne| state.set_listed(vigne, now))?;
                state.listening()
            })?;
        }
        listening.retain(|vigne, _| repositories.contains_key(vigne));
        Ok(listening)
    }

    /// Stores each item with a new mention as due.
    async fn list_mentions(
        &self,
        session: &Session,
        repositories: &BTreeMap<VigneName, Arc<Repository>>,
        listening: &BTreeMap<VigneName, Listening>,
        began: Option<Timestamp>,
    ) -> Result<()> {
        // One whose project cannot be found keeps its place, and holds no other's back.
        let vignes: HashMap<_, _> = repositories
            .iter()
            .filter_map(|(name, it)| Some((it.project_id()?, (name, listening.get(name)?))))
            .collect();
        let from = |it: &Listening| it.listed.checked_sub(Mention::LATEST).map_or(it.since, |time| time.max(it.since));
        let Some(since) = vignes.values().map(|(_, it)| from(it)).min() else { return Ok(()) };
        let projects: Vec<_> = repositories.values().filter_map(|it| it.known_project()).collect();
        let mentions = session.forge.mentions(&session.bot, &projects, since).await?;
        self.runner.change(|state| {
            for mention in &mentions {
                let Some(&(vigne, _)) = vignes.get(&mention.project_id) else { continue };
                let known = state
                    .conversation(vigne, mention.item)?
                    .unwrap_or_else(|| Conversation::new(vigne.clone(), mention.item));
                state.apply(known.after(mention).map(|due| Effect::WatchConversation(due.into())))?;
            }
            let Some(began) = began else { return Ok(()) };
            let mut lagging =
                vignes.values().filter(|(_, it)| began.duration_since(it.listed).abs() >= RECORD_INTERVAL);
            lagging.try_for_each(|(vigne, _)| state.set_listed(vigne, began))
        })
    }

    pub(super) async fn look(&self, repository: &Repository, on: ItemRef, look: Look) -> Result<()> {
        let (runner, vigne) = (&self.runner, &repository.vigne.name);
        // A request may start a run on the issue.
        let issue = match on {
            ItemRef::Issue(iid) => Some(iid),
            ItemRef::Mr(iid) => {
                let run = runner
                    .store
                    .read(|state| state.watch_of_mr(vigne, iid)?.map_or(Ok(None), |mr| state.run(&mr.run)))?;
                run.and_then(|run| Some(run.issue()?.iid))
            }
        };
        let _lock = OptionFuture::from(issue.map(|iid| self.schedules.lock_issue(vigne, iid))).await;
        let (conversation, listening) =
            runner.store.read(|state| Ok((state.conversation(vigne, on)?, state.listening()?.remove(vigne))))?;
        let Some((conversation, Listening { since, .. })) =
            conversation.filter(Conversation::is_followed).zip(listening)
        else {
            return Ok(());
        };
        let (key, now) = ((vigne.clone(), on), runner.clock.now());
        let last = self.looks.0.lock().get(&key).cloned();
        let end = |conversation: Conversation| runner.commit([Effect::WatchConversation(conversation.ended().into())]);
        if conversation.has_lapsed(now) {
            return end(conversation);
        }
        let api = repository.api().await?;
        let (fingerprint, item) = match conversation.on {
            ItemRef::Issue(iid) => {
                api.issue(iid).await?.map(|it| (Fingerprint::from(&it), Item::Issue(it, LastEdit::Unknown)))
            }
            ItemRef::Mr(iid) => api.mr(iid).await?.map(|it| (Fingerprint::from(&it), Item::Mr(it))),
        }
        .unzip();
        let Some((fingerprint, item)) = fingerprint.zip(item) else {
            // A forge says the same of an item whose project we may no longer see.
            repository.refresh().await?;
            return end(conversation);
        };
        if requests::is_being_opened(runner, repository, &item)? {
            return Ok(());
        }
        let has_changed = last.is_none_or(|(_, known)| known != fingerprint);
        if conversation.is_due() || has_changed || look == Look::Whole {
            Box::pin(requests::read(runner, repository, conversation, item, since)).await?;
        }
        self.looks.0.lock().insert(key, (now, fingerprint));
        Ok(())
    }
}
