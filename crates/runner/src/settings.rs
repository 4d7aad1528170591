//! What the daemon's files say, and what is made from that.
//!
//! Whatever is under way keeps the settings that it began with, and the next decision takes the new ones.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use pinard_config::{Config, Credentials, Provider, Vigne, Vignoble};
use pinard_types::{Executor, VigneName};

use crate::{Repository, Session};

/// All that comes from vignes.yaml and the credentials.
#[derive(Clone)]
pub struct Settings {
    pub config: Config,
    pub credentials: Credentials,
    pub executor: Arc<dyn Executor>,
}

/// The settings in force.
pub struct InForce {
    pub config: Config,
    pub credentials: Credentials,
    pub executor: Arc<dyn Executor>,
    pub sessions: BTreeMap<Provider, Arc<Session>>,
    pub repositories: BTreeMap<VigneName, Arc<Repository>>,
}

impl InForce {
    /// There is a session for each account. A vigne that was there `before` keeps its mirror, which may be in use.
    pub fn new(settings: Settings, sessions: Vec<Session>, vignoble: &Vignoble, before: Option<&Self>) -> Self {
        let Settings { mut config, credentials, executor } = settings;
        sessions.iter().for_each(|session| config.locate(session.account.provider, &session.account.url));
        let sessions: BTreeMap<_, _> = sessions.into_iter().map(|it| (it.account.provider, Arc::new(it))).collect();
        let repository = |vigne: &Vigne| {
            let repository = Repository::new(vigne, sessions.get(&vigne.provider)?.clone(), &vignoble.state("mirrors"));
            let old = before.and_then(|it| it.repositories.get(&vigne.name)).map(Arc::as_ref);
            Some((vigne.name.clone(), Arc::new(repository.succeeding(old))))
        };
        let repositories = config.vignes.values().filter_map(repository).collect();
        Self { config, credentials, executor, sessions, repositories }
    }

    /// The latest time that a forge has given, by its own clock.
    pub fn forge_time(&self) -> Option<Timestamp> {
        self.sessions.values().filter_map(|session| session.forge.answered_at()).max()
    }
}
