//! The actions that read what is too long for a prompt, a page at a time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::inputs::number;
use crate::model::Image;

/// Which part of a long text to read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Paging {
    /// The first line to read, counting from 1.
    #[serde(deserialize_with = "number")]
    pub offset: Option<u64>,
    /// Give only the lines that hold this text, in any letter case, each with its number.
    pub search: Option<String>,
}

impl Paging {
    /// Whether this asks for the first page, with nothing left out.
    pub fn is_the_start(&self) -> bool {
        self.offset.unwrap_or(1) <= 1 && self.search.as_deref().unwrap_or_default().is_empty()
    }
}

/// Arguments of `read_discussion`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReadDiscussion {
    pub on: Subject,
    /// The number of a linked issue. Leave it out for the run's own issue, and for its merge request.
    #[serde(default, deserialize_with = "number")]
    pub iid: Option<u64>,
    /// The number of one comment, to read only that.
    #[serde(default, deserialize_with = "number")]
    pub comment: Option<u64>,
    #[serde(flatten)]
    pub paging: Paging,
}

/// What a discussion is under.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Issue,
    #[serde(alias = "merge_request")]
    Mr,
}

/// Arguments of `read_job_log`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReadJobLog {
    /// The job's id.
    #[serde(alias = "id", alias = "job_id")]
    pub job: u64,
    #[serde(flatten)]
    pub paging: Paging,
}

/// Arguments of `read_upload`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReadUpload {
    /// The link as it is written, such as /uploads/0123abcd/screen.png.
    #[serde(alias = "path")]
    pub url: String,
    #[serde(flatten)]
    pub paging: Paging,
}

/// Some lines of a long text.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Page {
    pub text: String,
    /// How many lines the whole text has.
    pub lines: u64,
    /// Where to go on; null at the end.
    pub next_offset: Option<u64>,
}

/// The result of `read_upload`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Upload {
    #[serde(flatten)]
    pub page: Page,
    /// If the file is a picture. An agent is shown it as one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub image: Option<Image>,
}
