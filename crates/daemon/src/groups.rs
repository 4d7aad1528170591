//! Following the projects that come into a group, and those that leave it.

use std::time::Duration;

use pinard_runner::{Context, Error, InForce, Result, Settings};
use tokio::sync::Mutex;

use crate::bindings;

/// The groups are listed once in this many polls.
const POLLS: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

/// `editing` is held by whoever replaces the settings.
pub(crate) async fn forever(context: &Context, editing: &Mutex<()>) {
    loop {
        context.clock.sleep(context.settings().config.poll_interval.saturating_mul(POLLS).min(LONGEST_PAUSE)).await;
        context.report("listing the groups", refresh(context, editing).await);
    }
}

async fn refresh(context: &Context, editing: &Mutex<()>) -> Result<()> {
    let before = context.settings();
    if before.written.vignes.values().all(|vigne| vigne.group().is_none()) {
        return Ok(());
    }
    let settings = Settings {
        config: before.written.clone(),
        credentials: before.credentials.clone(),
        executor: before.executor.clone(),
    };
    let sessions = before.sessions.values().map(|session| (**session).clone()).collect();
    let now = InForce::new(settings, sessions, &context.vignoble, &context.store, Some(&before)).await?;
    report(context, &now);
    let vignes = |it: &InForce| {
        it.config.vignes.values().map(|vigne| format!("{} ({})", vigne.name, vigne.repo)).collect::<Vec<_>>()
    };
    let (old, new) = (vignes(&before), vignes(&now));
    if old == new {
        return Ok(());
    }
    bindings::check(&now, &context.store).await?;
    let _editing = editing.lock().await;
    // An edit has listed them too, and a run that has just begun keeps its project.
    if std::sync::Arc::ptr_eq(&before, &context.settings())
        && bindings::check_none_is_left_behind(&before, &now, &context.store).is_ok()
    {
        context.put_in_force(now);
        new.iter().filter(|it| !old.contains(it)).for_each(|vigne| tracing::info!("a group now covers {vigne}"));
        old.iter().filter(|it| !new.contains(it)).for_each(|vigne| tracing::info!("no group covers {vigne} any more"));
    }
    Ok(())
}

pub(crate) fn report(context: &Context, settings: &InForce) {
    let problem = Some(settings.unseen_groups.join(". ")).filter(|it| !it.is_empty());
    context.report("groups", problem.map_or(Ok(()), |problem| Err(Error::Setup(problem))));
}
