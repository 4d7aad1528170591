//! Which forge a vigne is on, and the account for each.

use super::*;

const BOTH: &str = "owner: alice\ngitlab: {host: gitlab.example.com}\ngitea: {host: gitea.example.com, owner: '@Ali'}";
const MIXED: &str = "vignes:\n  a: {repo: g/api}\n  b: {repo: g/api, pressoir: gitea}";
const TOKENS: [(&str, &str); 2] = [("PINARD_GITLAB_TOKEN", "of-gitlab"), ("PINARD_GITEA_TOKEN", "of-gitea")];

/// The credentials for a vignoble, with these variables alone. An error has no folder in it.
fn load(credentials: &str, vignes: Option<&str>, variables: &[(&str, &str)]) -> Result<Credentials, String> {
    let (dir, mut environment) = folder(&[(".config/pinard/credentials.yaml", credentials), ("key", "")]);
    environment.variables.retain(|name, _| name == "HOME");
    environment.variables.extend(variables.iter().map(|&(name, value)| (name.into(), value.into())));
    let config = vignes.map(|text| parse(text).unwrap());
    let folder = format!("{}/.config/pinard/", dir.path().display());
    Credentials::load(&environment, config.as_ref()).map_err(|error| error.0.replace(&folder, ""))
}

fn places(text: &str) -> Vec<(Provider, String)> {
    let config = parse(text).unwrap();
    assert_eq!(config.warnings, [""; 0]);
    config.vignes.into_values().map(|vigne| (vigne.provider, vigne.repo)).collect()
}

#[test]
fn a_pressoir_is_a_word_or_a_map_at_the_top_or_in_a_vigne() {
    for pressoir in ["gitea", "Gitea", "{provider: gitea}"] {
        for text in [
            format!("pressoir: {pressoir}\nvignes: {{a: {{repo: o/a}}}}"),
            format!("vignes: {{a: {{repo: o/a, pressoir: {pressoir}}}}}"),
        ] {
            assert_eq!(places(&text), [(Provider::Gitea, "o/a".into())], "{text}");
        }
    }
    assert_eq!(places("vignes: {a: {repo: o/a}}"), [(Provider::GitLab, "o/a".into())]);
}

#[test]
fn what_the_top_says_of_one_forge_does_not_hold_for_the_other() {
    let text = "gitlab_host: lab.example.com\ngitlab_group: group\n\
                pressoir: {provider: gitea, host: tea.example.com, org: org}\n\
                vignes:\n  a: {repo: a}\n  b: {repo: b, pressoir: gitlab}\n  c: {repo: c, pressoir: {org: other}}";
    let expected = [(Provider::Gitea, "org/a"), (Provider::GitLab, "group/b"), (Provider::Gitea, "other/c")];
    assert_eq!(places(text), expected.map(|(provider, repo)| (provider, repo.into())));
    let accounts = load("owner: alice", Some(text), &TOKENS).unwrap().accounts;
    assert_eq!(accounts.values().map(Account::host).collect::<Vec<_>>(), ["lab.example.com", "tea.example.com"]);
}

#[test]
fn giteas_section_has_the_same_keys_as_gitlabs_and_a_variable_of_its_own() {
    let text = "gitea:\n  host: http://127.0.0.1:3000/git/api/v1/\n  user: '@bot'\n  owner_token_env: MINE\n  \
                ssh_key: ~/key\n  ca_file: ~/key\n  git_name: Bot\n  git_email: bot@example.com\n  reviewer: bob";
    let credentials = load(text, None, &[TOKENS[1], ("MINE", "of-alice")]).unwrap();
    assert_eq!((credentials.accounts.len(), &*credentials.warnings), (1, &[][..]));
    let account = &credentials.accounts[&Provider::Gitea];
    assert_eq!((&*account.url, account.token.expose_secret()), ("http://127.0.0.1:3000/git", "of-gitea"));
    assert_eq!((account.user.as_deref(), account.reviewer.as_deref()), (Some("bot"), Some("bob")));
    assert_eq!(account.owner_token.as_ref().unwrap().expose_secret(), "of-alice");
    assert_eq!(account.token_page(), "http://127.0.0.1:3000/git/user/settings/applications");

    let renamed = load("gitea: {host: h, token_env: OTHER}", None, &[TOKENS[1], ("OTHER", "another")]).unwrap();
    assert_eq!(renamed.accounts[&Provider::Gitea].token.expose_secret(), "another");
}

