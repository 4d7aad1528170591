//! What is fixed when the server starts.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::Edition;

/// How to start a [`crate::GitLab`].
#[derive(Clone)]
pub struct Options {
    /// Repositories and job checkouts go in a fresh folder inside this one.
    pub dir: PathBuf,
    /// The port on 127.0.0.1; 0 takes any free one.
    pub port: u16,
    pub edition: Edition,
    /// Serves the instance under a path such as `/gitlab`.
    pub path_prefix: String,
    /// Runs CI jobs inside bubblewrap.
    pub confine_jobs: bool,
    /// How long a CI job may run, in real time.
    pub job_timeout: Duration,
    /// The source of every time that GitLab stores or compares.
    pub now: Arc<dyn Fn() -> Timestamp + Send + Sync>,
}

impl Options {
    /// Community Edition on any free port, with the system's clock and unconfined jobs.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            port: 0,
            edition: Edition::Ce,
            path_prefix: String::new(),
            confine_jobs: false,
            job_timeout: Duration::from_secs(120),
            now: Arc::new(Timestamp::now),
        }
    }
}
