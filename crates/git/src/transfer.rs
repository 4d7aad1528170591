//! Pushing, fetching single refs, and what the mirror knows of the remote.

use std::{collections::BTreeMap, path::Path};

use crate::{
    GitError, Mirror, Remote, names,
    program::Git,
    verdict::{Verdict, verdict},
};

pub(crate) const TRACKING: &str = "refs/remotes/origin";
const FETCH: [&str; 5] = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];

/// What the server made of a push.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Push {
    /// The branch is at the commit, perhaps since an earlier try.
    Done,
    /// The branch was not where it was expected, and is untouched.
    Moved,
    /// A push rule or a protection forbids it, in the server's own words. Or it was never sent, since it would
    /// lack the content of a Git LFS file or the commits of a submodule.
    Rejected(String),
}

impl Mirror {
    /// Copies what a local checkout has fetched from its `origin`, so that the first fetch has less to bring.
    ///
    /// It does nothing once the mirror has fetched. The checkout's own branches stay out: tasks can read the mirror.
    pub async fn seed_from(&self, local_checkout: impl AsRef<Path>) -> Result<(), GitError> {
        let _alone = self.first_fetch.lock().await;
        if !self.refs(&[TRACKING]).await?.is_empty() {
            return Ok(());
        }
        let checkout = std::path::absolute(&local_checkout).map_err(GitError::io(local_checkout.as_ref()))?;
        self.git(&FETCH).arg(checkout).arg(format!("+{TRACKING}/*:refs/seed/*")).bytes().await.map(drop)
    }

    /// Fetches the commits of a ref that is no branch, such as a merge request's head. No ref of the mirror keeps them.
    pub async fn fetch_ref(&self, remote: &Remote, reference: &str) -> Result<(), GitError> {
        let ran = remote.run(self.fetch_from(remote, &[]).arg(reference)).await?;
        let is_gone = ran.stderr.contains("couldn't find remote ref");
        if ran.code == Some(0) || is_gone { Ok(()) } else { Err(remote.failure(ran)) }
    }

    pub(crate) fn fetch_from(&self, remote: &Remote, options: &[&str]) -> Git {
        self.git(&[&FETCH, options, &["--", &remote.url]].concat())
    }

    /// Where a branch stood at the last fetch or push.
    pub async fn remote_tip(&self, branch: &str) -> Result<Option<String>, GitError> {
        let reference = names::reference(TRACKING, branch)?;
        Ok(self.refs(&[&reference]).await?.remove(&reference))
    }

    /// Where every branch stood at the last fetch or push.
    pub async fn remote_branches(&self) -> Result<BTreeMap<String, String>, GitError> {
        let named =
            |(reference, sha): (String, String)| Some((reference.strip_prefix(TRACKING)?.get(1..)?.to_owned(), sha));
        Ok(self.refs(&[TRACKING]).await?.into_iter().filter_map(named).collect())
    }

    /// The tags of the last fetch that lead to a commit. An annotated one has the id of its own object.
    pub async fn tags(&self) -> Result<BTreeMap<String, String>, GitError> {
        let mut tags = self.refs(&["refs/tags"]).await?;
        if !tags.is_empty() {
            let peeled: String = tags.values().map(|id| format!("{id}^{{}}\n")).collect();
            let types = self.git(&["cat-file", "--batch-check=%(objecttype)"]).input(peeled).text().await?;
            let mut types = types.lines();
            tags.retain(|_, _| types.next() == Some("commit"));
        }
        Ok(tags.into_iter().filter_map(|(name, id)| Some((name.strip_prefix("refs/tags/")?.to_owned(), id))).collect())
    }

    /// Moves the remote's branch to `sha`, by force if need be, provided that it is at `expected` (None: absent).
    pub async fn push(
        &self,
        remote: &Remote,
        sha: &str,
        branch: &str,
        expected: Option<&str>,
    ) -> Result<Push, GitError> {
        let (sha, reference) = (names::sha(sha)?, names::reference("refs/heads", branch)?);
        let lease = format!("--force-with-lease={reference}:{}", expected.map_or(Ok(""), names::sha)?);
        let before = self.remote_tip(branch).await?;
        if let Some(objection) = self.objection_to(sha).await? {
            return Ok(Push::Rejected(objection));
        }
        if let Some(refusal) = self.upload_lfs(remote, sha).await? {
            return Ok(Push::Rejected(refusal));
        }
        let push = self.git(&["push", "--porcelain", &lease, "--", &remote.url, &format!("{sha}:{reference}")]);
        let ran = remote.run(push).await?;
        let push = match verdict(&String::from_utf8_lossy(&ran.stdout), &ran.stderr) {
            None => return Err(remote.failure(ran)),
            Some(Verdict::Done) => Push::Done,
            Some(Verdict::Stale) => Push::Moved,
            // Git words a lost race much as it does a name that another branch is in the way of.
            Some(Verdict::NotUpdated(_)) if self.tip_at(remote, &reference).await?.as_deref() != expected => {
                Push::Moved
            }
            Some(Verdict::NotUpdated(words) | Verdict::Rejected(words)) => Push::Rejected(words),
        };
        if push == Push::Done {
            let _alone = self.tracking.lock().await;
            // Anything else is from a fetch that came after the push.
            if [before.as_deref(), expected].contains(&self.remote_tip(branch).await?.as_deref()) {
                self.git(&["update-ref", &names::reference(TRACKING, branch)?, sha]).bytes().await?;
            }
        }
        Ok(push)
    }

    /// Deletes the remote's branch, provided that it is at `expected` and the server lets it.
    pub async fn delete_branch(&self, remote: &Remote, branch: &str, expected: &str) -> Result<(), GitError> {
        let reference = names::reference("refs/heads", branch)?;
        let lease = format!("--force-with-lease={reference}:{}", names::sha(expected)?);

        let ran =
            remote.run(self.git(&["push", "--porcelain", &lease, "--", &remote.url, &format!(":{reference}")])).await?;
        match verdict(&String::from_utf8_lossy(&ran.stdout), &ran.stderr) {
            None => Err(remote.failure(ran)),
            Some(_) => Ok(()),
        }
    }

    /// Where the remote has a ref just now.
    async fn tip_at(&self, remote: &Remote, reference: &str) -> Result<Option<String>, GitError> {
        let ran = remote.run(self.git(&["ls-remote", "--", &remote.url, reference])).await?;
        if ran.code != Some(0) {
            return Err(remote.failure(ran));
        }
        let rows = String::from_utf8_lossy(&ran.stdout);
        Ok(rows.lines().find_map(|row| row.strip_suffix(reference)?.strip_suffix('\t')).map(Into::into))
    }
}
