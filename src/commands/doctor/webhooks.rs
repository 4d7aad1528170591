//! How to add a webhook. The bot may neither add nor list one, so that is all there is to say.

use pinard_config::{Config, WEBHOOK_SECRET};
use pinard_runner::Session;

use super::report::{Finding, Report};

pub(super) fn explain(config: &Config, session: &Session, is_one_of_several: bool, report: &mut Report) {
    let provider = session.account.provider;
    let words = match &config.webhooks {
        None => {
            format!("none is needed; to hear of changes at once, set `webhooks: {{listen: PORT}}` and {WEBHOOK_SECRET}")
        }
        Some(webhooks) => format!(
            "add one with the URL {} and the secret in {WEBHOOK_SECRET}\n{}",
            webhooks.url(provider),
            session.forge.dialect().how_to_add_a_webhook()
        ),
    };
    report.forge = is_one_of_several.then(|| provider.key());
    report.add("webhooks", None, Finding::Ok(words));
    report.forge = None;
}
