//! Which addresses lead to a repository, and which of them may see the token.

use url::Url;

/// The HTTP(S) addresses of the project at `path`, in the order to try them: the one under `forge_url`, then the one
/// that the forge advertises, if that has the same host name and is no less encrypted.
pub fn http_addresses(forge_url: &str, path: &str, advertised: &str) -> Vec<String> {
    let ours = format!("{forge_url}/{path}.git");
    let other = Url::parse(&ours).ok().zip(Url::parse(advertised).ok()).filter(|(ours, other)| {
        let has_login = !other.username().is_empty() || other.password().is_some();
        other != ours && other.host() == ours.host() && ["https", ours.scheme()].contains(&other.scheme()) && !has_login
    });
    // Git gets the address as it was parsed here, so that the two cannot read it differently.
    [ours].into_iter().chain(other.map(|(_, other)| other.into())).collect()
}

/// Where a submodule comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    /// The project with this path on our forge.
    Project(String),
    /// An HTTP(S) address elsewhere, which gets no credential.
    Public(String),
}

impl Origin {
    /// Reads a `url` of .gitmodules in the repository at `parent`. `roots` are the addresses under which our forge
    /// keeps its projects. None if it leads elsewhere by other means than HTTP(S).
    pub fn of(url: &str, parent: &str, roots: &[&str]) -> Option<Self> {
        let is_relative = url.starts_with("../") || url.starts_with("./");
        let url = if is_relative {
            parse(&format!("{}/", parent.trim_end_matches('/')))?.join(url).ok()?
        } else {
            parse(url)?
        };
        let below = |root: Url| {
            let is_same_host = root.host_str()?.eq_ignore_ascii_case(url.host_str()?);
            url.path().strip_prefix(root.path().trim_end_matches('/'))?.strip_prefix('/').filter(|_| is_same_host)
        };
        match roots.iter().filter_map(|root| below(parse(root)?)).min_by_key(|path| path.len()) {
            Some(path) => Some(Self::Project(path.trim_end_matches('/').trim_end_matches(".git").into())),
            None => matches!(url.scheme(), "http" | "https").then(|| Self::Public(url.into())),
        }
    }
}

/// Also takes git's short form for SSH, `user@host:path`.
fn parse(url: &str) -> Option<Url> {
    if url.contains("://") {
        return Url::parse(url).ok();
    }
    let (host, path) = url.split_once(':')?;
    Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/'))).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advertised_address_is_tried_only_on_the_same_host_and_never_less_encrypted() {
        for (gitlab, advertised, is_tried) in [
            ("https://a.test", "https://a.test:8443/git/g/p.git", true),
            ("http://a.test", "http://a.test:81/g/p.git", true),
            ("http://a.test", "https://a.test/g/p.git", true),
            ("https://a.test", "https://A.test:443/g/p.git", false),
            ("https://a.test", "http://a.test/g/p.git", false),
            ("https://a.test", "https://git.a.test/g/p.git", false),
            ("https://a.test", "https://a.test@b.test/g/p.git", false),
            ("https://a.test", "https://me:secret@a.test:8443/g/p.git", false),
            ("https://a.test", "ssh://a.test/g/p.git", false),
            ("https://a.test", "", false),
        ] {
            let mut expected = vec![format!("{gitlab}/g/p.git")];
            expected.extend(is_tried.then(|| advertised.to_owned()));
            assert_eq!(http_addresses(gitlab, "g/p", advertised), expected);
        }
    }

    #[test]
    fn a_submodules_address_names_a_project_of_ours_or_a_public_repository() {
        let roots = ["https://a.test/gitlab", "git@ssh.a.test:"];
        let project = |path: &str| Some(Origin::Project(path.into()));
        let public = |url: &str| Some(Origin::Public(url.into()));
        for (url, expected) in [
            ("../lib.git", project("g/lib")),
            ("../../h/sub/lib", project("h/sub/lib")),
            ("https://a.test/gitlab/h/lib.git/", project("h/lib")),
            ("git@ssh.a.test:h/lib.git", project("h/lib")),
            ("ssh://git@SSH.a.test:2222/h/lib.git", project("h/lib")),
            ("https://a.test/gitlab2/lib.git", public("https://a.test/gitlab2/lib.git")),
            ("https://a.test.b.test/gitlab/h/lib.git", public("https://a.test.b.test/gitlab/h/lib.git")),
            ("git@b.test:h/lib.git", None),
            ("file:///srv/lib.git", None),
            ("/srv/lib.git", None),
            ("ext::sh -c true", None),
        ] {
            assert_eq!(Origin::of(url, "https://a.test/gitlab/g/p.git", &roots), expected, "{url}");
        }
    }
}
