//! A simulator of GitLab or GitHub, and a scripted model, both served over HTTP on loopback.
//!
//! A [`Server`] keeps issues, merge requests, real git repositories and pipelines that really run. It follows its
//! forge's documented behaviour, quirks included, and shares no types with Pinard's clients, so that a misreading on
//! one side cannot cancel out. A [`Person`] acts on it through the same routes that HTTP clients use. [`ModelServer`]
//! plays a [`Script`] in the OpenAI and Anthropic wire formats, and [`sample`] is a ready-made forge for both.

mod background;
mod ci;
mod error;
mod git;
mod github;
mod glob;
mod handles;
mod http;
mod latch;
mod model;
mod observed;
mod options;
mod rest;
pub mod sample;
mod settings;
#[cfg(test)]
mod tests;
mod webhooks;
mod wire;
mod world;

pub use ci::job::{Job, Status};
pub use error::{Error, Result};
pub use git::Commit;
pub use handles::{App, Discussable, GitLab, IssueRef, MrRef, Person, Project, Server, ThreadRef};
pub use http::{CannedReply, Fault};
pub use latch::Latch;
pub use model::{Conversation, ModelRequest, ModelServer, Script, StreamFault, Turn, Wire};
pub use options::{Exchange, Observer, Options};
pub use settings::{
    Edition, Forge, GitHubSettings, MergeMethod, MergeStrategy, Protection, PullRequestRule, Role, Rule, Ruleset,
    Settings, SquashOption, Visibility,
};
pub use world::{
    deferred::Work,
    github::limits::Resource,
    grants::Access,
    history::{Change, Event, LogDownload, RequestRecord},
    pipeline_records::{Pipeline, Refusal, Workflow},
    records::{Approval, Car, Issuable, Kind, LabelEvent, MergeRequest, Note, Review, State, Thread, Version},
    timeline::Verdict,
};
