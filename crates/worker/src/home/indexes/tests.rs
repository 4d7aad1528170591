use super::*;

#[test]
fn indexes_and_certificates_are_taken_and_no_login() {
    let root = tempfile::tempdir().unwrap();
    let path = |name: &str| root.path().join(name);
    for (name, text) in [
        ("etc/pip.conf", "[global]\nindex-url = https://me:SECRET@old/simple\ntimeout = 9\n"),
        ("etc/npmrc", "fund=false\nstrict-ssl=true\n_auth=SECRET\n"),
        ("node/npmrc", "nodedir=/usr"),
        ("home/ca.pem", "certificate"),
        ("home/both.pem", "certificate and PRIVATE KEY"),
        (
            "home/.config/pip/pip.conf",
            "[global]\r\nindex_url: https://pypi/simple\r\nclient-cert = /SECRET\r\ncert = ~/ca.pem\r\n\
                 proxy = me:SECRET@proxy\r\n[install]\r\nextra-index-url =\r\n  https://SECRET@a\r\n  https://b\r\n",
        ),
        (
            "home/.npmrc",
            "registry=\"https://npm/\" ; SECRET\n@us:registry=https://us/\n//us/:_authToken=SECRET\ncafile=~/both.pem",
        ),
        (
            "home/.cargo/config.toml",
            "registry.token = 'SECRET'\nenv.KEY = 'SECRET'\nsource.crates-io.replace-with = 'ours'\n\
                 registries.ours = {index = 'sparse+https://crates/'}\nregistries.other.token = 'SECRET'\nhttp.cainfo = 'ca.pem'",
        ),
        ("home/.config/uv/uv.toml", "password = 'SECRET'\n[[index]]\nurl = 'https://uv/'\ndefault = true"),
        ("home/.config/go/env", "GOPROXY=https://go,direct\nGOAUTH=SECRET"),
    ] {
        fs::create_dir_all(path(name).parent().unwrap()).unwrap();
        fs::write(path(name), text).unwrap();
    }
    let home = path("home").display().to_string();
    let variables = [
        ("HOME", home.as_str()),
        ("PIP_FIND_LINKS", &home),
        ("npm_config_registry", "https://npm/"),
        ("CARGO_REGISTRIES_OTHER_TOKEN", "SECRET"),
        ("UV_INDEX_OURS_PASSWORD", "SECRET"),
    ];
    let user = User { variables: variables.map(|(name, value)| (name.into(), value.into())).into() };
    let found = Indexes::of(&user, &["etc/pip.conf", "etc/npmrc", "node/npmrc"].map(path), true, &Passed::default());

    assert!(!for_a_task(&found).contains("SECRET"), "{found:#?}");
    let file = |name: &str| found.files[name].replace(&home, "~");
    assert_eq!(
        file(".pip/pip.conf"),
        "[global]\ncert = ~/ca.pem\nindex-url = https://pypi/simple\ntimeout = 9\n\
             [install]\nextra-index-url = https://b\n"
    );
    assert_eq!(file(".npmrc"), "registry=https://npm/\ncafile=~/both.pem\n");
    let cargo = "http.cainfo = '~/ca.pem'\nregistries.ours.index = 'sparse+https://crates/'\nsource.crates-io.replace-with = 'ours'";
    assert_eq!(file(".cargo/config.toml").parse::<Table>().unwrap(), cargo.parse::<Table>().unwrap());
    assert_eq!(file(".config/uv/uv.toml"), "[[index]]\ndefault = true\nurl = \"https://uv/\"\n");
    assert_eq!(file(".config/go/env"), "GOPROXY=https://go,direct\n");
    assert_eq!(found.variables["npm_config_registry"], "https://npm/");
    assert_eq!(found.global_npmrc, "strict-ssl=true\nnodedir=/usr\n");
    assert!(!found.shown.is_empty() && found.shown.iter().all(|it| *it == path("home/ca.pem")), "{found:?}");
    assert_eq!(found.hidden, ["etc/pip.conf", "etc/npmrc"].map(path));
}

