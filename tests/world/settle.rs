//! Waiting until nothing more follows, so that a story can say what did not happen.

use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use super::World;

/// What one poll sets off in GitLab, such as a check for conflicts, is seen by the next and acted on by the third.
const QUIET_POLLS: usize = 3;

/// A moment at which a run had nothing to do but listen for reviews of its merge request.
#[derive(Clone)]
pub struct Lull {
    pub run: String,
    pub mr: u64,
    /// The length of GitLab's history.
    pub changes: usize,
}

impl World {
    /// Waits until the daemon has seen GitLab as it is now, and has done all that follows.
    ///
    /// It waits for no timer, such as the grace after a merge. While a task is held, use [`Self::polls`].
    pub async fn settle(&self) {
        let (changes, status) = self
            .until("the daemon to settle", async || {
                let before = self.state_at_rest().await?;
                self.polls(QUIET_POLLS).await;
                (self.state_at_rest().await? == before).then_some(before)
            })
            .await;
        for run in status["runs"].as_array().unwrap().iter().filter(|_| status["problems"][0].is_null()) {
            let id = run["id"].as_str().unwrap();
            let steps: Vec<_> = self.journal(id).pending().iter().map(|start| start["step"].clone()).collect();
            self.waits.lock().unwrap().entry(id.into()).or_default().extend(steps);
            let listens = self.journal(id).pending().iter().any(|step| takes(step, "review_comment"));
            let mr = run["mr"].as_u64().filter(|_| listens && !is_held(id, &self.store()));
            self.lulls.lock().unwrap().extend(mr.map(|mr| Lull { run: id.into(), mr, changes }));
        }
    }

    /// Waits until every queued write is sent or given up.
    pub async fn outbox_empties(&self) {
        let is_empty = || !self.store().prepare("SELECT 1 FROM outbox WHERE pending").unwrap().exists([]).unwrap();
        self.until("the outbox to empty", async || is_empty().then_some(())).await;
    }

    /// Waits until the daemon has begun and finished `count` more polls.
    pub async fn polls(&self, count: usize) {
        for _ in 0..count {
            let now = Timestamp::now();
            self.until("the daemon to poll", async || self.home.polling().await?.polled_at.filter(|at| *at > now))
                .await;
        }
    }

    /// Holds the daemon's next poll back until all of `acts` is done.
    pub async fn between_polls<T>(&self, acts: impl Future<Output = T>) -> T {
        let next_poll = self.gitlab.on("GET", "/issues").hang_before();
        self.reaches(&next_poll).await;
        self.until("the last poll to end", async || self.home.polling().await.filter(|it| it.items_due == 0)).await;
        let result = acts.await;
        next_poll.release();
        result
    }

    /// Has the bot's account blocked when the post to `route` arrives that `acts` lead to, and until it is refused.
    pub async fn blocked_at(&self, route: &str, acts: impl Future<Output = ()>) {
        let post = self.gitlab.on("POST", route).hang_before();
        acts.await;
        self.reaches(&post).await;
        self.pinard.set_blocked(true);
        post.release();
        let is_refused = || self.log().contains("is given up") || self.log().contains("writing to ");
        self.until("the refusal", async || is_refused().then_some(())).await;
        self.pinard.set_blocked(false);
    }

    /// When each poll began.
    pub fn poll_times(&self) -> Vec<Timestamp> {
        let lists = self.gitlab.requests().into_iter().filter(|it| it.path == "/issues" && it.status == 200);
        lists.filter(|it| it.query.split('&').any(|pair| pair == "page=1")).map(|it| it.time).collect()
    }

    pub(super) fn lulls(&self) -> Vec<Lull> {
        self.lulls.lock().unwrap().clone()
    }

    /// Something that differs after any change; nothing while work is under way or queued.
    async fn state_at_rest(&self) -> Option<(usize, Value)> {
        self.gitlab.idle().await;
        let (changes, mut status) = (self.gitlab.history().len(), self.status().await);
        _ = ["polled_at", "items_due"].map(|key| status[key].take());
        // No command shows the queues, and a busy machine can take several polls to get to them.
        let store = self.store();
        let queued = "SELECT 1 FROM outbox WHERE pending UNION ALL \
                      SELECT 1 FROM runs WHERE NOT reaped AND record ->> 'answer' IS NOT NULL";
        let is_quiet = !store.prepare(queued).unwrap().exists([]).unwrap()
            && status["runs"].as_array()?.iter().all(|run| self.is_at_rest(run, &store));
        is_quiet.then_some((changes, status))
    }

    fn store(&self) -> Connection {
        Connection::open_with_flags(self.home.path(".state/state.db"), OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap()
    }

    fn is_at_rest(&self, run: &Value, store: &Connection) -> bool {
        if run["state"] != "waiting" {
            return run["state"] != "running";
        }
        let id = run["id"].as_str().unwrap();
        if is_held(id, store) {
            return true;
        }
        let inbox = "SELECT record ->> 'type' FROM inbox JOIN events ON id = event WHERE run = ? AND NOT taken";
        let mut inbox = store.prepare(inbox).unwrap();
        let inbox: Vec<String> = inbox.query_map([id], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        let can_go_on = |step: &&Value| step["wait"].is_null() || inbox.iter().any(|kind| takes(step, kind));
        let journal = self.journal(id);
        let pending = journal.pending();
        // The daemon's own gates are in no journal.
        let is_at_a_gate = !run["gate"].is_null() && pending.iter().all(|step| step["wait"].is_null());
        !pending.is_empty() && (is_at_a_gate || !pending.iter().any(can_go_on))
    }
}

/// Whether a budget, a pause or the provider keeps the run from doing what it could.
fn is_held(run: &str, store: &Connection) -> bool {
    let held = "SELECT 1 FROM runs WHERE id = ? AND record ->> '$.account.held' IS NOT NULL";
    store.prepare(held).unwrap().exists([run]).unwrap()
}

fn takes(step: &Value, event: &str) -> bool {
    let types = step["wait"]["event"]["types"].as_array();
    types.is_some_and(|types| types.is_empty() || types.iter().any(|it| it == event))
}
