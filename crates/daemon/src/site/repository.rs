//! Git's side of a vigne: its mirror, the address that works, and its submodules.

use pinard_config::Credentials;
use pinard_git::{Auth, GitError, Mirror, Origin, Remote, Submodule, http_addresses};
use pinard_types::gitlab::Project;

use super::Site;
use crate::{
    error::{Error, Result},
    estate::lock,
};

impl Site {
    /// The mirror, up to date.
    pub async fn fetch(&self) -> Result<&Mirror> {
        self.fetch_remote().await?;
        self.mirror().await
    }

    /// The repository, at the address that the last fetch used.
    pub async fn remote(&self) -> Result<Remote> {
        let known = lock(&self.remote).clone();
        match known {
            Some(remote) => Ok(remote),
            None => self.fetch_remote().await,
        }
    }

    async fn fetch_remote(&self) -> Result<Remote> {
        let (mirror, repairs) = (self.mirror().await?, self.repairs());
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
        let remote = self.fetch_project(mirror, &self.refresh().await?).await?;
        *lock(&self.remote) = Some(remote.clone());
        Ok(remote)
    }

    async fn fetch_project(&self, mirror: &Mirror, project: &Project) -> Result<Remote> {
        let Credentials { gitlab_url, token, ssh_key, ca_file, .. } = &self.credentials;
        let advertised = &project.http_url_to_repo;
        let (mut urls, auth) = match ssh_key {
            Some(key) => (vec![project.ssh_url_to_repo.clone()], Auth::SshKey(key.clone())),
            None => (http_addresses(gitlab_url, &project.path_with_namespace, advertised), Auth::Token(token.clone())),
        };
        let is_left_out = ssh_key.is_none() && urls.len() == 1 && !urls[0].eq_ignore_ascii_case(advertised);
        let last = lock(&self.remote).as_ref().map(|remote| remote.url.clone());
        urls.sort_by_key(|url| Some(url) != last.as_ref());
        let remote = |url: &String| Remote { url: url.clone(), auth: auth.clone(), ca_file: ca_file.clone() };
        match mirror.fetch_either(remote(&urls[0]), urls.get(1).map(remote)).await {
            Err(error) if is_left_out => Err(GitError::NotTried(error.into(), advertised.clone()).into()),
            fetched => Ok(fetched?),
        }
    }

    /// Fetches what is missing of the submodules of `base`, nested ones too, and of their commits in `later` commits
    /// of the project. Their addresses come from `base` alone, which no agent wrote.
    pub async fn fetch_submodules(&self, base: &str, later: &[&String]) -> Result<()> {
        let mirror = self.mirror().await?;
        let mut wanted = vec![];
        for submodule in mirror.submodules(base).await? {
            for sha in later {
                let moved = mirror.submodule_commit(sha, &submodule.path).await?.filter(|it| *it != submodule.commit);
                wanted.extend(moved.map(|commit| Submodule { commit, ..submodule.clone() }));
            }
            wanted.push(submodule);
        }
        if wanted.is_empty() {
            return Ok(());
        }

        let _alone = self.submodule_mirrors.lock().await;
        let (project, gitlab_url) = (self.project().await?, self.credentials.gitlab_url.as_str());
        let tail = format!("{}.git", project.path_with_namespace);
        let advertised = [&project.http_url_to_repo, &project.ssh_url_to_repo];
        let roots: Vec<_> = advertised.iter().filter_map(|url| url.strip_suffix(&tail)).chain([gitlab_url]).collect();
        let mut queue: Vec<_> = wanted.into_iter().map(|it| (format!("{gitlab_url}/{tail}"), it)).collect();
        while let Some((parent, submodule)) = queue.pop() {
            let Some(origin) = Origin::of(&submodule.url, &parent, &roots) else {
                return Err(unavailable(&submodule, "It is not on this GitLab, so it needs a public https address"));
            };
            let mirror = self.fetch_submodule(&submodule, &origin).await.map_err(|error| match (&error, &origin) {
                (Error::Git(GitError::Refused { .. }), _) | (_, Origin::Public(_)) => unavailable(&submodule, error),
                _ if error.is_transient() => error,
                _ => unavailable(&submodule, error),
            })?;
            let url = match origin {
                Origin::Project(path) => format!("{gitlab_url}/{path}"),
                Origin::Public(url) => url,
            };
            queue.extend(mirror.submodules(&submodule.commit).await?.into_iter().map(|nested| (url.clone(), nested)));
        }
        Ok(())
    }

    async fn fetch_submodule(&self, submodule: &Submodule, origin: &Origin) -> Result<Mirror> {
        let mirror = Mirror::at(&submodule.mirror);
        if mirror.holds(&submodule.commit).await? {
            return Ok(mirror);
        }
        let mirror = Mirror::open(&submodule.mirror).await?;
        let remote = match origin {
            // The credential goes to the address of the project that GitLab finds, never to the one in the file.
            Origin::Project(path) => {
                let bot = &self.people.bot;
                let unseen = || Error::failed(format!("{bot} cannot see a project {path}. Add it there as a Reporter"));
                self.fetch_project(&mirror, &self.gitlab.find_project(path).await?.ok_or_else(unseen)?).await?
            }
            Origin::Public(url) => {
                mirror.fetch_either(Remote { url: url.clone(), auth: Auth::Anonymous, ca_file: None }, None).await?
            }
        };
        mirror.fetch_commit(&remote, &submodule.commit).await?;
        Ok(mirror)
    }
}

fn unavailable(Submodule { path, url, .. }: &Submodule, why: impl std::fmt::Display) -> Error {
    Error::failed(format!(
        "the submodule {path} ({url}) cannot be fetched. {why}. If the work can do without it, give it `update = none` \
         in .gitmodules"
    ))
}
