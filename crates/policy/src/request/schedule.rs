//! When a conversation is read. A mention makes it due, but a further question or a push comes with none.

use jiff::{SignedDuration, Timestamp};
use pinard_forge::Mention;

use crate::Conversation;

const FOR_QUESTIONS: SignedDuration = SignedDuration::from_hours(24);
const FOR_PUSHES: SignedDuration = SignedDuration::from_hours(14 * 24);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(30);

impl Conversation {
    /// The conversation as due, if that mention is news.
    pub fn after(&self, mention: &Mention) -> Option<Self> {
        (mention.serial > self.serial).then(|| Self { serial: mention.serial, is_due: true, ..self.clone() })
    }

    /// The same, but due if `other` knows of a later mention.
    pub fn with_mentions_of(&self, other: &Self) -> Self {
        Self {
            serial: self.serial.max(other.serial),
            is_due: self.is_due || other.serial > self.serial,
            ..self.clone()
        }
    }

    /// Whether it is looked at without a further mention.
    pub fn is_followed(&self) -> bool {
        self.is_due || self.active_at.is_some()
    }

    /// Whether it has to be read whole, even if the item shows no change.
    pub fn is_due(&self) -> bool {
        self.is_due
    }

    /// Whether to ask if the item has changed. The pauses grow as it stays quiet.
    pub fn is_worth_a_look(&self, last_look: Timestamp, now: Timestamp) -> bool {
        let pause = |active_at| (last_look.duration_since(active_at) / 8).min(LONGEST_PAUSE);
        self.is_due || self.active_at.is_some_and(|at| now.duration_since(last_look).abs() >= pause(at))
    }

    /// Whether it has been quiet for so long that only a mention brings it back.
    pub fn has_lapsed(&self, now: Timestamp) -> bool {
        let span = if self.review.is_some() { FOR_PUSHES } else { FOR_QUESTIONS };
        !self.is_due && self.active_at.is_some_and(|at| now.duration_since(at) > span)
    }

    pub fn ended(self) -> Self {
        Self { is_due: false, active_at: None, review: None, ..self }
    }
}
