//! What is remembered of an issue between polls.

use std::collections::BTreeMap;

use jiff::Timestamp;
use pinard_types::{RunId, VigneName};
use serde::{Deserialize, Serialize};

use super::read_comments::ReadComments;

/// What is remembered of an issue between polls.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct IssueWatch {
    pub vigne: VigneName,
    pub iid: u64,
    pub title: String,
    pub url: String,
    /// Why an assigned issue has no run yet.
    pub waiting_for: Option<String>,
    /// It is no label that a person has set in order to keep it waiting.
    pub needs_a_person: bool,
    /// Whether it was assigned to the bot when last read.
    pub assigned: bool,
    pub(crate) last_note: u64,
    /// The newest note that a run was live for, and so has dealt with or could read.
    pub(crate) last_note_of_a_run: u64,
    pub(crate) comments: ReadComments,
    /// `comments` has all that were read up to `last_note`, so one that it lacks was missed.
    pub(crate) has_every_comment: bool,
    /// By the user's id.
    pub(crate) sent_back: BTreeMap<u64, SentBack>,
    pub(crate) last_label_event: u64,
    /// A fresh run was asked for since the last one started.
    pub(crate) retry: bool,
    /// Its run began while it was closed, and it has not been seen open since.
    pub(crate) is_reopening: bool,
    /// How many times the waiting label has been set or removed; odd while it is set.
    pub(crate) waiting_label: u32,
    pub(crate) gate: GateMemory,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost: Option<LostRun>,
}

/// The issue's last run in a state that is lost.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LostRun {
    pub id: String,
    pub mr: Option<u64>,
    /// It has said more than its status.
    pub has_spoken: bool,
    pub(crate) stage: LostStage,
    /// The issue's newest run on record when this one was noticed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) follows: Option<RunId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LostStage {
    /// Another run is to go on from it.
    Unfinished,
    /// People have been asked how to go on.
    Unclear,
    Over,
}

/// What the owner gate remembers of an issue.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct GateMemory {
    /// The digest of the text when it was last read.
    pub(crate) text: Option<String>,
    /// The digest of the last text that passed.
    pub(crate) approved_text: Option<String>,
    /// The text changed with no note to say who did it, at some time before the note after this one.
    pub(crate) silent_edit: Option<u64>,
    /// When an approver last stood behind the approved text, by the forge's clock.
    pub(crate) approved_at: Option<Timestamp>,
}

/// A person's last comment that did not count.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SentBack {
    pub note: u64,
    /// How many gates had their answer by then. Once another has, the person has not seen that.
    pub closed_gates: u32,
}
