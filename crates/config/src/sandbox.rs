//! The `sandbox` setting.

use pinard_api::{Cache, Isolation, SandboxSettings};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::forms::{HasShortForm, variant};

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Sandbox {
    #[schemars(with = "Option<String>")]
    kind: Option<Isolation>,
    env: Vec<String>,
    read_only: Vec<String>,
    home_files: Vec<String>,
    cache: Option<CacheSetting>,
    network: Option<bool>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "true, false or a folder's path")]
enum CacheSetting {
    Switch(bool),
    Folder(String),
}

impl HasShortForm for Sandbox {
    fn from_word(kind: &str) -> Result<Self, String> {
        Ok(Self { kind: Some(variant(kind)?), ..Self::default() })
    }
}

impl Sandbox {
    /// Lays these settings over `below`: lists add up, and the rest is replaced.
    pub fn over(&self, below: SandboxSettings) -> SandboxSettings {
        SandboxSettings {
            kind: self.kind.unwrap_or(below.kind),
            env: [below.env, self.env.clone()].concat(),
            read_only: [below.read_only, self.read_only.clone()].concat(),
            home_files: [below.home_files, self.home_files.clone()].concat(),
            cache: match &self.cache {
                None => below.cache,
                Some(CacheSetting::Switch(false)) => Cache::Off,
                Some(CacheSetting::Switch(true)) => Cache::Managed,
                Some(CacheSetting::Folder(path)) => Cache::Folder(path.clone()),
            },
            network: self.network.unwrap_or(below.network),
        }
    }
}
