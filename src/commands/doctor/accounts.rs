//! The checks of the bot's token, the owner, and the owner's token.

use std::sync::Arc;

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use pinard_config::Credentials;
use pinard_forge_gitlab::Client;
use pinard_types::{SystemClock, gitlab::User};

use super::{Finding, Report};
use crate::failure::{Failure, Outcome};

/// A token that expires within this many days is warned of.
const SOON: i32 = 14;

/// GitLab, as the bot.
pub struct Session<'a> {
    pub credentials: &'a Credentials,
    pub gitlab: Client,
    pub bot: User,
}

/// None if the bot cannot sign in.
pub async fn check<'a>(credentials: Option<&'a Credentials>, report: &mut Report) -> Option<Session<'a>> {
    let mut session = None;
    if let Some(credentials) = credentials {
        report.warn_of("token", &credentials.warnings);
        session = report.need("token", None, sign_in(credentials).await);
    }
    match &session {
        Some(session) => {
            report.note("token", None, check_token(session).await);
            report.note("owner", None, check_owner(session).await);
        }
        None => report.skip(&["owner"], None, "a token that works"),
    }
    if let Some(credentials) = credentials
        && let Some(variable) = &credentials.owner_token_env
    {
        report.note("owner's token", None, check_owners_token(credentials, variable).await);
    }
    session
}

async fn sign_in(credentials: &Credentials) -> Outcome<Session<'_>> {
    let Credentials { gitlab_url, token, ca_file, file, .. } = credentials;
    let gitlab = Client::new(gitlab_url, token, ca_file.as_deref(), Arc::new(SystemClock)).map_err(Failure::failed)?;
    let bot = gitlab.current_user().await.map_err(|error| match error.status() {
        Some(401 | 403) => Failure::failed(credentials.token_refused(error)),
        Some(_) => {
            Failure::failed(format!("{error}; check that GitLab is up, and `gitlab.host` in {}", file.display()))
        }
        None => Failure::failed(error),
    })?;
    Ok(Session { credentials, gitlab, bot })
}

async fn check_token(Session { credentials, gitlab, bot }: &Session<'_>) -> Outcome<Finding> {
    if let Some(expected) = credentials.user.as_ref().filter(|expected| !bot.is(expected)) {
        return Ok(Finding::Failed(format!(
            "the token in {} belongs to {}, but `gitlab.user` in {} is {expected}; use the bot's token, or fix the file",
            credentials.token_env,
            bot.username,
            credentials.file.display()
        )));
    }
    Ok(describe_token(gitlab, bot, credentials, &credentials.token_env).await)
}

async fn check_owner(Session { credentials, gitlab, bot }: &Session<'_>) -> Outcome<Finding> {
    let file = credentials.file.display();
    Ok(match &credentials.owner {
        None => Finding::Failed(format!("there is none, so only `aoc spawn` starts work; set `owner` in {file}")),
        Some(owner) if bot.is(owner) => Finding::failed(
            "the token is the owner's own, so only `aoc spawn` starts work; give the bot its own account",
        ),
        Some(owner) => match gitlab.user_named(owner).await.map_err(Failure::failed)? {
            Some(user) => Finding::Ok(user.username),
            None => Finding::Failed(format!("GitLab has no user {owner}; fix `owner` in {file}")),
        },
    })
}

async fn check_owners_token(credentials: &Credentials, variable: &str) -> Outcome<Finding> {
    let Credentials { gitlab_url, owner, owner_token, ca_file, file, .. } = credentials;
    let wrong = |problem: String| {
        Failure::failed(format!(
            "{problem}; set {variable} to a token of the owner's with the scope api, or remove \
             `gitlab.owner_token_env` from {}",
            file.display()
        ))
    };
    let token = owner_token.as_ref().ok_or_else(|| wrong("it is missing".into()))?;
    let gitlab = Client::new(gitlab_url, token, ca_file.as_deref(), Arc::new(SystemClock)).map_err(Failure::failed)?;
    let user = gitlab.current_user().await.map_err(|error| match error.status() {
        Some(401 | 403) => wrong(error.to_string()),
        _ => Failure::failed(error),
    })?;
    if !owner.as_ref().is_some_and(|owner| user.is(owner)) {
        return Err(wrong(format!("it belongs to {}, who is not the owner", user.username)));
    }
    Ok(describe_token(&gitlab, &user, credentials, variable).await)
}

async fn describe_token(gitlab: &Client, user: &User, credentials: &Credentials, variable: &str) -> Finding {
    let name = &user.username;
    // Some kinds of token cannot describe themselves, and a fine-grained one names no scope that says what it may do.
    let scopes = gitlab.token_scopes().await.ok().flatten().filter(|it| it.iter().all(|scope| scope != "granular"));
    let expiry = gitlab.token_expiry().await.ok().flatten();
    let today = gitlab.answered_at().unwrap_or_else(Timestamp::now).to_zoned(TimeZone::UTC).date();
    let remedy = format!(
        "as {name}, make one with the scope api at {}/-/user_settings/personal_access_tokens, and set {variable} to it",
        credentials.gitlab_url
    );
    judge_token(name, scopes.as_deref(), expiry, today, &remedy)
}

fn judge_token(name: &str, scopes: Option<&[String]>, expiry: Option<Date>, today: Date, remedy: &str) -> Finding {
    match (scopes, expiry) {
        (Some(scopes), _) if scopes.iter().all(|scope| scope != "api") => {
            Finding::Failed(format!("its scopes ({}) cannot write issues or MRs; {remedy}", scopes.join(", ")))
        }
        (_, Some(day)) if (day - today).get_days() <= SOON => {
            Finding::Warning(format!("it expires on {day}; {remedy}"))
        }
        (None, _) => {
            Finding::Warning(format!("it is {name}'s, but does not tell its scopes; if writes fail, {remedy}"))
        }
        (Some(scopes), expiry) => {
            let end = expiry.map_or("never expires".into(), |day| format!("expires on {day}"));
            Finding::Ok(format!("it is {name}'s, has the scopes {}, and {end}", scopes.join(", ")))
        }
    }
}
