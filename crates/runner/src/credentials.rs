//! Telling people of a token that is dead, or soon will be.

use pinard_config::Account;
use pinard_forge::ErrorKind;
use pinard_policy::{Effect, Origin, digest};
use pinard_types::{EventKind, NeedKind};
use secrecy::ExposeSecret;

use crate::{Context, Error, Result, Secret};

impl Context {
    /// If the error is a forge's refusal of the token, gives it with the remedy. People hear once of each dead token.
    pub(crate) fn notice_refusal(&self, error: &Error) -> Option<String> {
        let Error::Forge(cause) = error else { return None };
        let is_the_token = matches!(cause.kind, ErrorKind::BadToken | ErrorKind::MissingPermission);
        let settings = self.settings();
        let (_, session) =
            settings.sessions.iter().find(|(provider, _)| is_the_token && Some(provider.name()) == cause.forge)?;
        let (account, problem) = (&session.account, session.account.token_refused(cause));
        // A request with the token before this one may have come back late.
        if cause.kind == ErrorKind::BadToken && session.forge.is_token_refused() {
            self.refused.lock().insert(Secret::Token(account.token_env.clone()));
            // With a full disk, the next refusal tries again.
            let _ = self.tell_of_token(account, "refused", &problem);
        }
        Some(problem)
    }

    /// Calls a person, once for each token and each value of `which`.
    pub fn tell_of_token(&self, account: &Account, which: &str, message: &str) -> Result<()> {
        self.call_a_person(&format!("token/{}/{which}", digest(account.token.expose_secret())), message)
    }

    /// Logs an event about the whole vignoble that goes to `notify.command`, once for each value of `which`.
    pub fn call_a_person(&self, which: &str, message: &str) -> Result<()> {
        let origin = Origin { scope: "daemon".into(), now: self.clock.now(), ..Origin::default() };
        self.commit([Effect::Log(origin.event(which, EventKind::Notification, message).needing(NeedKind::Problem))])
    }
}
