//! What a command may reach.

use std::path::PathBuf;

use crate::Limits;

/// What keeps a command away from the machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Only the environment is cleared and `HOME` replaced: the folders and the network are not restricted.
    None,
    Bubblewrap,
}

/// What a command may reach, besides the system's and the toolchains' folders, which it may read.
///
/// Every path keeps its name inside, and one that does not exist is left out. Where one lies within another, the
/// deeper one decides, so a writable folder may lie in a hidden one and the other way round.
#[derive(Debug, Clone)]
pub struct Confinement {
    pub kind: Kind,
    /// The command's `HOME`: an existing folder, which it may write.
    pub home: PathBuf,
    pub writable: Vec<PathBuf>,
    pub read_only: Vec<PathBuf>,
    /// Files and folders that stay invisible even if they lie in a folder that is shown.
    pub hidden: Vec<PathBuf>,
    /// Whether it shares the machine's network. Otherwise it has a loopback of its own, and nothing else.
    pub network: bool,
    /// A folder to stand in for `/tmp`, which is otherwise in memory.
    pub tmp: Option<PathBuf>,
    /// They hold only in bubblewrap.
    pub limits: Option<Limits>,
    /// A folder that comes first on the `PATH`. It has to be shown as well.
    pub programs: Option<PathBuf>,
    /// A root folder to show in place of the system's and the toolchains' folders.
    pub rootfs: Option<PathBuf>,
}

impl Confinement {
    /// A confinement with only a home, and no network.
    pub fn new(kind: Kind, home: impl Into<PathBuf>) -> Self {
        Self {
            kind,
            home: home.into(),
            writable: vec![],
            read_only: vec![],
            hidden: vec![],
            network: false,
            tmp: None,
            limits: None,
            programs: None,
            rootfs: None,
        }
    }

    pub(crate) fn limits(&self) -> Option<&Limits> {
        self.limits.as_ref().filter(|_| self.kind == Kind::Bubblewrap)
    }
}