#[test]
fn a_mixed_vignoble_has_a_token_and_an_owner_for_each_forge() {
    let accounts = load(BOTH, Some(MIXED), &TOKENS).unwrap().accounts;
    let found: Vec<_> =
        accounts.values().map(|it| (it.token.expose_secret(), it.owner.as_deref(), it.reviewer.as_deref())).collect();
    assert_eq!(found, [("of-gitlab", Some("alice"), None), ("of-gitea", Some("Ali"), None)]);
}

#[test]
fn a_forge_that_no_vigne_is_on_needs_no_token_but_its_secrets_stay_hidden() {
    let text = "gitlab: {host: h, token_env: LAB, owner_token_env: MINE, ssh_key: ~/key}\ngitea: {host: h}";
    let credentials = load(text, Some("pressoir: gitea"), &[TOKENS[1]]).unwrap();
    assert_eq!(credentials.accounts.keys().collect::<Vec<_>>(), [&Provider::Gitea]);
    assert_eq!(
        credentials.token_variables().collect::<Vec<_>>(),
        ["LAB", "MINE", "PINARD_GITEA_TOKEN", "PINARD_GITHUB_TOKEN"]
    );
    assert_eq!(credentials.secret_in("LAB").as_deref(), Some("GitLab token"));
    assert!(credentials.secret_files().iter().any(|file| file.ends_with("key")));
}

#[test]
fn a_command_that_needs_no_token_still_knows_every_key_file() {
    let written = "github: {app_id: 1, app_key: app.pem}\ngitlab: {ssh_key: ~/key}\nnats: {credentials: n.creds}";
    let (_folder, environment) = folder(&[(".config/pinard/credentials.yaml", written)]);
    let files = Credentials::files_with_secrets(&environment);
    let names: Vec<_> = files.iter().map(|file| file.file_name().unwrap()).collect();
    assert_eq!(names, ["credentials.yaml", "env", "key", "app.pem", "n.creds"]);
}

#[test]
fn the_tokens_variable_may_be_named_in_vignes_yaml() {
    let vignes = "vignes: {a: {repo: o/a, pressoir: {provider: github, token_env: OURS}}}";
    let token = |credentials| {
        let loaded = load(credentials, Some(vignes), &[("OURS", "ours"), ("MINE", "mine")]).unwrap();
        let account = &loaded.accounts[&Provider::GitHub];
        assert!(loaded.secret_in(&account.token_env).is_some());
        account.token.expose_secret().to_owned()
    };
    assert_eq!([token("owner: alice"), token("github: {token_env: MINE}")], ["ours", "mine"]);
}

#[test]
fn a_gitea_repo_may_be_pasted_as_the_address_of_any_of_its_pages() {
    for repo in [
        "https://Git.example.com/tea/o/api",
        "https://git.example.com/tea/o/api.git",
        "https://git.example.com/tea/o/api/src/branch/main",
        "git.example.com/tea/o/api/issues/3?x=1#issuecomment-4",
        "git@git.example.com:o/api.git",
        "ssh://git@git.example.com:2222/o/api.git",
        "o/api",
    ] {
        let mut config = parse(&format!("pressoir: gitea\nvignes: {{api: {{repo: '{repo}'}}}}")).unwrap();
        config.locate(Provider::Gitea, "https://git.example.com/tea");
        assert_eq!(config.vignes["api"].repo, "o/api", "{repo}");
    }
}

#[test]
fn github_is_github_com_however_that_is_written_and_an_app_needs_no_token() {
    for host in ["", "host: github.com,", "host: 'https://api.github.com/',", "host: 'http://www.GitHub.com/acme',"] {
        let credentials =
            load(&format!("github: {{{host} app_id: 12, app_key: ~/key, user: 'b[bot]'}}"), None, &[]).unwrap();
        let Account { url, app, user, .. } = &credentials.accounts[&Provider::GitHub];
        let app = app.as_ref().unwrap();
        assert_eq!((&**url, &*app.id, &*app.label, user.as_deref()), ("https://github.com", "12", "pinard", Some("b")));
        assert!(credentials.secret_files().contains(&app.key));
    }
    assert_eq!(Provider::GitHub.url("api.example.com/api/v3/").unwrap(), "https://api.example.com");
}