/// All that a task gets from these files, as one text.
fn given(files: &[(&str, &str)], variables: &[(&str, &str)], passed: &[&str]) -> String {
    let root = tempfile::tempdir().unwrap();
    let path = |name: &str| root.path().join(name);
    for (name, text) in files {
        fs::create_dir_all(path(name).parent().unwrap()).unwrap();
        fs::write(path(name), text).unwrap();
    }
    let home = [("HOME", root.path().to_str().unwrap())];
    let variables = home.iter().chain(variables).map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let names: Vec<_> = passed.iter().map(|name| name.to_string()).collect();
    let passed =
        Passed { read_only: names.iter().map(|it| path(it)).collect(), variables: names.clone(), home_files: names };
    for_a_task(&Indexes::of(&User { variables }, &["etc/pip.conf", "etc/npmrc"].map(path), true, &passed))
}

fn for_a_task(Indexes { files, variables, global_npmrc, shown, hidden, settings: _, logins: _ }: &Indexes) -> String {
    format!("{files:?} {variables:?} {global_npmrc:?} shown: {shown:?} hidden: {hidden:?}")
}

#[test]
fn an_index_that_needs_a_login_is_used_only_where_that_is_passed_in() {
    const CARGO: &str = "source.crates-io.replace-with = 'ours'\nregistries.ours.index = 'sparse+https://private/'";
    let token = [("CARGO_REGISTRIES_OURS_TOKEN", "SECRET")];
    let uv = "[[index]]\nname = 'ours'\nurl = 'https://private/'";
    let check = |files: &[(&str, &str)], variables: &[(&str, &str)], login: &str, sign: &str| {
        let (without, with) = (given(files, variables, &[]), given(files, variables, &[login]));
        assert!(!without.contains(sign) && with.contains(sign) && !with.contains("SECRET"), "{without}\n{with}");
    };
    let by_variable = [(".npmrc", "registry=https://private/npm/\n//private/:_authToken=${NPM_TOKEN}")];
    check(&by_variable, &[], "NPM_TOKEN", "registry=https://private/npm/\\n//private/:_authToken=${NPM_TOKEN}");
    check(&[(".npmrc", "_auth=SECRET")], &[("npm_config_registry", "https://private")], ".npmrc", "private");
    check(
        &[(".netrc", "machine private password SECRET")],
        &[("GOPROXY", "https://private,direct")],
        ".netrc",
        "private",
    );
    check(&[(".config/uv/uv.toml", uv)], &[("UV_INDEX_OURS_PASSWORD", "SECRET")], "UV_INDEX_OURS_PASSWORD", "private");
    check(&[(".cargo/config.toml", CARGO)], &token, token[0].0, "replace-with");
    let stored = [(".cargo/config.toml", CARGO), (".cargo/credentials.toml", "registries.ours.token = 'SECRET'")];
    check(&stored, &[], ".cargo/credentials.toml", "replace-with");
    check(&stored, &[], ".cargo/credentials.toml", "cargo:token");

    let in_urls = [
        ("etc/pip.conf", "[global]\nindex-url = https://mirror/"),
        (".config/pip/pip.conf", "[global]\nindex-url = https://me:SECRET@private/"),
        (".npmrc", "registry=https://private:8443\n//private:8443/:_authToken=SECRET"),
        (".config/uv/uv.toml", "[[index]]\nurl = 'https://me:SECRET@private/'\ndefault = true"),
        (".cargo/config.toml", "source.crates-io.replace-with = 'a'\nsource.a.registry = 'https://me:SECRET@private/'"),
    ];
    let left = given(&in_urls, &[("PIP_INDEX_URL", "https://me:SECRET@private/")], &[]);
    assert!(
        left.contains("mirror") && !["private", "replace-with", "default"].iter().any(|it| left.contains(it)),
        "{left}"
    );
}

#[test]
fn a_file_of_the_systems_is_shown_if_it_is_passed_in_or_only_names_a_variable() {
    let files =
        [("etc/pip.conf", "[global]\nindex-url = https://me:a@private/"), ("etc/npmrc", "//npm/:_authToken=${T}")];
    let found = given(&files, &[], &["etc/pip.conf"]);
    assert!(found.contains("hidden: []") && found.contains("_authToken=${T}") && !found.contains("private"), "{found}");
}
