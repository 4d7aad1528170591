//! The actions that judge a change: by its pipeline, by its tests, and in a review.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::FailedJob;

/// Arguments of `read_pipeline`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReadPipeline {}

/// The result of `read_pipeline`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PipelineState {
    /// `passed`, `failed`, `running`, `cancelled`, `blocked` or `none`.
    pub status: String,
    pub jobs: Vec<FailedJob>,
}

/// Arguments of `post_review`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PostReview {
    /// In Markdown. With neither this nor a finding, nothing is posted.
    pub summary: String,
    pub findings: Vec<Finding>,
}

/// Something that a review has found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub file: String,
    /// Its number in the file as the merge request has it.
    pub line: Option<u64>,
    /// The last line, if it is about several.
    pub end_line: Option<u64>,
    /// The text of `line`. It decides if the two disagree.
    pub code: Option<String>,
    /// In Markdown.
    pub problem: String,
    /// The text to put in the place of those lines.
    pub suggestion: Option<String>,
}

/// The result of `post_review`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReviewPosted {
    /// How many findings stand on their lines.
    pub inline: usize,
    /// How many were left out, since an earlier review has commented on the same line.
    pub repeated: usize,
}

/// Arguments of `check_tests`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CheckTests {
    /// The test command, if it has been run on the change.
    pub command: Option<String>,
    /// Whether it passed then.
    pub passed: bool,
    /// True to run it also with the change's tests and without the rest of the change.
    pub prove: bool,
}

/// The result of `check_tests`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestsChecked {
    pub proof: Proof,
    /// The tests, or whole files of them, that the change deletes.
    pub deleted: Vec<String>,
    /// The files in which it skips tests.
    pub skipped: Vec<String>,
    /// All of that for people, in Markdown.
    pub report: String,
}

/// What the tests that a change adds or edits say of the rest of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    // They fail without it, and pass with it.
    Proven,
    // They pass either way.
    Unproven,
    // The command fails without them too, or did not come to its end.
    Inconclusive,
    NoTests,
    OnlyTests,
    // They stand among the code that they test.
    Inseparable,
    NotTried,
}
