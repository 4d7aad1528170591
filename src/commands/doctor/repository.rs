//! Fetching into a mirror that is thrown away, from the addresses that the daemon would use.

use pinard_config::Credentials;
use pinard_git::{Auth, Mirror, Origin, Remote, Submodule, http_addresses};
use pinard_types::gitlab::Project;

use super::{Session, project::Fetched};
use crate::failure::{Failure, Outcome};

/// Gives the address that worked.
pub async fn fetch(session: &Session<'_>, mirror: &Mirror, project: &Project) -> Outcome<Remote> {
    let Credentials { gitlab_url, token, ssh_key, ca_file, .. } = session.credentials;
    let Project { path_with_namespace: path, http_url_to_repo, ssh_url_to_repo, .. } = project;
    let (urls, auth) = match ssh_key {
        Some(key) => (vec![ssh_url_to_repo.clone()], Auth::SshKey(key.clone())),
        None => (http_addresses(gitlab_url, path, http_url_to_repo), Auth::Token(token.clone())),
    };
    let remote = |url: &String| Remote { url: url.clone(), auth: auth.clone(), ca_file: ca_file.clone() };
    mirror.fetch_either(remote(&urls[0]), urls.get(1).map(remote)).await.map_err(Failure::failed)
}

/// Fetches the submodules of the base commit, nested ones too.
pub async fn fetch_submodules(session: &Session<'_>, Fetched { project, mirror, base, .. }: &Fetched) -> Outcome {
    let (gitlab_url, tail) = (session.credentials.gitlab_url.as_str(), format!("{}.git", project.path_with_namespace));
    let advertised = [&project.http_url_to_repo, &project.ssh_url_to_repo];
    let roots: Vec<_> = advertised.iter().filter_map(|url| url.strip_suffix(&tail)).chain([gitlab_url]).collect();
    let mut parents = vec![(format!("{gitlab_url}/{tail}"), mirror.clone(), base.clone())];
    while let Some((url, mirror, commit)) = parents.pop() {
        for submodule in mirror.submodules(&commit).await.map_err(Failure::failed)? {
            let fetched = fetch_submodule(session, &submodule, Origin::of(&submodule.url, &url, &roots)).await;
            let (url, mirror) = fetched.map_err(|failure| {
                Failure::failed(format!(
                    "the submodule {} cannot be fetched: {}. If the work can do without it, give it `update = none` \
                     in .gitmodules",
                    submodule.path,
                    failure.message()
                ))
            })?;
            parents.push((url, mirror, submodule.commit));
        }
    }
    Ok(())
}

async fn fetch_submodule(
    session: &Session<'_>,
    submodule: &Submodule,
    origin: Option<Origin>,
) -> Outcome<(String, Mirror)> {
    let mirror = Mirror::open(&submodule.mirror).await.map_err(Failure::failed)?;
    let (url, remote) = match origin {
        Some(Origin::Project(path)) => {
            let unseen = || Failure::failed(format!("the bot cannot see a project {path}; add it there as a Reporter"));
            let project = session.gitlab.find_project(&path).await.map_err(Failure::failed)?.ok_or_else(unseen)?;
            (format!("{}/{path}", session.credentials.gitlab_url), fetch(session, &mirror, &project).await?)
        }
        Some(Origin::Public(url)) => {
            let remote = Remote { url: url.clone(), auth: Auth::Anonymous, ca_file: None };
            (url, mirror.fetch_either(remote, None).await.map_err(Failure::failed)?)
        }
        None => return Err(Failure::failed("it is not on this GitLab, so it needs a public https address")),
    };
    mirror.fetch_commit(&remote, &submodule.commit).await.map_err(Failure::failed)?;
    Ok((url, mirror))
}
