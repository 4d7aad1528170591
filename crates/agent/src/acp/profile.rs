//! The agents that are known by name: how each is given its model, and kept from calling home.

use std::collections::BTreeMap;

use pinard_api::Harness;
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
    pub launch: fn(&Access) -> Launch,
}

/// How an agent reaches its model. For whatever is absent, it has its own default.
pub(super) struct Access<'a> {
    pub provider: &'a str,
    pub key: Option<&'a str>,
    pub base_url: Option<&'a str>,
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
            launch: claude,
        },
        Harness::Codex => &Profile {
            package: "@agentclientprotocol/codex-acp",
            provider: Some("openai"),
            url_variable: Some("OPENAI_BASE_URL"),
            logins: &[".codex/auth.json", CODEX_SETTINGS],
            launch: codex,
        },
        Harness::Gemini => &Profile {
            package: "@google/gemini-cli",
            provider: Some("gemini"),
            url_variable: Some("GOOGLE_GEMINI_BASE_URL"),
            logins: &[GEMINI_SETTINGS],
            launch: gemini,
        },
        Harness::Opencode => &Profile {
            package: "opencode-ai",
            provider: None,
            url_variable: None,
            logins: &[".local/share/opencode/auth.json"],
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
        ("ANTHROPIC_BASE_URL", access.base_url.map(without_version)),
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
    if access.key.is_some() {
        // Its own provider wants a login, which would write the key to a file. A JSON string is a TOML string too.
        let url = json!(with_version(access.base_url.unwrap_or("https://api.openai.com"), "v1"));
        settings += &format!(
            "model_provider = \"pinard\"\n\n[model_providers.pinard]\nname = \"pinard\"\nbase_url = {url}\n\
             wire_api = \"responses\"\nenv_key = \"OPENAI_API_KEY\"\n"
        );
    }
    // Not in the file, which overlapping tasks share.
    let model = access.model.map(|model| json!({"model": model}).to_string());
    let values = [
        ("OPENAI_API_KEY", access.key),
        ("CODEX_CONFIG", model.as_deref()),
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
        ("GOOGLE_GEMINI_BASE_URL", access.base_url.map(without_version)),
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
    let (id, version) = match (access.provider, access.base_url) {
        ("anthropic", _) => ("anthropic".into(), "v1"),
        ("gemini" | "gemini_ix", _) => ("google".into(), "v1beta"),
        // Its client for OpenAI speaks Responses, at any address.
        ("openai_resp", _) => ("openai".into(), "v1"),
        // It knows no model of such a server, so with none named it has to choose among the provider's.
        (_, Some(_)) if access.model.is_some() => ("compatible".into(), "v1"),
        (other, _) => (other.replace(['_', '-'], ""), "v1"),
    };
    let mut provider = json!({"options": {}});
    if access.key.is_some() {
        provider["options"]["apiKey"] = "{env:PINARD_MODEL_KEY}".into();
    }
    if let Some(url) = access.base_url {
        provider["options"]["baseURL"] = with_version(url, version).into();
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

/// For a client that adds the API's version itself.
fn without_version(url: &str) -> &str {
    url.trim_end_matches('/').trim_end_matches("/v1").trim_end_matches("/v1beta")
}

/// For a client that does not: a bare origin gets it.
fn with_version(url: &str, version: &str) -> String {
    let url = url.trim_end_matches('/');
    if url.matches('/').count() > 2 { url.into() } else { format!("{url}/{version}") }
}
