//! What the machine lends to every command: system folders, toolchains, and a few variables.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /opt /nix/store /run/current-system/sw
    /home/linuxbrew/.linuxbrew";

/// What builds need of `/etc`. The rest, `ssl/private` and `gitconfig` among it, may hold secrets.
const ETC: &str = "ssl/certs ssl/cert.pem ssl/ca-bundle.pem ssl/openssl.cnf ca-certificates crypto-policies
    pki/ca-trust pki/java pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf
    resolv.conf hosts host.conf nsswitch.conf gai.conf services protocols passwd group
    alternatives ld.so.cache ld.so.conf ld.so.conf.d localtime timezone os-release debian_version mime.types fonts
    npmrc pip.conf maven perl php R clang";

/// Entries of `/etc` whose names go on with a version.
const ETC_PREFIXES: [&str; 2] = ["java", "python"];

const CA_VARIABLES: &str = "SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS
    GIT_SSL_CAINFO GIT_SSL_CAPATH CARGO_HTTP_CAINFO PIP_CERT NIX_SSL_CERT_FILE";

const PLAIN_VARIABLES: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
    TZ JAVA_HOME RUSTUP_TOOLCHAIN PYENV_VERSION";

const DEFAULT_PATH: [&str; 5] = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"];
const DEFAULT_LANG: &str = if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" };

/// What the machine lends to every command.
#[derive(Debug, Clone)]
pub(crate) struct Host {
    /// Files and folders to show read-only, where they exist.
    pub shown: Vec<PathBuf>,
    pub variables: BTreeMap<String, OsString>,
    /// The `bwrap` program.
    pub bubblewrap: Option<PathBuf>,
}

impl Host {
    /// The machine as this process sees it.
    pub fn current() -> Self {
        Self::detect(|name| env::var_os(name))
    }

    /// The machine as a process with these variables sees it.
    pub fn detect(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        let mut shown = system_paths();
        let mut variables = BTreeMap::from([("LANG".to_owned(), variable("LANG").unwrap_or(DEFAULT_LANG.into()))]);
        for name in CA_VARIABLES.split_whitespace().chain(PLAIN_VARIABLES.split_whitespace()) {
            variables.extend(variable(name).map(|value| (name.to_owned(), value)));
        }
        for value in CA_VARIABLES.split_whitespace().filter_map(variable) {
            shown.extend(env::split_paths(&value).filter(|path| path.is_absolute()));
        }

        // A relative entry would name a folder that the command itself can write.
        let mut path: Vec<_> = env::split_paths(&variable("PATH").unwrap_or_default()).collect();
        path.retain(|folder| folder.is_absolute());
        if path.is_empty() {
            path.extend(DEFAULT_PATH.map(PathBuf::from));
        }
        let bubblewrap = path.iter().map(|folder| folder.join("bwrap")).find(|file| file.is_file());

        let toolchain = |name: &str, usual: &str| {
            let usual = variable("HOME").map(|home| Path::new(&home).join(usual));
            variable(name).map(PathBuf::from).or(usual).filter(|root| root.is_absolute() && root.is_dir())
        };
        let mut programs = Vec::new();
        // CARGO_HOME is not passed on: cargo writes there, and it holds the registry tokens.
        if let Some(root) = toolchain("CARGO_HOME", ".cargo") {
            shown.push(root.join("bin"));
            programs.push(root.join("bin"));
        }
        for (name, usual) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv"), ("NVM_DIR", ".nvm")] {
            let Some(root) = toolchain(name, usual) else { continue };
            programs.extend([root.join("shims"), root.join("bin")]);
            programs.extend(newest_node(&root));
            variables.insert(name.to_owned(), root.clone().into());
            shown.push(root);
        }

        // A service's PATH lacks what a login shell adds. These come last, so that the user's own choice stands.
        for folder in DEFAULT_PATH.map(PathBuf::from).into_iter().chain(programs) {
            if !path.contains(&folder) && folder.is_dir() {
                path.push(folder);
            }
        }
        variables.insert("PATH".into(), env::join_paths(path).unwrap_or(DEFAULT_PATH.join(":").into()));
        Self { shown, variables, bubblewrap }
    }
}

fn system_paths() -> Vec<PathBuf> {
    let etc = Path::new("/etc");
    let versioned = names_in(etc).filter(|name| ETC_PREFIXES.iter().any(|prefix| name.starts_with(prefix)));
    let of_etc = ETC.split_whitespace().map(str::to_owned).chain(versioned).map(|name| etc.join(name));
    SYSTEM.split_whitespace().map(PathBuf::from).chain(of_etc).collect()
}

/// The programs of the newest Node under nvm's folder.
fn newest_node(root: &Path) -> Option<PathBuf> {
    let versions = root.join("versions/node");
    let numbers = |name: &String| name.split(['v', '.']).filter_map(|part| part.parse().ok()).collect::<Vec<u32>>();
    Some(versions.join(names_in(&versions).max_by_key(numbers)?).join("bin"))
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok())
}
