//! The checks of the bot's token, the owner, and the owner's token, on each forge.

use std::{collections::BTreeMap, sync::Arc};

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use pinard_config::{Account, Credentials, Provider};
use pinard_forge::{Forge, Token, User};
use pinard_policy::expiry;
use pinard_runner::{OwnerTokenError, Session};
use pinard_types::SystemClock;

use super::report::{Finding, Report};
use crate::{
    failure::{Failure, Outcome},
    forges,
};

/// Gives a session for each forge that the bot can sign in to.
pub async fn check(credentials: Option<&Credentials>, report: &mut Report) -> BTreeMap<Provider, Arc<Session>> {
    let mut sessions = BTreeMap::new();
    let Some(Credentials { accounts, warnings, .. }) = credentials else {
        report.skip(&["owner"], None, "a token that works");
        return sessions;
    };
    report.warn_of("token", warnings);
    for (provider, account) in accounts {
        report.forge = (accounts.len() > 1).then(|| provider.key());
        let opened = Session::open(account, forges::connect, Arc::new(SystemClock)).await;
        let Some(session) = report.need("token", None, opened.map_err(Failure::from)) else {
            report.skip(&["owner"], None, "a token that works");
            continue;
        };
        report.note("token", None, check_token(&session).await);
        report.note(
            "owner",
            None,
            session.owner().await.map(|owner| Finding::Ok(owner.username)).map_err(Failure::from),
        );
        if let Some(variable) = &account.owner_token_env {
            report.note("owner's token", None, check_owners_token(&session, variable).await);
        }
        sessions.insert(*provider, Arc::new(session));
    }
    report.forge = None;
    sessions
}

async fn check_token(session: &Session) -> Outcome<Finding> {
    session.check_account()?;
    Ok(describe_token(&*session.forge, &session.bot, &session.account, &session.account.token_env).await)
}

async fn check_owners_token(session: &Session, variable: &str) -> Outcome<Finding> {
    let account = &session.account;
    match session.as_owner().await {
        Ok((forge, owner)) => Ok(describe_token(&*forge, &owner, account, variable).await),
        Err(OwnerTokenError::Forge(error)) => Err(error.into()),
        Err(OwnerTokenError::Unfit(problem)) => Ok(Finding::Failed(format!(
            "it {problem}; set {variable} to a token of the owner's with {}, or remove `{}.owner_token_env` from {}",
            account.provider.api_scopes(),
            account.provider.key(),
            account.file.display()
        ))),
    }
}

async fn describe_token(forge: &dyn Forge, user: &User, account: &Account, variable: &str) -> Finding {
    // Some kinds of token cannot describe themselves.
    let (name, token) = (&user.username, forge.token().await.unwrap_or_default());
    let today = forge.answered_at().unwrap_or_else(Timestamp::now).to_zoned(TimeZone::UTC).date();
    let (scopes, page) = (account.provider.api_scopes(), account.token_page());
    judge_token(name, token, today, &format!("as {name}, make one with {scopes} at {page}, and set {variable} to it"))
}

fn judge_token(
    name: &str,
    Token { scopes, may_write, is_by_project, expires_on }: Token,
    today: Date,
    remedy: &str,
) -> Finding {
    let scopes = scopes.unwrap_or_default().join(", ");
    match (may_write, expires_on) {
        (Some(false), _) => Finding::Failed(format!("its scopes ({scopes}) cannot write issues or MRs; {remedy}")),
        (_, Some(day)) if expiry::warning(day, today).is_some() => {
            Finding::Warning(format!("it expires on {day}; {remedy}"))
        }
        (None, _) if is_by_project => Finding::Ok(format!("it is {name}'s, and has its permissions by repository")),
        (None, _) => {
            Finding::Warning(format!("it is {name}'s, but does not tell its scopes; if writes fail, {remedy}"))
        }
        (Some(true), _) => {
            let end = expires_on.map_or("never expires".into(), |day| format!("expires on {day}"));
            Finding::Ok(format!("it is {name}'s, has the scopes {scopes}, and {end}"))
        }
    }
}
