//! Reads and checks the YAML files.

mod account;
mod agent;
mod credentials;
mod dashboard;
mod edit;
mod environment;
mod forms;
mod groups;
mod hosts;
mod limits;
mod money;
mod nats;
mod parcelles;
mod provider;
mod replace;
mod repository_file;
mod sandbox;
mod schedules;
mod schema;
mod section;
mod vignes_file;
mod vignoble;
mod webhooks;
mod yaml;

#[cfg(test)]
mod tests;

pub use account::{Account, App};
pub use credentials::{Credentials, env_file_variables, load_env_file};
pub use dashboard::Dashboard;
pub use edit::{NewVigne, Starter, add_vigne, remove_vigne, starter_credentials, starter_vignes};
pub use environment::Environment;
pub use groups::Member;
pub use hosts::allow_hosts;
pub use limits::{Limits, parse_tokens};
pub use nats::Nats;
pub use parcelles::read_parcelles;
pub use provider::Provider;
pub use replace::replace_file;
pub use repository_file::RepositoryFile;
pub use schedules::ScheduleFile;
pub use schema::{SCHEMA_FILE, vignes_schema};
pub use vignes_file::{MrSettings, TestStrategy, Tests};
pub use vignoble::{Config, Models, Vigne, Vignoble, default_model};
pub use webhooks::{WEBHOOK_SECRET, WebhookSettings};

/// What is wrong with the set-up, and how to fix it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

impl ConfigError {
    fn at(file: &std::path::Path, problem: impl std::fmt::Display) -> Self {
        Self(format!("{}: {problem}", file.display()))
    }
}
