//! The checks that come before any work.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use pinard_config::Vignoble;
use pinard_forge::ErrorKind;
use pinard_runner::{Connect, Context, Error, InForce, Result, Session, Settings};
use pinard_store::Store;
use pinard_types::Clock;

use crate::{bindings, groups};

/// Opens the state, and signs in to each forge.
pub(crate) async fn open(
    vignoble: Vignoble,
    settings: Settings,
    connect: Connect,
    clock: Arc<dyn Clock>,
) -> Result<Context> {
    let store = Store::open(&vignoble.state("state.db"))?;
    let (bindings, mut sessions) = (store.read(|state| state.bindings())?, vec![]);
    let pause = settings.config.poll_interval.clamp(Duration::from_secs(1), Duration::from_secs(30));
    for account in settings.credentials.accounts.values() {
        // Where work has been done the address has been right before, so silence is an outage and not a typing error.
        let has_work = bindings.iter().any(|binding| binding.forge == account.provider.key());

        sessions.push(loop {
            match Session::open_for_work(account, connect, clock.clone()).await {
                Err(Error::Forge(error))
                    if has_work || matches!(error.kind, ErrorKind::Unavailable | ErrorKind::RateLimited) =>
                {
                    tracing::warn!("waiting for {}: {error}", account.provider.name());
                    clock.sleep(pause).await;
                }
                opened => break opened.map_err(|error| Error::Setup(error.to_string()))?,
            }
        });
    }
    let settings = loop {
        match InForce::new(settings.clone(), sessions.clone(), &vignoble, &store, None).await {
            Err(Error::Forge(error)) if error.is_outage() => {
                tracing::warn!("waiting for the projects of a group: {error}");
                clock.sleep(pause).await;
            }
            settings => break settings?,
        }
    };
    bindings::check(&settings, &store).await?;
    let context = Context::new(vignoble, store, clock, settings);
    check_projects(&context).await?;
    check_owners(&context).await;
    groups::report(&context, &context.settings());
    let settings = context.settings();
    for (provider, session) in &settings.sessions {
        let vignes = settings.config.vignes.values().filter(|vigne| vigne.provider == *provider).count();
        tracing::info!("watching {vignes} vigne(s) on {} as {}", session.account.host(), session.bot.username);
    }
    Ok(context)
}

/// One missing project must not stop the other vignes, but with none there is nothing to start for.
async fn check_projects(context: &Context) -> Result<()> {
    let current = context.settings();
    let lookups: Vec<_> = current.repositories.values().map(|repository| repository.project()).collect();
    let mut results: Vec<_> = stream::iter(lookups).buffered(8).collect().await;
    if results.iter().all(|result| matches!(result, Err(Error::Setup(_)))) {
        results.pop().transpose()?;
        current.unseen_groups.first().map_or(Ok(()), |problem| Err(Error::Setup(problem.clone())))?;
        tracing::warn!("there is no vigne; add one with `aoc add vigne NAME --repo GROUP/PROJECT`");
    }
    Ok(())
}

/// Shows in `status` why no work starts by itself, if that is so on any forge.
pub(crate) async fn check_owners(context: &Context) {
    let settings = context.settings();
    context.health.forget(|part| part == "owner");
    for session in settings.sessions.values().filter(|_| !settings.repositories.is_empty()) {
        if let Err(problem @ Error::Setup(_)) = session.owner().await {
            context.report::<()>("owner", Err(problem));
        }
    }
}
