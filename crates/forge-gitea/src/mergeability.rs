//! Why a pull request cannot be merged. Gitea has one flag for a conflict, a draft and a check that is under way.

use jiff::{SignedDuration, Timestamp};
use pinard_forge::{LocalGit, MergeRequest, Mergeability, Result};
use pinard_types::Sha;
use serde::{Deserialize, Serialize};

use crate::records::Doubts;

/// Gitea's check is taken to be over after this long. If it is not, the branch takes in its target for nothing.
const LONGEST_CHECK: SignedDuration = SignedDuration::from_secs(30);

/// Since when Gitea has called these two commits unmergeable.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stuck {
    head: Sha,
    target: Sha,
    since: Timestamp,
}

/// `stuck` is kept from one reading to the next.
pub(crate) async fn mergeability(
    mr: &MergeRequest,
    stuck: &mut Option<Stuck>,
    now: Timestamp,
    git: &dyn LocalGit,
) -> Result<Mergeability> {
    let before = stuck.take();
    let Doubts { new_target: Some(target), is_mergeable, must_fast_forward } = mr.details.read()? else {
        return Ok(mr.mergeability);
    };
    let is_blocked = if must_fast_forward {
        git.fetch_tip(&mr.target_branch).await?;
        git.contains(&mr.sha, &mr.sha).await? && !git.contains(&mr.sha, &target).await?
    } else if is_mergeable {
        false
    } else {
        let since = before.filter(|it| (&it.head, &it.target) == (&mr.sha, &target)).map_or(now, |it| it.since);
        *stuck = (!mr.draft).then(|| Stuck { head: mr.sha.clone(), target: target.clone(), since });
        // Git knows at once. But it follows a renamed file, where Gitea sees a conflict.
        (!mr.draft && now.duration_since(since) >= LONGEST_CHECK) || git.conflict(&mr.sha, &target).await? == Some(true)
    };
    Ok(match (is_blocked, is_mergeable) {
        (true, _) => Mergeability::Conflict,
        (false, true) => Mergeability::Mergeable,
        (false, false) => Mergeability::Checking,
    })
}
