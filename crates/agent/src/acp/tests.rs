use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use pinard_types::{AgentChoice, Harness, ModelService, Network, SandboxSettings, TaskErrorKind, TranscriptEntry};
use serde_json::json;

use super::{
    Exit, Launch,
    event::{Fault, Progress, ToolUpdate},
    fault,
    launch::Variables,
    transcript_writer::TranscriptWriter,
};

const RELAY: std::net::SocketAddr = std::net::SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 7);

impl Launch {
    /// The key and the address that the relay has. The agent has to have neither, and a token and the relay's instead.
    fn relayed(&self) -> [&str; 2] {
        let ([route], given) = (&self.routes[..], format!("{:?}{:?}", self.env, self.files)) else {
            panic!("not one route")
        };
        let ((token, key), address) = (&route.keys[0], route.address.as_deref().unwrap());
        assert!(given.contains(token) && given.contains(&route.url(RELAY)), "{given}");
        assert!(!given.contains(key) && !given.contains(address), "{given}");
        [key, address]
    }
}

/// A home in which npm has installed the agents, with a Node of its own.
struct Machine {
    home: tempfile::TempDir,
    variables: Variables,
    sandbox: SandboxSettings,
}

impl Machine {
    fn with(variables: &[(&str, &str)]) -> Self {
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let mut machine = Self { home: tempfile::tempdir().unwrap(), variables, sandbox: SandboxSettings::default() };
        for (name, text) in
            [("npm/lib/node_modules/agent/cli.js", "#!/usr/bin/env -S node -x\n"), ("node/bin/node", "")]
        {
            fs::create_dir_all(machine.path(name).parent().unwrap()).unwrap();
            fs::write(machine.path(name), text).unwrap();
            fs::set_permissions(machine.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        for folder in ["npm/bin", "node/lib"] {
            fs::create_dir(machine.path(folder)).unwrap();
        }
        for name in ["claude-agent-acp", "codex-acp", "opencode"] {
            std::os::unix::fs::symlink("../lib/node_modules/agent/cli.js", machine.path("npm/bin").join(name)).unwrap();
        }
        let path = format!("{}:{}", machine.path("npm/bin").display(), machine.path("node/bin").display());
        machine.variables.insert("PATH".into(), path);
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().canonicalize().unwrap().join(name)
    }

    /// With a gateway in Anthropic's format as the service. An empty `model` names none.
    fn prepare(&self, harness: Harness, model: &str) -> Result<Launch, String> {
        let (key_variable, base_url) = (Some("GATEWAY".into()), Some("http://127.0.0.1:9/v1".into()));
        let service = ModelService { provider: "anthropic".into(), key_variable, base_url, ..ModelService::default() };
        let named_model = Some(model.to_owned()).filter(|model| !model.is_empty());
        Launch::prepare(&AgentChoice { harness, service, named_model }, &self.sandbox, &self.variables, RELAY)
            .map(Option::unwrap)
    }
}

#[test]
fn the_model_settings_serve_only_an_agent_that_fits_their_provider() {
    let machine = Machine::with(&[("GATEWAY", "k1"), ("OPENAI_API_KEY", "k2"), ("ANTHROPIC_BASE_URL", "http://other")]);
    let claude = machine.prepare(Harness::Claude, "big").unwrap();
    assert_eq!((claude.relayed(), &*claude.env["ANTHROPIC_MODEL"]), (["k1", "http://127.0.0.1:9"], "big"));

    let codex = machine.prepare(Harness::Codex, "big").unwrap();
    assert_eq!(codex.relayed(), ["k2", "https://api.openai.com/v1"]);
    assert!(!codex.env["CODEX_CONFIG"].contains(r#""model":"#) && !codex.env.values().any(|it| it == "k1"));
    assert!(machine.prepare(Harness::Codex, "gpt-5").unwrap().env["CODEX_CONFIG"].contains(r#""model":"gpt-5""#));

    let opencode = machine.prepare(Harness::Opencode, "big").unwrap();
    assert!(opencode.env["OPENCODE_CONFIG_CONTENT"].contains(r#""model":"anthropic/big""#));
}

#[test]
fn a_gateway_that_speaks_responses_serves_codex_and_opencode() {
    let machine = Machine::with(&[("GATEWAY", "k1"), ("OPENAI_API_KEY", "k2")]);
    for provider in ["openai_resp", "OpenAI-Resp"] {
        let prepare = |harness| {
            let (key_variable, base_url) = (Some("GATEWAY".into()), Some("http://127.0.0.1:9/v1".into()));
            let service = ModelService { provider: provider.into(), key_variable, base_url, ..ModelService::default() };
            let choice = AgentChoice { harness, service, named_model: Some("big".into()) };
            Launch::prepare(&choice, &machine.sandbox, &machine.variables, RELAY).unwrap().unwrap()
        };
        let codex = prepare(Harness::Codex);
        assert_eq!((codex.relayed(), codex.model.as_deref()), (["k1", "http://127.0.0.1:9/v1"], Some("big")));
        let opencode = prepare(Harness::Opencode);
        assert!(opencode.env["OPENCODE_CONFIG_CONTENT"].contains(r#""model":"openai/big""#));
        assert_eq!(opencode.relayed(), codex.relayed());
    }
}

#[test]
fn a_command_of_ones_own_gets_a_token_for_each_key_whose_service_is_known() {
    let own = [("MY_KEY", "k3"), ("MY_URL", "http://own/v1"), ("CLAUDE_CODE_OAUTH_TOKEN", "k4")];
    let mut machine = Machine::with(&[&[("GATEWAY", "k1"), ("OPENAI_API_KEY", "k2")][..], &own].concat());
    let custom =
        |env: &str| Harness::Custom { command: vec!["opencode".into()], env: env.split(' ').map(Into::into).collect() };
    for (env, relayed) in [
        ("GATEWAY", ["k1", "http://127.0.0.1:9"]),
        ("OPENAI_API_KEY", ["k2", "https://api.openai.com/v1"]),
        ("MY_KEY MY_URL", ["k3", "http://own/v1"]),
    ] {
        assert_eq!(machine.prepare(custom(env), "").unwrap().relayed(), relayed);
    }
    assert_eq!(machine.prepare(custom("MY_KEY"), "").unwrap().env["MY_KEY"], "k3");

    machine.variables.remove("GATEWAY");
    machine.sandbox.env.push("CLAUDE_CODE_OAUTH_TOKEN".into());
    assert_eq!(machine.prepare(Harness::Claude, "").unwrap().relayed(), ["k4", "http://127.0.0.1:9"]);
}

#[test]
fn an_unknown_or_retired_model_names_its_setting() {
    for said in [
        "API Error: 404 model: claude-x",
        "There's an issue with the selected model (claude-x). It may not exist.",
        "This model models/gemini-x is no longer available.",
    ] {
        let fault = Fault::Error { wants_login: false, message: said.into() };
        let error = fault::judge(&Launch::default(), &fault, &Exit { code: None, stderr: String::new() }, true);
        assert!(error.kind == TaskErrorKind::Blocked && error.message.contains("models.worker.id"), "{error}");
    }
    assert_eq!(fault::of_the_provider(&Launch::default(), "The User model is deprecated."), None);
}

#[test]
fn an_agent_chooses_its_own_model_if_none_is_named() {
    let machine = Machine::with(&[("GATEWAY", "k")]);
    assert_eq!(machine.prepare(Harness::Claude, "").unwrap().env.get("ANTHROPIC_MODEL"), None);
    let settings = &machine.prepare(Harness::Opencode, "").unwrap().env["OPENCODE_CONFIG_CONTENT"];
    assert!(settings.contains("baseURL") && !settings.contains("model"), "{settings}");
}

#[test]
fn a_program_in_the_home_is_shown_with_its_packages_and_its_node_and_no_more() {
    let machine = Machine::with(&[("GATEWAY", "k")]);
    let expected = ["npm/bin/claude-agent-acp", "npm/lib/node_modules", "node/lib", "node/bin/node"];
    assert_eq!(machine.prepare(Harness::Claude, "m").unwrap().shown, expected.map(|name| machine.path(name)));
}

#[test]
fn the_users_own_settings_file_stands_and_may_replace_the_key() {
    let mut machine = Machine::with(&[]);
    machine.sandbox.home_files.push("~/.codex/config.toml".into());
    assert_eq!(machine.prepare(Harness::Codex, "m").unwrap().files, []);
}

#[test]
fn what_is_missing_comes_with_its_remedy() {
    let mut machine = Machine::with(&[("GATEWAY", "k"), ("GEMINI_API_KEY", "k"), ("OPENAI_API_KEY", " ")]);
    let custom = |program: &str, env: &str| Harness::Custom { command: vec![program.into()], env: vec![env.into()] };
    let wrong = [Harness::Codex, Harness::Gemini, custom("./agent", "GATEWAY"), custom("opencode", "UNSET")];
    let mut errors = wrong.map(|harness| machine.prepare(harness, "m").err().unwrap()).to_vec();
    fs::remove_file(machine.path("node/bin/node")).unwrap();
    errors.extend(machine.prepare(Harness::Claude, "m").err());
    machine.sandbox.network = Network::Closed;
    errors.extend(machine.prepare(Harness::Claude, "m").err());
    insta::assert_snapshot!(errors.join("\n"), @r"
    the agent codex has no key: set OPENAI_API_KEY to your openai key
    the agent gemini needs the program gemini, which is not on the PATH; install it with `npm install --global @google/gemini-cli`
    agent.command names ./agent, which is no program here; put it on the PATH, or start its path with / or ~/
    agent.env names UNSET, which is not set; set it, or take it off the list
    the agent claude needs node, which is not on the PATH; install it
    the agent claude calls its model from inside the sandbox, which has no network; remove `network: false`, or use `agent: builtin`
    ");
}

#[test]
fn a_providers_error_decides_whether_the_run_waits_asks_or_fails() {
    let kind = |message: &str| {
        let fault = Fault::Error { wants_login: false, message: message.into() };
        fault::judge(&Launch::default(), &fault, &Exit { code: None, stderr: String::new() }, true).kind
    };
    let later = TaskErrorKind::Postponed { retry_after: None, timed_out: false };
    assert_eq!(kind("Request timed out"), TaskErrorKind::Postponed { retry_after: None, timed_out: true });
    assert_eq!(kind("exceeded retry limit, last status: 429 Too Many Requests"), later);
    assert_eq!(kind(r#"Internal error: {"type":"rate_limit_error"} for this API key"#), later);
    assert_eq!(kind("API Error: 503 upstream"), later);
    assert_eq!(kind("Invalid API key"), TaskErrorKind::KeyRefused);
    assert_eq!(kind("connect ECONNREFUSED 127.0.0.1:9"), TaskErrorKind::Blocked);
    assert_eq!(kind("prompt is too long: 204290 tokens"), TaskErrorKind::Failed);
}

#[test]
fn pieces_become_whole_entries() {
    let mut writer = TranscriptWriter::new(vec!["reply".into()]);
    writer.hear("Let me ");
    writer.hear("look.");
    assert_eq!(writer.take_said().unwrap(), "Let me look.");

    let update = |id: &str, progress| ToolUpdate { id: id.into(), progress, ..ToolUpdate::default() };
    let pieces = [
        ToolUpdate { name: Some("Bash".into()), args: Some(json!({})), ..update("1", Progress::Announced) },
        ToolUpdate { title: Some("mcp__pinard__reply".into()), ..update("2", Progress::Running) },
        ToolUpdate { args: Some(json!({"command": "env"})), ..update("1", Progress::Announced) },
        ToolUpdate { output: Some("no".into()), ..update("1", Progress::Failed) },
        update("1", Progress::Failed),
        update("2", Progress::Done),
        update("3", Progress::Announced),
    ];
    let entries: Vec<_> = pieces.into_iter().flat_map(|piece| writer.note(piece)).collect();
    let call = TranscriptEntry::ToolCall { name: "Bash".into(), args: json!({"command": "env"}) };
    let result = TranscriptEntry::ToolResult { name: "Bash".into(), text: "no".into(), is_error: true };
    assert_eq!((entries, writer.rounds, writer.end_turn().len()), (vec![call, result], 2, 1));
}
