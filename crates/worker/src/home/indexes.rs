//! Which package indexes this machine is set to use, and which certificates it trusts for them.
//!
//! Only the keys listed here are taken, so one that holds a token stays behind whatever its name.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use toml::{Table, Value};

use super::logins::{has_login, without_logins};
use crate::settings::User;

/// A `*` stands for any text.
const VARIABLES: &str = "PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_NO_INDEX PIP_FIND_LINKS PIP_TRUSTED_HOST PIP_TIMEOUT
    PIP_DEFAULT_TIMEOUT UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_INDEX_STRATEGY
    UV_INSECURE_HOST UV_NATIVE_TLS UV_SYSTEM_CERTS NPM_CONFIG_REGISTRY NPM_CONFIG_CAFILE NPM_CONFIG_STRICT_SSL
    YARN_REGISTRY YARN_NPM_REGISTRY_SERVER COREPACK_NPM_REGISTRY CARGO_REGISTRY_DEFAULT CARGO_REGISTRIES_*_INDEX";
/// These are variables, and also the keys of `go env -w`.
const GO: &str = "GOPROXY GONOPROXY GOPRIVATE GOSUMDB GONOSUMDB GOINSECURE";
const PIP: &str = "index-url extra-index-url no-index find-links trusted-host cert proxy timeout default-timeout";
const NPM: &str = "registry @*:registry cafile ca ca[] strict-ssl proxy https-proxy noproxy";
const UV: &str = "index-url extra-index-url no-index find-links index-strategy native-tls system-certs
    allow-insecure-host index.name index.url index.default index.explicit index.format pip.index-url
    pip.extra-index-url pip.no-index pip.find-links";
const CARGO: &str = "source.*.replace-with source.*.registry source.*.local-registry source.*.directory source.*.git
    source.*.branch source.*.tag source.*.rev registries.*.index registries.*.protocol registry.default http.cainfo
    http.proxy http.check-revoke http.multiplexing http.timeout";
/// Cargo takes these from the folder above its home.
const CARGO_PATHS: &str = "source.*.local-registry source.*.directory http.cainfo";

/// The machine's settings as a task gets them: without any login.
#[derive(Debug, Default)]
pub(super) struct Indexes {
    /// Texts by their names in the private home.
    pub files: BTreeMap<String, String>,
    pub variables: BTreeMap<String, String>,
    /// What npm's settings for all users say, in whole lines.
    pub global_npmrc: String,
    /// The certificates and the folders of packages that the settings name.
    pub shown: Vec<PathBuf>,
    /// The system's files of settings that hold a login.
    pub hidden: Vec<PathBuf>,
}

impl Indexes {
    /// `system` has the machine's own pip.conf, uv.toml and npmrc files, the weakest first.
    pub fn of(user: &User, system: &[PathBuf], is_sandboxed: bool) -> Self {
        let mut reader = Reader { home: user.home(), found: Self::default() };
        let named = |name: &str| {
            let found = user.variables.iter().find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_empty());
            found.map(|(_, value)| PathBuf::from(value))
        };
        let in_home = |name: &str| user.home().map(|home| home.join(name));
        let in_config = |name: &str| Some(named("XDG_CONFIG_HOME").or(in_home(".config"))?.join(name));
        let of_system = |name: &str| system.iter().filter(|file| file.ends_with(name)).cloned().collect::<Vec<_>>();

        for (name, value) in &user.variables {
            if is_listed(VARIABLES, &name.to_uppercase()) || is_listed(GO, name) {
                let value = reader.clean(name, value);
                reader.found.variables.extend(value.map(|value| (name.clone(), value)));
            }
        }
        // With no sandbox, pip and uv read the system's files themselves.
        let if_sandboxed = |name: &str| if is_sandboxed { of_system(name) } else { vec![] };
        let own = [in_home(".pip/pip.conf"), in_config("pip/pip.conf"), named("PIP_CONFIG_FILE")];
        reader.pip(if_sandboxed("pip.conf").into_iter().chain(own.into_iter().flatten()));
        let uv = if_sandboxed("uv.toml").into_iter().chain(in_config("uv/uv.toml")).chain(named("UV_CONFIG_FILE"));
        reader.toml(".config/uv/uv.toml", UV, uv);
        let cargo = named("CARGO_HOME").or(in_home(".cargo"));
        reader.toml(
            ".cargo/config.toml",
            CARGO,
            cargo.iter().flat_map(|it| [it.join("config.toml"), it.join("config")]),
        );
        let own = [
            (".npmrc", NPM, named("NPM_CONFIG_USERCONFIG").or(in_home(".npmrc"))),
            (".config/go/env", GO, in_config("go/env")),
        ];
        for (name, keys, file) in own {
            let text = reader.lines(keys, &file.map(read).unwrap_or_default());
            reader.add_file(name, text);
        }

