//! Webhooks. One only makes an item due, so the forge's API stays the truth.

use std::collections::HashSet;

use pinard_forge::{Hint, Subject};
use pinard_policy::{MrWatch, Run, Stage};
use pinard_runner::{Error, Notice, Result};
use pinard_types::{Delivery, ItemRef, VigneName};
use secrecy::ExposeSecret;

use super::{
    LEAST_PAUSE, Poller,
    queue::{Job, Priority},
    reading::{Look, Reading, Watch},
};

impl Poller {
    pub(super) fn take_webhook(&self, delivery: &Delivery) -> Result<()> {
        let settings = self.runner.settings();
        let (Some(session), Some(secret)) = (self.session(), &settings.credentials.webhook_secret) else {
            return Err(Error::invalid("no vigne is on that forge"));
        };
        if !session.forge.is_authentic(delivery, secret.expose_secret()) {
            return Err(Error::refused("the secret is missing or wrong"));
        }
        let Some(Hint { project_id, subject, sender }) = session.forge.hint(delivery) else { return Ok(()) };
        let Some(vigne) =
            self.repositories().into_iter().find(|(_, it)| it.project_id() == Some(project_id)).map(|it| it.0)
        else {
            return Ok(());
        };
        let items = match subject {
            Subject::Item(_) if sender == Some(session.bot.id) => vec![],
            Subject::Item(item) => vec![item],
            Subject::Commit(sha) => {
                let is_at = |mr: &MrWatch| match &mr.stage {
                    Stage::Merged { sha: merged, .. } => *merged == sha,
                    _ => mr.head() == Some(&sha),
                };
                let mrs = self.runner.store.read(|state| state.unreaped_mrs())?;
                mrs.iter().filter(|mr| mr.vigne == vigne && is_at(mr)).map(|mr| ItemRef::Mr(mr.iid)).collect()
            }
        };
        for item in items {
            let has_a_run = self.read_at_once(&vigne, item)?;
            // Only the lists tell of a new assignment or mention.
            let text = String::from_utf8_lossy(&delivery.body).to_lowercase();
            if !has_a_run && text.contains(&session.bot.username.to_lowercase()) {
                self.asked_for.notify_one();
            }
        }
        Ok(())
    }

    /// Whoever has webhooks may poll seldom, so what Pinard itself makes due does not wait for a poll either.
    pub(super) async fn hint_forever(&self) {
        let mut notices = self.runner.subscribe();
        while let Some(first) = notices.recv().await {
            let batch = std::iter::once(first).chain(std::iter::from_fn(|| notices.try_recv().ok()));
            let due = |notice| if let Notice::Due(vigne, item) = notice { Some((vigne, item)) } else { None };
            let mut items: HashSet<_> = batch.filter_map(due).collect();
            if items.is_empty() || self.runner.settings().config.webhooks.is_none() {
                continue;
            }
            let repositories = self.repositories();
            items.retain(|(vigne, _)| repositories.contains_key(vigne));
            // The next poll finds what cannot be queued now.
            items.iter().for_each(|(vigne, item)| _ = self.read_at_once(vigne, *item));
            tokio::time::sleep(LEAST_PAUSE).await;
        }
    }

    /// Queues the item if anything follows it. Says whether it has a live run.
    fn read_at_once(&self, vigne: &VigneName, item: ItemRef) -> Result<bool> {
        let (run, is_waiting, is_followed) = self.runner.store.read(|state| {
            let (run, watch) = match item {
                ItemRef::Issue(iid) => (state.run_of_issue(vigne, iid)?, state.issue(vigne, iid)?),
                ItemRef::Mr(iid) => (state.watch_of_mr(vigne, iid)?.map_or(Ok(None), |mr| state.run(&mr.run))?, None),
            };
            let is_followed = state.conversation(vigne, item)?.is_some_and(|it| it.is_followed());
            Ok((run.filter(Run::is_live), watch.is_some_and(|it| it.waiting_for.is_some()), is_followed))
        })?;
        let is_watched = run.is_some() || is_waiting;
        if is_watched {
            self.schedules.mark_due(vigne, item);
        }
        if is_watched || is_followed {
            let work = Reading {
                watch: is_watched.then_some(Watch::Unlisted),
                look: is_followed.then_some(Look::Whole),
                awaiting: vec![],
            };
            self.enqueue(Job {
                key: (vigne.clone(), Some(item)),
                priority: Priority::News,
                after: None,
                poll: None,
                work,
            });
        }
        Ok(run.is_some())
    }
}
