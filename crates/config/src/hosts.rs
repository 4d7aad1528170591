//! Adds to a vigne's `sandbox.network.allow`, and keeps the rest of the file as it was written.

use std::path::Path;

use pinard_types::{HostPattern, Network};
use serde_json::{Value, json};
use yamlpatch::{Op, Patch};
use yamlpath::{Component, Document, Route};

use crate::{Config, ConfigError, Environment, Vignoble, yaml};

/// The text of vignes.yaml with these hosts allowed for that vigne, or with none for all.
pub fn allow_hosts(
    vignoble: &Vignoble,
    vigne: Option<&str>,
    hosts: &[HostPattern],
    environment: &Environment,
) -> Result<String, ConfigError> {
    allow_in(&vignoble.file, &yaml::read_text(&vignoble.file)?, vigne, hosts, environment)
}

fn allow_in(
    file: &Path,
    text: &str,
    vigne: Option<&str>,
    hosts: &[HostPattern],
    environment: &Environment,
) -> Result<String, ConfigError> {
    let before = Config::parse(file, text, environment)?;

    let network = |config: &Config| {
        vigne
            .map_or(Some(&config.sandbox), |name| config.vignes.get(name).map(|it| &it.sandbox))
            .map(|it| it.network.clone())
    };
    let allowed = match network(&before) {
        Some(Network::Allow(allowed)) => allowed,
        Some(Network::Open) => return Err(ConfigError::at(file, "sandbox.network is true, which allows every host")),
        Some(Network::Closed) => {
            return Err(ConfigError::at(file, "sandbox.network is false, which allows no host; remove that first"));
        }
        None if before.vignes.is_empty() => {
            return Err(ConfigError::at(file, "there is no vigne; add one with `aoc add vigne`"));
        }
        None => {
            let names = Vec::from_iter(before.vignes.keys().cloned()).join(", ");
            return Err(ConfigError::at(
                file,
                format!("there is no vigne {}; name one of: {names}", vigne.unwrap_or_default()),
            ));
        }
    };
    let mut new: Vec<_> = hosts.iter().filter(|host| !allowed.contains(host)).map(ToString::to_string).collect();
    new.dedup();
    if new.is_empty() {
        return Ok(text.into());
    }
    let is_as_wanted = |edited: &String| {
        let Ok(after) = Config::parse(file, edited, environment) else { return false };
        let is_kept = |name: &String| {
            vigne.is_none_or(|own| own == name)
                || after.vignes.get(name).map(|it| &it.sandbox) == Some(&before.vignes[name].sandbox)
        };
        let has_all = |now: &[HostPattern]| allowed.iter().chain(hosts).all(|host| now.contains(host));
        matches!(network(&after), Some(Network::Allow(now)) if has_all(&now)) && before.vignes.keys().all(is_kept)
    };
    let edited = with_hosts(&text.replace("\r\n", "\n"), vigne, &new).filter(is_as_wanted).ok_or_else(|| {
        ConfigError::at(
            file,
            format!("its layout cannot be edited safely; add {} to sandbox.network.allow by hand", new.join(", ")),
        )
    })?;
    Ok(if text.contains("\r\n") { edited.replace('\n', "\r\n") } else { edited })
}

