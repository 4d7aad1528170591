//! The package indexes that the machine's toolchains use.

use std::collections::BTreeSet;

use pinard_types::HostPattern;
use serde_json::Value;
use url::Url;

use crate::home::{Setting, Tool};

/// For each tool: its programs, and where it goes when nothing is set.
const DEFAULTS: [(Tool, &str, &str); 7] = [
    (Tool::Pip, "python3 python pip", "pypi.org files.pythonhosted.org"),
    (Tool::Uv, "uv", "pypi.org files.pythonhosted.org"),
    (Tool::Npm, "node npm bun", "registry.npmjs.org registry.yarnpkg.com"),
    (Tool::Cargo, "cargo", "index.crates.io static.crates.io"),
    (Tool::Go, "go", "proxy.golang.org storage.googleapis.com"),
    (Tool::Maven, "mvn java", "repo.maven.apache.org repo1.maven.org"),
    (Tool::Gradle, "gradle java", "repo.maven.apache.org plugins.gradle.org plugins-artifacts.gradle.org"),
];

/// An index that a setting names.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Index {
    pub tool: Tool,
    pub url: Url,
    /// The start of the names of its packages, as in npm's `@scope`.
    pub scope: String,
}

impl Index {
    pub fn shares_a_machine_with(&self, host: &HostPattern) -> bool {
        let own = HostPattern::of_url(&self.url);
        own.is_some_and(|own| own.name() == host.name() || (own.is_loopback() && host.is_loopback()))
    }

    /// A few that a package.json takes from it.
    pub fn packages(&self, manifest: &Value) -> Vec<String> {
        let parts = ["dependencies", "devDependencies"].into_iter().flat_map(|part| manifest[part].as_object());
        let is_plain = |name: &&String| {
            !name.contains("..") && name.chars().all(|c| c.is_ascii_alphanumeric() || "@/._-".contains(c))
        };
        let is_its_own = |name: &&String| self.tool == Tool::Npm && name.starts_with(&self.scope);
        parts.flat_map(|part| part.keys()).filter(is_plain).filter(is_its_own).take(3).cloned().collect()
    }
}

/// The indexes that the settings name, other than the tools' own.
pub(super) fn configured(settings: &[Setting]) -> BTreeSet<Index> {
    let of_setting = |setting: &Setting| {
        let scope = setting.key.strip_suffix(":registry").unwrap_or_default();
        Vec::from_iter(urls(setting).map(|url| Index { tool: setting.tool, url, scope: scope.into() }))
    };
    settings.iter().flat_map(of_setting).filter(|index| !is_a_default(&index.url)).collect()
}

/// The tools' own hosts, for each that is installed and not sent elsewhere.
pub(super) fn defaults(settings: &[Setting], is_installed: impl Fn(&str) -> bool) -> BTreeSet<HostPattern> {
    let mut names = vec![];
    for (tool, _, hosts) in DEFAULTS.into_iter().filter(|(_, programs, _)| programs.split(' ').any(&is_installed)) {
        let own = || settings.iter().filter(|setting| setting.tool == tool);
        let is_named = own().flat_map(urls).any(|url| hosts.split(' ').any(|host| url.host_str() == Some(host)));
        // With only Java installed, one of the two may be all that is used.
        let is_maven_elsewhere = settings.iter().any(|it| it.tool == Tool::Maven && replaces_the_default(it));
        let is_unused = tool == Tool::Gradle && is_maven_elsewhere && !is_installed("gradle");
        names.extend(hosts.split(' ').filter(|_| (is_named || !own().any(replaces_the_default)) && !is_unused));
        let has_own_sums = own().any(|it| it.key == "GOSUMDB" && it.value != "sum.golang.org");
        names.extend((tool == Tool::Go && !has_own_sums).then_some("sum.golang.org"));
    }
    names.into_iter().flat_map(|name| format!("{name}:443").parse()).collect()
}

