//! Git's side of a vigne: its mirror, and the address that works.

use async_trait::async_trait;
use futures::future::OptionFuture;
use pinard_config::Account;
use pinard_forge::{ErrorKind, GitLogin, LocalGit, Project, Role};
use pinard_git::{Auth, ForgeWords, GitError, Mirror, Push, Remote, http_addresses};
use pinard_types::{BranchName, Sha};

use super::Repository;
use crate::{Error, Result, Session};

impl Repository {
    /// The mirror, up to date.
    pub async fn fetch(&self) -> Result<&Mirror> {
        self.fetch_remote().await?;
        self.mirror().await
    }

    /// Where a branch stood at the last fetch or push.
    pub async fn tip(&self, branch: &BranchName) -> Result<Option<Sha>> {
        Ok(self.mirror().await?.remote_tip(branch).await?.map(Into::into))
    }

    /// The default branch's tip, as last fetched.
    pub async fn default_tip(&self) -> Result<Sha> {
        let branch = self.default_branch().await?;
        let missing =
            || Error::failed(format!("{} has no branch `{branch}`; push it, or fix `default_branch`", self.vigne.repo));
        self.tip(&branch).await?.ok_or_else(missing)
    }

    /// Makes the branch from the default one, and gives its tip.
    pub async fn create_cuvee(&self, cuvee: &BranchName) -> Result<Sha> {
        let from = self.default_tip().await?;
        match self.mirror().await?.push(&self.remote().await?, &from, cuvee, None).await? {
            Push::Done => Ok(from),
            // Another run made it first.
            Push::Moved => Ok(self.fetch().await?.remote_tip(cuvee).await?.map_or(from, Into::into)),
            // The right to merge into a protected branch may be enough to make it, but only through the API.
            Push::Rejected(reason) => match self.api().await?.create_branch(cuvee, &from).await {
                Err(error) if error.is_transient() => Err(error.into()),
                _ => {
                    let refused = || {
                        Error::failed(format!("{} refuses the new branch `{cuvee}`: {reason}", self.dialect().name()))
                    };
                    self.fetch().await?.remote_tip(cuvee).await?.map(Into::into).ok_or_else(refused)
                }
            },
        }
    }

    /// The repository, at the address that the last fetch used.
    pub async fn remote(&self) -> Result<Remote> {
        match self.known_remote().await? {
            Some(remote) => Ok(remote),
            None => self.fetch_remote().await,
        }
    }

    /// The last fetch's token may have expired since.
    async fn known_remote(&self) -> Result<Option<Remote>> {
        let Some(remote) = self.remote.lock().clone() else { return Ok(None) };
        Ok(Some(Remote { auth: self.auth(&self.project().await?).await?, ..remote }))
    }

    async fn auth(&self, project: &Project) -> Result<Auth> {
        let Session { account, forge, .. } = &*self.session;
        if let Some(key) = &account.ssh_key {
            return Ok(Auth::SshKey(key.clone()));
        }
        Ok(match forge.git_login(project).await? {
            Some(GitLogin { user, token }) => Auth::Token { user, token },
            None => Auth::Token { user: "oauth2", token: account.token.clone() },
        })
    }

    pub(super) fn words(&self) -> ForgeWords {
        let provider = self.session.account.provider;
        ForgeWords {
            name: provider.name(),
            section: provider.key(),
            scope: provider.git_scope(),
            member: self.dialect().membership(Role::Developer),
        }
    }

    async fn fetch_remote(&self) -> Result<Remote> {
        let (mirror, repairs) = (self.mirror().await?, self.repairs());
        // The first may well take long.
        let _under_way =
            self.remote.lock().is_some().then(|| self.session.begin(&format!("fetching {}", self.vigne.name)));
        match self.fetch_into(mirror).await {
            Err(_) if self.mirror().await.is_ok() && self.repairs() != repairs => self.fetch_into(mirror).await,
            fetched => fetched,
        }
    }

