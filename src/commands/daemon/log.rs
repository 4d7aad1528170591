//! The daemon's log: `logs/daemon.log`, and a bounded number of older ones.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, IsTerminal, Write},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
    sync::Mutex,
};

use pinard_config::{Environment, Vignoble};
use tracing_subscriber::{EnvFilter, Layer, fmt, prelude::*, registry::LookupSpan};

const MOST_BYTES: u64 = 10 << 20;
const OLDER_FILES: u32 = 4;

pub fn file(vignoble: &Vignoble) -> PathBuf {
    vignoble.root.join("logs/daemon.log")
}

/// Logs to the file from now on, and in the foreground to standard error too.
pub fn begin(vignoble: &Vignoble, environment: &Environment, is_detached: bool) {
    let kept = fmt::layer().with_target(false).with_ansi(false).log_internal_errors(false);
    tracing_subscriber::registry()
        .with(filter(environment))
        .with(kept.with_writer(Mutex::new(Rotating(file(vignoble)))))
        .with((!is_detached).then(shown))
        .init();
    if is_detached {
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    }
}

/// For a command that has no vignoble to keep a log in.
pub fn to_standard_error(environment: &Environment) {
    tracing_subscriber::registry().with(filter(environment)).with(shown()).init();
}

/// The NATS client logs each try to connect, where Pinard says once what that means.
fn filter(environment: &Environment) -> EnvFilter {
    EnvFilter::new(environment.get("PINARD_LOG").unwrap_or("warn,aoc=info,pinard=info,async_nats=off"))
}

fn shown<S: tracing::Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    let layer = fmt::layer().with_target(false).with_ansi(io::stderr().is_terminal());
    layer.log_internal_errors(false).with_writer(io::stderr)
}

/// Opens its file for each entry, so that a person may move or remove it at any time.
struct Rotating(PathBuf);

impl Rotating {
    fn rotate(&self) -> io::Result<()> {
        let older = |age: u32| self.0.with_extension(format!("log.{age}"));
        for age in (1..OLDER_FILES).rev().filter(|&age| older(age).exists()) {
            fs::rename(older(age), older(age + 1))?;
        }
        fs::rename(&self.0, older(1))
    }
}

impl Write for Rotating {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        match (fs::metadata(&self.0), self.0.parent()) {
            (Ok(file), _) if file.len() + entry.len() as u64 > MOST_BYTES => self.rotate()?,
            (Err(_), Some(folder)) if !folder.exists() => DirBuilder::new().mode(0o700).create(folder)?,
            _ => {}
        }
        File::options().create(true).append(true).open(&self.0)?.write_all(entry).map(|()| entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
