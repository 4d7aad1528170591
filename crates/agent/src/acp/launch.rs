//! Works out how to start an ACP agent on this machine, or says what is missing.

use std::{collections::BTreeMap, path::PathBuf};

use pinard_api::{AgentChoice, Harness, SandboxSettings};

use super::{
    profile::{self, Access, Profile},
    program,
};
use crate::{default_key_variable, guess_provider, provider::usual_spelling};

/// The worker's own variables.
pub(super) type Variables = BTreeMap<String, String>;

/// How to start an ACP agent. It has no `Debug`, since it holds a key.
#[derive(Default)]
pub struct Launch {
    /// The program's full path, and its arguments.
    pub argv: Vec<String>,
    /// Variables on top of the task's.
    pub env: BTreeMap<String, String>,
    /// Files to write into the private home, each with its name there.
    pub files: Vec<(String, String)>,
    /// What to show read-only, so that the program runs.
    pub shown: Vec<PathBuf>,
    pub(super) name: String,
    /// The model that it is told to use, if any.
    pub(super) model: Option<String>,
    pub(super) mode: Option<&'static str>,
    /// Completes "Check ..." when the key is refused.
    pub(super) key_source: String,
}

impl Launch {
    /// None for the built-in agent. The error gives the cause and the remedy.
    pub fn prepare(
        choice: &AgentChoice,
        sandbox: &SandboxSettings,
        variables: &Variables,
    ) -> Result<Option<Self>, String> {
        let (name, profile) = (choice.harness.to_string(), profile::of(&choice.harness));
        let mut launch = match (&choice.harness, profile) {
            (Harness::Custom { command, env }, _) => Self::custom(command, env, variables)?,
            (_, Some(profile)) => Self::of_profile(&name, profile, choice, sandbox, variables)?,
            _ => return Ok(None),
        };
        if !sandbox.network {
            return Err(format!(
                "the agent {name} calls its model from inside the sandbox, which has no network; remove \
                 `network: false`, or use `agent: builtin`"
            ));
        }
        launch.name = name;
        launch.locate(profile, variables)?;
        launch.files.retain(|(file, _)| !sandbox.home_files.iter().any(|own| own.ends_with(file)));
        Ok(Some(launch))
    }

    fn custom(command: &[String], names: &[String], variables: &Variables) -> Result<Self, String> {
        let env = names.iter().map(|name| match value(variables, name) {
            Some(value) => Ok((name.clone(), value.to_owned())),
            None => Err(format!("agent.env names {name}, which is not set; set it, or take it off the list")),
        });
        Ok(Self {
            argv: command.to_vec(),
            env: env.collect::<Result<_, _>>()?,
            key_source: "the variables in agent.env".into(),
            ..Self::default()
        })
    }

    fn of_profile(
        name: &str,
        profile: &Profile,
        AgentChoice { service, named_model, .. }: &AgentChoice,
        sandbox: &SandboxSettings,
        variables: &Variables,
    ) -> Result<Self, String> {
        let chosen = usual_spelling(&service.provider);
        let provider = profile.provider.unwrap_or(chosen);
        let fits =
            provider == chosen || matches!((provider, chosen), ("openai", "openai_resp") | ("gemini", "gemini_ix"));
        // A key and an address belong together, so both come from the settings or both from the agent's variables.
        let set_up = Some(service).filter(|it| fits && (it.key_variable.is_some() || it.base_url.is_some()));
        let usual = default_key_variable(provider).ok().flatten();
        let key_variable = set_up.and_then(|it| it.key_variable.as_deref()).or(usual);
        let url_variable = profile.url_variable.filter(|_| set_up.is_none());
        let access = Access {
            provider,
            key: key_variable.and_then(|name| value(variables, name)),
            base_url: set_up.and_then(|it| it.base_url.as_deref()).or(url_variable.and_then(|it| value(variables, it))),
            model: named_model.as_deref().filter(|model| fits || guess_provider(model).as_deref() == Some(provider)),
        };
        let is_login = |given: &String| profile.logins.iter().any(|login| given.ends_with(login));
        let has_login = sandbox.env.iter().chain(&sandbox.home_files).any(is_login);
        if let (None, Some(variable), false) = (access.key, key_variable, has_login) {
            return Err(format!("the agent {name} has no key: set {variable} to your {provider} key"));
        }
        let key_source = key_variable.filter(|_| access.key.is_some());
        Ok(Self {
            key_source: key_source.map_or("its login".into(), |variable| format!("the key in {variable}")),
            model: access.model.map(str::to_owned),
            ..(profile.launch)(&access)
        })
    }

    fn locate(&mut self, profile: Option<&Profile>, variables: &Variables) -> Result<(), String> {
        let (name, wanted) = (&self.name, self.argv.first_mut().ok_or("agent.command names no program")?);
        let found = program::find(wanted, variables).ok_or_else(|| match profile {
            Some(Profile { package, .. }) => format!(
                "the agent {name} needs the program {wanted}, which is not on the PATH; install it with \
                 `npm install --global {package}`"
            ),
            None => format!(
                "agent.command names {wanted}, which is no program here; put it on the PATH, or start its path with / or ~/"
            ),
        })?;
        self.shown = program::needs(&found, variables)
            .map_err(|missing| format!("the agent {name} needs {missing}, which is not on the PATH; install it"))?;
        *wanted = found.display().to_string();
        Ok(())
    }
}

fn value<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}
