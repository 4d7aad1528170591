//! What the machine lends to every command: system folders, toolchains, and a few variables.

mod installations;
mod logins;
mod stray_logins;
mod toolchains;

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use self::{
    installations::Installations,
    toolchains::{SYSTEM_PATH, Toolchains, complete_path},
};
pub use self::{
    installations::user_sites,
    logins::{has_login, variable_in, without_logins},
    stray_logins::hide_logins,
};
use crate::Confinement;

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /opt /nix/store /run/current-system/sw
    /home/linuxbrew/.linuxbrew";

/// What builds need of `/etc`. The rest, `ssl/private` and `gitconfig` among it, may hold secrets.
const ETC: &str = "ssl/certs ssl/cert.pem ssl/ca-bundle.pem ssl/openssl.cnf ca-certificates crypto-policies
    pki/ca-trust pki/java pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf
    resolv.conf hosts host.conf nsswitch.conf gai.conf services protocols passwd group
    alternatives ld.so.cache ld.so.conf ld.so.conf.d localtime timezone os-release debian_version mime.types fonts
    npmrc pip.conf perl php R clang";

/// Entries of `/etc` whose names go on with a version.
const ETC_PREFIXES: [&str; 2] = ["java", "python"];

const CA_VARIABLES: &str = "SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS
    GIT_SSL_CAINFO GIT_SSL_CAPATH CARGO_HTTP_CAINFO PIP_CERT NIX_SSL_CERT_FILE";

const PLAIN_VARIABLES: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
    TZ JAVA_HOME RUSTUP_TOOLCHAIN PYENV_VERSION";

/// Where the user keeps single programs, and links to those that pipx, uv and their kin have installed.
const OWN_PROGRAMS: [&str; 2] = [".local/bin", "go/bin"];

const DEFAULT_LANG: &str = if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" };

/// What the machine lends to every command.
#[derive(Debug, Clone)]
pub(crate) struct Host {
    /// Files and folders to show read-only, where they exist.
    pub shown: Vec<PathBuf>,
    pub installations: Installations,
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
            path.extend(SYSTEM_PATH.map(PathBuf::from));
        }
        let bubblewrap = path.iter().map(|folder| folder.join("bwrap")).find(|file| file.is_file());

        let home = variable("HOME").map(PathBuf::from).filter(|home| home.is_absolute());
        let toolchains = Toolchains::find(variable, &path, home.as_deref());
        let own: Vec<_> = home.iter().flat_map(|home| OWN_PROGRAMS.map(|folder| home.join(folder))).collect();
        let path = complete_path(path, toolchains.leading, [toolchains.programs, own.clone()].concat());
        shown.extend(toolchains.shown);
        variables.extend(toolchains.variables);
        variables.insert("PATH".into(), env::join_paths(&path).unwrap_or(SYSTEM_PATH.join(":").into()));
        let mut installations = Installations::find(&path, &own, home.as_deref(), &shown);
        installations.hidden.extend(toolchains.hidden);
        Self { shown, installations, variables, bubblewrap }
    }

    /// What it lends to a command with a root folder of its own: the way to the network, and no program.
    pub fn beside(&self, rootfs: &Path) -> Self {
        let is_kept = |name: &str| {
            CA_VARIABLES.split_whitespace().any(|it| it == name)
                || name.to_uppercase().ends_with("_PROXY")
                || name == "TZ"
        };
        let mut variables: BTreeMap<_, _> =
            self.variables.clone().into_iter().filter(|(name, _)| is_kept(name)).collect();
        let certificates =
            CA_VARIABLES.split_whitespace().filter_map(|name| variables.get(name)).flat_map(env::split_paths);
        let shown = ["/etc/resolv.conf", "/etc/hosts"]
            .map(PathBuf::from)
            .into_iter()
            .chain(certificates.filter(|path| path.is_absolute()))
            .collect();
        variables.insert("LANG".into(), DEFAULT_LANG.into());
        variables.extend(crate::rootfs::variables(rootfs));
        Self { shown, installations: Installations::default(), variables, bubblewrap: self.bubblewrap.clone() }
    }

    /// The confinement, with the user's installations. Within a folder that it names itself, its own word stands.
    pub fn lend_to(&self, confinement: &Confinement) -> Confinement {
        let Confinement { writable, read_only, hidden, .. } = confinement;
        let named: Vec<_> =
            writable.iter().chain(read_only).chain(hidden).filter_map(|it| it.canonicalize().ok()).collect();
        let is_elsewhere = |path: &&PathBuf| {
            !path.ancestors().filter_map(|folder| folder.canonicalize().ok()).any(|folder| named.contains(&folder))
        };
        let mut lent = confinement.clone();
        lent.read_only.extend(self.installations.shown.iter().filter(is_elsewhere).cloned());
        lent.hidden.extend(self.installations.hidden.iter().filter(is_elsewhere).cloned());
        lent
    }
}

/// The program of that name that a command finds, unless it has installed its own.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let host = Host::current();
    env::split_paths(host.variables.get("PATH")?).map(|folder| folder.join(name)).find(|file| file.is_file())
}

/// Says of any number of names whether [`find_program`] would find one.
pub fn program_finder() -> impl Fn(&str) -> bool {
    let path = Host::current().variables.remove("PATH").unwrap_or_default();
    move |name| env::split_paths(&path).any(|folder| folder.join(name).is_file())
}

fn system_paths() -> Vec<PathBuf> {
    let etc = Path::new("/etc");
    let versioned = names_in(etc).filter(|name| ETC_PREFIXES.iter().any(|prefix| name.starts_with(prefix)));
    let of_etc = ETC.split_whitespace().map(str::to_owned).chain(versioned).map(|name| etc.join(name));
    SYSTEM.split_whitespace().map(PathBuf::from).chain(of_etc).chain(maven_settings(&etc.join("maven"))).collect()
}

/// The folder, or what it has besides logins. Maven does without a file that is missing, but stops at one that is hidden.
pub(crate) fn maven_settings(folder: &Path) -> Vec<PathBuf> {
    let is_secret = |file: &PathBuf| file.ends_with("settings-security.xml") || logins::holds_login(file);
    let (secret, plain): (Vec<_>, _) = names_in(folder).map(|name| folder.join(name)).partition(is_secret);
    if secret.is_empty() { vec![folder.to_owned()] } else { plain }
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok())
}
