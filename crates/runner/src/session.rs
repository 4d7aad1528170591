//! Signing in to a forge. The daemon and `aoc doctor` do that alike.

use std::sync::Arc;

use pinard_config::Account;
use pinard_forge::{ErrorKind, Forge, Token, User};
use pinard_policy::owner_of_work;
use pinard_types::{Clock, Identity};
use secrecy::SecretString;

use crate::{Error, Result, UnderWay, lag::Lags};

/// Makes the adapter for an account's forge, as the bot, or as the holder of another token.
pub type Connect = fn(&Account, Option<&SecretString>, Arc<dyn Clock>) -> pinard_forge::Result<Arc<dyn Forge>>;

/// A forge, as the bot.
#[derive(Clone)]
pub struct Session {
    pub account: Account,
    pub forge: Arc<dyn Forge>,
    pub bot: User,
    connect: Connect,
    clock: Arc<dyn Clock>,
    lags: Lags,
}

/// Why nothing can be done in the owner's name.
pub enum OwnerTokenError {
    /// What is wrong with the token, such as "is missing".
    Unfit(String),
    Forge(pinard_forge::Error),
}

impl Session {
    /// Signs in, as whoever the token belongs to. Only an outage comes as [`Error::Forge`].
    pub async fn open(account: &Account, connect: Connect, clock: Arc<dyn Clock>) -> Result<Self> {
        let forge = connect(account, None, clock.clone()).map_err(|error| Error::Setup(error.to_string()))?;
        let (name, key) = (account.provider.name(), account.provider.key());
        let bot = forge.me().await.map_err(|error| match error.kind {
            ErrorKind::BadToken | ErrorKind::Forbidden | ErrorKind::MissingPermission => {
                Error::Setup(account.token_refused(error))
            }
            _ if error.is_outage() => error.into(),
            _ => Error::Setup(format!(
                "{error}; {} does not look like a {name}, so check `{key}.host` in {}",
                account.url,
                account.file.display()
            )),
        })?;
        Ok(Self { account: account.clone(), forge, bot, connect, clock, lags: Lags::default() })
    }

    /// Signs in, if the token is the expected account's and may write.
    pub async fn open_for_work(account: &Account, connect: Connect, clock: Arc<dyn Clock>) -> Result<Self> {
        let session = Self::open(account, connect, clock).await?;
        session.check_account()?;
        // Some kinds of token cannot describe themselves, and that is no reason to refuse them.
        match session.forge.token().await {
            Ok(Token { may_write: Some(false), .. }) => Err(Error::Setup(account.token_refused("it can only read"))),
            _ => Ok(session),
        }
    }

    /// The same session, under settings that sign in in the same way.
    pub fn with_account(&self, account: &Account) -> Self {
        Self { account: account.clone(), ..self.clone() }
    }

    /// Has `status` name that part if it takes too long.
    pub fn begin(&self, part: &str) -> UnderWay {
        self.lags.begin(part, self.clock.now())
    }

    /// What holds up the work on this forge without having failed.
    pub fn delays(&self) -> Vec<String> {
        let name = self.account.provider.name();
        match self.forge.paused_until() {
            Some(until) => vec![format!("{name}'s rate limit is reached; waiting until {until:.0}")],
            None => self.lags.problems(name, self.clock.now()),
        }
    }

    /// Fails if the settings expect another account than the token's.
    pub fn check_account(&self) -> Result<()> {
        let Account { user, token_env, provider, file, app, .. } = &self.account;
        let Some(expected) = user.as_ref().filter(|expected| !self.bot.is(expected)) else { return Ok(()) };
        if let Some(app) = app {
            let (id, name, file) = (&app.id, &self.bot.username, file.display());
            return Err(Error::Setup(format!(
                "the App {id} is {name}, but `github.user` in {file} is {expected}; remove that key"
            )));
        }
        Err(Error::Setup(format!(
            "the token in {token_env} belongs to {}, but `{}.user` in {} is {expected}; use the bot's token, or fix the file",
            self.bot.username,
            provider.key(),
            file.display()
        )))
    }

    /// The owner's account. An [`Error::Setup`] says why no work starts by itself.
    pub async fn owner(&self) -> Result<User> {
        let Account { owner, provider, file, .. } = &self.account;
        let owner =
            owner_of_work(owner.as_deref(), &self.bot.username).map_err(|reason| Error::Setup(reason.into()))?;
        let missing =
            || Error::Setup(format!("{} has no user {owner}; fix `owner` in {}", provider.name(), file.display()));
        self.forge.user_named(owner).await?.ok_or_else(missing)
    }

    /// The forge as the owner, by the owner's own token.
    pub async fn as_owner(&self) -> std::result::Result<(Arc<dyn Forge>, User), OwnerTokenError> {
        let (account, unfit) = (&self.account, OwnerTokenError::Unfit);
        let token = account.owner_token.as_ref().ok_or_else(|| unfit("is missing".into()))?;
        let forge = (self.connect)(account, Some(token), self.clock.clone()).map_err(OwnerTokenError::Forge)?;
        match forge.me().await {
            Ok(user) if account.owner.as_ref().is_some_and(|owner| user.is(owner)) => Ok((forge, user)),
            Ok(user) => Err(unfit(format!("belongs to {}, who is not the owner", user.username))),
            Err(error) if error.is_outage() && error.kind != ErrorKind::ShutOut => Err(OwnerTokenError::Forge(error)),
            Err(error) => Err(unfit(format!("does not work ({error})"))),
        }
    }

    /// The name and the address that the bot commits under.
    pub fn identity(&self) -> Identity {
        let (Self { account, bot, .. }, given) = (self, |text: &String| Some(text.clone()).filter(|it| !it.is_empty()));
        let host = account.host().split([':', '/']).next().unwrap_or_default();
        Identity {
            name: account.git_name.clone().or(given(&bot.name)).unwrap_or(bot.username.clone()),
            email: account
                .git_email
                .clone()
                .or(given(&bot.commit_email))
                .unwrap_or(format!("{}@users.noreply.{host}", bot.username)),
        }
    }
}
