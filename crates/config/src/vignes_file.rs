//! vignes.yaml as it is written.

use std::collections::BTreeMap;

use pinard_policy::AccessLevel;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    agent::Agent,
    forms::{Forms, HasShortForm, Retention, Span},
    limits::LimitsSection,
    sandbox::Sandbox,
};

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub(crate) struct VignesFile {
    pub gitlab_host: Option<String>,
    pub gitlab_group: Option<String>,
    pub auto_merge: Option<bool>,
    pub poll_interval: Option<Span>,
    pub tmux: Option<bool>,
    pub retention: Option<Retention>,
    pub post_merge_grace: Option<Span>,
    pub approvers: Option<Forms<Approver>>,
    #[schemars(with = "Option<String>")]
    pub trusted_role: Option<AccessLevel>,
    pub sandbox: Option<Forms<Sandbox>>,
    pub agent: Option<Forms<Agent>>,
    pub limits: Option<LimitsSection>,
    pub notify: Option<NotifySection>,
    pub models: Option<ModelsSection>,
    pub vignes: Option<BTreeMap<String, VigneSection>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct VigneSection {
    pub repo: String,
    pub process: Option<String>,
    pub default_branch: Option<String>,
    pub path: Option<String>,
    pub setup: Option<String>,
    pub tests: Option<Tests>,
    pub model: Option<Forms<ModelChoice>>,
    pub branch: Option<String>,
    pub commit_message: Option<String>,
    pub mr: Option<MrSettings>,
    pub monitor_post_merge: Option<bool>,
    pub auto_merge: Option<bool>,
    pub post_merge_grace: Option<Span>,
    pub approvers: Option<Forms<Approver>>,
    #[schemars(with = "Option<String>")]
    pub trusted_role: Option<AccessLevel>,
    pub sandbox: Option<Forms<Sandbox>>,
    pub agent: Option<Forms<Agent>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct NotifySection {
    pub command: String,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub(crate) struct ModelsSection {
    pub provider: Option<String>,
    pub worker: Option<Forms<ModelChoice>>,
    pub conductor: Option<Forms<ModelChoice>>,
    pub api_key_env: Option<String>,
    pub base_url: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub(crate) struct ModelChoice {
    pub id: Option<String>,
    /// Files written for the original Pinard have it. It chooses nothing here.
    #[serde(rename = "tier")]
    _tier: Option<String>,
}

impl HasShortForm for ModelChoice {
    fn from_word(id: &str) -> Result<Self, String> {
        Ok(Self { id: Some(id.to_owned()), _tier: None })
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub(crate) struct Approver {
    #[serde(skip)]
    pub name: Option<String>,
    #[schemars(with = "Option<String>")]
    pub min_role: Option<AccessLevel>,
}

impl HasShortForm for Approver {
    fn from_word(name: &str) -> Result<Self, String> {
        if name.contains([',', ' ']) {
            return Err(format!("{name:?} is not one username; write several as a list, such as [alice, bob]"));
        }
        Ok(Self { name: crate::forms::username(name), min_role: None })
    }
}

/// How a change is tested before it is pushed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tests {
    pub strategy: TestStrategy,
    /// With none, the plan names one.
    pub command: Option<String>,
}

/// Whether tests run before the push.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestStrategy {
    #[default]
    Local,
    None,
}

/// How merge requests are opened.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MrSettings {
    /// A name in `.gitlab/merge_request_templates/`, or a path. With none, `Default` if the repository has it.
    pub template: Option<String>,
    pub labels: Vec<String>,
    pub draft: bool,
    /// With none, the project's setting holds.
    pub squash: Option<bool>,
    /// True unless set.
    pub remove_source_branch: Option<bool>,
}
