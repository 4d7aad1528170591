mod forges;

use std::{path::Path, time::Duration};

use pinard_forge::Role;
use pinard_types::{Harness, Isolation};
use secrecy::ExposeSecret;

use super::*;

fn parse(text: &str) -> Result<Config, String> {
    Config::parse(Path::new("vignes.yaml"), text, &Environment::default()).map_err(|error| error.0)
}

/// A folder with these files, and an environment that is at home in it.
fn folder(files: &[(&str, &str)]) -> (tempfile::TempDir, Environment) {
    let dir = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = dir.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let variables = [("HOME", dir.path().to_str().unwrap()), ("PINARD_GITLAB_TOKEN", "t0ken\n")];
    let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let environment = Environment { variables, current_dir: dir.path().to_owned() };
    (dir, environment)
}

#[test]
fn an_empty_file_gives_the_defaults() {
    for text in
        ["", "# nothing yet\n", "vignes:\n", &starter_vignes(Provider::GitLab, Some("gitlab.example.com"), None)]
    {
        let config = parse(text).unwrap();
        assert_eq!((config.poll_interval, config.limits), (Duration::from_secs(30), Limits::default()));
        assert_eq!(config.warnings, [""; 0]);
    }
}

#[test]
fn a_vigne_inherits_what_it_does_not_override() {
    let config = parse(
        "auto_merge: true\npost_merge_grace: 200ms\napprovers: ['@bob']\nsandbox: {env: [A]}\ngitlab_group: group\n\
         models: {provider: openai, worker: {id: m, tier: high}}\n\
         vignes:\n  a: {repo: a}\n  b: {repo: group/b, auto_merge: false, sandbox: none, model: {id: big},\n    \
         approvers: {min_role: Maintainer}, monitor_post_merge: false, tests: {strategy: none}}",
    );
    let config = config.unwrap();
    let (a, b) = (&config.vignes["a"], &config.vignes["b"]);
    assert_eq!((a.repo.as_str(), a.auto_merge, a.model.as_str()), ("group/a", true, "m"));
    assert_eq!((a.post_merge_grace, b.post_merge_grace), (Some(Duration::from_millis(200)), None));
    assert_eq!((b.auto_merge, b.model.as_str(), b.tests.strategy), (false, "big", TestStrategy::None));
    assert_eq!(
        (a.sandbox.kind, b.sandbox.kind, &b.sandbox.env),
        (Isolation::Bubblewrap, Isolation::None, &vec!["A".into()])
    );
    assert_eq!(a.people("pinard", None).approvers, ["bob"]);
    assert_eq!(b.people("pinard", None).approver_role, Some(Role::Maintainer));
    assert_eq!(config.warnings, [""; 0]);
}

#[test]
fn an_agent_is_a_name_or_a_command_and_a_vigne_may_have_its_own() {
    let config = parse(
        "agent: Claude\nmodels: {api_key_env: KEY}\nvignes:\n  a: {repo: g/a}\n  b: {repo: g/b, agent: builtin}\n  \
         c: {repo: g/c, agent: {command: [mine, --acp], env: [MY_KEY]}}",
    );
    let config = config.unwrap();
    let custom = Harness::Custom { command: vec!["mine".into(), "--acp".into()], env: vec!["MY_KEY".into()] };
    let agents: Vec<_> = config.vignes.values().map(|vigne| vigne.agent.harness.clone()).collect();
    assert_eq!(agents, [Harness::Claude, Harness::Builtin, custom]);
    assert_eq!(config.vignes["a"].agent.service.key_variable.as_deref(), Some("KEY"));
    assert_eq!(config.warnings, [""; 0]);
}

