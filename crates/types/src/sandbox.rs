//! What a task's commands may reach and use.

use serde::{Deserialize, Serialize};

use crate::HostPattern;

/// What keeps a task's commands away from the machine.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    #[default]
    Bubblewrap,
    /// Only the environment is cleared.
    None,
}

/// The `sandbox` setting. Its paths are the user's wishes, which each worker reads on its own machine.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SandboxSettings {
    pub kind: Isolation,
    /// Names of the worker's variables to pass in.
    pub env: Vec<String>,
    /// More folders to show read-only; `~/` is the worker's home.
    pub read_only: Vec<String>,
    /// Files of the worker's home, such as `.npmrc`, to copy into the private home.
    pub home_files: Vec<String>,
    /// Where downloads are kept from one run to the next.
    pub cache: Cache,
    pub network: Network,
    /// A folder whose files take the place of the machine's system folders and toolchains.
    pub rootfs: Option<String>,
    pub limits: ResourceLimits,
}

impl SandboxSettings {
    /// Without all that may hold a secret or outlasts the run, and without the machine's own network.
    pub fn for_untrusted_code(&self) -> Self {
        let network = if self.network == Network::Open { Network::default() } else { self.network.clone() };
        Self { kind: self.kind, network, rootfs: self.rootfs.clone(), limits: self.limits, ..Self::default() }
    }
}

/// The `sandbox.cache` setting.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cache {
    #[default]
    Off,
    /// A folder that the worker keeps for each vigne.
    Managed,
    /// This folder; `~/` is the worker's home.
    Folder(String),
}

/// The `sandbox.network` setting.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Network {
    Closed,
    /// Through a proxy, to the machine's package indexes, the hosts that `setup` needs, and these.
    Allow(Vec<HostPattern>),
    /// The machine's own.
    Open,
}

impl Default for Network {
    fn default() -> Self {
        Self::Allow(vec![])
    }
}

/// What one task may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResourceLimits {
    /// In bytes. With none, three quarters of the machine's.
    pub memory: Option<u64>,
    /// Threads count too.
    pub processes: u64,
    /// The bytes of the files that it writes.
    pub disk: u64,
}

impl Default for ResourceLimits {
    fn default() -> Self {
        Self { memory: None, processes: 4096, disk: 100_000_000_000 }
    }
}
