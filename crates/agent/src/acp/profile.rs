//! The agents that are known by name: how each is given its model, and kept from calling home.

use std::collections::BTreeMap;

use pinard_types::Harness;
use serde_json::json;

use super::Launch;

pub(super) struct Profile {
    /// On npm.
    pub package: &'static str,
    /// The one provider that it speaks to. With none, any.
    pub provider: Option<&'static str>,
    /// Its own variable for another address.
    pub url_variable: Option<&'static str>,
    /// Variables and home files that stand in for a key, if the `sandbox` setting passes one.
    pub logins: &'static [&'static str],
    /// Whether it adds the API's version to an address itself.
    pub adds_version: bool,
    pub launch: fn(&Access) -> Launch,
}

/// How an agent reaches its model. For whatever is absent, it has its own default.
pub(super) struct Access<'a> {
    pub provider: &'a str,
    /// The task's token, which the relay takes.
    pub key: Option<&'a str>,
    /// The relay's, or with a login that does not go through it, the service's.
    pub base_url: Option<&'a str>,
    /// Whether the service is another than the provider's own.
    pub is_elsewhere: bool,
    pub model: Option<&'a str>,
}

pub(super) fn of(harness: &Harness) -> Option<&'static Profile> {
    Some(match harness {
        Harness::Builtin | Harness::Custom { .. } => return None,
        Harness::Claude => &Profile {
            package: "@agentclientprotocol/claude-agent-acp",
            provider: Some("anthropic"),
            url_variable: Some("ANTHROPIC_BASE_URL"),
            logins: &[
                "ANTHROPIC_AUTH_TOKEN",
                "CLAUDE_CODE_OAUTH_TOKEN",
                "CLAUDE_CODE_USE_BEDROCK",
                "CLAUDE_CODE_USE_VERTEX",
                ".claude/.credentials.json",
            ],
            adds_version: true,
            launch: claude,
        },
        Harness::Codex => &Profile {
            package: "@agentclientprotocol/codex-acp",
            provider: Some("openai"),
            url_variable: Some("OPENAI_BASE_URL"),
            logins: &[".codex/auth.json", CODEX_SETTINGS],
            adds_version: false,
            launch: codex,
        },
        Harness::Gemini => &Profile {
            package: "@google/gemini-cli",
            provider: Some("gemini"),
            url_variable: Some("GOOGLE_GEMINI_BASE_URL"),
            logins: &[GEMINI_SETTINGS],
            adds_version: true,
            launch: gemini,
        },
        Harness::Opencode => &Profile {
            package: "opencode-ai",
            provider: None,
            url_variable: None,
            logins: &[".local/share/opencode/auth.json"],
            adds_version: false,
            launch: opencode,
        },
    })
}

const CODEX_SETTINGS: &str = ".codex/config.toml";
const GEMINI_SETTINGS: &str = ".gemini/settings.json";

fn claude(access: &Access) -> Launch {
    let switches = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL
        DISABLE_TELEMETRY DISABLE_AUTOUPDATER DISABLE_ERROR_REPORTING";
    let values = [
        ("ANTHROPIC_API_KEY", access.key),
        ("ANTHROPIC_BASE_URL", access.base_url),
        ("ANTHROPIC_MODEL", access.model),
        // Otherwise submit_result is hidden until the model searches for it.
        ("ENABLE_TOOL_SEARCH", Some("false")),
    ];
    // In its first mode, `auto`, each tool call costs one more request, in which a model judges it.
    Launch { mode: Some("default"), ..command(&["claude-agent-acp"], switches, &values) }
}

fn codex(access: &Access) -> Launch {
    let mut settings = String::from(
        "check_for_update_on_startup = false\n\
         web_search = \"disabled\"\n\
         analytics = { enabled = false }\n\
         feedback = { enabled = false }\n\
         otel = { exporter = \"none\", metrics_exporter = \"none\" }\n\
         features = { plugins = false, apps = false, remote_models = false }\n",
    );
    // What differs from task to task is not in the file, which overlapping tasks share.
    let mut of_the_task = json!({});
    if let Some(model) = access.model {
        of_the_task["model"] = model.into();
    }
    if let Some(url) = access.base_url.filter(|_| access.key.is_some()) {
        // Its own provider wants a login.
        settings += "model_provider = \"pinard\"\n\n[model_providers.pinard]\nname = \"pinard\"\n";
        of_the_task["model_provider"] = "pinard".into();
        of_the_task["model_providers"] = json!({"pinard": {"name": "pinard", "base_url": url, "wire_api": "responses", "env_key": "OPENAI_API_KEY"}});
    }
    let of_the_task = of_the_task.to_string();
    let values = [
        ("OPENAI_API_KEY", access.key),
        ("CODEX_CONFIG", Some(&of_the_task)),
        // Its own sandbox would shut out the broker, the network and commits.
        ("INITIAL_AGENT_MODE", Some("agent-full-access")),
    ];
    Launch { files: vec![(CODEX_SETTINGS.into(), settings)], ..command(&["codex-acp"], "NO_BROWSER", &values) }
}

