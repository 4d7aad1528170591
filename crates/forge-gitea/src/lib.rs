//! The adapter for Gitea.

mod access;
mod ci;
mod client;
mod comments;
mod dialect;
mod edits;
mod forge;
mod issues;
mod mergeability;
mod pull_requests;
mod records;
mod reviews;
mod roles;
mod task_api;
mod threads;
mod webhook;
mod wire;

#[cfg(test)]
mod tests;

pub use client::Client as Gitea;
