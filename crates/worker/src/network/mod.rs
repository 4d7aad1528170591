//! A task's way out of its own network: which hosts the proxy allows, and how programs are led to it.

mod downloads;
mod indexes;
mod learned;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures::future::join_all;
use pinard_git::Mirror;
use pinard_proxy::{Rules, Traffic, Upstream};
use pinard_types::{HostPattern, Network, SandboxSettings};
use serde_json::Value;

pub(crate) use self::learned::Learned;
use crate::{
    home::{self, Tool},
    settings::User,
};

/// An address and ports that no test server is likely to want.
const OWN: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 254));
pub(crate) const PROXY: SocketAddr = SocketAddr::new(OWN, 61080);
/// Where an ACP agent finds its model, in a network of its own.
pub const RELAY: SocketAddr = SocketAddr::new(OWN, 61081);
/// A sandbox may bind no lower one.
const LOWEST_PORT: u16 = 1024;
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

/// What the commands of one task share.
#[derive(Debug, Clone)]
pub(crate) struct Egress {
    pub rules: Rules,
    pub upstream: Arc<Upstream>,
    pub traffic: SharedTraffic,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct SharedTraffic(Arc<Mutex<Traffic>>);

impl SharedTraffic {
    pub fn lock(&self) -> MutexGuard<'_, Traffic> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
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

    /// The allowed ports of the machine's loopback. Programs ask no proxy for those, so they are on the task's too.
    pub fn forwarded(&self) -> BTreeMap<SocketAddr, HostPattern> {
        let inside = |host: &HostPattern| {
            let port = host.port.filter(|port| *port >= LOWEST_PORT && host.is_loopback())?;
            Some((SocketAddr::new(host.address().unwrap_or(Ipv4Addr::LOCALHOST.into()), port), host.clone()))
        };
        self.rules.chosen.iter().filter_map(inside).filter(|(address, _)| address.ip() != OWN).collect()
    }

    /// Leads programs to the proxy, also past one that their own settings name.
    pub fn lead(&self, variables: &mut BTreeMap<String, String>) {
        // With no port to forward, such a name stands for the machine's loopback, to those who ask the proxy.
        let is_the_machines = |name: &str| {
            self.rules.chosen.iter().any(|host| {
                host.name().trim_matches(['[', ']']) == name && host.port.is_none_or(|port| port < LOWEST_PORT)
            })
        };
        let (own, machine) = (OWN.to_string(), rustix::system::uname().nodename().to_string_lossy().into_owned());
        let is_chosen = self.rules.chosen.iter().any(|host| host.name().eq_ignore_ascii_case(&machine));
        let has_all = !self.rules.chosen.iter().any(|host| host.is_loopback() && is_the_machines(host.name()));
        let direct: Vec<_> = ["localhost", "127.0.0.1", "::1", "0.0.0.0"]
            .into_iter()
            .filter(|name| !is_the_machines(name))
            .chain((!is_chosen).then_some(&*machine))
            .chain(has_all.then_some("127.0.0.0/8"))
            .chain([&*own])
            .collect();
        let (direct, proxy) = (direct.join(","), format!("http://{PROXY}"));
        variables.retain(|name, _| !["ALL_PROXY", "FTP_PROXY"].contains(&&*name.to_uppercase()));
        let proxies = "HTTP_PROXY HTTPS_PROXY http_proxy https_proxy PIP_PROXY CARGO_HTTP_PROXY npm_config_proxy \
                       npm_config_https_proxy YARN_HTTP_PROXY YARN_HTTPS_PROXY";
        variables.extend(proxies.split(' ').map(|name| (name.into(), proxy.clone())));
        variables.extend(["NO_PROXY", "no_proxy", "npm_config_noproxy"].map(|name| (name.into(), direct.clone())));

        // Java reads none of those. JAVA_TOOL_OPTIONS would reach all of it, and make each program print a line.
        let port = PROXY.port();
        let java = format!(
            "-Dhttp.proxyHost={OWN} -Dhttp.proxyPort={port} -Dhttps.proxyHost={OWN} -Dhttps.proxyPort={port} \
             -Daether.connector.http.useSystemProperties=true"
        );
        for name in ["MAVEN_OPTS", "GRADLE_OPTS", "SBT_OPTS"] {
            variables.entry(name.into()).and_modify(|own| *own += &format!(" {java}")).or_insert(java.clone());
        }
    }
}

/// What `setup` has reached so far, by the record in `homes`.
pub(crate) fn of_setup(homes: &Path, vigne: &str, setup: &str) -> Option<BTreeSet<HostPattern>> {
    Learned::read(homes, vigne, setup).map(|learned| learned.hosts)
}
