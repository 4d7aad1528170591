//! Warning ahead of a token's expiry.

use std::time::Duration;

use pinard_policy::{budget::day, expiry};
use pinard_runner::Context;

const BETWEEN_LOOKS: Duration = Duration::from_hours(6);

pub(crate) async fn forever(context: &Context) {
    loop {
        let (mut edits, mut warnings) = (context.settings_edits(), vec![]);
        for session in context.settings().sessions.values() {
            // Polling tells of a forge that does not answer.
            let Some(expires_on) = session.forge.token().await.ok().and_then(|token| token.expires_on) else {
                continue;
            };
            let Some(days) = expiry::warning(expires_on, day(context.clock.now())) else { continue };
            let message = session.account.token_expires(expires_on);
            context
                .report("the event log", context.tell_of_token(&session.account, &format!("expires/{days}"), &message));
            warnings.push(message);
        }
        context.health.set_warnings(warnings);
        tokio::select! {
            () = context.clock.sleep(BETWEEN_LOOKS) => {}
            _ = edits.changed() => {}
        }
    }
}
