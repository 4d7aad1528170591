//! Taking possession of a vignoble, and the checks that come before any work.

use std::{
    fs::{DirBuilder, File, TryLockError},
    io::Write,
    os::unix::fs::DirBuilderExt,
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream};
use pinard_config::{Credentials, Vignoble};
use pinard_forge_gitlab::Client;
use pinard_store::Store;
use pinard_types::gitlab::User;
use tokio::sync::watch;

use crate::{
    Setup, bindings,
    error::{Error, Result},
    estate::Estate,
    settings::{self, Current, Settings},
};

/// The lock that gives a vignoble one daemon. It ends with the process, however that ends.
#[derive(Debug)]
pub struct Occupancy(File);

impl Occupancy {
    /// Takes the lock, and makes `.state/` if need be.
    pub async fn take(vignoble: &Vignoble) -> std::result::Result<Self, Error> {
        let (folder, path) = (vignoble.state(""), vignoble.state("daemon.lock"));
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(|error| Error::io(&folder, error))?;
        // A vignoble is often kept in git, and this folder holds secrets. A full disk is reported elsewhere.
        let _ = File::create_new(folder.join(".gitignore")).and_then(|mut file| file.write_all(b"*\n"));
        let file = File::options().create(true).append(true).open(&path).map_err(|error| Error::io(&path, error))?;
        // A command that only asks whether a daemon runs holds the lock for a moment.
        for _ in 0..20 {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(50)).await,
                Err(TryLockError::Error(error)) => return Err(Error::io(&path, error)),
            }
        }
        Err(Error::Setup(format!("another daemon is running on {}; stop it first", vignoble.root.display())))
    }
}

impl Drop for Occupancy {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the lock.
        let _ = self.0.unlock();
    }
}

/// Whether a daemon has the vignoble.
pub fn is_running(vignoble: &Vignoble) -> bool {
    File::open(vignoble.state("daemon.lock"))
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub(crate) async fn start(setup: Setup) -> Result<Arc<Estate>> {
    let Setup { vignoble, settings, engine, clock, fleet, builtins, process_file, occupancy } = setup;
    let Settings { config, credentials, .. } = &settings;
    let store = Store::open(&vignoble.state("state.db"))?;
    let gitlab = settings::connect(credentials, &clock)?;

    // Where work has been done the address has been right before, so silence is an outage and not a typing error.
    let has_work = !store.read(|state| state.bindings())?.is_empty();
    let bot = loop {
        match sign_in(&gitlab, credentials).await {
            Err(Error::GitLab(error)) if error.is_outage() && (has_work || error.status().is_some()) => {
                tracing::warn!("waiting for GitLab: {error}");
                clock.sleep(config.poll_interval.clamp(Duration::from_secs(1), Duration::from_secs(30))).await;
            }
            Err(error) => return Err(Error::Setup(error.to_string())),
            Ok(bot) => break bot,
        }
    };

    let current = Current::new(settings, gitlab, &bot, &vignoble, None);
    bindings::check(&current, &store).await?;
    let estate = Arc::new(Estate {
        gitlab_url: current.credentials.gitlab_url.clone(),
        current: watch::Sender::new(Arc::new(current)),
        workers: Default::default(),
        tethers: Default::default(),
        room: Default::default(),
        outages: Default::default(),
        supervisors: Default::default(),
        paces: Default::default(),
        letters: Default::default(),
        commits: Default::default(),
        problems: Default::default(),
        _occupancy: occupancy,
        vignoble,
        bot,
        store,
        engine,
        clock,
        fleet,
        builtins,
        process_file,
    });
    check_projects(&estate).await?;
    check_owner(&estate).await;
    tracing::info!(
        "watching {} vigne(s) on {} as {}",
        estate.current().sites.len(),
        estate.host(),
        estate.bot.username
    );
    Ok(estate)
}

/// The token's account, if it is the expected one and may write.
pub(crate) async fn sign_in(gitlab: &Client, credentials: &Credentials) -> Result<User> {
    let file = credentials.file.display();
    let bot = gitlab.current_user().await.map_err(|error| match error.status() {
        Some(401 | 403) => Error::Setup(credentials.token_refused(error)),
        Some(_) if !error.is_outage() => Error::Setup(format!(
            "{error}; {} does not look like a GitLab, so check `gitlab.host` in {file}",
            credentials.gitlab_url
        )),
        _ => error.into(),
    })?;
    if let Some(expected) = credentials.user.as_ref().filter(|expected| !bot.is(expected)) {
        return Err(Error::Setup(format!(
            "the token in {} belongs to {}, but `gitlab.user` in {file} is {expected}; use the bot's token, or fix the file",
            credentials.token_env, bot.username
        )));
    }
    // Some kinds of token cannot describe themselves, and that is no reason to refuse them.
    match gitlab.token_scopes().await {
        Ok(Some(scopes)) if scopes.iter().any(|it| it == "read_api") && !scopes.iter().any(|it| it == "api") => {
            Err(Error::Setup(credentials.token_refused("it can only read")))
        }
        _ => Ok(bot),
    }
}

/// One missing project must not stop the other vignes, but with none there is nothing to start for.
async fn check_projects(estate: &Estate) -> Result<()> {
    let current = estate.current();
    let lookups: Vec<_> = current.sites.values().map(|site| site.project()).collect();
    let mut results: Vec<_> = stream::iter(lookups).buffered(8).collect().await;
    if results.iter().all(|result| matches!(result, Err(Error::Setup(_)))) {
        results.pop().transpose()?;
        tracing::warn!("there is no vigne; add one with `aoc add vigne NAME --repo GROUP/PROJECT`");
    }
    Ok(())
}

pub(crate) async fn check_owner(estate: &Estate) {
    let current = estate.current();
    let Some(people) = current.sites.values().next().map(|site| &site.people) else { return };
    let problem = match (people.no_automatic_work(), &people.owner) {
        (Some(reason), _) => reason.to_owned(),
        (None, Some(owner)) if matches!(estate.current().gitlab.user_named(owner).await, Ok(None)) => {
            format!("GitLab has no user {owner}; fix `owner` in {}", estate.current().credentials.file.display())
        }
        _ => return estate.forget_problems(|part| part == "owner"),
    };
    estate.report::<()>("owner", Err(Error::Setup(problem)));
}
