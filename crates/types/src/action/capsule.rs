//! The arguments and results of the actions on capsules: issues whose model calls a colleague pays for.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Arguments of `offer_capsule`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OfferCapsule {
    /// The vigne's name. Needed if there are several.
    pub project: Option<String>,
    pub issue: u64,
}

/// Arguments of `accept_funder`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AcceptFunder {
    pub capsule: String,
    pub funder: String,
}

/// Arguments of `cancel_capsule`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CancelCapsule {
    pub capsule: String,
}

/// Arguments of `list_capsules`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ListCapsules {}

/// The result of `list_capsules`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Capsules {
    pub capsules: Vec<CapsuleStatus>,
}

/// One capsule.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CapsuleStatus {
    /// `<vignoble>/<vigne>/<issue>`.
    pub id: String,
    pub project: String,
    pub issue: u64,
    pub url: String,
    /// `awaiting_funding`, `funded`, `ended` or `cancelled`.
    pub state: String,
    /// The funders whom the owner has accepted.
    pub accepted: Vec<String>,
    pub pledges: Vec<Pledge>,
    /// What all its funders have paid.
    pub spent: u64,
}

/// One run of `aoc capsule fund`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pledge {
    pub id: String,
    pub funder: String,
    pub tokens: u64,
    /// By the funder's own meter.
    pub spent: u64,
    pub state: PledgeState,
}

/// Whether a pledge can be drawn on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PledgeState {
    Open,
    /// Its machine does not answer. It is open again when that is heard from.
    Silent,
    /// What is left does not cover the next request.
    Spent,
    Withdrawn,
    /// The run is over, or the owner has cancelled the capsule.
    Released,
}

impl PledgeState {
    /// Whether it can never be drawn on again.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Open | Self::Silent)
    }
}

/// What a funder is told of a pledge.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PledgeStanding {
    /// The issue's page.
    pub url: String,
    /// The model that the owner would use.
    pub model: String,
    pub accepted: bool,
    pub state: PledgeState,
    /// How many of the daemon's requests in a row this pledge has left unanswered.
    pub misses: u32,
    /// What all the capsule's funders have paid.
    pub spent_by_all: u64,
}

/// A capsule's name, which tells a funder with no vignoble folder where to find it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CapsuleId {
    pub vignoble: String,
    pub vigne: String,
    pub issue: u64,
}

impl FromStr for CapsuleId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || format!("{text:?} is no capsule's id; `aoc capsule offer` prints one, such as acme/api/12");
        match text.trim().split('/').collect::<Vec<_>>()[..] {
            [vignoble, vigne, issue] if !vignoble.is_empty() && !vigne.is_empty() => {
                Ok(Self { vignoble: vignoble.into(), vigne: vigne.into(), issue: issue.parse().map_err(|_| wrong())? })
            }
            _ => Err(wrong()),
        }
    }
}

impl fmt::Display for CapsuleId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}/{}", self.vignoble, self.vigne, self.issue)
    }
}

/// A funder's name as it stands in NATS subjects, where permissions vouch for it.
pub fn funder_name(name: &str) -> String {
    let is_kept = |c: char| c.is_ascii_alphanumeric() || c == '-';
    name.trim().trim_start_matches('@').chars().map(|c| if is_kept(c) { c.to_ascii_lowercase() } else { '_' }).collect()
}
