//! The `sandbox` setting.

use std::fmt;

use pinard_types::{Cache, HostPattern, Isolation, Network, SandboxSettings};
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, value::MapAccessDeserializer},
};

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
    /// `{allow: [HOST]}` adds hosts to the package indexes and those of `setup`. `true` opens all, and `false` cuts all.
    network: Option<NetworkSetting>,
    /// A root folder, such as an unpacked image, that tasks see in place of this machine's programs.
    rootfs: Option<String>,
}

#[derive(Debug, Clone, JsonSchema)]
#[schemars(untagged)]
enum NetworkSetting {
    Switch(bool),
    Hosts(Hosts),
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
struct Hosts {
    #[schemars(with = "Option<Vec<String>>")]
    allow: Option<Vec<HostPattern>>,
}

/// By hand, since an untagged enum would not say which host is wrong.
impl<'de> Deserialize<'de> for NetworkSetting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = NetworkSetting;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("true, false, or a map such as {allow: [example.com]}")
            }

            fn visit_bool<E: de::Error>(self, is_open: bool) -> Result<NetworkSetting, E> {
                Ok(NetworkSetting::Switch(is_open))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<NetworkSetting, A::Error> {
                Hosts::deserialize(MapAccessDeserializer::new(map)).map(NetworkSetting::Hosts)
            }
        }
        deserializer.deserialize_any(Visitor)
    }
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
            network: match (self.network.clone(), below.network) {
                (None, below) => below,
                (Some(NetworkSetting::Switch(true)), _) => Network::Open,
                (Some(NetworkSetting::Switch(false)), _) => Network::Closed,
                (Some(NetworkSetting::Hosts(Hosts { allow })), Network::Allow(below)) => {
                    Network::Allow([below, allow.unwrap_or_default()].concat())
                }
                (Some(NetworkSetting::Hosts(Hosts { allow })), _) => Network::Allow(allow.unwrap_or_default()),
            },
            rootfs: self.rootfs.clone().or(below.rootfs),
            limits: below.limits,
        }
    }
}
