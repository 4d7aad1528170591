//! The adapter for GitLab.

mod access;
mod ci;
mod client;
mod dialect;
mod forge;
mod issues;
mod job_log;
mod long_threads;
mod merge_requests;
mod merging;
mod notes;
mod quick_actions;
mod records;
mod reviews;
mod system_note;
mod task_api;
mod todos;
mod webhook;
mod wire;

#[cfg(test)]
mod tests;

pub use client::Client as GitLab;
