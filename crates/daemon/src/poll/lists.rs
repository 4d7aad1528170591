//! A poll's lists, which are used again for as long as the forge says that nothing has changed.

use jiff::{SignedDuration, Timestamp};
use pinard_forge::{Forge, Issue, MergeRequest, Result};

/// What a change sets off, such as a check for conflicts, shows in a list a little later.
const AFTERMATH: SignedDuration = SignedDuration::from_mins(2);
/// Some things change a list and no item: a push to the target, or access to another project.
const LONGEST_USE: SignedDuration = SignedDuration::from_mins(10);

#[derive(Default)]
pub(super) struct Lists {
    pub issues: Option<Vec<Issue>>,
    pub mrs: Option<Vec<MergeRequest>>,
    pub has_mentions: bool,
    /// When they were last dropped.
    dropped_at: Timestamp,
    /// When a change was last noticed, by the forge's clock and by ours.
    changed_at: Option<(Timestamp, Timestamp)>,
}

impl Lists {
    /// Drops them, unless they still hold.
    pub async fn check(&mut self, forge: &dyn Forge, now: Timestamp) -> Result<()> {
        let Self { mut changed_at, dropped_at, .. } = *self;
        let (old, asked_at) = (std::mem::take(self), forge.answered_at());
        match changed_at {
            Some((time, _)) if !forge.may_have_changed_since(time).await? => {}
            _ => changed_at = asked_at.map(|time| (time, now)),
        }
        let is_quiet = changed_at.is_some_and(|(_, noticed)| now.duration_since(noticed) > AFTERMATH);
        let is_recent = now.duration_since(dropped_at).abs() < LONGEST_USE;
        *self = if is_quiet && is_recent { old } else { Self { changed_at, dropped_at: now, ..Self::default() } };
        Ok(())
    }
}
