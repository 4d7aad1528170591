//! Speaks GitLab's REST API: paging, retries and safe text.

mod certificate;
mod ci;
mod client;
mod edits;
mod error;
mod issues;
mod job_log;
mod merge_requests;
mod notes;
mod projects;
mod quick_actions;
mod raw;
mod safe_text;
mod shut_out;
mod tls;
mod uploads;

#[cfg(test)]
mod tests;

pub use ci::StartError;
pub use client::{Client, ProjectClient, encode};
pub use error::{Error, Result};
pub use issues::IssueUpdate;
pub use merge_requests::MrDraft;
pub use notes::Thread;
pub use safe_text::{Marker, SafeText};