        for file in of_system("npmrc") {
            let text = read(&file);
            let listed = reader.lines(NPM, &text);
            reader.found.global_npmrc += &if is_sandboxed && has_login(&text) { listed } else { text + "\n" };
        }
        let text = reader.lines(NPM, &named("NPM_CONFIG_GLOBALCONFIG").map(read).unwrap_or_default());
        reader.found.global_npmrc += &text;
        reader.found.hidden = system.iter().filter(|file| has_login(&read(file))).cloned().collect();
        reader.found
    }
}

struct Reader<'a> {
    home: Option<&'a Path>,
    found: Indexes,
}

impl Reader<'_> {
    fn add_file(&mut self, name: &str, text: String) {
        if !text.is_empty() {
            self.found.files.insert(name.into(), text);
        }
    }

    /// The value as a task may see it. What it names on this machine is shown.
    fn clean(&mut self, key: &str, value: &str) -> Option<String> {
        // Without its login, it would only take the place of the proxy variables, which have theirs.
        if key.ends_with("proxy") && value.contains('@') {
            return None;
        }
        let value = match value.strip_prefix("~/").zip(self.home) {
            Some((rest, home)) => home.join(rest).display().to_string(),
            None => without_logins(value),
        };
        let words = value.split_whitespace().chain([value.as_str()]);
        let paths = words.map(|word| Path::new(word.split_once("file://").map_or(word, |(_, path)| path)));
        for path in paths.filter(|path| path.is_absolute()).filter_map(|path| Some((path, path.canonicalize().ok()?))) {
            let holds_the_home =
                self.home.and_then(|home| home.canonicalize().ok()).is_some_and(|it| it.starts_with(&path.1));
            if !holds_the_home && !read(&path.1).contains("PRIVATE KEY") {
                self.found.shown.push(path.0.to_owned());
            }
        }
        Some(value)
    }

    /// The listed `key=value` lines.
    fn lines(&mut self, keys: &str, text: &str) -> String {
        let entries =
            text.lines().filter_map(|line| line.split_once('=')).map(|(key, value)| (key.trim(), value.trim()));
        let kept = entries.filter(|(key, _)| is_listed(keys, key)).filter_map(|(key, value)| {
            // A certificate's own text needs its quotes, and a comment may be about anything.
            if key.starts_with("ca") && key != "cafile" {
                return Some(format!("{key}={value}\n"));
            }
            let value = value.split([';', '#']).next()?.trim().trim_matches(['"', '\'']);
            Some(format!("{key}={}\n", self.clean(key, value)?))
        });
        kept.collect()
    }

    /// pip's files have sections, and values that go on in indented lines.
    fn pip(&mut self, files: impl Iterator<Item = PathBuf>) {
        let mut sections = BTreeMap::<String, BTreeMap<String, String>>::new();
        for text in files.map(read) {
            let (mut section, mut last) = (String::new(), None::<(String, usize)>);
            for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with(['#', ';'])) {
                let (indent, line) = (line.len() - line.trim_start().len(), line.trim());
                let entries = sections.entry(section.clone()).or_default();
                if let Some((key, _)) = last.as_ref().filter(|(_, of_key)| indent > *of_key) {
                    entries.entry(key.clone()).or_default().extend(["\n    ", line]);
                } else if line.starts_with('[') {
                    (section, last) = (line.into(), None);
                } else if let Some((key, value)) = line.split_once(['=', ':']) {
                    let key = key.trim().trim_start_matches("--").to_lowercase().replace('_', "-");
                    entries.insert(key.clone(), value.trim().into());
                    last = Some((key, indent));
                }
            }
        }
        let mut text = String::new();
        for (section, entries) in sections.iter().filter(|(section, _)| !section.is_empty()) {
            let listed = entries.iter().filter(|(key, _)| is_listed(PIP, key));
            let lines: String =
                listed.filter_map(|(key, value)| Some(format!("{key} = {}\n", self.clean(key, value)?))).collect();
            if !lines.is_empty() {
                text.extend([section, "\n", &lines]);
            }
        }
        // The weakest of a user's files, so that one from `home_files` stands.
        self.add_file(".pip/pip.conf", text);
    }

    fn toml(&mut self, name: &str, keys: &str, files: impl Iterator<Item = PathBuf>) {
        let mut kept = Table::new();
        for file in files {
            let (table, base) = (read(&file).parse::<Table>().unwrap_or_default(), file.ancestors().nth(2));
            if let Some(Value::Table(table)) = self.listed(keys, "", Value::Table(table), base.unwrap_or(&file)) {
                kept.extend(table);
            }
        }
        self.add_file(name, kept.to_string());
    }

    /// What is listed of the value that has this dotted key.
    fn listed(&mut self, keys: &str, key: &str, value: Value, base: &Path) -> Option<Value> {
        match value {
            Value::Table(table) => {
                let kept = table.into_iter().filter_map(|(name, value)| {
                    let value = self.listed(keys, format!("{key}.{name}").trim_start_matches('.'), value, base)?;
                    Some((name, value))
                });
                Some(kept.collect::<Table>()).filter(|table| !table.is_empty()).map(Value::Table)
            }
            Value::Array(items) => {
                let kept = items.into_iter().filter_map(|item| self.listed(keys, key, item, base));
                Some(kept.collect::<Vec<_>>()).filter(|items| !items.is_empty()).map(Value::Array)
            }
            _ if !is_listed(keys, key) => None,
            Value::String(path) if is_listed(CARGO_PATHS, key) => {
                self.clean(key, base.join(path).to_str()?).map(Value::String)
            }
            Value::String(text) => self.clean(key, &text).map(Value::String),
            other => Some(other),
        }
    }
}

