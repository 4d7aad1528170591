//! Reading `.gitlab-ci.yml`, ordering its jobs, and running them.

pub mod config;
mod expression;
pub mod job;
pub mod runner;
pub mod stages;
