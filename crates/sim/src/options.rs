//! What is fixed when the server starts.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::{Edition, Forge};

/// A request to GitHub's API with its reply, before any fault.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Exchange {
    pub method: String,
    /// Without `/api/v3`, still percent-encoded.
    pub path: String,
    pub query: String,
    pub request_body: Vec<u8>,
    pub status: u16,
    pub reply_body: Vec<u8>,
}

/// Is told of each [`Exchange`], while the simulator's state is locked.
pub type Observer = Arc<dyn Fn(Exchange) + Send + Sync>;

/// How to start a [`crate::Server`].
#[derive(Clone)]
pub struct Options {
    /// Repositories and job checkouts go in a fresh folder inside this one.
    pub dir: PathBuf,
    /// The port on 127.0.0.1; 0 takes any free one.
    pub port: u16,
    pub forge: Forge,
    pub edition: Edition,
    /// Serves the instance under a path such as `/gitlab`.
    pub path_prefix: String,
    /// Runs CI jobs inside bubblewrap.
    pub confine_jobs: bool,
    /// How long a CI job may run, in real time.
    pub job_timeout: Duration,
    /// The source of every time that the forge stores or compares.
    pub now: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    pub observer: Option<Observer>,
    /// Makes ETags as github.com has been seen to, though it does not document that.
    pub digest_etags: bool,
}

impl Options {
    /// GitLab's Community Edition on any free port, with the system's clock and unconfined jobs.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            port: 0,
            forge: Forge::GitLab,
            edition: Edition::Ce,
            path_prefix: String::new(),
            confine_jobs: false,
            job_timeout: Duration::from_secs(120),
            now: Arc::new(Timestamp::now),
            observer: None,
            digest_etags: false,
        }
    }

    /// The same for GitHub.
    pub fn github(dir: impl Into<PathBuf>) -> Self {
        Self { forge: Forge::GitHub, ..Self::new(dir) }
    }
}
