//! Which package indexes this machine is set to use, and which certificates it trusts for them.
//!
//! Only the keys listed here are taken, so one that holds a token stays behind whatever its name.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use pinard_sandbox::{has_login, without_logins};
use toml::{Table, Value};

use super::{
    Logins,
    access::{Locked, Passed, Token, in_variable, npm_login_for, settle_cargo, settle_uv},
};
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
pub(crate) struct Indexes {
    /// Texts by their names in the private home.
    pub files: BTreeMap<String, String>,
    pub variables: BTreeMap<String, String>,
    /// What npm's settings for all users say, in whole lines.
    pub global_npmrc: String,
    /// The certificates and the folders of packages that the settings name.
    pub shown: Vec<PathBuf>,
    /// The system's files of settings that hold a login.
    pub hidden: Vec<PathBuf>,
    /// Every value that was read, logins and all.
    pub settings: Vec<Setting>,
    /// No task gets these.
    pub logins: Logins,
}

/// A package manager.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tool {
    Pip,
    Uv,
    Npm,
    Cargo,
    Go,
    Maven,
    Gradle,
}

/// One value of the machine's settings.
#[derive(Debug, Clone)]
pub(crate) struct Setting {
    pub tool: Tool,
    pub key: String,
    pub value: String,
    /// It needs a login that a task does not have, and so is not passed on.
    pub is_locked: bool,
}

impl Indexes {
    /// `system` has the machine's own pip.conf, uv.toml, npmrc and go.env files, the weakest first.
    pub(super) fn of(user: &User, system: &[PathBuf], is_sandboxed: bool, passed: &Passed) -> Self {
        let mut reader = Reader { home: user.home(), passed, tool: Tool::Pip, found: Self::default() };
        let named = |name: &str| {
            let found = user.variables.iter().find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_empty());
            found.map(|(_, value)| PathBuf::from(value))
        };
        let in_home = |name: &str| user.home().map(|home| home.join(name));
        let in_config = |name: &str| Some(named("XDG_CONFIG_HOME").or(in_home(".config"))?.join(name));
        let of_system = |name: &str| system.iter().filter(|file| file.ends_with(name)).cloned().collect::<Vec<_>>();
        let stays_behind = |name: &str| user.variables.contains_key(name) && !passed.has_variable(name);

        let npmrc = named("NPM_CONFIG_USERCONFIG").or(in_home(".npmrc")).map(read).unwrap_or_default();
        let of_npm = Locked::by_npmrc(if passed.has_home_file(".npmrc") { "" } else { &npmrc }, passed);
        let netrc = named("NETRC").or(in_home(".netrc")).map(read).unwrap_or_default();
        let of_netrc = Locked::by_netrc(if passed.has_home_file(".netrc") { "" } else { &netrc });
        let of_cargo = Locked::default();
        reader.found.logins = Logins::of(&npmrc, &netrc, &user.variables);

        for (name, value) in &user.variables {
            let upper = name.to_uppercase();
            if is_listed(VARIABLES, &upper) || is_listed(GO, name) {
                let locked;
                (reader.tool, locked) = match upper.split('_').next() {
                    Some("NPM" | "YARN" | "COREPACK") => (Tool::Npm, &of_npm),
                    Some("CARGO") => (Tool::Cargo, &of_cargo),
                    Some("PIP") => (Tool::Pip, &of_netrc),
                    Some("UV") => (Tool::Uv, &of_netrc),
                    _ => (Tool::Go, &of_netrc),
                };
                let value = reader.clean(name, value, Some(locked));
                reader.found.variables.extend(value.map(|value| (name.clone(), value)));
            }
        }
        // With no sandbox, or where a file is passed in, pip and uv read the system's files themselves.
        let to_copy = |name: &str| {
            of_system(name).into_iter().filter(|file| is_sandboxed && !passed.shows(file)).map(|file| (file, None))
        };
        let own = |file: Option<PathBuf>| Some((file?, Some(&of_netrc)));
        let pip = [in_home(".pip/pip.conf"), in_config("pip/pip.conf"), named("PIP_CONFIG_FILE")];
        reader.tool = Tool::Pip;
        reader.pip(to_copy("pip.conf").chain(pip.into_iter().filter_map(own)));