fn gemini(access: &Access) -> Launch {
    let settings = json!({
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        "privacy": {"usageStatisticsEnabled": false},
        "telemetry": {"enabled": false},
        // It would download the program.
        "tools": {"useRipgrep": false},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    });
    let values = [
        ("GEMINI_API_KEY", access.key),
        ("GOOGLE_GEMINI_BASE_URL", access.base_url),
        ("GEMINI_MODEL", access.model),
        ("GEMINI_CLI_TRUST_WORKSPACE", Some("true")),
        // Otherwise it starts twice, to give itself more memory.
        ("GEMINI_CLI_NO_RELAUNCH", Some("true")),
    ];
    Launch { files: vec![(GEMINI_SETTINGS.into(), settings.to_string())], ..command(&["gemini", "--acp"], "", &values) }
}

fn opencode(access: &Access) -> Launch {
    let switches = "OPENCODE_PURE OPENCODE_DISABLE_AUTOUPDATE OPENCODE_DISABLE_MODELS_FETCH
        OPENCODE_DISABLE_DEFAULT_PLUGINS OPENCODE_DISABLE_LSP_DOWNLOAD OPENCODE_DISABLE_CLAUDE_CODE
        OPENCODE_DISABLE_EXTERNAL_SKILLS OPENCODE_DISABLE_PROJECT_CONFIG";
    let id = match access.provider {
        "anthropic" => "anthropic".into(),
        "gemini" | "gemini_ix" => "google".into(),
        // Its client for OpenAI speaks Responses, at any address.
        "openai_resp" => "openai".into(),
        // It knows no model of such a server, so with none named it has to choose among the provider's.
        _ if access.is_elsewhere && access.model.is_some() => "compatible".into(),
        other => other.replace(['_', '-'], ""),
    };
    let mut provider = json!({"options": {}});
    if access.key.is_some() {
        provider["options"]["apiKey"] = "{env:PINARD_MODEL_KEY}".into();
    }
    if let Some(url) = access.base_url {
        provider["options"]["baseURL"] = url.into();
    }
    if id == "compatible" {
        provider["npm"] = "@ai-sdk/openai-compatible".into();
    }
    let mut settings = json!({"autoupdate": false, "share": "disabled", "snapshot": false, "enabled_providers": [id]});
    if let Some(model) = access.model {
        provider["models"] = json!({model: {"tool_call": true}});
        for key in ["model", "small_model"] {
            settings[key] = format!("{id}/{model}").into();
        }
    }
    settings["provider"] = json!({&id: provider});
    let settings = settings.to_string();
    let values = [("PINARD_MODEL_KEY", access.key), ("OPENCODE_CONFIG_CONTENT", Some(&settings))];
    command(&["opencode", "acp"], switches, &values)
}

/// A command with each of `switches` set to 1, and those `values` that there are.
fn command(argv: &[&str], switches: &str, values: &[(&str, Option<&str>)]) -> Launch {
    let switches = switches.split_whitespace().map(|name| (name, Some("1")));
    let env: BTreeMap<_, _> =
        switches.chain(values.iter().copied()).filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
    Launch { argv: argv.iter().map(|&word| word.into()).collect(), env, ..Launch::default() }
}

impl Profile {
    /// The one for the agent that speaks only to that provider. Other clients of it have the same variables.
    pub fn for_provider(provider: &str) -> Option<&'static Self> {
        let all = [Harness::Claude, Harness::Codex, Harness::Gemini];
        all.iter().filter_map(of).find(|profile| profile.provider.is_some_and(|own| provider.starts_with(own)))
    }

    /// The service's address as this agent would be given it. None for the own address of a less known provider.
    pub fn address(&self, provider: &str, given: Option<&str>) -> Option<String> {
        let (own, version) = match provider {
            "anthropic" => (Some("https://api.anthropic.com"), "v1"),
            "openai" | "openai_resp" => (Some("https://api.openai.com"), "v1"),
            "gemini" | "gemini_ix" => (Some("https://generativelanguage.googleapis.com"), "v1beta"),
            "ollama" => (Some("http://localhost:11434"), "v1"),
            _ => (None, "v1"),
        };
        let url = given.or(own)?.trim_end_matches('/');
        Some(match self.adds_version {
            true => url.trim_end_matches("/v1").trim_end_matches("/v1beta").into(),
            false if url.matches('/').count() > 2 => url.into(),
            false => format!("{url}/{version}"),
        })
    }
}
