//! Fetching a repository's submodules, each into a mirror of its own.

use pinard_forge::Role;
use pinard_git::{Auth, GitError, Mirror, Origin, Remote, Submodule};
use pinard_policy::Run;

use super::Repository;
use crate::{Error, Result};

impl Repository {
    /// A stranger's `.gitmodules` could name any project that the bot can read, so theirs are not fetched.
    pub(crate) async fn fetch_submodules_for(&self, run: &Run, base: &str, later: &[&String]) -> Result<()> {
        if run.has_untrusted_code() { Ok(()) } else { self.fetch_submodules(base, later).await }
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
        let (project, forge_url) = (self.project().await?, self.session.account.url.as_str());
        let tail = format!("{}.git", project.path);
        let advertised = [&project.http_url, &project.ssh_url];
        let roots: Vec<_> = advertised.iter().filter_map(|url| url.strip_suffix(&tail)).chain([forge_url]).collect();
        let mut queue: Vec<_> = wanted.into_iter().map(|it| (format!("{forge_url}/{tail}"), it)).collect();
        while let Some((parent, submodule)) = queue.pop() {
            let Some(origin) = Origin::of(&submodule.url, &parent, &roots) else {
                return Err(unavailable(
                    &submodule,
                    format!("It is not on this {}, so it needs a public https address", self.dialect().name()),
                ));
            };
            let mirror = self.fetch_submodule(&submodule, &origin).await.map_err(|error| match (&error, &origin) {
                (Error::Git(GitError::Refused { .. }), _) | (_, Origin::Public(_)) => unavailable(&submodule, error),
                _ if error.is_transient() => error,
                _ => unavailable(&submodule, error),
            })?;
            let url = match origin {
                Origin::Project(path) => format!("{forge_url}/{path}"),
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
            // The credential goes to the address of the project that the forge finds, never to the one in the file.
            Origin::Project(path) => {
                let (bot, reader) = (&self.people.bot, self.dialect().membership(Role::Reporter));
                let unseen = || Error::failed(format!("{bot} cannot see a project {path}. Add it there as {reader}"));
                self.fetch_project(&mirror, &self.session.forge.project_at(path).await?.ok_or_else(unseen)?).await?
            }
            Origin::Public(url) => {
                mirror
                    .fetch_either(
                        Remote { url: url.clone(), auth: Auth::Anonymous, ca_file: None, words: self.words() },
                        None,
                    )
                    .await?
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
