//! The package indexes and certificates that this machine is set to use, and nothing else of its settings.

use std::{env, fs, path::PathBuf, process::Command};

use serde_json::{Value, json};

use crate::world::Home;

const PASSED: &str = "SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE PIP_CERT NODE_EXTRA_CA_CERTS CARGO_HTTP_CAINFO
    HTTPS_PROXY https_proxy";

/// Gives them to the daemon that will run in `home`. The result is the same for CI, as a job's variables.
pub fn pass_on(home: &mut Home) -> Value {
    home.lend_toolchains();
    for name in PASSED.split_whitespace() {
        env::var(name).into_iter().for_each(|value| home.set(name, &value));
    }
    let cache = home.root().join("runner");
    let mut variables = json!({"CACHE": cache, "CARGO_HOME": cache.join("cargo")});
    let pip = env::var("PIP_INDEX_URL").ok().or_else(|| asks("python3", "-m pip config get global.index-url"));
    for (name, index) in [("PIP_INDEX_URL", pip), ("NPM_CONFIG_REGISTRY", asks("npm", "config get registry"))] {
        let Some(index) = index else { continue };
        home.set(name, &index);
        variables[name] = index.into();
    }
    let cargo_home =
        env::var_os("CARGO_HOME").map(PathBuf::from).or(env::home_dir().map(|it| it.join(".cargo"))).unwrap();
    let mut cargo: toml::Table =
        fs::read_to_string(cargo_home.join("config.toml")).unwrap_or_default().parse().unwrap();
    cargo.retain(|key, _| ["source", "http"].contains(&key));
    for file in ["../.cargo/config.toml", "../runner/cargo/config.toml"] {
        home.write(file, &cargo.to_string());
    }
    variables
}

fn asks(program: &str, question: &str) -> Option<String> {
    let output = Command::new(program).args(question.split(' ')).output().ok().filter(|it| it.status.success())?;
    Some(String::from_utf8(output.stdout).unwrap().trim().to_owned())
}
