//! Choosing the model service, from vignes.yaml or from the variables that are set.

use std::{fmt::Display, sync::Arc};

use pinard_agent::{HttpModel, Provider, TokenCommand, default_key_variable, guess_provider};
use pinard_config::{Environment, Models, default_model, parse_tokens};
use pinard_types::{Model, ModelSettings};

use crate::failure::{Failure, Outcome};

/// The providers that are looked for when nothing names one.
const USUAL: [&str; 3] = ["anthropic", "openai", "gemini"];
/// Holds a command that prints a token for Vertex. It is no key of vignes.yaml, whose author may not own this machine.
const TOKEN_COMMAND: &str = "VERTEX_TOKEN_COMMAND";

/// The settings for `model`, or for whichever usual provider has its key set.
pub fn from_variables(model: Option<&str>, environment: &Environment) -> Outcome<Models> {
    let base_url = |provider: &str| {
        environment.get(&format!("{}_BASE_URL", provider.trim_end_matches("_resp").to_uppercase())).map(str::to_owned)
    };
    let has_key =
        |provider: &&str| matches!(default_key_variable(provider), Ok(Some(it)) if environment.get(it).is_some());
    let guessed = model.and_then(guess_provider);
    let guessed = guessed.as_deref();
    // A gateway serves any model in its own format, whatever the model's name suggests.
    let gateway = USUAL.into_iter().find(|provider| base_url(provider).is_some() && has_key(provider));
    let provider =
        guessed.filter(has_key).or(gateway).or(guessed).or(USUAL.into_iter().find(has_key)).unwrap_or(USUAL[0]);
    let named = environment.get("PINARD_MODEL_PROVIDER").map(str::to_lowercase);
    let provider = named.as_deref().unwrap_or(provider);
    default_key_variable(provider).map_err(|error| Failure::usage(format!("PINARD_MODEL_PROVIDER: {error}")))?;
    Ok(Models {
        prices: Default::default(),
        provider: provider.to_owned(),
        worker: model.or(default_model(provider)).map(str::to_owned),
        is_worker_named: model.is_some(),
        api_key_env: None,
        base_url: base_url(provider),
        settings: settings_from_variables(environment).map_err(Failure::usage)?,
    })
}

fn settings_from_variables(environment: &Environment) -> Result<ModelSettings, String> {
    fn read<T, E: Display>(
        from: &Environment,
        name: &str,
        parse: fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>, String> {
        from.get(name).map(parse).transpose().map_err(|problem| format!("{name}: {problem}"))
    }
    let settings = ModelSettings {
        context_window: read(environment, "PINARD_CONTEXT_WINDOW", parse_tokens)?,
        max_output_tokens: read(environment, "PINARD_MAX_OUTPUT_TOKENS", parse_tokens)?,
        reasoning_effort: read(environment, "PINARD_REASONING_EFFORT", |it| serde_json::from_value(it.into()))?,
        idle_timeout: read(environment, "PINARD_IDLE_TIMEOUT", humantime::parse_duration)?,
    };
    if settings.idle_timeout.is_some_and(|it| it.is_zero()) {
        return Err("PINARD_IDLE_TIMEOUT must be more than 0".into());
    }
    settings.check().map_err(|problem| format!("{problem}; change PINARD_CONTEXT_WINDOW or PINARD_MAX_OUTPUT_TOKENS"))
}

/// A variable that is named for the key comes first, since a worker's owner may have named it to keep all else back.
fn token_command(models: &Models, environment: &Environment) -> Option<TokenCommand> {
    let script = environment.get(TOKEN_COMMAND).filter(|_| models.provider == "vertex" && models.api_key_env.is_none());
    let (variable, variables) = (TOKEN_COMMAND.into(), environment.variables.clone());
    Some(TokenCommand { variable, script: script?.into(), variables })
}

/// The variable that should hold the key; none for a provider that takes no key.
pub fn key_variable(models: &Models) -> Outcome<Option<String>> {
    let usual =
        default_key_variable(&models.provider).map_err(|error| Failure::usage(format!("models.provider: {error}")))?;
    match &models.api_key_env {
        Some(name) if !Environment::is_name(name) => {
            Err(Failure::usage("models.api_key_env must be the name of a variable, not the key itself"))
        }
        named => Ok(named.clone().or(usual.map(str::to_owned))),
    }
}

/// Fails unless the key is there.
pub fn require_key(models: &Models, environment: &Environment) -> Outcome {
    let is_missing = |name: &String| environment.get(name).is_none() && token_command(models, environment).is_none();
    let Some(variable) = key_variable(models)?.filter(is_missing) else {
        return Ok(());
    };
    let keyless = match &models.base_url {
        _ if models.provider == "vertex" => " (or VERTEX_TOKEN_COMMAND to a command that prints a token)",
        Some(_) => " (any text will do for a server that needs none)",
        None => "",
    };
    Err(Failure::usage(format!(
        "the model key is missing: set {variable} to your {} key{keyless}, in the environment or in {}",
        models.provider,
        environment.credentials_path().with_file_name("env").display()
    )))
}

/// The model service. It makes no request yet.
pub fn connect(models: &Models, environment: &Environment) -> Outcome<Arc<dyn Model>> {
    let variable = key_variable(models)?;
    let provider = Provider {
        name: models.provider.clone(),
        base_url: models.base_url.clone(),
        api_key: variable.as_deref().and_then(|variable| environment.secret(variable)),
        key_variable: variable.unwrap_or("the variable that models.api_key_env names".into()),
        settings: models.settings,
    };
    let model = HttpModel::new(provider).map_err(Failure::usage)?;
    Ok(Arc::new(match token_command(models, environment) {
        Some(command) => model.with_token_command(command),
        None => model,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_provider_follows_the_model_and_the_variables() {
        let chosen = |model, names: &[&str]| {
            let variables = names.iter().map(|&name| (name.to_owned(), "x".to_owned())).collect();
            from_variables(model, &Environment { variables, ..Environment::default() }).ok().unwrap().provider
        };
        assert_eq!(chosen(None, &[]), "anthropic");
        assert_eq!(chosen(None, &["OPENAI_API_KEY"]), "openai");
        assert_eq!(chosen(Some("gpt-6.2-sol"), &["ANTHROPIC_API_KEY"]), "openai");
        assert_eq!(chosen(Some("claude-sonnet-5-5"), &["OPENAI_API_KEY", "OPENAI_BASE_URL"]), "openai");
        assert_eq!(chosen(Some("my-own"), &["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"]), "openai");
    }
}