fn with_hosts(text: &str, vigne: Option<&str>, hosts: &[String]) -> Option<String> {
    let (root, mut route): (Value, Vec<Component>) = (serde_saphyr::from_str(text).ok()?, vec![]);
    let keys: Vec<_> =
        vigne.into_iter().flat_map(|name| ["vignes", name]).chain(["sandbox", "network", "allow"]).collect();
    let mut value = &root;
    for key in &keys {
        let Some(inner) = value.get(key) else { break };
        value = inner;
        route.push((*key).into());
    }
    let nested = |keys: &[&str]| keys.iter().rfold(json!(hosts), |inner, key| json!({*key: inner}));
    let (missing, document) = (&keys[route.len()..], Document::new(text).ok()?);
    let (route, yaml) = (Route::from(route), |value: Value| yaml_serde::to_value(value).ok());
    let operations: Vec<_> = match value {
        // yamlpatch loses the indentation of a nested value, so a plain one holds the place.
        Value::Object(_) => {
            let patch = Patch { route, operation: Op::Add { key: (*missing.first()?).into(), value: true.into() } };
            return with_hosts(yamlpatch::apply_yaml_patches(&document, &[patch]).ok()?.source(), vigne, hosts);
        }
        Value::Array(listed)
            if missing.is_empty()
                && !document.extract(&document.query_exact(&route).ok()??).starts_with('[')
                && !listed.is_empty() =>
        {
            hosts.iter().map(|host| Op::Append { value: host.as_str().into() }).collect()
        }
        _ => {
            let whole = match value {
                Value::Array(listed) if missing.is_empty() => {
                    listed.iter().cloned().chain(hosts.iter().map(|host| json!(host))).collect()
                }
                Value::String(kind) => json!({"kind": kind, "network": nested(&["allow"])}),
                _ => nested(missing),
            };
            // In flow style, which is right within either.
            let (start, end) = document.query_exact(&route).ok()??.location.byte_span;
            return Some(format!(
                "{}{}{}",
                &text[..start],
                yamlpatch::serialize_flow(&yaml(whole)?).ok()?,
                &text[end..]
            ));
        }
    };
    let patches: Vec<_> = operations.into_iter().map(|operation| Patch { route: route.clone(), operation }).collect();
    Some(yamlpatch::apply_yaml_patches(&document, &patches).ok()?.source().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allow(text: &str, vigne: Option<&str>) -> Result<String, String> {
        let hosts = ["a.test", "*.b.test:8080", "[::1]:8080"].map(|host| host.parse().unwrap());
        allow_in(Path::new("vignes.yaml"), text, vigne, &hosts, &Environment::default()).map_err(|error| error.0)
    }

    #[test]
    fn hosts_are_added_however_the_sandbox_is_written_and_comments_stay() {
        for api in [
            " {repo: g/api} # mine",
            " {repo: g/api, sandbox: {env: [A]}} # mine",
            " {repo: g/api, sandbox: bubblewrap} # mine",
            "\n    repo: g/api # mine",
            "\n    repo: g/api\n    sandbox: bubblewrap # mine",
            "\n    sandbox:\n      cache: true # mine\n    repo: g/api",
            "\n    repo: g/api\n    sandbox:\n      network: {allow: [c.test]} # mine",
            "\n    repo: g/api\n    sandbox:\n      network:\n        allow:\n          - c.test # mine",
        ] {
            for (newline, vigne) in [("\n", Some("api")), ("\r\n", Some("api")), ("\n", None)] {
                let text = format!("# top\nsandbox: bubblewrap\nvignes:\n  api:{api}\n  web: {{repo: g/web}}\n")
                    .replace('\n', newline);
                let edited = allow(&text, vigne).unwrap_or_else(|error| panic!("{text}: {error}"));
                assert!(
                    edited.contains("# mine")
                        && edited.starts_with(&format!("# top{newline}"))
                        && edited.contains("a.test"),
                    "{edited}"
                );
                assert_eq!(allow(&edited, vigne), Ok(edited));
            }
        }
    }

    #[test]
    fn what_cannot_be_added_is_refused_with_the_reason() {
        let refusal = |sandbox: &str, vigne| {
            allow(&format!("sandbox: {sandbox}\nvignes: {{api: {{repo: g/api}}}}"), Some(vigne)).unwrap_err()
        };
        assert!(refusal("{network: false}", "api").ends_with("remove that first"));
        assert!(refusal("bubblewrap", "web").ends_with("name one of: api"));
        assert!(refusal("{network: {allow: ['a b']}}", "api").contains("\"a b\" is not a host"));
        assert!(refusal("{network: [a.test]}", "api").contains("such as {allow: [example.com]}"));
    }
}
