//! Choosing the model service, from vignes.yaml or from the variables that are set.

use std::sync::Arc;

use pinard_agent::{GenaiModel, Provider, default_key_variable, guess_provider};
use pinard_api::{Model, ModelSettings};
use pinard_config::{Environment, Models, default_model};

use crate::failure::{Failure, Outcome};

/// The providers that are looked for when nothing names one.
const USUAL: [&str; 3] = ["anthropic", "openai", "gemini"];

/// The settings for `model`, or for whichever usual provider has its key set.
pub fn from_variables(model: Option<&str>, environment: &Environment) -> Models {
    let base_url =
        |provider: &str| environment.get(&format!("{}_BASE_URL", provider.to_uppercase())).map(str::to_owned);
    let has_key =
        |provider: &&str| matches!(default_key_variable(provider), Ok(Some(it)) if environment.get(it).is_some());
    let guessed = model.and_then(guess_provider);
    let guessed = guessed.as_deref();
    // A gateway serves any model in its own format, whatever the model's name suggests.
    let gateway = USUAL.into_iter().find(|provider| base_url(provider).is_some() && has_key(provider));
    let provider =
        guessed.filter(has_key).or(gateway).or(guessed).or(USUAL.into_iter().find(has_key)).unwrap_or(USUAL[0]);
    Models {
        provider: provider.to_owned(),
        worker: model.or(default_model(provider)).map(str::to_owned),
        is_worker_named: model.is_some(),
        api_key_env: None,
        base_url: base_url(provider),
        settings: ModelSettings::default(),
    }
}

/// The variable that should hold the key; none for a provider that takes no key.
fn key_variable(models: &Models) -> Outcome<Option<String>> {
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
    let Some(variable) = key_variable(models)?.filter(|variable| environment.get(variable).is_none()) else {
        return Ok(());
    };
    let keyless = if models.base_url.is_some() { " (any text will do for a server that needs none)" } else { "" };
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
    };
    Ok(Arc::new(GenaiModel::new(provider).map_err(Failure::usage)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_provider_follows_the_model_and_the_variables() {
        let chosen = |model, names: &[&str]| {
            let variables = names.iter().map(|&name| (name.to_owned(), "x".to_owned())).collect();
            from_variables(model, &Environment { variables, ..Environment::default() }).provider
        };
        assert_eq!(chosen(None, &[]), "anthropic");
        assert_eq!(chosen(None, &["OPENAI_API_KEY"]), "openai");
        assert_eq!(chosen(Some("gpt-5"), &["ANTHROPIC_API_KEY"]), "openai");
        assert_eq!(chosen(Some("claude-sonnet-4-5"), &["OPENAI_API_KEY", "OPENAI_BASE_URL"]), "openai");
        assert_eq!(chosen(Some("my-own"), &["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"]), "openai");
    }
}
