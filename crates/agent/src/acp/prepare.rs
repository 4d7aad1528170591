//! Works out how to start an ACP agent on this machine, or says what is missing.

use std::{collections::BTreeMap, net::SocketAddr};

use pinard_types::{AgentChoice, Harness, ModelService, Network, SandboxSettings};

use super::{
    launch::{Launch, Variables},
    profile::{self, Access, Profile},
    program,
    routes::Route,
};
use crate::{default_key_variable, guess_provider, provider::usual_spelling};

const CERTIFICATES: [&str; 3] = ["NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CODEX_CA_CERTIFICATE"];

impl Launch {
    /// None for the built-in agent. `relay` is where the agent will find that. The error gives the cause and the remedy.
    pub fn prepare(
        choice: &AgentChoice,
        sandbox: &SandboxSettings,
        variables: &Variables,
        relay: SocketAddr,
    ) -> Result<Option<Self>, String> {
        let (name, profile) = (choice.harness.to_string(), profile::of(&choice.harness));
        let mut launch = match (&choice.harness, profile) {
            (Harness::Custom { command, env }, _) => Self::custom(command, env, &choice.service, variables, relay)?,
            (_, Some(profile)) => Self::of_profile(&name, profile, choice, sandbox, variables, relay)?,
            _ => return Ok(None),
        };
        if sandbox.network == Network::Closed {
            return Err(format!(
                "the agent {name} calls its model from inside the sandbox, which has no network; remove \
                 `network: false`, or use `agent: builtin`"
            ));
        }
        (launch.name, launch.has_open_network) = (name, sandbox.network == Network::Open);
        launch.certificates = CERTIFICATES.iter().filter_map(|name| value(variables, name)).map(Into::into).collect();
        launch.locate(profile, variables)?;
        launch.files.retain(|(file, _)| !sandbox.home_files.iter().any(|own| own.ends_with(file)));
        Ok(Some(launch))
    }

    /// The variables with a login that the relay stands in for.
    pub fn relayed_logins(harness: &Harness) -> impl Iterator<Item = &'static str> + use<> {
        profile::of(harness).into_iter().flat_map(|it| it.logins).copied().filter(|name| name.ends_with("_TOKEN"))
    }

    fn custom(
        command: &[String],
        names: &[String],
        service: &ModelService,
        variables: &Variables,
        relay: SocketAddr,
    ) -> Result<Self, String> {
        let env = names.iter().map(|name| match value(variables, name) {
            Some(value) => Ok((name.clone(), value.to_owned())),
            None => Err(format!("agent.env names {name}, which is not set; set it, or take it off the list")),
        });
        let given: Variables = env.collect::<Result<_, _>>()?;
        let (mut env, mut routes) = (given.clone(), BTreeMap::new());
        for (name, key) in given.iter().filter(|(name, value)| is_a_key(name, value, service)) {
            let Some((url_variable, address)) = service_of(name, &given, service, variables) else { continue };
            let route = routes.entry(url_variable.clone()).or_insert(Route::new(&service.provider, address)?);
            env.extend([(name.clone(), route.token_for(key)?), (url_variable, route.url(relay))]);
        }
        let (key_source, routes) = ("the variables in agent.env".into(), routes.into_values().collect());
        Ok(Self { argv: command.to_vec(), env, key_source, routes, ..Self::default() })
    }

    fn of_profile(
        name: &str,
        profile: &Profile,
        AgentChoice { service, named_model, .. }: &AgentChoice,
        sandbox: &SandboxSettings,
        variables: &Variables,
        relay: SocketAddr,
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
        let key = key_variable.and_then(|name| value(variables, name));
        let base_url =
            set_up.and_then(|it| it.base_url.as_deref()).or(url_variable.and_then(|it| value(variables, it)));
        let is_login = |given: &String| profile.logins.iter().any(|login| given.ends_with(login));
        let has_login = sandbox.env.iter().chain(&sandbox.home_files).any(is_login);
        if let (None, Some(variable), false) = (key, key_variable, has_login) {
            return Err(format!("the agent {name} has no key: set {variable} to your {provider} key"));
        }
        let mut route = Route::new(provider, profile.address(provider, base_url))?;
        let (token, mut logins) = (key.map(|key| route.token_for(key)).transpose()?, vec![]);
        for name in sandbox.env.iter().filter(|name| is_login(name) && name.ends_with("_TOKEN")) {
            logins.extend(
                value(variables, name).map(|key| route.token_for(key)).transpose()?.map(|it| (name.clone(), it)),
            );
        }
        // Any other login is the agent's own affair, with addresses that only it knows.
        let is_relayed = !route.keys.is_empty() || !has_login;
        let url = if is_relayed { Some(route.url(relay)) } else { base_url.and(route.address.clone()) };
        let model = named_model.as_deref().filter(|model| fits || guess_provider(model).as_deref() == Some(provider));
        let access = Access {
            provider,
            key: token.as_deref(),
            base_url: url.as_deref(),
            is_elsewhere: base_url.is_some(),
            model,
        };
        let mut launch = (profile.launch)(&access);
        launch.env.extend(logins);
        Ok(Self {
            key_source: key_variable
                .filter(|_| key.is_some())
                .map_or("its login".into(), |it| format!("the key in {it}")),
            model: model.map(str::to_owned),
            routes: Vec::from_iter(is_relayed.then_some(route)),
            ..launch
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

fn is_a_key(name: &str, value: &str, service: &ModelService) -> bool {
    let is_named_so = ["KEY", "TOKEN"].iter().any(|word| name.to_uppercase().ends_with(word));
    (is_named_so || service.key_variable.as_deref() == Some(name)) && !value.contains("://")
}

/// For a key among those `given` to a command of the user's own: the variable in which the command looks for that
/// key's service, and the service's address.
fn service_of(
    key: &str,
    given: &Variables,
    service: &ModelService,
    variables: &Variables,
) -> Option<(String, Option<String>)> {
    let urls: Vec<_> = given
        .iter()
        .filter(|(name, value)| {
            value.starts_with("http") && value.contains("://") && !name.to_uppercase().ends_with("PROXY")
        })
        .collect();
    let is_one_pair =
        urls.len() == 1 && given.iter().filter(|(name, value)| is_a_key(name, value, service)).count() == 1;
    // A key must not be sent to a `DOCS_URL`.
    let is_an_api = |name: &str| name.to_uppercase().split('_').any(|word| ["API", "BASE", "ENDPOINT"].contains(&word));
    let is_its_own = |name: &str| (is_one_pair && is_an_api(name)) || name.split('_').next() == key.split('_').next();
    let own = urls.into_iter().find(|(name, _)| is_its_own(name));
    if let Some((name, url)) = own {
        return Some((name.clone(), Some(url.clone())));
    }
    let chosen = usual_spelling(&service.provider);
    let is_usual = |provider: &&str| default_key_variable(provider).ok().flatten() == Some(key);
    let is_set_up = service.key_variable.as_deref().map_or(is_usual(&chosen), |name| name == key);
    let provider = if is_set_up { chosen } else { ["anthropic", "openai", "gemini"].into_iter().find(is_usual)? };
    let profile = Profile::for_provider(provider)?;
    let url = service.base_url.as_deref().filter(|_| is_set_up).or(value(variables, profile.url_variable?));
    Some((profile.url_variable?.into(), profile.address(provider, url)))
}

fn value<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}