#[test]
fn an_unknown_key_is_named_with_its_line_and_its_nearest_neighbour() {
    let config = parse(
        "automerge: true\nvignes:\n  api:\n    repo: g/api\n    tests: {comand: make}\n    sandbox: {netwrk: false}\n",
    );
    insta::assert_snapshot!(config.unwrap().warnings.join("\n"), @r"
    vignes.yaml:1: the unknown key `automerge` is ignored; the nearest known key is `auto_merge`
    vignes.yaml:5: the unknown key `comand` is ignored; the nearest known key is `command`
    vignes.yaml:6: the unknown key `netwrk` is ignored; the nearest known key is `network`
    ");
}

#[test]
fn a_wrong_value_is_refused_with_its_remedy() {
    let texts = [
        "poll_interval: 30",
        "poll_interval: 0s",
        "auto_merge: perhaps",
        "sandbox: docker",
        "agent: cursor",
        "agent: [claude, codex]",
        "agent: {command: []}",
        "vignes:\n  a: {repo: g/api, agent: {command: [x], env: [KEY=sk-1]}}",
        "trusted_role: boss",
        "vignes:\n  api: {}",
        "vignes:\n  api: {repo: api}",
        "vignes:\n  ../x: {repo: g/api}",
        "vignes:\n  a: {repo: g/api}\n  b: {repo: G/API}",
        "vignes:\n  a: {repo: g/api, branch: work}",
        "models: {provider: ollama}\nvignes:\n  a: {repo: g/api}",
        "auto_merge: true\nauto_merge: false",
        "vignes:\n\tapi: {}",
    ];
    insta::assert_snapshot!(texts.map(|text| parse(text).unwrap_err()).join("\n"));
}

#[test]
fn a_repo_may_be_pasted_as_an_address() {
    for repo in ["https://gitlab.example.com/a/b/c/-/issues?x=1", "git@gitlab.example.com:a/b/c.git", "/a/b/c/"] {
        assert_eq!(parse(&format!("vignes: {{c: {{repo: '{repo}'}}}}")).unwrap().vignes["c"].repo, "a/b/c");
    }
}

#[test]
fn credentials_are_read_as_people_save_them() {
    let text =
        "\u{feff}nats:\r\n  user: '@Alice'\r\ngitlab:\r\n  host: http://127.0.0.1:8080/gitlab/\r\n  ssh_key: ~/key\r\n";
    let (dir, environment) = folder(&[(".config/pinard/credentials.yaml", text), ("key", "")]);
    let account = &Credentials::load(&environment, None).unwrap().accounts[&Provider::GitLab];
    assert_eq!((account.owner.as_deref(), account.reviewer.as_deref()), (Some("Alice"), None));
    assert_eq!(account.url, "http://127.0.0.1:8080/gitlab");
    assert_eq!(account.token.expose_secret(), "t0ken");
    assert_eq!(account.ssh_key, Some(dir.path().join("key")));
}

#[test]
fn a_token_pasted_into_the_file_is_not_repeated_in_the_error() {
    let (_dir, environment) =
        folder(&[(".config/pinard/credentials.yaml", "gitlab: {host: h, token_env: glpat-secret}")]);
    let error = Credentials::load(&environment, None).unwrap_err().0;
    assert!(
        error.ends_with("must be the name of a variable, not the token itself") && !error.contains("glpat"),
        "{error}"
    );
}

#[test]
fn adding_a_vigne_keeps_the_comments_and_the_indentation() {
    let vigne = NewVigne { name: "web".into(), repo: "g/web".into(), auto_merge: true, ..NewVigne::default() };
    let added = |text: &str| {
        let (_dir, environment) = folder(&[("vignes.yaml", text)]);
        add_vigne(&Vignoble::find(&environment).unwrap(), &vigne, &environment)
    };
    assert_eq!(
        added("vignes:\n    api:  # ours\n        repo: g/api\n\n# Slowly.\npoll_interval: 1m").unwrap(),
        "vignes:\n    api:  # ours\n        repo: g/api\n    web:\n        repo: g/web\n        auto_merge: true\n\n# Slowly.\npoll_interval: 1m\n"
    );
    for empty in ["", "vignes: {}\n"] {
        assert_eq!(added(empty).unwrap(), "vignes:\n  web:\n    repo: g/web\n    auto_merge: true\n");
    }
    assert!(added("vignes: {api: {repo: g/api}}").unwrap_err().0.ends_with("add web by hand"));
    assert!(added("vignes:\n  web: {repo: g/other}").unwrap_err().0.contains("already a vigne web"));
}

#[test]
fn a_pasted_address_loses_its_gitlabs_host_and_path_prefix() {
    for repo in [
        "https://Git.example.com/gl/g/api/-/tree/main",
        "git.example.com/gl/g/api.git",
        "git@git.example.com:g/api",
        "g/api",
    ] {
        let mut config = parse(&format!("vignes: {{api: {{repo: '{repo}'}}}}")).unwrap();
        config.locate(Provider::GitLab, "https://git.example.com/gl");
        assert_eq!(config.vignes["api"].repo, "g/api", "{repo}");
    }
}

#[test]
fn what_cannot_be_read_as_it_was_meant_is_refused_with_its_cause() {
    assert!(parse("approvers: alice, bob").unwrap_err().contains("write several as a list"));
    assert!(parse("approvers: @alice").unwrap_err().contains("in quotes"));
    assert!(parse("vignes:\n\tapi: {repo: g/api}").unwrap_err().contains("tab"));
    let wide: String = "owner: alice\n".chars().flat_map(|c| [c, '\0']).collect();
    let (_dir, environment) = folder(&[(".config/pinard/credentials.yaml", &wide), (".config/pinard/env", &wide)]);
    for error in [Credentials::load(&environment, None).unwrap_err(), env_file_variables(&environment).err().unwrap()] {
        assert!(error.0.ends_with("save it as UTF-8"), "{error}");
    }
}
