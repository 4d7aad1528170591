//! The user's logins for package indexes, with which the worker asks an index where its files are.

use std::{collections::BTreeMap, fmt};

use base64::prelude::{BASE64_STANDARD, Engine};
use pinard_sandbox::variable_in;
use url::Url;

/// Hosts, each with or without a port and a path, and the `Authorization` header for each.
#[derive(Default)]
pub(crate) struct Logins(BTreeMap<String, String>);

impl fmt::Debug for Logins {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl Logins {
    pub(super) fn of(npmrc: &str, netrc: &str, variables: &BTreeMap<String, String>) -> Self {
        let of_npm = npmrc.lines().filter_map(|line| {
            let (key, value) = line.split_once('=')?;
            let (place, name) = key.trim().strip_prefix("//")?.rsplit_once(':')?;
            let scheme = [("_authToken", "Bearer"), ("_auth", "Basic")].into_iter().find(|it| it.0 == name)?.1;
            let value = match variable_in(value) {
                Some(name) => variables.get(name)?,
                None => value.trim().trim_matches(['"', '\'']),
            };
            Some((place.trim_end_matches('/').to_owned(), format!("{scheme} {value}")))
        });
        let words: Vec<_> = netrc.split_whitespace().collect();
        let of_netrc = words.split(|word| ["machine", "default"].contains(word)).filter_map(|entry| {
            let field = |name: &str| entry.iter().skip_while(|word| **word != name).nth(1);
            let login = BASE64_STANDARD.encode(format!("{}:{}", field("login")?, field("password")?));
            Some(((*entry.first()?).to_owned(), format!("Basic {login}")))
        });
        Self(of_netrc.chain(of_npm).collect())
    }

    /// Of the longest place that the URL lies in.
    pub fn header_for(&self, url: &Url) -> Option<&str> {
        let address = format!("{}/", &url[url::Position::BeforeHost..url::Position::AfterPath]);
        let covers = |place: &str| url.host_str() == Some(place) || address.starts_with(&format!("{place}/"));
        self.0.iter().rev().find(|(place, _)| covers(place)).map(|(_, header)| &**header)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_only_to_the_place_that_it_is_for() {
        let npmrc = "//a.test/:_auth=one\r\n//a.test/npm/:_authToken=${TWO}\r\n";
        let logins =
            Logins::of(npmrc, "machine b.test\n  login me\n  password word", &[("TWO".into(), "two".into())].into());
        let headers = ["a.test/x", "a.test/npm/x", "b.test:8443/x", "a.test.example/x"]
            .map(|place| logins.header_for(&format!("https://{place}").parse().unwrap()));
        assert_eq!(headers, [Some("Basic one"), Some("Bearer two"), Some("Basic bWU6d29yZA=="), None]);
    }
}