/// The proxy that a tool is set to use, if one is, and the hosts that go past it.
pub(super) fn proxy(settings: &[Setting]) -> Option<(&str, &str)> {
    let is_a_proxy =
        |it: &&Setting| matches!(&*it.key, "proxy" | "https-proxy" | "http.proxy") && it.value.contains(':');
    let direct = settings.iter().find(|it| it.key == "noproxy").map_or("", |setting| &setting.value);
    settings.iter().find(is_a_proxy).map(|setting| (&*setting.value, direct))
}

fn replaces_the_default(Setting { key, value, is_locked, .. }: &Setting) -> bool {
    let keys = "index-url no-index registry mirror source.crates-io.replace-with GOPROXY PIP_INDEX_URL PIP_NO_INDEX \
                UV_DEFAULT_INDEX UV_INDEX_URL NPM_CONFIG_REGISTRY";
    let is_off = ["", "0", "no", "false"].contains(&&*value.trim().to_lowercase());
    !is_locked && !is_off && keys.split(' ').any(|listed| listed.eq_ignore_ascii_case(key))
}

fn urls(Setting { key, value, .. }: &Setting) -> impl Iterator<Item = Url> {
    let is_a_proxy = key.ends_with("proxy");
    let words = value.split(|c: char| c.is_whitespace() || ",|".contains(c)).filter(move |_| !is_a_proxy);
    // As in `sparse+https://` and uv's `name=https://`.
    words.filter_map(|word| Url::parse(&word[word.find("https://").or(word.find("http://"))?..]).ok())
}

fn is_a_default(url: &Url) -> bool {
    let mut hosts = DEFAULTS.iter().flat_map(|(.., hosts)| hosts.split(' '));
    url.scheme() == "https"
        && url.port().is_none()
        && hosts.any(|host| url.host_str() == Some(host) && !host.starts_with("storage."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(programs: &str, settings: &[(Tool, &str, &str)]) -> String {
        let setting = |&(tool, key, value): &(Tool, &str, &str)| Setting {
            tool,
            key: key.into(),
            value: value.into(),
            is_locked: value.contains('@'),
        };
        let settings: Vec<_> = settings.iter().map(setting).collect();
        let own = configured(&settings).into_iter().filter_map(|index| HostPattern::of_url(&index.url));
        let all = own.chain(defaults(&settings, |name| programs.split(' ').any(|it| it == name)));
        all.map(|host| host.shortened().to_string()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_mirror_takes_the_place_of_the_public_index_and_a_further_index_stands_beside_it() {
        assert_eq!(hosts("", &[]), "");
        let unset = [(Tool::Pip, "PIP_INDEX_URL", ""), (Tool::Pip, "no-index", "False")];
        assert_eq!(hosts("pip", &unset), "files.pythonhosted.org pypi.org");
        assert_eq!(hosts("cargo", &[]), "index.crates.io static.crates.io");
        assert_eq!(hosts("pip", &[(Tool::Pip, "index-url", "https://a.test:8443/simple")]), "a.test:8443");
        let public = "a.test files.pythonhosted.org pypi.org";
        assert_eq!(hosts("pip", &[(Tool::Pip, "extra-index-url", "https://a.test/")]), public);
        assert_eq!(hosts("pip", &[(Tool::Pip, "index-url", "https://me:word@a.test/")]), public);
        assert_eq!(
            hosts("npm", &[(Tool::Npm, "registry", "http://a.test/"), (Tool::Npm, "proxy", "http://b.test")]),
            "a.test"
        );
        let cargo = [
            (Tool::Cargo, "source.crates-io.replace-with", "a"),
            (Tool::Cargo, "source.a.registry", "sparse+https://a.test/"),
        ];
        assert_eq!(hosts("cargo", &cargo), "a.test");
        assert_eq!(
            hosts("go", &[(Tool::Go, "GOPROXY", "https://a.test|https://b.test,direct")]),
            "a.test b.test sum.golang.org"
        );
        assert_eq!(hosts("mvn java", &[(Tool::Maven, "mirror", "https://a.test/maven")]), "a.test");
    }
}
