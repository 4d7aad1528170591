//! The way out of the sandbox: a Unix socket, which also works where there is no network.
//!
//! A task is shown one folder, with the sockets, their secret, and links to the programs that use them.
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

/// The variable that names the socket folder, and so tells `aoc` that it runs inside a task.
pub const SOCKETS_VARIABLE: &str = "PINARD_SOCKETS";
/// The names under which every task finds the `aoc` program.
const PROGRAMS: [&str; 3] = ["aoc", "git-remote-pinard", "glab"];
const SECRET_FILE: &str = "secret";
const SECRET_TIMEOUT: Duration = Duration::from_secs(10);

/// One task's folder of sockets.
#[derive(Debug)]
pub(crate) struct SocketFolder {
    folder: TempDir,
    secret: String,
}

/// A socket that lets in only those who know the socket folder's secret.
pub(crate) struct Listener {
    listener: UnixListener,
    secret: String,
}

impl SocketFolder {
    /// Makes a socket folder within `parent`, with links to `program`.
    pub fn create(parent: &Path, program: &Path) -> io::Result<Self> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
        let folder = TempDir::with_prefix_in("sockets-", parent.canonicalize()?)?;
        let sockets = Self { folder, secret: hex::encode(secret) };
        fs::write(sockets.path().join(SECRET_FILE), &sockets.secret)?;
        fs::create_dir(sockets.programs())?;
        PROGRAMS.iter().try_for_each(|name| sockets.add_name(program, name))?;
        Ok(sockets)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The folder with `aoc` in it.
    pub fn programs(&self) -> PathBuf {
        self.path().join("bin")
    }

    /// Has tasks find `program` under one more name.
    pub fn add_name(&self, program: &Path, name: &str) -> io::Result<()> {
        symlink(program, self.programs().join(name))
    }

    /// Opens the socket that [`connect`] finds under that name.
    pub fn open(&self, name: &str) -> io::Result<Listener> {
        let (_link, path) = short_path(self.path(), name)?;
        Ok(Listener { listener: UnixListener::bind(path)?, secret: self.secret.clone() })
    }
}

impl Listener {
    /// The next client who gives the secret.
    pub async fn accept(&self) -> io::Result<UnixStream> {
        loop {
            let (mut stream, _) = self.listener.accept().await?;
            let mut given = vec![0; self.secret.len()];
            let read = tokio::time::timeout(SECRET_TIMEOUT, stream.read_exact(&mut given)).await;
            if matches!(read, Ok(Ok(_))) && is_secret(&given, &self.secret) {
                return Ok(stream);
            }
        }
    }
}

/// Compares in constant time.
pub fn is_secret(given: &[u8], secret: &str) -> bool {
    given.ct_eq(secret.as_bytes()).into()
}

/// From inside a task: the socket folder's secret.
pub fn secret(sockets: &Path) -> io::Result<String> {
    fs::read_to_string(sockets.join(SECRET_FILE))
}

/// From inside a task: connects to the socket of that name.
pub async fn connect(sockets: &Path, name: &str) -> io::Result<UnixStream> {
    let secret = secret(sockets)?;
    let (_link, path) = short_path(sockets, name)?;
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
    symlink(folder, short.path().join("sockets"))?;
    let path = short.path().join("sockets").join(name);
    Ok((Some(short), path))
}
