//! Which hosts may be reached, and at which addresses.

use std::net::{IpAddr, Ipv4Addr};

use pinard_types::HostPattern;

/// Where an address leads, from the least sensitive to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    Public,
    Private,
    /// This machine, or its link, where clouds keep their credentials.
    Local,
}

/// What a task may reach.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Rules {
    /// What the operator has chosen, in the settings or as a package index. It may have any address.
    pub chosen: Vec<HostPattern>,
    /// Where an index sends downloads. Whoever publishes a package may have named one, so none may be this machine.
    pub downloads: Vec<HostPattern>,
    /// These have to have public addresses.
    pub learned: Vec<HostPattern>,
    pub allows_any_public: bool,
}

impl Rules {
    /// The most that the host's addresses may be; none if it is not allowed at all.
    pub(crate) fn scope_for(&self, host: &HostPattern) -> Option<Scope> {
        // Anyone may be able to add a name below a wildcard.
        let scope = |rule: &HostPattern| if rule.is_wildcard() { Scope::Private } else { Scope::Local };
        let is_learned = self.allows_any_public || self.learned.iter().any(|rule| rule.covers(host));
        let chosen = self.chosen.iter().filter(|rule| rule.covers(host)).map(scope).max();
        let download = self.downloads.iter().any(|rule| rule.covers(host)).then_some(Scope::Private);
        chosen.or(download).or(is_learned.then_some(Scope::Public))
    }
}

impl Scope {
    pub(crate) fn of(address: IpAddr) -> Self {
        let address = match address.to_canonical() {
            IpAddr::V4(address) => return Self::of_v4(address),
            IpAddr::V6(address) => address,
        };
        let embedded = |high: u16, low: u16| Self::of_v4((u32::from(high) << 16 | u32::from(low)).into());
        match address.segments() {
            // NAT64 and 6to4.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
            [0x2000..=0x3fff, ..] => Self::Public,
            // Amazon's metadata.
            [0xfd00, 0xec2, ..] => Self::Local,
            [0xfc00..=0xfdff, ..] => Self::Private,
            _ => Self::Local,
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            // The last two are Azure's and Alibaba's metadata.
            [0 | 127 | 224.., ..] | [169, 254, ..] | [192, 0, 0, _] | [168, 63, 129, 16] | [100, 100, 100, 200] => {
                Self::Local
            }
            [10, ..] | [172, 16..32, ..] | [192, 168, ..] | [100, 64..128, ..] | [198, 18..20, ..] => Self::Private,
            _ => Self::Public,
        }
    }

    /// For a name that only another proxy can resolve.
    pub(crate) fn of_name(name: &str) -> Self {
        match name.rsplit_once('.') {
            None | Some((_, "localhost" | "localdomain" | "local" | "internal" | "lan" | "home" | "corp" | "arpa")) => {
                Self::Local
            }
            Some(_) => Self::Public,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_judged_by_where_it_leads_in_any_form() {
        let scopes = [
            (Scope::Public, "1.1.1.1 172.32.0.1 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101"),
            (Scope::Private, "10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1 2002:a00:1::"),
            (Scope::Local, "127.0.0.9 0.0.0.0 169.254.169.254 224.0.0.1 ::1 :: fe80::1 ::ffff:127.0.0.1 ::127.0.0.1"),
            (Scope::Local, "64:ff9b::a9fe:a9fe fd00:ec2::254 168.63.129.16"),
        ];
        for (scope, addresses) in scopes {
            addresses
                .split(' ')
                .for_each(|address| assert_eq!(Scope::of(address.parse().unwrap()), scope, "{address}"));
        }
        assert_eq!(
            ["a.org", "metadata", "metadata.google.internal"].map(Scope::of_name),
            [Scope::Public, Scope::Local, Scope::Local]
        );
    }

    #[test]
    fn only_a_host_that_the_operator_named_may_be_anywhere() {
        let hosts = |text: &str| text.split(' ').map(|host| host.parse().unwrap()).collect();
        let (chosen, downloads, learned) = (hosts("a.org *.b.org"), hosts("e.org:443"), hosts("c.org:443"));
        let rules = Rules { chosen, downloads, learned, allows_any_public: false };
        assert_eq!(rules.scope_for(&"e.org:443".parse().unwrap()), Some(Scope::Private));
        let scopes =
            ["a.org:1", "x.b.org:1", "c.org:443", "c.org:22"].map(|host| rules.scope_for(&host.parse().unwrap()));
        assert_eq!(scopes, [Some(Scope::Local), Some(Scope::Private), Some(Scope::Public), None]);
        let open = Rules { allows_any_public: true, ..rules };
        assert_eq!(open.scope_for(&"d.org:1".parse().unwrap()), Some(Scope::Public));
    }
}
