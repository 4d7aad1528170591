//! A GitLab simulator and a scripted model, both served over HTTP on loopback.
//!
//! [`GitLab`] keeps issues, merge requests, real git repositories and pipelines that really run. It follows GitLab's
//! documented behaviour, quirks included, and shares no types with Pinard's client, so that a misreading on one side
//! cannot cancel out. A [`Person`] acts on it through the same routes that HTTP clients use. [`ModelServer`] plays a
//! [`Script`] in the OpenAI and Anthropic wire formats, and [`sample`] is a ready-made GitLab for both.

mod background;
mod ci;
mod error;
mod git;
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
pub use handles::{Discussable, GitLab, IssueRef, MrRef, Person, Project, ThreadRef};
pub use http::{CannedReply, Fault};
pub use latch::Latch;
pub use model::{Conversation, ModelRequest, ModelServer, Script, StreamFault, Turn, Wire};
pub use options::Options;
pub use settings::{Edition, MergeMethod, Protection, Role, Settings, SquashOption, Visibility};
pub use world::{
    deferred::Work,
    history::{Change, Event, RequestRecord},
    records::{
        Approval, Car, Issuable, Kind, LabelEvent, MergeRequest, Note, Pipeline, Refusal, State, Thread, Version,
    },
};
