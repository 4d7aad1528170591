//! Which hosts the proxy allows a task.

mod downloads;
mod indexes;
mod learned;

use std::{collections::BTreeSet, path::Path, sync::Arc};

use futures::future::join_all;
use pinard_git::Mirror;
use pinard_proxy::{Rules, Upstream};
use pinard_types::{HostPattern, Network, SandboxSettings};
use serde_json::Value;

pub(crate) use self::learned::Learned;
use crate::{
    egress::{Egress, SharedTraffic},
    home::{self, Tool},
    settings::User,
};

const CERTIFICATES: &str =
    "SSL_CERT_FILE PIP_CERT REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS CARGO_HTTP_CAINFO";

/// What the proxy lets a vigne's tasks reach, by the reason.
#[derive(Debug, Clone, Default)]
pub struct AllowedHosts {
    pub indexes: BTreeSet<HostPattern>,
    pub settings: BTreeSet<HostPattern>,
    /// None until `setup` has run on this machine.
    pub setup: Option<BTreeSet<HostPattern>>,
    /// Where the indexes send downloads, other than to their own machines.
    pub downloads: BTreeSet<HostPattern>,
}

impl AllowedHosts {
    /// Without `setup`'s. `project` is the default branch, whose packages a private registry is sure to have.
    pub(crate) async fn find(
        user: &User,
        sandbox: &SandboxSettings,
        project: Option<(&Mirror, &String)>,
    ) -> (Self, Upstream) {
        let home::Indexes { settings, shown, logins, .. } = home::indexes(user, sandbox);
        let configured = indexes::configured(&settings);
        let manifest = match project.filter(|_| configured.iter().any(|index| index.tool == Tool::Npm)) {
            Some((mirror, tip)) => mirror.read(tip, "package.json").await.unwrap_or_default(),
            None => None,
        };
        let manifest: Value = manifest.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        let is_set = |name: &str| user.variables.keys().any(|key| key.eq_ignore_ascii_case(name));
        let proxy = indexes::proxy(&settings).filter(|_| !["https_proxy", "all_proxy"].into_iter().any(is_set));
        let certificates = CERTIFICATES.split(' ').filter_map(|name| user.variables.get(name)).map(Into::into);
        let access = downloads::Access { trusted: certificates.chain(shown).collect(), logins: &logins, proxy };
        let downloads: Vec<_> = configured
            .iter()
            .map(|index| downloads::hosts(index.clone(), index.packages(&manifest), &access))
            .collect();
        let (mut indexes, downloads): (BTreeSet<_>, _) = (join_all(downloads).await.into_iter().flatten())
            .partition(|host| configured.iter().any(|index| index.shares_a_machine_with(host)));
        indexes.extend(configured.iter().filter_map(|index| HostPattern::of_url(&index.url)));
        indexes.extend(indexes::defaults(&settings, pinard_sandbox::program_finder()));
        let listed = if let Network::Allow(hosts) = &sandbox.network {
            hosts.iter().cloned().collect()
        } else {
            BTreeSet::new()
        };

        let mut variables = user.variables.clone();
        if let Some((proxy, direct)) = proxy {
            variables.insert("all_proxy".into(), proxy.into());
            variables.entry("no_proxy".into()).or_insert(direct.into());
        }
        (Self { indexes, downloads, settings: listed, setup: None }, Upstream::of(&variables))
    }
}

impl Egress {
    pub fn new((allowed, upstream): (AllowedHosts, Upstream), traffic: SharedTraffic) -> Self {
        let chosen = allowed.indexes.into_iter().chain(allowed.settings).collect();
        let rules = Rules { chosen, downloads: Vec::from_iter(allowed.downloads), ..Rules::default() };
        Self { rules, upstream: Arc::new(upstream), traffic }
    }
}

/// What `setup` has reached so far, by the record in `homes`.
pub(crate) fn of_setup(homes: &Path, vigne: &str, setup: &str) -> Option<BTreeSet<HostPattern>> {
    Learned::read(homes, vigne, setup).map(|learned| learned.hosts)
}