        let uv = [in_config("uv/uv.toml"), named("UV_CONFIG_FILE")];
        reader.tool = Tool::Uv;
        let mut uv = reader.toml(UV, to_copy("uv.toml").chain(uv.into_iter().filter_map(own)));
        settle_uv(&mut uv, stays_behind);
        reader.add_file(".config/uv/uv.toml", uv.to_string());

        let cargo_home = named("CARGO_HOME").or(in_home(".cargo"));
        let of_cargo_home = |name: &str| {
            cargo_home.iter().flat_map(|it| [it.join(format!("{name}.toml")), it.join(name)]).collect::<Vec<_>>()
        };
        reader.tool = Tool::Cargo;
        let mut cargo = reader.toml(CARGO, of_cargo_home("config").into_iter().map(|file| (file, Some(&of_cargo))));
        let has_token = |file: &str, name: &str| {
            let tables = of_cargo_home(file).into_iter().filter_map(|file| read(file).parse::<Table>().ok());
            let mut entries = tables.filter_map(|table| table.get("registries")?.get(name).cloned());
            entries.any(|entry| entry.get("token").or(entry.get("credential-provider")).is_some())
        };
        let variable = |name: &str, key: &str| format!("CARGO_REGISTRIES_{}_{key}", in_variable(name));
        let has_credentials =
            [".cargo/credentials.toml", ".cargo/credentials"].iter().any(|it| passed.has_home_file(it));
        let token = |name: &str| {
            let (variable, is_stored) = (variable(name, "TOKEN"), has_token("credentials", name));
            if passed.has_variable(&variable) || (is_stored && has_credentials) {
                Token::Passed
            } else if is_stored || has_token("config", name) || stays_behind(&variable) {
                Token::Missing
            } else {
                Token::NotNeeded
            }
        };
        let is_set =
            |variable: String| reader.found.variables.contains_key(&variable) || passed.has_variable(&variable);
        settle_cargo(&mut cargo, token, |name| is_set(variable(name, "INDEX")));
        reader.add_file(".cargo/config.toml", cargo.to_string());
        if cargo.get("source").and_then(|sources| sources.get("crates-io")).is_none() {
            reader.found.settings.retain(|setting| setting.key != "source.crates-io.replace-with");
        }

        let go = in_config("go/env").map(read).unwrap_or_default();
        for (tool, name, keys, text, locked) in
            [(Tool::Go, ".config/go/env", GO, &go, &of_netrc), (Tool::Npm, ".npmrc", NPM, &npmrc, &of_npm)]
        {
            reader.tool = tool;
            let text = reader.lines(keys, text, Some(locked));
            reader.add_file(name, text);
        }

        // Go finds this one itself, and heeds it last.
        if !reader.found.settings.iter().any(|setting| setting.key == "GOPROXY") {
            reader.tool = Tool::Go;
            of_system("go.env").iter().for_each(|file| _ = reader.lines(GO, &read(file), None));
        }

        reader.tool = Tool::Npm;
        let is_hidden = |file: &PathBuf| has_login(&read(file)) && !passed.shows(file);
        for file in of_system("npmrc") {
            let text = read(&file);
            let listed = reader.lines(NPM, &text, None);
            reader.found.global_npmrc += &if is_sandboxed && is_hidden(&file) { listed } else { text + "\n" };
        }
        let text = named("NPM_CONFIG_GLOBALCONFIG").map(read).unwrap_or_default();
        let text = reader.lines(NPM, &text, Some(&Locked::by_npmrc(&text, passed)));
        reader.found.global_npmrc += &text;
        reader.found.hidden = system.iter().filter(|file| is_hidden(file)).cloned().collect();
        reader.found
    }
}

struct Reader<'a> {
    home: Option<&'a Path>,
    passed: &'a Passed,
    /// Whose settings are being read.
    tool: Tool,
    found: Indexes,
}

