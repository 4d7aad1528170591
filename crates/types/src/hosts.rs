//! Hosts on a network, as settings and requests name them.

use std::{fmt, net::IpAddr, str::FromStr};

use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// A name or an address in its one spelling, or `*.` and a name for all below that. With no port, it stands for any.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostPattern {
    /// An IPv6 address is in brackets.
    name: String,
    pub port: Option<u16>,
}

impl HostPattern {
    /// Where a request for that URL goes.
    pub fn of_url(url: &Url) -> Option<Self> {
        let host: Self = url.host_str()?.parse().ok().filter(|host: &Self| !host.is_wildcard())?;
        Some(Self { port: Some(url.port_or_known_default()?), ..host })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The address, if it is not a name.
    pub fn address(&self) -> Option<IpAddr> {
        self.name.trim_matches(['[', ']']).parse().ok()
    }

    pub fn is_wildcard(&self) -> bool {
        self.name.starts_with('*')
    }

    pub fn is_loopback(&self) -> bool {
        self.name == "localhost" || self.address().is_some_and(|address| address.is_loopback())
    }

    pub fn covers(&self, other: &Self) -> bool {
        let is_named = self.name.strip_prefix('*').map_or(self.name == other.name, |end| other.name.ends_with(end));
        is_named && self.port.is_none_or(|port| other.port == Some(port))
    }

    /// As people would write it: a name with no port, if that is the web's.
    pub fn shortened(&self) -> Self {
        let is_plain = matches!(self.port, Some(80 | 443)) && self.address().is_none() && !self.is_loopback();
        Self { name: self.name.clone(), port: self.port.filter(|_| !is_plain) }
    }
}

impl FromStr for HostPattern {
    type Err = String;

    /// Of a URL, it takes the host and any port.
    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let rest = text.trim().split_once("://").map_or(text.trim(), |(_, rest)| rest);
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            // That would be a range of addresses.
            (text.contains("://") || path.parse::<u8>().is_err()).then_some(())?;
            let authority = authority.parse::<std::net::Ipv6Addr>().map_or(authority.into(), |it| format!("[{it}]"));
            let (name, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
                Some((name, port)) => (name, Some(port.parse().ok().filter(|port| *port > 0)?)),
                None => (&*authority, None),
            };
            let below = name.strip_prefix("*.").or(name.strip_prefix('.'));
            let is_plain = |label: &str| {
                !label.is_empty()
                    && !label.starts_with('-')
                    && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            };
            let name = match Host::parse(below.unwrap_or(name).trim_end_matches('.')).ok()? {
                Host::Domain(name) if name.len() > 253 || !name.split('.').all(is_plain) => return None,
                Host::Domain(name) if below.is_some() => format!("*.{name}"),
                _ if below.is_some() => return None,
                host => host.to_string(),
            };
            Some(Self { name, port })
        };
        parse().ok_or_else(|| {
            let shown = text.rsplit('@').next().unwrap_or_default();
            format!("{shown:?} is not a host; write it like example.com, *.example.com or 10.0.0.7:8080, with no login")
        })
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<HostPattern> for String {
    fn from(host: HostPattern) -> Self {
        host.to_string()
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.name, self.port.map(|port| format!(":{port}")).unwrap_or_default())
    }
}

/// The command that lets a vigne's tasks reach these hosts.
pub fn allow_command(vigne: &str, hosts: &[HostPattern]) -> String {
    let word = |host: &HostPattern| if host.name.starts_with('[') { format!(" '{host}'") } else { format!(" {host}") };
    format!("aoc add host{} --project {vigne}", hosts.iter().map(word).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(text: &str) -> HostPattern {
        text.parse().unwrap()
    }

    #[test]
    fn each_way_to_write_a_host_gives_one_spelling() {
        for (text, spelling) in [
            (" Example.COM. ", "example.com"),
            ("https://example.com/simple/", "example.com"),
            ("http://example.com:8080", "example.com:8080"),
            (".example.com", "*.example.com"),
            ("bücher.example", "xn--bcher-kva.example"),
            ("0x7f.1:80", "127.0.0.1:80"),
            ("2130706433", "127.0.0.1"),
            ("::1", "[::1]"),
            ("[0::1]:80", "[::1]:80"),
        ] {
            assert_eq!(host(text).to_string(), spelling);
        }
        for text in
            ["", "*", "a b", "a,b", "a;b", "$(a)", "-a", "a.*.b", "a:0", "a:b", "10.0.0.0/8", "me:pw@a", "*.10.0.0.1"]
        {
            let error = text.parse::<HostPattern>().unwrap_err();
            assert!(error.contains("write it like") && !error.contains("pw"), "{error}");
        }
    }

    #[test]
    fn a_pattern_covers_its_own_name_or_those_below_it() {
        let covers = |pattern: &str, other: &str| host(pattern).covers(&host(other));
        assert!(covers("a.org", "a.org:22") && covers("a.org:443", "A.org.:443") && covers("*.a.org", "x.y.a.org:1"));
        assert!(!covers("a.org:443", "a.org:22") && !covers("a.org", "x.a.org:1") && !covers("a.org", "a.org.x:1"));
        assert!(!covers("*.a.org", "xa.org:1") && !covers("*.a.org", "a.org:1"));
    }
}
