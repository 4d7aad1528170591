//! Who Pinard is on one forge, and whom it works for there.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::{ConfigError, Environment, Provider, forms::username, yaml};

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub(crate) struct ForgeSection {
    /// In the place of the one at the top, for this forge.
    owner: Option<String>,
    host: Option<String>,
    user: Option<String>,
    pub token_env: Option<String>,
    owner_token_env: Option<String>,
    ssh_key: Option<String>,
    signing_key: Option<String>,
    git_name: Option<String>,
    git_email: Option<String>,
    reviewer: Option<String>,
    ca_file: Option<String>,
    /// These three are for a GitHub App, in the place of a token.
    app_id: Option<AppId>,
    app_key: Option<String>,
    app_label: Option<String>,
}

/// An App has a number, and also a client id that does as well.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
enum AppId {
    Number(u64),
    Text(String),
}

/// A GitHub App that is the bot.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct App {
    pub id: String,
    /// The file with its private key.
    pub key: PathBuf,
    /// An App cannot be assigned, so this label stands for that.
    pub label: String,
}

/// One forge's section of credentials.yaml, with its tokens.
#[derive(Debug, Clone)]
pub struct Account {
    pub provider: Provider,
    /// credentials.yaml
    pub file: PathBuf,
    pub owner: Option<String>,
    /// With scheme, port and path prefix, and no last slash.
    pub url: String,
    /// The account that the token is expected to belong to.
    pub user: Option<String>,
    /// Or an App's private key.
    pub token: SecretString,
    pub app: Option<App>,
    /// The variable that the token came from.
    pub token_env: String,
    /// The variable with the owner's own token, which no worker may ever get.
    pub owner_token_env: Option<String>,
    pub owner_token: Option<SecretString>,
    pub ssh_key: Option<PathBuf>,
    /// The SSH key that commits are signed with.
    pub signing_key: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    pub git_name: Option<String>,
    pub git_email: Option<String>,
    pub reviewer: Option<String>,
}

impl ForgeSection {
    /// The variables that hold its tokens.
    pub fn token_variables(&self, provider: Provider) -> impl Iterator<Item = String> {
        [self.token_env.clone().unwrap_or(provider.token_variable().into())]
            .into_iter()
            .chain(self.owner_token_env.clone())
    }

    pub fn key_files(&self) -> impl Iterator<Item = &String> {
        self.ssh_key.iter().chain(&self.signing_key).chain(&self.app_key)
    }

    fn app(&mut self, provider: Provider, environment: &Environment) -> Result<Option<App>, ConfigError> {
        let (file, section) = (environment.credentials_path(), provider.key());
        let wrong = |problem: &str| Err(ConfigError::at(&file, problem));
        let key = environment.existing_file(&file, &format!("{section}.app_key"), self.app_key.take())?;
        match (self.app_id.take(), key, self.app_label.take().map(|label| label.trim().to_owned())) {
            (None, None, None) => Ok(None),
            _ if provider != Provider::GitHub => {
                wrong(&format!("only GitHub has Apps; remove the `app_` keys from `{section}`"))
            }
            (.., Some(label)) if label.is_empty() || label.contains(',') => {
                wrong("github.app_label must be the name of one label, with no comma in it")
            }
            (Some(id), Some(key), label) => {
                let id = match id {
                    AppId::Number(number) => number.to_string(),
                    AppId::Text(text) => text.trim().to_owned(),
                };
                Ok(Some(App { id, key, label: label.unwrap_or("pinard".into()) }))
            }
            _ => wrong("an App needs both github.app_id and github.app_key, the .pem file from its settings"),
        }
    }

