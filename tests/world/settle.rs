//! Waiting until nothing more follows, so that a story can say what did not happen.

use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use super::Estate;

/// What one poll sets off in GitLab, such as a check for conflicts, is seen by the next and acted on by the third.
const QUIET_POLLS: usize = 3;

impl Estate {
    /// Waits until the daemon has seen GitLab as it is now, and has done all that follows.
    ///
    /// It waits for no timer, such as the grace after a merge. While a task is held, use [`Self::polls`].
    pub async fn settle(&self) {
        self.until("the daemon to settle", async || {
            let before = self.state_at_rest().await?;
            self.polls(QUIET_POLLS).await;
            (self.state_at_rest().await? == before).then_some(())
        })
        .await;
    }

    /// Waits until the daemon has begun and finished `count` more polls.
    pub async fn polls(&self, count: usize) {
        let begun = || {
            let lists = self.gitlab.requests().into_iter().filter(|it| it.path == "/issues" && it.status == 200);
            lists.filter(|it| it.query.split('&').any(|pair| pair == "page=1")).count()
        };
        let before = begun();
        self.until("the daemon to poll", async || (begun() > before + count).then_some(())).await;
    }

    /// Something that differs after any change; nothing while work is under way or queued.
    async fn state_at_rest(&self) -> Option<(usize, Value)> {
        self.gitlab.idle().await;
        let (changes, status) = (self.gitlab.history().len(), self.status().await);
        // No command shows the queues, and a busy machine can take several polls to get to them.
        let store = Connection::open_with_flags(self.home.path(".state/state.db"), OpenFlags::SQLITE_OPEN_READ_ONLY);
        let store = store.unwrap();
        let queued = "SELECT 1 FROM outbox WHERE pending UNION ALL \
                      SELECT 1 FROM runs WHERE NOT reaped AND record ->> 'answer' IS NOT NULL";
        let is_quiet = !store.prepare(queued).unwrap().exists([]).unwrap()
            && status["runs"].as_array()?.iter().all(|run| self.is_at_rest(run, &store));
        is_quiet.then_some((changes, status))
    }

    fn is_at_rest(&self, run: &Value, store: &Connection) -> bool {
        if run["state"] != "waiting" {
            return run["state"] != "running";
        }
        let id = run["id"].as_str().unwrap();
        let inbox = "SELECT record ->> 'type' FROM inbox JOIN events ON id = event WHERE run = ? AND NOT taken";
        let mut inbox = store.prepare(inbox).unwrap();
        let inbox: Vec<String> = inbox.query_map([id], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        let can_go_on = |step: &&Value| match step["wait"]["event"]["types"].as_array() {
            Some(types) => inbox.iter().any(|kind| types.is_empty() || types.iter().any(|it| it == kind)),
            None => step["wait"].is_null(),
        };
        let journal = self.journal(id);
        let pending = journal.pending();
        !pending.is_empty() && !pending.iter().any(can_go_on)
    }
}