#[test]
fn a_wrong_forge_setting_is_refused_with_its_remedy() {
    let of_vignes = [
        "pressoir: bitbucket",
        "vignes:\n  a: {repo: o/a, pressoir: {provider: gogs}}",
        "pressoir: {provider: gitea, host: one}\nvignes:\n  a: {repo: o/a, pressoir: {host: two}}",
        "pressoir: {provider: github, token_env: ONE}\nvignes:\n  a: {repo: o/a, pressoir: {token_env: TWO}}",
        "pressoir: {provider: github, token_env: 0123abcd}",
        "gitlab_group: g\nvignes:\n  a: {repo: a, pressoir: gitea}",
        "pressoir: gitea\nvignes:\n  a: {repo: o/a}\n  b: {repo: O/A}",
    ];
    let of_credentials = [
        load("gitea: {host: h}", Some("vignes: {a: {repo: o/a}}"), &TOKENS),
        load("gitlab: {host: h}", Some(MIXED), &TOKENS),
        load(BOTH, Some(MIXED), &TOKENS[..1]),
        load("gitea: {host: h, token_env: 0123abcd}", None, &TOKENS),
        load("gitea: {host: 'https://bot:secret@h'}", None, &TOKENS),
        load("gitea: {host: h, app_id: 1}", None, &TOKENS),
        load("github: {app_id: 1}", None, &[]),
        load("github: {app_id: 1, app_key: ~/key, app_label: 'a, b'}", None, &[]),
    ];
    let errors =
        of_vignes.map(|text| parse(text).unwrap_err()).into_iter().chain(of_credentials.map(Result::unwrap_err));
    insta::assert_snapshot!(errors.collect::<Vec<_>>().join("\n"));
}

#[test]
fn with_no_credentials_file_the_remedy_names_the_vignobles_forge() {
    let error = Credentials::load(&folder(&[]).1, Some(&parse("pressoir: gitea").unwrap())).unwrap_err().0;
    assert!(error.contains("run `aoc init --gitea-host HOST --owner YOU`"), "{error}");
}

#[test]
fn the_starter_files_for_gitea_work_together() {
    let host = "http://127.0.0.1:3000/tea";
    for repo in
        ["api", "o/api", "http://127.0.0.1:3000/tea/o/api.git", "http://127.0.0.1:3000/tea/o/api/src/branch/main"]
    {
        let starter = Starter {
            forge: Provider::Gitea,
            host: Some(host),
            group: Some("o"),
            sandbox: Isolation::None,
            provider: "anthropic",
            model: None,
            base_url: None,
            repo: Some(repo),
            test_command: None,
        };
        let text = starter.text(Path::new("vignes.yaml"), &Environment::default()).unwrap();
        assert_eq!(places(&text), [(Provider::Gitea, "o/api".into())], "{repo}");
        assert!(parse(&text).unwrap().vignes.contains_key("api"), "{text}");
        let credentials =
            load(&starter_credentials(Provider::Gitea, host, Some("alice")), Some(&text), &TOKENS[1..]).unwrap();
        let account = &credentials.accounts[&Provider::Gitea];
        assert_eq!((&*account.url, account.owner.as_deref(), &*credentials.warnings), (host, Some("alice"), &[][..]));
    }
}

#[test]
fn a_vigne_can_be_added_on_the_other_forge() {
    let (_dir, environment) = folder(&[("vignes.yaml", "vignes:\n  a:\n    repo: g/api\n")]);
    let vigne =
        NewVigne { name: "b".into(), repo: "g/api".into(), forge: Some(Provider::Gitea), ..NewVigne::default() };
    let text = add_vigne(&Vignoble::find(&environment).unwrap(), &vigne, &environment).unwrap();
    assert_eq!(places(&text), [(Provider::GitLab, "g/api".into()), (Provider::Gitea, "g/api".into())]);
}
