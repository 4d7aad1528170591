//! What the daemon's files say, and changing that while it runs.
//!
//! Whatever is under way keeps the settings that it began with, and the next decision takes the new ones.

use std::{collections::BTreeMap, sync::Arc};

use pinard_config::{Config, Credentials, Vignoble};
use pinard_forge_gitlab::Client;
use pinard_types::{Clock, Executor, RunState, gitlab::User};

use crate::{
    bindings, budgets,
    error::{Error, Result},
    estate::Estate,
    notifier, runs,
    site::Site,
    startup,
};

/// The part of `status` that tells of files which could not be adopted.
pub(crate) const PART: &str = "the settings";

/// All that comes from vignes.yaml and the credentials.
#[derive(Clone)]
pub struct Settings {
    pub config: Config,
    pub credentials: Credentials,
    pub executor: Arc<dyn Executor>,
}

/// The settings in force, with what is made from them.
pub(crate) struct Current {
    pub config: Config,
    pub credentials: Credentials,
    pub executor: Arc<dyn Executor>,
    pub gitlab: Client,
    pub sites: BTreeMap<String, Arc<Site>>,
}

impl Current {
    /// A vigne that was there `before` keeps its mirror, which may be in use.
    pub fn new(settings: Settings, gitlab: Client, bot: &User, vignoble: &Vignoble, before: Option<&Self>) -> Self {
        let Settings { mut config, credentials, executor } = settings;
        config.locate(&credentials.gitlab_url);
        let site = |(name, vigne): (&String, _)| {
            let site = Site::new(vigne, bot, &gitlab, &credentials, vignoble);
            (name.clone(), Arc::new(site.succeeding(before.and_then(|it| it.sites.get(name)).map(Arc::as_ref))))
        };
        Self { sites: config.vignes.iter().map(site).collect(), config, credentials, executor, gitlab }
    }
}

pub(crate) fn connect(credentials: &Credentials, clock: &Arc<dyn Clock>) -> Result<Client> {
    Client::new(&credentials.gitlab_url, &credentials.token, credentials.ca_file.as_deref(), clock.clone())
        .map_err(|error| Error::Setup(error.to_string()))
}

/// Puts new settings in force, unless something is wrong with them.
pub(crate) async fn adopt(estate: &Arc<Estate>, settings: Settings) -> Result<()> {
    let (before, credentials) = (estate.current(), &settings.credentials);
    let only_by_restart = |what| Error::Setup(format!("{what} cannot change while the daemon runs; restart it"));
    if credentials.gitlab_url != estate.gitlab_url {
        return Err(only_by_restart("GitLab's address"));
    }
    if credentials.nats != before.credentials.nats {
        return Err(only_by_restart("the connection to NATS"));
    }
    let mut gitlab = before.gitlab.clone();
    if !credentials.sign_in_as(&before.credentials) {
        gitlab = connect(credentials, &estate.clock)?;
        if startup::sign_in(&gitlab, credentials).await?.id != estate.bot.id {
            return Err(only_by_restart("the bot's account"));
        }
    }
    let current = Current::new(settings, gitlab, &estate.bot, &estate.vignoble, Some(&before));
    bindings::check(&current, &estate.store).await?;
    bindings::check_none_is_left_behind(&before, &current, &estate.store)?;
    estate.current.send_replace(Arc::new(current));
    tracing::info!("the edited settings are in force");

    estate.forget_problems(|part| part.starts_with("vigne "));
    estate.paces.hasten_all();
    estate.letters.notify_one();
    startup::check_owner(estate).await;
    notifier::prepare(estate)?;
    budgets::try_providers_again(estate);
    budgets::reconsider(estate)?;
    // As at a restart: the edit may have fixed what they failed for.
    let runs = estate.store.read(|state| state.unreaped_runs())?;
    runs.iter().filter(|run| run.activity.state == RunState::Failed).for_each(|run| runs::resume(estate, &run.id));
    Ok(())
}