fn is_listed(list: &str, key: &str) -> bool {
    list.split_whitespace().any(|entry| match entry.split_once('*') {
        Some((start, end)) => key.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => entry == key,
    })
}

/// Empty if there is no such file: most machines have few of them.
fn read(file: impl AsRef<Path>) -> String {
    let bytes = Some(file).filter(|file| file.as_ref().is_file()).and_then(|file| fs::read(file).ok());
    String::from_utf8_lossy(&bytes.unwrap_or_default()).trim_start_matches('\u{feff}').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indexes_and_certificates_are_taken_and_no_login() {
        let root = tempfile::tempdir().unwrap();
        let path = |name: &str| root.path().join(name);
        for (name, text) in [
            ("etc/pip.conf", "[global]\nindex-url = https://me:SECRET@old/simple\ntimeout = 9\n"),
            ("etc/npmrc", "fund=false\nstrict-ssl=true\n_auth=SECRET\n"),
            ("node/npmrc", "nodedir=/usr"),
            ("home/ca.pem", "certificate"),
            ("home/both.pem", "certificate and PRIVATE KEY"),
            (
                "home/.config/pip/pip.conf",
                "[global]\r\nindex_url: https://pypi/simple\r\nclient-cert = /SECRET\r\ncert = ~/ca.pem\r\n\
                 proxy = me:SECRET@proxy\r\n[install]\r\nextra-index-url =\r\n  https://SECRET@a\r\n  https://b\r\n",
            ),
            (
                "home/.npmrc",
                "registry=\"https://npm/\" ; SECRET\n@us:registry=https://us/\n//us/:_authToken=SECRET\ncafile=~/both.pem",
            ),
            (
                "home/.cargo/config.toml",
                "registry.token = 'SECRET'\nenv.KEY = 'SECRET'\nsource.crates-io.replace-with = 'ours'\n\
                 registries.ours = {index = 'sparse+https://me:SECRET@crates/', token = 'SECRET'}\nhttp.cainfo = 'ca.pem'",
            ),
            (
                "home/.config/uv/uv.toml",
                "password = 'SECRET'\n[[index]]\nurl = 'https://me:SECRET@uv/'\ndefault = true",
            ),
            ("home/.config/go/env", "GOPROXY=https://me:SECRET@go,direct\nGOAUTH=SECRET"),
        ] {
            fs::create_dir_all(path(name).parent().unwrap()).unwrap();
            fs::write(path(name), text).unwrap();
        }
        let home = path("home").display().to_string();
        let variables = [
            ("HOME", home.as_str()),
            ("PIP_FIND_LINKS", &home),
            ("npm_config_registry", "https://me:SECRET@npm/"),
            ("CARGO_REGISTRIES_OURS_TOKEN", "SECRET"),
            ("UV_INDEX_OURS_PASSWORD", "SECRET"),
        ];
        let user = User { variables: variables.map(|(name, value)| (name.into(), value.into())).into() };
        let found = Indexes::of(&user, &["etc/pip.conf", "etc/npmrc", "node/npmrc"].map(path), true);

        assert!(!format!("{found:?}").contains("SECRET"), "{found:#?}");
        let file = |name: &str| found.files[name].replace(&home, "~");
        assert_eq!(
            file(".pip/pip.conf"),
            "[global]\ncert = ~/ca.pem\nindex-url = https://pypi/simple\ntimeout = 9\n\
             [install]\nextra-index-url = \n    https://a\n    https://b\n"
        );
        assert_eq!(file(".npmrc"), "registry=https://npm/\n@us:registry=https://us/\ncafile=~/both.pem\n");
        let cargo = "http.cainfo = '~/ca.pem'\nregistries.ours.index = 'sparse+https://crates/'\nsource.crates-io.replace-with = 'ours'";
        assert_eq!(file(".cargo/config.toml").parse::<Table>().unwrap(), cargo.parse::<Table>().unwrap());
        assert_eq!(file(".config/uv/uv.toml"), "[[index]]\ndefault = true\nurl = \"https://uv/\"\n");
        assert_eq!(file(".config/go/env"), "GOPROXY=https://go,direct\n");
        assert_eq!(found.variables["npm_config_registry"], "https://npm/");
        assert_eq!(found.global_npmrc, "strict-ssl=true\nnodedir=/usr\n");
        assert!(!found.shown.is_empty() && found.shown.iter().all(|it| *it == path("home/ca.pem")), "{found:?}");
        assert_eq!(found.hidden, ["etc/pip.conf", "etc/npmrc"].map(path));
    }
}
