//! The kinds of forge, as the settings name them.

use serde::Deserialize;

use crate::forms::repo_path;

/// A kind of forge. A vignoble has one server of each kind at most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub enum Provider {
    #[default]
    GitLab,
    Gitea,
    GitHub,
}

impl Provider {
    pub const ALL: [Self; 3] = [Self::GitLab, Self::Gitea, Self::GitHub];

    /// Its section in credentials.yaml, and its word in `pressoir.provider`.
    pub fn key(self) -> &'static str {
        match self {
            Self::GitLab => "gitlab",
            Self::Gitea => "gitea",
            Self::GitHub => "github",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::GitLab => "GitLab",
            Self::Gitea => "Gitea",
            Self::GitHub => "GitHub",
        }
    }

    /// Where the bot's token is, unless `token_env` says otherwise.
    pub fn token_variable(self) -> &'static str {
        match self {
            Self::GitLab => "PINARD_GITLAB_TOKEN",
            Self::Gitea => "PINARD_GITEA_TOKEN",
            Self::GitHub => "PINARD_GITHUB_TOKEN",
        }
    }

    /// The scopes that the bot's token needs.
    pub fn scopes(self) -> &'static [&'static str] {
        match self {
            Self::GitLab => &["api", "write_repository"],
            Self::Gitea => &["write:repository", "write:issue", "read:user", "read:organization"],
            Self::GitHub => &["repo", "workflow"],
        }
    }

    /// Those, in a sentence.
    pub fn scopes_in_words(self) -> String {
        let (last, others) = self.scopes().split_last().unwrap_or((&"", &[]));
        format!("{} and {last}", others.join(", "))
    }

    /// Those that the API needs, in a sentence.
    pub fn api_scopes(self) -> String {
        match self {
            Self::GitLab => "the scope api".into(),
            Self::Gitea | Self::GitHub => format!("the scopes {}", self.scopes_in_words()),
        }
    }

    /// The one that git needs, in a sentence.
    pub fn git_scope(self) -> &'static str {
        match self {
            Self::GitLab => "the `api` or `write_repository` scope",
            Self::Gitea => "the `write:repository` scope",
            Self::GitHub => "the `repo` scope, or the permission to write contents",
        }
    }

    /// What a token with permissions in place of scopes needs, on a forge that has those.
    pub fn permissions(self) -> Option<&'static str> {
        (self == Self::GitHub)
            .then_some("write access to Contents, Issues, Pull requests, Actions and Workflows, and read access to Commit statuses")
    }

    /// The host of its makers' own service.
    pub fn usual_host(self) -> Option<&'static str> {
        match self {
            Self::GitLab => Some("gitlab.com"),
            Self::Gitea => None,
            Self::GitHub => Some("github.com"),
        }
    }

    /// The path of the page on which a token is made.
    pub fn token_page(self) -> &'static str {
        match self {
            Self::GitLab => "/-/user_settings/personal_access_tokens",
            Self::Gitea => "/user/settings/applications",
            Self::GitHub => "/settings/tokens",
        }
    }

    /// The server's address, from a host name or a URL. It never ends in a slash.
    pub fn url(self, host: &str) -> Result<String, String> {
        let (host, name, key) = (host.trim(), self.name(), self.key());
        let text = if host.contains("://") { host.to_owned() } else { format!("https://{host}") };
        let url = url::Url::parse(&text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && url.username().is_empty());
        let url = url.ok_or(format!(
            "the {name} host must be a name such as {key}.example.com, or an http(s) URL with no user in it"
        ))?;
        let bare =
            ["/", "/api/v4", "/api/v3", "/api/v1"].iter().fold(url.as_str(), |url, end| url.trim_end_matches(end));
        Ok(
            match url.host_str().and_then(|host| host.strip_prefix("api.").or(host.strip_prefix("www.")).or(Some(host)))
            {
                // These have their API on another host, and no path.
                Some(host) if self == Self::GitHub && (host == "github.com" || host.ends_with(".ghe.com")) => {
                    format!("https://{host}")
                }
                _ => bare.to_owned(),
            },
        )
    }

    /// The repository that an address leads to, if that is on the server at `url`.
    pub(crate) fn repo_at(self, address: &str, url: &str) -> Option<String> {
        let bare = |url: &str| url.trim().rsplit("://").next().unwrap_or_default().to_owned();
        let (address, root) = (bare(address), bare(url) + "/");
        let (_, below) = address.split_at_checked(root.len()).filter(|(start, _)| start.eq_ignore_ascii_case(&root))?;
        // Only GitLab has subgroups, so elsewhere whatever follows the name is a page of the repository.
        let parts = if self == Self::GitLab { usize::MAX } else { 2 };
        Some(repo_path(below, None).ok()?.split('/').take(parts).collect::<Vec<_>>().join("/"))
    }
}

impl TryFrom<String> for Provider {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|provider| provider.key().eq_ignore_ascii_case(word.trim()));
        found.ok_or_else(|| format!("{word:?} is not a forge that Pinard knows; use gitlab, github or gitea"))
    }
}
