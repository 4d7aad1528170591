//! Reading `.gitlab-ci.yml` or GitHub's workflows, ordering their jobs, and running them.

pub mod config;
mod expression;
pub mod job;
pub mod runner;
pub mod stages;
pub mod steps;
pub mod workflow;
