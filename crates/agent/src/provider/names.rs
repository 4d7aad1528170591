//! Providers by name.

use genai::adapter::AdapterKind;

/// A name that is no provider's.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "there is no model provider {0:?}. Use `openai` with a base_url for any compatible server, or one of: {known}",
    known = AdapterKind::all().iter().map(AdapterKind::as_lower_str).collect::<Vec<_>>().join(", ")
)]
pub struct UnknownProvider(pub String);

/// Case, `_` and `-` do not matter, so `OpenRouter` finds `open_router`.
pub(super) fn kind(provider: &str) -> Result<AdapterKind, UnknownProvider> {
    let plain = |name: &str| name.trim().replace(['_', '-'], "").to_lowercase();
    let found = AdapterKind::all().iter().find(|kind| plain(kind.as_lower_str()) == plain(provider));
    found.copied().ok_or_else(|| UnknownProvider(provider.into()))
}

/// The one spelling of a provider's name that others are compared with. An unknown name stays as it is.
pub(crate) fn usual_spelling(provider: &str) -> &str {
    kind(provider).map_or(provider, |kind| kind.as_lower_str())
}

/// The variable that usually holds a provider's key. None if it needs no key.
pub fn default_key_variable(provider: &str) -> Result<Option<&'static str>, UnknownProvider> {
    kind(provider).map(|kind| kind.default_key_env_name())
}

/// The provider that a model's id points to, if it does.
pub fn guess_provider(model_id: &str) -> Option<String> {
    match AdapterKind::from_model(model_id).ok().filter(|_| !model_id.contains("::"))? {
        // genai's answer for every name that it does not know.
        AdapterKind::Ollama => None,
        AdapterKind::OpenAIResp => Some("openai".into()),
        kind => Some(kind.as_lower_str().into()),
    }
}