impl Reader<'_> {
    fn add_file(&mut self, name: &str, text: String) {
        if !text.is_empty() {
            self.found.files.insert(name.into(), text);
        }
    }

    /// The value as a task may see it. What it names on this machine is shown.
    ///
    /// With `locked`, an index that needs a login is left out. The system's settings have none: they hold for every
    /// task, and a public index in their place could serve a stranger's package under a private name.
    fn clean(&mut self, key: &str, value: &str, locked: Option<&Locked>) -> Option<String> {
        let is_locked = |word: &str| locked.is_some_and(|locked| locked.covers(word));
        self.found.settings.push(Setting {
            tool: self.tool,
            key: key.into(),
            value: value.into(),
            is_locked: is_locked(value),
        });
        // Without its login, it would only take the place of the proxy variables, which have theirs.
        if key.ends_with("proxy") && value.contains('@') {
            return None;
        }
        let open: Vec<_> = value.split_whitespace().filter(|word| !is_locked(word)).collect();
        let value = if is_locked(value) { &Some(open.join(" ")).filter(|it| !it.is_empty())? } else { value };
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
    fn lines(&mut self, keys: &str, text: &str, locked: Option<&Locked>) -> String {
        let entries =
            text.lines().filter_map(|line| line.split_once('=')).map(|(key, value)| (key.trim(), value.trim()));
        let kept = entries.filter_map(|(key, value)| {
            if npm_login_for(key).is_some() && self.passed.fills(value) {
                return Some(format!("{key}={value}\n"));
            }
            if !is_listed(keys, key) {
                return None;
            }
            // A certificate's own text needs its quotes, and a comment may be about anything.
            if key.starts_with("ca") && key != "cafile" {
                return Some(format!("{key}={value}\n"));
            }
            let value = value.split([';', '#']).next()?.trim().trim_matches(['"', '\'']);
            Some(format!("{key}={}\n", self.clean(key, value, locked)?))
        });
        kept.collect()
    }

    /// pip's files have sections, and values that go on in indented lines.
    fn pip<'l>(&mut self, files: impl Iterator<Item = (PathBuf, Option<&'l Locked>)>) {
        let mut kept = BTreeMap::<String, BTreeMap<String, String>>::new();
        for (file, locked) in files {
            let (text, mut sections) = (read(file), BTreeMap::<String, BTreeMap<String, String>>::new());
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
            for (section, entries) in sections.into_iter().filter(|(section, _)| !section.is_empty()) {
                for (key, value) in entries.into_iter().filter(|(key, _)| is_listed(PIP, key)) {
                    let Some(value) = self.clean(&key, &value, locked) else { continue };
                    kept.entry(section.clone()).or_default().insert(key, value);
                }
            }
        }
        let mut text = String::new();
        for (section, entries) in kept {
            text.extend([section, "\n".into()]);
            text.extend(entries.iter().map(|(key, value)| format!("{key} = {value}\n")));
        }
        // The weakest of a user's files, so that one from `home_files` stands.
        self.add_file(".pip/pip.conf", text);
    }

    fn toml<'l>(&mut self, keys: &str, files: impl Iterator<Item = (PathBuf, Option<&'l Locked>)>) -> Table {
        let mut kept = Table::new();
        for (file, locked) in files {
            let (table, base) = (read(&file).parse::<Table>().unwrap_or_default(), file.ancestors().nth(2));
            if let Some(Value::Table(table)) = self.listed(keys, "", Value::Table(table), base.unwrap_or(&file), locked)
            {
                kept.extend(table);
            }
        }
        kept
    }

    /// What is listed of the value that has this dotted key.
    fn listed(&mut self, keys: &str, key: &str, value: Value, base: &Path, locked: Option<&Locked>) -> Option<Value> {
        match value {
            Value::Table(table) => {
                let kept = table.into_iter().filter_map(|(name, value)| {
                    let value =
                        self.listed(keys, format!("{key}.{name}").trim_start_matches('.'), value, base, locked)?;
                    Some((name, value))
                });
                Some(kept.collect::<Table>()).filter(|table| !table.is_empty()).map(Value::Table)
            }
            Value::Array(items) => {
                let kept = items.into_iter().filter_map(|item| self.listed(keys, key, item, base, locked));
                Some(kept.collect::<Vec<_>>()).filter(|items| !items.is_empty()).map(Value::Array)
            }
            _ if !is_listed(keys, key) => None,
            Value::String(path) if is_listed(CARGO_PATHS, key) => {
                self.clean(key, base.join(path).to_str()?, locked).map(Value::String)
            }
            Value::String(text) => self.clean(key, &text, locked).map(Value::String),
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
pub(super) fn read(file: impl AsRef<Path>) -> String {
    let bytes = Some(file).filter(|file| file.as_ref().is_file()).and_then(|file| fs::read(file).ok());
    String::from_utf8_lossy(&bytes.unwrap_or_default()).trim_start_matches('\u{feff}').to_owned()
}

#[cfg(test)]
mod tests;
