//! A task's way out of its own network: the proxy's rules and addresses, and how programs are led to it.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
};

use parking_lot::Mutex;
use pinard_proxy::{Rules, Traffic, Upstream};
use pinard_types::HostPattern;

/// An address and ports that no test server is likely to want.
const OWN: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 254));
pub(crate) const PROXY: SocketAddr = SocketAddr::new(OWN, 61080);
/// Where an ACP agent finds its model, in a network of its own.
pub const RELAY: SocketAddr = SocketAddr::new(OWN, 61081);
/// A sandbox may bind no lower one.
const LOWEST_PORT: u16 = 1024;

/// What the commands of one task share.
#[derive(Debug, Clone)]
pub(crate) struct Egress {
    pub rules: Rules,
    pub upstream: Arc<Upstream>,
    pub traffic: SharedTraffic,
}

pub(crate) type SharedTraffic = Arc<Mutex<Traffic>>;

impl Egress {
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
