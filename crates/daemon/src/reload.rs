//! Changing the settings while the daemon runs.

use std::sync::Arc;

use pinard_runner::{Connect, Error, InForce, Notice, Result, Runner, Session, Settings};

use crate::{bindings, groups, notifier, startup};

/// Puts new settings in force, unless something is wrong with them.
pub(crate) async fn adopt(runner: &Arc<Runner>, settings: Settings, connect: Connect) -> Result<()> {
    let (before, mut sessions) = (runner.settings(), vec![]);
    let only_by_restart = |what: &str| Error::Setup(format!("{what} cannot change while the daemon runs; restart it"));
    if settings.credentials.nats != before.credentials.nats {
        return Err(only_by_restart("the connection to NATS"));
    }
    if settings.config.dashboard != before.config.dashboard {
        return Err(only_by_restart("the dashboard's address"));
    }
    if settings.config.webhooks.as_ref().map(|it| it.listen) != before.config.webhooks.as_ref().map(|it| it.listen) {
        return Err(only_by_restart("the address for webhooks"));
    }
    for (provider, account) in &settings.credentials.accounts {
        let old = before.sessions.get(provider);
        let session = match old {
            Some(old) if old.account.url != account.url => {
                return Err(only_by_restart(&format!("{}'s address", provider.name())));
            }
            Some(old) if account.signs_in_as(&old.account) => old.with_account(account),
            _ => Session::open_for_work(account, connect, runner.clock.clone()).await?,
        };
        if old.is_some_and(|old| old.bot.id != session.bot.id) {
            return Err(only_by_restart("the bot's account"));
        }
        sessions.push(session);
    }
    let settings = InForce::new(settings, sessions, &runner.vignoble, &runner.store, Some(&before)).await?;
    bindings::check(&settings, &runner.store).await?;
    bindings::check_none_is_left_behind(&before, &settings, &runner.store)?;
    groups::report(runner, &settings);
    runner.put_in_force(settings);
    tracing::info!("the edited settings are in force");

    runner.health.forget(|part| part.starts_with("vigne "));
    runner.publish(Notice::Writes);
    startup::check_owners(runner).await;
    notifier::prepare(runner)?;
    pinard_runner::usage::price_calls(runner)?;
    runner.follow_new_settings()
}