    /// `host` and `owner` count if the section names none.
    pub fn check(
        mut self,
        provider: Provider,
        host: Option<&str>,
        owner: Option<&str>,
        environment: &Environment,
    ) -> Result<Account, ConfigError> {
        let (file, name, key) = (environment.credentials_path(), provider.name(), provider.key());
        let wrong = |problem: String| ConfigError::at(&file, problem);
        let app = self.app(provider, environment)?;
        // A GitLab is so often a company's own that its token must not go to gitlab.com by an oversight.
        let host = self.host.as_deref().or(host).or(provider.usual_host().filter(|_| provider == Provider::GitHub));
        let host =
            host.ok_or_else(|| wrong(format!("no {name} is named; add `{key}: {{host: {key}.example.com}}`")))?;
        let token_env = self.token_env.unwrap_or(provider.token_variable().into());
        for (field, variable) in [("token_env", Some(&token_env)), ("owner_token_env", self.owner_token_env.as_ref())] {
            if variable.is_some_and(|variable| !Environment::is_name(variable)) {
                return Err(wrong(format!("{key}.{field} must be the name of a variable, not the token itself")));
            }
        }
        let key_text = app.as_ref().map(|app| yaml::read_text(&app.key)).transpose()?;
        let token = key_text.map(Into::into).or_else(|| environment.secret(&token_env)).ok_or_else(|| {
            ConfigError(format!(
                "the {name} token is missing: set {token_env} to the bot's access token (scopes: {}), in the \
                 environment or in {}",
                provider.scopes().join(", "),
                env_file(&file).display()
            ))
        })?;
        let owner = self.owner.as_deref().or(owner).and_then(username);
        Ok(Account {
            provider,
            url: provider.url(host).map_err(wrong)?,
            user: self.user.as_deref().map(|name| name.trim().trim_end_matches("[bot]")).and_then(username),
            ssh_key: environment.existing_file(&file, &format!("{key}.ssh_key"), self.ssh_key)?,
            signing_key: environment.existing_file(&file, &format!("{key}.signing_key"), self.signing_key)?,
            ca_file: environment.existing_file(&file, &format!("{key}.ca_file"), self.ca_file)?,
            git_name: self.git_name,
            git_email: self.git_email,
            reviewer: self.reviewer.as_deref().and_then(username),
            owner_token: self.owner_token_env.as_deref().and_then(|name| environment.secret(name)),
            owner_token_env: self.owner_token_env,
            file,
            owner,
            token,
            app,
            token_env,
        })
    }
}

impl Account {
    /// The forge's address as people and its clients write it.
    pub fn host(&self) -> &str {
        self.url.split_once("://").map_or(&self.url, |(_, host)| host)
    }

    /// Whether both sign in in the same way, and expect the same account.
    pub fn signs_in_as(&self, other: &Self) -> bool {
        self.token.expose_secret() == other.token.expose_secret()
            && (&self.user, &self.ca_file, &self.app) == (&other.user, &other.ca_file, &other.app)
    }

    /// The address of the page on which a token is made.
    pub fn token_page(&self) -> String {
        format!("{}{}", self.url, self.provider.token_page())
    }

    /// What to say when the forge does not take the token.
    pub fn token_refused(&self, cause: impl Display) -> String {
        match &self.app {
            Some(App { id, key, .. }) => format!(
                "the App {id} cannot do its work with the key in {} ({cause}); check its id, its permissions and where it is \
                 installed, or put a new private key in that file",
                key.display()
            ),
            None => format!("the token in {} does not work ({cause}); {}", self.token_env, self.how_to_renew()),
        }
    }

    pub fn token_expires(&self, day: impl Display) -> String {
        format!("the token in {} expires on {day}; {}", self.token_env, self.how_to_renew())
    }

    fn how_to_renew(&self) -> String {
        format!(
            "make a new one for the bot at {} with the scopes {}{}, and set that variable to it, in the environment or in {}",
            self.token_page(),
            self.provider.scopes_in_words(),
            self.provider.permissions().map(|them| format!(" (a fine-grained one needs {them})")).unwrap_or_default(),
            env_file(&self.file).display()
        )
    }
}

pub(crate) fn env_file(credentials: &Path) -> PathBuf {
    credentials.with_file_name("env")
}
