//! How to reach a forge's repository, and what its refusals mean.

use std::{env, path::PathBuf, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::{ExposeSecret, SecretString};

use crate::{
    ForgeWords, GitError,
    program::{Git, Ran},
};

const PASSED: [&str; 3] = ["SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAPATH"];

/// The API's client prefers the upper case, where git prefers the lower and ignores `HTTP_PROXY`. Both must agree.
const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];

/// The key's path comes in a variable, so that it needs no quoting.
const SSH: &str = "ssh -i \"$PINARD_SSH_KEY\" -o BatchMode=yes -o IdentitiesOnly=yes -o IdentityAgent=none \
    -o StrictHostKeyChecking=accept-new -o ConnectTimeout=30 -o ServerAliveInterval=30 -o ServerAliveCountMax=4";

/// Curl and ssh notice a dead connection far sooner. This is for a server that stays alive and never finishes.
const TRANSFER_LIMIT: Duration = Duration::from_secs(60 * 60);

/// A repository on the server.
#[derive(Debug, Clone)]
pub struct Remote {
    pub url: String,
    pub auth: Auth,
    /// The certificates to trust over HTTPS, in place of the system's.
    pub ca_file: Option<PathBuf>,
    pub words: ForgeWords,
}

/// How the bot proves who it is.
#[derive(Debug, Clone)]
pub enum Auth {
    /// An access token, over HTTP(S). It reaches git through the environment, and is used for this URL alone.
    Token {
        user: &'static str,
        token: SecretString,
    },
    SshKey(PathBuf),
    /// For a public repository on another host.
    Anonymous,
}

impl Remote {
    /// Runs a call that talks to this remote. No secret is left in what it said.
    pub(crate) async fn run(&self, git: Git) -> Result<Ran, GitError> {
        self.run_below(git, "").await
    }

    /// The same for git-lfs. The answer to its first request has headers for the others, beside which ours would be one
    /// too many.
    pub(crate) async fn run_lfs(&self, git: Git) -> Result<Ran, GitError> {
        self.run_below(git, "/info/lfs/objects/batch").await
    }

    /// A token goes only to the addresses below that path.
    async fn run_below(&self, mut git: Git, path: &str) -> Result<Ran, GitError> {
        for name in PASSED {
            if let Some(value) = env::var_os(name) {
                git = git.env(name, value);
            }
        }
        for name in PROXY_VARIABLES {
            if let Some(value) = env::var_os(name).or_else(|| env::var_os(name.to_lowercase())) {
                git = git.env(&name.to_lowercase(), value);
            }
        }
        let usual = || ["GIT_SSL_CAINFO", "CURL_CA_BUNDLE", "SSL_CERT_FILE"].into_iter().find_map(env::var_os);
        if let Some(file) = self.ca_file.clone().map(Into::into).or_else(usual) {
            git = git.env("GIT_SSL_CAINFO", file);
        }
        let mut secrets = Vec::new();
        git = match &self.auth {
            Auth::Token { user, token } => {
                let basic = BASE64_STANDARD.encode(format!("{user}:{}", token.expose_secret()));
                let header = format!("Authorization: Basic {basic}");
                secrets = vec![basic, token.expose_secret().to_owned()];
                // After a redirect git would send the header to the new address, whatever its host.
                git.setting("http.followRedirects", "false")
                    .setting(&format!("http.{}{path}.extraHeader", self.url), &header)
            }
            Auth::Anonymous => git,
            Auth::SshKey(key) => git.env("GIT_SSH_COMMAND", SSH).env("PINARD_SSH_KEY", key),
        };
        let ran = tokio::time::timeout(TRANSFER_LIMIT, git.run()).await;
        let said = "the transfer did not finish in an hour".into();
        let mut ran = ran.map_err(|_| GitError::Unreachable { url: self.url.clone(), said })??;
        for secret in secrets.iter().filter(|secret| !secret.is_empty()) {
            ran.stderr = ran.stderr.replace(secret, "[token]");
            ran.stdout = String::from_utf8_lossy(&ran.stdout).replace(secret, "[token]").into();
        }
        Ok(ran)
    }

    /// Explains a transfer that failed.
    pub(crate) fn failure(&self, ran: Ran) -> GitError {
        self.diagnose(&ran.stderr).unwrap_or_else(|| ran.failure())
    }

    /// Explains a failure of git-lfs, which has the same exit code for all.
    pub(crate) fn lfs_failure(&self, ran: &Ran) -> GitError {
        let words = format!("{} {}", String::from_utf8_lossy(&ran.stdout), ran.stderr);
        let (url, said): (_, String) =
            (self.url.clone(), words.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(1000).collect());
        let signs = [
            "server error",
            "fatal error",
            "dial tcp",
            "timeout",
            "connection re",
            " eof",
            "rate limit",
            "credentials for",
            "ssh: ",
        ];
        // A project's name may have one of them.
        let text = said.split(' ').filter(|word| !word.contains('/')).collect::<Vec<_>>().join(" ").to_lowercase();
        if signs.iter().any(|sign| text.contains(sign)) {
            GitError::Unreachable { url, said }
        } else {
            GitError::Lfs { url, said }
        }
    }

    /// None if the fault lies with this machine. Networks fail in too many words to list, so they are the default.
    fn diagnose(&self, stderr: &str) -> Option<GitError> {
        let text = stderr.replace(&self.url, "").to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        let url = self.url.clone();
        let said: String = stderr.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(1000).collect();
        let said = said.trim_end_matches('.').to_owned();
        let ForgeWords { name, section, scope, member } = self.words;
        let refusal = match self.auth {
            Auth::Token { .. } => format!(
                "Check that the {name} token has not expired and has {scope}, and that the bot is {member} in the project"
            ),
            Auth::SshKey(_) => format!(
                "Check that `ssh_key` names a key without a passphrase that is added to the bot's account, and that \
                 the bot is {member} in the project"
            ),
            Auth::Anonymous => "Pinard has no credential for this host, so the repository must be public".into(),
        };
        Some(if says(&["could not read username"]) {
            // Git's words for a 401, since it may not ask for another password.
            let said =
                if matches!(self.auth, Auth::Anonymous) { "it asks for a login" } else { "the token was not accepted" };
            GitError::Refused { url, said: format!("{said} (HTTP 401)"), remedy: refusal }
        } else if says(&["authentication failed", "error: 401", "error: 403", "permission denied (", "not allowed"]) {
            GitError::Refused { url, said, remedy: refusal }
        } else if says(&["host key verification failed"]) {
            let remedy = "If the server's key has really changed, remove the old one with `ssh-keygen -R HOST`".into();
            GitError::Untrusted { url, said, remedy }
        } else if says(&["certificate", "ca cert"]) {
            let remedy = format!("For a private CA, set `{section}.ca_file` in credentials.yaml to its certificate");
            GitError::Untrusted { url, said, remedy }
        } else if says(&["returned error: 30"]) {
            let remedy = format!("The token follows no redirect: set `{section}.host` to the address that it leads to");
            GitError::Untrusted { url, said, remedy }
        } else if says(&["' not found", "error: 404", "could not be found", "not appear to be a git repository"]) {
            GitError::NotFound { url, said }
        } else if says(&["no space left", "not a git repository", "cannot lock ref", "bad object", "corrupt"]) {
            return None;
        } else {
            GitError::Unreachable { url, said }
        })
    }
}