    pub(super) async fn fetch_into(&self, mirror: &Mirror) -> Result<Remote> {
        if let Some(checkout) = &self.vigne.path
            && let Err(error) = mirror.seed_from(checkout).await
        {
            tracing::warn!("{}: its `path` is of no use, so everything is fetched: {error}", self.vigne.name);
        }
        // Git finds a project by its path, which may have changed, and may even be another project's by now.
        let (before, known) = (self.known_project(), self.known_remote().await.unwrap_or_default());
        let list = async { Ok(OptionFuture::from(known.as_ref().map(|remote| mirror.list(remote))).await) };
        let (project, listing) = tokio::try_join!(self.refresh(), Box::pin(list))?;
        if let (Some(remote), Some(Ok(listing))) = (known, listing)
            && before.is_some_and(|before| before.path == project.path)
        {
            return Ok(mirror.fetch_listed(listing).await.map(|()| remote)?);
        }
        let remote = self.fetch_project(mirror, &project).await?;
        *self.remote.lock() = Some(remote.clone());
        Ok(remote)
    }

    pub(super) async fn fetch_project(&self, mirror: &Mirror, project: &Project) -> Result<Remote> {
        let Account { url: forge_url, ssh_key, ca_file, .. } = &self.session.account;
        let (advertised, auth) = (&project.http_url, self.auth(project).await?);
        let mut urls = match ssh_key {
            Some(_) => vec![project.ssh_url.clone()],
            None => http_addresses(forge_url, &project.path, advertised),
        };
        let is_left_out = ssh_key.is_none() && urls.len() == 1 && !urls[0].eq_ignore_ascii_case(advertised);
        let last = self.remote.lock().as_ref().map(|remote| remote.url.clone());
        urls.sort_by_key(|url| Some(url) != last.as_ref());
        let remote = |url: &String| Remote {
            url: url.clone(),
            auth: auth.clone(),
            ca_file: ca_file.clone(),
            words: self.words(),
        };
        match mirror.fetch_either(remote(&urls[0]), urls.get(1).map(remote)).await {
            Err(error) if is_left_out => Err(GitError::NotTried(error.into(), advertised.clone(), self.words()).into()),
            fetched => Ok(fetched?),
        }
    }
}

#[async_trait]
impl LocalGit for Repository {
    async fn fetch_tip(&self, branch: &BranchName) -> pinard_forge::Result<Option<Sha>> {
        self.fetch().await.map_err(for_an_adapter)?;
        self.tip(branch).await.map_err(for_an_adapter)
    }

    async fn contains(&self, tip: &Sha, commit: &Sha) -> pinard_forge::Result<bool> {
        let asked = async {
            let mirror = self.mirror().await?;
            Ok(mirror.has(commit).await? && mirror.has(tip).await? && mirror.is_ancestor(commit, tip).await?)
        };
        asked.await.map_err(for_an_adapter)
    }

    async fn delete_branch(&self, branch: &BranchName, tip: &Sha) -> pinard_forge::Result<()> {
        let deleted = async { Ok(self.mirror().await?.delete_branch(&self.remote().await?, branch, tip).await?) };
        deleted.await.map_err(for_an_adapter)
    }

    async fn conflict(&self, one: &Sha, other: &Sha) -> pinard_forge::Result<Option<bool>> {
        let asked = async {
            let mirror = self.mirror().await?;
            if !(mirror.has(one).await? && mirror.has(other).await?) {
                self.fetch().await?;
            }
            Ok(mirror.conflict(one, other).await?)
        };
        asked.await.map_err(for_an_adapter)
    }
}

fn for_an_adapter(error: Error) -> pinard_forge::Error {
    match error {
        Error::Forge(error) => error,
        error if error.is_transient() => pinard_forge::Error::new(ErrorKind::Unreachable, error),
        error => pinard_forge::Error::new(ErrorKind::Refused, error),
    }
}
