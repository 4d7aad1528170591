//! The way out of the sandbox: a Unix socket, which also works where there is no network.
//!
//! A task is shown one folder, its *lobby*, with the sockets, their secret, and links to the programs that use them.
//! The folder and the secret last as long as the task.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    time::Duration,
};

use subtle::ConstantTimeEq;
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{UnixListener, UnixStream},
};

/// The variable that names the lobby, and so tells `aoc` that it runs inside a task.
pub const LOBBY: &str = "PINARD_LOBBY";
/// The names under which a task finds the `aoc` program.
const PROGRAMS: [&str; 3] = ["aoc", "git-remote-pinard", "glab"];
const SECRET_FILE: &str = "secret";
const KNOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// One task's folder of doors.
#[derive(Debug)]
pub(crate) struct Lobby {
    folder: TempDir,
    secret: String,
}

/// A socket that lets in only those who know the lobby's secret.
pub(crate) struct Door {
    listener: UnixListener,
    secret: String,
}

impl Lobby {
    /// Makes a lobby within `parent`, with links to `program`.
    pub fn create(parent: &Path, program: &Path) -> io::Result<Self> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
        let folder = TempDir::with_prefix_in("lobby-", parent.canonicalize()?)?;
        let lobby = Self { folder, secret: hex::encode(secret) };
        fs::write(lobby.path().join(SECRET_FILE), &lobby.secret)?;
        fs::create_dir(lobby.programs())?;
        PROGRAMS.iter().try_for_each(|name| symlink(program, lobby.programs().join(name)))?;
        Ok(lobby)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The folder with `aoc` in it.
    pub fn programs(&self) -> PathBuf {
        self.path().join("bin")
    }

    /// Opens the door that [`enter`] finds under that name.
    pub fn open(&self, name: &str) -> io::Result<Door> {
        let (_link, path) = short_path(self.path(), name)?;
        Ok(Door { listener: UnixListener::bind(path)?, secret: self.secret.clone() })
    }
}

impl Door {
    /// The next visitor who gives the secret.
    pub async fn admit(&self) -> io::Result<UnixStream> {
        loop {
            let (mut stream, _) = self.listener.accept().await?;
            let mut given = vec![0; self.secret.len()];
            let knock = tokio::time::timeout(KNOCK_TIMEOUT, stream.read_exact(&mut given)).await;
            if matches!(knock, Ok(Ok(_))) && is_secret(&given, &self.secret) {
                return Ok(stream);
            }
        }
    }
}

/// Compares in constant time.
pub fn is_secret(given: &[u8], secret: &str) -> bool {
    given.ct_eq(secret.as_bytes()).into()
}

/// From inside a task: the lobby's secret.
pub fn secret(lobby: &Path) -> io::Result<String> {
    fs::read_to_string(lobby.join(SECRET_FILE))
}

/// From inside a task: goes through the door of that name.
pub async fn enter(lobby: &Path, name: &str) -> io::Result<UnixStream> {
    let secret = secret(lobby)?;
    let (_link, path) = short_path(lobby, name)?;
    let mut stream = UnixStream::connect(path).await?;
    stream.write_all(secret.as_bytes()).await?;
    Ok(stream)
}

/// A socket's path must fit in about 100 bytes, so a longer one is reached through a link that lasts a moment.
fn short_path(folder: &Path, name: &str) -> io::Result<(Option<TempDir>, PathBuf)> {
    let path = folder.join(name);
    if path.as_os_str().len() < 100 {
        return Ok((None, path));
    }
    let short = TempDir::with_prefix_in("pinard-", "/tmp")?;
    symlink(folder, short.path().join("lobby"))?;
    let path = short.path().join("lobby").join(name);
    Ok((Some(short), path))
}
