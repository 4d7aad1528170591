//! The adapter for GitHub: github.com, its hosts with data residency, and Enterprise Server.

mod access;
mod accounts;
mod app;
mod cache;
mod ci;
mod client;
mod commands;
mod comments;
mod dialect;
mod forge;
mod graphql;
mod installations;
mod issues;
mod limits;
mod lists;
mod mentions;
mod merging;
mod permissions;
mod pull_requests;
mod records;
mod repo;
mod rules;
mod task_api;
mod timeline;
mod webhook;
mod wire;

#[cfg(test)]
mod tests;

pub use client::Client as GitHub;
