//! What the daemon's files say, and what is made from that.
//!
//! Whatever is under way keeps the settings that it began with, and the next decision takes the new ones.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use pinard_config::{Config, Credentials, Provider, Vigne, Vignoble};
use pinard_store::Store;
use pinard_types::{Executor, VigneName};

use crate::{Coverage, Repository, Result, Session};

/// All that comes from vignes.yaml and the credentials.
#[derive(Clone)]
pub struct Settings {
    pub config: Config,
    pub credentials: Credentials,
    pub executor: Arc<dyn Executor>,
}

/// The settings in force.
pub struct InForce {
    /// With a vigne for each project that a group covers.
    pub config: Config,
    /// As the file has it.
    pub written: Config,
    /// Of the groups that the bot cannot see.
    pub unseen_groups: Vec<String>,
    pub credentials: Credentials,
    pub executor: Arc<dyn Executor>,
    pub sessions: BTreeMap<Provider, Arc<Session>>,
    pub repositories: BTreeMap<VigneName, Arc<Repository>>,
}

impl InForce {
    /// There is a session for each account. A vigne that was there `before` keeps its mirror, which may be in use.
    pub async fn new(
        settings: Settings,
        sessions: Vec<Session>,
        vignoble: &Vignoble,
        store: &Store,
        before: Option<&Self>,
    ) -> Result<Self> {
        let Settings { config: mut written, credentials, executor } = settings;
        sessions.iter().for_each(|session| written.locate(session.account.provider, &session.account.url));
        let (bindings, runs) = store.read(|state| Ok((state.bindings()?, state.unreaped_runs()?)))?;
        let session_of = |provider| sessions.iter().find(|it| it.account.provider == provider);
        let coverage = Coverage::find(&written, session_of, &bindings, &runs).await?;
        let config = coverage.apply(&written);
        let sessions: BTreeMap<_, _> = sessions.into_iter().map(|it| (it.account.provider, Arc::new(it))).collect();
        let repository = |vigne: &Vigne| {
            let repository = Repository::new(vigne, sessions.get(&vigne.provider)?.clone(), &vignoble.state("mirrors"));
            let old = before.and_then(|it| it.repositories.get(&vigne.name)).map(Arc::as_ref);
            let listed = coverage.projects.get(&(vigne.provider, vigne.repo.clone())).cloned();
            Some((vigne.name.clone(), Arc::new(repository.of_project(listed).succeeding(old))))
        };
        let repositories = config.vignes.values().filter_map(repository).collect();
        Ok(Self { config, written, unseen_groups: coverage.problems, credentials, executor, sessions, repositories })
    }

    /// The latest time that a forge has given, by its own clock.
    pub fn forge_time(&self) -> Option<Timestamp> {
        self.sessions.values().filter_map(|session| session.forge.answered_at()).max()
    }
}
