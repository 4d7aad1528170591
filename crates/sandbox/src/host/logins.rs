//! Finding and removing the logins in a package manager's settings.

use std::{fs, path::Path};

/// In the comments of the settings.xml that Maven comes with.
const MAVEN_SAMPLES: [&str; 4] = ["proxypass", "repopwd", "optional; leave empty if not used.", "dev"];

/// `text` without the user, the password and the query of any URL in it.
pub fn without_logins(text: &str) -> String {
    let mut parts = text.split("://");
    let mut clean = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (url, rest) = part.split_at(part.find(char::is_whitespace).unwrap_or(part.len()));
        let authority = url.split('/').next().unwrap_or_default();
        // A path may have an @ too, but what follows a host's colon is a port, unless a password has a slash in it.
        let is_cut_short = !authority.starts_with('[')
            && authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
        let login_end = authority.rfind('@').or(url.rfind('@').filter(|_| is_cut_short));
        let url = &url[login_end.map_or(0, |at| at + 1)..];
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        // In a list such as GOPROXY, the next URL's scheme follows.
        let next = query
            .rfind([',', '|'])
            .filter(|_| rest.is_empty() && query.ends_with("https"))
            .map_or("", |at| &query[at..]);
        clean.extend(["://", address, next, rest]);
    }
    clean
}

/// Whether a package manager's settings hold a login.
pub fn has_login(text: &str) -> bool {
    let is_secret = |key: &str| {
        key.trim() == "key"
            || ["_auth", "authident", "\"auth\"", "password", "token"].iter().any(|sign| key.contains(sign))
    };
    let lines = text.lines().filter(|line| !line.trim_start().starts_with(['<', '|']));
    // The last two are Gradle's.
    let in_lines =
        lines.flat_map(|line| ["=", ": ", ":\"", " \"", " '"].into_iter().filter_map(|gap| split_key(line, gap)));
    let in_lines = in_lines.filter(|(key, _)| is_secret(&key.to_lowercase()));
    // A `value` is that of an HTTP header, which is how GitLab takes a token.
    let tags = ["<password>", "<passphrase>", "<value>"];
    let in_tags = tags.into_iter().flat_map(|tag| text.split(tag).skip(1)).filter_map(|rest| rest.split("</").next());
    let mut values = in_lines.map(|(_, value)| value).chain(in_tags).map(str::trim);
    without_logins(text) != text
        || values.any(|value| !value.is_empty() && variable_in(value).is_none() && !MAVEN_SAMPLES.contains(&value))
}

/// A key has no `=` in it, though a value in Base64 may.
fn split_key<'a>(line: &'a str, gap: &str) -> Option<(&'a str, &'a str)> {
    line.trim_start().split_once(gap).filter(|(key, _)| !key.contains('='))
}

/// The name in a value that is only `${NAME}`.
pub fn variable_in(value: &str) -> Option<&str> {
    let name = value.trim().trim_matches(['"', '\'']).strip_prefix("${")?.strip_suffix('}')?.trim_end_matches('?');
    name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c)).then_some(name)
}

pub(super) fn holds_login(file: &Path) -> bool {
    file.is_file() && fs::read(file).is_ok_and(|bytes| has_login(&String::from_utf8_lossy(&bytes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_loses_its_login_and_nothing_else() {
        for (url, clean) in [
            ("https://me:p@ss@host:8443/simple", "https://host:8443/simple"),
            ("sparse+https://token@host/", "sparse+https://host/"),
            ("https://me:a/b@host/simple", "https://host/simple"),
            ("https://host/simple?token=a\nhttp://me:b@other", "https://host/simple\nhttp://other"),
            ("https://a?key=b,https://me:c@d|direct", "https://a,https://d|direct"),
            ("https://host:8443/feed@Local/", "https://host:8443/feed@Local/"),
            ("http://[::1]:80/@scope/", "http://[::1]:80/@scope/"),
        ] {
            assert_eq!(without_logins(url), clean);
            assert_eq!(has_login(url), url != clean);
        }
        assert!(has_login("//host/:_authToken=a") && !has_login("cafile=/etc/ca.pem"));
        assert!(!has_login("//host/:_authToken=${NPM_TOKEN}\n") && has_login("_auth=${A}b${C}"));
        for text in ["npmAuthIdent: a", "npmAuthToken: abc=", r#"{"auths":{"a":{"auth":"b"}}}"#, "  password 'a'"] {
            assert!(has_login(text), "{text}");
        }
        assert!(!has_login("npmAuthToken: \"${TOKEN}\"\nalways-auth=true"));
        assert!(has_login("<password>\n a </password>") && has_login("<name>Private-Token</name><value>a</value>"));
        assert!(!has_login("<!-- <password>repopwd</password> --><password>${env.WORD}</password>"));
    }
}
