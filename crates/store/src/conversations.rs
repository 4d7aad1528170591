//! Where the bot has been mentioned, and the runs that have come of that.

use std::collections::BTreeMap;

use jiff::Timestamp;
use pinard_policy::{Conversation, MrWatch, Run};
use pinard_types::{ItemRef, VigneName};
use rusqlite::params;

use crate::{Result, Transaction, to_json};

/// How far a vigne's mentions are known, by the forge's clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Listening {
    /// What was written before this is never answered.
    pub since: Timestamp,
    pub listed: Timestamp,
}

impl Transaction<'_> {
    pub fn conversation(&self, vigne: &str, item: ItemRef) -> Result<Option<Conversation>> {
        let sql = "SELECT record FROM conversations WHERE vigne = ? AND item = ?";
        Ok(self.records(sql, [vigne, &item.to_string()])?.pop())
    }

    /// Those that are read without waiting for a further mention.
    pub fn followed_conversations(&self) -> Result<Vec<Conversation>> {
        self.records("SELECT record FROM conversations WHERE followed", [])
    }

    /// A mention may have been listed while the conversation was being read.
    pub(crate) fn put_conversation(&self, conversation: &Conversation) -> Result<()> {
        let stored = self.conversation(&conversation.vigne, conversation.on)?;
        let conversation =
            &stored.map_or_else(|| conversation.clone(), |stored| conversation.with_mentions_of(&stored));
        let sql = "INSERT INTO conversations VALUES (?1, ?2, ?3, ?4) \
                   ON CONFLICT DO UPDATE SET followed = ?3, record = ?4 WHERE record != ?4";
        let (vigne, item) = (conversation.vigne.as_str(), conversation.on.to_string());
        self.execute(sql, params![vigne, item, conversation.is_followed(), to_json(conversation)?]).map(drop)
    }

    /// The runs that requests on an item have started, oldest first.
    pub fn runs_of_requests(&self, vigne: &str, item: ItemRef) -> Result<Vec<Run>> {
        self.records("SELECT record FROM runs WHERE vigne = ? AND request = ? ORDER BY seq", [vigne, &item.to_string()])
    }

    /// What the newest run that has had this merge request as its own remembers of it.
    pub fn watch_of_mr(&self, vigne: &str, iid: u64) -> Result<Option<MrWatch>> {
        let sql = "SELECT m.record FROM runs r JOIN merge_requests m ON r.id = m.run \
                   WHERE vigne = ? AND iid = ? AND NOT aside ORDER BY seq DESC LIMIT 1";
        Ok(self.records(sql, params![vigne, iid.cast_signed()])?.pop())
    }

    pub fn listening(&self) -> Result<BTreeMap<VigneName, Listening>> {
        let rows = self.rows("SELECT vigne, since, listed FROM listening", [], |row| {
            let time = |column| row.get(column).map(|second| Timestamp::from_second(second).unwrap_or_default());
            Ok((row.get::<_, String>(0)?.into(), Listening { since: time(1)?, listed: time(2)? }))
        });
        Ok(rows?.into_iter().collect())
    }

    /// Records that a vigne's mentions have been listed. The first time, it is where listening begins.
    pub fn set_listed(&mut self, vigne: &str, at: Timestamp) -> Result<()> {
        let sql =
            "INSERT INTO listening VALUES (?1, ?2, ?2) ON CONFLICT DO UPDATE SET listed = ?2, since = min(since, ?2)";
        self.execute(sql, params![vigne, at.as_second()]).map(drop)
    }

    /// For a vigne that has been removed. If it comes back, what was written meanwhile is not answered.
    pub fn stop_listening(&mut self, vigne: &str) -> Result<()> {
        self.execute("DELETE FROM listening WHERE vigne = ?", [vigne]).map(drop)
    }
}
